"""The scheduler, the database and hosts going away."""
import os
import signal

import pytest

import storms
from clusters import frozen
from harness import alive, until
from workloads import enqueue, occupy, read_until

ON_B = ("--where", "host = b")


def epoch(host):
    return host.json("cluster", "status")["cluster"]["epoch"]


def test_another_host_schedules_when_the_scheduler_dies(cluster):
    a, b = cluster.join("a", 1, system=True), cluster.join("b", 1, system=True)
    on_a, on_b = occupy(a, "--where", "host = a", code=4), occupy(a, *ON_B)
    queued = enqueue(a)
    waiter, run = b.start("wait", queued.id), b.start("run", "echo", "ran")
    read_until(run.stderr, "is waiting")
    before = epoch(b)
    a.kill_daemon()
    on_a.open()
    on_b.open()
    queued.started().open()
    assert waiter.wait() == 0 and run.communicate()[0] == "ran\n"
    assert cluster.scheduler() is b and epoch(b) == before + 1
    assert len(b.json("jobs", "--all")["jobs"]) == 4
    b.await_node("a", "silent")
    assert b.state(on_a.id) == "running"
    a.start_daemon()
    assert b.await_state(on_a.id, "failed")["exit_code"] == 4


def test_a_frozen_head_loses_the_lock_and_writes_nothing_more(cluster):
    a, b = cluster.join("a", 0), cluster.join("b", 1)
    head, = a.processes("--head")
    with frozen(head):
        job = b.submit("true")
        b.call("wait", job)
    until(lambda: not alive(head))
    assert [found["id"] for found in a.json("jobs", "--all")["jobs"]] == [job]


def test_a_head_whose_epoch_has_passed_cannot_write(cluster):
    a = cluster.join("a", 0)
    head, = a.processes("--head")
    link, = a.processes("--link")
    with frozen(link):
        cluster.postgres.sql("""
            UPDATE gpulot.cluster SET epoch = epoch + 1;
            INSERT INTO gpulot.mail (recipient, letter) VALUES ('', '{"kind": "call", "from": "a",
              "epoch": 1, "line": 99, "ticket": "t", "uid": 0, "request": {"api": 1,
              "op": "submit", "name": "stale", "argv": ["true"],
              "request": {"groups": [{"count": 1, "arrangement": "anywhere"}]}}}');
            NOTIFY gpulot_cbf29ce484222325""")
        until(lambda: not alive(head))
    assert "another host schedules since epoch 1" in cluster.postgres.log.read_text()
    assert a.json("jobs", "--all")["jobs"] == []


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_jobs_go_on_while_the_database_is_away(cluster, mode):
    a, b = cluster.join("a", 1), cluster.join("b", 2)
    ends = occupy(a, *ON_B, code=3, before="echo hello", after="echo bye")
    doomed = occupy(a, *ON_B)
    nested = occupy(a, after="gpulot run -- true && echo inside")
    queued = enqueue(a)
    waiter, follower = a.start("wait", ends.id), a.start("logs", "-f", ends.id)
    read_until(follower.stdout, "hello\n")
    cluster.postgres.stop(mode)
    for verb, status in (("submit", 1), ("run", 125)):
        said = a.call(verb, "true", status=status).stderr
        assert "was not accepted: the cluster's database cannot be reached" in said
    assert [gpu["jobs"][0]["id"] for gpu in a.json("status")["gpus"]] == [nested.id]
    ends.open()
    nested.open()
    b.call("cancel", doomed.id)
    until(lambda: not any(alive(gate.pid) for gate in (ends, doomed, nested)))
    b.kill_daemon()
    b.start_daemon()
    assert not queued.starts()

    cluster.postgres.start()
    assert waiter.wait() == 1 and follower.communicate()[0] == "bye\n"
    queued.started()
    assert a.show(ends.id)["exit_code"] == 3
    a.await_state(doomed.id, "cancelled")
    assert a.call("logs", nested.id).stdout.endswith("inside\n")
    assert len(b.json("jobs", "--all")["jobs"]) == 4


def test_a_silent_hosts_job_stays_its_own_until_it_returns(cluster):
    a, b = cluster.join("a", 1), cluster.join("b", 2)
    there = occupy(a, "--requeue", "--prefer", "host = b")
    b.cut_off()
    a.await_node("b", "silent")
    there.open()
    until(lambda: not alive(there.pid))
    assert "cannot be reached" in b.call("submit", "true", status=1).stderr
    here, waits = occupy(a), enqueue(a)
    assert "b is silent" in a.show(waits.id)["reason"]
    assert "b is silent" in a.call("logs", there.id, status=1).stderr
    assert a.state(there.id) == "running" and a.show(here.id)["hosts"] == ["a"]
    b.reconnect()
    a.call("wait", there.id)
    waits.started()
    assert len(there.starts()) == 1


def test_a_host_that_is_said_to_be_gone_loses_its_jobs(cluster):
    a, b = cluster.join("a", 1), cluster.join("b", 2)
    again, once = (occupy(a, "--prefer", "host = b", *flags) for flags in (["--requeue"], []))
    assert "was heard from" in a.call("cluster", "gone", "b", status=1).stderr
    b.call("daemon", "stop")
    a.await_node("b", "silent")
    assert "2 jobs" in a.call("cluster", "gone", "b").stdout
    assert list(a.nodes()) == ["a"]
    lost = a.show(once.id)
    assert (lost["state"], lost["reason"]) == ("lost", "root said that b is gone")
    first_pid = again.pid
    again.started(2)
    assert cluster.postgres.sql("SELECT number, state, reason FROM gpulot.attempts") == [
        [again.id, "lost", "root said that b is gone"]]

    b.start_daemon()
    until(lambda: not alive(first_pid) and not alive(once.pid))
    a.call("wait", a.submit("--gpus", 2, "true"))
    assert (a.state(again.id), a.state(once.id)) == ("running", "lost")


def test_a_reboot_loses_or_requeues_and_a_killed_link_costs_nothing(cluster):
    a, b = cluster.join("a", 0), cluster.join("b", 2)
    again, once = occupy(a, "--requeue"), occupy(a)
    for host in (a, b):
        os.kill(host.processes("--link")[0], signal.SIGKILL)
    assert a.state(once.id) == "running"
    b.reboot()
    assert "restarted" in a.await_state(once.id, "lost")["reason"]
    again.started(2).open()
    a.call("wait", again.id)


def test_leaving_by_force_needs_no_database(cluster):
    a = cluster.join("a")
    cluster.postgres.stop()
    assert "cannot be reached" in a.call("cluster", "leave", status=1).stderr
    a.call("cluster", "leave", "--force")
    assert a.call("run", "echo", "alone").stdout == "alone\n"


def test_no_job_is_lost_or_repeated_in_a_storm(cluster):
    report = storms.run(cluster, jobs=500, seed=1)
    assert report.faults == []
    assert all(report.blows.values()) and report.takeovers_s


def test_a_job_that_ended_before_a_forced_leave_does_not_run_again(cluster):
    a, b = cluster.join("a", 0), cluster.join("b", 1)
    gate = occupy(a)
    cluster.postgres.stop()
    gate.open()
    until(lambda: b.call("cluster", "leave", "--force", status=None).returncode == 0)
    cluster.postgres.start()
    b.call("cluster", "join", cluster.url)
    a.call("wait", gate.id)
    assert len(gate.starts()) == 1


def test_an_old_links_goodbye_does_not_silence_its_host(cluster):
    a, b = cluster.join("a", 0), cluster.join("b", 1)
    gate = occupy(a)
    link, = b.processes("--link")
    with frozen(link):
        b.kill_daemon()
        b.start_daemon()
        b.nodes()
    until(lambda: not alive(link))
    a.call("cancel", gate.id)
    a.await_state(gate.id, "cancelled")


def test_a_hung_daemon_falls_silent_and_comes_back(cluster):
    a, b = cluster.join("a", 1), cluster.join("b", 1)
    with frozen(b.daemon_pid()):
        wide = enqueue(a, "--nodes", 2)
        a.await_node("b", "silent")
        a.await_state(wide.id, "queued")
    wide.started(2).open(2)
    a.call("wait", wide.id)
    assert len(wide.starts()) == 2


def test_a_host_does_not_take_another_hosts_status_file_for_its_own(cluster):
    """The hosts see each other's processes, as containers can."""
    a, b = cluster.join("a", 1), cluster.join("b", 1)
    wide = enqueue(a, "--nodes", 2).started(2)
    b.power_off()
    status_file, = b.site.glob("**/runs/*")
    status_file.unlink()
    b.start_daemon()
    a.call("wait", wide.id, status=1)
    log, = b.site.glob("**/gpulotd.log")
    assert "its supervisor has gone" in log.read_text()
    assert "followed through its supervisor" not in log.read_text()


def test_a_signal_outlasts_a_link_and_arrives_once(cluster):
    a, b = cluster.join("a", 0), cluster.join("b", 1)
    gate = occupy(a, before="trap 'echo one' USR1; trap 'echo two' USR2")
    qsig = a.call("pbs", "path").stdout.strip() + "/qsig"
    for name, log in (("USR1", "one\n"), ("USR2", "one\ntwo\n")):
        link, = b.processes("--link")
        with frozen(link):
            a.call("-s", name, gate.id, program=qsig)
            os.kill(link, signal.SIGKILL)
        until(lambda: b.call("logs", gate.id).stdout == log)


def test_broken_settings_do_not_keep_a_head_from_starting(cluster):
    a = cluster.join("a", 1, config="limits: {time: 1h}")
    b = cluster.join("b", 0)
    a.configure("limits: [")
    with frozen(b.processes("--link")[0]):
        os.kill(a.processes("--head")[0], signal.SIGKILL)
        assert a.json("cluster", "status")["cluster"]["epoch"] > 1
    assert "gpulot.yaml" in a.call("submit", "true", status=1).stderr
    assert "the limit for root is 1h" in b.call("submit", "--time", "2h", "true", status=1).stderr


def test_following_a_job_that_has_not_started_outlasts_the_database(cluster):
    a = cluster.join("a", 1)
    a.call("drain")
    job = a.submit("echo", "late")
    cluster.postgres.stop()
    follower = a.start("logs", "-f", job)
    read_until(follower.stderr, "still waiting")
    a.call("resume")
    cluster.postgres.start()
    assert follower.communicate()[0] == "late\n"
