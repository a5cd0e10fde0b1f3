"""`gpulot labels`, beside what gpu-feature-discovery writes."""
import re

import pytest

from harness import ROOT, cards, machine

STRATEGIES = ["none", "single", "mixed"]
WORD = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
CLIQUE = {"fabric_clique": "00000000-0000-0000-0000-000000000001.0"}


def mock(count, name, memory_mib, capability, driver="550.163.01", cuda="12.4", **more):
    """One of NVIDIA's mock hosts, on which the reference was written. All claim MIG."""
    host = cards(count, name, memory_mib, compute_capability=capability, **{"mig": False, **more})
    return {**host, "driver_version": driver, "cuda_version": cuda,
            "machine_type": "DGX A100 (test)"}


A100 = mock(8, "NVIDIA A100-SXM4-40GB", 40960, "8.0")
EMPTY_MIG = mock(8, "NVIDIA A100-SXM4-40GB", 40960, "8.0", mig=[])
REFERENCES = {
    "a100": (A100, "none"),
    "a100-single": (A100, "single"),
    "a100-mixed": (A100, "mixed"),
    **{f"a100-migon-empty-{strategy}": (EMPTY_MIG, strategy) for strategy in STRATEGIES},
    "t4": (mock(4, "NVIDIA T4", 16384, "7.5"), "none"),
    "l40s": (mock(8, "NVIDIA L40S", 49152, "8.9"), "none"),
    "h100": (mock(8, "NVIDIA H100 80GB HBM3", 81920, "9.0", **CLIQUE), "none"),
    "b200": (mock(8, "NVIDIA B200", 196608, "10.0", "560.35.03", "12.6"), "none"),
    "gb200": (mock(8, "NVIDIA GB200", 196608, "10.0", "580.65.06", "13.0", **CLIQUE), "none"),
    "gb300": (mock(8, "NVIDIA GB300 NVL", 294912, "10.0", "570.124.06", "12.8", **CLIQUE), "none"),
    "mixed-models-a": (mock(1, "NVIDIA RTX 5000 Ada Generation", 32760, "8.9", "595.80", "13.2"),
                       "none"),
}


def lines(host, strategy="none"):
    return host.call("labels", "--mig-strategy", strategy).stdout.splitlines()


def labels(host, strategy="none"):
    return dict(line.removeprefix("nvidia.com/").split("=") for line in lines(host, strategy))


def has(found, wanted):
    """In `wanted`, None stands for a label that must be absent."""
    assert {key: found.get(key) for key in wanted} == wanted


def split(*profiles):
    return cards(2, "NVIDIA H100 80GB HBM3", 81559, compute_capability="9.0", mig=[
        {"profile": profile, "memory_mib": 9984 * int(profile[0]), "multiprocessors": 16}
        for profile in profiles])


@pytest.mark.parametrize("name", REFERENCES)
def test_key_for_key(lab, test_data, name):
    description, strategy = REFERENCES[name]
    version, *rest = lines(lab.host(description), strategy)
    assert version.startswith("gpulot/version=")
    assert sorted(rest) == sorted((test_data / "gfd" / f"{name}.txt").read_text().splitlines())


def test_memory_is_in_mib_and_the_version_is_told(lab):
    host = lab.host("a100-40g")
    has(labels(host), {"gpu.memory": "40536", "mig.capable": "true", "gfd.timestamp": None})
    assert labels(host)["gpulot/version"] == host.json("daemon", "status")["version"]


def test_single_describes_one_slice(lab):
    has(labels(lab.host(split("1g.10gb", "1g.10gb", "1g.10gb")), "single"), {
        "gpu.product": "NVIDIA-H100-80GB-HBM3-MIG-1g.10gb", "gpu.count": "6", "gpu.memory": "9984",
        "gpu.replicas": "1", "gpu.multiprocessors": "16", "gpu.slices.gi": "1",
        "gpu.engines.copy": "1", "gpu.family": "hopper", "mig.strategy": "single"})


def test_two_profiles(lab):
    host = lab.host(split("3g.40gb", "1g.10gb", "1g.10gb"))
    has(labels(host, "single"), {"gpu.product": "NVIDIA-H100-80GB-HBM3-MIG-INVALID",
                                 "gpu.count": "0", "gpu.sharing-strategy": ""})
    has(labels(host, "mixed"), {
        "gpu.count": "2", "gpu.replicas": "0", "mig-1g.10gb.count": "4", "mig-3g.40gb.count": "2",
        "mig-3g.40gb.slices.ci": "3", "mig-3g.40gb.product": "NVIDIA-H100-80GB-HBM3-MIG-3g.40gb"})
    has(labels(host), {"gpu.count": "2", "mig-1g.10gb.count": None, "mig.strategy": None})


def test_a_mixed_host_whichever_card_comes_first(lab):
    host = lab.host("two-models")
    found = labels(host)
    has(found, {
        "gpu.count": "2", "gpu.memory": "32760", "gpu.product": "mixed", "gpu.family": "mixed",
        "gpu.compute.major": None, "gpu.compute.minor": None,
        "gpulot/NVIDIA-RTX-5000-Ada-Generation.count": "1",
        "gpulot/NVIDIA-RTX-5000-Ada-Generation.memory": "32760",
        "gpulot/NVIDIA-RTX-PRO-6000-Blackwell-Max-Q-Workstation-Edition.memory": "97887"})
    host.edit(lambda m: m["gpus"].reverse())
    assert labels(host) == found


def test_facts_of_the_slot(lab):
    has(labels(lab.host(cards(1, pci_class="compute", vgpu_guest=True))),
        {"gpu.mode": "compute", "vgpu.present": "true", "gpu.machine": "unknown"})


def test_nothing_false_is_said(lab):
    has(labels(lab.host("unified-memory")), {"gpu.memory": None, "gpu.count": "1"})
    has(labels(lab.host("one-lost")), {"gpu.count": "3", "gpulot/gpu.failed": "1"})
    assert set(labels(lab.host("no-gpu"))) == {"gpulot/version", "vgpu.present"}
    assert set(labels(lab.host({**cards(1), "fault": "no_driver"}))) == \
        {"gpulot/version", "gpulot/driver"}
    result = lab.host({**cards(1), "fault": "mismatch"}).call("labels", status=1)
    assert result.stdout == "" and "version mismatch" in result.stderr


def test_labels_are_always_valid_and_sorted(lab):
    odd = cards(4, mig=["1c.3g.40gb+me.all"])
    odd.update(driver_version="r.." + "9" * 70, machine_type="-[7X06]- " * 14)
    for gpu, name in zip(odd["gpus"], ["W" * 95, "W" * 94 + "V", "(™)", "a=b,c\n.d."]):
        gpu["name"] = name
    host = lab.host("no-gpu")
    for description in [odd, *(machine(file.stem) for file in (ROOT / "machines").glob("*.json"))]:
        host.edit(lambda m: m.update(description))
        for strategy in STRATEGIES:
            found = lines(host, strategy)
            assert found and found == sorted(found)
            assert len({line.partition("=")[0] for line in found}) == len(found)
            for line in found:
                assert re.fullmatch(rf"(nvidia\.com|gpulot)/{WORD}=({WORD})?", line)


def test_an_unknown_strategy_is_bad_usage(lab):
    result = lab.host("a100-40g").call("labels", "--mig-strategy", "all", status=2)
    assert "none, single or mixed" in result.stderr
