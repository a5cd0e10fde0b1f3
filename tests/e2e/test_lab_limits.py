"""limits.default_time, limits.ram and limits.idle, and the limits on requeue."""
import os

import pytest

from harness import cards, until
from system_daemon import Machine
from workloads import Gate, occupy, read_until

IDLE = "sampling: {every: 1s}\nlimits: {idle: 4s}\n"


def test_a_job_with_no_time_gets_the_default(lab):
    host = lab.host(cards(1), config="limits: {default_time: 2h, time: 7d}")
    told = host.call("submit", "--hold", "true")
    assert "it gets the default, 2h" in told.stderr
    assert host.show(told.stdout.strip())["time_limit_s"] == 7200
    assert host.show(host.submit("--hold", "--time", "3d", "true"))["time_limit_s"] == 3 * 86400


def test_the_ram_limit_is_not_counted_against_the_host(lab):
    host = lab.host(cards(2), config="limits: {ram: 200G}")
    assert "the limit for" in host.refusal("--ram", "201G")
    jobs = [occupy(host), occupy(host)]
    assert [host.show(job.id)["ram_limit_mib"] for job in jobs] == [204800] * 2
    assert "no memory cgroup" in host.call("status").stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_a_job_that_asks_for_no_ram_is_held_to_the_limit(lab):
    user = Machine(lab, cards(1), "limits: {ram: 64M}").one
    job = user.submit("--", "dd", "if=/dev/urandom", "of=/dev/null", "bs=512M", "count=1",
                      "iflag=fullblock")
    assert "more than its 64 MiB of RAM" in user.await_state(job, "failed", "done")["reason"]
    held = user.submit("--hold", "true")
    assert "of RAM, and the limit" in user.call("update", held, "--ram", "1G", status=1).stderr


def test_only_a_job_whose_cards_are_all_known_to_be_idle_is_ended(lab):
    machine = cards(5, utilization_percent=0)
    machine["gpus"][1]["utilization_percent"] = 3
    machine["gpus"][2]["utilization_percent"] = None
    host = lab.host(machine, config=IDLE)
    booked = host.call("reserve", "--pin", 4, "--begin", "now", "--time", "1h").stdout.strip()
    spared = [occupy(host, "--gpus", 2, "--pin", "0,1"), occupy(host, "--pin", 2),
              occupy(host, "--gpus", 0), occupy(host, "--reservation", booked)]
    idle = occupy(host, "--pin", 3, "--retries", 1, "--output", "out")
    ended = host.await_state(idle.id, "cancelled")
    assert "its cards were idle for" in ended["reason"] and ended["attempt"] == 1
    assert "are idle, and it will be ended in 2s" in (host.home / "out").read_text()
    assert [(host.state(job.id), host.show(job.id)["reason"]) for job in spared] == [
        ("running", None)] * 4


def test_a_new_limit_warns_first_and_work_withdraws_the_warning(lab):
    host = lab.host(cards(1, utilization_percent=0), config="sampling: {every: 1s}\n")
    gate = Gate(lab)
    client = host.start("run", *gate.command)
    gate.started()
    (host.home / "gpulot.yaml").write_text(IDLE.replace("4s", "16s"))
    read_until(client.stderr, "are idle, and it will be ended in 8s")
    status = host.call("status")
    assert "warning: job 1 has been idle for" in status.stderr and "idle for" in status.stdout
    host.edit_card(0, utilization_percent=50)
    until(lambda: host.show(1)["reason"] is None)
    gate.open()
    assert client.wait() == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_requeue_does_not_renew_what_an_administrator_allowed(lab):
    machine = Machine(lab, cards(1), "limits: {time: 1d, priority: 0}")
    user = machine.one
    job = occupy(user)
    machine.root.call("update", job.id, "--time", "30d", "--priority", 100)
    assert "more time than your limit of 1d" in user.call("requeue", job.id, status=1).stderr
    machine.root.call("requeue", job.id)
    job.started(2)
    user.call("cancel", job.id)
    user.await_state(job.id, "cancelled")
    assert "the highest priority allowed, 0" in user.call("requeue", job.id).stderr
    shown = user.show(job.id)
    assert (shown["priority"], shown["time_limit_s"]) == (0, 86400)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_requeue_leaves_another_users_dependent_job_cancelled(lab):
    machine = Machine(lab, cards(1))
    first = machine.one.submit("--hold", "false")
    own, other = (user.submit("--after", first, "true") for user in (machine.one, machine.two))
    machine.one.call("release", first)
    machine.two.await_state(other, "cancelled")
    ended_at = machine.two.show(other)["ended_at"]
    assert f"job {own} waits for job {first} again" in machine.one.call("requeue", first).stderr
    assert machine.two.show(other)["ended_at"] == ended_at
