"""The recipes of docs/getting-started.md, with real PyTorch, Jupyter and Snakemake."""
import json
import re
import shutil
import socket
import subprocess
import urllib.request

import pytest
from test_nvml_peers import peer

from harness import ROOT, cards, state_of, until

RANK = """
import os, torch, torch.distributed as dist
dist.init_process_group("gloo")
total = torch.ones(1)
dist.all_reduce(total)
os.write(1, f"sum {int(total)} on {os.environ['CUDA_VISIBLE_DEVICES']}\\n".encode())
dist.destroy_process_group()
"""
SNAKEFILE = """
rule all:
    input: "a.txt", "b.txt"

rule fit:
    output: "{name}.txt"
    resources: gpus=2
    shell: "echo $CUDA_VISIBLE_DEVICES > {output}"
"""


@pytest.fixture
def host(lab):
    host = lab.host(cards(2))
    host.env["PATH"] = f"{host.build / 'bin'}:{peer('bin/python').parent}:/usr/bin:/bin"
    shutil.copy(ROOT / "examples/train.py", host.home)
    return host


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def loss_of(host, job):
    host.call("wait", job)
    return re.findall(r"^loss .*", host.call("logs", job).stdout, re.M)


def first_steps(host, job):
    return [int(step) for step in re.findall(r"from step (\d+)", host.call("logs", job).stdout)]


@pytest.mark.timeout(300)
def test_a_training_resumes_after_each_time_limit_and_reaches_the_same_loss(host):
    unbroken = loss_of(host, host.submit("--cpus", 1, "python", "train.py"))
    job = host.submit("--cpus", 1, "--time", "1h", "--signal", "USR1@30m", "--retries", 9,
                      "--retry-on", "timeout", "--", "python", "train.py", "--step-seconds", 0.1)
    # PyTorch takes any time to load, so the limit is brought near only once the steps have begun.
    for attempt in (1, 2):
        until(lambda: len(first_steps(host, job)) == attempt, pause_s=0.1)
        until(lambda: state_of(host.show(job)["pid"]) == "S", "its first step")
        between = host.submit("--gpus", 2, "--priority", 1, "sleep", "infinity")
        host.call("update", job, "--time", "30m1s")
        host.await_state(between, "running")
        host.call("update", job, "--time", "1h")
        host.call("cancel", between)
    assert loss_of(host, job) == unbroken != []
    steps = first_steps(host, job)
    assert len(steps) == 3 and steps == sorted(set(steps))
    # It exits with a failure at the warning, so no attempt reaches the limit itself.
    assert host.call("logs", job).stdout.count("saved at step") == 2
    assert [attempt["state"] for attempt in host.show(job)["attempts"]] == [
        "failed", "failed", "done"]


@pytest.mark.timeout(300)
def test_a_training_that_is_preempted_reaches_the_same_loss(host):
    unbroken = loss_of(host, host.submit("--cpus", 1, "python", "train.py"))
    job = host.submit("--cpus", 1, "--preemptible", "--signal", "USR1", "--",
                      "sh", "-c", "python train.py --step-seconds 0.05 | cat")
    for attempt in (1, 2):
        until(lambda: len(first_steps(host, job)) == attempt)
        host.call("run", "--gpus", 2, "true")
    assert loss_of(host, job) == unbroken != []
    assert first_steps(host, job)[-1] > 0 and host.show(job)["attempt"] == 3


def test_a_sweep(host):
    job = host.submit("--grid", "lr=0.1,0.01", "--name", "fit-{lr}", "--share", "10G", "--",
                      "python", "train.py", "--lr", "{lr}")
    assert len(set(loss_of(host, job))) == 2
    assert host.call("logs", "--tail", 1, job).stdout.splitlines()[::2] == [
        f"==> job {job}.1: lr=0.1 <==", f"==> job {job}.2: lr=0.01 <=="]


def test_cpus_bound_pytorchs_threads(host):
    assert host.call("run", "--cpus", 1, "python", "-c",
                     "import torch; print(torch.get_num_threads())").stdout == "1\n"


def test_torchrun(host):
    (host.home / "rank.py").write_text(RANK)
    job = host.submit("--gpus", 2, "--", "torchrun", "--nproc-per-node", 2, "--master-addr",
                      "127.0.0.1", "--master-port", free_port(), "rank.py",
                      env={"GLOO_SOCKET_IFNAME": "lo"})
    host.call("wait", job)
    assert host.call("logs", job).stdout.count("sum 2 on 0,1") == 2


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_notebook_and_its_kernel_are_the_job(host):
    port = free_port()
    job = host.submit("--share", "8G", "--time", "8h", "--name", "notebook", "--", "jupyter",
                      "server", "--no-browser", "--allow-root", "--ip", "127.0.0.1", "--port", port)
    token = until(lambda: re.search(r"token=(\w{20,})", host.call("logs", job).stdout))[1]
    # Jupyter prints its address before it listens there.
    until(lambda: is_listening(port))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{port}/api/kernels?token={token}", b"{}") as reply:
        kernel = json.load(reply)["id"]

    def kernels():
        return subprocess.run(["pgrep", "-f", kernel], stdout=subprocess.PIPE,
                              text=True).stdout.split()

    with open(f"/proc/{until(kernels)[0]}/environ", "rb") as environment:
        assert b"GPULOT_SHARE_MIB=8192" in environment.read()
    host.call("cancel", job)
    host.call("wait", job, status=1)
    assert kernels() == []


def test_snakemake(host):
    (host.home / "Snakefile").write_text(SNAKEFILE)
    host.call("--jobs", 8, "--default-resources", "gpus=0", "--cluster",
              "gpulot submit --gpus {resources.gpus} --cpus {threads} --name {rule}",
              "--cluster-cancel", "gpulot cancel", program="/usr/bin/snakemake")
    assert [(host.home / name).read_text() for name in ("a.txt", "b.txt")] == ["0,1\n"] * 2
    assert [job["name"] for job in host.json("jobs", "--all")["jobs"]] == ["fit"] * 2
