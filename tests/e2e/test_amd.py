"""AMD cards, read from sysfs."""
import json
import os
import shutil
import socket
import struct

import pytest

from amd import GIB, NODES, Tree, captured, host_of, uuid
from harness import cards, until
from workloads import occupy

MASKS = ("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES",
         "GPU_DEVICE_ORDINAL")


def column(host, key):
    return [gpu[key] for gpu in host.json("gpus", status=None)["gpus"]]


def masks(host, *flags, **options):
    env = host.job_env(*flags, **options)
    return {name.split("_")[0]: env[name] for name in MASKS if name in env}


def granted(host, *flags, **options):
    return host.job_env(*flags, **options)["GPULOT_GPUS"].split(",")


def watched(host):
    """What the daemon tells `gpulot top`."""
    request = json.dumps({"api": 1, "op": "watch"}).encode()
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(next(host.lab.path.glob("gpulot-*/*.sock"))))
        client.sendall(struct.pack("II", len(request), 0) + request)
        length, _ = struct.unpack("II", client.recv(8, socket.MSG_WAITALL))
        return json.loads(client.recv(length, socket.MSG_WAITALL))


def real(lab, test_data, name):
    return host_of(lab, captured(lab, test_data / "captures" / "amd-kfd", name))


def test_eight_mi210_in_two_hives(lab, test_data):
    host = real(lab, test_data, "topo-mi210-xgmi-pcie")
    found = host.json("gpus")["gpus"]
    assert found[0] == {**found[0], "uuid": f"GPU-{1801979520617338022:016x}", "vendor": "amd",
                        "name": "AMD Instinct MI210", "gfx_target": "gfx90a", "partition": None,
                        "memory_mib": None}  # the capture has no memory banks
    assert [gpu["pci_bus_id"][9:11] for gpu in found] == "63 43 03 26 E3 C3 83 A3".split()
    assert [gpu["minor"] for gpu in found] == list(range(128, 136))
    assert [gpu["numa_node"] for gpu in found] == [0] * 4 + [1] * 4
    assert (found[0]["nvlink"], found[7]["nvlink"]) == ([1, 2, 3], [4, 5, 6])
    occupy(host, "--pin", 1)
    assert masks(host, "--gpus", 4) == {"ROCR": "4,5,6,7", "HIP": "0,1,2,3"}
    host.refusal("--gpus", 5, "--nvlink")


def test_mi300x_in_eighths(lab, test_data):
    host = real(lab, test_data, "topo-mi300-cpx")
    found = host.json("gpus")["gpus"]
    assert len({gpu["uuid"] for gpu in found}) == len(found) == 63  # the capture lacks one
    assert len({gpu["pci_bus_id"] for gpu in found}) == 8
    assert {(gpu["name"], gpu["gfx_target"], gpu["health"], gpu["memory_mib"])
            for gpu in found} == {("AMD Instinct MI300X", "gfx942", "healthy", None)}
    assert [gpu["partition"] for gpu in found[:10]] == [*range(8), 0, 1]
    assert masks(host, "--pin", f"GPU-{2472748907779728154:016x}-p3") == {"ROCR": "11", "HIP": "0"}
    assert len({name.split("-p")[0] for name in granted(host, "--gpus", 8)}) == 1


def test_mi308x_in_quarters(lab, test_data):
    host = real(lab, test_data, "topology-parsing-mi308")
    assert column(host, "name") == ["AMD Instinct MI308X"] * 32
    assert column(host, "memory_mib") == [49152, 49152, 49152, 49136] * 8
    assert column(host, "minor")[:6] == [128, 129, 130, 131, 136, 137]
    assert masks(host, "--pin", "4,31", "--vram", "48G", "--ignore-outsiders") == \
        {"ROCR": "4,31", "HIP": "0,1"}
    assert "49152 MiB" in host.refusal("--vram", "64G")


def test_a_job_gets_one_mask(lab):
    host = host_of(lab, Tree(lab, 2).config())
    assert host.json("gpus")["driver"]["state"] == "ok"
    assert masks(host, "--pin", 1, env=dict.fromkeys(MASKS, "0,1")) == {"ROCR": "1", "HIP": "0"}
    assert host.job_env()["NVIDIA_VISIBLE_DEVICES"] == "void"
    assert masks(host, "--gpus", 0) == {"ROCR": "", "HIP": "", "CUDA": ""}
    assert "no compute mode" in host.refusal("--compute-mode", "exclusive_process")


def test_uuids_are_used_where_asked_and_rocm_has_them(lab):
    tree = Tree(lab, 1).add(unique_id=0, device_id=0x744c, gfx_target_version=110000)
    host = host_of(lab, tree.config() + "cuda_visible_devices: uuids\n")
    assert column(host, "uuid") == [uuid(0), "GPU-pci-0000-4f00"]
    assert column(host, "name")[1] == "AMD gfx1100 (device 744c)"
    assert masks(host, "--gpus", 2) == {"ROCR": f"{uuid(0)},1", "HIP": "0,1"}
    assert masks(host, "--where", "gfx_target = gfx1100") == {"ROCR": "1", "HIP": "0"}


@pytest.mark.parametrize("rocr, hip, cuda", [
    ("3,1", None, None), (f"{uuid(1)},{uuid(3)[:6]}", None, None), ("1,3,9,0", None, None),
    (None, "1,3", None), (None, "", "1,3"), ("3,0,1", "0,2", "1"), ("1,3", "1,3", "1,3"),
])
def test_a_callers_masks_narrow_one_request(lab, rocr, hip, cuda):
    host = host_of(lab, Tree(lab, 4).config())
    env = dict(zip(MASKS, (rocr, hip, cuda)))
    assert granted(host, "--gpus", 2, env=env) == [uuid(1), uuid(3)]
    assert "keeps this request to GPU 1, GPU 3" in host.refusal("--gpus", 3, env=env)
    assert len(granted(host, "--gpus", 4)) == 4


def test_inside_a_job(lab):
    host = host_of(lab, Tree(lab, 4).config())
    nested = ["env", "HIP_VISIBLE_DEVICES=1", "gpulot", "run"]
    assert granted(host, "--pin", "2,3", *nested) == [uuid(3)]
    host.call("wait", host.call("run", "gpulot", "submit", "--gpus", 4, "true").stdout.strip())


def test_both_vendors_on_one_host(lab):
    host = host_of(lab, Tree(lab, 3).config(), beside=cards(2))
    assert column(host, "vendor") == ["nvidia"] * 2 + ["amd"] * 3
    assert column(host, "index") == list(range(5))
    assert granted(host, "--gpus", 3) == [uuid(0), uuid(1), uuid(2)]
    assert "of one vendor" in host.refusal("--gpus", 4)
    uuids = f"{uuid(1)},{uuid(2)}"
    assert masks(host, "--pin", "3,4") == {"ROCR": "1,2", "HIP": uuids, "CUDA": uuids}
    assert masks(host, "--vendor", "nvidia", "--gpus", 2) == \
        {"ROCR": "", "HIP": "0,1", "CUDA": "0,1"}
    assert granted(host, "--vendor", "amd", env={"NVIDIA_VISIBLE_DEVICES": "1"})[0] in \
        column(host, "uuid")[2:]
    assert masks(host, "--gpus", 2, env={"ROCR_VISIBLE_DEVICES": "0"})["CUDA"] == "0,1"
    host.refusal("--vendor", "amd", "--where", "cuda_version >= 12")
    inner = host.call("run", "--vendor", "amd", "gpulot", "submit", "--pin", "0,1", "true")
    host.call("wait", inner.stdout.strip())


def test_nvidias_cards_stay_hidden_where_rocm_has_no_uuid(lab):
    host = host_of(lab, Tree(lab).add(unique_id=0).config(), beside=cards(1))
    assert masks(host, "--vendor", "amd") == {"ROCR": "0", "HIP": "0", "CUDA": ""}


def test_labels_speak_only_of_nvidias_cards(lab):
    config = Tree(lab, 3).config()
    assert host_of(lab, config, beside=cards(2)).json("labels") == lab.host(cards(2)).json("labels")
    assert set(host_of(lab, config).json("labels")["labels"]) == \
        {"gpulot/version", "nvidia.com/vgpu.present"}


def test_one_vendors_driver_does_not_take_the_others_cards(lab):
    host = host_of(lab, Tree(lab, 1).config() + "probe_deadline: 1s\n", beside=cards(1))
    until(lambda: column(host, "health") == ["healthy"] * 2)
    host.edit(lambda machine: machine.update(fault="hang"))
    host.kill_daemon()
    until(lambda: column(host, "health") == ["unhealthy", "healthy"])
    assert granted(host, "--no-wait") == [uuid(0)]
    assert "NVIDIA driver hangs" in host.show(host.submit("--vendor", "nvidia", "true"))["reason"]


def test_a_card_whose_file_hangs_is_out_alone(lab):
    tree = Tree(lab, 2)
    tree.write(tree.pci(0, "numa_node"), 0)
    os.mkfifo(tree.root / tree.pci(0, "mem_info_vram_used"))
    host = host_of(lab, tree.config() + "probe_deadline: 1s\n")
    until(lambda: column(host, "health") == ["unhealthy", "healthy"])
    assert masks(host) == {"ROCR": uuid(1), "HIP": "0"}


def test_memory_load_and_processes(lab):
    tree = Tree(lab).add(gib=None)
    for name, value in {"mem_info_vram_total": 24 * GIB, "mem_info_vram_used": 10 * GIB,
                        "gpu_busy_percent": 87, "hwmon/hwmon3/temp1_input": 61000,
                        "hwmon/hwmon3/power1_average": 250000000}.items():
        tree.write(tree.pci(0, name), value)
    tree.write("class/kfd/kfd/proc/4242/vram_7000", 10 * GIB)
    tree.write("class/kfd/kfd/proc/4243/vram_7000", 0)
    host = host_of(lab, tree.config())
    [gpu] = host.json("gpus")["gpus"]
    assert (gpu["memory_mib"], gpu["memory_used_mib"]) == (24576, 10240)
    assert [(p["pid"], p["memory_mib"]) for p in gpu["processes"]] == [(4242, 10240)]
    assert "pid 4242" in host.call("run", "--no-wait", "true", status=75).stderr
    host.call("run", "--no-wait", "--share", "14G", "true")
    [gpu] = watched(host)["gpus"]
    assert (gpu["load_percent"], gpu["temperature_c"], gpu["power_w"]) == (87, 61, 250)


def test_uncorrectable_errors_take_a_card_out(lab):
    tree = Tree(lab, 2)
    tree.write(tree.pci(0, "ras/umc_err_count"), "ue: 3\nce: 40")
    tree.write(tree.pci(1, "ras/umc_err_count"), "ue: 0\nce: 40")
    host = host_of(lab, tree.config())
    assert "3 uncorrectable ECC errors" in host.refusal("--gpus", 2)
    assert masks(host) == {"ROCR": "1", "HIP": "0"}


def test_a_card_that_cannot_be_opened_is_not_counted(lab):
    (lab.path / "dev" / "dri").mkdir(parents=True)
    for name in ("kfd", "dri/renderD129"):
        (lab.path / "dev" / name).touch()
    host = host_of(lab, Tree(lab, 2).config())
    assert "renderD128" in host.refusal("--pin", 0)
    assert (granted(host), masks(host)) == ([uuid(1)], {"ROCR": "0", "HIP": "0"})


def test_a_processors_graphics_is_used_only_where_it_is_alone(lab):
    tree = Tree(lab).add(gib=1, gfx_target_version=100306, device_id=0x164e)
    assert column(host_of(lab, tree.config()), "gfx_target") == ["gfx1036"]
    assert column(host_of(lab, tree.config(), beside=cards(1)), "vendor") == ["nvidia"]
    host = host_of(lab, tree.add().config())
    assert column(host, "uuid") == [uuid(1)]
    assert masks(host, env={"ROCR_VISIBLE_DEVICES": "0,1"}) == {"ROCR": "1", "HIP": "0"}


def test_cards_come_and_go(lab):
    tree = Tree(lab, 1)
    host = host_of(lab, tree.config())
    job = occupy(host, code=1)
    tree.add()
    shutil.rmtree(tree.root / NODES / "1")
    tree.write(f"{NODES}/../generation_id", 2)
    assert (column(host, "uuid"), masks(host)) == ([uuid(1)], {"ROCR": "0", "HIP": "0"})
    job.open()
    assert host.await_state(job.id, "failed")["hardware_failure"]


def test_a_bad_tree_or_setting(lab):
    tree = Tree(lab)
    tree.write(f"{NODES}/1/properties", "simd_count 4\nunique_id 99999999999999999999999\n\x01 x")
    tree.write(f"{NODES}/1/io_links/0/properties", "type 11\nnode_to 77")
    tree.write(f"{NODES}/2/properties", "simd_count")
    [gpu] = host_of(lab, tree.config()).json("gpus")["gpus"]
    assert (gpu["minor"], gpu["memory_mib"], gpu["links"]) == (None, None, [])
    assert "absolute path" in host_of(lab, "sysfs_root: sys\n").call("gpus", status=1).stderr
    absent = host_of(lab, f"sysfs_root: {lab.path}/absent\n")
    assert "sysfs_root: there is no" in absent.call("gpus", status=1).stderr
