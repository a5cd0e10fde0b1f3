"""Health by NVIDIA's catalogue of Xids, the driver's recovery action, and the fabric's state."""
import concurrent.futures

import pytest

from drivers import CallLog
from harness import cards, until
from kube_stand_ins import Kubelet
from nomad_client import Plugin, sick
from workloads import enqueue, occupy

HURRIED = "probe_deadline: 1s\n"
UUIDS = [gpu["uuid"] for gpu in cards(2)["gpus"]]
SLICES = [{"profile": "3g.20gb", "uuid": "MIG-a", "gi": 1},
          {"profile": "3g.20gb", "uuid": "MIG-b", "gi": 2}]


def card(host, index=0):
    return host.json("gpus", status=None)["gpus"][index]


def h100s(count, **more):
    return cards(count, "NVIDIA H100", 81559, compute_capability="9.0", nvlink="switch", **more)


def test_xids_that_the_catalogue_calls_harmless_end_nothing(lab):
    host = lab.host(cards(1))
    job = occupy(host)
    host.edit_card(0, xid=[39, 60, 70, 105, 126, 139, 37, 137])
    assert (card(host)["health"], host.state(job.id)) == ("healthy", "running")


@pytest.mark.parametrize("xid, action, health, state", [
    (145, "none", "healthy", "running"),
    (145, "reset", "unhealthy", "failed"),
    (145, None, "unhealthy", "running"),
    (154, "drain_p2p", "unhealthy", "running"),
    (94, "drain_and_reset", "unhealthy", "running"),
    (109, "reset", "unhealthy", "failed"),
    (None, "reboot", "unhealthy", "failed"),
    (48, "none", "unhealthy", "failed"),
])
def test_the_drivers_verdict(lab, xid, action, health, state):
    host = lab.host(cards(1))
    job = occupy(host)
    host.edit_card(0, xid=xid, recovery_action=action)
    assert (card(host)["health"], card(host)["recovery_action"]) == (health, action)
    assert host.await_state(job.id, state)["hardware_failure"] == (state == "failed")


def test_a_fault_from_before_the_daemon_lasts_until_the_driver_withdraws_it(lab):
    host = lab.host(cards(1, recovery_action="reset"))
    assert "asks for a reset" in host.refusal()
    assert "still unhealthy" in host.call("resume", 0).stderr
    host.edit_card(0, recovery_action="none")
    host.call("run", "--no-wait", "true")


def test_pages_that_wait_to_be_retired_are_named(lab):
    host = lab.host(cards(1, page_retirement="pending"))
    assert card(host)["row_remapping"] == "pending" and "GPU 0" in host.call("doctor").stdout


def test_a_slices_fault_is_that_slices(lab):
    host = lab.host(cards(1, "NVIDIA A100", 40960, mig=SLICES))
    victim, spared = occupy(host, "--pin", "MIG-a"), occupy(host, "--pin", "MIG-b")
    host.edit_card(0, xid={"xid": 48, "gpu_instance_id": 1, "compute_instance_id": 0})
    job = host.await_state(victim.id, "failed")
    assert job["hardware_failure"] and "MIG-a" in job["reason"] and "Xid 48" in job["reason"]
    host.edit_card(0, xid=None)
    host.kill_daemon()
    assert card(host)["health"] == "healthy"
    assert [part["health"] for part in card(host)["mig"]] == ["unhealthy", "healthy"]
    assert "Xid 48" in host.refusal("--pin", "MIG-a") and "Xid 48" in host.call("status").stdout
    assert "Xid 48" in host.call("doctor", status=1).stdout
    spared.open()
    host.call("wait", spared.id)
    assert host.job_env()["GPULOT_GPUS"] == "MIG-b"
    host.call("resume", 0)
    host.call("run", "--no-wait", "--pin", "MIG-a", "true")

    both = occupy(host), occupy(host)
    host.edit_card(0, xid=48)
    assert all(host.await_state(job.id, "failed")["hardware_failure"] for job in both)


def test_a_plugin_withdraws_only_that_slice(lab):
    host = lab.host(cards(1, "NVIDIA A100", 40960, mig=SLICES))
    plugin = Plugin(host).configure()
    plugin.fingerprint()
    host.edit_card(0, xid={"xid": 48, "gpu_instance_id": 2})
    assert list(sick(plugin.fingerprint(sick))) == ["MIG-b"]
    host.call("resume", UUIDS[0], program="gpulot-nomad")
    assert plugin.reserve("MIG-b")["GPULOT_GPUS"] == "MIG-b"
    plugin.shut_down()


@pytest.mark.parametrize("state", ["not_started", "in_progress", "failed", "unhealthy"])
@pytest.mark.parametrize("driver", ["570.148.08", "580.65.06"])
def test_a_card_whose_fabric_is_not_up_is_waited_for(lab, state, driver):
    host = lab.host({**h100s(2, fabric=state), "driver_version": driver})
    job = enqueue(host, "--gpus", 2)
    assert "fabric" in host.show(job.id)["reason"]
    assert "nvidia-fabricmanager" in host.call("doctor", status=1).stdout
    host.edit_card(0, fabric="healthy")
    host.edit_card(1, fabric="limited")
    job.started()
    assert card(host)["nvlink"] == [1]

    host.edit_card(0, fabric=state)
    assert (card(host)["health"], host.state(job.id)) == ("unhealthy", "running")


def test_a_job_for_linked_cards_waits_for_their_fabric(lab):
    host = lab.host(h100s(2, fabric="in_progress"))
    job = host.submit("--gpus", 2, "--nvlink", "true")
    assert "fabric" in host.show(job)["reason"]
    host.edit(lambda m: m.update(h100s(2, fabric="healthy")))
    host.call("wait", job)


def test_before_hopper_the_sign_is_a_switch_with_no_live_link(lab):
    description = cards(2, "NVIDIA A100", 40960, nvlink="switch", fabric="not_started")
    host = lab.host(description)
    assert "fabric" in host.call("run", "--no-wait", "true", status=75).stderr
    host.edit_card(0, fabric="healthy")
    assert host.granted("--no-wait") == [0]
    assert lab.host(description, config="require_fabric: false").granted("--pin", 1) == [1]


def test_saved_output_of_an_unhealthy_fabric(lab, test_data):
    host = lab.host(test_data / "captures" / "xml-mock" / "qx-gb200-fabric-degraded.xml")
    assert sum("fabric" in (gpu["health_reason"] or "") for gpu in host.json("gpus")["gpus"]) == 1


def test_a_slow_card_delays_work_and_is_not_blamed(lab):
    host = lab.host(cards(2), config=HURRIED)
    failing = occupy(host, "--pin", 1, code=3)
    host.edit_card(1, fault="hang")
    failing.open()
    job = host.await_state(failing.id, "failed")
    assert (job["hardware_failure"], job["exit_code"]) == (False, 3)
    submitted, run = host.submit("--gpus", 2, "true"), host.start("run", "--gpus", 2, "true")
    assert "no answer" in host.show(submitted)["reason"]
    until(lambda: len(host.json("jobs")["jobs"]) == 2)
    host.edit_card(1, fault=None)
    host.call("wait", submitted)
    assert run.wait() == 0


def test_a_card_that_is_slow_the_first_time_is_waited_for(lab):
    description = cards(2)
    description["gpus"][1]["fault"] = "hang"
    host = lab.host(description, config=HURRIED)
    job = host.submit("--gpus", 2, "true")
    assert "3 cards" in host.refusal("--gpus", 3)
    host.edit_card(1, fault=None)
    host.call("wait", job)


def test_the_plugins_refuse_no_task_for_a_slow_card(lab):
    calls = CallLog(lab, cards(2))
    host = lab.host(calls.machine, config="probe_deadline: 2s")
    plugin = Plugin(host).configure()
    plugin.fingerprint()
    host.edit_card(1, fault="hang")
    assert list(sick(plugin.fingerprint(sick))) == [UUIDS[1]]
    with concurrent.futures.ThreadPoolExecutor() as pool:
        calls.forget()
        reserved = pool.submit(plugin.reserve, UUIDS[1])
        until(lambda: calls.cards_asked("MemoryInfo_v2").count("0") >= 3)
        host.edit_card(1, fault=None)
        assert reserved.result()["GPULOT_GPUS"] == UUIDS[1]
    plugin.shut_down()

    host, kubelet = lab.host(cards(2), config=HURRIED), Kubelet(lab)
    plugin = kubelet.plugin(host)
    kubelet.endpoint().await_healthy(UUIDS)
    host.edit_card(1, fault="hang")
    kubelet.endpoint().await_healthy(UUIDS[:1])
    assert kubelet.endpoint().variables(UUIDS[1])["GPULOT_GPUS"] == UUIDS[1]
    plugin.stop()
