"""The chart without our scheduler on a real Kubernetes. A stand-in binds pods as Volcano does."""
import contextlib
import json
import subprocess
import sys

import pytest

from harness import ROOT, cards, machine
from kube_cluster import RIG
from kube_site import (A, B, C, CARD_MIB, CORES, GRANT, MEMORY, NO_WEBHOOK, NUMBER, PERCENT, SHARED,
                       WHOLE, eventually, running_site)
from volcano_stand_in import LOCK, Volcano

WITHOUT_OURS = {"scheduler": {"enabled": False}}
PHASE = "volcano.sh/bind-phase"


@pytest.fixture(scope="module")
def cluster():
    with running_site() as site:
        yield site


@pytest.fixture
def site(cluster):
    yield cluster
    cluster.show()
    cluster.clear()


@pytest.fixture
def volcano(site):
    site.use("hidden-cards", SHARED, {NUMBER: 60, MEMORY: 3 * CARD_MIB, CORES: 300}, **WITHOUT_OURS)
    site.await_webhook()
    return Volcano(site)


def run(volcano, pod):
    volcano.site.create(pod)
    eventually(lambda: volcano.bind(pod["metadata"]["name"]), "Volcano to bind it")


def await_annotation(site, pod, key, value):
    eventually(lambda: site.pods()[pod]["metadata"]["annotations"][key] == value, f"{key}: {value}")


@contextlib.contextmanager
def other_plugin(site, offers):
    with subprocess.Popen([RIG, "exec", site.rig_folder, sys.executable,
                           ROOT / "tests" / "other_plugin.py", json.dumps(offers)],
                          stdin=subprocess.PIPE):
        site.await_offer({resource: len(ids) for resource, ids in offers.items()})
        yield


def test_taking_over_from_nvidias_hamis_and_volcanos_plugins(site):
    """This comes first, since the chart must not be installed yet."""
    description = cards(6, memory_mib=10000)
    uuids = [gpu["uuid"] for gpu in description["gpus"]]
    slots = [f"{uuid}-{n}" for uuid in uuids[4:] for n in range(2)]
    for name, offers, limits, annotations in [
            ("nvidias", {WHOLE: uuids[:1]}, {WHOLE: 1}, None),
            ("hamis", {WHOLE: slots}, {WHOLE: 1},
             {"hami.io/vgpu-devices-allocated": f"{uuids[1]},NVIDIA,900,0:;"}),
            ("volcanos", {NUMBER: slots, MEMORY: [f"{uuids[5]}-memory-{n}" for n in range(500)]},
             {NUMBER: 1, MEMORY: 300}, {GRANT: f"{uuids[2]},NVIDIA,300,0:"})]:
        with other_plugin(site, offers):
            site.create(site.pod(name, limits, annotations, nodeName="node1"))
            site.given(name)

    site.use(description, offers={WHOLE: 4}, **WITHOUT_OURS)
    for pod, uuid in (("hamis", uuids[1]), ("volcanos", uuids[2])):
        site.await_event("node1", uuid, f"pod default/{pod} still holds it")
    assert {site.card(name, {WHOLE: 1}) for name in ("one", "two")} < set(uuids[3:])
    site.delete("one", "two")

    # The kubelet would fail every pod that asks for memory, so none is sent.
    site.use(description, SHARED, {NUMBER: 0}, **WITHOUT_OURS)
    site.await_event("node1", f"pod default/volcanos holds {MEMORY} from another device plugin")
    site.await_webhook()
    site.create(site.pod("new", {MEMORY: 1000}))
    assert not Volcano(site).bind("new")
    assert {site.phase(name) for name in ("nvidias", "hamis", "volcanos")} == {"Running"}
    site.delete("nvidias", "hamis", "volcanos")
    site.await_event("node1", f"the kubelet takes {MEMORY}", "five minutes")
    assert not Volcano(site).bind("new")

    # A kubelet that has lost its checkpoint does not wait the five minutes.
    site.await_gone("nvidias", "hamis", "volcanos", "one", "two")
    site.rig("restart", "kubelet", "/var/lib/kubelet/device-plugins/kubelet_internal_checkpoint")
    site.await_offer({NUMBER: 120, MEMORY: "60k"})
    eventually(lambda: site.fetch("node", 9394, "/readyz").stdout == "ok", "the plugin")
    eventually(lambda: Volcano(site).bind("new"), "Volcano to bind it")
    assert site.given("new")["GPULOT_SHARE_MIB"] == "1000"


def test_the_default_values_honour_volcanos_grants(site, volcano):
    """Its pods need not even name it, and the chart has started no scheduler."""
    assert not site.own_pods("scheduler")
    many = site.pod("many", {NUMBER: 2, MEMORY: 1000, CORES: 30}, schedulerName="volcano",
                    annotations={"volcano.sh/vgpu-podgroup-policy": "spread"})
    many["spec"]["containers"] += [site.container("many", "plain", {}),
                                   site.container("many", "second", {PERCENT: 35})]
    assert "Volcano is not installed" in site.submit(many).stderr
    assert volcano.bind("many")
    run(volcano, site.pod("count", {NUMBER: 1}))

    main = site.given("many")
    assert (main["GPULOT_GPUS"], main["CUDA_DEVICE_MEMORY_LIMIT_1"]) == (f"{A},{B}", "1000m")
    assert site.given("many", "second")["GPULOT_SHARE_MIB"] == str(CARD_MIB * 35 // 100)
    assert site.given("count")["GPULOT_GPUS"] == C
    for name in ("many", "count"):
        await_annotation(site, name, PHASE, "success")
        assert site.pods()[name]["metadata"]["annotations"]["volcano.sh/devices-to-allocate"] == ""


def test_the_node_lock_is_released_after_a_success_and_after_a_refusal(site, volcano):
    volcano.lock = True
    for i in range(3):
        run(volcano, site.pod(f"pod{i}", {MEMORY: 1000 + i}))
    assert [site.given(f"pod{i}")["GPULOT_SHARE_MIB"] for i in range(3)] == ["1000", "1001", "1002"]
    run(volcano, site.pod("refused", {NUMBER: 1}, labels=NO_WEBHOOK, schedulerName="volcano",
                          initContainers=[site.container("refused", "first", {NUMBER: 2})]))
    await_annotation(site, "refused", PHASE, "failed")
    eventually(lambda: LOCK not in site.node()["metadata"]["annotations"], "the lock to go")


def test_an_init_container_borrows_a_main_containers_share(site, volcano):
    def with_init(name, limits, **more):
        return site.pod(name, {MEMORY: 3000}, initContainers=[
            {**site.container(name, "first", limits, stays=False), **more}])
    run(volcano, with_init("borrower", {MEMORY: 2000}))
    first, main = site.given("borrower", "first"), site.given("borrower")
    assert (first["GPULOT_SHARE_MIB"], main["GPULOT_SHARE_MIB"]) == ("2000", "3000")
    assert first["GPULOT_GPUS"] == main["GPULOT_GPUS"]
    await_annotation(site, "borrower", PHASE, "success")
    assert "can only borrow" in site.denial(with_init("larger", {MEMORY: 4000}))
    assert "sidecar" in site.denial(with_init("sidecar", {MEMORY: 1}, restartPolicy="Always"))


def test_no_pod_that_asks_for_a_card_runs_without_one(site, volcano):
    for name, limits in (("memory", {MEMORY: 3000}), ("older", {"volcano.sh/gpu-memory": 3000}),
                         ("older-count", {"volcano.sh/gpu-number": 1})):
        run(volcano, site.pod(name, limits, schedulerName="volcano"))
        assert site.given(name)["GPULOT_GPUS"] in (A, B)
    assert site.given("older")["GPULOT_SHARE_MIB"] == "3000"
    assert f"add {NUMBER}: 1" in site.denial(
        site.pod("unseen", {MEMORY: 3000}, labels=NO_WEBHOOK, schedulerName="volcano"))
    assert "not trusted" in site.denial(site.pod("elsewhere", {MEMORY: 1}, schedulerName="other"))

    site.create(site.pod("ungranted", {MEMORY: 3000}))
    assert volcano.bind("ungranted", grants=False)
    site.await_event("ungranted", "deviceshare.VGPUEnable")
    assert not (site.out / "ungranted.main").exists()


def test_a_forged_grant_gets_nothing(site, volcano):
    forged = {GRANT: f"{A},NVIDIA,{CARD_MIB},0:", "volcano.sh/vgpu-node": "node1"}
    site.create_unchecked(site.pod("direct", {NUMBER: 1}, forged, NO_WEBHOOK,
                                   schedulerName="volcano", nodeName="node1"))
    site.create(
        site.pod("older", {"volcano.sh/gpu-number": 1}, forged, NO_WEBHOOK,
                 schedulerName="volcano"),
        site.pod("written", {NUMBER: 1}, forged, schedulerName="volcano"))
    assert volcano.bind("older") and volcano.bind("written", grants=False)
    site.await_event("direct", "trusted_schedulers")
    site.await_event("older", "older mode")
    site.await_event("written", "with no grant")
    assert not list(site.out.iterdir())


def test_a_lost_card_gets_no_pod(site, volcano):
    broken = machine("hidden-cards")
    broken["gpus"][0]["fault"] = "lost"
    site.write_machine(broken)
    eventually(lambda: f"{A},0," in site.node()["metadata"]["annotations"][
        "volcano.sh/node-vgpu-register"], "the card to have no slots")
    for i in range(3):
        run(volcano, site.pod(f"pod{i}", {MEMORY: 1000}))
    assert {site.given(f"pod{i}")["GPULOT_GPUS"] for i in range(3)} == {B}
    site.write_machine(machine("hidden-cards"))
