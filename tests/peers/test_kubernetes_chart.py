"""The chart's life on a real Kubernetes: its values, an upgrade from the release, and removal."""
import json
import re
import subprocess

import pytest
from test_nvml_peers import peer

from drivers import build_stand_in
from harness import machine
from kube_cluster import CHART, IMAGE, NAMESPACE
from kube_site import (CARD_MIB, GRANT, MEMORY, NUMBER, SHARED, WHOLE, A, eventually, running_site)
from kube_stand_ins import certificate, merge
from upgrade import release


@pytest.fixture(scope="module")
def cluster():
    with running_site() as site:
        yield site


@pytest.fixture
def site(cluster):
    yield cluster
    cluster.show()
    cluster.clear()


def render(**values):
    return subprocess.run([peer("bin/helm"), "template", "gpulot", CHART, "--values", "-"],
                          input=json.dumps({"image": {"name": IMAGE}, **values}),
                          capture_output=True, text=True)


@pytest.mark.parametrize("values, reason", [
    ({"cards": [{"use": "share"}]}, "/cards/0/use"),
    ({"cards": [{"use": "time-sliced"}]}, "replicas"),
    ({"cards": [{"use": "whole", "slots": 2}]}, "/cards/0/use"),
    ({"shedulerName": "ours"}, "shedulerName"),
    ({"node": {"configs": {"big": {"card": []}}}}, "card"),
    ({"shares": {"enforce": "kill"}}, "/shares/enforce"),
    ({"schedulerName": "volcano"}, "another scheduler's name"),
    ({"schedulerName": "batch", "trustedSchedulers": ["batch"]}, "another scheduler's name"),
    ({"defaultScheduler": "other"}, "trustedSchedulers lacks"),
    ({"webhook": {"existingSecret": "own"}}, "set webhook.caBundle"),
])
def test_bad_values_are_refused(values, reason):
    done = render(**values)
    assert done.returncode and reason in done.stderr


@pytest.mark.parametrize("values", [{"schedulerName": "hami-scheduler"}, {"shares": {"grace": 30}}])
def test_released_values_are_still_taken(values):
    assert "kube-scheduler" in render(**values).stdout


def test_volcanos_name_starts_no_scheduler():
    manifest = render(schedulerName="volcano", scheduler={"enabled": False}).stdout
    assert "gpulot-kube, webhook" in manifest and "kube-scheduler" not in manifest


@pytest.mark.parametrize("webhook, mark", [
    ({"certManager": {"enabled": True}}, "cert-manager.io/inject-ca-from: default/gpulot-webhook"),
    ({"existingSecret": "own", "caBundle": "PEM"}, "caBundle: UEVN")])
def test_a_rendering_can_be_stable_and_never_uninstalls(webhook, mark):
    manifest = render(webhook=webhook).stdout
    assert mark in manifest and manifest == render(webhook=webhook).stdout
    assert "pre-delete" not in manifest


@pytest.mark.parametrize("node, needed", [
    ({}, False), ({"migStrategy": "none"}, False), ({"migStrategy": "single"}, True),
    ({"nvidiaConfig": {"flags": {"migStrategy": "mixed"}}}, True),
    ({"args": ["--mig-strategy=mixed"]}, True),
    ({"env": [{"name": "MIG_STRATEGY", "value": "single"}]}, True)])
def test_mig_gets_what_nvidias_chart_gives_it(node, needed):
    manifest = render(node=node).stdout
    assert [word in manifest for word in (
        "gpulot-kube, node", "SYS_ADMIN", "NVIDIA_MIG_MONITOR_DEVICES",
        "app: nvidia-device-plugin-daemonset")] == [True] + [needed] * 3


def states(site):
    return {name: (pod["metadata"]["annotations"].get(GRANT) if name != "whole" else None,
                   pod["status"]["containerStatuses"])
            for name, pod in site.pods().items()}


def test_an_upgrade_from_the_release_disturbs_no_pod(site):
    """This comes before the other tests on the cluster, since nothing may be installed yet."""
    if not release.in_history():
        pytest.skip("the released commit is not in this checkout's history")
    release.build()
    site.load_image(release.RELEASED, "localhost/gpulot:released")
    values = site.values("hidden-cards", [{"uuid": A, "use": "whole"}, *SHARED])
    merge(values, {"image": {"name": "localhost/gpulot:released"}})
    site.install(values, chart=release.SOURCE / "deploy" / "chart")
    site.await_offer({WHOLE: 1, NUMBER: 40})
    site.await_webhook()
    site.create(site.pod("whole", {WHOLE: 1}), *(site.pod(name, {MEMORY: 8000}) for name in "ab"))
    eventually(lambda: {site.phase(name)
                        for name in ("whole", "a", "b")} == {"Running"}, "the pods")
    before = states(site)

    site.install({"image": {"name": IMAGE}}, "--reuse-values")
    assert [len(site.own_pods(name)) for name in ("node", "scheduler", "webhook")] == [1, 2, 2]
    site.await_offer({WHOLE: 1, NUMBER: 40})
    site.await_webhook()
    assert states(site) == before
    site.create(site.pod("large", {MEMORY: 4000}), site.pod("small", {MEMORY: CARD_MIB - 8000}))
    site.await_event("large", f"{CARD_MIB - 8000} MiB")
    assert site.given("small")["GPULOT_GPUS"] != A


def test_a_webhook_pod_can_be_evicted_but_not_both(site, lab):
    public, key = certificate(lab, f"DNS:gpulot-webhook.{NAMESPACE}.svc")
    site.run("kubectl", "create", "secret", "tls", "own", "--namespace", NAMESPACE,
             f"--cert={public}", f"--key={key}")
    site.create({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "runc",
                 "metadata": {"name": "nvidia"}})
    site.share(webhook={"existingSecret": "own", "caBundle": public.read_text()},
               workloadRuntimeClassName="nvidia")

    def evict(pod):
        name = pod["metadata"]["name"]
        return site.rig("exec", "kubectl", "create", "-f", "-", "--raw",
                        f"/api/v1/namespaces/{NAMESPACE}/pods/{name}/eviction", check=False,
                        stdin=json.dumps({"apiVersion": "policy/v1", "kind": "Eviction",
                                          "metadata": {"name": name}}))
    first, second = site.own_pods("webhook")
    site.run("kubectl", "cordon", "node1")
    try:
        eventually(lambda: not evict(first).returncode, "the first eviction")

        def gone():
            assert not site.submit(site.pod("probe", {MEMORY: 1}), "--dry-run=server").stderr
            return first["metadata"]["name"] not in site.pods(NAMESPACE)
        eventually(gone, "the evicted pod to go")
        budget = site.get(
            f"/apis/policy/v1/namespaces/{NAMESPACE}/poddisruptionbudgets/gpulot-webhook")
        assert (budget["status"]["currentHealthy"], budget["status"]["disruptionsAllowed"]) == (1,
                                                                                                0)
    finally:
        site.run("kubectl", "uncordon", "node1")
    assert site.card("classy", {MEMORY: 1})
    assert site.pods()["classy"]["spec"]["runtimeClassName"] == "nvidia"


LEAN = {"scheduler": {"enabled": False, "webhook": False}}


def test_each_node_has_the_rules_of_its_label_and_affinity_holds(site):
    terms = [{"matchExpressions": [{"key": "cpu-only", "operator": "DoesNotExist"}]}]
    site.use("hidden-cards", offers={WHOLE: 3}, **LEAN, node={
        "configs": {"sliced": {"cards": [{"use": "time-sliced", "replicas": 2}]}},
        "affinity": {"nodeAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}})
    site.run("kubectl", "label", "node", "node1", "gpulot/config=sliced")
    site.await_offer({WHOLE: 0, f"{WHOLE}.shared": 6})
    site.run("kubectl", "label", "node", "node1", "cpu-only=true")
    eventually(lambda: not site.pods(NAMESPACE), "the plugin to leave")
    site.run("kubectl", "label", "node", "node1", "cpu-only-", "gpulot/config-")


def test_a_gpu_node_with_no_driver_is_not_ready_and_says_so(site):
    site.use("hidden-cards", offers={WHOLE: 3}, **LEAN)
    site.write_machine({**machine("hidden-cards"), "fault": "no_driver"})
    site.run("kubectl", "delete", "pods", "--namespace", NAMESPACE, "--all")
    site.await_event("node1", "the driver does not answer")
    eventually(lambda: "503" in site.fetch("node", 9394, "/readyz").stderr, "its answer")
    assert not site.own_pods("node")[0]["status"]["containerStatuses"][0]["ready"]
    site.write_machine(machine("hidden-cards"))
    site.await_offer({WHOLE: 3})
    eventually(lambda: site.own_pods("node")[0]["status"]["containerStatuses"][0]["ready"], "it")


def test_the_driver_is_found_below_its_root(site):
    root = site.lab.fresh("driver-root")
    (root / "usr").mkdir(parents=True)
    build_stand_in(root / "usr" / "lib64", "nvml.c", "libnvidia-ml.so.1")
    site.use("no-gpu", offers={WHOLE: 2}, **LEAN,
             node={"driverRoot": str(root), "args": [], "env": []})


def test_an_uninstall_leaves_nothing(site):
    def find():
        return set(site.rig("exec", "find", "/var/lib/gpulot-kube", "/run/lock", "-type", "l", "-o",
                            "-path", "/var/lib/*", "-type", "f", check=False).stdout.split())

    def host_files():
        """Each simulated machine has its own state and claims, so those of other tests stay."""
        return find() - others
    others = {path for path in find() if "/sim-" in path or "real" in path}
    site.share()
    site.card("brief", {MEMORY: 1000})
    assert len(host_files()) >= 6
    site.clear()
    eventually(lambda: 'pod="brief"' not in site.node_metrics(), "the plugin to see it go")
    site.run("helm", "uninstall", "gpulot", "--namespace", NAMESPACE, "--wait")
    site.installed = None
    node = site.node()
    ours = re.compile(r"gpulot|nvidia|volcano")
    assert not list(
        filter(ours.search, [*node["metadata"]["labels"], *node["metadata"]["annotations"]]))
    assert not {MEMORY, "volcano.sh/gpu-memory", "volcano.sh/vgpu-cores"} & {
        *node["status"]["capacity"], *node["status"]["allocatable"]}
    kinds = ("pods,daemonsets,deployments,jobs,services,configmaps,secrets,leases,serviceaccounts,"
             "poddisruptionbudgets,roles,rolebindings,clusterroles,clusterrolebindings,"
             "mutatingwebhookconfigurations,validatingwebhookconfigurations,"
             "validatingadmissionpolicies,validatingadmissionpolicybindings")
    eventually(lambda: "gpulot" not in site.run("kubectl", "get", "--namespace", NAMESPACE, kinds,
                                                "--output=name"), "its objects to go")
    assert not host_files()
