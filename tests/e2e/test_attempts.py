"""Retries, requeues, warnings, notices and the events that record them."""
import json
import os
import signal

import pytest

from harness import alive, cards, until
from workloads import Gate, enqueue, occupy, read_until


def states(job):
    return [attempt["state"] for attempt in job["attempts"]]


def events(host, *flags):
    return [json.loads(line) for line in host.call("events", "--json", *flags).stdout.splitlines()]


def test_retries_go_on_until_one_succeeds_with_a_growing_pause(lab):
    host = lab.host(cards(1))
    job = host.submit("--retries", 5, "sh", "-c",
                      'echo $GPULOT_ATTEMPT $(date +%s.%N); test $GPULOT_ATTEMPT = 3')
    until(lambda: "retry 2 of 5" in (host.show(job)["reason"] or ""))
    host.kill_daemon()
    host.call("wait", job)
    shown = host.show(job)
    assert (shown["attempt"], states(shown)) == (3, ["failed", "failed", "done"])
    assert [attempt["exit_code"] for attempt in shown["attempts"]] == [1, 1, 0]
    lines = host.call("logs", job).stdout.splitlines()
    assert lines[1::2] == [f"gpulot: attempt {n} of job {job} begins" for n in (2, 3)]
    times = [float(line.split()[1]) for line in lines[::2]]
    assert times[1] - times[0] >= 1 and times[2] - times[1] >= 2
    assert "Attempt 2" in host.call("show", job).stdout
    [row] = host.json("usage", "--by", "job")["usage"]
    assert (row["jobs"], row["attempts"]) == (1, 3)


@pytest.mark.parametrize("flags, script, expected", [
    ([], "exit 3", ["failed"] * 2),
    (["--time", "1s"], "sleep 60", ["timeout"]),
    (["--time", "1s", "--retry-on", "timeout"], "sleep 60", ["timeout"] * 2),
    (["--retry-on", "timeout,lost"], "exit 3", ["failed"]),
    ([], "kill -9 $PPID; sleep 60", ["lost"] * 2),
    (["--time", "9s", "--signal", "USR1@8s", "--retry-on", "timeout"],
     "trap 'exit 9' USR1; sleep 60 & wait", ["failed"] * 2)])
def test_which_ends_are_retried(lab, flags, script, expected):
    host = lab.host(cards(1))
    job = host.submit("--retries", 1, *flags, "sh", "-c", script)
    host.call("wait", job, status=1)
    assert states(host.show(job)) == expected


def test_a_cancel_is_final_even_while_the_job_is_being_requeued(lab):
    host = lab.host(cards(1))
    job = occupy(host, "--retries", 3, before="trap '' TERM", code=1)
    host.call("requeue", job.id)
    host.call("cancel", job.id)
    job.open()
    host.call("wait", job.id, status=1)
    shown = host.show(job.id)
    assert (shown["state"], len(job.starts())) == ("cancelled", 1)
    assert shown["reason"].startswith("cancelled by")


def test_the_last_of_a_requeue_a_cancel_and_a_requeue_stands(lab):
    host = lab.host(cards(1))
    job = occupy(host, before="trap '' TERM; [ $GPULOT_ATTEMPT = 1 ] || exit 0")
    for verb in "requeue", "cancel", "requeue":
        host.call(verb, job.id)
    job.open()
    host.call("wait", job.id)
    assert states(host.show(job.id)) == ["cancelled", "done"]


def test_the_warning_reaches_the_handler_and_spares_its_wrapper(lab):
    host = lab.host(cards(1))
    program = ("import os, signal, time; got = []\n"
               "signal.signal(signal.SIGUSR1, lambda *_: got.append(time.time()))\n"
               "while not got: time.sleep(0.01)\n"
               "print(round(int(os.environ['GPULOT_DEADLINE']) - got[0], -1))")
    job = host.submit("--time", "32s", "--signal", "usr1@30s", "sh", "-c",
                      'python3 -c "$0" | cat; echo wrapper', program)
    until(lambda: host.show(job)["pid"])
    host.call("daemon", "stop")
    host.call("wait", job)
    assert host.call("logs", job).stdout == "30.0\nwrapper\n"


def test_signal_reaches_every_process(lab):
    host = lab.host(cards(1))
    job = occupy(host, before="trap 'echo got' USR2; sleep 600 & echo $!")
    helper = int(until(lambda: host.call("logs", job.id).stdout))
    host.call("signal", "SIGUSR2", job.id)
    until(lambda: not alive(helper) and "got" in host.call("logs", job.id).stdout)
    assert "not a signal" in host.call("signal", job.id + "00", job.id, status=2).stderr


def test_requeue_stops_a_job_and_starts_another_attempt_through_a_crash(lab):
    host = lab.host(cards(1))
    job = occupy(host, "--grace", "1s", before="trap '' TERM")
    waiter = host.start("wait", job.id)
    host.call("requeue", job.id)
    host.kill_daemon()
    first = job.pid
    job.started(2).open()
    assert not alive(first) and waiter.wait() == 0
    shown = host.show(job.id)
    assert states(shown) == ["cancelled", "done"] and len(job.starts()) == 2
    assert shown["attempts"][0]["reason"].startswith("requeued by")


@pytest.mark.parametrize("restarts", [False, True])
def test_requeue_brings_back_the_jobs_that_a_failure_cancelled(lab, restarts):
    host = lab.host(cards(2))
    first = host.submit("--array", "1-3", "sh", "-c", "test $GPULOT_ARRAY_INDEX != 2 -o -e mended")
    second = host.submit("--after", first, "true")
    third = host.submit("--after", second, "--array", "1-2", "true")
    by_hand = host.submit("--after", first, "--hold", "true")
    other = host.submit("--after", host.submit("false"), "true")
    host.call("wait", third, other, by_hand, status=1)
    if restarts:
        host.kill_daemon()
    (host.home / "mended").write_text("")
    holders = [occupy(host) for _ in range(2)]
    assert f"job {second} waits for job {first} again" in host.call(
        "requeue", "--failed", first).stderr
    if restarts:
        host.kill_daemon()
    assert host.show(first)["members"] == {"queued": 1, "done": 2}
    assert host.show(second)["reason"] == f"waiting for job {first} to succeed"
    holders[0].open()
    host.call("wait", first, second, third)
    assert [job["attempt"] for job in host.json("jobs", first)["jobs"]] == [1, 2, 1]
    assert host.state(other) == "cancelled" and host.show(second)["attempt"] == 1


def test_a_member_that_ended_before_a_restart_rejoins_its_array(lab):
    host = lab.host(cards(2))
    array = enqueue(host, "--array", "1-2", "--max-running", 1).started()
    array.open()
    array.started(2)
    host.kill_daemon()
    host.call("requeue", f"{array.id}.1")
    assert "--max-running is 1" in host.show(f"{array.id}.1")["reason"]
    array.open(2)
    host.call("wait", array.id)
    assert len(array.starts()) == 3


def test_selectors(lab):
    host = lab.host(cards(1))
    failed, done = host.submit("--name", "a-0", "false"), host.submit("--name", "a-1", "true")
    host.call("wait", failed, done, status=1)
    running = occupy(host, "--name", "a-2")
    grid = host.submit("--name", "a-{n}", "--grid", "n=3,4", "echo", "{n}")
    other = host.submit("--name", "b", "true")

    def listed(*flags):
        return [job["id"] for job in host.json("jobs", *flags)["jobs"]]

    assert listed("--name", "a-*") == [running.id, f"{grid}.1", f"{grid}.2"]
    assert listed("--name", "a-4") == [f"{grid}.2"] and listed("--user", "nobody") == []
    assert listed("--state", "failed,running", "--user", os.geteuid()) == [failed, running.id]
    host.call("hold", "--name", "a-*")
    host.call("requeue", "--name", "a-[01]")
    assert listed("--state", "queued") == [failed, other]
    host.call("release", "--name", "a-3")
    host.call("cancel", "--state", "held")
    assert listed("--state", "cancelled") == [f"{grid}.2"]
    assert "no job matches" in host.call("cancel", "--name", "c").stderr
    assert "'runing' is not" in host.call("cancel", "--state", "runing", status=2).stderr


@pytest.mark.parametrize("flags, state", [([], "done"), (["--array", "0-2"], "failed")])
def test_notify_runs_once_when_all_has_ended(lab, flags, state):
    host = lab.host(cards(3))
    gate = Gate(lab, after="test ${GPULOT_ARRAY_INDEX:-0} = 0 || exit 1")
    job = host.submit(*flags, "--name", "$(x); y", "--retries", 1, "--notify",
                      'echo "$GPULOT_HOOK_ID $GPULOT_HOOK_STATE $GPULOT_HOOK_NAME $WORD" >> told',
                      *gate.command, env={"WORD": "kept"})
    gate.started()
    host.call("daemon", "stop")
    gate.open(5)
    host.call("wait", job, status=None)
    told = host.home / "told"
    until(lambda: told.exists() and told.read_text())
    host.kill_daemon()
    host.submit("--notify", "echo last >> told", "true")
    until(lambda: "last" in told.read_text())
    assert told.read_text() == f"{job} {state} $(x); y kept\nlast\n"


def test_events_record_each_change_in_order(lab):
    host = lab.host(cards(2))
    job = enqueue(host, "--hold", "--name", "\x1b[2J")
    follower = host.start("events", "-f", "--json", text=False)
    host.call("update", job.id, "--priority", 1)
    host.call("release", job.id)
    job.started()
    host.call("requeue", job.id)
    job.started(2).open()
    host.call("wait", job.id)
    host.kill_daemon()
    host.call("drain", "--reason", "fan", 1)
    host.call("drain", "--reason", "move")
    assert "job_end" in read_until(follower.stdout, "host_change")
    follower.send_signal(signal.SIGTERM)
    found = events(host)
    assert [event["event"] for event in found][:10] == [
        "job_submit", "job_update", "job_release", "job_start", "job_stop", "job_requeue",
        "job_start", "job_end", "health_change", "host_change"]
    assert [event["seq"] for event in found] == list(range(1, len(found) + 1))
    assert {key: found[7][key] for key in ("id", "state", "exit_code", "gpus", "attempt")} == {
        "id": job.id, "state": "done", "exit_code": 0, "gpus": job.uuids[0], "attempt": 2}
    assert (found[8]["index"], found[8]["health"]) == (1, "drained")
    assert events(host, "--since", found[8]["time"])[-1] == found[-1]
    assert events(host, "--since", "+1h") == [] and events(host, "--since", "1h") == found
    text = host.call("events").stdout
    assert "\x1b" not in text and "ended as done" in text and "host box is drained" in text


def test_old_events_leave_with_the_history(lab):
    host = lab.host(cards(1), config="history: {keep: 1s}")
    host.call("run", "true")
    until(lambda: [event["seq"] for event in events(host)] == [3])
    host.kill_daemon()
    host.call("run", "true")
    assert events(host)[-1]["seq"] == 6
