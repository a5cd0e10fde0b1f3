"""What the tests of sampling, metrics and top have in common."""
import re
import urllib.request

from harness import DEADLINE_S, until

QUICK_SAMPLES = "sampling: {every: 1s, idle_after: 1s}\n"
METRICS = "metrics: {port: 0}\n"
# A name that a shell, a terminal, a spreadsheet and a metrics parser would each like to obey.
AWKWARD = '=1+1 "a\\b",\n\x1b[31m$(touch x)訓'
AWKWARD_SHOWN = '=1+1 "a\\b",\\n\\x1b[31m$(touch x)訓'


def set_card(host, index, **facts):
    host.edit(lambda machine: machine["gpus"][index].update(facts))


def process(pid, memory_mib, name="python"):
    return {"pid": pid, "name": name, "memory_mib": memory_mib}


def metrics_url(host):
    return until(lambda: host.json("daemon", "start")["metrics_url"], "the metrics to be served")


def fetch(url):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url, timeout=DEADLINE_S) as reply:
        return reply.read().decode()


def samples(page, name, **wanted):
    """The (labels, value) of each sample of a family that has the wanted labels."""
    found = []
    for text, value in re.findall(rf"^{name}(\{{.*\}}|) (\S+)$", page, re.MULTILINE):
        labels = {key: re.sub(r"\\(.)", r"\1", quoted)
                  for key, quoted in re.findall(r'(\w+)="((?:\\.|[^"\\])*)"', text)}
        if wanted.items() <= labels.items():
            found.append((labels, float(value)))
    return found


def values(page, name, **wanted):
    return [value for _, value in samples(page, name, **wanted)]


def await_page(url, name, value, **wanted):
    """Scrapes until that one sample has the value, and returns the page."""
    def ready():
        page = fetch(url)
        return values(page, name, **wanted) == [value] and page
    return until(ready, f"{name}{wanted} to be {value}")
