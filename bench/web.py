"""Times the web page: at two sizes, as it shows a change, and with many open at once."""
import argparse
import contextlib
import http.client
import multiprocessing
import os
import pathlib
import random
import statistics
import tempfile
import threading
import time
import typing

from browser import Browser
from cluster import cluster_of
from harness import BUILD, Lab, cards
from managers import Manager
from speed import GAP_JOB_S, Bench, in_turns, report
from web_api import PREFIX, Web

SIZE_TARGET = 3.0
CHANGE_TARGET_MS = 1000
HAND_OVER_TARGET = 1.2
MEMORY_TARGET_MIB = 30

PAGES = 50
HAND_OVERS = 60
CHANGES = 30
ARRAY_JOBS = 100
# As in src/web/page/main.js.
PAGE_REFRESH_S, PAGE_PAUSE_S = 2.0, 0.3
# The server reuses an overview for a second.
VIEW_LASTS_S = 1.05

# `shown` resolves to the time at which the queue has the timed job, or no longer has it.
AWAIT_ROW = """
const wanted = arguments[0];
window.shown = new Promise((resolve) => new MutationObserver((_, observer) => {
  if (!!document.querySelector("[data-key=queue] .job[title=timed]") !== wanted) return;
  observer.disconnect();
  resolve(Date.now());
}).observe(document.body, {subtree: true, childList: true}));
"""


def act_as_page(web: typing.Any, ready: threading.Semaphore) -> None:
    """Makes the requests that an open overview makes, and draws nothing."""
    changed = threading.Event()

    def follow() -> None:
        for line in web.send("GET", f"{PREFIX}/events").getresponse():
            if line.startswith(b'data: {"seq"'):
                changed.set()
        os._exit(1)
    threading.Thread(target=follow, daemon=True).start()
    connection = http.client.HTTPConnection(web.address, web.port)
    time.sleep(random.uniform(0, PAGE_PAUSE_S))
    while True:
        changed.clear()
        connection.request("GET", f"{PREFIX}/overview?rows=20&token={web.token}")
        response = connection.getresponse()
        if not response.read() or response.status != 200:
            os._exit(1)
        ready.release()
        time.sleep(PAGE_PAUSE_S)
        changed.wait(PAGE_REFRESH_S - PAGE_PAUSE_S)


@contextlib.contextmanager
def open_pages(web: typing.Any) -> typing.Iterator[None]:
    """Browsers would be on other machines, so these run at the lowest priority."""
    def run() -> None:
        os.nice(19)
        each_ready = [threading.Semaphore(0) for _ in range(PAGES)]
        for ready in each_ready:
            threading.Thread(target=act_as_page, args=(web, ready)).start()
        for ready in each_ready:
            ready.acquire()
        all_ready.set()
        threading.Event().wait()
    all_ready = multiprocessing.Event()
    pages = multiprocessing.Process(target=run)
    pages.start()
    try:
        if not all_ready.wait(60):
            raise SystemExit("the pages did not open")
        yield
        if not pages.is_alive():
            raise SystemExit("a page lost its stream, or was refused")
    finally:
        pages.kill()
        pages.join()


def memory_mib(pid: int) -> float:
    """The server's resident memory, and what each of its workers has that is not shared."""
    def field(process: object, name: str) -> int:
        with contextlib.suppress(OSError, IndexError):
            text = pathlib.Path(f"/proc/{process}/smaps_rollup").read_text()
            return int(text.split(f"\n{name}:")[1].split()[0])
        return 0
    workers = pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return (field(pid, "Rss") + sum(field(each, "Private_Dirty") for each in workers)) / 1024


@contextlib.contextmanager
def memory_judged(bench: Bench, web: typing.Any) -> typing.Iterator[None]:
    samples, done = [], threading.Event()

    def watch() -> None:
        while not done.wait(0.01):
            samples.append(memory_mib(web.process.pid))
    threading.Thread(target=watch, daemon=True).start()
    yield
    done.set()
    print(f"{'server and workers, at their peak':<34}{max(samples):7.2f} MiB", flush=True)
    if max(samples) >= MEMORY_TARGET_MIB:
        bench.misses.append(f"memory ({MEMORY_TARGET_MIB} MiB)")


def fill(cluster: typing.Any, waiting: int) -> typing.Any:
    """One job holds each host. Those that wait are in arrays, with 50 different requests."""
    cluster.await_all_up()
    host = cluster.hosts[-1]
    for _ in cluster.hosts:
        host.submit("--gpus", 8, "--time", "10h", "--", "sleep", "10h")
    for i in range(waiting // ARRAY_JOBS):
        host.submit("--array", f"1-{ARRAY_JOBS}", "--gpus", 1 + i % 2, "--time", f"{60 + i % 25}m",
                    "--", "true")
    web = Web(host.on_our_network())
    overview = web.get("overview")
    assert (overview["running"], overview["waiting"]) == (len(cluster.hosts), waiting)
    return web


def fetch_ms(web: typing.Any, path: str) -> float:
    time.sleep(VIEW_LASTS_S)
    began = time.perf_counter()
    assert web.fetch("GET", f"{PREFIX}/{path}").status == 200
    return (time.perf_counter() - began) * 1000


def measure_change(bench: Bench, web: typing.Any, what: str) -> None:
    """From the start of `gpulot submit` or `cancel` until Chromium has the queue changed."""
    browser, host, times_ms = Browser(web.host.lab), web.host, []
    browser.open(web)

    def change(*words: object) -> str:
        browser.driver.execute_script(AWAIT_ROW, words[0] == "submit")
        time.sleep(random.uniform(0, 0.5))
        began_ms = time.time() * 1000
        printed: str = host.call(*words).stdout.strip()
        times_ms.append(browser.evaluate("window.shown") - began_ms)
        return printed
    for _ in range(CHANGES // 2):
        change("cancel", change("submit", "--name", "timed", "--priority", 9, "--gpus", 8, "true"))
    browser.driver.quit()
    print(f"{what:<34}{statistics.median(times_ms):7.0f} ms, at most {max(times_ms):.0f} ms",
          f" load {os.getloadavg()[0]:.1f}", flush=True)
    if max(times_ms) > CHANGE_TARGET_MS:
        bench.misses.append(f"{what} ({CHANGE_TARGET_MS} ms)")


def measure_cluster(bench: Bench) -> None:
    with cluster_of(10, 8) as few, cluster_of(100, 8) as many:
        small, large = fill(few, 10000), fill(many, 100000)
        large_ms, small_ms = in_turns(15, lambda: fetch_ms(large, "overview"),
                                      lambda: fetch_ms(small, "overview"))
        bench.judge("overview, 100 hosts", "ms", large_ms, "10 hosts", small_ms, SIZE_TARGET)
        large_ms, small_ms = in_turns(5, lambda: fetch_ms(large, "timeline"),
                                      lambda: fetch_ms(small, "timeline"))
        report("timeline, 100 hosts", "ms", large_ms, "10 hosts", small_ms)
        with open_pages(large), memory_judged(bench, large):
            measure_change(bench, large, "a change shows, 100 hosts")
            for path in ("jobs", "nodes", "status", "usage", "timeline"):
                assert large.fetch("GET", f"{PREFIX}/{path}").status == 200


class User(Manager):
    def __init__(self, host: typing.Any) -> None:
        self.env = host.env
        self.submit = [str(BUILD / "bin/gpulot"), "submit", "--"]


def hand_over_ms(bench: Bench, user: User) -> float:
    """The mean, since a page may delay a few hand-overs and leave the rest alone."""
    file = bench.fresh()
    for i in range(HAND_OVERS + 1):
        user.call([*user.submit, str(bench.job), str(file), str(GAP_JOB_S if i else 0.5)])
    spans = bench.spans(file, HAND_OVERS + 1)
    return 1000 * statistics.mean(later[0] - early[1] for early, later in zip(spans, spans[1:]))


def measure_host(bench: Bench) -> None:
    with contextlib.closing(Lab()) as lab:
        web = Web(lab.host(cards(1)))
        user = User(web.host)

        def with_pages() -> float:
            with open_pages(web):
                return hand_over_ms(bench, user)

        def without() -> float:
            time.sleep(5)  # for the server to find that the pages have gone
            return hand_over_ms(bench, user)
        watched_ms, alone_ms = in_turns(7, with_pages, without)
        bench.judge(f"hand-over, {PAGES} pages", "ms", watched_ms, "none", alone_ms,
                    HAND_OVER_TARGET)

        web = Web(lab.host("eight-h100"))
        web.host.submit("--gpus", 8, "--", "sleep", "1h")
        with open_pages(web), memory_judged(bench, web):
            measure_change(bench, web, "a change shows, one host")


def main() -> None:
    parts = {"host": measure_host, "cluster": measure_cluster}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(pathlib.Path(folder))
        for part in options.only:
            parts[part](bench)
    if bench.misses:
        raise SystemExit(f"over the target: {', '.join(bench.misses)}")


if __name__ == "__main__":
    main()
