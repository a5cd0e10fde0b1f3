"""Torque's commands under unmodified dask-jobqueue and Parsl, and modes as nvidia-ml-py reads them.

Only the cards are simulated. The clients have a network namespace with only a loopback address.
"""
import json

import pytest

from harness import cards, until
from test_nvml_peers import peer, pynvml
from torque import MARKS, Torque

DEFAULT, EXCLUSIVE_PROCESS = 0, 3

DASK = f"""
import json, os
from dask_jobqueue import PBSCluster
from distributed import Client

cluster = PBSCluster(
    cores=1, processes=1, memory="1GB", walltime="00:05:00", log_directory="logs",
    job_extra_directives=["-l ngpus=1", "-v {MARKS}"],
    worker_extra_args=["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"],
    scheduler_options={{"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}})
with cluster, Client(cluster) as client:
    cluster.scale(jobs=2)
    client.wait_for_workers(2, timeout=50)
    total = client.submit(sum, client.map(lambda n: n * n, range(10))).result()
    seen = client.run(lambda: [os.environ["PBS_JOBID"], os.environ["CUDA_VISIBLE_DEVICES"]])
    # A third has no card, so only qdel can end it.
    cluster.scale(jobs=3)
    cluster.sync(cluster._correct_state)
print(json.dumps([total, sorted(seen.values())]))
"""

PARSL = f"""
import json, os, sys
import parsl
from parsl.executors import HighThroughputExecutor
from parsl.launchers import SimpleLauncher
from parsl.providers import TorqueProvider

@parsl.python_app
def square(n):
    import os
    return n * n, os.environ["PBS_JOBID"], os.environ["CUDA_VISIBLE_DEVICES"]

provider = TorqueProvider(
    queue="gpu", account="lab", walltime="00:05:00", launcher=SimpleLauncher(), max_blocks=1,
    scheduler_options="#PBS -l gpus=2\\n#PBS -v {MARKS}",
    worker_init=f"export PATH={{os.path.dirname(sys.executable)}}:$PATH")
executor = HighThroughputExecutor(provider=provider, address="127.0.0.1", max_workers_per_node=1)
with parsl.load(parsl.Config(executors=[executor], usage_tracking=0)):
    results = [future.result(timeout=50) for future in [square(n) for n in range(10)]]
    states = [status.state.name for status in provider.status(list(provider.resources))]
print(json.dumps([sum(result[0] for result in results), results[0][1:], states]))
"""


@pytest.mark.parametrize("name", ["left-exclusive-a", "left-exclusive-b"])
@pytest.mark.parametrize("resources", ["procs=4,gpus=1:shared", "nodes=1:ppn=4:gpus=4:shared"])
def test_shared_is_default_mode_during_the_job_and_no_longer(lab, name, resources):
    pbs = Torque(lab.host(name))

    def modes():
        return pynvml(pbs.host, "[nvmlDeviceGetComputeMode(card) for card in cards]")

    before = modes()
    assert DEFAULT not in before
    gate = pbs.gate("-l", resources, before="cp $PBS_GPUFILE gpus").started()
    assert sorted((pbs.home / "gpus").read_text().splitlines()) == [f"box-gpu{i}" for i in range(4)]
    assert modes() == [DEFAULT] * 4
    gate.open()
    assert pbs.finish(gate.id) == 0
    # Exclusive-thread can no longer be set, so a card that had it gets the nearest.
    assert modes() == [EXCLUSIVE_PROCESS] * 4


def run_client(pbs, code):
    (pbs.home / "client.py").write_text(code)
    python = peer("bin/python")
    # The daemon is started from in there, and so are its jobs.
    out = pbs.host.call("--net", "sh", "-c", '/sbin/ip link set lo up && exec "$0" client.py',
                        python, program="/usr/bin/unshare",
                        env={"PATH": f"{pbs.host.env['PATH']}:{python.parent}"}).stdout
    until(lambda: pbs.host.json("jobs")["jobs"] == [], "the workers' end")
    return json.loads(out), [job["state"] for job in pbs.host.json("jobs", "--all")["jobs"]]


def test_dask_jobqueue(lab):
    pbs = Torque(lab.host(cards(2)))
    (total, workers), states = run_client(pbs, DASK)
    assert total == 285
    assert [job for job, _ in workers] == ["1.box", "2.box"]
    assert sorted(mask for _, mask in workers) == ["0", "1"]
    assert len(states) == 3 and states[2] == "cancelled" and set(states) <= {"cancelled", "done"}
    assert (pbs.home / "logs" / "dask-worker.e1").read_text()


def test_parsl(lab):
    assert run_client(Torque(lab.host(cards(2))), PARSL) == \
        ([285, ["1.box", "0,1"], ["RUNNING"]], ["cancelled"])
