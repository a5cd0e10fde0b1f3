"""The simulator and our NVML declarations, judged by software that we did not write."""
import json
import os
import pathlib
import re
import subprocess

import pytest

from drivers import simulator_env
from harness import BUILD, ROOT, cards, machine

# Ours, NVIDIA's, and each of our members with NVIDIA's name for it.
STRUCTURES = [
    ("nvml_pci", "nvmlPciInfo_t", "short_bus_id=busIdLegacy domain bus device "
     "device_id=pciDeviceId subsystem_id=pciSubSystemId bus_id=busId"),
    ("nvml_memory", "nvmlMemory_t", "total_bytes=total free_bytes=free used_bytes=used"),
    ("nvml_bar1", "nvmlBAR1Memory_t",
     "total_bytes=bar1Total free_bytes=bar1Free used_bytes=bar1Used"),
    ("nvml_memory_v2", "nvmlMemory_v2_t",
     "version total_bytes=total reserved_bytes=reserved free_bytes=free used_bytes=used"),
    ("nvml_process_v1", "nvmlProcessInfo_v1_t", "pid used_bytes=usedGpuMemory"),
    ("nvml_process", "nvmlProcessInfo_v2_t",
     "pid used_bytes=usedGpuMemory gpu_instance=gpuInstanceId compute_instance=computeInstanceId"),
    ("nvml_attributes", "nvmlDeviceAttributes_t", "multiprocessors=multiprocessorCount "
     "copy_engines=sharedCopyEngineCount decoders=sharedDecoderCount encoders=sharedEncoderCount "
     "jpeg_engines=sharedJpegCount ofa_engines=sharedOfaCount gpu_slices=gpuInstanceSliceCount "
     "compute_slices=computeInstanceSliceCount memory_mib=memorySizeMB"),
    ("nvml_fabric", "nvmlGpuFabricInfo_t", "cluster_uuid=clusterUuid status clique=cliqueId state"),
    ("nvml_fabric_v2", "nvmlGpuFabricInfo_v2_t",
     "version cluster_uuid=clusterUuid status clique=cliqueId state health_mask=healthMask"),
    ("nvml_fabric_v3", "nvmlGpuFabricInfo_v3_t", "version cluster_uuid=clusterUuid status "
     "clique=cliqueId state health_mask=healthMask health_summary=healthSummary"),
    ("nvml_field", "nvmlFieldValue_t", "id=fieldId scope=scopeId time_us=timestamp "
     "latency_us=latencyUsec type=valueType status=nvmlReturn value"),
    ("nvml_utilization", "nvmlUtilization_t", "gpu_percent=gpu memory_percent=memory"),
    ("nvml_temperature", "nvmlTemperature_v1_t", "version sensor=sensorType celsius=temperature"),
    ("nvml_event", "nvmlEventData_t", "device type=eventType xid=eventData "
     "gpu_instance=gpuInstanceId compute_instance=computeInstanceId"),
]
MACROS = {
    "NVML_VERSION_OF(struct nvml_memory_v2, 2)": "nvmlMemory_v2",
    "NVML_VERSION_OF(struct nvml_fabric_v2, 2)": "nvmlGpuFabricInfo_v2",
    "NVML_VERSION_OF(struct nvml_fabric_v3, 3)": "nvmlGpuFabricInfo_v3",
    "NVML_VERSION_OF(struct nvml_temperature, 1)": "nvmlTemperature_v1",
    "NVML_EVENT_XID": "nvmlEventTypeXidCriticalError",
    "NVML_UNKNOWN_BYTES": "NVML_VALUE_NOT_AVAILABLE",
}
PRELUDE = """
import json
from pynvml import *
nvmlInit()
cards = [nvmlDeviceGetHandleByIndex(i) for i in range(nvmlDeviceGetCount())]
"""


def peer(pattern):
    folder = os.environ.get("GPULOT_PEERS")
    assert folder, "GPULOT_PEERS must name a conda environment of scripts/packages/conda.txt"
    found = sorted(pathlib.Path(folder).glob(pattern))
    assert found, f"{folder} has no {pattern}"
    return found[0]


def header():
    return peer("targets/*/include/nvml.h")


def pynvml(host, expression, before=""):
    code = f"{PRELUDE}{before}\nprint(json.dumps({expression}))\nnvmlShutdown()"
    return json.loads(host.call("-c", code, program=peer("bin/python"),
                                env=simulator_env(host)).stdout)


def gpustat(host):
    return host.json(program=peer("bin/gpustat"), env=simulator_env(host))


def evaluate(folder, include, expressions):
    """The two headers declare the same names, so each gets a program of its own."""
    lines = "".join(f'printf("%llu\\n", (unsigned long long)({e}));\n' for e in expressions)
    source = f'#include <stddef.h>\n#include <stdio.h>\n#include "{include}"\nint main(){{{lines}}}'
    subprocess.run(["cc", "-x", "c", "-", "-o", folder / "values"], input=source, text=True,
                   check=True)
    return subprocess.check_output([folder / "values"], text=True).split()


def test_sizes_offsets_and_constants(tmp_path):
    abi = ROOT / "src" / "nvml" / "abi.h"
    pairs = {name: name for name in re.findall(r"^ +(NVML_\w+) =", abi.read_text(), re.M)}
    pairs.update(MACROS)
    assert [ours for ours, _, _ in STRUCTURES] == re.findall(r"^struct (\w+) {", abi.read_text(),
                                                             re.M)
    for ours, theirs, members in STRUCTURES:
        pairs[f"sizeof(struct {ours})"] = f"sizeof({theirs})"
        for member in members.split():
            our, their = member.split("=")[0], member.split("=")[-1]
            pairs[f"offsetof(struct {ours}, {our})"] = f"offsetof({theirs}, {their})"
            pairs[f"sizeof(((struct {ours} *)0)->{our})"] = f"sizeof((({theirs} *)0)->{their})"
    assert dict(zip(pairs, evaluate(tmp_path, abi, pairs))) == \
        dict(zip(pairs, evaluate(tmp_path, header(), pairs.values())))


def test_every_function_is_nvidias_and_is_exported():
    declared = set(re.findall(r"\bnvml[A-Z]\w+", (ROOT / "src" / "nvml" / "calls.h").read_text()))
    symbols = subprocess.check_output(["nm", "-D", "--defined-only",
                                       BUILD / "lib" / "libnvidia-ml.so.1"], text=True)
    assert set(re.findall(r" T (nvml\w+)", symbols)) == declared
    assert declared <= set(re.findall(r"\b(nvml\w+)\s*\(", header().read_text()))


@pytest.mark.parametrize("name", ["hidden-cards", "two-models", "a100-40g"])
def test_pynvml_reads_identity(lab, name):
    host = lab.host(name)
    assert pynvml(host, """[{
        "uuid": nvmlDeviceGetUUID(card), "name": nvmlDeviceGetName(card),
        "minor": nvmlDeviceGetMinorNumber(card), "pci_bus_id": nvmlDeviceGetPciInfo(card).busId,
        "memory_mib": nvmlDeviceGetMemoryInfo(card).total / 2**20,
        "compute_capability": "%d.%d" % nvmlDeviceGetCudaComputeCapability(card),
    } for card in cards]""") == machine(name)["gpus"]
    assert pynvml(host, "nvmlSystemGetDriverVersion()") == machine(name)["driver_version"]


def test_pynvml_reads_topology(lab):
    assert pynvml(lab.host("nvlink-pairs"), """[
        nvmlDeviceGetNvLinkState(cards[1], 0), nvmlDeviceGetNvLinkRemotePciInfo(cards[1], 0).busId,
        nvmlDeviceGetTopologyCommonAncestor(cards[0], cards[1]) == NVML_TOPOLOGY_NODE,
    ]""") == [1, "00000000:61:00.0", True]
    assert pynvml(lab.host("eight-h100"), """[
        nvmlDeviceGetNvLinkRemoteDeviceType(cards[0], 17) == NVML_NVLINK_DEVICE_TYPE_SWITCH,
        nvmlDeviceGetP2PStatus(cards[0], cards[7], 2) == NVML_P2P_STATUS_OK,
    ]""") == [True, True]


def test_pynvml_reads_mig(lab):
    host = lab.host(cards(1, "A100", 40960, mig=[
        {"profile": "2c.3g.20gb", "uuid": "MIG-a", "gi": 2, "ci": 1, "memory_mib": 19968}]))
    before = ("part = nvmlDeviceGetMigDeviceHandleByIndex(cards[0], 0)\n"
              "facts = nvmlDeviceGetAttributes(part)")
    assert pynvml(host, """[
        nvmlDeviceGetMigMode(cards[0]), nvmlDeviceGetUUID(part), nvmlDeviceGetName(part),
        nvmlDeviceGetGpuInstanceId(part), nvmlDeviceGetComputeInstanceId(part),
        facts.gpuInstanceSliceCount, facts.computeInstanceSliceCount, facts.memorySizeMB,
    ]""", before) == [[1, 1], "MIG-a", "A100 MIG 2c.3g.20gb", 2, 1, 3, 2, 19968]


def test_pynvml_sets_a_mode_for_others(lab):
    host = lab.host({**cards(2), "anyone_sets_modes": True})
    pynvml(host, "nvmlDeviceSetComputeMode(cards[1], NVML_COMPUTEMODE_EXCLUSIVE_PROCESS)")
    assert [gpu["compute_mode"] for gpu in host.json("gpus")["gpus"]] == \
        ["default", "exclusive_process"]


def test_pynvml_reads_the_drivers_verdicts(lab):
    host = lab.host(cards(1, compute_capability="9.0", memory_reserved_mib=500, fabric="unhealthy",
                          recovery_action="drain_and_reset"))
    before = ("import ctypes\nfabric = c_nvmlGpuFabricInfoV_t()\n"
              "nvmlDeviceGetGpuFabricInfoV(cards[0], ctypes.byref(fabric))\n"
              "[field] = nvmlDeviceGetFieldValues(cards[0], [NVML_FI_DEV_GET_GPU_RECOVERY_ACTION])")
    assert pynvml(host, """[
        fabric.state == NVML_GPU_FABRIC_STATE_COMPLETED,
        fabric.healthMask >> NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_UNHEALTHY ==
        NVML_GPU_FABRIC_HEALTH_MASK_ROUTE_UNHEALTHY_TRUE,
        field.nvmlReturn, field.value.uiVal == NVML_GPU_RECOVERY_ACTION_DRAIN_AND_RESET,
        nvmlDeviceGetMemoryInfo(cards[0], nvmlMemory_v2).reserved >> 20,
    ]""", before) == [True, True, 0, True, 500]


def test_pynvml_gets_an_xid(lab):
    assert pynvml(lab.host(cards(1, xid=79)), "nvmlEventSetWait(events, 1000).eventData",
                  "events = nvmlEventSetCreate()\n"
                  "nvmlDeviceRegisterEvents(cards[0], nvmlEventTypeXidCriticalError, events)") == 79


@pytest.mark.parametrize("name, error", [("one-lost", "NVMLError_GpuIsLost"),
                                         ("unified-memory", "NVMLError_NotSupported")])
def test_pynvml_raises_the_right_error(lab, name, error):
    host = lab.host(name)
    result = host.call("-c", PRELUDE + "nvmlDeviceGetMemoryInfo(cards[0])", status=1,
                       program=peer("bin/python"), env=simulator_env(host))
    assert error in result.stderr


def test_gpustat_reads_a_machine_file(lab):
    description = cards(2, temperature_c=41, utilization_percent=7)
    description["gpus"][1]["processes"] = [{"pid": os.getpid(), "memory_mib": 1500}]
    shown = gpustat(lab.host(description))
    assert shown["driver_version"] == "580.65.06"
    assert [(gpu["uuid"], gpu["name"], gpu["memory.total"], gpu["memory.used"],
             gpu["temperature.gpu"], gpu["utilization.gpu"]) for gpu in shown["gpus"]] == [
        (gpu["uuid"], gpu["name"], 24564, used_mib, 41, 7)
        for gpu, used_mib in zip(description["gpus"], [0, 1500])]
    assert [(process["pid"], process["gpu_memory_usage"])
            for process in shown["gpus"][1]["processes"]] == [(os.getpid(), 1500)]


def test_gpustat_reads_a_capture(lab, test_data):
    shown = gpustat(lab.host(test_data / "captures" / "xml" / "nvidia-qx-h100.xml"))["gpus"]
    assert len(shown) == 8
    assert shown[0] == {**shown[0], "memory.total": 81559, "memory.used": 0, "temperature.gpu": 29,
                        "power.draw": 68, "enforced.power.limit": 700}
