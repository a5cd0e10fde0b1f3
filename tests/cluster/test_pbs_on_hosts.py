"""Torque's commands, on a cluster."""
import os
import re
import signal

import pytest

from harness import alive, cards, until
from torque import MARKS, Torque
from workloads import Gate


def lab_of(cluster, *names, **options):
    return [Torque(cluster.join(name, **options)) for name in names]


def sized(cpus, count, name="NVIDIA RTX A5000"):
    """A machine whose cards differ from those of any with another number of CPUs."""
    description = {**cards(count, name), "cpus": cpus}
    for gpu in description["gpus"]:
        gpu["uuid"] = f"{gpu['uuid'][:-4]}{cpus:04x}"
    return description


def gate_script(gate):
    """A gate as a file, for pbsdsh to run."""
    script, path = gate.command[-2:]
    file = gate.path.with_suffix(".sh")
    file.write_text(script.replace("$0", path))
    return f"sh {file}"


def nodes_of(pbs):
    blocks = pbs.call("pbsnodes", "-a").stdout.strip().split("\n\n")
    return {name: dict(line.strip().split(" = ", 1) for line in lines)
            for name, *lines in (block.splitlines() for block in blocks)}


def hosts_of(pbs, job):
    return [slot.split("/")[0] for slot in pbs.attributes(job)["exec_host"].split("+")]


def test_both_spellings_get_eight_cards_in_default_mode(cluster):
    hosts = [cluster.join(name, f"left-exclusive-{name}", system=True, accounts={"ann": 4001})
             for name in "ab"]
    pbs = Torque(hosts[1].as_user(4001))
    every_card = [f"{host}-gpu{index}" for host in "ab" for index in range(4)]
    assert [host.modes() for host in hosts] == [["exclusive_process"] * 4, ["exclusive_thread"] * 4]
    for resources in ["procs=8,gpus=1:shared", "nodes=2:ppn=4:gpus=4:shared"]:
        gate, out = Gate(cluster.lab), cluster.lab.fresh("out")
        job = pbs.qsub(f"#PBS -l {resources}\ncat $PBS_GPUFILE\npbsdsh -u id -un\n"
                       f"{gate_script(gate)}\n", "-o", out)
        gate.started()
        *lines, one, other = out.read_text().split()
        assert sorted(lines) == every_card and one == other == "ann"
        assert [host.modes() for host in hosts] == [["default"] * 4] * 2
        assert pbs.call("pbsnodes").stdout.count("gpu_mode=Default;gpu_state=Shared") == 8
        attributes = pbs.attributes(job)
        assert sorted(attributes["exec_gpus"].replace("/", "").split("+")) == every_card
        assert sorted(attributes["exec_host"].split("+")) == [
            f"{host}/{slot}" for host in "ab" for slot in range(4)]
        gate.open()
        assert pbs.finish(job) == 0 and len(gate.starts()) == 1
        # No driver will set exclusive_thread again, so b's cards get the mode that replaced it.
        assert [host.modes() for host in hosts] == [["exclusive_process"] * 4] * 2


def test_each_host_has_its_own_mask_and_only_the_first_sends_mail(cluster):
    mail = cluster.lab.fresh("mail")
    a, b = lab_of(cluster, "a", "b", config=f"pbs: {{mail_command: [sh, -c, 'cat >> {mail}']}}\n")
    for host, index in [(a.host, 0), (b.host, 1)]:
        gate = Gate(cluster.lab)
        host.submit(*gate.command, env={"CUDA_VISIBLE_DEVICES": str(index)})
        assert host.indexes(gate.started().uuids) == [index]
    out = a.output("sort $PBS_GPUFILE\n"
                   "pbsdsh sh -c 'echo $(hostname) $CUDA_VISIBLE_DEVICES' | sort",
                   "-l", "nodes=2:ppn=1:gpus=1", "-m", "be")
    assert out.splitlines() == ["a-gpu1", "b-gpu0", "a 1", "b 0"]
    assert mail.read_text().count("Subject: ") == 2


def test_pbsdsh_reaches_every_slot(cluster):
    a, b = lab_of(cluster, "a", "b")
    b.host.path("/home/only-on-b").mkdir()
    b.host.path("/home/.profile").write_text("export FROM_PROFILE=yes\n")
    out = a.output("""
        who='echo $(hostname) $HOSTNAME $PBS_NODENUM $PBS_VNODENUM $PBS_TASKNUM'
        pbsdsh sh -c "$who" | sort
        pbsdsh -s -o sh -c 'echo $PBS_VNODENUM' | xargs
        pbsdsh -c 3 hostname | sort | xargs; pbsdsh -s -u hostname | xargs
        pbsdsh -h a sh -c "$who"; pbsdsh -v -n 3 hostname
        pbsdsh -h a pbsdsh -h b hostname
        pbsdsh -h a sh -c 'cat $PBS_NODEFILE' | xargs
        export SET='a b'; unset KEPT
        pbsdsh -h a sh -c 'echo "$SET,$KEPT,$FROM_PROFILE" $(pwd)'; cd /var/tmp; pbsdsh -h a pwd
        pbsdsh -h a sh -c 'echo out; echo err > /dev/stderr; exit 4' >out 2>err; echo $?
        cat out err
        pbsdsh -h a sh -c 'kill -KILL $$' 2>/dev/null; echo $?
        pbsdsh -h a no-such-program 2>/dev/null; echo $?
        pbsdsh -h c true; echo $?
        pbsdsh -h a yes 2>/dev/null | head -1
        pbsdsh -h a sh -c 'sleep 600 & echo left one'
        """, "-l", "nodes=b:ppn=2+a:ppn=2", "-v", "KEPT=1", "-d", "/home/only-on-b")
    assert out.splitlines() == [
        "a a 1 2 4", "a a 1 3 5", "b b 0 0 2", "b b 0 1 3", "0 1 2 3", "a b b", "b a", "a a 1 2 4",
        "a", "pbsdsh: task 3 exit status 0", "b", "b b a a", "a b,,yes /home", "/var/tmp", "4",
        "out", "err", "pbsdsh: task 2 exit status 4", "137", "127",
        "pbsdsh: the job has no processor on c", "1", "y", "left one"]
    assert not a.host.processes("sleep", "600")


def test_tasks_and_their_output_outlast_the_database_and_both_daemons(cluster):
    a, b = lab_of(cluster, "a", "b")
    data, out, err = (cluster.lab.fresh(name) for name in ("data", "out", "err"))
    data.write_bytes(os.urandom(3 << 20))
    gate = Gate(cluster.lab, before=f"cat {data}", code=3,
                after=f"cat {data} {data}; echo finished >&2")
    job = a.qsub(f"pbsdsh -h b {gate_script(gate)}", "-l", "nodes=a+b", "-o", out, "-e", err)
    gate.started()
    until(lambda: out.stat().st_size)
    a.host.kill_daemon()
    b.host.kill_daemon()
    cluster.postgres.stop("immediate")
    gate.open()
    b.host.start_daemon()
    cluster.postgres.start()
    cluster.await_all_up()
    assert a.finish(job) == 3 and len(gate.starts()) == 1
    is_whole = out.read_bytes() == data.read_bytes() * 3
    assert is_whole
    assert err.read_text().count("finished\n") == 1


def test_a_task_ends_with_its_pbsdsh_or_its_job(cluster):
    a, b = lab_of(cluster, "a", "b")
    # A shell that is about to wait at a gate could miss its trap.
    gates = [Gate(cluster.lab, before="trap 'echo farewell; exit 0' TERM",
                  after="while :; do sleep 0.05; done") for _ in range(3)]
    for gate in gates:
        gate.open()
    out = cluster.lab.fresh("out")
    job = b.qsub("".join(f"pbsdsh -h b {gate_script(gate)}; echo $?\n" for gate in gates),
                 "-l", "nodes=a+b", "-o", out)
    for gate, number in zip(gates, [signal.SIGTERM, signal.SIGKILL]):
        gate.started()
        callers = a.host.processes("pbsdsh", str(gate.path.with_suffix(".sh")))
        (caller,) = [pid for pid in callers if os.getsid(pid) != pid]
        os.kill(caller, number)
        until(lambda: not alive(gate.pid))
    gates[2].started()
    until(lambda: sorted(out.read_text().split()) == ["137", "143", "farewell", "farewell"])
    b.call("qdel", job)
    assert a.finish(job) == 271 and not alive(gates[2].pid)

    gate = a.gate("-l", "nodes=a+b").started()
    (sister,) = until(lambda: b.host.processes("job"))
    os.kill(sister, signal.SIGKILL)
    assert a.finish(gate.id) == 265 and not alive(gate.pid)
    assert a.attributes(gate.id)["comment"].startswith("on b: ")


def test_an_interactive_job_spans_hosts(cluster):
    a, b = lab_of(cluster, "a", "b")
    done = b.call("qsub", "-v", f"{MARKS},WORD=given", "-I", "-l", "nodes=2:gpus=1", "-x",
                  "pbsdsh -s sh -c 'echo $(hostname) $WORD $PBS_ENVIRONMENT';"
                  "pbsdsh -h a pbsdsh -h b hostname; exit 5", status=5)
    assert done.stdout.splitlines()[-3:] == [
        "b given PBS_INTERACTIVE", "a given PBS_INTERACTIVE", "b"]
    assert a.finish("1000001.cluster") == 5


def test_jobs_have_one_name_and_obey_any_host(cluster):
    a = Torque(cluster.host("a"))
    assert a.finish(a.qsub("true")) == 0
    a.host.call("cluster", "init", cluster.url)
    a.host.call("cluster", "join", cluster.url)
    (b,) = lab_of(cluster, "b")

    gate = a.gate("-l", "nodes=b", "-N", "first", before="""
        trap 'echo signalled; heard=1' USR1; echo listening
        until [ "$heard" ]; do sleep 0.05; done""")
    out = b.host.path("/home/first.o1000001")
    until(lambda: out.exists() and out.read_text())
    assert gate.id == "1000001.cluster"
    attributes = b.attributes(gate.id)
    assert (attributes["Job_Owner"], attributes["Output_Path"]) == (
        "root@a", "b:/home/first.o1000001")
    a.call("qsig", "-s", "USR1", gate.id)
    gate.started()
    assert out.read_text() == "listening\nsignalled\n"
    assert not a.host.path("/home/first.o1000001").exists()
    assert "is not copied to a" in a.attempt(":", "-h", "-o", "a:/home/out").stderr

    array = b.qsub("exit $PBS_ARRAYID", "-t", "1-2", "-W", f"depend=afterok:{gate.id}")
    many = a.qsub("true", "-h", "-t", "1-600")
    assert array == "1000003[].cluster" and a.state(array) == "H"
    listed = [[line.split()[0] for line in pbs.call("qstat", "-t").stdout.splitlines()[2:]]
              for pbs in (a, b)]
    assert listed[0] == ["1.a", *listed[1]] and len(set(listed[1])) == len(listed[1]) == 604
    assert a.state("1.a") == "C" and b.call("qstat", "1.a", status=153)
    b.call("qdel", many)
    a.call("qhold", array)
    a.call("qalter", "-N", "renamed", "-l", "nodes=a", array)
    gate.open()
    assert b.finish(gate.id) == 0 and b.state(array) == "H"
    b.call("qrls", array)
    assert [a.finish(f"1000003[{n}].cluster") for n in (1, 2)] == [1, 2]
    assert a.host.path("/home/renamed.o1000003-2").exists()
    assert b.attributes(array)["Job_Owner"] == "root@b"


@pytest.fixture
def unlike(cluster):
    """Three hosts that differ in size, cards and properties."""
    shared = "pbs: {properties: {big: [fat]}}\n"
    return [Torque(cluster.join(name, description, shared + more)) for name, description, more in [
        ("small", sized(4, 1), ""),
        ("mid", sized(8, 2, "NVIDIA A100-SXM4-40GB"), "node: {labels: {fabric: ib}}\n"),
        ("big", sized(16, 2), "node: {labels: {fabric: ib}}\n")]]


def test_properties_and_placement_on_unlike_hosts(unlike):
    pbs = unlike[0]

    def placed(resources):
        job = pbs.qsub("true", "-l", resources)
        assert pbs.finish(job) == 0
        return hosts_of(pbs, job)

    assert placed("nodes=1:fat") == ["big"] and placed("nodes=localhost") == ["small"]
    assert placed("nodes=1:gpus=1:a100") == ["mid"]
    assert sorted(placed("nodes=2:ib")) == ["big", "mid"]
    assert placed("select=1:host=mid+1:host=small") == ["mid", "small"]
    assert len(set(placed("select=3:ncpus=1,place=scatter"))) == 3
    assert placed("select=1:ncpus=3+1:ncpus=1:ngpus=1+1:ncpus=6,place=pack") == ["big"] * 10
    assert "no one host has" in pbs.refusal("true", "-l", "select=1:ncpus=9+1:ncpus=8,place=pack")
    assert "no node is named 'thin'" in pbs.refusal("true", "-l", "nodes=1:thin")
    assert "'a100' or has that property as well" in pbs.refusal("true", "-l", "nodes=1:fat:a100")

    for request, taken in [(["-l", "nodes=2:ib", "-n"], {"mid", "big"}),
                           (["-l", "procs=10,naccesspolicy=singlejob"], {"small", "mid"}),
                           (["-l", "select=3,place=scatter:excl"], {"small", "mid", "big"})]:
        gate = pbs.gate(*request).started()
        assert set(hosts_of(pbs, gate.id)) == taken == {
            name for name, node in nodes_of(pbs).items() if node["state"] == "job-exclusive"}
        other = pbs.qsub("true", "-l", "nodes=mid")
        assert "CPU" in pbs.host.call("why", other.split(".")[0]).stdout
        gate.open()
        assert pbs.finish(other) == 0 == pbs.finish(gate.id)


def test_pbsnodes_lists_and_changes_every_host(unlike):
    small, _, big = unlike
    gate = small.gate("-l", "nodes=mid:ppn=2:gpus=1+small").started()
    nodes = nodes_of(small)
    assert {name: (node["state"], node["np"], node["gpus"], node.get("jobs"))
            for name, node in nodes.items()} == {
        "small": ("free", "4", "1", f"0/{gate.id}"), "big": ("free", "16", "2", None),
        "mid": ("free", "8", "2", f"0/{gate.id},1/{gate.id}")}
    assert nodes["big"]["properties"] == "fat,ib,nvidia_rtx_a5000"
    assert sorted(re.findall(r"gpu_state=(\w+)", nodes["mid"]["gpu_status"])) == [
        "Exclusive", "Unallocated"]
    assert small.call("pbsnodes", "-x", "mid", "big").stdout.count("<Node>") == 2

    small.call("pbsnodes", "-o", "mid", "big")
    small.call("pbsnodes", "-N", "new fans", "mid")
    small.call("pbsnodes", "-r", "big")
    assert big.call("pbsnodes", "-ln").stdout.split() == ["mid", "offline", "new", "fans", "(root)"]
    big.call("pbsnodes", "-c", "mid")
    assert big.call("pbsnodes", "-l").stdout == ""
    big.host.call("daemon", "stop")
    until(lambda: small.call("pbsnodes", "-l").stdout.split() == ["big", "down"])
    small.call("pbsnodes", "-o", "big")
    assert nodes_of(small)["big"]["state"] == "down,offline"
    assert sorted(small.call("pbsnodes", "-l", "up").stdout.split()[::2]) == ["mid", "small"]
    assert "Unknown node" in small.call("pbsnodes", "-o", "mid", "other", status=1).stderr
