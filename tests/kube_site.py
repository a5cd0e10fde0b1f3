"""A real Kubernetes with the chart on it, as the peers' tests drive it. Its cards are simulated."""
import contextlib
import copy
import json
import os
import pathlib
import re
import signal
import stat
import time

from harness import Lab, alive, machine, until
from kube_cluster import NAMESPACE, Cluster, simulating
from kube_stand_ins import merge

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

    def values(self, description, rules=()):
        self.machine_file = self.lab.fresh("machine") / "machine.json"
        self.machine_file.parent.mkdir()
        self.write_machine(machine(description) if isinstance(description, str) else description)
        return simulating(self.machine_file, list(rules),
                          ["--pass-device-specs", f"--nvidia-driver-root={self.root}",
                           "--health-interval=500ms", "--heartbeat-interval=5s"],
                          [{"name": "TEST_LAB", "value": self.lab.mark}])

    def use(self, description, rules=(), offers=None, **more):
        """Has the node simulate this machine under these rules, until it offers these amounts.
        `more` are other values of the chart."""
        if self.installed != (description, rules, more):
            self.installed = None
            values = self.values(description, rules)
            merge(values, copy.deepcopy(more))
            self.install(values)
            self.installed = (description, rules, more)
        self.await_offer(offers or {})

    def share(self, description="hidden-cards", count=3, **more):
        self.use(description, SHARED, {NUMBER: 20 * count}, **more)
        eventually(lambda: len(self.sizes("node1")) == count
                   and "node1" not in self.skipped(), "the scheduler to know the node")
        self.await_webhook()

    def await_webhook(self):
        eventually(lambda: not self.submit(self.pod("probe", {MEMORY: 1}), "--dry-run=server")
                   .returncode, "the webhook")

    def submit(self, item, *flags):
        """As `create`, but gives kubectl's result, whatever that is."""
        return self.rig("exec", "kubectl", "create", "--validate=false", *flags, "-f", "-",
                        stdin=json.dumps(item), check=False)

    def create_unchecked(self, pod):
        """For a pod that the webhook denies: it is turned off in the namespace meanwhile."""
        self.run("kubectl", "label", "namespace", "default", "gpulot/webhook=ignore")
        eventually(lambda: not self.submit(pod).returncode, "the webhook to be off")
        self.run("kubectl", "label", "namespace", "default", "gpulot/webhook-")
        eventually(lambda: "denied" in self.submit(pod, "--dry-run=server").stderr, "the webhook")

    def denial(self, pod):
        done = self.submit(pod)
        assert done.returncode, f"{pod['metadata']['name']} was admitted"
        return done.stderr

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

    def phase(self, pod):
        return self.pods()[pod]["status"]["phase"]

    def await_gone(self, *pods):
        eventually(lambda: not self.pods().keys() & set(pods), f"{pods} to go")

    def delete(self, *pods):
        self.run("kubectl", "delete", "pod", "--wait=false", *pods)

    def clear(self):
        self.run("kubectl", "delete", "--raw", "/api/v1/namespaces/default/pods")
        eventually(lambda: not self.pods(), "the pods to go")
        self.run("kubectl", "delete", "--raw", "/api/v1/namespaces/default/events")
        for file in self.out.iterdir():
            file.unlink()

    def own_pods(self, component):
        return [pod for pod in self.pods(NAMESPACE).values()
                if pod["metadata"]["labels"]["app.kubernetes.io/component"] == component
                and "deletionTimestamp" not in pod["metadata"]]

    def lease(self):
        found = self.get(f"/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases")["items"]
        return next((lease["spec"] for lease in found
                     if lease["metadata"]["name"] == "gpulot-scheduler"), {})

    def fetch(self, component, port, path):
        """Of the scheduler's pods, from the leader."""
        pods = self.own_pods(component)
        if component == "scheduler":
            leader = self.lease().get("holderIdentity")
            pods = [pod for pod in pods if pod["metadata"]["name"] == leader]
        address = pods[0]["status"].get("podIP", "127.0.0.1") if pods else "127.0.0.1"
        return self.rig("exec", "busybox", "wget", "-qO-", f"http://{address}:{port}{path}",
                        check=False)

    def metrics(self):
        return self.fetch("scheduler", 9395, "/metrics").stdout

    def node_metrics(self):
        return self.fetch("node", 9394, "/metrics").stdout

    def sizes(self, node):
        return re.findall(rf'memory_limit{{devID="(.*?)",NodeName="{node}"}}', self.metrics())

    def skipped(self):
        return dict(re.findall(r'node_skipped{NodeName="(.*?)",reason="(.*)"}', self.metrics()))

    def processes(self, pod):
        """{pid: arguments} of the containers of one of the chart's pods."""
        found = {}
        for entry in pathlib.Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if f"HOSTNAME={pod}".encode() in (entry / "environ").read_bytes().split(b"\0"):
                    found[int(entry.name)] = (entry / "cmdline").read_text().split("\0")
        return found

    def program_pid(self, command):
        pod = (self.lease()["holderIdentity"] if command == "scheduler"
               else self.own_pods(command)[0]["metadata"]["name"])
        (pid,) = (pid for pid, words in self.processes(pod).items()
                  if words[:2] == ["gpulot-kube", command])
        return pid

    def crash(self, command):
        pid = self.program_pid(command)
        os.kill(pid, signal.SIGKILL)
        until(lambda: not alive(pid))

    def show(self):
        """For pytest to print if the test has failed."""
        for words in (["get", "pods", "-A"], ["get", "events", "--field-selector=type=Warning"],
                      ["logs", "-n", NAMESPACE, "--all-containers", "--tail=20", "-l",
                       "app.kubernetes.io/name=gpulot"]):
            print(self.rig("exec", "kubectl", *words, check=False).stdout)


@contextlib.contextmanager
def running_site(**settings):
    """`settings` are the rig's."""
    lab = Lab()
    site = Site(lab)
    try:
        site.rig("up", **settings)
        site.load_image()
        yield site
    finally:
        site.rig("down")
        lab.close()
