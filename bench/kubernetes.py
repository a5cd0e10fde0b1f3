#!/usr/bin/python3
"""Measures gpulot-kube on a real Kubernetes: what `node` keeps resident, and what the extender
costs a real kube-scheduler that has many Node objects to choose from.

Needs root, a build, and GPULOT_PEERS: an environment of scripts/packages/conda.txt.
"""
import argparse
import concurrent.futures
import contextlib
import http.client
import json
import os
import pathlib
import random
import re
import shutil
import ssl
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parent.parent / "tests"))
from kube_cluster import (BUILD, ROOT, Cluster, Json, heartbeat, paper_node,  # noqa: E402
                          register, simulating)

MACHINE = ROOT / "machines" / "eight-h100.json"
NUMBER, MEMORY = "volcano.sh/vgpu-number", "volcano.sh/vgpu-memory"
PODS = "/api/v1/namespaces/default/pods"
EXTENDER_PORT, METRICS_PORT, SCHEDULER_PORT = 8766, 9395, 10259
PATIENCE_S = 250
TARGET_RATIO, TARGET_RESIDENT_MIB = 0.75, 25


def until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {PATIENCE_S} s")
        time.sleep(0.2)


def pod(name: str, memory_mib: int, scheduler: str) -> Json:
    limits = {NUMBER: "1", MEMORY: str(memory_mib)}
    return {"apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": name, "labels": {"gpulot/webhook": "ignore"}},
            "spec": {"schedulerName": scheduler, "tolerations": [{"operator": "Exists"}],
                     "automountServiceAccountToken": False, "terminationGracePeriodSeconds": 0,
                     "containers": [{"name": "main", "image": "localhost/busybox:test",
                                     "resources": {"limits": limits}}]}}


def with_claim(name: str, memory_mib: int) -> list[Json]:
    request = {"deviceClassName": "share.gpu.nvidia.com",
               "capacity": {"requests": {"memory": f"{memory_mib}Mi"}}}
    user = pod(name, memory_mib, "default-scheduler")
    user["spec"]["resourceClaims"] = [{"name": "gpu", "resourceClaimName": name}]
    user["spec"]["containers"][0]["resources"] = {"claims": [{"name": "gpu"}]}
    return [{
        "apiVersion": "resource.k8s.io/v1",
        "kind": "ResourceClaim",
        "metadata": {
            "name": name
        },
        "spec": {
            "devices": {
                "requests": [{
                    "name": "gpu",
                    "exactly": request
                }]
            }
        }
    }, user]


def measure_memory(cluster: Cluster, pods: int) -> None:
    """Half of the cards, and of the pods, are the device plugin's and half DRA's."""
    machine = cluster.folder / "machine" / "machine.json"
    machine.parent.mkdir()
    shutil.copy(MACHINE, machine)
    uuids = [gpu["uuid"] for gpu in json.loads(MACHINE.read_text())["gpus"]]
    values = simulating(machine, [{
        "uuid": uuids[:4],
        "use": "shared"
    }, {
        "use": "dra-shared"
    }], [], [])
    values["node"]["cdiStaticDir"] = str(machine.parent)
    cluster.load_image()
    cluster.install(values)
    cluster.create(*(item for i in range(pods // 2) for item in (
        pod(f"pod{i}", 1000 + i, "gpulot"), *with_claim(f"claim{i}", 1000 + i))))
    until(lambda: all(item["status"]["phase"] != "Pending" for item in cluster.get(PODS)["items"]))
    pods = sum(item["status"]["phase"] == "Running" for item in cluster.get(PODS)["items"])
    print(f"node, with 8 shared cards, labels on the Node and {pods} pods running"
          f" (the target is {TARGET_RESIDENT_MIB} MiB):")
    for process in pathlib.Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"GPULOT_SIMULATE={machine}\0".encode() in (process / "environ").read_bytes():
                role = (process / "cmdline").read_text().split("\0")[1]
                text = (process / "status").read_text() + (process / "smaps_rollup").read_text()
                mib = {key: int(kib) / 1024 for key, kib in re.findall(r"(\w+):\s+(\d+) kB", text)}
                print(f"  {role}: peak {mib['VmHWM']:.1f} MiB resident; now {mib['VmRSS']:.1f},"
                      f" or {mib['Pss']:.1f} with shared pages split")


class Inside:
    """Runs in the cluster's network namespace."""

    def __init__(self, folder: pathlib.Path) -> None:
        self.folder = folder
        self.kubeconfig = pathlib.Path(os.environ["KUBECONFIG"])
        self.state = self.kubeconfig.parent
        self.token = (self.state / "tokens.csv").read_text().split(",")[0]
        self.tls = ssl.create_default_context(cafile=self.state / "tls.crt")

    def send(self, method: str, path: str, bodies: list[Json]) -> None:
        def send_some(some: list[Json]) -> None:
            server = http.client.HTTPSConnection("127.0.0.1", context=self.tls)
            for body in some:
                server.request(method, path, json.dumps(body), {
                    "Authorization": f"Bearer {self.token}", "Content-Type": "application/json"})
                reply = server.getresponse()
                text = reply.read()
                if reply.status >= 300:
                    raise RuntimeError(text)
        with concurrent.futures.ThreadPoolExecutor() as pool:
            list(pool.map(send_some, (bodies[i::4] for i in range(4))))

    def metric(self, port: int, series: str) -> float:
        """0 while it is not served."""
        server = (http.client.HTTPSConnection("127.0.0.1", port, context=self.tls)
                  if port == SCHEDULER_PORT else http.client.HTTPConnection("127.0.0.1", port))
        with contextlib.closing(server), contextlib.suppress(OSError):
            server.request("GET", "/metrics")
            if found := re.search(rf"^{series} (\S+)$", server.getresponse().read().decode(), re.M):
                return float(found[1])
        return 0

    @contextlib.contextmanager
    def running(self, *words: object) -> Iterator[int]:
        with (self.folder / "log").open("a") as log, subprocess.Popen(
                [str(word) for word in words], stderr=log) as process:
            try:
                yield process.pid
            finally:
                process.terminate()

    def schedule(self, title: str, pods: int, extenders: list[Json]) -> float:
        """Times one backlog, and gives its pods a second."""
        sizes = random.Random(1)
        self.send("POST", PODS, [pod(f"pod{i}", sizes.randrange(2000, 60000), "bench")
                                 for i in range(pods)])
        config = self.folder / "scheduler.json"
        config.write_text(json.dumps({
            "apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(self.kubeconfig), "qps": 5000, "burst": 5000},
            "leaderElection": {"leaderElect": False}, "profiles": [{"schedulerName": "bench"}],
            "extenders": extenders}))
        bound = r'scheduler_schedule_attempts_total{profile="bench",result="scheduled"}'
        choosing = "scheduler_scheduling_algorithm_duration_seconds"
        with self.running("kube-scheduler", "--config", config, "--tls-cert-file",
                          self.state / "tls.crt", "--tls-private-key-file", self.state / "tls.key",
                          "--authorization-always-allow-paths=/metrics") as pid:
            until(lambda: self.metric(SCHEDULER_PORT, bound))
            began, head = time.monotonic(), self.metric(SCHEDULER_PORT, bound)
            cpu_before_s = cpu_s(pid)
            until(lambda: self.metric(SCHEDULER_PORT, bound) >= pods)
            rate = (pods - head) / (time.monotonic() - began)
            cpu_ms = (cpu_s(pid) - cpu_before_s) * 1000 / (pods - head)
            choosing_ms = self.metric(SCHEDULER_PORT, f"{choosing}_sum") * 1000 / pods
        print(f"  {title}: {rate:.0f} pods/s; kube-scheduler takes {choosing_ms:.2f} ms to choose"
              f" a node, and {cpu_ms:.2f} ms of CPU a pod")
        self.send("DELETE", PODS, [{"gracePeriodSeconds": 0}])
        return rate

    def schedule_with_extender(self, pods: int) -> float:
        with self.running(BUILD / "bin" / "gpulot-kube", "scheduler",
                          f"--metrics-address=127.0.0.1:{METRICS_PORT}") as pid:
            until(lambda: self.metric(METRICS_PORT, "gpulot_kube_scheduler_serving"))
            cpu_before_s = cpu_s(pid)
            rate = self.schedule("with it", pods, [{
                "urlPrefix": f"http://127.0.0.1:{EXTENDER_PORT}", "filterVerb": "filter",
                "prioritizeVerb": "prioritize", "bindVerb": "bind", "weight": 5,
                "nodeCacheCapable": True, "httpTimeout": "15s",
                "managedResources": [{"name": MEMORY, "ignoredByScheduler": True}]}])
            cpu_ms = (cpu_s(pid) - cpu_before_s) * 1000 / pods
            filter_ms, prioritize_ms = (
                self.metric(METRICS_PORT, f'gpulot_kube_extender_seconds_total{{verb="{verb}"}}')
                * 1000 / pods for verb in ("filter", "prioritize"))
            failed = self.metric(METRICS_PORT, "gpulot_kube_failed_binds_total")
        print(f"    gpulot-kube takes {cpu_ms:.2f} ms of CPU a pod. Filter lasts {filter_ms:.2f} ms"
              f" and prioritize {prioritize_ms:.2f} ms. {failed:.0f} binds failed")
        return rate

    def measure(self, nodes: int, pods: int, rounds: int) -> None:
        gpus = json.loads(MACHINE.read_text())["gpus"]
        objects = [paper_node(f"gpu-node-{i:04}", register(gpus), heartbeat())
                   for i in range(nodes)]
        for node in objects:
            node["status"]["capacity"][MEMORY] = str(sum(gpu["memory_mib"] for gpu in gpus))
        self.send("POST", "/api/v1/nodes", objects)
        print(f"{pods} pods onto {nodes} Nodes of 8 cards:")
        ratios = []
        for _ in range(rounds):
            alone = self.schedule("without the extender", pods, [])
            ratios.append(self.schedule_with_extender(pods) / alone)
        print(f"with the extender, {statistics.median(ratios):.0%} of the pods a second"
              f" ({min(ratios):.0%} to {max(ratios):.0%}); the target is {TARGET_RATIO:.0%}")


def cpu_s(pid: int) -> float:
    fields = pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["memory", "speed"])
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--pods", type=int, help="by default 40 for memory and 1000 for speed")
    parser.add_argument("--rounds", type=int, default=3, help="of speed, each way in turn")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.inside:
        Inside(pathlib.Path.cwd()).measure(args.nodes, args.pods or 1000, args.rounds)
        return
    with tempfile.TemporaryDirectory(prefix="gpulot-bench-") as folder:
        cluster = Cluster(pathlib.Path(folder))
        try:
            if args.what == "memory":
                cluster.rig("up", K8S_CDI="1", K8S_FEATURE_GATES="DRAConsumableCapacity=true")
                measure_memory(cluster, args.pods or 40)
            else:
                cluster.rig("up")
                print(cluster.run(sys.executable, pathlib.Path(__file__).resolve(), *sys.argv[1:],
                                  "--inside"), end="")
        finally:
            cluster.rig("down")
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} CPUs")


if __name__ == "__main__":
    main()
