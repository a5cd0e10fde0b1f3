"""Entering a running job, and who may steer one."""
import os
import pathlib

import pytest

from harness import alive, cards, until
from system_daemon import Machine
from terminal import Terminal
from workloads import Gate, enqueue, occupy, read_until

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


@pytest.mark.parametrize("verb", ["submit", "run"])
def test_it_has_the_jobs_environment_directory_and_cards(lab, verb):
    host = lab.host(cards(2))
    occupy(host)
    gate = Gate(lab)
    host.start(verb, *gate.command, cwd=lab.path, env={"WORD": "of the job"})
    gate.started()
    host.kill_daemon()
    result = host.call("exec", 2, "--", "sh", "-c",
                       'echo "$WORD $MINE $PWD $GPULOT_JOB_ID $CUDA_VISIBLE_DEVICES"; cat; exit 7',
                       env={"MINE": "x", "CUDA_VISIBLE_DEVICES": "0"}, input="in", status=7)
    assert result.stdout == f"of the job  {lab.path} 2 1\nin"
    host.call("exec", 2, "nothing-such", status=127)
    assert host.show(2)["pid"] == gate.pid


@pytest.mark.parametrize("daemon", ["stays", "restarts", "is stopped"])
def test_it_ends_with_the_job_before_the_card_is_given_on(lab, daemon):
    host = lab.host(cards(1))
    job, following = occupy(host), enqueue(host)
    inside = host.start("exec", job.id, "--", "env", "-i", "sh", "-c",
                        "trap '' TERM; echo $$; exec sleep 600", text=False)
    pids = [int(read_until(inside.stdout, "\n"))]
    if daemon != "is stopped":
        pids.append(int(host.call("exec", job.id, "--", "sh", "-c",
                                  "setsid sleep 600 >/dev/null 2>&1 & echo $!").stdout))
    if daemon == "restarts":
        host.kill_daemon()
    if daemon == "is stopped":
        host.call("daemon", "stop")
    job.open()
    if daemon == "is stopped":
        until(lambda: not alive(pids[0]))
        host.call("status")
    following.started()
    assert not any(map(alive, pids))
    assert b"ended with job" in inside.communicate()[1] and host.state(job.id) == "done"


def test_only_a_running_job_is_entered(lab):
    host = lab.host(cards(1))
    array = enqueue(host, "--array", "1-2").started()
    for job, words in ((array.id, "name one member"), ("1.2", "it is queued"), (9, "no job 9")):
        assert words in host.call("exec", job, "true", status=125).stderr


def test_a_shell_leaves_a_sane_terminal_and_is_warned_of_its_limit(lab):
    host = lab.host(cards(1), config="kill_grace: 1s")
    terminal = Terminal(host, "shell", "--time", "2s", env={"SHELL": "/bin/bash"}, then="stty -a")
    screen = terminal.shows("reaches its time limit in", "reached its time limit", "echoctl")
    assert " icanon" in screen and " echo " in screen


@as_root
def test_it_joins_the_jobs_cgroup(lab):
    machine = Machine(lab, "hidden-cards")
    job = occupy(machine.one)
    theirs = pathlib.Path(f"/proc/{job.pid}/cgroup").read_text()
    assert f"job-{job.id}" in theirs
    assert machine.one.call("exec", job.id, "cat", "/proc/self/cgroup").stdout == theirs


@as_root
def test_nobody_steers_or_enters_the_job_of_another(lab):
    machine = Machine(lab, cards(1))
    owner, other, root = machine.one, machine.two, machine.root
    ended = owner.submit("false")
    job, waiting = occupy(owner), enqueue(owner)
    for words in (["update", job.id, "--name", "x"], ["update", waiting.id, "--hold"],
                  ["requeue", job.id], ["requeue", ended], ["signal", "KILL", job.id],
                  ["cancel", "--user", "daemon"], ["hold", "--user", "daemon"],
                  ["requeue", "--failed", "--user", "daemon"]):
        assert "belongs to daemon" in other.call(*words, status=1).stderr, words
    other.call("cancel", "--name", "*")
    root.call("cancel", "--state", "running")
    for stranger in (other, root):
        assert "only they may enter" in stranger.call("exec", job.id, "true", status=125).stderr
    assert [owner.state(each) for each in (ended, job.id, waiting.id)] == [
        "failed", "running", "queued"]


@as_root
def test_notify_runs_as_the_owner_without_cards(lab):
    machine = Machine(lab, "hidden-cards")
    told = machine.one.home / "told"
    machine.one.submit("--notify", f"(id -un; head -c1 {machine.devices}/nvidia1) > t 2>&1; "
                       "mv t told", "true")
    until(told.exists)
    assert told.read_text().startswith("daemon\n") and "not permitted" in told.read_text()
