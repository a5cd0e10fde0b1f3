"""The prolog and the epilog."""
import json
import os

import pytest

from harness import alive, cards, until
from system_daemon import Machine
from workloads import Gate, enqueue

NOTE = 'echo "$GPULOT_SCRIPT $GPULOT_JOB_ID $GPULOT_JOB_NAME $GPULOT_GPUS" >> "$HOME/notes"'


def settings(**scripts):
    return json.dumps({name: {"command": command} for name, command in scripts.items()})


def notes(host):
    path = host.home / "notes"
    return path.read_text().splitlines() if path.exists() else []


def test_they_run_around_each_job_but_not_one_inside_another(lab):
    host = lab.host(cards(1), config=settings(prolog=NOTE, epilog=NOTE))
    card = host.json("gpus")["gpus"][0]["uuid"]
    job = host.submit("--name", "$(touch x)", "gpulot", "run", "sh", "-c", "echo job >> notes")
    host.call("wait", job)
    assert notes(host) == [f"prolog 1 $(touch x) {card}", "job", f"epilog 1 $(touch x) {card}"]


def test_the_job_holds_its_cards_while_they_run(lab):
    prolog, epilog = Gate(lab), Gate(lab)
    host = lab.host(cards(1), config=settings(prolog=prolog.command[1:], epilog=epilog.command[1:]))
    first, second = enqueue(host), enqueue(host)
    prolog.started()
    assert host.state(first.id) == "running" and not first.starts()
    prolog.open()
    first.started().open()
    epilog.started()
    assert (host.state(first.id), host.state(second.id)) == ("clearing", "queued")
    host.call("daemon", "stop")
    until(lambda: not alive(epilog.pid))
    host.call("status")
    epilog.started(2).open()
    host.call("wait", first.id)
    prolog.started(2)
    host.call("cancel", second.id)
    prolog.open()
    epilog.started(3).open()
    host.await_state(second.id, "cancelled")
    assert not second.starts()


@pytest.mark.parametrize("script, words", [
    ({"command": "seq 100000; printf 'no\\033[31m mount\\n' >&2; exit 3"},
     ["exited with status 3", "100000 no [31m mount"]),
    ({"command": "echo stuck; sleep 600", "timeout": "1s"}, ["ran past its timeout"]),
    ({"command": ["/no/such/file"]}, ["status 127", "not found"]),
])
def test_after_a_failed_prolog_the_host_is_drained_and_the_job_waits(lab, script, words):
    host = lab.host(cards(1), config=json.dumps({"prolog": script}))
    job = enqueue(host)
    reason = until(lambda: host.json("status")["drain_reason"])
    assert reason.startswith(f"the prolog of job {job.id} ")
    assert all(word in reason for word in words)
    assert host.await_state(job.id, "queued")["attempts"] == [] and not job.starts()
    (host.home / "gpulot.yaml").write_text("")
    host.kill_daemon()
    assert host.json("status")["drain_reason"] == reason
    host.call("resume")
    job.started()


def test_a_failed_epilog_drains_the_host_and_leaves_the_jobs_result(lab):
    host = lab.host(cards(1), config=settings(epilog="echo scratch is full; false"))
    first, second = enqueue(host), enqueue(host)
    first.started().open()
    host.call("wait", first.id)
    assert "epilog of job 1 exited with status 1: scratch is full" in host.show(second.id)["reason"]
    assert not second.starts()


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_they_run_as_the_daemons_user(lab):
    machine = Machine(lab, cards(1), "prolog: {command: 'echo $(id -u) $GPULOT_JOB_USER "
                                     "$GPULOT_JOB_UID > $HOME/notes'}")
    machine.one.call("run", "true")
    assert notes(machine.root) == ["0 daemon 1"]
