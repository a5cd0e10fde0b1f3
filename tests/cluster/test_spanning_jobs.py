"""Jobs on several hosts."""
import os
import signal

from clusters import NETWORK, frozen
from harness import alive, until
from workloads import Gate, enqueue, occupy

# The first host listens where it was told to, and the others call it there.
RENDEZVOUS = """
import os, socket, time
env = os.environ
where = (env["PET_MASTER_ADDR"], int(env["PET_MASTER_PORT"]))
if env["PET_NODE_RANK"] == "0":
    server = socket.create_server(where)
    print(*sorted(server.accept()[0].recv(99).decode() for _ in range(int(env["PET_NNODES"]) - 1)))
while env["PET_NODE_RANK"] != "0":
    try:
        socket.create_connection(where).send(env["GPULOT_NODE_RANK"].encode())
        break
    except ConnectionRefusedError:
        time.sleep(0.01)
"""


def environment(host, job, name):
    return dict(line.split("=", 1) for line in
                host.call("logs", "--host", name, job).stdout.splitlines())


def test_each_host_is_told_its_rank_and_has_its_own_mask(cluster):
    a, b = cluster.join("a", 4), cluster.join("b", 4)
    occupy(a, "--where", "host = a", "--gpus", 3, "--pin", "0,1,2")
    occupy(a, "--where", "host = b", "--gpus", 3, "--pin", "1,2,3")
    job = b.submit("--nodes", 2, "env")
    b.call("wait", job)
    hosts = a.show(job)["hosts"]
    told = {name: environment(a, job, name) for name in hosts}
    assert {name: env["CUDA_VISIBLE_DEVICES"] for name, env in told.items()} == {"a": "3", "b": "0"}
    first = next(host for host in (a, b) if host.name == hosts[0])
    for rank, name in enumerate(hosts):
        env = told[name]
        assert (env["GPULOT_NODES"], env["GPULOT_NODE_RANK"]) == (",".join(hosts), str(rank))
        assert (env["MASTER_ADDR"], env["PET_NPROC_PER_NODE"]) == (first.address, "1")
    assert "its hosts are" in a.call("logs", "--host", "c", job, status=1).stderr
    inner = a.submit("env", env=told["a"])
    a.call("wait", inner)
    assert "MASTER_ADDR" not in a.call("logs", inner).stdout


def test_the_hosts_can_meet_at_the_rendezvous(cluster):
    a = cluster.join("a", 1)
    cluster.join("b", 1)
    cluster.join("c", 1, config=f"node: {{address: {NETWORK}.4}}")
    job = a.submit("--nodes", 3, "/usr/bin/python3", "-c", RENDEZVOUS)
    a.call("wait", job)
    assert a.call("logs", job).stdout == "1 2\n"
    assert cluster.hosts[2].call("run", "--nodes", 3, "/usr/bin/python3", "-c",
                                 RENDEZVOUS).stdout == "1 2\n"


def test_a_job_gets_all_its_cards_or_none(cluster):
    a, b = cluster.join("a"), cluster.join("b")
    small = occupy(a, "--where", "host = b")
    wide = enqueue(a, "--nodes", 2, "--gpus", 2)
    assert "needs 2 hosts" in a.show(wide.id)["reason"]
    assert a.nodes()["a"]["gpus_held"] == 0
    behind = enqueue(b)
    assert f"reserved for job {wide.id}" in a.show(behind.id)["reason"]
    small.open()
    wide.started(2)
    assert len({uuid for _, _, uuids in wide.starts() for uuid in uuids}) == 4
    wide.open()
    until(lambda: sum(alive(pid) for pid, _, _ in wide.starts()) == 1)
    assert a.state(wide.id) == "running" and not behind.starts()
    wide.open()
    a.call("wait", wide.id)
    behind.started()
    assert "needs 3 hosts" in a.call("submit", "--nodes", 3, "true", status=1).stderr


def test_no_task_starts_before_every_host_has_set_its_modes(cluster):
    a, b = cluster.join("a"), cluster.join("b")
    with frozen(b.daemon_pid()):
        wide = enqueue(a, "--nodes", 2, "--gpus", 2, "--compute-mode", "exclusive_process")
        until(lambda: a.modes() == ["exclusive_process"] * 2)
        a.call("run", "--gpus", 0, "true")
        assert not wide.starts()
    wide.started(2)
    assert b.modes() == ["exclusive_process"] * 2
    a.call("cancel", wide.id)
    assert a.await_state(wide.id, "cancelled")["reason"] == "cancelled by root"
    assert a.modes() + b.modes() == ["default"] * 4
    assert not any(alive(pid) for pid, _, _ in wide.starts())


def test_a_job_that_waits_for_a_dead_host_goes_elsewhere_unbegun(cluster):
    a, b = cluster.join("a", 1), cluster.join("b", 1)
    with frozen(daemon := b.daemon_pid()):
        wide = enqueue(a, "--nodes", 2)
        a.await_state(wide.id, "running")
        os.kill(daemon, signal.SIGKILL)
    a.await_state(wide.id, "queued")
    assert not wide.starts()
    cluster.join("c", 1)
    wide.started(2)
    assert sorted(a.show(wide.id)["hosts"]) == ["a", "c"]


def test_one_hosts_failure_ends_the_job_everywhere(cluster):
    a, _ = cluster.join("a", 1), cluster.join("b", 1)
    gate = Gate(cluster.lab)
    job = a.submit("--nodes", 2, *gate.command)
    gate.started(2)
    victim = next(pid for pid, _, uuids in gate.starts() if uuids[0].endswith("1"))
    os.kill(victim, signal.SIGUSR1)
    ended = a.await_state(job, "failed")
    assert ended["reason"].startswith("on b: killed by signal 10") and ended["exit_code"] == 138
    assert not any(alive(pid) for pid, _, _ in gate.starts())
    late = a.submit("--nodes", 2, "--time", "1s", "sleep", "600")
    assert "time limit" in a.await_state(late, "timeout")["reason"]


def test_run_on_several_hosts_begins_here_and_answers_for_all(cluster):
    a, b = cluster.join("a", 1), cluster.join("b", 1)
    said = b.call("run", "--nodes", 2, "--same-model", "sh", "-c", "echo $GPULOT_NODES $WORD",
                  env={"WORD": "x"})
    assert said.stdout == "b,a x\n"
    job = a.json("jobs", "--all")["jobs"][0]["id"]
    assert b.call("logs", "--host", "a", job).stdout == "b,a x\n"
    said = b.call("run", "--nodes", 2, "sh", "-c", "exit $((GPULOT_NODE_RANK * 5))", status=5)
    assert "on a: exited with status 5" in said.stderr


def test_a_reboot_of_one_host_requeues_the_whole_job(cluster):
    a, b = cluster.join("a", 1), cluster.join("b", 1)
    gate = enqueue(a, "--nodes", 2, "--requeue").started(2)
    b.reboot()
    gate.started(4)
    assert [alive(pid) for pid, _, _ in gate.starts()] == [False, False, True, True]
    b.reboot()
    a.call("cancel", gate.id)
    a.await_state(gate.id, "cancelled")


def test_a_run_tries_other_hosts_when_one_refuses_it(cluster):
    known = {"one": 2001}
    a = cluster.join("a", 1, system=True, accounts=known)
    cluster.join("b", 1, system=True)
    cluster.join("c", 1, system=True, accounts=known)
    said = a.as_user(2001).call("run", "--nodes", 2, "--prefer", "host = b", "sh", "-c",
                                "echo $GPULOT_NODES")
    assert said.stdout == "a,c\n"
