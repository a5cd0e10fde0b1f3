"""Listings of a busy queue, in a real terminal of 80 by 24 and in a pipe."""
import os

import pytest

from harness import cards, until
from system_daemon import Machine
from terminal import Terminal, width
from workloads import enqueue, occupy


def ids_on(screen):
    rows = [line.lstrip(">^v ").split() for line in screen.splitlines()]
    return [row[0] for row in rows if {"running", "queued", "held"} & set(row[1:3])]


def test_an_urgent_job_is_not_hidden_by_a_sweep(lab):
    host = lab.host(cards(8))
    sweep = enqueue(host, "--array", "1-200", "--priority", -10, "--time", "2h").started(8)
    held = host.submit("--hold", "--priority", 500, "true")
    later, urgent = enqueue(host), enqueue(host, "--gpus", 4, "--priority", 100)
    for verb in ("status", "jobs", "top"):
        screen = Terminal(host, verb).shows("0/200 done, 8 running")
        assert ids_on(screen) == [sweep.id, urgent.id, later.id, held]
        assert verb == "jobs" or screen.count(" left") == 8
    assert [job["id"] for job in host.json("status")["jobs"][8:11]] == [urgent.id, later.id, "1.9"]
    piped = host.call("jobs").stdout.splitlines()
    assert piped[0].split() == ["ID", "STATE", "GPUS", "TIME", "NAME", "REASON"]
    assert len(piped) == 204 and piped[9].startswith("1.9 ")


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_two_thousand_jobs_of_fifteen_users(lab):
    machine = Machine(lab, "eight-h100")
    users = [machine.user(61000 + n) for n in range(15)]
    for user in users[:7]:
        occupy(user, "--time", "12h", "--name", "a-training-with-a-long-name")
    big = enqueue(users[7], "--gpus", 8, "--priority", 1, "--name", "pretrain")
    for user in users:
        user.submit("--grid", "seed=" + ",".join(map(str, range(120))), "--name", "sweep-{seed}",
                    "echo", "{seed}")
        for _ in range(13):
            last = user.submit("true")
    assert machine.root.json("status")["waiting"] == 1996

    screen = Terminal(users[0], "status").shows("exited", "more; 'gpulot jobs'")
    assert "7 jobs running" in screen and screen.count("H100") == 8
    assert "job 1 of 61000, " in screen and f"reserved for job {big.id}" in screen
    listed = ids_on(screen)
    assert listed[0] == "1" and big.id in listed and len(listed) >= 5

    listing = Terminal(users[0], "jobs", rows=300).shows("exited")
    assert len(ids_on(listing)) == 218 and max(map(width, listing.splitlines())) <= 80
    assert len(listing.strip().splitlines()) <= 222

    top = Terminal(users[0], "top")
    top.shows("pretrain", "reserved for", "61000 ")
    top.press("End")
    until(lambda: ids_on(top.screen())[-1:] == ids_on(listing)[-1:])
    top.press("Home")
    assert "pretrain" in top.shows("> 1 ") and last in ids_on(listing)
