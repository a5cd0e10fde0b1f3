"""Every JSON key and metric that the release gives for a busy queue is still given, to today's
client and to the released one."""
import json

import pytest

from harness import BUILD, until
from helps import all_helps, flags
from monitoring import process, set_card
from release import RELEASED, SOURCE, install
from scenario import Scenario
from shapes import lost_keys, lost_series
from sites import System, TwoHosts, host_with, using

FETCH = ("import sys, urllib.request as r;"
         "print(r.build_opener(r.ProxyHandler({})).open(sys.argv[1]).read().decode())")


def disturb(scenario):
    """Adds drift, an outsider and an Xid, which fill the keys that are otherwise empty."""
    share, stray = scenario.running["share"], scenario.running["mode"]
    set_card(share.user, share.user.indexes(share.uuids)[0], xid=13,
             processes=[process(share.pid, 9000), process(stray.pid, 100), process(1, 2000)])

    def kinds():
        return {drift["kind"] for drift in share.user.json("status")["drift"]}
    until(lambda: {"stray", "overrun"} <= kinds(), "the drift")
    until(lambda: scenario.admin.show(share.id)["gpus"][0]["overrun_mib"], "the overrun")


def reports(scenario):
    """What each line prints with --json, on each host."""
    running, waiting = scenario.running, scenario.waiting
    script = scenario.lab.fresh("script")
    script.write_text("#PBS -l nodes=1:ppn=2:gpus=1:shared,walltime=1:00:00,cput=1\n#PBS -D x\n")
    good = scenario.lab.fresh("script")
    good.write_text("#PBS -l nodes=1:ppn=2:gpus=1:shared,walltime=1:00:00\ntrue\n")
    lines = [
        "", "status", "gpus", "nodes", "labels", "jobs", "jobs --all", "daemon status",
        "daemon start", "cluster status", "doctor", "usage", "usage --by job", "usage --by model",
        f"pbs check {script} {good}", f"wait {scenario.failed} {scenario.sweep}",
        f"show {scenario.array}", f"show {scenario.failed}", f"show {running['share'].id}",
        f"show --env {running['share'].id}", f"why {running['share'].id}",
        *(f"why {gate.id}" for gate in waiting.values()),
        "run --dry-run", "shell --dry-run --gpus 2", "submit --dry-run --share 1G",
        f"retry --dry-run {scenario.failed}", f"retry --gpus 2 {scenario.failed}",
        "submit --gpus 2 true"]
    found = {}
    for n, host in enumerate(scenario.site.hosts):
        for line in lines:
            words = line.split()
            at = 1 if words[-1:] == ["true"] else 2 if words[:1] == ["pbs"] else len(words)
            out = host.call(*words[:at], "--json", *words[at:], status=None).stdout
            name = line.replace(str(scenario.lab.path), "")
            found[n, name] = json.loads(out) if out else None
        found[n, "qstat"] = list(json.loads(scenario.pbs(host).call(
            "qstat", "-f", "-F", "json").stdout)["Jobs"].values())
    return found


def metrics(site):
    """Each host's page, fetched on that host."""
    return "".join(host.call("-c", FETCH, host.json("daemon", "status")["metrics_url"],
                             program="/usr/bin/python3").stdout for host in site.hosts)


@pytest.mark.parametrize("kind", [System, TwoHosts])
def test_json_and_metrics(lab, released_lab, kind):
    old, new = Scenario(kind(released_lab, RELEASED)), Scenario(kind(lab, BUILD))
    for scenario in (old, new):
        disturb(scenario)
    page = metrics(old.site)
    assert "gpulot_job_overrun_bytes{" in page and "gpulot_drift{" in page
    assert lost_series(page, metrics(new.site)) == []

    before = reports(old)
    assert [line for line, report in before.items() if report is None] == []
    verbs = {words[1] for words, text in all_helps(old.admin).items()
             if words[0] == "gpulot" and "--json" in flags(text)}
    assert verbs - {line.partition(" ")[0] for _, line in before} == {"replay"}
    assert lost_keys(before, reports(new)) == []


@pytest.mark.parametrize("kind", [System, TwoHosts])
def test_the_released_client_works_with_todays_daemon(lab, kind):
    site = kind(lab, BUILD)
    prefix = install(RELEASED, lab.fresh("released"))
    site.hosts = [using(host, prefix) for host in site.hosts]
    site.users = [tuple(using(user, prefix) for user in users) for users in site.users]
    scenario = Scenario(site)
    scenario.check_undisturbed()
    scenario.check_new_work()
    assert [line for line, report in reports(scenario).items() if report is None] == []
    scenario.finish()


def test_json_that_needs_no_daemon(lab):
    nodes, pods = lab.fresh("nodes"), lab.fresh("pods")
    nodes.write_text("sn,cpu_milli,memory_mib,gpu,model\nbig,64000,262144,4,V100\n")
    pods.write_text("name,cpu_milli,memory_mib,num_gpu,gpu_milli\nhalf,1000,1024,1,500\n")

    def ask(build):
        found = {}
        for file in sorted((SOURCE / "machines").iterdir()):
            host = host_with(lab, build, file)
            for program, verb in (("gpulot", "gpus"), ("gpulot", "labels"),
                                  ("gpulot-nomad", "preview")):
                out = host.call(verb, "--json", program=program, status=None).stdout
                found[file.name, verb] = json.loads(out or "null")
        for more in ([], ["--in-order"], ["--departures"]):
            found["replay", *more] = host.json("replay", "--nodes", nodes, "--pods", pods, *more)
        return found
    assert lost_keys(ask(RELEASED), ask(BUILD)) == []
