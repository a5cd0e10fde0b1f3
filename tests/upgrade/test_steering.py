"""What the release cannot do is refused, and never ignored."""
import pytest

from harness import BUILD
from release import RELEASED, install
from sites import Private, TwoHosts, using
from workloads import occupy

NEWER = (["submit", "--retries", "1", "true"], ["submit", "--grid", "a=1,2", "echo", "{a}"],
         ["submit", "--output", "{id}.out", "true"], ["cancel", "--all", "--name", "x"])


def test_a_released_daemon_refuses_what_it_does_not_know(lab):
    site = Private(lab, RELEASED)
    job = occupy(site.hosts[0])
    newer = using(site.hosts[0], install(BUILD, lab.fresh("newer")))
    for words in NEWER:
        assert "after an upgrade" in newer.call(*words, status=1).stderr
    assert [each["state"] for each in newer.json("jobs")["jobs"]] == ["running"]
    assert job.id in newer.call("status").stdout


def test_a_job_that_the_release_started_is_steered_as_far_as_it_can_be(lab):
    site = Private(lab, RELEASED)
    host = site.hosts[0]
    job = occupy(host, "--time", "1h")
    site.upgrade(host)
    assert "earlier gpulot" in host.call("update", job.id, "--time", "+1h", status=1).stderr
    assert "earlier gpulot" in host.call("exec", job.id, "true", status=125).stderr
    host.call("update", job.id, "--preemptible")
    host.call("run", "--pin", job.uuids[0], "true")
    job.started(2)
    host.call("update", job.id, "--time", "+1h")


@pytest.mark.parametrize("scheduler_is_new", [False, True])
def test_in_a_cluster_of_both(lab, scheduler_is_new):
    site = TwoHosts(lab, RELEASED)
    old, new = site.hosts
    site.upgrade(new)
    if not scheduler_is_new:
        for words in NEWER:
            assert "does not know" in new.call(*words, status=1).stderr
        return
    site.hand_over(old, new)
    on_old = ["--where", f"host = {old.name}"]
    warned = new.submit(*on_old, "--time", "1h", "--signal", "USR1@1m", "true")
    assert "too old for --signal" in new.await_state(warned, "failed")["reason"]
    job = occupy(new, *on_old, "--preemptible", "--time", "1h")
    assert "earlier gpulot" in new.call("update", job.id, "--time", "+1h", status=1).stderr
    new.call("wait", new.submit("--pin", job.uuids[0], "true"))
    job.started(2)
    assert new.show(job.id)["attempt"] == 2
