"""Drives the page in Debian's Chromium."""
import os
import re
import shutil
import subprocess

from selenium import webdriver
from selenium.webdriver.chromium.remote_connection import ChromiumRemoteConnection

from harness import until

PAUSE_S = 0.05
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
         "--disable-dev-shm-usage", "--hide-scrollbars", "--lang=en-GB",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
# In one step, since the page may move things between two. The element must be under the pointer.
CLICK = """
const [selector, text] = arguments;
const all = [...document.querySelectorAll(selector)];
const found = all.find((each) => each.innerText.includes(text));
found?.scrollIntoView({block: "center"});
const box = found?.getBoundingClientRect();
const hit = box && document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
if (!hit || !found.contains(hit)) return false;
hit.click();
return true;
"""


def program(name):
    path = shutil.which(name)
    assert path, f"{name} is not installed; see scripts/packages/browser.txt"
    return path


class Browser:
    """Its files and processes are the lab's."""

    def __init__(self, lab):
        self.downloads, home, log = lab.fresh("downloads"), lab.fresh("home"), lab.fresh("driver")
        with open(log, "w") as output:
            lab.children.append(subprocess.Popen(
                [program("chromedriver"), "--port=0"], stdout=output, stderr=output,
                env={"PATH": "/usr/bin:/bin", "HOME": str(home), "TMPDIR": str(lab.path),
                     "TEST_LAB": lab.mark}))
        port = until(lambda: re.search(r"successfully on port (\d+)\.", log.read_text()),
                     "chromedriver to listen")[1]
        options = webdriver.ChromeOptions()
        options.binary_location = program("chromium")
        for flag in [*FLAGS, *["--no-sandbox"] * (os.geteuid() == 0)]:
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        connection = ChromiumRemoteConnection(f"http://127.0.0.1:{port}", "goog", "chrome",
                                              ignore_proxy=True)
        self.driver = webdriver.Remote(connection, options=options)
        self.devtools("Browser.setDownloadBehavior", behavior="allow",
                      downloadPath=str(self.downloads))
        self.resize(1440)

    def devtools(self, command, **parameters):
        return self.driver.execute("executeCdpCommand",
                                   {"cmd": command, "params": parameters})["value"]

    def resize(self, width, height=900, scheme="light"):
        self.devtools("Emulation.setDeviceMetricsOverride", width=width, height=height,
                      deviceScaleFactor=1, mobile=False)
        self.devtools("Emulation.setEmulatedMedia",
                      features=[{"name": "prefers-color-scheme", "value": scheme}])

    def evaluate(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def open(self, web, address=""):
        self.driver.get(web.url + address)
        self.shows("Live", "#connection")

    def go(self, address):
        self.evaluate("location.hash = arguments[0]", address)

    def texts(self, selector):
        return self.evaluate(
            "[...document.querySelectorAll(arguments[0])].map((each) => each.innerText)", selector)

    def await_texts(self, selector, holds, what):
        try:
            until(lambda: holds(self.texts(selector)), pause_s=PAUSE_S)
        except AssertionError:
            raise AssertionError(f"{selector} never had {what}:\n{self.texts('body')[0]}") from None

    def shows(self, text, selector="main"):
        """Waits until some such element has the text."""
        self.await_texts(selector, lambda texts: any(text in each for each in texts), repr(text))

    def lists(self, wanted, selector):
        """Waits until such elements have just these texts."""
        self.await_texts(selector, lambda texts: texts == wanted, wanted)

    def click(self, selector, text=""):
        """Waits for such an element, and clicks it."""
        until(lambda: self.driver.execute_script(CLICK, selector, text),
              f"{selector} with {text!r}", pause_s=PAUSE_S)

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def downloaded(self, name):
        file = self.downloads / name
        until(lambda: file.exists() and file.stat().st_size, f"{name} to be downloaded")
        return file.read_text()

    def console(self):
        """What has been written there since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]
