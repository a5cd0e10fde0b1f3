"""gpulot's Slurm commands under unmodified submitit, dask-jobqueue, Parsl and PyTorch.

Only the cards are simulated. The clients have network namespaces with no way out.
"""
import json

from clusters import Cluster
from harness import cards
from slurm import Slurm, node
from test_nvml_peers import peer
from test_pbs_peers import run_client

SUBMITIT = """
import json, os, pathlib, subprocess, time
import submitit

def square(n):
    return n * n, submitit.JobEnvironment().array_task_id, os.environ["CUDA_VISIBLE_DEVICES"]

class Training(submitit.helpers.Checkpointable):
    steps = 0

    def __call__(self):
        self.steps += 1
        if self.steps == 1:
            pathlib.Path("started").touch()
            time.sleep(600)
        return self.steps, os.environ["SLURM_RESTART_COUNT"]

executor = submitit.AutoExecutor(folder="logs")
executor.update_parameters(timeout_min=5, gpus_per_node=1, slurm_partition="dev")
assert executor.cluster == "slurm"
members = executor.map_array(square, range(4))
squares = [member.result() for member in members]

job = executor.submit(Training())
while not os.path.exists("started"):
    time.sleep(0.05)
subprocess.run(["scancel", "--signal=USR2", job.job_id], check=True)
resumed = job.result()
job.watcher.update()
print(json.dumps([squares, resumed, [member.job_id for member in members]]))
"""

DASK = """
import json, os
from dask_jobqueue import SLURMCluster
from distributed import Client

cluster = SLURMCluster(
    cores=1, processes=1, memory="1GB", walltime="00:05:00", log_directory="logs", queue="gpu",
    job_extra_directives=["--gres=gpu:1"],
    worker_extra_args=["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"],
    scheduler_options={"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"})
with cluster, Client(cluster) as client:
    cluster.scale(jobs=2)
    client.wait_for_workers(2, timeout=50)
    total = client.submit(sum, client.map(lambda n: n * n, range(10))).result()
    seen = client.run(lambda: [os.environ["SLURM_JOB_ID"], os.environ["CUDA_VISIBLE_DEVICES"]])
    # A third has no card, so only scancel can end it.
    cluster.scale(jobs=3)
    cluster.sync(cluster._correct_state)
print(json.dumps([total, sorted(seen.values())]))
"""

PARSL = """
import json
import parsl
from parsl.executors import HighThroughputExecutor
from parsl.launchers import SrunLauncher
from parsl.providers import SlurmProvider

@parsl.python_app
def square(n):
    import os
    return n * n, os.environ["SLURM_JOB_ID"], os.environ["CUDA_VISIBLE_DEVICES"]

provider = SlurmProvider(partition="gpu", account="lab", launcher=SrunLauncher(), max_blocks=1,
                         scheduler_options="#SBATCH --gpus-per-node=2")
executor = HighThroughputExecutor(provider=provider, address="127.0.0.1", max_workers_per_node=1)
with parsl.load(parsl.Config(executors=[executor], usage_tracking=0)):
    results = [future.result(timeout=50) for future in [square(n) for n in range(10)]]
    states = [status.state.name for status in provider.status(list(provider.resources))]
print(json.dumps([sum(result[0] for result in results), results[0][1:], states]))
"""

TRAINING = """
import json, os, pathlib, socket, sys
import torch, torch.distributed

rank = int(os.environ["SLURM_PROCID"])
torch.distributed.init_process_group("gloo", rank=rank, world_size=int(os.environ["SLURM_NTASKS"]))
seen = [None] * torch.distributed.get_world_size()
own = [socket.gethostname(), os.environ["CUDA_VISIBLE_DEVICES"]]
torch.distributed.all_gather_object(seen, own)
if rank == 0:
    pathlib.Path(sys.argv[1]).write_text(json.dumps(seen))
torch.distributed.destroy_process_group()
"""


def test_submitit(lab):
    (squares, resumed, ids), states = run_client(Slurm(lab.host(cards(2))), SUBMITIT)
    assert ids == ["1_0", "1_1", "1_2", "1_3"]
    assert [member[:2] for member in squares] == [[n * n, str(n)] for n in range(4)]
    assert {member[2] for member in squares} == {"0", "1"}
    assert resumed == [2, "1"] and set(states) == {"done"}


def test_dask_jobqueue(lab):
    slurm = Slurm(lab.host(cards(2)))
    (total, workers), states = run_client(slurm, DASK)
    assert total == 285
    assert [job for job, _ in workers] == ["1", "2"]
    assert sorted(mask for _, mask in workers) == ["0", "1"]
    assert len(states) == 3 and states[2] == "cancelled" and set(states) <= {"cancelled", "done"}
    assert (slurm.home / "logs" / "dask-worker-1.err").read_text()


def test_parsl(lab):
    assert run_client(Slurm(lab.host(cards(2))), PARSL) == \
        ([285, ["1", "0,1"], ["RUNNING"]], ["cancelled"])


def test_pytorch_on_two_hosts(lab):
    cluster = Cluster(lab)
    hosts = [cluster.join(name, node(name, 2)) for name in "ab"]
    cluster.name_hosts()
    (lab.path / "train.py").write_text(TRAINING)
    Slurm(hosts[0]).output(f"""#SBATCH --nodes=2 --ntasks-per-node=2 --gpus-per-task=1
export MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1) MASTER_PORT=29500
srun {peer("bin/python")} {lab.path}/train.py {lab.path}/seen""")
    assert json.loads((lab.path / "seen").read_text()) == \
        [["a", "0"], ["a", "1"], ["b", "0"], ["b", "1"]]
