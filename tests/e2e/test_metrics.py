"""The daemon's page for Prometheus, and the hook."""
import json
import os
import select
import signal
import socket
import urllib.error
import urllib.parse

import pytest

from harness import DEADLINE_S, alive, cards, until
from monitoring import (AWKWARD, AWKWARD_SHOWN, METRICS, QUICK_SAMPLES, await_page, fetch,
                        metrics_url, process, samples, set_card, values)
from workloads import enqueue, occupy

MIB = 1 << 20


def connect(lab, url):
    parts = urllib.parse.urlsplit(url)
    client = socket.create_connection((parts.hostname, parts.port), DEADLINE_S)
    lab.undo.append(client.close)
    return client


def configure(host, text):
    draft = host.lab.fresh("draft")
    draft.write_text(text)
    draft.rename(host.home / "gpulot.yaml")


def test_cards_jobs_and_the_queue_are_published(lab):
    machine = cards(2)
    machine["gpus"][0].update(utilization_percent=70, temperature_c=61, power_mw=180500,
                              ecc_corrected=3, xid=13)
    host = lab.host(machine, config=METRICS + QUICK_SAMPLES)
    url = metrics_url(host)
    host.call("run", "--", "false", status=1)
    first = occupy(host, "--pin", "0", "--share", "6G", "--name", AWKWARD)
    second = occupy(host, "--pin", "0", "--share", "25%")
    enqueue(host, "--gpus", "2")
    set_card(host, 0, processes=[process(first.pid, 5000)])
    page = await_page(url, "gpulot_job_memory_bytes", 5000 * MIB, job_id=first.id)

    [(labels, load)] = samples(page, "DCGM_FI_DEV_GPU_UTIL")
    assert load == 70, "and the card that reports none has no sample"
    assert labels == {
        "gpu": "0", "UUID": machine["gpus"][0]["uuid"], "pci_bus_id": "00000000:01:00.0",
        "device": "nvidia0", "model": "NVIDIA RTX A5000", "hostname": "box",
        "job_id": f"{first.id},{second.id}", "user": host.show(first.id)["user"]}
    expected = {
        "DCGM_FI_DEV_FB_USED": [5000, 0], "DCGM_FI_DEV_FB_FREE": [19564, 24564],
        "DCGM_FI_DEV_GPU_TEMP": [61], "DCGM_FI_DEV_POWER_USAGE": [180.5],
        "DCGM_FI_DEV_XID_ERRORS": [13], "DCGM_FI_DEV_ECC_SBE_VOL_TOTAL": [3],
        "gpulot_gpu_healthy": [1, 1], "gpulot_jobs_running": [2], "gpulot_jobs_waiting": [1]}
    assert {name: values(page, name) for name in expected} == expected
    assert values(page, "gpulot_gpu_granted_ratio") == pytest.approx([0.5, 0], abs=0.002)
    assert values(page, "gpulot_job_granted_memory_bytes", job_name=AWKWARD_SHOWN) == [6144 * MIB]
    assert values(page, "gpulot_jobs_ended_total", state="failed") == [1]
    assert values(page, "gpulot_queue_longest_wait_seconds")[0] > 0

    await_page(url, "gpulot_drift", 1, kind="idle", job_id=second.id)
    set_card(host, 1, fault="lost")
    page = await_page(url, "gpulot_gpu_health", 1, gpu="1", health="lost")
    assert values(page, "DCGM_FI_DEV_FB_USED", gpu="1") == []


def test_clocks_are_published(lab):
    host = lab.host(b"""<?xml version="1.0" ?><nvidia_smi_log><gpu id="00000000:01:00.0">
        <product_name>Tesla T4</product_name><uuid>GPU-a</uuid>
        <clocks><sm_clock>585 MHz</sm_clock><mem_clock>5000 MHz</mem_clock></clocks>
        </gpu></nvidia_smi_log>""", config=METRICS)
    page = await_page(metrics_url(host), "DCGM_FI_DEV_SM_CLOCK", 585)
    assert values(page, "DCGM_FI_DEV_MEM_CLOCK") == [5000]


def test_the_page_follows_the_settings(lab):
    host = lab.host(cards(1))
    assert host.json("daemon", "start")["metrics_url"] is None

    with socket.create_server(("127.0.0.1", 0)) as rival:
        port = rival.getsockname()[1]
        configure(host, f"metrics: {{port: {port}}}")
        until(lambda: "Address already in use" in host.call("status").stderr, "the complaint")
        host.call("run", "--", "true")
    url = metrics_url(host)
    assert url == f"http://127.0.0.1:{port}/metrics"
    assert values(fetch(url), "gpulot_build_info", simulated="true") == [1]

    silent = connect(lab, url)
    configure(host, "")
    until(lambda: host.json("daemon", "status")["metrics_url"] is None, "the page to go")
    assert select.select([silent], [], [], DEADLINE_S)[0], "its connections go with it"


def test_clients_cannot_use_up_the_daemon(lab):
    host = lab.host(cards(1), config=METRICS)
    url = metrics_url(host)
    silent = [connect(lab, url) for _ in range(100)]
    assert silent[0].recv(1) == b""
    assert values(fetch(url), "gpulot_settings_valid") == [1]
    until(lambda: len(os.listdir(f"/proc/{host.daemon_pid()}/fd")) < 64, "descriptors to be closed")

    for request in (b"GET /metrics HTTP/1.1\r\nX: " + b"x" * 9000 + b"\r\n\r\n", b"\0\xff\r\n\r\n",
                    b"POST /metrics HTTP/1.1\r\nContent-Length: 99999999\r\n\r\n"):
        client = connect(lab, url)
        client.sendall(request)
        assert client.recv(10) in (b"HTTP/1.1 4", b"HTTP/1.1 5")
    with pytest.raises(urllib.error.HTTPError, match="/metrics"):
        fetch(url.removesuffix("metrics"))
    host.call("run", "--", "true")
    host.call("daemon", "stop")


@pytest.mark.parametrize("config, cause", [
    ("metrics: {port: 70000}", "line 1: port"),
    ("metrics: {address: localhost}", "'localhost' is not an IP address"),
    ("sampling: {every: 0s}", "at least 1s"),
    ("hook: {command: [[a]]}", "expected a single value"),
])
def test_bad_settings_are_named(lab, config, cause):
    assert cause in lab.host(cards(1), config=config).call("status", status=1).stderr


def lines_of(path, count):
    def written():
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return len(lines) >= count and lines
    return until(written, f"{count} lines in {path}")


def test_the_hook_gets_each_end_as_text(lab):
    log, name = lab.fresh("log"), lab.fresh("name")
    host = lab.host(cards(1), config=(
        f'hook:\n  command: cd {lab.path}; printf %s "$GPULOT_HOOK_NAME" > {name}; cat >> {log}\n'))
    running = occupy(host, "--name", AWKWARD, code=3)
    waiting = enqueue(host)
    host.call("cancel", waiting.id)
    running.open()

    cancelled, failed = map(json.loads, lines_of(log, 2))
    assert [cancelled[key] for key in ("id", "state", "gpus")] == [waiting.id, "cancelled", None]
    assert failed == {
        "event": "job_end", "host": "box", "id": running.id, "name": AWKWARD, "state": "failed",
        "user": host.show(running.id)["user"], "exit_code": 3, "reason": "exited with status 3",
        "gpus": running.uuids[0]}
    assert name.read_text() == AWKWARD
    assert not (lab.path / "x").exists()


def test_the_hook_hears_of_each_change_of_health_once(lab):
    log = lab.fresh("log")
    script = f"echo $GPULOT_HOOK_EVENT $GPULOT_HOOK_INDEX $GPULOT_HOOK_HEALTH >> {log}"
    host = lab.host(cards(2), config=QUICK_SAMPLES + f"hook: {{command: [sh, -c, '{script}']}}")
    set_card(host, 1, fault="no_permission")
    host.call("gpus")
    lines_of(log, 1)
    host.call("daemon", "stop")
    host.call("run", "--", "true")
    lines_of(log, 2)
    set_card(host, 1, fault=None)
    assert lines_of(log, 3) == [
        "health_change 1 inaccessible", "job_end", "health_change 1 healthy"]


def test_a_stuck_hook_holds_up_no_job_and_is_killed(lab):
    log = lab.fresh("log")
    hook = f"hook:\n  command: sleep 600 & echo $! >> {log}; wait\n  timeout: "
    host = lab.host(cards(1), config=METRICS + hook + "1h")
    host.call("run", "--", "true")
    [first] = lines_of(log, 1)
    configure(host, METRICS + hook + "1s")
    host.call("run", "--", "true")
    assert alive(first)

    os.kill(int(first), signal.SIGKILL)
    second = lines_of(log, 2)[1]
    until(lambda: not alive(second), "the hook's child to be killed")
    await_page(metrics_url(host), "gpulot_hook_failures_total", 1)
