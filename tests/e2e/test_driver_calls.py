"""Which of NVML's calls are made, and how often."""
import os
import subprocess

import pytest

from drivers import CallLog, build_stand_in
from harness import BUILD, cards, until
from workloads import occupy

LISTS = "RunningProcesses"
PROCESSES = [{"pid": 1900000 + i, "name": "python", "memory_mib": 100 * i} for i in (1, 2, 3)]


def processes(host, index=0):
    return [(process["pid"], process["memory_mib"])
            for process in host.json("gpus")["gpus"][index]["processes"]]


def test_a_run_lists_only_its_own_card_and_status_none(lab):
    calls = CallLog(lab, cards(8))
    host = lab.host(calls.machine)
    host.call("status")
    calls.forget()
    host.call("status")
    assert calls.cards_asked("MemoryInfo") and not calls.cards_asked(LISTS)
    [card] = host.granted()
    assert calls.cards_asked(LISTS) == [str(card)] * 2


def test_steady_jobs_cause_no_lists_as_the_cards_are_watched(lab):
    calls = CallLog(lab, cards(2))
    host = lab.host(calls.machine, config="sampling: {every: 1s}")
    job = occupy(host, "--gpus", 2)
    host.edit_card(0, processes=[{"pid": job.pid, "memory_mib": 9000}])
    host.call("status")
    calls.forget()
    until(lambda: calls.cards_asked("MemoryInfo_v2").count("0") >= 6)
    assert calls.cards_asked("Utilization") and len(calls.cards_asked(LISTS)) <= 4


class Driver:
    """A real path to NVML, with two cards whose one process is in a file. An edit of it shows only
    in the answers, where an edit of a machine file makes the probe read everything again."""

    def __init__(self, lab):
        folder = build_stand_in(lab.fresh("lib"), "nvml.c", "libnvidia-ml.so.1", "-DWITH_PROCESSES")
        self.file = lab.fresh("use")
        self.set(used_mib=0)
        self.host = lab.host(cards(2))
        self.host.env.update(GPULOT_SIMULATE=None, LD_LIBRARY_PATH=str(folder),
                             STAND_IN_USE=str(self.file))
        self.host.call("status")

    def set(self, used_mib, pid=0):
        """On the first card."""
        draft = self.file.with_suffix(".draft")
        draft.write_text(f"{used_mib} {pid}")
        draft.rename(self.file)


@pytest.mark.parametrize("used_mib", [600, 0])
@pytest.mark.parametrize("flags", [[], ["--no-wait"]])
def test_a_card_that_has_just_been_taken_is_not_granted(lab, used_mib, flags):
    driver = Driver(lab)
    assert driver.host.job_env()["GPULOT_GPUS"] == "GPU-stand-in-0"
    driver.set(used_mib, os.getpid())
    assert driver.host.job_env(*flags)["GPULOT_GPUS"] == "GPU-stand-in-1"


def test_with_no_other_card_the_job_waits_or_is_turned_away(lab):
    driver = Driver(lab)
    host = driver.host
    driver.set(0, os.getpid())
    assert str(os.getpid()) in host.call("run", "--no-wait", "--pin", 0, "true", status=75).stderr
    driver.set(1)
    host.call("status")
    driver.set(1, os.getpid())
    job = host.submit("--pin", 0, "true")
    until(lambda: str(os.getpid()) in (host.show(job)["reason"] or ""))
    assert host.show(job)["started_at"] is None
    driver.set(0)
    host.call("wait", job)


def test_a_process_that_has_gone_is_not_taken_from_an_old_list(lab):
    driver = Driver(lab)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as first:
        driver.set(600, first.pid)
        assert processes(driver.host) == [(first.pid, 600)]
    driver.set(600, os.getpid())
    assert processes(driver.host) == [(os.getpid(), 600)]


def test_mps_clients_are_listed_only_where_there_may_be_some(lab):
    description = cards(3, processes=PROCESSES)
    client = {"pid": 1900009, "memory_mib": 5000, "type": "mps"}
    description["gpus"][1]["processes"] = [{"pid": 1900008, "name": "nvidia-cuda-mps-server"}]
    description["gpus"][2]["processes"] = [client]
    calls = CallLog(lab, description)
    assert processes(lab.host(calls.machine), 2) == [(1900009, 5000)]
    assert set(calls.cards_asked("MPS")) == {"1", "2"}


def exported():
    symbols = subprocess.check_output(["nm", "-D", "--defined-only",
                                       BUILD / "lib" / "libnvidia-ml.so.1"], text=True)
    return {word for word in symbols.split() if word.startswith("nvml")}


def seen(host):
    """The first version of the memory call does not tell the driver's reserve."""
    node = host.json("gpus")
    for gpu in node["gpus"]:
        del gpu["memory_reserved_mib"]
    return node, host.call("labels").stdout


def test_the_newest_call_is_used_and_each_older_one_gives_the_same(lab):
    description = cards(2, "NVIDIA H100", compute_capability="9.0", processes=PROCESSES, xid=13,
                        temperature_c=40, fabric_clique="00000000-0000-0000-0000-000000000001.0")
    description["gpus"][0]["nvlink"] = [1]
    calls = CallLog(lab, description)
    host = lab.host(calls.machine)
    newest = seen(host)
    names = {name for _, name, _ in calls.all()}
    assert not any(f"{name}_v2" in exported() or name.replace("_v2", "_v3") in exported() - {name}
                   for name in names)
    assert processes(host) == [(process["pid"], process["memory_mib"]) for process in PROCESSES]

    versioned = [name for name in exported() if name.endswith(("_v2", "_v3", "V"))]
    for unsupported in ([name for name in versioned if not name.endswith("_v2")], versioned,
                        [name for name in versioned if name.endswith("Processes_v2")]):
        host = lab.host({**description, "unsupported_calls": unsupported})
        assert seen(host) == newest


@pytest.mark.parametrize("version", ["535.54.03", "535.86.10", "535.104.05"])
def test_drivers_that_changed_the_size_of_an_entry(lab, version):
    host = lab.host({**cards(1, processes=PROCESSES), "driver_version": version})
    assert processes(host) == [(process["pid"], process["memory_mib"]) for process in PROCESSES]
