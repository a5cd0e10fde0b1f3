"""The same scripts and commands on real Slurm and on gpulot, which must print the same.

docs/slurm.md lists the differences that the cases in slurm/ avoid. Only the cards are simulated.
"""
import concurrent.futures
import difflib
import pathlib
import re
import subprocess

import pytest

from clusters import Cluster
from harness import ROOT, Lab, cards

RIG = ROOT / "tests/rigs/slurm.sh"
FOLDER = pathlib.Path(__file__).parent / "slurm"
CASES = sorted(path.stem for path in FOLDER.glob("*.sh") if path.stem != "lib")


@pytest.fixture(scope="module")
def site():
    """The rig's folder, and the first host of a cluster of the same shape."""
    lab = Lab()
    rig = lab.fresh("slurm")
    try:
        subprocess.run([RIG, "up", rig, "lab"], env={"PATH": "/usr/sbin:/usr/bin", "GPUS": "4"},
                       check=True)
        cluster = Cluster(lab)
        hosts = []
        for name in ("n1", "n2"):
            machine = {**cards(4), "cpus": 8, "ram_mib": 16384}
            for gpu in machine["gpus"]:
                gpu["uuid"] = gpu["uuid"][:-1] + name[1]
            hosts.append(cluster.join(name, machine))
        yield rig, hosts[0]
    finally:
        subprocess.run([RIG, "down", rig], check=True)
        lab.close()


def normalised(text):
    """Job ids are numbered as they appear, and moments are left out, with no change of width."""
    text = re.sub(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d", "YYYY-MM-DDThh:mm:ss", text)
    numbers = {}
    return re.sub(r"100\d{4}", lambda id: numbers.setdefault(id[0], f"JOB{len(numbers):04}"), text)


@pytest.mark.parametrize("case", CASES)
def test_both_print_the_same(site, case):
    rig, host = site
    script = f". {FOLDER}/lib.sh; . {FOLDER}/{case}.sh"
    real_folder, our_folder = [host.lab.fresh("case") / "work" for _ in range(2)]
    real_folder.mkdir(parents=True)
    our_folder.mkdir(parents=True)
    commands = host.call("slurm", "path").stdout.strip()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        real = pool.submit(
            subprocess.run, [rig / "run", "timeout", "90", "bash", "-c", script], cwd=real_folder,
            env={"PATH": "/usr/bin:/bin", "HOME": str(real_folder)}, text=True,
            stdin=subprocess.DEVNULL, capture_output=True)
        ours = host.call("-c", script, program="/bin/bash", cwd=our_folder, status=None,
                         env={"PATH": f"{commands}:{host.env['PATH']}"})
    lines = [line for line in ours.stdout.splitlines() if ": simulating " not in line]
    expected = normalised(real.result().stdout).splitlines()
    difference = list(difflib.unified_diff(expected, normalised("\n".join(lines)).splitlines(),
                                           "Slurm", "gpulot", lineterm=""))
    assert not difference, "\n".join([*difference, ours.stderr, real.result().stderr])
    assert len(expected) > 20 and real.result().returncode != 124
