"""What owners and administrators may do, with a user database that changes, fails and stalls."""
import json
import os

import pytest

from drivers import build_stand_in, simulator_env
from harness import cards, until
from system_daemon import Machine, frame
from torque import Torque
from workloads import enqueue, occupy

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")

OWNER, ADMIN, ADMINS = 61001, 61002, 62000


class Site:
    """A system daemon whose user database is a folder, with an owner and an administrator."""

    def __init__(self, lab, config=""):
        self.db = lab.fresh("users")
        library = build_stand_in(self.db, "user_db.c", "user_db.so") / "user_db.so"
        self.put("user-0", "root 0")
        self.put(f"user-{ADMIN}", f"admin {ADMIN}")
        self.put("group-admins", ADMINS)
        sanitizer = simulator_env(lab.host(cards(1))).get("LD_PRELOAD", "")
        self.machine = Machine(lab, cards(2), f"admin_group: admins\n{config}", env={
            "USER_DB": str(self.db), "LD_PRELOAD": f"{sanitizer} {library}"})
        self.root, self.owner = self.machine.root, self.machine.user(OWNER)
        self.admin = self.machine.user(ADMIN)
        self.admin.spawn = lambda command, spawn=self.admin.spawn, **options: spawn(
            command, **{**options, "extra_groups": [ADMINS]})

    def put(self, name, text=""):
        (self.db / name).write_text(str(text))

    def groups_of(self, job):
        self.root.call("wait", job)
        return set(map(int, self.root.call("logs", job).stdout.split()))


def test_a_retry_has_the_groups_of_now(lab):
    site = Site(lab)
    site.put(f"user-{OWNER}", f"owner {OWNER} 4400")
    job = site.owner.submit("id", "-G", extra_groups=[4321])
    assert site.groups_of(job) == {OWNER, 4321, 4400}
    site.put(f"user-{OWNER}", f"owner {OWNER} 4500")
    again = site.owner.call("retry", job, extra_groups=[4600]).stdout.strip()
    assert site.groups_of(again) == {OWNER, 4500, 4600}
    site.put(f"user-{OWNER}", "owner 4700 4800")
    assert site.groups_of(site.admin.call("retry", job).stdout.strip()) == {4700, 4800}


@pytest.mark.parametrize("reused", [False, True])
def test_a_deleted_users_job_does_not_run(lab, reused):
    site = Site(lab)
    site.put(f"user-{OWNER}", f"owner {OWNER}")
    job = site.owner.submit("touch", lab.path / "ran")
    site.root.call("wait", job)
    (lab.path / "ran").unlink()
    holder = occupy(site.root, "--gpus", 2)
    waiting = site.owner.submit("touch", lab.path / "ran")
    (site.db / f"user-{OWNER}").unlink()
    holder.open()
    jobs = waiting, site.root.call("retry", job).stdout.strip()
    for job in jobs:
        until(lambda: "no longer has the user owner" in (site.root.show(job)["reason"] or ""))
    site.admin.call("run", "--gpus", 2, "true")
    assert not (lab.path / "ran").exists()

    # A stopped sssd answers as if the user had been deleted, so only a new name settles it.
    site.put(f"user-{OWNER}", f"{'newcomer' if reused else 'owner'} {OWNER}")
    for job in jobs:
        ended = site.root.await_state(job, "failed" if reused else "done")
        assert not reused or "is now newcomer's" in ended["reason"]
    assert (lab.path / "ran").exists() != reused


def test_limits_hold_for_a_long_name(lab):
    name = "firstname.lastname@department.university.example"
    site = Site(lab, json.dumps({"user_limits": {name: {"gpus": 1}}})[1:-1])
    site.put(f"user-{OWNER}", f"{name} {OWNER}")
    assert f"limit for {name} is 1" in site.owner.refusal("--gpus", 2)
    # One that is too long is not taken for a shorter one.
    site.put(f"user-{ADMIN}", f"{'x' * 128} {ADMIN}")
    assert "its limits are unknown" in site.admin.refusal()


def test_an_administrator_decides_when_and_where_but_not_what(lab):
    site = Site(lab)
    root, admin = Torque(site.root), Torque(site.admin)
    shell = lab.fresh("shell")
    shell.write_text(f"#!/bin/sh\ntouch {shell}.ran\n")
    shell.chmod(0o755)
    job = root.qsub("echo $PBS_JOBNAME $PBS_WALLTIME $PBS_NP", "-h", "-N", "own", "-o", "out")
    for change in (["-S", shell], ["-o", f"{shell}.ran"], ["-F", "x"], ["-N", "x"], ["-M", "x"]):
        assert "only its owner or root" in admin.call("qalter", *change, job, status=1).stderr
    admin.call("qalter", "-p", "3", "-l", "walltime=2:00", job)
    root.call("qalter", "-l", "nodes=1:ppn=2", job)
    assert root.attributes(job)["Priority"] == "3"

    def ask(op, **body):
        client = site.machine.connect(site.admin, groups=[ADMINS])
        client.sendall(frame(op=op, id="1", **body))
        return json.loads(client.recv(65536)[8:])

    request = {"groups": [{"count": 1, "arrangement": "anywhere"}], "time_limit_s": 120}
    smuggled = {"pbs": {"chunks": [{"slots": 2}], "altered": [["S", str(shell)], ["o", "x"]]}}
    assert "error" not in ask("alter", request=request, tags=smuggled, argv=[str(shell)])
    admin.call("qrls", job)
    assert root.finish(job) == 0
    assert (root.home / "out").read_text() == "own 120 2\n"
    for change in ({"notes": {}}, {"output": f"{shell}.ran"}, {"error": f"{shell}.ran"}):
        assert "only its owner or root" in ask("retry", **change)["error"]
    site.root.call("wait", site.admin.call("retry", 1).stdout.strip())
    assert not shell.with_suffix(".ran").exists()


def test_an_administrators_hold_binds_the_owner(lab):
    site = Site(lab)
    occupy(site.owner, "--gpus", 2)
    own, other = enqueue(site.owner).id, site.owner.submit("--array", "1-2", "true")
    site.owner.call("hold", own, other)
    site.admin.call("hold", f"{other}.2")
    site.machine.restart()
    site.owner.call("hold", other, status=None)
    for job in (other, f"{other}.2"):
        assert "held by admin" in site.owner.call("release", job, status=1).stderr
    site.owner.call("release", own, f"{other}.1")
    assert site.owner.state(f"{other}.2") == "held"
    site.root.call("release", other)
    site.owner.call("hold", other)
    site.owner.call("release", other)
    assert site.owner.show(other)["members"] == {"queued": 2}


def test_a_stalled_user_database_delays_only_submissions(lab):
    site = Site(lab)
    running, waiting = occupy(site.owner, "--gpus", 2), enqueue(site.admin)
    site.put("stalled")
    stalled = site.owner.start("submit", "true")
    until((site.db / "asked").is_symlink)
    for user in (site.admin, site.owner, site.machine.user(61003)):
        assert len(user.json("jobs")["jobs"]) == 2
        user.call("status")
    site.admin.call("cancel", running.id)
    waiting.started()
    assert stalled.poll() is None
    (site.db / "stalled").unlink()
    assert stalled.communicate()[0] == "3\n"


def test_limits_begin_when_the_user_has_a_name_and_outlast_an_outage(lab):
    site = Site(lab, "user_limits: {owner: {gpus: 1}}")
    site.owner.call("run", "--gpus", 2, "true")
    site.put(f"user-{OWNER}", f"owner {OWNER}")
    assert "limit for owner is 1" in site.owner.refusal("--gpus", 2)
    site.put("down")
    assert "limit for owner is 1" in site.owner.refusal("--gpus", 2)
    (site.db / "down").unlink()
    (site.db / f"user-{OWNER}").unlink()
    assert "limit for owner is 1" in site.owner.refusal("--gpus", 2)


def test_an_administrator_retries_for_a_user_whom_this_daemon_has_not_met(lab):
    site = Site(lab, "user_limits: {owner: {gpus: 1}}")
    site.put(f"user-{OWNER}", f"owner {OWNER}")
    job = site.owner.submit("true")
    site.root.call("wait", job)
    site.machine.restart()
    assert "limit for owner is 1" in site.root.call("retry", "--gpus", 2, job, status=1).stderr
    site.machine.restart()
    site.root.call("wait", site.root.json("retry", job)["id"])
