"""Preemptible jobs use idle cards, and give them up."""
import os

import pytest

from harness import alive, cards, until
from system_daemon import Machine
from workloads import Gate, enqueue, occupy


def test_they_fill_reserved_cards_and_the_big_job_starts_within_the_grace(lab):
    host = lab.host(cards(8))
    holder = occupy(host)
    big = enqueue(host, "--gpus", 8)
    assert host.call("status").stdout.count(f"reserved for job {big.id}") == 7
    assert {gpu["reserved_for"] for gpu in host.json("status")["gpus"]} == {big.id}
    filler = enqueue(host, "--preemptible", "--array", "1-9", "--grace", "2s", "--priority", 9,
                     before="trap '' TERM").started(7)
    pids = [pid for pid, _, _ in filler.starts()]
    holder.open()
    until(lambda: "it has preempted job 3." in (host.show(big.id)["reason"] or ""))
    assert len({job["state"] for job in host.json("jobs", filler.id)["jobs"][:7]}) == 1
    assert len(big.started().uuids) == 8 and not any(map(alive, pids))
    assert len(filler.starts()) == 7

    victim = host.show(f"{filler.id}.1")
    assert (victim["state"], victim["preempted_by"], victim["attempt"]) == ("queued", big.id, 2)
    assert f"preempted by job {big.id}" in host.call("why", victim["id"]).stdout
    assert sorted(host.show(big.id)["preempted"]) == [f"{filler.id}.{n}" for n in range(1, 8)]
    big.open()
    filler.started(15).open(9)
    host.call("wait", "--all")


def test_the_job_that_loses_least_is_stopped_by_its_own_signal(lab):
    host = lab.host(cards(2))
    older = occupy(host, "--preemptible")
    younger = occupy(host, "--preemptible", "--signal", "USR1", "--retries", 0,
                     before="trap 'echo saved; exit 0' USR1; trap 'echo term' TERM")
    assert host.call("run", "printenv", "GPULOT_GPUS").stdout.split() == younger.uuids
    younger.started(2)
    assert host.call("logs", younger.id).stdout.startswith("saved\ngpulot: attempt 2")
    assert len(older.starts()) == 1


def test_they_never_displace_one_another_nor_stop_in_vain(lab):
    host = lab.host(cards(2))
    occupy(host)
    low = occupy(host, "--preemptible", "--priority", -5)
    high = enqueue(host, "--preemptible", "--priority", 100)
    big = enqueue(host, "--gpus", 2)
    host.call("run", "--gpus", 0, "true")
    assert [host.state(job.id) for job in (low, high, big)] == ["running", "queued", "queued"]


def test_only_as_many_shares_as_are_needed_are_stopped(lab):
    host = lab.host(cards(1))
    shares = [occupy(host, "--preemptible", "--share", "25%") for _ in range(4)]
    first = occupy(host, "--share", "10%")
    second = occupy(host, "--share", "40%")
    assert [host.state(job.id) for job in shares] == ["running", "running", "queued", "queued"]
    assert [host.show(job.id)["preempted"] for job in (first, second)] == [["4"], ["3"]]


def test_an_array_displaces_all_its_victims_at_once_through_a_crash(lab):
    host = lab.host(cards(5))
    victims = enqueue(host, "--preemptible", "--array", "1-5", "--grace", "1h",
                      before="trap '' TERM").started(5)
    array = enqueue(host, "--array", "1-9", "--max-running", 3)
    until(lambda: host.show(victims.id)["members"] == {"running": 2, "clearing": 3})
    host.kill_daemon()
    host.call("run", "--gpus", 0, "true")
    assert host.show(victims.id)["members"] == {"running": 2, "clearing": 3}
    for job in host.json("jobs", "--state", "clearing")["jobs"]:
        os.kill(job["pid"] or until(lambda: host.show(job["id"])["pid"]), 9)
    array.started(3)
    assert host.show(victims.id)["members"] == {"running": 2, "queued": 3}


def test_a_preempted_run_ends_and_says_why(lab):
    host = lab.host(cards(1))
    gate = Gate(lab)
    client = host.start("run", "--preemptible", *gate.command)
    gate.started()
    host.call("run", "true")
    assert "was preempted by job 2" in client.communicate()[1] and host.state(1) == "cancelled"


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_they_do_not_count_against_the_limit_on_cards(lab):
    machine = Machine(lab, cards(3), "limits: {gpus: 1}")
    spare = occupy(machine.one, "--preemptible", "--gpus", 2)
    occupy(machine.one)
    over = enqueue(machine.one)
    assert "the limit is 1" in machine.one.show(over.id)["reason"]
    assert machine.one.state(spare.id) == "running"
    other = occupy(machine.two)
    assert machine.one.show(spare.id)["attempts"][0]["reason"] == (
        f"preempted by job {other.id} of bin")
