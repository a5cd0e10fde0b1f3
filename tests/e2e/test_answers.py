"""Every client gets an answer or a reason in bounded time, and `wait` is never wrong."""
import os
import resource
import signal

import pytest

from harness import alive, cards, name_of, until
from workloads import Gate, enqueue, occupy, read_until, stubborn_child


@pytest.fixture
def host(lab):
    return lab.host(cards(1), config="kill_grace: 1s")


@pytest.mark.parametrize("verb", ["wait", "run"])
def test_more_clients_than_descriptors_are_all_served(host, verb):
    host.call("daemon", "start",
              preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
    job = occupy(host)
    clients = [host.start(verb, job.id if verb == "wait" else "true") for _ in range(80)]
    log = next(host.home.glob("**/gpulotd.log"))
    until(lambda: "too many clients for its limit of 64 open files" in log.read_text())
    assert host.json("status")["running"] == 1
    job.open()
    assert [client.wait(60) for client in clients] == [0] * 80


def test_a_suspended_daemon_is_named_and_can_be_stopped(host):
    job = occupy(host)
    pid = host.daemon_pid()
    os.kill(pid, signal.SIGSTOP)
    status, submit = host.start("status"), host.start("submit", "true")
    waiter = host.start("wait", job.id)
    assert status.wait(30) == 1 and f"gpulotd (pid {pid}) is suspended" in status.stderr.read()
    assert submit.wait(30) == 1 and "may yet be accepted" in submit.stderr.read()
    read_until(waiter.stderr, "still waiting")
    host.call("daemon", "stop")
    assert not alive(pid)
    job.open()
    assert waiter.wait(30) == 0


def test_a_daemon_that_hangs_is_named_and_can_be_stopped(lab):
    host = lab.host(cards(1), config="")
    pid = host.json("daemon", "start")["pid"]
    settings = host.home / "gpulot.yaml"
    settings.unlink()
    os.mkfifo(settings)  # opening it waits for a writer
    with open(f"/proc/{pid}/wchan") as waiting:
        until(lambda: waiting.seek(0) == 0 and "wait_for_partner" in waiting.read())
    status = host.start("status")
    settings.unlink()
    assert "does not answer" in host.call("daemon", "stop").stderr
    assert not alive(pid) and status.wait(30) is not None


def test_a_suspended_launcher_is_replaced(host, lab):
    host.call("wait", host.submit("true"))
    launchers = until(lambda: len(pids := [pid for pid in lab.processes()
                                           if name_of(pid) == "gpulot-supervis"]) == 2 and pids)
    for pid in launchers:
        os.kill(pid, signal.SIGSTOP)
    job = Gate(lab)
    job.id = host.submit(*job.command, env={f"BIG{i}": "x" * 100000 for i in range(8)})
    assert host.json("status")["running"] == 1
    job.started().open()
    host.call("wait", job.id)
    assert len(job.starts()) == 1


def test_a_suspended_supervisor_is_continued(host):
    job = occupy(host, code=3)
    os.kill(job.supervisor, signal.SIGSTOP)
    job.open()
    assert host.await_state(job.id, "failed")["exit_code"] == 3


def is_pruned(host, job):
    return host.call("show", job, status=None).returncode == 1


def test_wait_all_answers_for_a_failure_that_was_pruned(lab):
    host = lab.host(cards(2), config="history: {max_jobs: 5}")
    failed = host.submit("false")
    host.await_state(failed, "failed")
    host.call("wait", host.submit("--array", "1-10", "true"), status=None)
    until(lambda: is_pruned(host, failed))
    assert f"job {failed} ended as failed" in host.call("wait", "--all", status=1).stderr
    host.call("wait", "--all")


def test_a_job_that_a_wait_has_named_is_not_pruned_under_it(lab):
    host = lab.host(cards(3), config="history: {max_jobs: 5}")
    slow, quick, other = occupy(host), occupy(host), occupy(host)
    waiter = host.start("wait", slow.id, quick.id)
    until(lambda: "poll" in open(f"/proc/{waiter.pid}/wchan").read())
    quick.open()
    host.await_state(quick.id, "done")
    other.open()
    host.call("wait", other.id)
    host.submit("--array", "1-10", "true")
    until(lambda: is_pruned(host, other.id))
    slow.open()
    assert waiter.wait(30) == 0


def test_a_big_job_is_not_overtaken_while_modes_are_restored(lab):
    host = lab.host({**cards(4), "anyone_sets_modes": True})
    mode = ["--compute-mode", "exclusive_process"]
    first = [occupy(host, *mode) for _ in range(4)]
    big = enqueue(host, "--gpus", 4, "--priority", 10)
    later = enqueue(host, "--array", "1-20", *mode)
    for job in first:
        job.open()
        host.call("wait", job.id)
    big.started()
    assert later.starts() == []


@pytest.mark.parametrize("sweep, single", [
    ([], []), ([], ["--gpus", 2]), (["--share", "8G"], []), (["--gpus", 2], ["--share", "1G"])])
def test_private_daemons_take_turns(lab, sweep, single):
    first = lab.host(cards(2))
    second = lab.host(first.file)
    array = first.submit("--array", "1-100000", *sweep, "sh", "-c",
                         "sleep 0.$((GPULOT_ARRAY_INDEX % 3 + 1))")
    until(lambda: first.show(array)["members"].get("done"))
    second.call("wait", second.submit(*single, "true"))
    done = first.show(array)["members"]["done"]
    until(lambda: first.show(array)["members"]["done"] > done + 4)


def test_a_suspended_daemon_loses_its_turn(lab):
    first = lab.host(cards(1))
    second = lab.host(first.file)
    holder = occupy(first)
    enqueue(second)
    until(lambda: list((lab.path / "claims").glob("*/*-awaited")))
    os.kill(second.daemon_pid(), signal.SIGSTOP)
    holder.open()
    first.call("run", "true")


def test_many_jobs_cancelled_at_once_each_lose_all_their_processes_and_no_others(lab):
    host = lab.host(cards(2), config="kill_grace: 1s")
    pids = lab.fresh("pids")
    pids.mkdir()
    script = stubborn_child(f"{pids}/$GPULOT_JOB_ID") + "\nexec sleep 600"
    array, spared = (host.submit("--share", "1G", *flags, "sh", "-c", script)
                     for flags in (["--array", "1-20"], []))
    until(lambda: sum(file.stat().st_size > 0 for file in pids.iterdir()) == 21)
    host.call("cancel", array)
    host.call("wait", array, status=1)
    assert [file.name for file in pids.iterdir() if alive(int(file.read_text()))] == [spared]
