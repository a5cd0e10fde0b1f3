"""Slurm's commands on two hosts, and between users."""
import os
import pty

import pytest

from harness import alive, until
from slurm import Slurm, node
from workloads import read_until

USERS = {"first": 54321, "second": 54322}


@pytest.fixture
def hosts(cluster):
    joined = [cluster.join(name, node(name, 2), system=True, accounts=USERS) for name in "ab"]
    cluster.await_all_up()
    return joined


@pytest.fixture
def slurm(hosts):
    return Slurm(hosts[0].as_user(USERS["first"]))


def test_each_host_has_a_scratch_folder_of_the_same_name_until_the_end(hosts, slurm):
    one, other = slurm.output("srun sh -c 'touch $TMPDIR/$(hostname); echo $TMPDIR/*' | sort",
                              "-N2").split()
    assert (one[:-1], one[-2:], other[-2:]) == (other[:-1], "/a", "/b")
    until(lambda: not any(list(host.path("/var/tmp").glob("gpulot.*")) for host in hosts))


def test_tasks_get_signals_and_end_with_their_step_on_each_host(slurm):
    got = slurm.lab.fresh("got")
    job = slurm.gate("-N2", "--gres=gpu:1", through="srun",
                     before=f"trap 'hostname >> {got}' USR1").started(2)
    assert sorted(uuids[0][-1] for _, _, uuids in job.starts()) == ["a", "b"]
    slurm.call("scancel", "-s", "USR1", job.id)
    until(lambda: got.exists() and sorted(got.read_text().split()) == ["a", "b"])
    slurm.call("scancel", f"{job.id}.0")
    assert slurm.finish(job.id)["state"] == "failed"
    assert not [pid for pid, _, _ in job.starts() if alive(pid)]


def test_steps_that_start_from_different_hosts_do_not_share_a_card(hosts, slurm):
    step = "srun -N1 -n1 -w a --exact --gpus=1"
    job = slurm.gate("-N2", "--ntasks-per-node=2", "--gres=gpu:2", through=step).started()
    on_b = Slurm(hosts[1].as_user(USERS["first"]))
    seen = on_b.out("srun", "--jobid", job.id, *step.split()[1:], "sh", "-c",
                    "cat; echo $(hostname) $SLURM_STEP_ID $SLURM_STEP_GPUS; exit 3", input="in ",
                    status=3)
    assert seen == "in a 1 1"


def test_a_shell_on_another_host_has_a_terminal(slurm):
    ours, theirs = pty.openpty()
    slurm.lab.undo.append(lambda: os.close(ours))
    srun = slurm.host.start("-c", "srun", "-w", "b", "--gres=gpu:2", "--pty", "bash", "--norc",
                            program="/usr/bin/setsid", stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    read_until(ours, "$ ")
    assert slurm.out("squeue", "-h", "-o", "%D %N") == "1 b"
    os.write(ours, b"test -t 1 && sh -c 'echo $(hostname):$CUDA_VISIBLE_DEVICES; exec sleep 600'\r")
    read_until(ours, "b:0,1")
    os.write(ours, b"\x03")
    read_until(ours, "$ ")
    os.write(ours, b"exit 7\r")
    assert srun.wait(60) == 7


def test_another_user_can_neither_change_a_job_nor_read_its_paths(hosts, slurm):
    running = slurm.gate("-w", "a").started()
    held = slurm.sbatch("true", "-H", "-o", "/home/secret.out")
    other = Slurm(hosts[0].as_user(USERS["second"]))
    for words in [f"scancel {held}", f"scancel -s KILL {running.id}", f"scontrol release {held}",
                  f"scontrol requeue {running.id}", f"scontrol update JobId={held} Gres=gpu:1",
                  f"scontrol update JobId={held} Name=x",
                  f"srun --jobid {running.id} --overlap true",
                  "scontrol update NodeName=b State=DRAIN Reason=x"]:
        assert other.call(*words.split(), status=None).returncode != 0, words
    assert "secret" in slurm.out("scontrol", "show", "job", held)
    assert "secret" not in other.out("scontrol", "show", "job", held)
    assert "secret" not in other.out("squeue", "-o", "%all")
    assert other.out("squeue", "-h", "-S", "i", "-o", "%u %T %j").splitlines() == [
        "first RUNNING sbatch", "first PENDING sbatch"]

    Slurm(hosts[0]).call("scontrol", "update", f"JobId={held}", "Gres=gpu:2", "ReqNodeList=a")
    slurm.call("scontrol", "release", held)
    assert slurm.finish(held)["state"] == "done"
    assert hosts[0].path("/home/secret.out").stat().st_uid == USERS["first"]
