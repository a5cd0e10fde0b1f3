"""Today's build takes over from a released daemon that has work of every kind."""
import pytest

from harness import BUILD, ENDED, ORDINARY_UID
from release import RELEASED, install
from scenario import Scenario
from sites import Private, System, TwoHosts

CARD_KEYS = ("uuid", "health", "health_reason", "compute_mode", "jobs")


def differences(old, new, path=""):
    """Where `new` has lost or changed something of `old`. It may have more keys."""
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return [] if old == new else [f"{path}: {old!r} became {new!r}"]
    return [line for key in old
            for line in differences(old[key], new.get(key, "missing"), f"{path}/{key}")]


def record(scenario):
    """All that users can read of the queue, less what changes while nothing happens."""
    admin, jobs = scenario.admin, {}
    for n, host in enumerate(scenario.site.hosts):
        jobs.update({f"{n}:{job['id']}": job for job in host.json("jobs", "--all")["jobs"]})
    jobs.update({id: admin.show(id)
                 for id in (scenario.array, scenario.sweep, scenario.throttled.id)})
    for job in jobs.values():
        if job["state"] not in ENDED:
            # What a job waits for is worked out afresh, and worded by whoever schedules.
            job["reason"] = bool(job["reason"])
    gates = [*scenario.running.values(), *scenario.waiting.values()]
    pbs = scenario.pbs(scenario.two)
    return {
        "jobs": jobs,
        "environments": {gate.id: admin.json("show", "--env", gate.id)
                         for gate in gates if not gate.client},
        "logs": {id: admin.call("logs", id, text=False).stdout
                 for id, job in scenario.ended.items() if job["log"]},
        "usage": {row["id"]: row for row in admin.json("usage", "--by", "job")["usage"]
                  if row["id"] in scenario.ended},
        "qstat": {gate.id: {key: value for key, value in pbs.attributes(gate.id).items()
                            if not key.startswith(("resources_used", "Walltime", "comment"))}
                  for gate in gates if hasattr(gate, "output")},
        "cards": [{key: gpu[key] for key in CARD_KEYS}
                  for host in scenario.site.hosts for gpu in host.json("status")["gpus"]],
    }


def check_whole(scenario, before):
    assert differences(before, record(scenario)) == []
    scenario.check_undisturbed()
    scenario.check_new_work()


@pytest.mark.parametrize("kill", [False, True], ids=["stopped", "killed"])
@pytest.mark.parametrize("kind", [Private, System, TwoHosts])
def test_nothing_is_lost(lab, kind, kill):
    scenario = Scenario(kind(lab, RELEASED))
    before = record(scenario)
    scenario.site.upgrade(kill=kill)
    check_whole(scenario, before)
    scenario.finish()


def test_a_cluster_is_upgraded_one_host_at_a_time(lab):
    site = TwoHosts(lab, RELEASED)
    scenario, (a, b) = Scenario(site), site.hosts
    before = record(scenario)
    released_keys = {key for job in before["jobs"].values() for key in job}
    site.upgrade(b)

    assert site.scheduler(b) == "a"
    check_whole(scenario, before)

    before = record(scenario)
    site.hand_over(a, b)
    check_whole(scenario, before)

    # The released host must still connect, and still schedule, once today's build has migrated.
    # It then answers with the keys that it knows.
    before = record(scenario)
    before["jobs"] = {id: {key: job[key] for key in released_keys & job.keys()}
                      for id, job in before["jobs"].items()}
    site.stop_daemon(a, a.daemon_pid())

    site.start_daemon(a)
    site.await_up()
    site.hand_over(b, a)
    check_whole(scenario, before)

    before = record(scenario)
    site.upgrade(a)
    check_whole(scenario, before)
    scenario.finish()


@pytest.mark.parametrize("controller", ["a", "b"], ids=["released", "today"])
def test_released_jobs_end_in_a_mixed_cluster(lab, controller):
    site = TwoHosts(lab, RELEASED)
    scenario, (a, b) = Scenario(site), site.hosts
    site.upgrade(b)
    if controller == "b":
        site.hand_over(a, b)
    scenario.finish()
    assert site.scheduler(b) == controller


@pytest.mark.parametrize("kind", [System, TwoHosts])
def test_a_job_that_ends_between_two_daemons_is_collected(lab, kind):
    scenario = Scenario(kind(lab, RELEASED))
    scenario.site.upgrade(meanwhile=scenario.end_brief_job)
    scenario.check_end(scenario.running["brief"])


def test_a_released_private_daemon_serves_until_it_is_stopped(lab):
    """Nothing restarts it, so it meets today's client and starts today's supervisor."""
    site = Private(lab, RELEASED)
    scenario, pid = Scenario(site), site.hosts[0].daemon_pid()
    install(BUILD, site.prefix)
    scenario.check_new_work()
    scenario.finish()
    assert scenario.admin.daemon_pid() == pid


def test_another_manager_honours_the_released_claims(lab):
    site = Private(lab, RELEASED)
    scenario = Scenario(site)
    install(BUILD, site.prefix)
    other = lab.host(scenario.admin.file, uid=ORDINARY_UID + 1)
    job = scenario.running["doomed"]
    other.call("run", "--no-wait", "--pin", *job.uuids, "true", status=75)
    other.call("run", "--no-wait", "--pin", scenario.drained, "true")
