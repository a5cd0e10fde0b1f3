"""Real `nvidia-smi -q -x` output, read through the simulator."""
import json
import re

import pytest

SHARDS = 4


def lower(word):
    return word and word.lower()


def check_capture(host, expected):
    node = host.json("gpus")
    assert node["driver"]["version"] == expected["driver_version"]
    cuda = re.fullmatch(r"\d+\.\d+", expected["cuda_version"] or "")
    assert node["driver"]["cuda_version"] == (cuda and cuda[0])
    assert [{
        "uuid": gpu["uuid"], "name": gpu["name"], "minor": gpu["minor"],
        "pci_bus_id": gpu["pci_bus_id"], "memory_total_mib": gpu["memory_mib"],
        "compute_mode": gpu["compute_mode"], "mig_mode": gpu["mig_mode"],
        "mig_devices": [{
            "index": part["index"], "gpu_instance_id": part["gpu_instance_id"],
            "compute_instance_id": part["compute_instance_id"],
            "multiprocessors": part["multiprocessors"], "memory_total_mib": part["memory_mib"],
        } for part in gpu["mig"]],
    } for gpu in node["gpus"]] == [
        {**gpu, "compute_mode": lower(gpu["compute_mode"]), "mig_mode": lower(gpu["mig_mode"])}
        for gpu in expected["gpus"]]

    # Some were captured while other people's work filled every card.
    granted = host.job_env("--no-wait", "--ignore-outsiders")["GPULOT_GPUS"]
    assert granted in [part["uuid"] for gpu in node["gpus"] for part in gpu["mig"] or [gpu]]


@pytest.mark.parametrize("shard", range(SHARDS))
def test_each_gives_its_values_and_runs_a_job(lab, test_data, shard):
    folder = test_data / "captures"
    expected = json.loads((folder / "expected.json").read_text())
    assert sorted(expected) == sorted(f"xml/{file.name}" for file in folder.glob("xml/*.xml"))
    for name in sorted(expected)[shard::SHARDS]:
        print(name)
        check_capture(lab.host(folder / name), expected[name])


def test_one_saved_on_windows_with_its_prompt(lab, test_data):
    file = test_data / "captures" / "xml" / "telegraf-a100-sxm4-v12.xml"
    saved = f"PS C:\\> nvidia-smi -q -x\n{file.read_text()}PS C:\\> ".replace("\n", "\r\n")
    assert lab.host(saved.encode("utf-16")).json("gpus") == lab.host(file).json("gpus")


def test_what_follows_from_the_xml(lab, test_data):
    folder = test_data / "captures" / "xml"
    [a100] = lab.host(folder / "telegraf-a100-sxm4-v12.xml").json("gpus")["gpus"]
    assert a100["compute_capability"] == "8.0"
    assert [part["profile"] for part in a100["mig"]] == ["1g.20gb"] * 4
    h100 = lab.host(folder / "nvidia-qx-h100.xml").json("gpus")["gpus"][0]
    assert (h100["nvlink"], h100["memory_used_mib"]) == (list(range(1, 8)), 0)


def test_a_lost_card(lab, test_data):
    host = lab.host(test_data / "captures" / "xml-mock" / "qx-gb200-lost.xml")
    remapped, lost = host.json("gpus")["gpus"]
    assert (remapped["health"], lost["health"]) == ("unhealthy", "lost")
    assert "row remapping" in remapped["health_reason"]
    # The first card has faults of its own. Once they are waived, the lost one costs it nothing.
    host.call("resume", remapped["uuid"])
    assert host.job_env()["GPULOT_GPUS"] == remapped["uuid"]
