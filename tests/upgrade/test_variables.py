"""Jobs and hooks are told all that the release told them."""
import json
import re

import pytest

from harness import BUILD, until
from monitoring import set_card
from release import RELEASED
from scenario import number
from sites import Private, System, TwoHosts
from torque import Torque

# The manual calls these gpulot's own.
OWN = re.compile(r"GPULOT_JOB_(?!ID$).*|GPULOT_ALLOCATION")
# These need only be there. The rest must keep their values too.
VARYING = re.compile(r"(PET_)?MASTER_PORT|PBS_(JOBCOOKIE|\w+FILE)|TEST_LAB|GPULOT_HOOK_REASON")


def parse(lab, text):
    text = re.sub(r"(?<=PBS_VERSION=gpulot-)[\d.]+", "ITS_OWN", text)
    pairs = (item.split("=", 1) for item in text.replace(str(lab.path), "LAB").split("\0") if item)
    return {name: bool(value) if VARYING.fullmatch(name) else value
            for name, value in pairs if not OWN.fullmatch(name)}


def changed(old, new):
    return [(kind, name, value, new[kind].get(name)) for kind in old
            for name, value in old[kind].items() if new[kind].get(name) != value]


def job_environments(site):
    user, pbs, found = site.users[0][0], Torque(site.users[0][0]), {}
    here = ["--where", "host = a"] if len(site.hosts) > 1 else []

    def submit(*flags, member="", log_flags=()):
        job = user.submit(*flags, "env", "-0")
        user.call("wait", job)
        return user.call("logs", *log_flags, job + member).stdout

    def qsub(script, *flags, suffix=""):
        output = site.lab.fresh("output")
        user.call("wait", number(pbs.qsub(script, "-o", output, *flags)).removesuffix("[]"))
        return output.with_name(output.name + suffix).read_text()

    found["run"] = user.call("run", "--pin", "1,2", "env", "-0").stdout
    found["nested"] = user.call("run", "--pin", 1, "gpulot", "run", "env", "-0").stdout
    found["plain"] = submit(*here, "--pin", 1)
    found["no card"] = submit(*here, "--gpus", 0)
    found["share"] = submit(*here, "--pin", 1, "--share", "6G", "--compute-share", "25%")
    found["array"] = submit(*here, "--pin", 1, "--array", "4", member=".4")
    first = "a" if here else "1"
    found["pbs"] = qsub("env -0", "-l", f"nodes={first}:ppn=2:gpus=1:t4,walltime=60", "-N", "n")
    found["pbs array"] = qsub("env -0", "-l", f"nodes={first}:gpus=1:t4", "-t", 4, suffix="-4")
    if here:
        found["rank 0"] = user.call("run", "--nodes", 2, "--pin", 1, "env", "-0").stdout
        second = site.lab.fresh("second")
        user.call("run", "--nodes", 2, "--pin", 1, "sh", "-c", f"env -0 > {second}$NODE_RANK")
        found["rank 1"] = second.with_name(f"{second.name}1").read_text()
        found["pbsdsh"] = qsub("pbsdsh -h b env -0", "-l", "nodes=a:gpus=1:t4+b:gpus=1:t4")
    return {kind: parse(site.lab, text) for kind, text in found.items()}


@pytest.mark.parametrize("kind", [Private, System, TwoHosts])
def test_a_jobs_variables(lab, released_lab, kind):
    old = job_environments(kind(released_lab, RELEASED))
    assert all("GPULOT_JOB_ID" in variables for variables in old.values())
    assert changed(old, job_environments(kind(lab, BUILD))) == []


def hook_events(lab, build):
    """The variables and the standard input of each kind of event."""
    stem = f"{lab.path}/hook-$GPULOT_HOOK_EVENT"
    host, = Private(lab, build, f"hook:\n  command: env -0 > {stem}.env; cat > {stem}.draft;"
                                f" mv {stem}.draft {stem}\n").hosts
    host.call("run", "--name", "n", "--pin", "0,1", "false", status=1)
    set_card(host, 1, fault="no_permission")
    host.call("status")
    found = {}
    for event in ("job_end", "health_change"):
        file = lab.path / f"hook-{event}"
        until(file.exists, event)
        variables = parse(lab, file.with_suffix(".env").read_text())
        found[event] = {name: variables[name] for name in variables if "_HOOK_" in name}
        found[event, "input"] = {key: bool(value) if key == "reason" else value
                                 for key, value in json.loads(file.read_text()).items()}
    return found


def test_a_hooks_variables_and_input(lab, released_lab):
    old = hook_events(released_lab, RELEASED)
    assert old["job_end"]["GPULOT_HOOK_EXIT_CODE"] == "1"
    assert changed(old, hook_events(lab, BUILD)) == []
