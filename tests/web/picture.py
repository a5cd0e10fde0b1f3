"""Stages a simulated cluster of two hosts, and takes pictures of its web page. It needs root.

    PYTHONPATH=tests python3 tests/web/picture.py FOLDER

The README's picture is FOLDER/readme.png. The rest are for looking at after a change to the page.
"""
import contextlib
import itertools
import pathlib
import sys

from browser import Browser
from clusters import Cluster
from harness import Lab, cards, until
from monitoring import process, set_card
from web_api import Web
from workloads import enqueue, occupy

ACCOUNTS = {"user1": 61001, "user2": 61002}
CONFIG = """sampling: {every: 1s, idle_after: 3s}
projects: {vision: {members: [user1]}, speech: {members: [user2]}}
"""
TRAINING = r"""for epoch in $(seq 40); do echo "epoch $epoch  loss $((900 / epoch))e-3"; done
printf '10%%\r\033[32m55%%\033[0m\r'"""
SWEEP = ["--grid", "lr=0.1,0.01,0.001", "--grid", "batch=16,32,64,128"]


def join(cluster, name, model, memory_mib):
    machine = cards(4, model, memory_mib, utilization_percent=0, temperature_c=31, power_mw=64000)
    for gpu in machine["gpus"]:
        gpu["uuid"] = f"{gpu['uuid'][:-4]}{len(cluster.hosts):04x}"
    return cluster.join(name, machine, config=CONFIG, system=True, accounts=ACCOUNTS)


def work(host, index, load, *processes):
    set_card(host, index, processes=list(processes), utilization_percent=load,
             temperature_c=33 + load * 2 // 5, power_mw=70000 + load * 3300)


def fill(one, two):
    """Returns the addresses that are worth a picture."""
    user1, user2 = (one.as_user(uid) for uid in ACCOUNTS.values())
    user1.call("wait", user1.submit("--name", "prepare", "--", "true"))
    user2.call("wait", user2.submit("--name", "convert", "--", "false"), status=1)
    train = occupy(user1, "--gpus", 3, "--model", "H100", "--name", "pretrain-7b", "--time", "12h",
                   before=TRAINING)
    evaluate, embed = (occupy(user2, "--share", share, "--model", "H100", "--name", name, "--time",
                              time) for share, name, time in [("20G", "eval", "25m"),
                                                              ("10G", "embed", "40m")])
    work(two, 3, 12, process(1900001, 22000, "ollama"))
    notebook = occupy(user2, "--model", "A100", "--name", "notebook")
    sweep = user1.submit("--model", "A100", "--name", "tune", "--time", "15m", "--max-running", 1,
                         *SWEEP, "--", "sh", "-c",
                         "case {lr}/{batch} in 0.1/64) false;; 0.1/*) true;; *) sleep 900;; esac")
    tune = user1.await_state(f"{sweep}.5", "running")
    waiting = enqueue(user2, "--gpus", 2, "--model", "H100", "--name", "finetune", "--time", "4h")
    enqueue(user1, "--after", train.id, "--name", "export")
    one.call("reserve", "--gpus", 1, "--model", "A100", "--begin", "+30m", "--time", "2h", "--for",
             "user2")
    for gpu, load in zip(one.show(train.id)["gpus"], (98, 100, 96)):
        work(one, gpu["index"], load, process(train.pid, 71200))
    work(one, one.show(embed.id)["gpus"][0]["index"], 58, process(evaluate.pid, 17400),
         process(embed.pid, 12300))
    work(two, one.show(notebook.id)["gpus"][0]["index"], 0, process(notebook.pid, 3100))
    pid = until(lambda: one.show(tune["id"])["pid"])
    work(two, tune["gpus"][0]["index"], 87, process(pid, 29800))
    return {"job": train.id, "share": embed.id, "waiting": waiting.id, "sweep": sweep}


def take(browser, folder, name, address):
    browser.go("#/nowhere")
    browser.shows("No such page")
    browser.go(address)
    until(lambda: "No such page" not in browser.texts("main")[0])
    for width, scheme in itertools.product((1440, 390), ("light", "dark")):
        browser.resize(width, 400, scheme)
        browser.resize(width, browser.evaluate("document.documentElement.scrollHeight"), scheme)
        browser.driver.save_screenshot(str(folder / f"{name}-{width}-{scheme}.png"))


def main(lab, folder):
    cluster = Cluster(lab)
    one = join(cluster, "gpu1", "NVIDIA H100 80GB HBM3", 81559)
    two = join(cluster, "gpu2", "NVIDIA A100-SXM4-40GB", 40960)
    cluster.await_all_up()
    browser = Browser(lab)
    browser.open(Web(one.on_our_network()))
    browser.shows("31 °C")
    views = {"overview": "#/", "timeline": "#/timeline", "usage": "#/usage"}
    for name, address in views.items():
        take(browser, folder, f"empty-{name}", address)
    views.update({name: f"#/jobs/{job}" for name, job in fill(one, two).items()})
    browser.go("#/")
    for words in ("Idle", "Over its share", "87%"):
        browser.shows(words, ".card")
    for name, address in views.items():
        take(browser, folder, name, address)
    browser.go("#/")
    browser.shows("Needs attention")
    browser.resize(1280, 1144)
    browser.driver.save_screenshot(str(folder / "readme.png"))
    browser.driver.quit()


if __name__ == "__main__":
    with contextlib.closing(Lab()) as scratch:
        main(scratch, pathlib.Path(sys.argv[1]))
