"""A compute mode is set, read back and restored; a job never runs in the wrong one."""
import json
import os

import pytest

from harness import cards, machine, until
from workloads import enqueue, occupy

EXCLUSIVE = "exclusive_process"


def modes(host):
    """As another process reads them from the driver: a daemon of its own."""
    if not hasattr(host, "witness"):
        host.witness = host.lab.host(host.file)
    return [gpu["compute_mode"] for gpu in host.witness.json("gpus")["gpus"]]


def settable(description):
    return {**description, "anyone_sets_modes": True}


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
@pytest.mark.parametrize("name", ["left-exclusive-a", "left-exclusive-b"])
def test_root_sets_a_mode_and_it_is_undone(lab, name):
    host = lab.host(name)
    before = host.file.read_bytes()
    during = host.call("run", "--gpus", 4, "--compute-mode", "default", "gpulot", "gpus", "--json")
    assert [gpu["compute_mode"] for gpu in json.loads(during.stdout)["gpus"]] == ["default"] * 4
    assert modes(host) == [EXCLUSIVE] * 4
    assert host.file.read_bytes() == before


def test_without_root_it_is_refused_with_the_reason(lab):
    host = lab.ordinary_host("left-exclusive-a")
    refusal = host.refusal("--compute-mode", "default")
    assert "root" in refusal and EXCLUSIVE in refusal
    assert len(host.granted()) == len(host.granted("--compute-mode", EXCLUSIVE)) == 1


def test_without_root_it_gets_a_card_that_is_in_the_mode(lab):
    description = machine("left-exclusive-a")
    description["gpus"][2]["compute_mode"] = "default"
    host = lab.ordinary_host(description)
    assert host.granted("--compute-mode", "default") == host.granted("--share", "1G") == [2]


def test_a_share_or_a_prohibited_card_needs_the_mode_asked_for(lab):
    host = lab.host(settable(machine("left-exclusive-a")))
    assert "--compute-mode default" in host.refusal("--share", "1G")
    host = lab.host(settable(cards(1, compute_mode="prohibited")))
    assert "prohibited" in host.refusal()
    assert host.granted("--compute-mode", "default") == [0]
    assert modes(host) == ["prohibited"]


def test_the_mode_is_restored_when_the_last_holder_leaves(lab):
    host = lab.host(settable(cards(1, compute_mode=EXCLUSIVE)))
    first, second = (occupy(host, "--share", "1G", "--compute-mode", "default") for _ in range(2))
    first.open()
    host.call("wait", first.id)
    assert modes(host) == ["default"]
    second.open()
    host.call("wait", second.id)
    assert modes(host) == [EXCLUSIVE]


def test_a_share_waits_for_a_card_that_a_job_has_made_exclusive(lab):
    host = lab.host(settable(cards(1)))
    holder = occupy(host, "--compute-mode", EXCLUSIVE)
    share = enqueue(host, "--share", "1G")
    assert modes(host) == [EXCLUSIVE]
    holder.open()
    share.started()
    assert modes(host) == ["default"]


def test_a_mode_that_fails_to_set_never_runs_the_job(lab):
    host = lab.ordinary_host(settable(cards(1)))
    holder = occupy(host)
    job = enqueue(host, "--compute-mode", EXCLUSIVE)
    host.edit(lambda description: description.pop("anyone_sets_modes"))
    holder.open()
    host.call("wait", holder.id)
    assert "root" in host.json("why", job.id)["reason"]
    assert job.starts() == []


def test_a_nested_job_has_its_own_mode(lab):
    host = lab.host(settable(cards(1, compute_mode="prohibited")))
    read = "gpulot gpus --json | grep compute_mode"
    script = f"gpulot run --compute-mode {EXCLUSIVE} -- {read}; {read}"
    result = host.call("run", "--compute-mode", "default", "sh", "-c", script)
    inner, outer = result.stdout.splitlines()
    assert EXCLUSIVE in inner and "default" in outer
    assert modes(host) == ["prohibited"]


@pytest.mark.parametrize("how", ["killed", "stopped"])
def test_the_mode_is_restored_with_no_daemon_and_no_command(lab, how):
    host = lab.host(settable(cards(1)))
    job = occupy(host, "--compute-mode", EXCLUSIVE)
    host.kill_daemon() if how == "killed" else host.call("daemon", "stop")
    assert modes(host) == [EXCLUSIVE]
    job.open()
    until(lambda: modes(host) == ["default"])
