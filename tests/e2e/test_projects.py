"""Projects: who is in them, their limits and their shares; and usage by project and by date."""
import os
import re
import shlex
import textwrap
from datetime import datetime, timedelta, timezone

import pytest

from harness import ROOT, cards
from system_daemon import Machine
from torque import Torque
from workloads import enqueue, occupy

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
TWO = """projects:
  vision: {weight: 1000, limits: {gpus: 2, time: 7d}}
  speech: {weight: 0.001}
limits: {time: 1d}
"""


def held_hours(host, *flags, **options):
    return {row["project"]: row["held_gpu_hours"]
            for row in host.json("usage", "--by", "project", *flags, **options)["usage"]}


@needs_root
def test_members_by_name_and_by_group(lab):
    machine = Machine(lab, cards(1), """projects:
  vision: {members: [daemon]}
  speech: {members: ["@audio", "@no-such-group"]}
""")
    root, one, two = machine.root, machine.one, machine.two
    in_audio = {"extra_groups": ["audio"]}

    def project(host, *flags, **options):
        return host.show(host.submit("--hold", *flags, "true", **options))["project"]

    assert [project(one), project(two), project(two, **in_audio)] == ["vision", None, "speech"]
    assert "choose one with --project: vision, speech" in one.refusal(**in_audio)
    assert project(one, "--project", "speech", **in_audio) == "speech"
    assert "bin is not a member of the project vision" in two.refusal("--project", "vision")
    assert "the projects are vision, speech" in two.refusal("--project", "visoin")
    assert "not a member" in two.call("update", 2, "--project", "vision", status=1).stderr
    root.call("update", 2, "--project", "vision")
    assert [job["id"] for job in one.json("jobs", "--project", "vision")["jobs"]] == ["1", "2"]
    one.call("cancel", "--project", "speech")
    assert [job["state"] for job in one.json("jobs", "--all")["jobs"]] == [
        "held", "held", "held", "cancelled"]
    assert "no such group" in root.call("doctor", status=None).stdout


@needs_root
def test_a_projects_limit_holds_for_all_its_members_together(lab):
    machine = Machine(lab, cards(4),
                      "projects: {vision: {members: [daemon, bin], limits: {gpus: 2}}}")
    first = occupy(machine.one)
    assert "the limit for the project vision is 2" in machine.two.refusal("--gpus", 3)
    wide, small = enqueue(machine.two, "--gpus", 2), enqueue(machine.one)
    assert "the project vision holds 1 GPUs, and the limit is 2" in machine.root.show(
        wide.id)["reason"]
    assert f"job {wide.id} is next" in machine.root.show(small.id)["reason"]
    assert machine.root.show(small.id)["expected_start"] is None
    machine.root.call("run", "true")
    machine.one.call("run", "--preemptible", "true")
    first.open()
    wide.started()
    assert not small.starts()


@pytest.mark.parametrize("order", ["fair", "quick"])
def test_the_project_that_has_used_least_for_its_weight_goes_first(lab, order):
    host = lab.host(cards(1), config=f"{TWO}order: {order}")
    for project in "speech", "vision":
        host.call("run", "--project", project, "sleep", 0.3)
    host.call("daemon", "stop")
    blocker = occupy(host, "--project", "vision")
    speech, vision = (enqueue(host, "--project", project) for project in ("speech", "vision"))
    assert [job["id"] for job in host.json("status")["jobs"]] == [blocker.id, vision.id, speech.id]
    blocker.open()
    vision.started()
    assert not speech.starts()


def test_a_projects_limits_replace_the_general_ones(lab):
    host = lab.host(cards(1), config=TWO)
    job = host.submit("--hold", "--project", "vision", "--time", "7d", "true")
    assert "the limit for" in host.refusal("--project", "speech", "--time", "7d")
    assert "Project    vision" in host.call("show", job).stdout
    host.call("cancel", job)
    assert host.show(host.call("retry", "--hold", job).stdout.strip())["project"] == "vision"


def test_pbs_names_the_project_only_where_there_are_projects(lab):
    plain, host = lab.host(cards(1)), lab.host(cards(1), config=TWO)
    torque = Torque(host)
    for flags in (["-A", "speech"], ["-A", "grant-7", "-P", "speech"]):
        assert host.show(torque.qsub("true", "-h", *flags).split(".")[0])["project"] == "speech"
    assert "no project 'grant-7'" in torque.refusal("true", "-A", "grant-7")
    job = Torque(plain).qsub("true", "-h", "-A", "grant-7")
    assert plain.show(job.split(".")[0])["project"] is None
    assert "the settings have none" in plain.refusal("--project", "vision")


def test_usage_by_project_adds_up_across_a_date(lab):
    host = lab.host(cards(1), config=TWO)
    for flags in (["--project", "vision"], ["--project", "speech"], []):
        host.call("run", *flags, "sleep", 1.2)
    whole = held_hours(host)
    assert set(whole) == {"vision", "speech", None}
    ended = datetime.fromisoformat(host.show(2)["ended_at"][:-1]).replace(tzinfo=timezone.utc)
    cut = ended.replace(microsecond=0).isoformat()
    before, after = held_hours(host, "--until", cut), held_hours(host, "--since", cut)
    assert set(before) == {"vision", "speech"} and "vision" not in after
    assert before["speech"] + after.get("speech", 0) == pytest.approx(whole["speech"])
    utc = {"env": {"TZ": "UTC"}}
    yesterday, soon = (str((ended + timedelta(days)).date()) for days in (-1, 2))
    assert held_hours(host, "--since", yesterday, "--until", soon, **utc) == whole
    assert held_hours(host, "--until", yesterday, **utc) == {}
    assert "not after" in host.call("usage", "--since", soon, "--until", yesterday,
                                    status=2).stderr
    assert host.call("usage", "--by", "project", "--csv").stdout.startswith("project,jobs,")


@pytest.mark.parametrize("text, words", [
    ("projects: [a]", "expected up to"), ("projects: {'a b': {}}", "a project's name is"),
    ("projects: {a: {weight: 0}}", "weight"), ("projects: {a: {members: 'x, y'}}", "a list"),
    ("projects: {a: {limits: {jobs: 1}}}", "are for users"), ("order: fast", "fair or quick"),
    ("limits: {ram: 256}", "ram"), ("prolog: /bin/true", "prolog: {command: ...}"),
])
def test_bad_settings_name_their_line(lab, text, words):
    stderr = lab.host(cards(1), config=f"\n{text}\n").call("status", status=1).stderr
    assert "line 2" in stderr and words in stderr


@needs_root
def test_the_settings_of_the_page_for_administrators(lab):
    page = (ROOT / "docs/lab.md").read_text()
    settings = textwrap.dedent(re.search(r"```yaml\n(.*?) *```", page, re.S)[1])
    machine = Machine(lab, cards(8), settings.replace("@students", "@bin").replace(
        "confine_logins: true", ""))
    job = machine.two.show(machine.two.submit("--hold", "true"))
    assert (job["project"], job["time_limit_s"]) == ("students", 4 * 3600)
    for line in re.findall(r"^   gpulot ((?:status|reserv|usage).*)", page, re.M):
        machine.root.call(*shlex.split(line.replace("user7,user8", "daemon,bin")))
    assert len(machine.root.json("reservations")["reservations"]) == 2
