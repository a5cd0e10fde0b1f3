"""A real, sealed Kubernetes, with an image of this build in it. Needs root and GPULOT_PEERS."""
import hashlib
import json
import os
import pathlib
import re
import shutil
import subprocess
import tarfile
import time
from typing import Any

ROOT = pathlib.Path(__file__).resolve().parent.parent
BUILD = pathlib.Path(os.environ.get("GPULOT_BUILD", ROOT / "build")).resolve()
RIG = ROOT / "tests" / "rigs" / "kubernetes.sh"
CHART = ROOT / "deploy" / "chart"
IMAGE = "localhost/gpulot:test"
NAMESPACE = "gpulot"
COMMAND_TIMEOUT_S = 300

Json = dict[str, Any]


def register(gpus: list[Json], slots: int = 10) -> str:
    """A machine's cards as a node reports them."""
    return "".join(f"{gpu['uuid']},{slots},{gpu['memory_mib']},NVIDIA-{gpu['name']},true,hami-core:"
                   for gpu in gpus)


def heartbeat(age_s: float = 0, interval_s: float = 3600) -> str:
    return json.dumps({"version": 1, "sent_ms": int((time.time() - age_s) * 1000),
                       "interval_ms": int(interval_s * 1000)})


def paper_node(name: str, report: str | None = None, beat: str | None = None) -> Json:
    """A Node with no kubelet. kube-scheduler finds room on it, and so asks the extender."""
    annotations = {"volcano.sh/node-vgpu-register": report, "gpulot/heartbeat": beat}
    room = {"cpu": "64", "memory": "512Gi", "pods": "110", "volcano.sh/vgpu-number": "80"}
    return {"apiVersion": "v1", "kind": "Node",
            "metadata": {"name": name, "labels": {"paper": "true"},
                         "annotations": {k: v for k, v in annotations.items() if v}},
            "status": {"capacity": room, "allocatable": room}}


class Cluster:
    def __init__(self, folder: pathlib.Path) -> None:
        self.folder = folder
        self.rig_folder = folder / "rig"
        self.tools = pathlib.Path(os.environ["GPULOT_PEERS"])

    def rig(self, action: str, *words: object, stdin: str | None = None, check: bool = True,
            **settings: str) -> "subprocess.CompletedProcess[str]":
        done = subprocess.run(
            [str(word) for word in (RIG, action, self.rig_folder, *words)], input=stdin or "",
            env={**os.environ, "K8S_TOOLS": str(self.tools), "HOME": str(self.folder), **settings},
            cwd=self.folder, capture_output=True, text=True, timeout=COMMAND_TIMEOUT_S)
        if check and done.returncode:
            raise RuntimeError(f"{action} {words}: {done.stdout}{done.stderr}")
        return done

    def run(self, *words: object, stdin: str | None = None) -> str:
        return self.rig("exec", *words, stdin=stdin).stdout

    def get(self, path: str) -> Json:
        found: Json = json.loads(self.run("kubectl", "get", "--raw", path))
        return found

    def create(self, *objects: Json) -> None:
        self.run("kubectl", "create", "--validate=false", "-f", "-",
                 stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))

    def load_image(self, build: pathlib.Path = BUILD, image_name: str = IMAGE) -> None:
        """Our programs where deploy/Containerfile puts them, and their libraries. IMAGE also has
        kube-scheduler."""
        files = {"opt/gpulot/bin/gpulot-kube": build / "bin" / "gpulot-kube",
                 "opt/gpulot/lib/libnvidia-ml.so.1": build / "lib" / "libnvidia-ml.so.1",
                 "opt/gpulot/lib/libgpulot-cap.so": build / "lib" / "libgpulot-cap.so"}
        if image_name == IMAGE:
            files["opt/gpulot/bin/kube-scheduler"] = self.tools / "bin" / "kube-scheduler"
        needed = subprocess.run(["ldd", *files.values()], capture_output=True, text=True).stdout
        files.update({path[1:]: pathlib.Path(path) for path in re.findall(r"(/\S+) \(0x", needed)})
        work = self.folder / "image"
        work.mkdir()
        with tarfile.open(work / "layer.tar", "w", dereference=True) as layer:
            for name, path in files.items():
                entry = layer.gettarinfo(path, name)
                entry.mode = 0o755
                with path.open("rb") as contents:
                    layer.addfile(entry, contents)
        digest = hashlib.sha256((work / "layer.tar").read_bytes()).hexdigest()
        machine = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
        (work / "config.json").write_text(json.dumps({
            "architecture": machine, "os": "linux", "config": {"Env": ["PATH=/opt/gpulot/bin"]},
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]}}))
        (work / "manifest.json").write_text(json.dumps(
            [{"Config": "config.json", "RepoTags": [image_name], "Layers": ["layer.tar"]}]))
        with tarfile.open(work / "image.tar", "w") as image:
            for name in ("manifest.json", "config.json", "layer.tar"):
                image.add(work / name, name)
        self.run("ctr", "-n", "k8s.io", "images", "import", work / "image.tar")
        shutil.rmtree(work)

    def install(self, values: Json, *flags: str, chart: pathlib.Path = CHART) -> None:
        """Installs or upgrades the chart, and waits until it is ready."""
        self.helm_upgrade(values, *flags, chart=chart)
        for workload in self.run("kubectl", "get", "--namespace", NAMESPACE, "--output=name",
                                 "daemonsets,deployments").split():
            self.run("kubectl", "rollout", "status", "--namespace", NAMESPACE, "--timeout=180s",
                     workload)

    def helm_upgrade(self, values: Json, *flags: str, chart: pathlib.Path = CHART) -> None:
        self.run("helm", "upgrade", "--install", "gpulot", chart, "--namespace", NAMESPACE,
                 "--create-namespace", "--values", "-", *flags, stdin=json.dumps(values))


def simulating(machine_file: pathlib.Path, cards: list[Json], args: list[str],
               env: list[Json]) -> Json:
    """The chart's values for a node1 that has this machine's cards."""
    folder, on_node1 = str(machine_file.parent), {"kubernetes.io/hostname": "node1"}
    return {"image": {"name": IMAGE}, "cards": cards, "shares": {"enforce": "cap"},
            "scheduler": {"kubeSchedulerImage": IMAGE, "env": env, "nodeSelector": on_node1},
            "node": {"args": args, "nodeSelector": on_node1,
                     "env": [{"name": "GPULOT_SIMULATE", "value": str(machine_file)}, *env],
                     "volumes": [{"name": "machine", "hostPath": {"path": folder}}],
                     "volumeMounts": [{"name": "machine", "mountPath": folder}]}}
