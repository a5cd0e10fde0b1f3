"""Changing jobs that wait or run, and advice that can be followed."""
import json
import os
import shlex
import time

import pytest

from harness import cards, until
from system_daemon import Machine
from torque import Torque
from workloads import enqueue, occupy

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def test_a_waiting_job_takes_any_flag_and_keeps_its_id(lab):
    host = lab.host("two-models")
    first = occupy(host, "--pin", 0)
    job = enqueue(host, "--pin", 0, "--time", "1h", "--begin", "+1h")
    host.call("update", job.id, "--name", "renamed", "--priority", 4, "--time", "+30m",
              "--retries", 2, "--signal", "USR1@5m", "--grace", "3s")
    host.kill_daemon()
    shown = host.show(job.id)
    assert [shown[key] for key in ("name", "priority", "time_limit_s", "retries", "warning")] == [
        "renamed", 4, 5400, 2, "USR1@5m"]
    assert "may not start for another" in shown["reason"]
    host.call("update", job.id, "--hold", "--without", "pin,begin")
    assert (host.state(job.id), host.show(job.id)["held_by"]) == ("held", shown["user"])
    host.call("release", job.id)
    assert job.started().uuids != first.uuids


@pytest.mark.parametrize("flags, words", [
    (["--gpus", "9"], "needs 9 cards"), (["--signal", "USR1@2h"], "before the start"),
    (["--after", "2"], "cannot wait for itself"), (["--max-running", "2"], "is for an array"),
    (["--name", "x", "--model", "nothing"], "nothing")])
def test_a_refused_update_changes_nothing(lab, flags, words):
    host = lab.host(cards(1))
    occupy(host)
    job = host.submit("--time", "1h", "true")
    before = host.show(job)
    assert words in host.call("update", job, *flags, status=1).stderr
    assert host.show(job) == before


def test_a_running_job_takes_four_flags_and_an_ended_one_none(lab):
    host = lab.host(cards(2))
    job = occupy(host)
    host.call("update", job.id, "--name", "new", "--priority", -3, "--preemptible")
    assert "not --gpus" in host.call("update", job.id, "--gpus", 2, status=1).stderr
    assert "no time limit to add to" in host.call("update", job.id, "--time", "+1h",
                                                  status=1).stderr
    job.open()
    ended = host.await_state(job.id, "done")
    assert (ended["name"], ended["priority"], ended["preemptible"]) == ("new", -3, True)
    assert "already ended" in host.call("update", job.id, "--name", "x", status=1).stderr
    assert host.show(job.id) == ended


@pytest.mark.parametrize("verb", ["submit", "run"])
def test_a_time_limit_is_extended_and_shortened_with_or_without_a_daemon(lab, verb):
    host = lab.host(cards(1))
    began = time.monotonic()
    client = host.start(verb, "--time", "3s", "--", "sleep", "600")
    until(lambda: host.call("show", 1, status=None).returncode == 0)
    until(lambda: host.show(1)["pid"])
    host.call("update", 1, "--time", "+1h")
    host.call("status")
    host.call("daemon", "stop")
    until(lambda: time.monotonic() > began + 4)
    assert host.state(1) == "running"
    assert "has run for" in host.call("update", 1, "--time", "1s", status=1).stderr
    limit = int(time.monotonic() - began) + 2
    host.call("update", 1, "--time", f"{limit}s")
    assert host.await_state(1, "timeout")["reason"].endswith(f"time limit of {limit}s")
    if verb == "run":
        assert f"time limit of {limit}s" in client.communicate()[1]


def test_an_array_is_updated_whole_or_by_member(lab):
    host = lab.host(cards(2))
    array = enqueue(host, "--array", "1-5", "--max-running", 1, "--time", "1h").started()
    host.call("update", f"{array.id}.4", "--priority", 9, "--name", "urgent")
    assert "1 of its members had started" in host.call(
        "update", array.id, "--cpus", 2, "--time", "+1h").stderr
    host.kill_daemon()
    jobs = host.json("jobs")["jobs"]
    assert [job["request"] for job in jobs] == ["--gpus 1 --time 2h"] + [
        "--gpus 1 --cpus 2 --time 2h"] * 4
    assert [job["name"] for job in jobs] == ["sh", "sh", "sh", "urgent", "sh"]
    host.call("update", array.id, "--max-running", 2)
    array.started(2)
    assert [job["id"] for job in host.json("jobs", "--state", "running")["jobs"]] == ["1.1", "1.4"]
    array.open(5)
    host.call("wait", array.id)


def test_a_pbs_job_is_steered_too(lab):
    host = lab.host(cards(1))
    script = "#PBS -l nodes=1:gpus=1,walltime=1:00:00\n#PBS -o out\necho $GPULOT_ATTEMPT\n"
    job = Torque(host).call("qsub", "-h", input=script).stdout.split(".")[0]
    host.call("update", job, "--time", "2h", "--priority", 3)
    host.call("release", job)
    host.call("wait", job)
    host.call("requeue", job)
    host.call("wait", job)
    assert (host.home / "out").read_text() == "1\n2\n"
    assert host.show(job)["time_limit_s"] == 7200


@pytest.mark.parametrize("flags", [
    ["--pin", "0"], ["--gpus", "2"], ["--vram", "20G"],
    ["--where", "index = 0"], ["--array", "1-2", "--max-running", "1", "--gpus", "0"]])
def test_advice_is_a_command_that_starts_the_job(lab, flags):
    host = lab.host(cards(2))
    host.edit_card(1, name="NVIDIA A10", memory_mib=12000)
    occupy(host, "--pin", 0)
    job = enqueue(host, *flags)
    if "--array" in flags:
        job.started()
    command = host.call("why", job.id).stdout.splitlines()[-1].strip()
    assert command == host.json("why", job.id)["advice_command"]
    host.call(*shlex.split(command)[1:])
    job.started(2 if "--array" in flags else 1)


@as_root
def test_advice_keeps_to_the_limits(lab):
    machine = Machine(lab, cards(2), "limits: {priority: 0}")
    occupy(machine.one)
    enqueue(machine.one, "--gpus", 2)
    late = enqueue(machine.one)
    assert "--priority 1" in machine.root.json("why", late.id)["advice"]
    command = machine.one.json("why", late.id)["advice_command"]
    assert command == f"gpulot update {late.id} --preemptible"
    machine.one.call(*command.split()[1:])
    late.started()


@as_root
def test_update_is_no_way_round_a_limit(lab):
    machine = Machine(lab, cards(4), "limits: {gpus: 1, time: 1h, priority: 0, grace: 20s}")
    user, root = machine.one, machine.root
    running = occupy(user)
    waiting = enqueue(user, "--gpus", 2, "--preemptible", "--hold")
    for job, flags, words in [
            (running, ["--time", "+1s"], "the limit for daemon is 1h"),
            (running, ["--priority", 1], "the limit for daemon is 0"),
            (running, ["--without", "preemptible"], "has started"),
            (waiting, ["--without", "preemptible"], "asks for 2 GPUs"),
            (waiting, ["--time", "2h"], "the limit for daemon is 1h")]:
        assert words in user.call("update", job.id, *flags, status=1).stderr
    user.call("update", waiting.id, "--without", "time", "--grace", "1h")
    assert [user.show(waiting.id)[key] for key in ("time_limit_s", "grace_s")] == [3600, 20]

    root.call("update", running.id, "--time", "9h", "--priority", 5)
    user.call("update", running.id, "--name", "mine", "--time", "8h")
    root.call("update", waiting.id, "--without", "preemptible")
    assert "limit for daemon is 1" in user.call("update", waiting.id, "--gpus", 3, status=1).stderr
    user.call("release", waiting.id)
    assert len(waiting.started().uuids) == 2


@as_root
def test_a_backfilled_job_cannot_extend_past_the_job_that_it_overtook(lab):
    machine = Machine(lab, cards(2))
    first = occupy(machine.one, "--time", "1h")
    big = enqueue(machine.one, "--gpus", 2, "--priority", 1)
    small = occupy(machine.two, "--time", "10m")
    machine.restart()
    machine.two.call("update", small.id, "--time", "+10m")
    assert f"ahead of job {big.id}" in machine.two.call(
        "update", small.id, "--time", "+2h", status=1).stderr
    machine.one.call("update", first.id, "--time", "+2h")
    machine.two.call("update", small.id, "--time", "+9h", "--preemptible")


@as_root
@pytest.mark.parametrize("op, keys", [("update", {"more_time_s": 60}), ("requeue", {})])
def test_a_request_that_is_sent_again_is_performed_once(lab, op, keys):
    machine = Machine(lab, cards(1))
    job = occupy(machine.one, "--time", "1h")
    for resent in (False, True):
        reply = machine.ask(machine.one, api=2, op=op, id=job.id, nonce=77, resent=resent, **keys)
        assert "error" not in reply, json.dumps(reply)
        job.started(2 if op == "requeue" else 1)
        machine.restart()
    shown = machine.one.show(job.id)
    assert (shown["state"], shown["attempt"], shown["time_limit_s"]) == (
        ("running", 1, 3660) if op == "update" else ("running", 2, 3600))


def test_begin_takes_a_time_of_day_in_the_callers_zone(lab):
    host = lab.host(cards(1))
    job = host.submit("--begin", "2099-01-08 14:00", "true", env={"TZ": "UTC-2"})
    assert host.show(job)["begin_at"] == "2099-01-08T12:00:00.000Z"
    assert "two ways" in host.call("submit", "--begin", "01/02/2099", "true", status=2).stderr
    host.call("update", job, "--begin", "+1s")
    host.call("wait", job)


def test_qalter_changes_only_what_it_names(lab):
    host = lab.host(cards(2))
    pbs = Torque(host)
    array = pbs.qsub("true", "-h", "-t", "1-2", "-N", "old", "-p", 1, "-K", 5,
                     "-l", "nodes=1:gpus=1,walltime=1:00:00")
    host.call("update", 1, "--time", "2h", "--priority", 3, "--name", "new", "--grace", "7s")
    host.call("update", "1.2", "--time", "3h", "--priority", 4)

    def terms():
        return [[host.show(member)[key] for key in ("time_limit_s", "priority", "name", "grace_s")]
                for member in ("1.1", "1.2")]

    pbs.call("qalter", "-l", "nodes=1:gpus=2", "-j", "oe", array)
    assert terms() == [[7200, 3, "new", 7], [10800, 4, "new", 7]]
    assert "--gpus 2" in host.show("1.2")["request"]
    pbs.call("qalter", "-l", "walltime=1:00:00", "-p", 1, "-N", "old", "-K", 5, array)
    assert terms() == [[3600, 1, "old", 5]] * 2


def test_a_batch_jobs_cards_are_changed_by_its_own_commands(lab):
    host = lab.host(cards(2))
    Torque(host).qsub("true", "-h", "-l", "nodes=1:gpus=1")
    assert "'qalter'" in host.call("update", 1, "--gpus", 2, status=1).stderr
    assert "--gpus 2" not in host.show(1)["request"]


def test_an_array_that_has_begun_takes_no_dependency_from_qalter(lab):
    pbs = Torque(lab.host(cards(1)))
    array, other = pbs.qsub("true", "-h", "-t", "1-2"), pbs.qsub("true", "-h")
    pbs.host.call("release", "1.1")
    pbs.host.call("wait", "1.1")
    said = pbs.call("qalter", "-W", f"depend=afterok:{other}", array, status=1).stderr
    assert "has begun" in said


def test_a_requeued_member_shares_what_its_array_was_given_meanwhile(lab):
    host = lab.host(cards(2))
    other, array = host.submit("--hold", "true"), host.submit("--hold", "--array", "1-2", "true")
    host.call("cancel", f"{array}.1")
    host.call("update", array, "--after", other, "--notify", "touch told")
    host.call("requeue", f"{array}.1")
    host.kill_daemon()
    host.call("release", array)
    assert f"job {other}" in host.show(f"{array}.1")["reason"]
    host.call("release", other)
    until((host.home / "told").exists)


def test_retry_says_when_an_arrays_members_were_not_alike(lab):
    host = lab.host(cards(2))
    array = host.submit("--hold", "--array", "1-2", "true")
    host.call("update", f"{array}.2", "--gpus", 2)
    host.call("cancel", array)
    again = host.call("retry", array)
    assert f"each is retried as job {array}.2 was" in again.stderr
    host.call("wait", again.stdout.strip())
    assert "alike" not in host.call("retry", again.stdout.strip()).stderr


@as_root
@pytest.mark.parametrize("flags, words", [
    (["--time", "9h"], "more time"), (["--gpus", 2], "more cards"),
    (["--priority", 5], "higher priority"), (["--grace", "1h"], "longer grace")])
def test_a_running_job_with_an_allowance_is_not_its_owners_to_requeue(lab, flags, words):
    machine = Machine(lab, cards(4), "limits: {gpus: 1, time: 1h, priority: 0, grace: 20s}")
    job = enqueue(machine.one, "--hold")
    machine.root.call("update", job.id, *flags)
    machine.one.call("release", job.id)
    job.started()
    assert words in machine.one.call("requeue", job.id, status=1).stderr
    machine.root.call("requeue", job.id)


def test_advice_for_a_batch_job_names_its_own_commands(lab):
    host = lab.host(cards(2))
    occupy(host)
    job = Torque(host).qsub("true", "-l", "nodes=1:gpus=2").partition(".")[0]
    assert host.json("why", job)["advice_command"] is None
    assert "Sooner: --gpus 1 would let it start now; 'scontrol" in host.call("why", job).stdout


@as_root
def test_the_limit_on_grace_holds_for_a_job_inside_a_job(lab):
    user = Machine(lab, cards(1), "limits: {grace: 20s}").one
    outer = user.submit("sh", "-c", "gpulot run sleep 600 & gpulot run sleep 600")

    def waiting():
        return [job["id"] for job in user.json("jobs")["jobs"]
                if job["inside"] == outer and job["state"] == "queued"]

    until(lambda: len(user.json("jobs")["jobs"]) == 3 and len(waiting()) == 1)
    inner, = waiting()
    user.call("update", inner, "--grace", "1h")
    assert user.show(inner)["grace_s"] == 20
