"""The daemon's metrics, the alert rules and the dashboard's queries, judged by Prometheus."""
import json
import re
import subprocess
import urllib.parse

from harness import DEADLINE_S, ROOT, cards, until
from monitoring import (AWKWARD, AWKWARD_SHOWN, METRICS, QUICK_SAMPLES, await_page, fetch,
                        metrics_url, process, set_card)
from workloads import enqueue, occupy

ALERTS = ROOT / "deploy" / "monitoring" / "alerts.yaml"
DASHBOARD = ROOT / "deploy" / "monitoring" / "dashboard.json"


def troubled_host(lab):
    """A job with an awkward name that idles on card 0 and strays to card 1, while another waits,
    an ended one has left memory on card 2, and card 3 is lost."""
    host = lab.host(cards(4, utilization_percent=0, temperature_c=91, power_mw=250000,
                          power_limit_mw=300000, ecc_corrected=2, ecc_uncorrected=0, xid=13,
                          row_remapping="ok"),
                    config=METRICS + QUICK_SAMPLES + "hook: {command: exit 1}")
    url = metrics_url(host)
    job = occupy(host, "--pin", "0", "--name", AWKWARD.encode() + b"\xff")
    enqueue(host, "--pin", "0")
    ended = occupy(host, "--pin", "2")
    set_card(host, 2, memory_used_mib=9000)
    ended.open()
    set_card(host, 0, processes=[process(job.pid, 1000)])
    set_card(host, 1, processes=[process(job.pid, 2000)])
    set_card(host, 3, fault="lost")
    for kind in ("stray", "leftover", "idle"):
        await_page(url, "gpulot_drift", 1, kind=kind)
    return host, url


class Prometheus:
    def __init__(self, host, url):
        config, log = host.lab.fresh("prometheus"), host.lab.fresh("log")
        config.write_text(json.dumps({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(ALERTS)],
            "scrape_configs": [{"job_name": "gpulot", "static_configs": [
                {"targets": [urllib.parse.urlsplit(url).netloc]}]}]}))
        with log.open("w") as output:
            host.lab.children.append(subprocess.Popen(
                ["prometheus", f"--config.file={config}", "--web.listen-address=127.0.0.1:0",
                 f"--storage.tsdb.path={host.lab.fresh('series')}"], env=host.env, stderr=output))
        until(lambda: "Server is ready" in log.read_text(), "Prometheus to start")
        self.address = until(lambda: re.search(r"address=(127.0.0.1:[1-9]\d*)", log.read_text()))[1]

    def query(self, expression):
        text = urllib.parse.urlencode({"query": expression})
        return json.loads(fetch(f"http://{self.address}/api/v1/query?{text}"))["data"]["result"]

    def await_alerts(self, *names):
        wanted = {f"Gpulot{name}" for name in names}
        until(lambda: {alert["metric"]["alertname"] for alert in self.query("ALERTS")} >= wanted,
              f"the alerts {wanted}")


def promtool(*words, input=None):
    result = subprocess.run(["promtool", *words], input=input, capture_output=True, text=True,
                            timeout=DEADLINE_S)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_promtool_accepts_the_page_and_the_rules(lab):
    page = fetch(troubled_host(lab)[1])
    assert promtool("check", "metrics", input=page) == ""
    assert "SUCCESS" in promtool("check", "rules", ALERTS)

    published = set(re.findall(r"^# TYPE (\w+)", page, re.MULTILINE))
    named = re.compile(r"\b(?:gpulot|DCGM_FI)_\w+")
    assert set(named.findall(ALERTS.read_text() + DASHBOARD.read_text())) <= published
    assert published <= set(named.findall((ROOT / "docs" / "monitoring.md").read_text()))


def test_prometheus_scrapes_the_daemon_and_raises_alerts(lab):
    host, url = troubled_host(lab)
    prometheus = Prometheus(host, url)
    [sample] = until(lambda: prometheus.query("gpulot_job_memory_bytes"), "a scrape")
    assert sample["metric"]["job_name"] == AWKWARD_SHOWN + "\\xff"
    assert float(sample["value"][1]) == 1000 << 20

    for panel in json.loads(DASHBOARD.read_text())["panels"]:
        expression = panel["targets"][0]["expr"].replace("$instance", ".*")
        until(lambda: prometheus.query(expression), f"data for {panel['title']}")

    host.call("run", "--gpus", "0", "--", "true")
    prometheus.await_alerts("CardFault", "CardHot", "JobOnWrongCard", "MemoryLeftBehind",
                            "CardIdleWhileJobsWait", "HookFailing")
    assert not prometheus.query('ALERTS{alertname=~"Gpulot(Down|DriverFault|QueueStopped)"}')
    host.edit(lambda machine: machine.update(fault="mismatch"))
    (host.home / "gpulot.yaml").write_text("no_such_key: 1")
    prometheus.await_alerts("DriverFault", "QueueStopped")
    host.kill_daemon()
    prometheus.await_alerts("Down")
