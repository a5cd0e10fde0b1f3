"""Machine files as people save and edit them, and the simulator as other programs see it."""
import json
import os
import subprocess
import sys

import pytest

from drivers import simulator_env
from harness import cards, machine, until

XML = """<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">
<nvidia_smi_log>
\t<driver_version>550.54.15</driver_version>
\t<gpu id="00000000:3B:00.0">
\t\t<product_name>NVIDIA L4</product_name>
\t\t<uuid>GPU-11111111-2222-3333-4444-555555555555</uuid>
\t\t<fb_memory_usage><total>23034 MiB</total><used>9 MiB</used></fb_memory_usage>
\t\t<processes><process_info><pid>7</pid><process_name>/opt/café</process_name>
\t\t</process_info></processes>
\t</gpu>
</nvidia_smi_log>
"""
JSON = json.dumps(cards(2, processes=[{"pid": 7, "name": "café"}]), indent=1, ensure_ascii=False)
SAVINGS = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16BE": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "prompts": lambda text: f"\n{{env}} u@box:~$ cat <saved\n{text}\n[u@box ~]$ ".encode(),
}
CLIENT = """
import ctypes as c, os
nvml = c.CDLL("libnvidia-ml.so.1")
assert nvml.nvmlInit_v2() == 0
card, number = c.c_void_p(), c.c_uint()
assert nvml.nvmlDeviceGetHandleByIndex_v2(0, c.byref(card)) == 0
"""
PRINT_MODE = "nvml.nvmlDeviceGetComputeMode(card, c.byref(number)); print(number.value)"
DEFAULT, EXCLUSIVE_THREAD, PROHIBITED, EXCLUSIVE_PROCESS = range(4)
NOT_SUPPORTED, NO_PERMISSION, TIMEOUT = 3, 4, 10


def nvml(host, code, prelude=CLIENT, env=None):
    """Runs Python against the simulator, and gives the numbers that it prints."""
    result = host.call("-c", prelude + code, program=sys.executable,
                       env={**simulator_env(host), **(env or {})})
    return [int(word) for word in result.stdout.split()]


def set_mode(host, mode):
    return nvml(host, f"print(nvml.nvmlDeviceSetComputeMode(card, {mode}))")[0]


def problem(host):
    return host.json("gpus", status=None)["driver"]["problem"]


@pytest.mark.parametrize("text", [XML, JSON], ids=["xml", "json"])
def test_every_saving_reads_the_same(lab, text):
    host = lab.host(text.encode())
    plain = host.json("gpus")
    assert plain["gpus"][0]["processes"][0]["name"] == "café"
    for name, save in SAVINGS.items():
        host.file.write_bytes(save(text))
        assert host.json("gpus") == plain, name


@pytest.mark.parametrize("contents, cause", [
    ("$ nvidia-smi -q -x\n" + XML.replace("</uuid>", "</uid>"), "line 8: mismatched tag"),
    (XML[:XML.index("\t\t<uuid>")], "line 7: the file ends before"),
    ('{\n "gpus": [\n  {"uuid": "GPU-a" "name": "A"}]}', "line 3: '}' expected"),
    (json.dumps(cards(2, memory=5)), 'card 0: unknown key "memory"'),
    ("", "line 1: the file is empty"),
])
def test_a_broken_file_gets_its_line_and_cause(lab, contents, cause):
    host = lab.host(contents.encode())
    assert cause in problem(host) and str(host.file) in problem(host)
    assert cause in host.call("run", "--no-wait", "--", "true", status=None).stderr


def test_what_is_not_a_file(lab):
    assert "No such file" in problem(lab.host(lab.fresh("absent")))
    os.mkfifo(pipe := lab.fresh("pipe"))
    assert "not a regular file" in problem(lab.host(pipe))


def test_a_half_written_file_ends_nothing(lab):
    host = lab.host(cards(1))
    job = host.start("run", "--", "sh", "-c", "echo started; read line; exit 7",
                     stdin=subprocess.PIPE)
    assert job.stdout.readline() == "started\n"
    whole = host.file.read_text()
    host.file.write_text(whole[:len(whole) // 2])
    assert "line 1" in problem(host)
    host.file.write_text(whole)
    assert problem(host) is None
    job.communicate("\n")
    assert job.returncode == 7


def test_an_edit_shows_in_the_next_command(lab):
    host = lab.host(cards(1))
    for memory_mib in range(20000, 20005):
        host.file.write_text(json.dumps(cards(1, memory_mib=memory_mib)))
        assert host.json("gpus")["gpus"][0]["memory_mib"] == memory_mib


def test_a_mode_is_shared_and_the_file_is_not_written(lab):
    host = lab.host({**cards(1), "anyone_sets_modes": True})
    other_user = lab.ordinary_host(host.file)
    before = host.file.read_bytes()
    assert set_mode(host, EXCLUSIVE_PROCESS) == 0
    assert nvml(other_user, PRINT_MODE) == [EXCLUSIVE_PROCESS]
    assert set_mode(other_user, PROHIBITED) == 0
    assert host.json("gpus")["gpus"][0]["compute_mode"] == "prohibited"
    assert set_mode(host, EXCLUSIVE_THREAD) == NOT_SUPPORTED
    assert host.file.read_bytes() == before
    assert nvml(lab.host(before), PRINT_MODE) == [DEFAULT]


def test_an_ordinary_user_may_not_set_a_mode(lab):
    host = lab.ordinary_host("left-exclusive-a")
    assert set_mode(host, DEFAULT) == NO_PERMISSION
    assert nvml(host, PRINT_MODE) == [EXCLUSIVE_PROCESS]


def test_a_job_sees_the_mode_that_its_daemon_set(lab):
    host = lab.host({**machine("left-exclusive-a"), "anyone_sets_modes": True})
    settings = [f"{key}={value}" for key, value in simulator_env(host).items()]
    result = host.call("run", "--pin", 0, "--compute-mode", "default", "--", "env", "-u",
                       "GPULOT_HOME", *settings, sys.executable, "-c", CLIENT + PRINT_MODE)
    assert result.stdout == f"{DEFAULT}\n"
    until(lambda: nvml(host, PRINT_MODE) == [EXCLUSIVE_PROCESS])


def test_xids_arrive_once_and_again_after_an_edit(lab):
    host = lab.host(cards(1, xid=[13, 31]))
    edited = json.dumps(cards(1, xid=79, fault="lost"))
    assert nvml(host, f"""
events, data = c.c_void_p(), (c.c_uint64 * 4)()
nvml.nvmlEventSetCreate(c.byref(events))
nvml.nvmlDeviceRegisterEvents(card, c.c_uint64(8), events)
def wait():
    print(nvml.nvmlEventSetWait_v2(events, data, 0) or data[2])
wait(), wait(), wait()
with open(os.environ["GPULOT_SIMULATE"], "w") as file:
    file.write({edited!r})
wait(), wait()
nvml.nvmlEventSetFree(events)
""") == [13, 31, TIMEOUT, 79, TIMEOUT]


def test_without_a_machine_there_is_no_driver(lab):
    assert nvml(lab.host("no-gpu"), "print(ctypes.CDLL('libnvidia-ml.so.1').nvmlInit_v2())",
                prelude="import ctypes\n", env={"GPULOT_SIMULATE": None}) == [9]
