"""The DRA driver, with stand-ins for the kubelet and the API server that can do it wrong."""
import json

import pytest

from harness import DEADLINE_S, cards, machine, until
from kube_stand_ins import ApiServer, Kubelet, grpc, message

A, B, C = (gpu["uuid"] for gpu in machine("hidden-cards")["gpus"])
FIRST, SECOND, _ = (f"gpu-{gpu['minor']}" for gpu in machine("hidden-cards")["gpus"])
DRIVER = "gpu.nvidia.com"


class Driver:
    def __init__(self, lab, api, use, description="hidden-cards", flags=(), **rule):
        self.flags = flags
        self.api, self.kubelet, self.specs = api, Kubelet(lab), lab.fresh("cdi")
        self.host = lab.host(description, config=json.dumps(
            {"shares": {"enforce": "cap"}, "kubernetes": {"cards": [{"use": use, **rule}]}}))
        self.start()

    def start(self):
        self.plugin = self.kubelet.plugin(
            self.host, self.api.kubeconfig(), "--node-name=box", f"--cdi-dir={self.specs}",
            f"--cdi-static-dir={self.host.home}", "--metrics-address=127.0.0.1:0", *self.flags)
        self.plugin.await_log("is healthy|is unhealthy")

    def call(self, method, request, reply):
        socket = self.kubelet.folder / "plugins_registry" / "gpulot-dra.sock"
        with grpc.insecure_channel(f"unix:{socket}",
                                   [("grpc.use_local_subchannel_pool", 1)]) as channel:
            return message(reply).FromString(channel.unary_unary(method)(
                request.SerializeToString(), timeout=DEADLINE_S, wait_for_ready=True))

    def for_claims(self, verb, names, reply):
        request = message("Claims")(claims=[{"space": "lab", "name": name, "uid": f"uid-{name}"}
                                            for name in names])
        answer = self.call(f"/k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin/Node{verb}Resources",
                           request, reply)
        assert [claim.uid for claim in answer.claims] == [f"uid-{name}" for name in names]
        return [claim.result for claim in answer.claims]

    def allocate(self, name, *results, config=()):
        self.api.put(
            "resourceclaims", {
                "metadata": {
                    "name": name,
                    "namespace": "lab",
                    "uid": f"uid-{name}"
                },
                "status": {
                    "allocation": {
                        "devices": {
                            "config":
                            config,
                            "results": [{
                                "request": "gpu",
                                "driver": DRIVER,
                                "pool": "box",
                                **result
                            } for result in results]
                        }
                    }
                }
            })

    def prepare(self, name, *results, **more):
        if results:
            self.allocate(name, *results, **more)
        return self.for_claims("Prepare", [name], "PreparedClaims")[0]

    def unprepare(self, name):
        assert not self.for_claims("Unprepare", [name], "UnpreparedClaims")[0].error

    def variables(self, name, places=(-1,)):
        """Of a container that gets those of the claim's CDI devices."""
        spec = json.loads((self.specs / f"gpulot-claim-uid-{name}.json").read_text())
        return dict(entry.split("=", 1) for place in places
                    for entry in spec["devices"][place]["containerEdits"]["env"])

    def slices(self, condition):
        """Their devices, once the pool is whole and they meet the condition."""
        def found():
            with self.api.changed:
                specs = [item["spec"] for item in self.api.objects["resourceslices"].values()]
            pools = {(spec["pool"]["generation"], spec["pool"]["resourceSliceCount"])
                     for spec in specs}
            devices = [spec["devices"] for spec in specs]
            return len(pools) == 1 and pools.pop()[1] == len(specs) and condition(
                devices) and devices
        return until(found, "the slices")


def share(device, memory, **more):
    return {"device": device, "consumedCapacity": {"memory": memory, **more}}


@pytest.fixture
def api(lab):
    api = ApiServer(lab)
    api.put("nodes", {"metadata": {"name": "box", "uid": "uid-box"}})
    return api


def test_it_is_ready_once_it_is_registered_and_has_published(lab, api):
    driver = Driver(lab, api, "dra")
    info = driver.call("/pluginregistration.Registration/GetInfo", message("Ids")(), "PluginInfo")
    assert (info.type, info.name, info.versions) == ("DRAPlugin", DRIVER, ["v1.DRAPlugin"])
    for status, answer in (({
            "error": "too old"
    }, (503, "too old")), ({
            "registered": True
    }, (200, "ok"))):
        driver.call("/pluginregistration.Registration/NotifyRegistrationStatus",
                    message("RegistrationStatus")(**status), "Ids")
        until(lambda: driver.plugin.fetch("metrics", "/readyz") == answer)
    assert not driver.kubelet.endpoints
    assert "gpulot-kube" in driver.host.call("run", "--no-wait", "true", status=75).stderr
    driver.plugin.stop()


@pytest.mark.parametrize("version, consumable, lengths", [
    ("34+", True, [35]), ("35", True, [3]), ("34", False, [128, 22])])
def test_what_is_published_follows_the_cluster(lab, api, version, consumable, lengths):
    api.version, api.has_consumable_capacity = version, consumable
    driver = Driver(lab, api, "dra-shared", slots=50)
    slices = driver.slices(lambda slices: list(map(len, slices)) == lengths)
    assert len({tuple(sorted(device["attributes"]))
                for devices in slices for device in devices}) == 1
    last = slices[-1][-1]
    assert last["attributes"]["driverVersion"] == {"version": "580.65.6"}
    assert last["capacity"]["memory"]["value"] == ("11264Mi" if consumable else "225Mi")
    driver.plugin.stop()


def test_slices_are_put_right_and_otherwise_left_alone(lab, api):
    api.version = "35"
    for name in ("old", "older"):
        api.put("resourceslices", {"metadata": {"name": name}, "spec": {
            "pool": {"generation": 7, "resourceSliceCount": 2}, "devices": []}})
    driver = Driver(lab, api, "dra")
    driver.slices(lambda slices: list(map(len, slices)) == [3])
    assert api.objects["resourceslices"]["old"]["spec"]["pool"]["generation"] == 8
    api.faults.append(("POST /apis/resource.k8s.io/v1/resourceslices$", 500))
    api.delete("resourceslices", "old")
    driver.slices(lambda slices: list(map(len, slices)) == [3])
    driver.plugin.stop()
    driver.start()
    driver.call("/pluginregistration.Registration/NotifyRegistrationStatus",
                message("RegistrationStatus")(registered=True), "Ids")
    until(lambda: driver.plugin.fetch("metrics", "/readyz")[0] == 200)
    assert "slice_writes_total 0\n" in driver.plugin.fetch("metrics", "/metrics")[1]
    driver.plugin.stop()


def test_a_card_that_is_allocated_twice_is_prepared_once(lab, api):
    driver = Driver(lab, api, "dra")
    first = driver.prepare("first", {"device": FIRST, "request": "gpu/large"})
    assert [(device.requests, device.cdi_ids) for device in first.devices] == [
        (["gpu"], ["gpulot/claim=uid-first-0"])]
    driver.plugin.process.kill()
    driver.plugin.process.wait()
    (driver.specs / "gpulot-claim-uid-first.json").unlink()
    driver.start()
    assert driver.variables("first")["NVIDIA_VISIBLE_DEVICES"] == A
    assert driver.prepare("first") == first
    assert "still held by another claim" in driver.prepare("second", {"device": FIRST}).error
    assert not driver.prepare("monitor", {"device": FIRST, "adminAccess": True}).error
    for name in ("first", "first", "never"):
        driver.unprepare(name)
    assert not driver.prepare("second").error
    assert not driver.prepare("second", {"device": SECOND}).error
    assert driver.variables("second")["GPULOT_GPUS"] == B
    driver.plugin.stop()


def test_shares_are_checked_against_the_nodes_accounts(lab, api):
    driver = Driver(lab, api, "dra-shared", slots=3)
    assert not driver.prepare("twice", share(FIRST, "4Gi", cores="20"), share(FIRST, "1Gi")).error
    given = driver.variables("twice")
    assert (given["GPULOT_GPUS"], given["GPULOT_SHARE_MIB"]) == (A, "5120")
    assert [value for name, value in given.items() if name.startswith("GPULOT_CAP_CLAIM_")] == [
        given["GPULOT_CAP"]]
    for result in (share(FIRST, "6145Mi"), share(FIRST, "1Mi", cores="81"), {"device": FIRST}):
        assert "has 6144 MiB, 80 cores and 1 slots free" in driver.prepare("more", result).error
    driver.allocate("more", share(FIRST, "6Gi"))
    driver.allocate("last", share(FIRST, "1"))
    api.faults.append(("resourceclaims/more", 503))
    assert [bool(result.error) for result in driver.for_claims(
        "Prepare", ["more", "last"], "PreparedClaims")] == [False, True]
    driver.plugin.stop()


@pytest.mark.parametrize("places", [(0, 1), (0, 1, 2)], ids=["both named", "none named"])
def test_each_request_of_a_claim_is_capped_once(lab, api, places):
    driver = Driver(lab, api, "dra-shared")
    assert not driver.prepare("pair", share(FIRST, "4Gi") | {"request": "a"},
                              share(SECOND, "1Gi") | {"request": "b"}).error
    given = driver.variables("pair", places)

    def entries(prefix):
        return sorted(entry.split(":")[:2] for name, value in given.items()
                      if name.startswith(prefix) and value for entry in value.split(","))
    assert entries("GPULOT_CAP_CLAIM_") == sorted([[A, "4096"], [B, "1024"]])
    assert entries("GPULOT_GPUS_CLAIM_") == sorted([[A], [B]])
    driver.plugin.stop()


@pytest.mark.parametrize("named_in", ["spec", "status"])
def test_an_init_containers_share_is_watched(lab, api, named_in):
    driver = Driver(lab, api, "dra-shared", flags=["--measure-memory"])
    assert not driver.prepare("small", share(FIRST, "1Mi")).error
    named = [{"name": "gpu", "resourceClaimName": "small"}]
    api.put("pods", {
        "metadata": {"name": "pod", "namespace": "lab", "uid": "uid-pod"},
        "spec": {"nodeName": "box", "containers": [{"name": "main"}],
                 "initContainers": [{"name": "first", "resources": {"claims": [{"name": "gpu"}]}}],
                 "resourceClaims": named if named_in == "spec" else [{"name": "gpu"}]},
        "status": {"resourceClaimStatuses": named if named_in == "status" else [],
                   "initContainerStatuses": [{"name": "first", "containerID": "runc://abc123",
                                              "state": {"running": {}}}]}})
    until(lambda: f'share_bytes{{namespace="lab",pod="pod",container="first",uuid="{A}"}} 1048576\n'
          in driver.plugin.fetch("metrics", "/metrics")[1])
    driver.plugin.stop()


@pytest.mark.parametrize("result, parameters, reason", [
    ({"device": "padding-0-0"}, None, "offers no device 'padding-0-0'"),
    ({"device": FIRST, "pool": "elsewhere"}, None, "offers no device"),
    ({"device": f"{FIRST}-slot-10"}, None, "offers no device"),
    ({"device": FIRST, "driver": "other"}, None, "no device of gpu.nvidia.com is allocated"),
    (share(FIRST, "1500m"), None, "cannot be read"),
    ({"device": FIRST}, {"kind": "VfioDeviceConfig"}, 'kind: "VfioDeviceConfig"'),
    ({"device": FIRST}, {"sharing": {"timeSlicingConfig": {"interval": "Long"}}},
     'sharing.timeSlicingConfig.interval: "Long"'),
])
def test_refusals(lab, api, result, parameters, reason):
    driver = Driver(lab, api, "dra-shared")
    config = [{"opaque": {"driver": DRIVER, "parameters": parameters}}] if parameters else []
    assert reason in driver.prepare("claim", result, config=config).error
    assert not list(driver.specs.iterdir())
    assert "was not found" in driver.prepare("absent").error
    driver.plugin.stop()


def test_the_hosts_specification_in_yaml(lab, api):
    driver = Driver(lab, api, "dra")
    (driver.host.home / "nvidia.yaml").write_text(
        f'---\ncdiVersion: 0.5.0\ndevices:\n- name: "0"\n- name: {A}\nkind: nvidia.com/gpu\n')
    assert driver.prepare("known", {"device": FIRST}).devices[0].cdi_ids[0] == f"nvidia.com/gpu={A}"
    assert len(driver.prepare("unknown", {"device": SECOND}).devices[0].cdi_ids) == 1
    driver.plugin.stop()


def test_a_forgotten_claim_is_given_back_only_on_both_proofs(lab, api):
    driver = Driver(lab, api, "dra", cards(3))
    driver.kubelet.claims["pod"] = ("used", "gpu-0", "gpulot/claim=uid-used-0")
    for i, name in enumerate(("used", "allocated", "forgotten")):
        assert not driver.prepare(name, {"device": f"gpu-{i}"}).error
    api.delete("resourceclaims", "used")
    api.delete("resourceclaims", "forgotten")
    driver.plugin.await_log("giving back the devices of lab/forgotten")
    until(lambda: sum("resourceclaims/allocated" in line for line in api.requests) > 2)
    driver.plugin.stop()
    assert sorted(path.name for path in driver.specs.iterdir()) == [
        "gpulot-claim-uid-allocated.json", "gpulot-claim-uid-used.json"]


def test_a_card_that_nvidias_driver_prepared_is_not_offered_by_the_device_plugin(lab):
    kubelet = Kubelet(lab)
    kubelet.claims["pod"] = ("theirs", SECOND, "k8s.gpu.nvidia.com/claim=uid-gpu")
    kubelet.claims["ended"] = ("ours", FIRST, "gpulot/claim=uid-0")
    kubelet.plugin(lab.host("hidden-cards"))
    kubelet.endpoint().await_healthy([A, C])


def test_damaged_records_stop_the_plugin(lab, api):
    driver = Driver(lab, api, "dra")
    driver.prepare("claim", {"device": FIRST})
    driver.plugin.stop()
    (file,) = driver.kubelet.folder.glob("state/*/prepared.json")
    file.write_text(file.read_text().replace(A, ""))
    plugin = driver.kubelet.plugin(driver.host, "--node-name=box")
    plugin.await_log("prepared.json is damaged")
    assert plugin.process.wait(DEADLINE_S) == 1
