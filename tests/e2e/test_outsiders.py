"""Processes on the cards that gpulot did not start."""
import os

from harness import cards
from workloads import Gate, occupy, read_until

XORG = {"pid": 1900001, "name": "/usr/lib/xorg/Xorg", "memory_mib": 8}


def set_processes(host, index, *processes):
    host.edit(lambda machine: machine["gpus"][index].update(processes=list(processes)))


def test_a_display_server_blocks_nothing(lab):
    host = lab.host(cards(1, processes=[XORG]))
    assert host.granted("--no-wait") == [0]
    occupy(host, "--share", "50%")
    assert host.granted("--no-wait", "--share", "50%") == [0]


def test_a_colleague_blocks_a_card_and_is_named(lab):
    trainer = {"pid": os.getpid(), "name": "python", "memory_mib": 18432}
    host = lab.host(cards(1, memory_mib=49140, processes=[trainer]))
    run = host.start("run", "--", "true")
    notice = read_until(run.stderr, "--ignore-outsiders")
    assert f"pid {os.getpid()} (python, 18432 MiB, for " in notice
    assert str(os.getpid()) in host.call("status").stdout

    too_big = host.call("run", "--no-wait", "--share", "40G", "true", status=75)
    assert str(os.getpid()) in too_big.stderr
    assert "49140" in host.refusal("--share", "82G")
    # The job that waits for the outsider reserves nothing, since idle cards would not help it.
    assert host.granted("--no-wait", "--share", "20G") == [0]
    assert host.granted("--no-wait", "--ignore-outsiders") == [0]

    set_processes(host, 0)
    assert run.wait() == 0


def test_an_edit_counts_for_the_very_next_run(lab):
    host = lab.host(cards(2))
    first = host.granted()[0]
    set_processes(host, first, {"pid": 1900002, "name": "python", "memory_mib": 600})
    assert host.granted() == [1 - first]


def test_a_jobs_own_memory_is_not_counted_twice(lab):
    host = lab.host(cards(1))
    gate = Gate(lab)
    host.start("run", "--share", "12G", "env", "-i", f"TEST_LAB={lab.mark}", *gate.command[1:])
    set_processes(host, 0, {"pid": gate.started().pid, "name": "python", "memory_mib": 12000})
    assert host.granted("--no-wait", "--share", "11G") == [0]


def test_a_job_that_strays_onto_a_card_blocks_it(lab):
    host = lab.host(cards(2))
    job = occupy(host, "--pin", 1)
    set_processes(host, 0, {"pid": job.pid, "name": "python", "memory_mib": 20000})
    assert str(job.pid) in host.call("run", "--no-wait", "true", status=75).stderr
