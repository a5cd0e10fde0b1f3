"""Letting go of the driver, and noticing that it has been upgraded."""
import shutil

import pytest

from amd import Tree, host_of
from drivers import CallLog, build_stand_in
from harness import cards, until
from kube_stand_ins import Kubelet, Program
from nomad_client import Plugin, refusal, sick
from workloads import enqueue, occupy

UUIDS = [gpu["uuid"] for gpu in cards(2)["gpus"]]


@pytest.fixture
def calls(lab):
    return CallLog(lab, {**cards(2), "anyone_sets_modes": True})


def test_a_released_driver_is_left_alone_until_resume(lab, calls):
    host = lab.host(calls.machine)
    running = occupy(host, after="gpulot run -- true || exit 9")
    assert calls.clients()
    assert "1 running job" in host.call("drain", "--release", "--reason", "new driver").stderr
    assert not calls.clients()

    calls.forget()
    waiting = enqueue(host, "--gpus", 2, "--where", "cuda_version >= 12")
    running.open()
    host.call("wait", running.id)
    host.kill_daemon()
    status = host.json("status")
    assert status["driver"]["state"] == "released"
    assert [(gpu["uuid"], gpu["health"]) for gpu in status["gpus"]] == \
        [(uuid, "drained") for uuid in UUIDS]
    assert "new driver" in host.show(waiting.id)["reason"]
    assert "24564 MiB" in host.refusal("--vram", "40G")
    assert "released" in host.call("resume", 0).stderr
    assert not calls.cards_asked("nvml")

    host.edit(lambda m: m.update(driver_version="590.48.01"))
    assert host.call("resume").stderr.count("still") == 0
    waiting.started()
    assert host.json("status")["driver"]["version"] == "590.48.01"


def test_releasing_for_one_cards_reset(lab, calls):
    host = lab.host(calls.machine)
    host.call("gpus")
    host.edit_card(1, xid=119, recovery_action="reset")
    remedies = " ".join(f["remedy"] or "" for f in host.json("doctor", status=1)["findings"])
    assert "gpulot drain --release 1" in remedies
    host.call("drain", "--release", 1)
    assert not calls.clients()
    assert "released" in host.call("run", "--no-wait", "--pin", 0, "true", status=75).stderr
    host.call("run", "--no-wait", "--gpus", 0, "true")
    assert "released" in host.call("doctor", status=1).stdout

    host.edit_card(1, xid=None, recovery_action="none")
    assert host.call("resume", 1).stderr.count("still") == 0
    assert host.granted("--no-wait", "--gpus", 2) == [0, 1]


def test_a_mode_is_restored_once_the_driver_is_back(lab, calls):
    host = lab.host(calls.machine)
    job = occupy(host, "--pin", 0, "--compute-mode", "exclusive_process")
    host.call("drain", "--release")
    job.open()
    host.call("wait", job.id)
    assert not calls.clients()
    host.call("resume")
    until(lambda: host.json("gpus")["gpus"][0]["compute_mode"] == "default")


def test_a_driver_that_hangs_can_be_released(lab, calls):
    host = lab.host(calls.machine, config="probe_deadline: 1s")
    host.call("gpus")
    host.edit_card(0, fault="hang")
    host.call("drain", "--release")
    assert not calls.clients()


def test_amd_cards_are_released_too(lab):
    host = host_of(lab, Tree(lab, 2).config())
    host.call("drain", "--release", 0)
    assert host.json("status")["driver"]["state"] == "released"
    job = host.submit("--gpus", 2, "true")
    host.call("resume", 0)
    host.call("wait", job)


def test_an_idle_private_daemon_lets_go_by_itself(lab, calls):
    host = lab.host(calls.machine)
    host.call("gpus")
    host.edit_card(0, xid=13)
    host.call("wait", host.submit("true"))
    host.edit_card(0, xid=None)
    held, daemon = host.submit("--after", host.submit("true"), "true"), host.daemon_pid()
    host.call("wait", held)
    until(lambda: host.json("jobs") and not calls.clients(), pause_s=0.2)
    assert host.json("gpus")["gpus"][0]["last_xid"] == 13
    assert host.granted("--gpus", 2) == [0, 1] and host.daemon_pid() == daemon


def test_the_nomad_plugin_lets_go(lab, calls):
    host = lab.host(calls.machine)
    plugin = Plugin(host).configure()
    plugin.fingerprint()
    host.call("drain", "--release", "--reason", "new driver", program="gpulot-nomad")
    assert not calls.clients()
    reasons = sick(plugin.fingerprint(sick))
    assert list(reasons) == UUIDS and "new driver" in reasons[UUIDS[0]]
    plugin.shut_down()

    calls.forget()
    plugin = Plugin(host).configure()
    assert "new driver" in refusal(plugin.reserve, UUIDS[0])
    assert not calls.cards_asked("nvml")
    host.call("resume", program="gpulot-nomad")
    plugin.fingerprint(lambda fingerprint: not sick(fingerprint))
    assert "not drained" in host.call("resume", program="gpulot-nomad", status=1).stderr
    assert not calls.cards_asked("RunningProcesses")
    plugin.shut_down()


def test_the_kubernetes_plugin_lets_go(lab, calls):
    host, kubelet = lab.host(calls.machine), Kubelet(lab)
    state = ["--state-dir", kubelet.folder / "state"]
    assert "--state-dir" in host.call("drain", *state, program="gpulot-kube", status=1).stderr
    plugin = kubelet.plugin(host)
    kubelet.endpoint().await_healthy(UUIDS)
    host.call("drain", *state, program="gpulot-kube")
    kubelet.endpoint().await_healthy([])
    assert calls.clients()
    host.call("drain", "--release", *state, program="gpulot-kube")
    assert not calls.clients()
    plugin.stop()

    calls.forget()
    plugin = kubelet.plugin(host)
    plugin.await_log("released")
    assert not calls.cards_asked("nvml")
    host.call("resume", *state, program="gpulot-kube")
    kubelet.endpoint().await_healthy(UUIDS)
    plugin.stop()


def test_the_labeller_holds_the_driver_only_while_it_reads(lab, calls):
    file = lab.fresh("labels")
    labeller = Program(lab.host(calls.machine), "labels", "-o", file)
    until(lambda: file.exists() and not calls.clients())
    labeller.stop()


def test_an_upgrade_is_noticed_before_the_next_grant(lab):
    host = lab.host(cards(1))
    host.call("run", "true")
    host.edit(lambda m: m.update(fault="mismatch"))
    assert "version mismatch" in host.call("run", "--no-wait", "true", status=75).stderr


@pytest.mark.parametrize("old_file", ["removed", "kept"])
def test_a_library_that_is_replaced_on_the_disk_is_loaded_again(lab, old_file):
    old = build_stand_in(lab.fresh("old"), "nvml.c", "libnvidia-ml.so.570")
    new = build_stand_in(lab.fresh("new"), "nvml.c", "libnvidia-ml.so.580", "-DINIT_STATUS=18")
    folder = lab.fresh("lib")
    folder.mkdir()
    (folder / "libnvidia-ml.so.1").symlink_to(old / "libnvidia-ml.so.570")
    host = lab.host(cards(1))
    host.env.update(GPULOT_SIMULATE=None, LD_LIBRARY_PATH=str(folder))
    host.call("run", "true")
    (folder / "libnvidia-ml.so.1").unlink()
    (folder / "libnvidia-ml.so.1").symlink_to(new / "libnvidia-ml.so.580")
    if old_file == "removed":
        shutil.rmtree(old)
    assert "version mismatch" in host.call("run", "--no-wait", "true", status=75).stderr
