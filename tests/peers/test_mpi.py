"""Debian's Open MPI and MPICH, started with no flag, in jobs of both dialects on two hosts.

Only the cards are simulated. The hosts have no ssh server, and no route but to each other.
"""
import pathlib
import subprocess

import pytest

from clusters import Cluster
from harness import ENDED, Lab, alive, until
from slurm import Slurm, node
from system_daemon import STAND_INS, make_devices
from torque import Torque
from workloads import occupy

USERS = {"first": 54321, "second": 54322}
LAUNCHERS = {"openmpi": "mpirun.openmpi", "mpich": "mpiexec.mpich"}
HELD, FREE = {"a": "0,2", "b": "0,1"}, {"a": 1, "b": 2}
MINORS = sorted(STAND_INS)


def machine(name):
    description = node(name, len(MINORS))
    for gpu, minor in zip(description["gpus"], MINORS):
        gpu["minor"] = minor
    return description


@pytest.fixture(scope="module", params=["system daemons", "private daemons"])
def site(request):
    """A user's view of a, the first of two hosts, whose cards are in part another job's. Only a
    system daemon has several users, and confines its jobs."""
    lab = Lab()
    try:
        cluster, system = Cluster(lab), request.param == "system daemons"
        devices = make_devices(lab)
        hosts = [cluster.join(name, machine(name), f"device_folder: {devices}", system=system,
                              accounts=USERS, uid=None if system else USERS["first"])
                 for name in "ab"]
        cluster.name_hosts()
        for host in hosts:
            occupy(host.as_user(USERS["second" if system else "first"]), "--where",
                   f"host = {host.name}", "--pin", HELD[host.name])
        for kind in LAUNCHERS:
            subprocess.run([f"mpicc.{kind}", "-Wall", "-Werror", "-o", lab.path / kind,
                            pathlib.Path(__file__).with_name("mpi_rank.c")], check=True)
            (lab.path / kind).chmod(0o755)
        yield hosts[0].as_user(USERS["first"]), devices
    finally:
        lab.close()


def submit(host, dialect, script):
    """Two ranks and one card on each host. Returns the job's number and its output's path."""
    output = host.lab.fresh("output")
    if dialect == "slurm":
        job = Slurm(host).sbatch(script, "-N2", "--ntasks-per-node=2", "--gres=gpu:1", "-o", output)
    else:
        job = Torque(host).qsub(script, "-l", "nodes=2:ppn=2:gpus=1", "-j", "oe", "-o", output)
    return job.split(".")[0], output


def ranks_in(path):
    return sorted(line.split() for line in path.read_text().splitlines()) if path.exists() else []


def cards_seen(rank):
    """CUDA counts the cards whose device it can open, and the mask chooses among those."""
    _, _, _, mask, _, _, *reachable = rank
    return [MINORS.index(int(reachable[int(place)])) for place in mask.split(",")]


@pytest.mark.parametrize("dialect", ["slurm", "pbs"])
@pytest.mark.parametrize("kind", LAUNCHERS)
def test_ranks_see_only_their_host_s_cards_and_die_with_the_job(site, kind, dialect):
    a, devices = site
    lab = a.lab
    report = lab.fresh("ranks")
    job, output = submit(a, dialect, f"""export SEED=7
        {LAUNCHERS[kind]} {lab.path / kind} /dev/null {devices} || exit
        {LAUNCHERS[kind]} {lab.path / kind} {report} {devices} stay""")
    try:
        until(lambda: len(ranks_in(report)) == 4 or a.state(job) in ENDED)
        ranks = ranks_in(report)
        assert [rank[0] for rank in ranks] == ["a", "a", "b", "b"], output.read_text()
        for rank in ranks:
            host, _, size, _, uuids, seed, *reachable = rank
            assert (size, seed) == ("4", "7")
            assert cards_seen(rank) == [FREE[host]]
            assert uuids == machine(host)["gpus"][FREE[host]]["uuid"]
            assert list(map(int, reachable)) == ([MINORS[FREE[host]]] if a.system else MINORS)
    finally:
        a.call("cancel", job, status=None)
    a.await_state(job, "cancelled")
    assert not [pid for _, pid, *_ in ranks if alive(pid)]
