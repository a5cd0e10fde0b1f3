"""A host's fault is not the job's."""
import pytest

from harness import until
from workloads import Gate, occupy


def directory_on(*hosts):
    for host in hosts:
        host.path("/home/project").mkdir()
    return "/home/project"


def test_a_host_without_the_directory_fails_no_job_and_says_why(cluster):
    a, b = cluster.join("a", 1), cluster.join("b", 2)
    array = Gate(cluster.lab)
    array.id = a.submit("--array", "1-30", *array.command, cwd=directory_on(a))
    until(lambda: "cannot enter /home/project" in (a.nodes()["b"]["reason"] or ""))
    a.call("wait", a.submit("--where", "host = b", "true"))
    assert a.show(array.id)["members"] == {"running": 1, "queued": 29}
    directory_on(b)
    array.started(3).open(30)
    a.call("wait", array.id)
    assert len(array.starts()) == 30


@pytest.mark.parametrize("lacking", ["program", "output"])
def test_a_job_goes_to_the_host_that_has_its_files(cluster, lacking):
    a, _ = cluster.join("a", 1), cluster.join("b", 1)
    a.path(directory_on(a) + "/true").symlink_to("/bin/true")
    holder = occupy(a, "--where", "host = a")
    job = a.submit(*(["/home/project/true"] if lacking == "program"
                     else ["--output", "/home/project/out", "true"]))
    until(lambda: "refused the job" in a.call("why", job).stdout)
    holder.open()
    a.call("wait", job)


@pytest.mark.parametrize("nodes", [1, 2])
def test_a_job_whose_directory_is_nowhere_fails_clearly(cluster, nodes):
    a, _ = cluster.join("a", 1), cluster.join("b", 1)
    holder = occupy(a, "--nodes", 2)
    job = a.submit("--nodes", nodes, "true", cwd=directory_on(a))
    a.path("/home/project").rmdir()
    holder.started(2).open(2)
    assert "cannot enter /home/project" in a.await_state(job, "failed")["reason"]


def test_a_job_on_several_hosts_begins_only_where_all_have_its_directory(cluster):
    a, _, c = (cluster.join(name, 1) for name in "abc")
    job = Gate(cluster.lab)
    job.id = a.submit("--nodes", 2, *job.command, cwd=directory_on(a, c))
    job.started(2).open(2)
    a.call("wait", job.id)
    assert a.show(job.id)["hosts"] == ["a", "c"] and len(job.starts()) == 2


def test_a_host_that_cannot_write_logs_stops_taking_jobs(cluster):
    a, b = cluster.join("a", 1), cluster.join("b", 2)
    logs = b.json("daemon", "status")["state_folder"] + "/logs"
    b.space.shell(f"mount --bind -o ro {logs} {logs}")
    array = Gate(cluster.lab)
    array.id = a.submit("--array", "1-10", *array.command)
    until(lambda: "Read-only file system" in (a.nodes()["b"]["reason"] or ""))
    array.open(10)
    a.call("wait", array.id)
    assert len(array.starts()) == 10
    b.space.shell(f"umount {logs}")
    a.call("wait", a.submit("--where", "host = b", "true"))
