"""Every setting in the released manual, and every value of the released chart, is still taken."""
import json
import re

import pytest
import yaml

from harness import BUILD, ROOT, cards
from release import RELEASED, SOURCE
from sites import host_with

# For the settings whose default the manual does not give as a value.
SAMPLES = {
    "limits.gpus": 4, "limits.time": "7d", "limits.priority": 5, "admin_group": "root",
    "user_limits.USER": {"gpus": 1, "time": "1h", "jobs": 5, "priority": 1},
    "history.max_jobs": 100, "metrics.port": 0, "hook.command": "true", "ignored_xids": [48],
    "node.labels": {"rack": "r2"}, "node.address": "127.0.0.1", "pbs": {},
    "kubernetes.cards": [{"model": "A100", "use": "shared", "slots": 4}, {"use": "whole"},
                         {"uuid": "GPU-a", "use": "time-sliced", "replicas": 2}],
    "kubernetes.resources": {name: f"example.com/{name}"
                             for name in ("count", "memory", "memory_percent", "cores")},
    "pbs.server": "head", "pbs.gpu_mode": "shared", "pbs.mail_command": ["true"],
    "pbs.properties.HOST": ["fat"], "pbs.default_queue": "NAME",
    "pbs.queues.NAME.defaults": {"gpus": 1},
    "pbs.queues.NAME.limits": {"gpus": 4, "cpus": 8, "mem": "8gb", "walltime": "7d"},
}


def documented(page, heading, prefix=""):
    """The keys of a released table of settings, each with a value."""
    table = (SOURCE / "docs" / page).read_text().split(heading)[1].split("\n\n")[0]
    for key, default in re.findall(r"^\| `(\S+)` \|([^|]*)\|", table, re.M):
        yield prefix + key, SAMPLES.get(prefix + key, default.strip(" `"))


def every_setting():
    settings = {}
    for key, value in [*documented("settings.md", "| Key | Default |"),
                       *documented("pbs.md", "| Key under `pbs` |", "pbs.")]:
        *sections, last = key.replace("USER", "root").split(".")
        section = settings
        for name in sections:
            section = section.setdefault(name, {})
        section[last] = value
    return settings


@pytest.mark.parametrize("build", [RELEASED, BUILD], ids=["released", "today"])
def test_settings(lab, build):
    settings = every_setting()
    assert settings["shares"]["grace"] and settings["pbs"]["keep_completed"]
    example = re.search(r"```yaml\n(.*?)```", (SOURCE / "docs/settings.md").read_text(), re.S)[1]
    host = host_with(lab, build, cards(1))

    def attempt(text, status):
        (host.home / "gpulot.yaml").write_text(text)
        return host.call("run", "true", status=status).stderr

    attempt(json.dumps(settings, indent=1), 0)
    # The words that the manual gives as other choices.
    for text in (example, "cuda_visible_devices: uuids", "shares: {enforce: stop}",
                 "shares: {enforce: cap}", "hook: {command: [echo, a]}"):
        attempt(text, 0)
    assert "zzzz" in attempt("zzzz: 1", 125), "or the file was not being read"


def leaves(tree, path=()):
    if not (isinstance(tree, dict) and tree):
        return {path: tree}
    return {leaf: value for key in tree for leaf, value in leaves(tree[key], (*path, key)).items()}


def read_by_templates(chart):
    """The paths of values that the templates name, directly or through a variable."""
    paths = set()
    for file in (chart / "templates").iterdir():
        text = file.read_text()
        for variable, meaning in re.findall(r"(\$\w+) := (\.Values\S*) ", text):
            text = text.replace(f"{variable} := {meaning}", "")
            text = text.replace(f"{variable}.", f"{meaning}.")
        paths |= {tuple(path.split(".")) for path in re.findall(r"\.Values\.([\w.]+)", text)}
    return paths


def test_chart_values():
    old, new = (leaves(yaml.safe_load((root / "deploy/chart/values.yaml").read_text()))
                for root in (SOURCE, ROOT))
    assert ("node", "stateDir") in old
    # A map that was empty may have gained keys.
    kinds = {path[:n]: dict for path in new for n in range(len(path))}
    kinds.update({path: type(value) for path, value in new.items()})
    assert [path for path, value in old.items() if kinds.get(path) is not type(value)] == []
    read = read_by_templates(ROOT / "deploy/chart")
    assert [path for path in old
            if not any(path[:len(named)] == named[:len(path)] for named in read)] == []
