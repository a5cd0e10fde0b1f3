"""Steering jobs from any host of a cluster."""
import json

from harness import until
from workloads import enqueue, occupy

ON_B = ("--where", "host = b")


def test_preemption_spans_hosts_and_the_log_follows_the_job(cluster):
    a, b = cluster.join("a", 1), cluster.join("b", 1)
    blocker = occupy(a, "--where", "host = a")
    victim = occupy(a, "--preemptible", "--signal", "USR1",
                    before="hostname; trap 'echo saved; exit' USR1")
    follower = a.start("logs", "-f", victim.id)
    both = enqueue(b, "--nodes", 2)
    blocker.open()
    both.started(2)
    assert a.show(both.id)["preempted"] == [victim.id]
    a.call("drain", "b")
    both.open(2)
    victim.started(2).open()
    expected = f"b\nsaved\ngpulot: attempt 2 of job {victim.id} begins\na\n"
    assert follower.communicate()[0] == expected == b.call("logs", victim.id).stdout
    assert [attempt["gpus"][0]["host"] for attempt in b.show(victim.id)["attempts"]] == ["b", "a"]


def test_a_preemptible_job_on_several_hosts_gives_up_all_of_them(cluster):
    a, _ = cluster.join("a", 1), cluster.join("b", 1)
    wide = enqueue(a, "--preemptible", "--nodes", 2).started(2)
    a.call("wait", a.submit(*ON_B, "true"))
    wide.started(4).open(2)
    a.call("wait", wide.id)
    assert [attempt["state"] for attempt in a.show(wide.id)["attempts"]] == ["cancelled", "done"]


def test_update_exec_requeue_and_notify_reach_another_host(cluster):
    a, b = cluster.join("a"), cluster.join("b")
    job = occupy(a, *ON_B, "--time", "1h", "--retries", 1, "--retry-on", "timeout",
                 "--notify", "hostname > /home/draft; mv /home/draft /home/told")
    assert "runs on b" in a.call("exec", job.id, "true", status=125).stderr
    assert b.call("exec", job.id, "printenv", "GPULOT_GPUS").stdout.split() == job.uuids
    assert until(lambda: a.show(job.id)["pid"]) == job.pid
    a.call("requeue", job.id)
    job.started(2)
    a.call("update", job.id, "--time", "3s")
    b.kill_daemon()
    b.call("status")
    a.call("wait", job.id, status=1)
    assert [attempt["state"] for attempt in a.show(job.id)["attempts"]] == [
        "cancelled", "timeout", "timeout"]
    until(a.path("/home/told").exists)
    assert a.path("/home/told").read_text() == "a\n"


def test_events_cover_every_host(cluster):
    a, b = cluster.join("a"), cluster.join("b")
    a.call("wait", a.submit(*ON_B, "true"))
    b.edit_card(1, fault="lost")

    def seen(*keys):
        lines = a.call("events", "--json").stdout.splitlines()
        return [tuple(event.get(key) for key in keys) for event in map(json.loads, lines)]

    until(lambda: ("health_change", "b", "lost") in seen("event", "host", "health"))
    b.power_off()
    until(lambda: ("host_change", "b", "silent") in seen("event", "host", "state"))
    assert [state for event, host, state in seen("event", "host", "state")
            if host == "b" and state] == ["up", "running", "done", "silent"]
