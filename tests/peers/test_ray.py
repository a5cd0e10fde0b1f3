"""Our masks, as Ray's own detection of devices reads them. No Ray cluster is started."""
import json

import pytest
from test_nvml_peers import peer

from amd import Tree, host_of
from drivers import simulator_env
from harness import cards

DETECT = """
import json
from ray._private.accelerators import {0}
print(json.dumps({0}.get_current_process_visible_accelerator_ids()))
"""
AMD, NVIDIA = "AMDGPUAcceleratorManager", "NvidiaGPUAcceleratorManager"


def detected(host, manager, *flags, **env):
    return json.loads(host.call("run", *flags, "--", peer("bin/python"), "-c",
                                DETECT.format(manager),
                                env={"RAY_USAGE_STATS_ENABLED": "0", **env}).stdout)


@pytest.mark.parametrize("style", ["numbers", "uuids"])
def test_on_a_host_of_amd_cards(lab, style):
    host = host_of(lab, Tree(lab, 4).config() + f"cuda_visible_devices: {style}\n")
    assert detected(host, AMD, "--pin", "1,3") == ["0", "1"]
    assert detected(host, AMD, "--gpus", 0) == []
    assert detected(host, AMD, "--pin", 1, CUDA_VISIBLE_DEVICES="0,1") == ["0"]


def test_on_a_host_of_both_vendors(lab):
    """Ray takes its AMD rules for every job there, since it finds AMD cards."""
    host = host_of(lab, Tree(lab, 3).config(), beside=cards(2))
    env = host.job_env("--pin", "3,4")
    assert detected(host, AMD, "--pin", "3,4") == env["GPULOT_GPUS"].split(",")
    assert detected(host, AMD, "--pin", 1) == detected(host, NVIDIA, "--pin", 1) == ["1"]


def test_the_rules_would_refuse_rocrs_mask_alone(lab):
    host = lab.host(cards(1))
    result = host.call("-c", DETECT.format(AMD), program=peer("bin/python"), status=1,
                       env={**simulator_env(host), "ROCR_VISIBLE_DEVICES": "0"})
    assert "HIP_VISIBLE_DEVICES instead" in result.stderr
