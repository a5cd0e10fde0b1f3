"""Memory on a card that is not a job's to have: the driver's, a desktop's, and nobody's."""
import os
import shutil
import subprocess

import pytest

from amd import GIB, Tree, host_of
from harness import cards, until
from kube_stand_ins import MEMORY, ApiServer, Kubelet
from nomad_client import Plugin
from workloads import occupy

H100 = cards(1, "NVIDIA H100", 81559, memory_reserved_mib=559)
UUID = H100["gpus"][0]["uuid"]


def no_room(host, *flags):
    return host.call("run", "--no-wait", *flags, "true", status=75).stderr


def memory_findings(host):
    return [(finding["level"], f"{finding['message']} {finding['remedy']}")
            for finding in host.json("doctor")["findings"] if finding["check"] == "memory"]


def test_the_drivers_reserve_is_not_handed_out(lab):
    host = lab.host(H100)
    assert host.json("gpus")["gpus"][0]["memory_reserved_mib"] == 559
    assert host.granted("--vram", "81559M") == [0]
    assert host.job_env("--share", "80G")["GPULOT_SHARE_MIB"] == "81000"
    assert "81000 MiB" in host.refusal("--share", "81001M")
    first = occupy(host, "--share", "40700M")
    assert "40300 MiB free" in no_room(host, "--share", "40700M")
    first.open()
    occupy(host, "--share", "50%")
    assert host.job_env("--no-wait", "--share", "50%")["GPULOT_SHARE_MIB"] == "40500"


def test_nor_do_the_plugins_hand_it_out(lab):
    plugin = Plugin(lab.host(H100)).configure(shared_gpu_ids=[UUID], shares_per_gpu=2)
    assert plugin.reserve(f"{UUID}::0")["GPULOT_SHARE_MIB"] == "40500"
    plugin.shut_down()

    api = ApiServer(lab)
    api.put("nodes", {"metadata": {"name": "box"}})
    host = lab.host(H100, config="kubernetes: {cards: [{use: shared}]}")
    plugin = Kubelet(lab).plugin(host, "--node-name=box", api.kubeconfig())
    capacity = until(lambda: api.objects["nodes"]["box"].get("status", {}).get("capacity"))
    assert capacity[MEMORY] == "81000"
    plugin.stop()


def test_a_job_whose_pids_are_another_namespaces_is_charged_once(lab):
    host = lab.host(cards(1, memory_mib=81920))
    job = occupy(host, "--share", "32G")
    host.edit_card(0, processes=[{"pid": 1900001, "name": "python", "memory_mib": 31000}])
    assert host.granted("--no-wait", "--share", "48G") == [0]
    assert host.json("status")["gpus"][0]["outsiders"] is None
    host.edit_card(0, processes=[{"pid": 1900001, "name": "python", "memory_mib": 41000}])
    assert "8232 MiB used outside" in no_room(host, "--share", "48G")
    job.open()
    host.call("wait", job.id)
    assert "pid 1900001" in no_room(host)


def test_a_process_that_came_first_is_not_taken_for_the_jobs(lab):
    host = lab.host(cards(1, memory_mib=81920, processes=[{"pid": 1900001, "memory_mib": 30000}]))
    occupy(host, "--share", "32G")
    assert "pid 1900001" in no_room(host, "--share", "32G")


def test_memory_of_no_process_blocks_until_the_setting_covers_it(lab):
    host = lab.host(cards(1, memory_used_mib=2880))
    [(level, words)] = memory_findings(host)
    assert level == "warning" and "2880 MiB" in words and "foreign.ignore_mib" in words
    assert "foreign.ignore_mib" in no_room(host) and memory_findings(host) == [(level, words)]

    (host.home / "gpulot.yaml").write_text("foreign: {ignore_mib: 3000}")
    assert host.granted("--no-wait") == [0] and memory_findings(host)[0][0] == "ok"
    assert "2880 MiB used outside" in no_room(host, "--share", "22G")
    assert host.json("status")["drift"] == []
    host.edit_card(0, memory_used_mib=3001)
    assert "3001 MiB" in no_room(host)
    host.edit_card(0, memory_used_mib=2880, processes=[{"pid": 1900001, "name": "python"}])
    assert "pid 1900001" in no_room(host)


def test_under_wsl2_the_windows_desktop_blocks_nothing(lab):
    host = lab.host(cards(1, minor=None, memory_used_mib=2880))
    assert host.granted("--no-wait") == [0]
    [(level, words)] = memory_findings(host)
    assert level == "ok" and "2880 MiB" in words and "Windows" in words
    host.edit_card(0, memory_used_mib=20000)
    assert "20000 MiB" in no_room(host)


def test_a_desktop_on_an_amd_card_blocks_nothing(lab):
    tree = Tree(lab).add(gib=24)
    tree.write(tree.pci(0, "mem_info_vram_used"), 1400 << 20)
    host = host_of(lab, tree.config())
    host.call("run", "--no-wait", "true")
    assert "desktop" in memory_findings(host)[0][1]
    tree.write(tree.pci(0, "mem_info_vram_used"), 20 * GIB)
    assert "20480 MiB" in no_room(host)


def test_pages_that_outlast_their_process_on_a_gh200_block_nothing(lab):
    description = cards(1, "NVIDIA GH200 480GB", 97871, memory_used_mib=70000)
    host = lab.host(description)
    assert host.granted("--no-wait") == host.granted("--no-wait", "--share", "60G") == [0]
    assert "kernel" in memory_findings(host)[0][1]
    host.call("daemon", "stop")
    assert "70000 MiB" in no_room(lab.host(description, config="foreign: {ignore_mib: 1024}"))


MPS_SERVER = {"pid": 1900001, "name": "nvidia-cuda-mps-server", "memory_mib": 30}


def test_shares_work_under_mps_in_exclusive_mode(lab):
    description = cards(2, compute_mode="exclusive_process")
    description["gpus"][1]["processes"] = [MPS_SERVER]
    host = lab.host(description)
    assert "admits one process" in host.refusal("--pin", 0, "--share", "1G")
    job = occupy(host, "--compute-share", "50%")
    host.edit_card(1, processes=[MPS_SERVER, {"pid": job.pid, "type": "mps", "memory_mib": 9000}])
    env = host.job_env("--no-wait", "--compute-share", "50%")
    assert env["CUDA_VISIBLE_DEVICES"] == env["GPULOT_GPUS"] == description["gpus"][1]["uuid"]
    assert env["CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"] == "50"
    assert [gpu["mps"] for gpu in host.json("gpus")["gpus"]] == [False, True]


@pytest.mark.parametrize("program, owner, found", [
    ("nvidia-cuda-mps-control", os.geteuid(), True),
    ("other", os.geteuid(), False),
    pytest.param("nvidia-cuda-mps-control", 61001, False,
                 marks=pytest.mark.skipif(os.geteuid() != 0, reason="needs root")),
])
def test_mps_is_found_before_its_first_client_has_started_a_server(lab, program, owner, found):
    host = lab.host(cards(1, compute_mode="exclusive_process"))
    pipes = lab.fresh("pipes")
    pipes.mkdir()
    host.env["CUDA_MPS_PIPE_DIRECTORY"] = str(pipes)
    with subprocess.Popen([shutil.copy("/bin/cat", pipes / program)],
                          stdin=subprocess.PIPE) as control:
        (pipes / "nvidia-cuda-mps-control.pid").write_text(f"{control.pid}\n")
        os.chown(pipes / "nvidia-cuda-mps-control.pid", owner, -1)
        host.call("run", "--no-wait", "--share", "1G", "true", status=0 if found else 125)
    host.refusal("--share", "1G")
