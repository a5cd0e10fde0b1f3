"""The manual's examples, run as they are written. The user's own programs are stand-ins.

What needs root, a database, a cluster, a browser or a download is left to the suites of those.
"""
import re
import shutil

import pytest

import amd
from harness import ROOT, until
from manual import blocks

OURS = re.compile(r"(\w+=\S+ |id=\$\()?(gpulot|gpulot-nomad|sbatch|squeue|srun|qsub)( (?!.*─)|$)|"
                  r"export PATH=")
NEEDS_MORE = re.compile(
    r"sudo|withdraw|mine\.xml|openb_|gpustat|--for |gpulot (cluster|web|doctor|submit --nodes)")
FILES = {"train.sh": "#!/bin/sh\n#SBATCH --gres=gpu:1\npython train.py\n",
         "train.pbs": "#!/bin/sh\n#PBS -V -l gpus=1\npython train.py\n",
         "sweep.txt": "python train.py\n",
         **dict.fromkeys("python torchrun jupyter nvidia-smi fit bench demo in-docker.sh".split(),
                         "#!/bin/sh\nwhile [ -e busy ]; do sleep 0.05; done\n")}
JOB_ID = re.compile(r"((?:gpulot (?:logs|why|exec|update|cancel|requeue|jobs)"
                    r"(?: --tail \d+| -\S+)*|--after) )\d+")
NOT_SETTINGS = re.compile(r"^(apiVersion|requests|resources|confine_logins):", re.M)


def commands(block):
    """Those that can be run here. In a block with prompts, the other lines are output."""
    lines = block.text.replace("\\\n", "").splitlines()
    if lines[0].startswith("$ "):
        lines = [line[2:] for line in lines if line.startswith("$ ")]
    return [line for line in lines if OURS.match(line) and not NEEDS_MORE.search(line)]


def each_block(wanted):
    return pytest.mark.parametrize("block", filter(wanted, blocks()), ids=lambda block: block.place)


def host_for(lab, block):
    """Eight cards, the user's files, and a job in the history."""
    if block.place.startswith("amd.md"):
        tree = amd.Tree(lab)
        for card in range(8):
            tree.add(gfx_target_version=90402, hive_id=1)
            for other in set(range(8)) - {card}:
                tree.write(f"{amd.NODES}/{card + 1}/io_links/{other + 1}/properties",
                           f"type 11\nnode_to {other + 1}")
        host = amd.host_of(lab, tree.config())
    else:
        host = lab.host("eight-h100")
    (host.home / "jobs").mkdir()
    for name, text in FILES.items():
        (host.home / name).write_text(text)
        (host.home / name).chmod(0o755)
        shutil.copy(host.home / name, host.home / "jobs")
    for folder in "machines", "PREFIX/share/gpulot/machines":
        shutil.copytree(ROOT / "machines", host.home / folder)
    host.env["PATH"] = f"{host.home}:{host.env['PATH']}"
    host.call("wait", host.submit("--time", "1h", "sleep", "0.01"))
    (host.home / "history.csv").write_text(host.call("jobs", "--all", "--csv").stdout)
    return host


def job_for(host, line):
    """A job of the kind that this command is for."""
    if re.search("why|update .* --gpus", line):
        return host.submit("--begin", "+1h", "--model", "H100", "true")
    if re.search("exec|update|cancel", line):
        job = host.submit("--time", "1h", "sleep", "600")
        host.await_state(job, "running")
        return job
    fails_once = ["--array", "1-1", "sh", "-c", "! mkdir tried"]
    job = host.submit(*fails_once if "--failed" in line else ["true"])
    host.call("wait", job, status=None)
    return job


def run(host, lines):
    return host.call("-ec", "\n".join(lines), program="/bin/bash").stdout


@each_block(lambda block: block.language == "sh" and block.text[:2] != "#!" and commands(block))
def test_commands(lab, block):
    host = host_for(lab, block)
    if 'update "$id"' in block.text:
        (host.home / "busy").touch()
    run(host, [JOB_ID.sub(lambda found: found[1] + job_for(host, line), line)
               for line in commands(block)])
    (host.home / "busy").unlink(missing_ok=True)

    def states():
        return {job["state"] for job in host.json("jobs", "--all")["jobs"]
                if job["name"] != "sleep"}

    until(lambda: not states() & {"running", "clearing"})
    assert states() <= {"done", "queued"}


@each_block(lambda block: block.text.startswith("$ GPULOT_SIMULATE="))
def test_what_a_simulated_machine_prints(lab, block):
    assert run(host_for(lab, block), commands(block)) == block.text.partition("\n")[2]


@each_block(lambda block: block.language == "sh" and block.text.startswith("#!"))
def test_batch_scripts(lab, block):
    host = host_for(lab, block)
    for name in "mpirun", "input.dat":
        shutil.copy(host.home / "python", host.home / name)
    (host.home / "example.sh").write_text(block.text)
    run(host, ["PATH=$(gpulot slurm path):$PATH", "sbatch --wait -e errors example.sh"])
    assert (host.home / "errors").read_text() == ""


@each_block(lambda block: block.language == "yaml" and not NOT_SETTINGS.search(block.text))
def test_settings(lab, block):
    host = lab.host("eight-h100", config=block.text)
    assert len(host.json("gpus")["gpus"]) == 8


@each_block(lambda block: block.place.startswith("simulator.md") and block.language == "json")
def test_machine_files(lab, block):
    assert len(lab.host(block.text.encode()).json("gpus")["gpus"]) == block.text.count('"uuid"')
