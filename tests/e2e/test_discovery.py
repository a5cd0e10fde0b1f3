"""What gpulot learns of a host, and what it does when a card or the driver fails."""
import os
import pathlib
import shutil
import signal

import pytest

from drivers import build_stand_in
from harness import BUILD, alive, cards, machine, until


def inventory(host, **options):
    return host.json("gpus", status=None, **options)


def column(host, key):
    return [gpu[key] for gpu in inventory(host)["gpus"]]


def set_fault(host, fault, card=None):
    host.edit(lambda m: (m if card is None else m["gpus"][card]).update(fault=fault))


def probes(lab):
    def is_probe(pid):
        try:
            return pathlib.Path(f"/proc/{pid}/comm").read_text() == "gpulot-probe\n"
        except OSError:
            return False
    return [pid for pid in lab.processes() if is_probe(pid)]


def test_index_minor_and_bus_are_separate_facts(lab):
    node = inventory(lab.host("hidden-cards"))
    assert (node["host"], node["simulated"], node["cpus"], node["ram_mib"]) == \
        ("box", True, 32, 262144)
    assert node["driver"] == {"state": "ok", "problem": None, "version": "580.65.06",
                              "cuda_version": "13.0"}
    assert [gpu["minor"] for gpu in node["gpus"]] == [1, 4, 5]
    assert node["gpus"][1] == {
        **node["gpus"][1], **machine("hidden-cards")["gpus"][1], "index": 1, "vendor": "nvidia",
        "nominal_gib": 11, "compute_mode": "default", "health": "healthy", "mig": []}


def test_a_host_without_cards(lab):
    host = lab.host("no-gpu")
    assert inventory(host)["gpus"] == []
    assert host.job_env("--gpus", 0)["CUDA_VISIBLE_DEVICES"] == ""


def test_memory_that_is_not_reported(lab):
    description = machine("unified-memory")
    description["gpus"] += cards(2, memory_mib=None)["gpus"][1:]
    host = lab.host(description)
    assert column(host, "memory_mib") == [None, None]
    assert column(host, "unified_memory") == [True, False]
    assert host.granted("--gpus", 2) == [0, 1]


def test_bridges(lab):
    assert column(lab.host("nvlink-pairs"), "nvlink") == [[2], [3], [0], [1]]


def test_nvswitch_and_numa(lab):
    host = lab.host("eight-h100")
    assert column(host, "numa_node") == [0] * 4 + [1] * 4
    assert column(host, "links")[0] == [
        {"index": i, "nvlinks": 18, "pcie": "numa_node" if i < 4 else "system"}
        for i in range(1, 8)]


def test_links_follow_a_card_that_fails_and_returns(lab):
    host = lab.host("nvlink-pairs")
    set_fault(host, "lost", 0)
    assert column(host, "nvlink") == [[], [3], [], [1]]
    set_fault(host, None, 0)
    assert column(host, "nvlink") == [[2], [3], [0], [1]]


def test_processes(lab):
    [gpu] = inventory(lab.host(cards(1, processes=[
        {"pid": 11, "name": "/usr/lib/xorg/Xorg", "memory_mib": 8},
        {"pid": 12, "name": "/usr/bin/blender -b", "memory_mib": 900, "type": "C+G"},
        {"pid": 13, "name": "python", "memory_mib": 100, "type": "mps"},
        {"pid": os.getpid()},
    ])))["gpus"]
    assert gpu["memory_used_mib"] == 1008
    assert {p["pid"]: (p["name"], p["memory_mib"], p["type"]) for p in gpu["processes"]} == {
        11: ("Xorg", 8, "graphics"), 12: ("blender", 900, "compute+graphics"),
        13: ("python", 100, "compute"), os.getpid(): (None, None, "compute")}
    assert len(gpu["processes"]) == 4


def test_mig_slices(lab):
    host = lab.host(cards(1, "NVIDIA H100 80GB HBM3", 81559, mig=[
        {"profile": "3g.40gb", "uuid": "MIG-big", "memory_mib": 40448, "gpu_instance_id": 2},
        {"profile": "1g.10gb+me", "index": 4},
    ], processes=[{"pid": 9, "memory_mib": 500, "gpu_instance_id": 2}]))
    [gpu] = inventory(host)["gpus"]
    big, small = gpu["mig"]
    assert gpu["mig_mode"] == "enabled"
    assert big == {**big, "uuid": "MIG-big", "profile": "3g.40gb", "memory_mib": 40448,
                   "memory_used_mib": 500, "gpu_instance_id": 2, "compute_instance_id": 0}
    assert (small["profile"], small["index"], small["memory_used_mib"]) == ("1g.10gb+me", 4, 0)
    assert host.job_env()["CUDA_VISIBLE_DEVICES"] == small["uuid"]


def test_a_card_lost_from_the_start_has_no_uuid(lab):
    host = lab.host("one-lost")
    assert column(host, "health") == ["healthy", "healthy", "lost", "healthy"]
    assert column(host, "uuid")[2] is None
    assert host.granted("--gpus", 3) == [0, 1, 3]


@pytest.mark.parametrize("fault, health, reason", [
    ("lost", "lost", "fallen off the bus"),
    ("no_permission", "inaccessible", "may not open"),
    ("crash", "unhealthy", "crashes"),
    ("hang", "unhealthy", "no answer"),
])
def test_a_cards_failure_is_its_own_and_passes(lab, fault, health, reason):
    host = lab.host(cards(3))
    uuids = column(host, "uuid")
    set_fault(host, fault, 1)
    until(lambda: column(host, "health") == ["healthy", health, "healthy"])
    assert reason in column(host, "health_reason")[1]
    assert column(host, "uuid") == uuids
    assert host.granted("--gpus", 2) == [0, 2]
    set_fault(host, None, 1)
    until(lambda: column(host, "health") == ["healthy"] * 3)
    assert host.granted("--gpus", 3) == [0, 1, 2]


@pytest.mark.parametrize("fault, state, problem", [
    ("no_driver", "absent", "not loaded"),
    ("mismatch", "mismatched", "version mismatch"),
    ("hang", "hung", "no answer"),
])
def test_a_drivers_failure_is_named_and_passes(lab, fault, state, problem):
    host = lab.host({**cards(2), "fault": fault})
    until(lambda: inventory(host)["driver"]["state"] == state)
    assert problem in inventory(host)["driver"]["problem"]
    status = host.call("status", status=None)
    assert problem in status.stdout + status.stderr
    set_fault(host, None)
    until(lambda: column(host, "health") == ["healthy"] * 2)
    assert host.granted("--gpus", 2) == [0, 1]


def test_two_cards_with_one_uuid(lab):
    host = lab.host(cards(2, uuid="GPU-twin"))
    assert column(host, "health") == ["healthy", "unhealthy"]
    assert "same UUID" in column(host, "health_reason")[1]
    assert host.call("run", "--gpus", 2, "--no-wait", "--", "true", status=None).returncode != 0


def test_the_probe_dies_with_its_daemon(lab):
    host = lab.host(cards(1))
    inventory(host)
    [probe] = probes(lab)
    os.kill(probe, signal.SIGSTOP)  # so that it cannot notice its socket close
    host.kill_daemon()
    until(lambda: not alive(probe))


def with_stand_in(lab, *options):
    """A host that is not simulated, and whose NVML is the least that there can be."""
    host = lab.host("no-gpu")
    folder = build_stand_in(lab.fresh("driver"), "nvml.c", "libnvidia-ml.so.1", *options)
    host.env.update(GPULOT_SIMULATE=None, LD_LIBRARY_PATH=str(folder))
    return host


def test_five_calls_are_enough(lab):
    host = with_stand_in(lab)
    node = inventory(host)
    assert not node["simulated"]
    assert 0 < node["cpus"] <= len(os.sched_getaffinity(0))
    assert [(gpu["uuid"], gpu["name"], gpu["minor"], gpu["memory_mib"], gpu["health"])
            for gpu in node["gpus"]] == [(f"GPU-stand-in-{i}", None, None, None, "healthy")
                                         for i in range(2)]
    assert host.call("run", "--gpus", 2, "--", "printenv", "GPULOT_GPUS").stdout == \
        "GPU-stand-in-0,GPU-stand-in-1\n"


@pytest.mark.parametrize("status, state", [(9, "absent"), (18, "mismatched"), (28, "ok"),
                                           (999, "failed")])
def test_what_init_returns(lab, status, state):
    node = inventory(with_stand_in(lab), env={"STAND_IN_STATUS": str(status)})
    assert (node["driver"]["state"], node["gpus"]) == (state, [])


def test_a_library_that_lacks_a_required_call(lab):
    driver = inventory(with_stand_in(lab, "-DWITHOUT_UUID"))["driver"]
    assert driver["state"] == "failed" and "nvmlDeviceGetUUID" in driver["problem"]


def test_only_the_simulator_is_loaded_for_a_simulation(lab):
    host = lab.host("a100-40g")
    host.build = lab.fresh("copy")
    shutil.copytree(BUILD / "bin", host.build / "bin")
    build_stand_in(host.build / "lib", "nvml.c", "libnvidia-ml.so.1")
    assert "the simulator is not installed" in inventory(host)["driver"]["problem"]
    shutil.copy(BUILD / "lib" / "libnvidia-ml.so.1", host.build / "bin")
    assert column(host, "memory_mib") == [40536]
