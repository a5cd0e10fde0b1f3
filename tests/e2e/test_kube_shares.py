"""How gpulot-kube node hands over shares, with stand-ins for the kubelet and the API server."""
import json
import pathlib
import shutil
import signal

import pytest

from harness import BUILD, DEADLINE_S, machine, until
from kube_stand_ins import GRANT, MEMORY, NUMBER, ApiServer, Kubelet, message, share_pod

A, B, C = (gpu["uuid"] for gpu in machine("hidden-cards")["gpus"])
SHARED = "kubernetes: {cards: [{use: shared}]}"


@pytest.fixture
def kubelet(lab):
    return Kubelet(lab)


@pytest.fixture
def api(lab):
    api = ApiServer(lab)
    api.put("nodes", {"metadata": {"name": "box", "labels": {"theirs": "yes"}}})
    return api


class Sharer:
    def __init__(self, lab, kubelet, api, config="", flags=()):
        self.kubelet, self.api, self.flags = kubelet, api, flags
        self.host = lab.host("hidden-cards", config=f"{SHARED}\n{config}")
        self.start()

    def start(self):
        self.plugin = self.kubelet.plugin(self.host, self.api.kubeconfig(), "--node-name=box",
                                          *self.flags)
        self.endpoint = self.kubelet.endpoint(NUMBER)

    def arrive(self, name, memory_mib, grant=None):
        self.kubelet.holdings[name] = {}
        return self.api.put("pods", share_pod(name, memory_mib,
                                              grant or f"{A},NVIDIA,{memory_mib},0:", "box"))

    def admit(self, name, slot):
        variables = self.endpoint.variables(f"{C}::s{slot}")
        self.kubelet.holdings[name] = {NUMBER: [f"{C}::s{slot}"]}
        return variables


@pytest.fixture
def sharer(lab, kubelet, api):
    return Sharer(lab, kubelet, api)


def test_a_pod_keeps_its_share_if_a_deposed_scheduler_failed_on_it_too(sharer):
    pod = sharer.arrive("contested", 1000)
    pod["status"]["conditions"][0]["status"] = "False"
    sharer.api.put("pods", pod)
    assert sharer.admit("contested", 0)["GPULOT_GPUS"] == A


def test_a_share_goes_to_the_pod_that_the_kubelet_is_admitting(sharer):
    sharer.api.put("pods", share_pod("older", 1000, f"{B},NVIDIA,1000,0:", "box"))
    sharer.arrive("newer", 5632)
    assert sharer.admit("newer", 0) == {
        "NVIDIA_VISIBLE_DEVICES": A, "GPULOT_GPUS": A, "CUDA_DEVICE_MEMORY_LIMIT_0": "5632m",
        "CUDA_DEVICE_SM_LIMIT": "0", "GPULOT_SHARE_MIB": "5632", "GPULOT_SHARE_FRACTION": "0.5",
        "GPULOT_SHARE_ENFORCE": "none"}
    slot = message("Ids")(ids=[f"{C}::s0"])
    sharer.endpoint.call("PreStartContainer", slot, "Ids")
    sharer.kubelet.holdings = {"older": {NUMBER: [f"{C}::s0"]}}
    with pytest.raises(Exception, match="given another pod's share"):
        sharer.endpoint.call("PreStartContainer", slot, "Ids")
    sharer.plugin.stop()


def test_a_capped_container_gets_the_library_and_an_account_of_its_own(lab, kubelet, api):
    sharer = Sharer(lab, kubelet, api, "shares: {enforce: cap}")
    sharer.arrive("first", 1000)
    first = sharer.admit("first", 0)
    sharer.arrive("second", 1000)
    given = sharer.endpoint.allocate(f"{C}::s1")
    second = {pair.key: pair.value for pair in given.variables}
    assert first["GPULOT_SHARE_ENFORCE"] == "cap" and first["GPULOT_CAP"] != second["GPULOT_CAP"]
    assert first["GPULOT_CAP"].startswith(f"{A}:1000:/dev/shm/")
    files = {mount.container_path: pathlib.Path(mount.host_path).read_bytes()
             for mount in given.mounts if mount.read_only}
    library = files["/etc/ld.so.preload"].decode().strip()
    assert files[library] == (BUILD / "lib" / "libgpulot-cap.so").read_bytes()
    sharer.plugin.stop()

    sharer.host.build = lab.fresh("without-library")
    shutil.copytree(BUILD / "bin", sharer.host.build / "bin")
    kubelet.plugin(sharer.host, "--node-name=box").await_log("libgpulot-cap.so is not installed")


@pytest.mark.parametrize("grant, reason", [
    (f"{A},NVIDIA,11264,0:", "is not what it asks for"),
    (f"{A},NVIDIA,1000,0:{B},NVIDIA,1000,0:", "the 1 card asked for"),
    ("GPU-elsewhere,NVIDIA,1000,0:", "not a shared card of this node"),
    ("nonsense", "is not UUID,NVIDIA,MIB,CORES"),
])
def test_a_forged_grant_gets_nothing(sharer, grant, reason):
    sharer.arrive("forger", 1000, grant)
    assert reason in sharer.endpoint.refusal(f"{C}::s0")
    sharer.arrive("honest", 2000)
    assert sharer.admit("honest", 0)["GPULOT_SHARE_MIB"] == "2000"


def test_the_accounts_outlast_a_crash_and_an_edited_annotation(sharer):
    first = sharer.arrive("first", 8000)
    sharer.admit("first", 0)
    first["metadata"]["annotations"][GRANT] = f"{B},NVIDIA,8000,0:"
    first["status"]["startTime"] = "2030-01-01T00:00:00Z"
    sharer.plugin.process.kill()
    sharer.plugin.process.wait()
    sharer.start()
    sharer.arrive("second", 4000)
    assert "has 3264 MiB" in sharer.endpoint.refusal(f"{C}::s1")
    sharer.api.delete("pods", "first")
    sharer.arrive("third", 4000)
    assert sharer.admit("third", 1)["GPULOT_GPUS"] == A


def test_running_pods_are_counted_without_stored_accounts(sharer):
    sharer.arrive("running", 8000)["status"]["startTime"] = "2030-01-01T00:00:00Z"
    sharer.kubelet.holdings["running"] = {NUMBER: [f"{C}::s0"]}
    sharer.arrive("new", 4000)
    assert "has 3264 MiB" in sharer.endpoint.refusal(f"{C}::s1")


@pytest.mark.parametrize("watched", [False, True])
def test_a_share_with_no_stored_account_keeps_its_card_from_whole_use(lab, kubelet, api, watched):
    pod = share_pod("running", 8000, f"{A},NVIDIA,8000,0:", "box")
    pod["status"]["startTime"] = "2030-01-01T00:00:00Z"
    api.put("pods", pod)
    kubelet.holdings["running"] = {NUMBER: [f"{C}::s0"]}
    flags = (api.kubeconfig(), "--node-name=box", "--label-node") if watched else ()
    plugin = kubelet.plugin(lab.host("hidden-cards"), *flags)
    plugin.await_log(f"{A} is unhealthy: pod lab/running")
    kubelet.endpoint().await_healthy([B, C] if watched else [])
    del kubelet.holdings["running"]
    kubelet.endpoint().await_healthy([A, B, C])


def test_a_connection_that_dies_in_silence_does_not_fail_the_pod(sharer):
    until(lambda: any("watch=1" in line for line in sharer.api.requests))
    sharer.api.faults.append(("/pods", None))
    sharer.arrive("patient", 1000)
    assert sharer.admit("patient", 0)["GPULOT_GPUS"] == A and not sharer.api.faults


def test_two_candidates_are_waited_out(sharer):
    sharer.arrive("rejected", 1000)
    sharer.arrive("admitted", 2000)
    request = message("IdsByContainer")(containers=[{"ids": [f"{C}::s0"]}]).SerializeToString()
    answer = sharer.endpoint.channel.unary_unary("/v1beta1.DevicePlugin/Allocate").future(request)
    until(lambda: sum("/pods?" in line and "watch" not in line
                      for line in sharer.api.requests) >= 3)
    sharer.api.delete("pods", "rejected")
    assert b"2000m" in answer.result()


def volcanos(sharer, name, grant, *limits, init=()):
    pod = share_pod(name, 0, grant, "box")
    pod["metadata"]["annotations"].update({
        "volcano.sh/vgpu-node": "box", "volcano.sh/bind-phase": "allocating",
        "volcano.sh/devices-to-allocate": grant})
    pod["spec"].update(schedulerName="volcano", **{
        key: [{"name": f"{stem}{i or ''}", "resources": {"limits": {NUMBER: "1", **asked}}}
              for i, asked in enumerate(asks)]
        for key, stem, asks in (("containers", "main", limits), ("initContainers", "init", init))})
    sharer.kubelet.holdings[name] = {}
    return sharer.api.put("pods", pod)["metadata"]["annotations"]


def test_volcanos_hand_over_goes_a_container_at_a_time(sharer):
    node = sharer.api.objects["nodes"]["box"]["metadata"].setdefault("annotations", {})
    node["hamivgpu"] = "2030-01-01T00:00:00Z"
    second = f"{B},NVIDIA,2000,0:"
    pod = volcanos(sharer, "pod", f"{A},NVIDIA,1000,0:;{second}", {MEMORY: "1k"}, {MEMORY: "2k"})
    assert sharer.admit("pod", 0)["GPULOT_GPUS"] == A
    until(lambda: pod["volcano.sh/devices-to-allocate"] == f";{second}")
    assert pod["volcano.sh/bind-phase"] == "allocating" and "hamivgpu" in node

    # The next plugin finishes what this one could not write.
    sharer.api.faults += [("PATCH.*/pods/", 500)] * 100
    assert sharer.endpoint.variables(f"{C}::s1")["GPULOT_GPUS"] == B
    sharer.plugin.process.kill()
    sharer.plugin.process.wait()
    with sharer.api.changed:
        sharer.api.faults.clear()
    sharer.start()
    until(lambda: "hamivgpu" not in node)
    assert (pod["volcano.sh/bind-phase"], pod["volcano.sh/devices-to-allocate"]) == ("success", "")
    sharer.plugin.stop()


@pytest.mark.parametrize("granted, outcome", [
    (3942, "3942"), (3941, "3941"), (11264, "3942"), (3940, "is not what it asks for")])
def test_volcanos_percentages(sharer, granted, outcome):
    volcanos(sharer, "pod", f"{A},NVIDIA,{granted},0:", {f"{MEMORY}-percentage": "35"})
    answer = sharer.endpoint.refusal(f"{C}::s0")
    assert f'value: "{outcome}"' in answer if outcome.isdigit() else outcome in answer


def test_a_grant_for_another_node_or_from_an_untrusted_scheduler(lab, kubelet, api):
    sharer = Sharer(lab, kubelet, api)
    volcanos(sharer, "moved", f"{A},NVIDIA,1,0:", {MEMORY: "1"})["volcano.sh/vgpu-node"] = "other"
    assert "not make its grant for this node" in sharer.endpoint.refusal(f"{C}::s0")
    sharer.plugin.stop()
    api.delete("pods", "moved")
    (sharer.host.home / "gpulot.yaml").write_text(
        "kubernetes: {cards: [{use: shared}], trusted_schedulers: [gpulot]}")
    sharer.start()
    volcanos(sharer, "untrusted", f"{A},NVIDIA,1,0:", {MEMORY: "1"})
    assert "trusted_schedulers" in sharer.endpoint.refusal(f"{C}::s0")


def test_no_share_is_offered_while_the_kubelet_takes_memory_for_a_device(sharer):
    checkpoint = sharer.kubelet.folder / "device-plugins" / "kubelet_internal_checkpoint"
    checkpoint.write_text(json.dumps({"Data": {"RegisteredDevices": {MEMORY: None}}}))
    sharer.endpoint.await_healthy([])
    node = sharer.api.objects["nodes"]["box"]["metadata"]
    until(lambda: f"{A},0," in node.get("annotations", {}).get("volcano.sh/node-vgpu-register", ""))
    checkpoint.write_text(json.dumps({"Data": {"RegisteredDevices": {NUMBER: []}}}))
    sharer.endpoint.devices(lambda now: all(slot.health == "Healthy" for slot in now.values()))
    sharer.plugin.stop()


@pytest.mark.parametrize("level", ["warn", "stop"])
def test_a_container_that_uses_a_card_of_which_it_has_no_share(lab, kubelet, api, level):
    """Any text of the process's cgroups will do as its container's id."""
    sharer = Sharer(lab, kubelet, api, f"shares: {{enforce: {level}, grace: 0s}}",
                    ["--measure-memory", "--metrics-address=127.0.0.1:0"])
    process = sharer.host.start("infinity", program="/bin/sleep")
    pod = sharer.arrive("pod", 1000)
    assert sharer.admit("pod", 0)["GPULOT_SHARE_ENFORCE"] == level
    pod["status"]["containerStatuses"] = [
        {"name": "main", "containerID": "runtime://:", "state": {"running": {}}}]
    api.put("pods", pod)
    sharer.host.edit_card(1, processes=[{"pid": process.pid, "memory_mib": 5}])
    until(lambda: f"container main has 5 MiB on {B}, where its share is 0 MiB" in api.messages())
    page = sharer.plugin.fetch("metrics", "/metrics")[1]
    labels = f'namespace="lab",pod="pod",container="main",uuid="{A}"'
    assert f"share_bytes{{{labels}}} {1000 << 20}\n" in page
    if level == "stop":
        assert process.wait(DEADLINE_S) == -signal.SIGKILL
    sharer.plugin.stop()
    assert (process.poll() is None) == (level == "warn")
