"""Reservations, projects, scripts and idle cards across hosts."""
from harness import until
from workloads import enqueue, occupy

IDLE = "sampling: {every: 1s}\nlimits: {idle: 4s}\n"


def test_a_reservation_binds_every_host_and_outlasts_the_controller(cluster):
    a, b = cluster.join("a", 1), cluster.join("b", 1)
    hours = ("--begin", "now", "--time", "1h")
    maintenance = b.call("reserve", *hours, "--maintenance", "a").stdout.strip()
    booked = a.call("reserve", *hours).stdout.strip()
    before = a.json("reservations")
    assert [each["hosts"] for each in before["reservations"]] == [["a"], ["b"]]
    outsider = enqueue(a)
    for host in a, b:
        host.kill_daemon()
        host.call("status")
    cluster.await_all_up()
    assert b.json("reservations") == before
    assert [host.json("status")["gpus"][0]["reservation"] for host in (a, b)] == [
        maintenance, booked]
    job = a.submit("--reservation", booked, "printenv", "GPULOT_DEADLINE")
    a.call("wait", job)
    assert a.show(job)["hosts"] == ["b"] and int(a.call("logs", job).stdout)
    assert not outsider.starts()
    b.call("unreserve", maintenance)
    assert a.show(outsider.started().id)["hosts"] == ["a"]


def test_a_host_with_reservations_of_its_own_cannot_join(cluster):
    cluster.join("a")
    host = cluster.host("b")
    host.call("reserve", "--begin", "+1h", "--time", "1h")
    assert "reservations of its own" in host.call("cluster", "join", cluster.url,
                                                  status=1).stderr


def test_the_submitting_host_says_who_is_in_a_group(cluster):
    settings = "projects: {vision: {members: ['@root']}}"
    a, b = cluster.join("a", config=settings), cluster.join("b", config=settings)
    assert a.show(b.submit("--hold", "true"))["project"] == "vision"
    c = cluster.join("c")
    assert "settings lack that project" in c.call("submit", "true", status=1).stderr


def test_a_failed_prolog_sends_the_job_to_other_hosts(cluster):
    a = cluster.join("a", 1, config="prolog: {command: 'echo no mount; false'}")
    cluster.join("b", 1, config="prolog: {command: 'true'}")
    wide = enqueue(a, "--nodes", 2)
    a.await_node("a", "drained")
    assert "no mount" in a.nodes()["a"]["drain_reason"]
    cluster.join("c", 1)
    assert sorted(a.show(wide.started(2).id)["hosts"]) == ["b", "c"]
    assert len(wide.starts()) == 2


def test_a_job_is_idle_only_if_it_is_so_on_every_host(cluster):
    a, b = cluster.join("a", 2, config=IDLE), cluster.join("b", 1, config=IDLE)
    for host, index, percent in (a, 0, 0), (a, 1, 0), (b, 0, 80):
        host.edit_card(index, utilization_percent=percent)
    wide = enqueue(a, "--nodes", 2).started(2)
    a.await_state(occupy(a).id, "cancelled")
    assert a.show(wide.id)["reason"] is None
    b.edit_card(0, utilization_percent=0)
    assert "idle for" in a.await_state(wide.id, "cancelled")["reason"]
    until(lambda: "are idle" in a.call("logs", wide.id).stdout)
