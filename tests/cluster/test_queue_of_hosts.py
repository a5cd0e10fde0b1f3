"""One queue, from any host."""
import json
import os
import signal

from harness import cards, until
from workloads import Gate, enqueue, occupy, read_until

ON_B = ("--where", "host = b")


def test_jobs_fill_every_host_and_the_rest_wait(cluster):
    a, b, front = cluster.join("a"), cluster.join("b"), cluster.join("front", "no-gpu")
    assert "\n  b GPU 0  GPU-" in a.call("submit", "--dry-run", *ON_B).stdout
    gates = [occupy(front) for _ in range(4)]
    assert len({gate.uuids[0] for gate in gates}) == 4
    assert sorted(a.show(gate.id)["hosts"][0] for gate in gates) == ["a", "a", "b", "b"]
    last = enqueue(b)
    why = front.json("why", last.id)
    assert why["state"] == "queued"
    assert sorted(card["reason"] for card in why["cards"]) == sorted(
        f"held by job {gate.id}" for gate in gates)
    assert {name: (node["gpus_held"], len(node["gpus"])) for name, node in b.nodes().items()} == {
        "a": (2, 2), "b": (2, 2), "front": (0, 0)}
    status = a.json("status")
    assert (status["running"], status["waiting"], status["cluster"]["gpus"]) == (4, 1, 4)
    assert " b:0 " in front.call("jobs").stdout

    b.call("cancel", gates[0].id)
    assert last.started().uuids == gates[0].uuids
    for gate in [*gates[1:], last]:
        gate.open()
    front.call("wait", last.id, gates[1].id)
    assert a.show(gates[0].id)["state"] == "cancelled"
    assert "needs 3 cards" in front.call("submit", "--gpus", 3, "true", status=1).stderr


def test_a_job_runs_as_its_host_and_not_as_its_submitters(cluster):
    a, _ = cluster.join("a"), cluster.join("b", 1)
    (a.path("/home/only-on-a")).write_text("")
    job = a.submit(*ON_B, "sh", "-c", 'hostname; ls /home; echo "$WORD"; gpulot run -- hostname',
                   env={"WORD": "caf\udce9 'x'"})
    a.call("wait", job)
    out = a.call("logs", job, text=False).stdout
    assert out.startswith(b"b\nsite\ncaf\xe9 'x'\n") and out.endswith(b"\nb\n")


def test_every_verb_works_from_another_host(cluster):
    a, b = cluster.join("a", 0), cluster.join("b", 1)
    first = occupy(a, "--name", "it's; DROP TABLE jobs --", code=3)
    held = a.submit("--after-any", first.id, "true")
    a.call("hold", held)
    assert b.state(held) == "held"
    array = a.submit("--array", "1-3", "--max-running", 1, "sh", "-c", "exit $GPULOT_ARRAY_INDEX")
    first.open()
    assert "exited with status 3" in a.call("wait", first.id, status=1).stderr
    assert b.show(first.id)["name"] == "it's; DROP TABLE jobs --"
    b.call("release", held)
    a.call("wait", "--all", status=1)
    assert [b.show(f"{array}.{n}")["exit_code"] for n in (1, 2, 3)] == [1, 2, 3]
    assert b.state(held) == "done"
    again = b.call("retry", "--failed", array).stdout.strip()
    a.call("wait", again, status=1)
    assert a.show(again)["members"] == {"failed": 3}
    assert "HOME=/home" in b.call("show", "--env", held).stdout.splitlines()
    assert a.json("usage", "--by", "model")["usage"][0]["model"] == "NVIDIA RTX A5000"
    assert a.json("submit", "--dry-run")["gpus"][0]["host"] == "b"
    assert b.json("run", "--dry-run")["gpus"][0]["host"] == "b"
    assert "starts on this host" in a.call("run", "--dry-run", status=125).stderr
    busy = occupy(a)
    assert "no room" in a.call("submit", "--no-wait", "true", status=1).stderr
    b.call("cancel", "--all")
    assert a.await_state(busy.id, "cancelled")


def test_logs_cross_in_chunks_and_can_be_followed(cluster):
    a, b = cluster.join("a", 0), cluster.join("b", 1)
    gate = Gate(cluster.lab, before="seq 300000", after="echo last")
    job = a.submit(*gate.command)
    follower = a.start("logs", "-f", "--tail", 1, job)
    gate.started()
    assert a.call("logs", job).stdout.split() == [str(n) for n in range(1, 300001)]
    assert a.call("logs", "--tail", 2, job).stdout == "299999\n300000\n"
    gate.open()
    assert follower.communicate()[0].endswith("300000\nlast\n")
    assert b.call("logs", "--tail", 1, job).stdout == "last\n"
    chosen = a.submit("--output", "/home/out", "echo", "mine")
    a.call("wait", chosen)
    assert a.call("logs", chosen).stdout == "mine\n" and not a.path("/home/out").exists()


def test_a_slow_follower_gets_the_lines_written_while_it_was_copying(cluster):
    a, _ = cluster.join("a", 0), cluster.join("b", 1)
    gate = Gate(cluster.lab, before="seq 300000", after="echo last")
    job = a.submit(*gate.command)
    gate.started()
    until(lambda: a.call("logs", "--tail", 1, job).stdout == "300000\n")
    follower = a.start("logs", "-f", job)
    assert follower.stdout.readline() == "1\n"
    gate.open()
    a.call("wait", job)
    assert follower.stdout.read().endswith("300000\nlast\n")


def test_a_foreground_job_starts_on_the_callers_host(cluster):
    a, b, front = cluster.join("a", 1), cluster.join("b", 1), cluster.join("front", 0)
    assert [host.call("run", "hostname").stdout for host in (a, b)] == ["a\n", "b\n"]
    assert front.call("run", "--gpus", 0, "sh", "-c", "exit 7", status=7)
    assert "starts on this host" in front.refusal()
    busy = occupy(a, *ON_B)
    b.call("run", "--no-wait", "true", status=75)
    waiter, leaver = b.start("run", "hostname"), b.start("run", "true")
    read_until(waiter.stderr, f"held by job {busy.id}")
    job = read_until(leaver.stderr, " is waiting").split()[-3]
    leaver.send_signal(signal.SIGKILL)
    a.await_state(job, "cancelled")
    busy.open()
    assert waiter.communicate()[0] == "b\n" and waiter.returncode == 0


def test_a_suspended_run_does_not_hold_up_the_queue(cluster):
    a = cluster.join("a", 1)
    busy = occupy(a)
    waiter = a.start("run", "echo", "ran")
    read_until(waiter.stderr, "is waiting")
    waiter.send_signal(signal.SIGSTOP)
    behind = a.submit("true")
    busy.open()
    a.call("wait", behind)
    waiter.send_signal(signal.SIGCONT)
    assert waiter.communicate()[0] == "ran\n"


def test_a_callers_mask_binds_the_job(cluster):
    a, b = cluster.join("a"), cluster.join("b")
    gate = Gate(cluster.lab)
    said = b.call("submit", *gate.command, env={"CUDA_VISIBLE_DEVICES": "1"}).stderr
    assert "keeps this request to GPU 1" in said
    assert b.indexes(gate.started().uuids) == [1]
    assert a.json("status")["running"] == 1


def test_labels_choose_hosts(cluster):
    a = cluster.join("a", config="node: {labels: {rack: r1}}")
    b = cluster.join("b", cards(1, name="NVIDIA L40S"), config="node: {labels: {rack: r2}}")
    cluster.join("cpu", 0, config="node: {labels: {disk: fast}}")

    def host_of(*flags):
        job = a.submit(*flags, "true")
        a.call("wait", job)
        return a.show(job)["hosts"]

    assert host_of("--where", "label.rack = r2") == ["b"]
    assert host_of("--prefer", "label.rack = r1") == ["a"]
    assert host_of("--where", "label.nvidia.com/gpu.product regexp L40S") == ["b"]
    assert host_of("--gpus", 0, "--where", "label.disk = fast") == ["cpu"]
    refusal = a.call("submit", "--gpus", 0, "--where", "label.rack = r9", "true", status=1).stderr
    assert "b fails 'label.rack = r9': its label.rack is r2" in refusal
    b.configure("node: {labels: {rack: r9}}")
    until(lambda: a.nodes()["b"]["labels"]["rack"] == "r9")
    assert "rack=r9" in a.call("nodes").stdout


def test_any_host_drains_any_other(cluster):
    a, b = cluster.join("a", 0), cluster.join("b")
    a.call("drain", "--reason", "new fan", "b:0")
    assert b.json("gpus")["gpus"][0]["health"] == "drained"
    assert b.indexes(occupy(a).uuids) == [1]
    a.call("resume", b.json("gpus")["gpus"][0]["uuid"])
    a.call("drain", "--reason", "upgrade", "b")
    assert a.nodes()["b"]["state"] == "drained"
    jobs = [a.submit("true"), a.submit("--gpus", 0, *ON_B, "true")]
    for job in jobs:
        assert "b is drained: upgrade (root)" in a.show(job)["reason"]
    b.call("resume")
    a.call("wait", *jobs)
    assert "no host named 'c'" in a.call("drain", "c:0", status=1).stderr

    b.call("daemon", "stop")
    until(lambda: a.nodes()["b"]["state"] == "silent")
    a.call("drain", "--reason", "while off", "b")
    b.start_daemon()
    until(lambda: b.json("status")["drain_reason"] == "while off (root)")
    a.call("drain", "b")
    assert a.state(a.submit("--gpus", 0, *ON_B, "true")) == "queued"
    assert "no host of the cluster" in a.call("drain", "zz", status=1).stderr
    a.call("resume", "b")
    a.call("wait", a.submit("true"))


def test_an_outsider_that_the_head_has_not_heard_of_keeps_its_card(cluster):
    a, b = cluster.join("a", 0), cluster.join("b", 1)
    outsider = {"pid": os.getpid(), "name": "python", "memory_mib": 9000}
    b.edit(lambda machine: machine["gpus"][0].update(processes=[outsider]))
    assert "no room" in b.call("run", "--no-wait", "true", status=75).stderr
    gate = enqueue(a)
    until(lambda: "9000 MiB" in (a.show(gate.id)["reason"] or ""))
    assert not gate.starts()
    b.edit(lambda machine: machine["gpus"][0].update(processes=[]))
    gate.started()


def test_the_hook_hears_of_a_job_once(cluster):
    heard = cluster.lab.path / "heard"
    config = f"hook: {{command: [sh, -c, 'cat >> {heard}']}}"
    a, _ = cluster.join("a", 0, config=config), cluster.join("b", 1, config=config)
    jobs = [a.submit("true"), a.submit("false")]
    until(lambda: heard.exists() and heard.read_text().count("\n") >= 2)
    events = [json.loads(line) for line in heard.read_text().splitlines()]
    assert [(event["id"], event["state"], event["host"]) for event in events] == [
        (jobs[0], "done", "b"), (jobs[1], "failed", "b")]


def test_the_queue_is_in_the_metrics_once(cluster):
    a, b = (cluster.join(name, 1, config="metrics: {port: 9400}") for name in "ab")

    def metrics(host):
        page = host.space.shell("/usr/bin/python3 -c 'import urllib.request as r; print(r.urlopen("
                                '"http://127.0.0.1:9400/metrics").read().decode())\'')
        return [line for line in page.splitlines() if line.startswith(
            ("gpulot_jobs_waiting", "gpulot_jobs_running", "gpulot_cluster"))]

    occupy(a), occupy(a), enqueue(b)
    own = ['gpulot_jobs_running{user="root"} 1', "gpulot_cluster_linked 1"]
    until(lambda: set(metrics(a)) == {*own, 'gpulot_jobs_waiting{user="root"} 1'})
    assert set(metrics(b)) == set(own)
    cluster.postgres.stop()
    until(lambda: set(metrics(a)) == {own[0], "gpulot_cluster_linked 0"})


def test_the_doctor_looks_at_the_cluster(cluster):
    a, b = cluster.join("a"), cluster.join("b")

    def finding():
        return next((found["level"], found["message"]) for found in
                    a.json("doctor", status=None)["findings"] if found["check"] == "cluster")

    assert finding()[0] == "ok"
    b.call("daemon", "stop")
    until(lambda: finding() == ("warning", "1 of the cluster's hosts cannot be heard"))
    cluster.postgres.stop()
    level, message = finding()
    assert level == "error" and "database" in message


def test_any_host_releases_any_others_driver(cluster):
    a, b = cluster.join("a", 0), cluster.join("b")
    a.call("drain", "--release", "b")
    assert a.nodes()["b"]["driver"]["state"] == "released"
    job = a.submit("--gpus", 2, "true")
    a.call("resume", "b")
    a.call("wait", job)

    b.call("daemon", "stop")
    until(lambda: a.nodes()["b"]["state"] == "silent")
    assert "cannot be reached" in a.call("drain", "--release", "b", status=1).stderr


def test_the_controller_goes_by_each_hosts_verdicts(cluster):
    a, b = cluster.join("a", 0), cluster.join("b")
    b.edit_card(0, compute_capability="9.0", fabric="in_progress")
    b.edit_card(1, memory_mib=24564, memory_reserved_mib=564, compute_mode="exclusive_process",
                processes=[{"pid": 1900001, "name": "nvidia-cuda-mps-server"}])
    b.call("gpus")
    until(lambda: a.nodes()["b"]["gpus"][1]["mps"])
    job = a.submit("--gpus", 2, "true")
    assert "fabric" in a.show(job)["reason"]
    share = a.submit("--share", "50%", "sh", "-c", "test $GPULOT_SHARE_MIB = 12000")
    b.edit_card(0, fabric="healthy", compute_mode="prohibited")
    a.call("wait", share)
    b.edit_card(0, compute_mode="default")
    b.call("gpus")
    a.call("wait", job)
