"""The DRA driver on a real Kubernetes, whose containerd applies CDI. The cards are simulated."""
import collections
import time
import json

import pytest

from clusters import frozen
from harness import cards, machine
from kube_site import CARD_MIB, HIDDEN, WHOLE, A, B, C, eventually, running_site

API = "/apis/resource.k8s.io/v1"
DRIVER, SHARE = "gpu.nvidia.com", "share.gpu.nvidia.com"
ATTRIBUTES = f'device.attributes["{DRIVER}"]'
WHOLE_RULES, SHARED_RULES = [{"use": "dra"}], [{"use": "dra-shared", "slots": 20}]


class Dra:
    def __init__(self, site):
        self.site = site
        self.host_specs = site.lab.fresh("cdi")
        self.host_specs.mkdir()

    def use(self, description, rules, count):
        """With no scheduler or webhook of ours. Waits for `count` devices."""
        self.site.use(description, rules, scheduler={"enabled": False, "webhook": False},
                      node={"cdiStaticDir": str(self.host_specs)})
        self.await_devices(count)

    def devices(self):
        slices = self.site.get(f"{API}/resourceslices")["items"]
        return [device for slice in slices for device in slice["spec"].get("devices") or []
                if device["attributes"]["type"]["string"] != "padding"]

    def await_devices(self, count):
        eventually(lambda: len(self.devices()) == count, f"{count} devices")

    def workload(self, name, *requests, **devices):
        """A claim and its pod."""
        claim = {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaim",
                 "metadata": {"name": name},
                 "spec": {"devices": {"requests": [
                     {"name": f"r{i}", "exactly": {"deviceClassName": DRIVER, **request}}
                     for i, request in enumerate(requests or [{}])], **devices}}}
        pod = self.site.pod(name, {}, resourceClaims=[{"name": "gpu", "resourceClaimName": name}])
        pod["spec"]["containers"][0]["resources"]["claims"] = [{"name": "gpu"}]
        return claim, pod

    def run(self, name, *requests, **devices):
        """Gives the pod's cards."""
        self.site.create(*self.workload(name, *requests, **devices))
        return self.site.given(name)["GPULOT_GPUS"].split(",")

    def await_waiting(self, name, *requests, **devices):
        self.site.create(*self.workload(name, *requests, **devices))
        self.site.await_event(name, "cannot allocate all claims")

    def clear(self):
        """Nothing may be left prepared."""
        self.site.clear()
        self.site.run("kubectl", "delete", "--raw", f"{API}/namespaces/default/resourceclaims")
        eventually(lambda: not self.site.get(f"{API}/resourceclaims")["items"], "the claims to go")
        eventually(lambda: not self.site.run("find", "/var/run/cdi/", "-name", "gpulot-*"),
                   "the CDI files to go")


def share(memory_mib, **more):
    return {
        "deviceClassName": SHARE,
        "capacity": {
            "requests": {
                "memory": f"{memory_mib}Mi"
            }
        },
        **more
    }


def selecting(expression, **more):
    return {"selectors": [{"cel": {"expression": expression}}], **more}


@pytest.fixture
def dra(cluster):
    yield cluster
    cluster.site.show()
    cluster.clear()


class TestWithNoGate:
    @pytest.fixture(scope="class")
    def cluster(self):
        with running_site(K8S_CDI="1") as site:
            yield Dra(site)

    def test_hidden_cards_through_the_hosts_specification(self, dra):
        dra.use("hidden-cards", WHOLE_RULES, 3)
        assert [device["name"] for device in dra.devices()] == [
            f"gpu-{gpu['minor']}" for gpu in HIDDEN]
        assert WHOLE not in dra.site.node()["status"]["allocatable"]
        spec = json.dumps({"cdiVersion": "0.5.0", "kind": WHOLE, "devices": [
            {"name": gpu["uuid"], "containerEdits": {"deviceNodes": [{
                "path": f"/dev/nvidia{gpu['minor']}",
                "hostPath": f"{dra.site.root}/dev/nvidia{gpu['minor']}"}]}} for gpu in HIDDEN]})
        dra.site.run("tee", "/var/run/cdi/nvidia.json", stdin=spec)
        try:
            dra.site.create(*(item for i in range(3) for item in dra.workload(f"pod{i}")))
            given = [dra.site.given(f"pod{i}") for i in range(3)]
            assert {one["GPULOT_GPUS"]: (one["NODES"].strip(), one["NVIDIA_VISIBLE_DEVICES"])
                    for one in given} == {
                gpu["uuid"]: (f"nvidia{gpu['minor']}", "void") for gpu in HIDDEN}
            dra.await_waiting("fourth")
        finally:
            dra.clear()
            dra.site.run("rm", "/var/run/cdi/nvidia.json")

    def test_a_lost_card_gets_no_pod_and_returns(self, dra):
        dra.use("hidden-cards", WHOLE_RULES, 3)
        broken = machine("hidden-cards")
        broken["gpus"][0]["fault"] = "lost"
        dra.site.write_machine(broken)
        dra.await_devices(2)
        assert dra.run("pair", {"count": 2}) == [B, C]
        dra.await_waiting("third")
        dra.site.write_machine(machine("hidden-cards"))
        assert dra.site.given("third")["NVIDIA_VISIBLE_DEVICES"] == A

    def test_nvidias_settings_are_honoured_or_refused_by_name(self, dra):
        dra.use("hidden-cards", WHOLE_RULES, 3)

        def sharing(**value):
            return [{
                "opaque": {
                    "driver": DRIVER,
                    "parameters": {
                        "apiVersion": "resource.nvidia.com/v1beta1",
                        "kind": "GpuConfig",
                        "sharing": value
                    }
                }
            }]
        assert dra.run("usual", config=sharing(strategy="TimeSlicing")) == [A]
        dra.site.create(*dra.workload("mps", config=sharing(strategy="MPS")))
        dra.site.await_event("mps", 'does not honour the opaque setting sharing.strategy: "MPS"')

    def test_a_card_that_a_claim_holds_is_not_offered_by_the_device_plugin(self, dra):
        dra.use("hidden-cards", WHOLE_RULES, 3)
        assert dra.run("held") == [A]
        dra.site.installed = None
        dra.site.install({"cards": []}, "--reuse-values")
        dra.site.await_offer({WHOLE: 2})
        dra.await_devices(0)
        dra.site.delete("held")
        dra.site.await_offer({WHOLE: 3})

    def test_two_models(self, dra):
        big, small = (gpu["uuid"] for gpu in machine("two-models")["gpus"])
        dra.use("two-models", WHOLE_RULES, 2)
        assert sorted(dra.run("both", {"count": 2})) == sorted([big, small])
        dra.clear()
        assert dra.run("any") == [small]
        dra.clear()
        assert dra.run("big", selecting(
            f'device.capacity["{DRIVER}"].memory.compareTo(quantity("40Gi")) >= 0 && '
            f'{ATTRIBUTES}.cudaComputeCapability.isGreaterThan(semver("9.0.0")) && '
            f'{ATTRIBUTES}.architecture == "Blackwell"')) == [big]

    def test_a_matched_claim_gets_a_linked_pair(self, dra):
        uuids = [gpu["uuid"] for gpu in machine("nvlink-pairs")["gpus"]]
        dra.use("nvlink-pairs", WHOLE_RULES, 4)
        assert dra.run("one") == [uuids[0]]
        linked = [{"matchAttribute": f"{DRIVER}/nvlinkGroup"}]
        assert dra.run("pair", {"count": 2}, constraints=linked) == [uuids[1], uuids[3]]

    def test_mig_slices_and_fixed_slots(self, dra):
        description = cards(3, "NVIDIA A100-SXM4-40GB", 40000, compute_capability="8.0")
        description["gpus"][0]["mig"] = ["3g.20gb", "1g.5gb"]
        _, whole, shared = (gpu["uuid"] for gpu in description["gpus"])
        dra.use(description, [{"uuid": shared, "use": "dra-shared", "slots": 4}, *WHOLE_RULES], 7)

        # Two containers have a request each, and a third has the whole claim.
        claim, pod = dra.workload("slices", *(
            selecting(f'{ATTRIBUTES}.profile == "{profile}"', deviceClassName="mig.nvidia.com")
            for profile in ("3g.20gb", "1g.5gb")),
            constraints=[{"matchAttribute": f"{DRIVER}/parentUUID"}])
        for request in ("r0", "r1"):
            container = dra.site.container("slices", request, {})
            container["resources"]["claims"] = [{"name": "gpu", "request": request}]
            pod["spec"]["containers"].append(container)
        dra.site.create(claim, pod)
        large, small, both = (dra.site.given("slices", name)["NVIDIA_VISIBLE_DEVICES"]
                              for name in ("r0", "r1", "main"))
        assert large.startswith("MIG-") and large != small and both == f"{large},{small}"

        assert dra.run("card") == [whole]
        dra.await_waiting("no-slot-for-a-card")
        assert dra.run("three", {"deviceClassName": SHARE, "count": 3}) == [shared]
        assert dra.run("one", {"deviceClassName": SHARE}) == [shared]
        assert [dra.site.given(name)["GPULOT_SHARE_MIB"] for name in ("three", "one")] == [
            "30000", "10000"]
        dra.await_waiting("fifth", {"deviceClassName": SHARE})


class TestWithConsumableCapacity:
    @pytest.fixture(scope="class")
    def cluster(self):
        with running_site(K8S_CDI="1", K8S_FEATURE_GATES="DRAConsumableCapacity=true") as site:
            yield Dra(site)

    def test_shares_fill_every_card_and_the_next_waits(self, dra):
        dra.use("hidden-cards", SHARED_RULES, 3)
        assert [dra.run(f"pod{i}", share(6000)) for i in range(3)] == [[A], [B], [C]]
        given = dra.site.given("pod0")
        assert (given["CUDA_DEVICE_MEMORY_LIMIT_0"], given["GPULOT_SHARE_ENFORCE"]) == ("6000m",
                                                                                        "cap")
        assert given["GPULOT_CAP"].startswith(f"{A}:6000:")
        assert "libgpulot-cap.so" in dra.site.run("kubectl", "exec", "pod0", "--", "cat",
                                                  "/etc/ld.so.preload")
        assert (f'container_memory_share_bytes{{namespace="default",pod="pod0",container="main",'
                f'uuid="{A}"}} {6000 << 20}\n') in eventually(
            lambda: 'pod="pod0"' in (page := dra.site.node_metrics()) and page, "its metrics")
        dra.await_waiting("next", share(6000))
        dra.site.delete("pod1")
        assert dra.site.given("next")["GPULOT_GPUS"] == B

    def test_two_shares_on_distinct_cards_and_a_whole_card_beside_them(self, dra):
        dra.use("hidden-cards", SHARED_RULES, 3)
        request = share(2000, count=2)
        request["capacity"]["requests"]["cores"] = "30"
        assert dra.run("two", request, constraints=[{
            "distinctAttribute": f"{DRIVER}/uuid"
        }]) == [A, B]
        given = dra.site.given("two")
        assert (given["CUDA_DEVICE_MEMORY_LIMIT_1"], given["CUDA_DEVICE_SM_LIMIT"]) == ("2000m",
                                                                                        "30")
        dra.await_waiting("too-many", {"count": 4})
        assert dra.run("whole") == [C]
        assert "panic" not in (dra.site.rig_folder / "log" / "kube-scheduler.log").read_text()

    def test_forty_claims_through_restarts_of_the_plugin_and_the_kubelet(self, dra):
        """Twelve fill a card, so four must wait."""
        site = dra.site
        dra.use("hidden-cards", SHARED_RULES, 3)
        sizes = {f"pod{i}": 880 + i for i in range(40)}
        nudges = [0.0]

        def running():
            """The kubelet tries a pod again after a minute or more, or once the pod has changed."""
            pods = site.pods()
            if time.monotonic() > nudges[-1] + 5:
                site.run("kubectl", "annotate", "pods", "--field-selector=status.phase=Pending",
                         "--overwrite", f"nudge={len(nudges)}")
                nudges.append(time.monotonic())
            return [name for name, pod in pods.items() if pod["status"]["phase"] == "Running"]

        # The kubelet goes while it waits for its claims. Any later, and containerd would fail the
        # containers that it was starting.
        with frozen(site.program_pid("node")):
            site.create(*(item for name, size in sizes.items()
                          for item in dra.workload(name, share(size))))
            eventually(lambda: sum("startTime" in pod["status"]
                                   for pod in site.pods().values()) >= 10, "pods to be admitted")
            site.rig("restart", "kubelet")
        eventually(lambda: running() or any(site.out.iterdir()), "the first pod")
        site.crash("node")
        eventually(lambda: len(running()) >= 36, "the cards to fill")
        taken = collections.Counter()
        for name in running():
            assert site.given(name)["GPULOT_SHARE_MIB"] == str(sizes[name])
            taken[site.given(name)["GPULOT_GPUS"]] += sizes[name]
        assert taken.keys() == {A, B, C} and max(taken.values()) <= CARD_MIB
        dra.await_devices(3)
        page = site.node_metrics()
        assert all(f'dra_allocated_memory_bytes{{uuid="{uuid}"}} {size << 20}\n' in page
                   for uuid, size in taken.items())
        dra.clear()
        assert "gpulot_kube_dra_prepared_claims 0\n" in site.node_metrics()
