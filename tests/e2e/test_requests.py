"""Which cards a request gets, and what it is told about them."""
import pytest

from harness import cards, machine, until
from workloads import Gate, occupy


def test_hidden_cards_are_three_distinct_ones(lab):
    host = lab.host("hidden-cards")
    gate = Gate(lab)
    runs = [host.start("run", *gate.command) for _ in range(3)]
    gate.started(3)
    assert host.indexes(uuids[0] for _, _, uuids in gate.starts()) == [0, 1, 2]
    host.call("run", "--no-wait", "--", "true", status=75)
    gate.open(3)
    assert [run.wait() for run in runs] == [0, 0, 0]


def test_cuda_numbers_are_not_minors(lab):
    env = lab.host("hidden-cards").job_env("--pin", "2")
    assert env["CUDA_VISIBLE_DEVICES"] == "2"
    assert env["CUDA_DEVICE_ORDER"] == "PCI_BUS_ID"
    uuid = machine("hidden-cards")["gpus"][2]["uuid"]
    assert env["GPULOT_GPUS"] == env["NVIDIA_VISIBLE_DEVICES"] == uuid


def test_cuda_numbers_follow_the_bus_not_the_index(lab):
    description = cards(2)
    description["gpus"][0]["pci_bus_id"] = "00000001:01:00.0"
    assert lab.host(description).job_env("--pin", "0")["CUDA_VISIBLE_DEVICES"] == "1"


def test_uuids_when_configured(lab):
    env = lab.host("two-models", config="cuda_visible_devices: uuids").job_env()
    assert env["CUDA_VISIBLE_DEVICES"] == env["GPULOT_GPUS"]


def test_two_models(lab):
    host = lab.host("two-models")
    assert host.granted("--gpus", 2) == [0, 1]
    assert "different models" in host.refusal("--gpus", 2, "--same-model")
    assert host.granted("--vram", "40G") == [0]
    assert host.granted() == [1]
    assert host.granted("--model", "blackwell") == [0]
    assert host.granted("--where", "compute_capability >= 10.0") == [0]
    assert host.granted("--prefer", "memory >= 90G") == [0]
    assert host.granted("--prefer", "memory <= 40G", "--weight", "-20") == [0]
    assert host.granted("--pin", "GPU-512f,1") == [0, 1]
    assert "97887" in host.refusal("--vram", "100G")
    host.refusal("--vendor", "amd")
    host.refusal("--nodes", 2)


def test_sold_sizes(lab):
    host = lab.host(cards(1, memory_mib=23028))
    assert host.granted("--vram", "24G") == host.granted("--share", "24gb") == [0]
    assert "23028" in host.refusal("--vram", "25G")
    assert "23028" in host.refusal("--vram", "23029M")


def test_no_gpu(lab):
    host = lab.host("no-gpu")
    assert "no" in host.refusal()
    env = host.job_env("--gpus", 0, env={"CUDA_VISIBLE_DEVICES": "0", "HIP_VISIBLE_DEVICES": "0"})
    assert env["CUDA_VISIBLE_DEVICES"] == env["HIP_VISIBLE_DEVICES"] == env["GPULOT_GPUS"] == ""
    assert env["NVIDIA_VISIBLE_DEVICES"] == "void"
    assert "0 simulated GPUs" in host.call().stdout


def test_one_lost(lab):
    host = lab.host("one-lost")
    env = host.job_env("--gpus", 3)
    assert host.indexes(env["GPULOT_GPUS"].split(",")) == [0, 1, 3]
    assert env["CUDA_VISIBLE_DEVICES"] == env["GPULOT_GPUS"]
    assert "lost" in host.refusal("--gpus", 4)
    assert "lost" in host.call("status").stdout


def test_unified_memory_is_not_counted_twice(lab):
    host = lab.host("unified-memory")
    assert host.granted() == host.granted("--vram", "40G") == [0]
    assert "unified" in host.call("status").stdout
    occupy(host, "--share", "80G")
    host.call("run", "--no-wait", "--gpus", 0, "--ram", "60G", "--", "true", status=75)
    host.call("run", "--no-wait", "--share", "30G", "--", "true")


def test_linked_pairs_stay_whole(lab):
    host = lab.host("nvlink-pairs")
    singles = host.indexes(occupy(host).uuids + occupy(host).uuids)
    assert singles in ([0, 2], [1, 3])
    assert host.granted("--gpus", 2, "--nvlink") in ([0, 2], [1, 3])
    host.refusal("--gpus", 3, "--nvlink")


def test_slices_are_offered_and_never_their_card(lab):
    host = lab.host(cards(2, "NVIDIA H100 80GB HBM3", 81559, compute_capability="9.0",
                          mig=["3g.40gb", "3g.40gb"]))
    taken = occupy(host, "--gpus", 2).uuids + occupy(host, "--gpus", 2, "--mig", "3g.40gb").uuids
    assert len(set(taken)) == 4 and all(uuid.startswith("MIG-") for uuid in taken)
    host.refusal("--vram", "60G")


def test_several_slices_bring_a_warning(lab):
    host = lab.host(cards(1, "NVIDIA H100 80GB HBM3", 81559, mig=["1g.10gb", "1g.10gb"]))
    result = host.call("run", "--gpus", 2, "--", "sh", "-c", "echo $CUDA_VISIBLE_DEVICES")
    assert result.stdout.count("MIG-") == 2
    assert "one process may" in result.stderr


def test_shares_are_charged_at_the_grant(lab):
    host = lab.host(cards(1))
    gate = Gate(lab)
    runs = [host.start("run", "--no-wait", "--share", "10G", *gate.command) for _ in range(20)]
    gate.started(2)
    until(lambda: sum(run.poll() == 75 for run in runs) == 18)
    assert len(gate.starts()) == 2
    assert [job["gpus"][0]["share_mib"] for job in host.json("jobs")["jobs"]] == [10240, 10240]


def test_a_share_is_told_its_size_and_that_it_is_advisory(lab):
    host = lab.host(cards(1, memory_mib=20000))
    env = host.job_env("--share", "25%")
    assert (env["GPULOT_SHARE_MIB"], env["GPULOT_SHARE_FRACTION"]) == ("5000", "0.25")
    assert "GPULOT_SHARE_MIB" not in host.job_env(env={"GPULOT_SHARE_MIB": "1"})
    assert "advisory" in host.call("run", "--share", "1G", "--", "true").stderr


def test_binpack_and_spread(lab):
    host = lab.host(cards(2))
    used = host.indexes(occupy(host, "--share", "4G").uuids)
    assert host.granted("--share", "4G", "--policy", "binpack") == used
    assert host.granted("--share", "4G", "--policy", "spread") != used


def test_compute_cpus_and_ram_are_counted(lab):
    host = lab.host(cards(1))
    occupy(host, "--share", "1G", "--compute-share", "60%", "--cpus", 30, "--ram", "250G")
    for flags in (["--share", "1G", "--compute-share", "50%"], ["--gpus", 0, "--cpus", 2.5],
                  ["--gpus", 0, "--ram", "7G"]):
        host.call("run", "--no-wait", *flags, "--", "true", status=75)
    host.call("run", "--share", "1G", "--compute-share", "40%", "--cpus", 2, "--", "true")
    assert "32" in host.refusal("--cpus", 33)


def test_units_on_a_full_card(lab):
    host = lab.host(cards(1))
    occupy(host)
    for size in ("16Gi", "16G", "16gb"):
        result = host.call("run", "--no-wait", "--share", size, "true", status=75)
        assert "16384 MiB" in result.stderr
    assert "needs a unit" in host.refusal("--share", "16")
    assert "above 0" in host.refusal("--share", "0")


@pytest.mark.parametrize("flags, words", [
    (["--gpu", "2"], "unknown flag --gpu"),
    (["--gpus", "-1"], "--gpus"),
    (["--gpus", "0", "--vram", "1G"], "--vram needs a card"),
    (["--pin", "0", "--gpus", "2"], "--pin names 1"),
    (["--where", "colour = red"], "colour"),
    (["--weight", "5"], "--prefer"),
    (["--time", "90"], "duration"),
    (["--compute-mode", "prohibited"], "exclusive_process"),
    (["--share", "1G", "--compute-mode", "exclusive_process"], "several processes"),
    (["--array", "1-3"], "unknown flag --array here; it goes after: submit\n"),
    (["--mem=4G"], "--vram is a card's size"),
    (["--gpus", "0,1"], "--pin names cards"),
    (["--gpus", "0.5"], "--share asks for part"),
])
def test_bad_flags_name_their_cause_and_start_nothing(lab, flags, words):
    host = lab.host("two-models")
    assert words in host.refusal(*flags)
    assert host.daemon_pid() is None


def test_dry_run_runs_nothing(lab):
    host = lab.host("two-models")
    mark = lab.fresh("mark")
    out = host.call("run", "--dry-run", "--vram", "40G", "--", "touch", mark).stdout
    assert "would start now" in out and "GPU-512f26ad" in out and "32760" in out
    assert not mark.exists() and host.json("jobs", "--all")["jobs"] == []
    occupy(host, "--gpus", 2)
    assert host.json("submit", "--dry-run")["starts_now"] is False
