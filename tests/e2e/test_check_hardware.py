"""scripts/check-hardware, against stand-ins for nvidia-smi and the CUDA driver."""
import re
import shutil
import sys

import pytest

from capped import LIBRARY, driver_env
from drivers import build_cuda, simulator_env
from harness import BUILD, ROOT, cards, until

SLICE = "MIG-aaaaaaaa-1111-2222-3333-444444444444"
NVIDIA_SMI = """#!/bin/sh
case $1 in
    -q) answer=xml ;;
    -L) answer=list ;;
    topo) answer=topo ;;
    --query-gpu=uuid,compute_cap) answer=capabilities ;;
    *) exit 2 ;;
esac
exec cat "$(dirname "$0")/$answer"
"""
SLICE_XML = """<mig_mode><current_mig>Enabled</current_mig></mig_mode><mig_devices><mig_device>
<index>0</index><gpu_instance_id>1</gpu_instance_id><compute_instance_id>0</compute_instance_id>
<fb_memory_usage><total>6144 MiB</total></fb_memory_usage></mig_device></mig_devices>"""


class Bench:
    """Two bridged cards and a split one, with every program in one folder of copies."""

    def __init__(self, lab):
        description = cards(3, numa_node=0)
        gpus = description["gpus"]
        gpus[0]["nvlink"] = [1, 1]
        gpus[2].update(numa_node=1, mig=[{"profile": "1g.6gb", "uuid": SLICE}])
        self.uuids = [gpu["uuid"] for gpu in gpus]
        self.host = lab.host(description)
        self.copies = lab.fresh("copies")
        shutil.copytree(BUILD / "bin", self.copies)
        shutil.copy(BUILD / "lib" / "libnvidia-ml.so.1", self.copies)
        shutil.copy(LIBRARY, self.copies)
        shutil.copy(ROOT / "scripts" / "check-hardware", self.copies)

        self.tools = build_cuda(lab.fresh("tools"))
        shutil.copy(ROOT / "tests" / "e2e" / "stand_ins" / "torch.py", self.tools)
        self.simulator = simulator_env(self.host)
        self.simulator["LD_LIBRARY_PATH"] = f"{self.tools}:{self.copies}"
        self.result = self.host.home / "gpulot-hardware.txt"
        (self.tools / "nvidia-smi").write_text(NVIDIA_SMI)
        (self.tools / "nvidia-smi").chmod(0o755)
        self.answers = {
            "xml": "<nvidia_smi_log><driver_version>580.65.06</driver_version>"
                   "<cuda_version>13.0</cuda_version>" + "".join(
                       f"<gpu id='{gpu['pci_bus_id']}'><product_name>{gpu['name']}</product_name>"
                       f"<uuid>{gpu['uuid']}</uuid><minor_number>{gpu['minor']}</minor_number>"
                       "<fb_memory_usage><total>24564 MiB</total></fb_memory_usage>"
                       f"<compute_mode>Default</compute_mode>{SLICE_XML * ('mig' in gpu)}</gpu>"
                       for gpu in gpus) + "</nvidia_smi_log>",
            "list": f"GPU 2: A (UUID: {self.uuids[2]})\n  MIG 1g.6gb Device  0: (UUID: {SLICE})\n",
            "topo": "\t\x1b[4mGPU0\tGPU1\tGPU2\tCPU Affinity\x1b[0m\nGPU0\t X \tNV2\tSYS\t0-7\n"
                    "GPU1\tNV2\t X \tSYS\t0-7\nGPU2\tSYS\tSYS\t X \t8-15\n",
            "capabilities": "".join(f"{uuid}, 8.6\n" for uuid in self.uuids),
        }

    def check(self, status, **env):
        for name, answer in self.answers.items():
            (self.tools / name).write_text(answer)
        return self.host.call(self.copies / "check-hardware", program=sys.executable, status=status,
                              env={**driver_env(self.tools), **self.simulator,
                                   "PATH": f"{self.tools}:/usr/bin:/bin",
                                   "PYTHONPATH": f"{self.tools}:{ROOT / 'tests'}",
                                   "STAND_IN_CARDS": ",".join(self.uuids),
                                   "STAND_IN_TORCH_CUDA": "", **env})

    def failures(self, **env):
        lines = self.check(1, **env).stdout.splitlines()
        return [line for line in lines if line.startswith("FAIL")]


@pytest.fixture
def bench(lab):
    return Bench(lab)


def test_agreement_passes_and_leaves_nothing(lab, bench):
    out = bench.check(0, STAND_IN_TORCH_CUDA="13.0").stdout
    assert "0 failed, 0 skipped" in out and "says nothing about real hardware" in out
    for part in ["card 1 minor: 1", "a job on every card sees", "a job on slice 0 of card 2 sees",
                 "gpulot run -- true: median", "the cap under PyTorch, expandable_segments"]:
        assert f"ok    {part}" in out
    until(lambda: not lab.processes())
    assert list(bench.host.home.iterdir()) == [bench.result]
    saved = bench.result.read_text()
    assert saved.startswith(out) and bench.answers["xml"] in saved and '"memory_mib"' in saved


def test_each_call_that_the_probe_makes_is_timed(bench):
    bench.host.edit(lambda m: m.update(latency_us={"process_list": 3000}))
    times = dict(re.findall(r"^time  (\w+): (.*)$", bench.check(0).stdout, re.M))
    assert int(times["nvmlDeviceGetComputeRunningProcesses_v3"].split()[1]) >= 3000
    assert times["nvmlDeviceGetMemoryInfo_v2"].endswith("of 60; status 0")
    assert all(words.startswith("median") for words in times.values())

    def unversioned(names):
        return {re.sub(r"(_v\d|V)$", "", name) for name in names}

    used = re.findall(r'"(nvml\w+)"', (ROOT / "src" / "probe" / "library.c").read_text())
    assert unversioned(used) - unversioned(times) == {"nvmlDeviceSetComputeMode"}


def test_each_field_that_differs_fails(bench):
    for answer, old, new in [("xml", "<minor_number>1", "<minor_number>4"),
                             ("xml", "24564", "24576"), ("xml", "Default", "Prohibited"),
                             ("xml", "6144", "5888"), ("capabilities", "8.6", "8.9"),
                             ("list", "1g.6gb", "2g.6gb"), ("topo", "NV2", "NV4")]:
        bench.answers[answer] = bench.answers[answer].replace(old, new, 1)
    failures = bench.failures()
    assert "FAIL  card 1 minor: gpulot says 1, nvidia-smi says 4" in failures
    assert [line[6:].partition(":")[0] for line in failures] == [
        "card 0 memory_mib", "card 0 compute_mode", "card 1 minor", "card 2 MIG slice",
        "card 0 compute_capability", "MIG profiles and UUIDs", "card 0 links"]


def test_a_job_that_sees_the_wrong_card_fails(bench):
    bench.host.edit(lambda m: m["gpus"].pop())  # with MIG on the host, jobs may be given UUIDs
    bench.uuids[:2] = reversed(bench.uuids[:2])
    failures = "\n".join(bench.failures())
    assert "number of cards: gpulot says 2, nvidia-smi says 3" in failures
    assert "a job on card 0 sees" in failures and "CUDA says" in failures


def test_an_allocator_that_gets_round_the_cap_fails_and_no_pytorch_is_no_pass(bench):
    [failure] = bench.failures(STAND_IN_TORCH_CUDA="13.0", STAND_IN_TORCH_ESCAPES="Async")
    assert "backend:cudaMallocAsync" in failure and '"beyond": true' in failure
    assert "skip  the cap: " in bench.check(0).stdout


def test_a_driver_that_does_not_answer_is_no_pass(bench):
    bench.answers["xml"] = "Failed to initialize NVML: Driver/library version mismatch"
    assert "gave no XML" in bench.check(2).stderr and "gave no XML" in bench.result.read_text()
    bench.host.edit(lambda m: m.update(fault="mismatch"))
    assert "cannot use the driver" in bench.failures()[0]


def test_real_nvidia_smi_output(bench, test_data):
    captures = test_data / "captures"
    bench.host.file.write_bytes((captures / "xml" / "nvidia-qx-l40s.xml").read_bytes())
    bench.answers.update(xml=bench.host.file.read_text(), capabilities="",
                         list=(captures / "smi" / "l40s_595.80" / "list.txt").read_text())
    bench.uuids = [bench.host.json("gpus")["gpus"][0]["uuid"]]
    assert "card 0 memory_mib: 46068" in bench.check(0).stdout
