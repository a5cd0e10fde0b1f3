"""The chart on a real Kubernetes, whose kubelet runs real pods. Only the cards are simulated."""
import collections
import json
import os
import pathlib
import re
import signal
import stat
import time

import pytest

from harness import Lab, alive, cards, machine, until
from kube_cluster import IMAGE, NAMESPACE, Cluster, heartbeat, paper_node, register

NUMBER, MEMORY = "volcano.sh/vgpu-number", "volcano.sh/vgpu-memory"
PERCENT, CORES = "volcano.sh/vgpu-memory-percentage", "volcano.sh/vgpu-cores"
WHOLE = "nvidia.com/gpu"
GRANT = "volcano.sh/vgpu-ids-new"
HIDDEN = machine("hidden-cards")["gpus"]
A, B, C = (gpu["uuid"] for gpu in HIDDEN)
CARD_MIB = HIDDEN[0]["memory_mib"]
NO_WEBHOOK = {"gpulot/webhook": "ignore"}
SHARED = [{"use": "shared", "slots": 20}]
PATIENCE_S = 180


def eventually(condition, what):
    """As `until`, with a pause, since each look at the cluster costs a kubectl."""
    return until(lambda: condition() or time.sleep(0.3), what, PATIENCE_S)


class Site(Cluster):
    def __init__(self, lab):
        super().__init__(lab.path)
        self.lab = lab
        self.installed = None
        self.out, self.root = lab.path / "out", lab.path / "driver"
        self.out.mkdir()
        (self.root / "dev").mkdir(parents=True)
        for name, minor in [("ctl", 255), *((str(minor), minor) for minor in range(8))]:
            os.mknod(self.root / "dev" / f"nvidia{name}", stat.S_IFCHR, os.makedev(195, minor))

    def use(self, description, rules=(), offers=None):
        """Has the node simulate this machine under these rules, until it offers these amounts."""
        if self.installed != (description, rules):
            self.installed = None
            self.machine_file = self.lab.fresh("machine") / "machine.json"
            self.machine_file.parent.mkdir()
            self.write_machine(machine(description) if isinstance(description, str)
                               else description)
            self.install(self.machine_file, list(rules),
                         ["--pass-device-specs", f"--nvidia-driver-root={self.root}",
                          "--health-interval=500ms", "--heartbeat-interval=5s"],
                         [{"name": "TEST_LAB", "value": self.lab.mark}])
            self.installed = (description, rules)
        self.await_offer(offers)

    def share(self):
        self.use("hidden-cards", SHARED, {NUMBER: 60})
        eventually(lambda: len(self.sizes("node1")) == 3
                   and "node1" not in self.skipped(), "the scheduler to know the node")
        probe = json.dumps(self.pod("probe", {MEMORY: 1}))
        eventually(lambda: not self.rig("exec", "kubectl", "create", "--dry-run=server", "-f", "-",
                                        stdin=probe, check=False).returncode, "the webhook")

    def write_machine(self, description):
        draft = self.machine_file.with_suffix(".new")
        draft.write_text(json.dumps(description))
        draft.rename(self.machine_file)

    def node(self):
        return self.get("/api/v1/nodes/node1")

    def await_offer(self, amounts):
        wanted = {name: str(amount) for name, amount in amounts.items()}
        eventually(lambda: wanted.items() <= self.node()["status"]["allocatable"].items(), wanted)

    def await_labels(self, wanted):
        def found():
            labels = self.node()["metadata"]["labels"]
            return wanted.items() <= labels.items() and labels
        return eventually(found, wanted)

    def container(self, pod, name, limits, stays=True):
        """It writes down what it was given."""
        script = (f"(env; ls /dev | grep nvidia | xargs echo NODES=) >/out/.{pod}.{name}; "
                  f"mv /out/.{pod}.{name} /out/{pod}.{name}")
        script = "trap exit TERM; " + script + ("; sleep 86400 & wait" if stays else "")
        return {"name": name, "image": "localhost/busybox:test", "command": ["sh", "-c", script],
                "resources": {"limits": {key: str(value) for key, value in limits.items()}},
                "volumeMounts": [{"name": "out", "mountPath": "/out"}]}

    def pod(self, name, limits, annotations=None, labels=None, **spec):
        return {"apiVersion": "v1", "kind": "Pod",
                "metadata": {"name": name, "annotations": annotations, "labels": labels},
                "spec": {"containers": [self.container(name, "main", limits)],
                         "volumes": [{"name": "out", "hostPath": {"path": str(self.out)}}],
                         "automountServiceAccountToken": False, "hostNetwork": True,
                         "restartPolicy": "Never", "tolerations": [{"operator": "Exists"}],
                         **spec}}

    def pods(self, namespace="default"):
        found = self.get(f"/api/v1/namespaces/{namespace}/pods")["items"]
        return {pod["metadata"]["name"]: pod for pod in found}

    def given(self, pod, container="main"):
        """The variables of a container, once it has run."""
        file = self.out / f"{pod}.{container}"
        until(file.exists, f"{file.name} to run", PATIENCE_S)
        return dict(line.split("=", 1) for line in file.read_text().splitlines())

    def card(self, name, limits, annotations=None):
        """Runs a pod, and gives its card."""
        self.create(self.pod(name, limits, annotations))
        return self.given(name)["NVIDIA_VISIBLE_DEVICES"]

    def await_event(self, pod, *parts):
        path = f"/api/v1/namespaces/default/events?fieldSelector=involvedObject.name={pod}"
        eventually(lambda: any(all(part in event["message"] for part in parts)
                               for event in self.get(path)["items"]), f"{pod}: {parts}")

    def delete(self, *pods):
        self.run("kubectl", "delete", "pod", "--wait=false", *pods)

    def clear(self):
        self.run("kubectl", "delete", "--raw", "/api/v1/namespaces/default/pods")
        eventually(lambda: not self.pods(), "the pods to go")
        for file in self.out.iterdir():
            file.unlink()

    def fetch(self, component, port, path):
        (pod,) = (pod for name, pod in self.pods(NAMESPACE).items() if component in name)
        return self.rig("exec", "busybox", "wget", "-qO-",
                        f"http://{pod['status']['podIP']}:{port}{path}", check=False)

    def metrics(self):
        return self.fetch("scheduler", 9395, "/metrics").stdout

    def sizes(self, node):
        return re.findall(rf'memory_limit{{devID="(.*?)",NodeName="{node}"}}', self.metrics())

    def skipped(self):
        return dict(re.findall(r'node_skipped{NodeName="(.*?)",reason="(.*)"}', self.metrics()))

    def crash(self, command):
        (pid,) = (pid for pid in self.lab.processes()
                  if pathlib.Path(f"/proc/{pid}/cmdline").read_bytes().startswith(
                      f"gpulot-kube\0{command}\0".encode()))
        os.kill(pid, signal.SIGKILL)
        until(lambda: not alive(pid))

    def show(self):
        """For pytest to print if the test has failed."""
        for words in (["get", "pods", "-A"], ["get", "events", "--field-selector=type=Warning"],
                      ["logs", "-n", NAMESPACE, "--all-containers", "--tail=40", "-l",
                       "app.kubernetes.io/name=gpulot"]):
            print(self.rig("exec", "kubectl", *words, check=False).stdout)


@pytest.fixture(scope="module")
def cluster():
    lab = Lab()
    site = Site(lab)
    try:
        site.rig("up")
        site.load_image()
        yield site
    finally:
        site.rig("down")
        lab.close()


@pytest.fixture
def site(cluster):
    yield cluster
    cluster.show()
    cluster.clear()


def test_two_unlike_cards_serve_one_pod(site):
    site.use("two-models", offers={WHOLE: 2})
    uuids = site.card("both", {WHOLE: 2}).split(",")
    assert sorted(uuids) == sorted(gpu["uuid"] for gpu in machine("two-models")["gpus"])
    site.await_labels({"nvidia.com/gpu.product": "mixed",
                       "gpulot/NVIDIA-RTX-5000-Ada-Generation.count": "1"})


def test_the_memory_label_is_in_mib_and_stale_labels_go(site):
    site.use("a100-40g", [{"model": "A100", "use": "time-sliced", "replicas": 2}],
             {f"{WHOLE}.shared": 2, WHOLE: 0})
    labels = site.await_labels({"nvidia.com/gpu.memory": "40536", "nvidia.com/gpu.replicas": "2"})
    assert [key for key in labels if key.startswith("gpulot/")] == ["gpulot/version"]
    assert labels["kubernetes.io/hostname"] == "node1"

    site.create(*(site.pod(name, {f"{WHOLE}.shared": 1}) for name in ("one", "two")))
    (gpu,) = machine("a100-40g")["gpus"]
    assert {site.given(name)["GPULOT_GPUS"] for name in ("one", "two")} == {gpu["uuid"]}


def assert_distinct_hidden_cards(site, limits):
    site.create(*(site.pod(f"pod{i}", limits) for i in range(3)))
    given = [site.given(f"pod{i}") for i in range(3)]
    assert {one["NVIDIA_VISIBLE_DEVICES"]: one["NODES"].split() for one in given} == {
        gpu["uuid"]: [f"nvidia{gpu['minor']}", "nvidiactl"] for gpu in HIDDEN}


def test_hidden_cards_whole_through_a_fault_and_a_change_of_use(site):
    site.use("hidden-cards", offers={WHOLE: 3})
    broken = machine("hidden-cards")
    broken["gpus"][1]["fault"] = "lost"
    site.write_machine(broken)
    site.await_offer({WHOLE: 2})
    site.await_labels({"gpulot/gpu.failed": "1", "nvidia.com/gpu.count": "2"})
    site.write_machine(machine("hidden-cards"))
    site.await_offer({WHOLE: 3})
    assert_distinct_hidden_cards(site, {WHOLE: 1})

    # The card that a pod still holds whole is not shared until that pod has gone.
    site.delete("pod0", "pod1")
    site.use("hidden-cards", SHARED, {NUMBER: 40})
    site.delete("pod2")
    site.await_offer({NUMBER: 60})


def test_hidden_cards_as_shares(site):
    site.share()
    assert_distinct_hidden_cards(site, {NUMBER: 1, MEMORY: 6000})
    assert site.node()["status"]["capacity"][MEMORY] == str(3 * CARD_MIB)


def test_every_way_to_ask(site):
    site.share()
    many = site.pod("many", {NUMBER: 2, MEMORY: 1000, CORES: 30}, initContainers=[
        site.container("many", "first", {MEMORY: 7000}, stays=False),
        {**site.container("many", "sidecar", {MEMORY: 300}), "restartPolicy": "Always"}])
    many["spec"]["containers"].append(site.container("many", "second", {PERCENT: 25}))
    site.create(site.pod("memory", {MEMORY: 3000}), site.pod("old", {"volcano.sh/gpu-memory": 512}),
                many)

    given = site.given("memory")
    (gpu,) = (gpu for gpu in HIDDEN if gpu["uuid"] == given["NVIDIA_VISIBLE_DEVICES"])
    assert given["NODES"].split() == [f"nvidia{gpu['minor']}", "nvidiactl"]
    assert (given["CUDA_DEVICE_MEMORY_LIMIT_0"], given["GPULOT_SHARE_MIB"]) == ("3000m", "3000")
    assert site.given("old")["GPULOT_SHARE_MIB"] == "512"
    assert {name: site.given("many", name)["GPULOT_SHARE_MIB"]
            for name in ("first", "sidecar", "main", "second")} == {
        "first": "7000", "sidecar": "300", "main": "1000", "second": str(CARD_MIB // 4)}
    main = site.given("many")
    assert len(set(main["GPULOT_GPUS"].split(","))) == 2 and main["CUDA_DEVICE_SM_LIMIT"] == "30"
    assert main["CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"] == "30"

    site.delete("memory", "old", "many")
    site.create(site.pod("count", {"volcano.sh/gpu-number": 2}))
    assert site.given("count")["CUDA_DEVICE_MEMORY_LIMIT_1"] == f"{CARD_MIB}m"


def test_a_program_in_a_container_sees_its_share_as_the_card(site):
    site.share()
    gpu = HIDDEN[0]
    (site.out / "card.json").write_text(json.dumps({**machine("hidden-cards"), "gpus": [gpu]}))
    pod = site.pod("capped", {MEMORY: 3000}, {"nvidia.com/use-gpuuuid": gpu["uuid"]})
    pod["spec"]["containers"][0].update(
        image=IMAGE, command=["gpulot-kube", "labels", "--oneshot", "-o", "/out/capped.main"],
        securityContext={"readOnlyRootFilesystem": True},
        env=[{"name": "GPULOT_SIMULATE", "value": "/out/card.json"},
             {"name": "LD_PRELOAD", "value": ""}])
    site.create(pod)
    assert site.given("capped")["nvidia.com/gpu.memory"] == "3000"


def test_refusals_give_their_reasons(site):
    site.share()
    with pytest.raises(RuntimeError, match="give a plain number of MiB"):
        site.create(site.pod("bytes", {MEMORY: "4Gi"}))
    forged = {GRANT: f"{A},NVIDIA,1000,0:"}
    site.create(
        site.pod("countless", {MEMORY: 1000}, labels=NO_WEBHOOK, schedulerName="gpulot"),
        site.pod("huge", {MEMORY: 20000}), site.pod("wide", {NUMBER: 4, PERCENT: 10}),
        site.pod("picky", {MEMORY: 1}, {"nvidia.com/nouse-gputype": "2080 Ti"}),
        site.pod("forged", {NUMBER: 1, MEMORY: 1000}, forged, NO_WEBHOOK, nodeName="node1",
                 schedulerName="gpulot"),
        site.pod("astray", {NUMBER: 1, MEMORY: 1000}, forged, NO_WEBHOOK))
    site.await_event("countless", f"add {NUMBER}: 1")
    site.await_event("huge", "20000 MiB", str(CARD_MIB), "node1")
    site.await_event("wide", "10 percent of each of 4 cards")
    site.await_event("picky", "the pod avoids its model")
    for name in ("forged", "astray"):
        site.await_event(name, "gpulot's scheduler did not place it")
    assert not list(site.out.iterdir())


def test_a_full_card_makes_the_next_pod_wait(site):
    site.share()
    on_b = {"volcano.sh/vgpu-use-gpuuuid": B}
    site.create(*(site.pod(name, {PERCENT: 50}, on_b) for name in ("one", "two")))
    assert site.given("one")["GPULOT_GPUS"] == site.given("two")["GPULOT_GPUS"] == B
    site.create(site.pod("next", {MEMORY: 4000}, on_b))
    site.await_event("next", "4000 MiB", "GPU 1")
    assert site.pods()["next"]["status"]["phase"] == "Pending"
    site.delete("one")
    assert site.given("next")["GPULOT_GPUS"] == B


def test_policies_and_metrics_beside_nodes_that_cannot_serve(site):
    site.share()
    first = site.card("first", {MEMORY: 2000})
    assert site.card("packed", {MEMORY: 2000}, {"gpulot/policy": "binpack"}) == first
    assert site.card("spread", {MEMORY: 2000}, {"gpulot/policy": "spread"}) != first

    spare = register(cards(3, memory_mib=CARD_MIB)["gpus"])
    site.create(paper_node("no-gpu"), paper_node("spare", spare, heartbeat()),
                paper_node("silent", spare, heartbeat(age_s=60, interval_s=1)),
                paper_node("malformed", 'GPU-1,"ten":', heartbeat()),
                paper_node("amd", "GPU-1,10,65536,AMD-MI210,true,hami-core:", heartbeat()))
    try:
        eventually(lambda: set(site.skipped()) == {"no-gpu", "silent", "malformed", "amd"},
                   "the nodes to be seen")
        reasons = site.skipped()
        assert "shares no GPU" in reasons["no-gpu"] and "stopped reporting" in reasons["silent"]
        assert r'\"ten\"' in reasons["malformed"] and "another vendor" in reasons["amd"]
        assert (f'volcano_vgpu_device_allocated_memory{{devID="{first}",NodeName="node1"}} 4000\n'
                in site.metrics())

        site.create(site.pod("huge", {MEMORY: 20000}))
        site.await_event("huge", "shares no GPU", "stopped reporting", "another vendor")
        for policy, node in (("binpack", "node1"), ("spread", "spare")):
            site.create(site.pod(f"by-{policy}", {MEMORY: 2000}, {"gpulot/policy": policy}))
            assert eventually(lambda: site.pods()[f"by-{policy}"]["spec"].get("nodeName"),
                              policy) == node
    finally:
        site.run("kubectl", "delete", "pod", "by-spread", "--force", "--ignore-not-found")
        site.run("kubectl", "delete", "nodes", "-l", "paper")


def test_the_chart_gives_no_more_than_it_must(site):
    site.share()
    as_node = ["kubectl", f"--as=system:serviceaccount:{NAMESPACE}:gpulot-node"]
    for words, reason in ((["cordon", "node1"], "forbidden"), (["get", "secrets"], "forbidden"),
                          (["patch", "node", "node1", "--subresource=status", "-p",
                            '{"metadata": {"labels": {"a": "b"}}}'],
                           "only the Node that it runs on")):
        refused = site.rig("exec", *as_node, *words, check=False)
        assert reason in refused.stderr
    assert "refused" in site.fetch("scheduler", 8766, "/bind").stderr


def taken_mib(site, sizes, names):
    """Checks that each of these pods was given its own limit, and sums them by card."""
    taken = collections.Counter()
    pods = site.pods()
    for name in names:
        given = site.given(name)
        assert given["CUDA_DEVICE_MEMORY_LIMIT_0"] == f"{sizes[name]}m"
        assert pods[name]["metadata"]["annotations"][GRANT] == (
            f"{given['GPULOT_GPUS']},NVIDIA,{sizes[name]},0:")
        taken[given["GPULOT_GPUS"]] += sizes[name]
    assert max(taken.values()) <= CARD_MIB
    return taken


def test_forty_pods_at_once_each_get_their_own_limit(site):
    site.share()
    sizes = {f"pod{i}": 500 + 13 * i for i in range(40)}
    site.create(*(site.pod(name, {MEMORY: size}) for name, size in sizes.items()))
    assert set(taken_mib(site, sizes, sizes)) == {A, B, C}


@pytest.mark.parametrize("victim", ["node", "scheduler", "kubelet"])
def test_a_restart_in_a_burst_books_nothing_twice(site, victim):
    """Three pods fill a card, and more come than fit, so any room that is forgotten is used."""
    site.share()
    sizes = {f"{victim}{i}": 3500 + i for i in range(15)}
    pods = [site.pod(name, {NUMBER: 1, MEMORY: size}, labels=NO_WEBHOOK, schedulerName="gpulot")
            for name, size in sizes.items()]
    site.create(*pods[:2])
    site.given(f"{victim}0")
    site.create(*pods[2:6])
    if victim == "kubelet":
        site.rig("restart", "kubelet")
    else:
        site.crash(victim)
    # A pod that reaches the kubelet while the plugin is away fails. These alone fill the cards.
    eventually(lambda: site.fetch("node", 9394, "/readyz").stdout == "ok", "the plugin")
    site.create(*pods[6:])

    def running_once_full():
        now = site.pods()
        phases = {name: pod["status"]["phase"] for name, pod in now.items()
                  if pod["spec"].get("nodeName")}
        running = [name for name, phase in phases.items() if phase == "Running"]
        return "Pending" not in phases.values() and len(running) >= 9 and running
    running = eventually(running_once_full, "the cards to fill")
    taken_mib(site, sizes, running)
    assert f"{victim}0" in running
    # The node's own check would hide a scheduler that had booked a card twice.
    assert not [pod["status"] for pod in site.pods().values()
                if "slots free" in pod["status"].get("message", "")]
