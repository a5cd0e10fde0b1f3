"""gpulot-kube node and labels, with stand-ins for the kubelet and the API server."""
import base64
import json
import signal

import pytest

from harness import cards, machine, until
from kube_stand_ins import MEMORY, NUMBER, ApiServer, Kubelet, Program, certificate, share_pod

A, B, C = (gpu["uuid"] for gpu in machine("hidden-cards")["gpus"])
BIG, SMALL = (gpu["uuid"] for gpu in machine("two-models")["gpus"])
SHARED = "kubernetes: {cards: [{use: shared}]}"
SLICED = "sharing: {timeSlicing: {resources: [{name: nvidia.com/gpu, replicas: 2}], %s}}"


@pytest.fixture
def kubelet(lab):
    return Kubelet(lab)


@pytest.fixture
def api(lab):
    api = ApiServer(lab)
    api.put("nodes", {"metadata": {"name": "box", "labels": {"theirs": "yes"}}})
    return api


def nvidia_file(lab, text):
    file = lab.fresh("nvidia")
    file.write_text(text)
    return f"--config-file={file}"


def labels(host, *flags, **options):
    out = host.call("labels", "--oneshot", "-o", "", *flags, program="gpulot-kube", **options)
    return dict(line.split("=") for line in out.stdout.splitlines())


# Devices


def test_device_nodes_follow_the_minor_and_not_the_index(lab, kubelet):
    plugin = kubelet.plugin(lab.host("hidden-cards"), "--nvidia-driver-root=/run/driver",
                            env={"PASS_DEVICE_SPECS": "true"})
    endpoint = kubelet.endpoint()
    endpoint.await_healthy([A, B, C])
    nodes = {node.container_path: node.host_path for node in endpoint.allocate(B).device_nodes
             if node.container_path[-1].isdigit()}
    assert nodes == {"/dev/nvidia4": "/run/driver/dev/nvidia4"}
    assert endpoint.variables(C, A) == {"NVIDIA_VISIBLE_DEVICES": f"{C},{A}",
                                        "GPULOT_GPUS": f"{C},{A}"}
    assert "has no device" in endpoint.refusal(f"{A}::0")
    plugin.stop()
    assert [path.name for path in kubelet.folder.glob("device-plugins/*")] == ["kubelet.sock"]


def test_the_ways_of_passing_cards(lab, kubelet):
    host = lab.host("hidden-cards")
    plugin = kubelet.plugin(host, "--device-list-strategy=cdi-cri", "-device-list-strategy",
                            "cdi-annotations")
    given = kubelet.endpoint().allocate(A, B)
    names = [f"nvidia.com/gpu={A}", f"nvidia.com/gpu={B}"]
    assert [device.name for device in given.cdi_devices] == names
    (note,) = given.annotations
    assert note.key.startswith("cdi.k8s.io/") and note.value == ",".join(names)
    assert kubelet.endpoint().variables(A)["NVIDIA_VISIBLE_DEVICES"] == "void"
    plugin.stop()

    kubelet.plugin(host, nvidia_file(lab, """
        version: v1
        flags: {plugin: {deviceListStrategy: [volume-mounts], deviceIDStrategy: index}}"""))
    given = kubelet.endpoint().allocate(B)
    assert [m.container_path for m in given.mounts] == ["/var/run/nvidia-container-devices/1"]
    assert not given.cdi_devices


def test_numa_hints_and_linked_pairs(lab, kubelet):
    kubelet.plugin(lab.host("nvlink-pairs"))
    ids = [gpu["uuid"] for gpu in machine("nvlink-pairs")["gpus"]]
    endpoint = kubelet.endpoint()
    assert [node.id for node in endpoint.devices()[ids[0]].topology.nodes] == [0]
    assert endpoint.prefer(ids[1:], 2) == sorted([ids[1], ids[3]])
    assert endpoint.prefer(ids[1:], 1) == [ids[2]]
    for required, partner in ((2, 0), (3, 1)):
        assert endpoint.prefer(ids, 2, [ids[required]]) == sorted([ids[required], ids[partner]])


def test_health_is_each_cards_own_and_recovers(lab, kubelet):
    host = lab.host("hidden-cards")
    plugin = kubelet.plugin(host, "--metrics-address=127.0.0.1:0")
    endpoint = kubelet.endpoint()
    endpoint.await_healthy([A, B, C])
    assert plugin.fetch("metrics", "/readyz") == (200, "ok")
    host.edit_card(1, fault="lost")
    endpoint.await_healthy([A, C])
    assert f"{B} cannot be used: lost" in endpoint.refusal(B)
    page = plugin.fetch("metrics", "/metrics")[1]
    assert f'healthy{{uuid="{B}",model="NVIDIA GeForce RTX 2080 Ti",use="whole"}} 0\n' in page
    assert "gpulot_kube_refusals_total 1\n" in page
    host.edit(lambda description: description["gpus"][1].pop("fault"))
    endpoint.await_healthy([A, B, C])
    plugin.stop()


def test_an_xid_keeps_a_card_out_until_it_is_resumed(lab, kubelet):
    host = lab.host("hidden-cards")
    plugin = kubelet.plugin(host)
    kubelet.endpoint().await_healthy([A, B, C])
    host.edit_card(2, xid=48)
    kubelet.endpoint().await_healthy([A, B])
    plugin.stop()
    host.edit(lambda description: description["gpus"][2].pop("xid"))
    kubelet.plugin(host)
    assert "Xid 48" in kubelet.endpoint().refusal(C)
    host.call("resume", "--state-dir", kubelet.folder / "state", C, program="gpulot-kube")
    kubelet.endpoint().await_healthy([A, B, C])


def test_it_registers_again_with_a_restarted_kubelet(lab, kubelet):
    plugin = kubelet.plugin(lab.host("hidden-cards"))
    kubelet.endpoint().await_healthy([A, B, C])
    kubelet.stop()
    kubelet.start()
    kubelet.endpoint().await_healthy([A, B, C])
    plugin.stop()


@pytest.mark.parametrize("strategy, layouts, healthy", [
    ("none", [["3g.20gb"], False], {"nvidia.com/gpu": 1}),
    ("single", [["3g.20gb"] * 2] * 2, {"nvidia.com/gpu": 4}),
    ("single", [["3g.20gb"], False], {"nvidia.com/gpu": 0}),
    ("mixed", [["3g.20gb", "1g.5gb", "1g.5gb"], False],
     {"nvidia.com/gpu": 1, "nvidia.com/mig-3g.20gb": 1, "nvidia.com/mig-1g.5gb": 2}),
])
def test_mig_strategies(lab, kubelet, strategy, layouts, healthy):
    description = cards(2, "NVIDIA A100-SXM4-40GB", 40960)
    for gpu, layout in zip(description["gpus"], layouts):
        gpu.update(mig=layout, compute_capability="8.0")
    kubelet.plugin(lab.host(description), env={"MIG_STRATEGY": strategy})
    for resource, count in healthy.items():
        devices = kubelet.endpoint(resource).devices().values()
        assert sum(device.health == "Healthy" for device in devices) == count


def test_time_slicing_by_nvidias_file(lab, kubelet):
    host = lab.host("two-models")
    plugin = kubelet.plugin(host, nvidia_file(lab, SLICED % ""))
    ids = [f"{uuid}::{n}" for uuid in (BIG, SMALL) for n in range(2)]
    endpoint = kubelet.endpoint()
    endpoint.await_healthy(ids)
    assert endpoint.prefer(ids[1:], 1) == [ids[2]]
    assert endpoint.prefer(ids, 2) == [ids[0], ids[2]]
    assert endpoint.variables(*ids[:2])["NVIDIA_VISIBLE_DEVICES"] == BIG
    plugin.stop()

    kubelet.plugin(host, "--shared-devices-allocation-policy=packed", nvidia_file(
        lab, SLICED % "renameByDefault: true, failRequestsGreaterThanOne: true"))
    endpoint = kubelet.endpoint("nvidia.com/gpu.shared")
    assert endpoint.prefer(ids[1:], 1) == [ids[1]]
    assert "ask for 1 of it, not 2" in endpoint.refusal(*ids[1:3])


def test_each_card_has_its_own_use(lab, kubelet, api):
    description = machine("hidden-cards")
    description["gpus"][0]["name"], description["gpus"][2]["name"] = "NVIDIA A100", "NVIDIA A10"
    plugin = kubelet.plugin(lab.host(description, config=f"""
        kubernetes:
          cards:
            - {{uuid: {B}, use: time-sliced, replicas: 2}}
            - {{model: a10, use: shared, slots: 2}}"""), api.kubeconfig(), "--node-name=box")
    kubelet.endpoint().await_healthy([A])
    kubelet.endpoint("nvidia.com/gpu.shared").await_healthy([f"{B}::0", f"{B}::1"])
    kubelet.endpoint(NUMBER).await_healthy([f"{C}::s0", f"{C}::s1"])

    node = api.objects["nodes"]["box"]
    until(lambda: "gpulot/heartbeat" in node["metadata"].get("annotations", {}))
    assert node["metadata"]["annotations"]["volcano.sh/node-vgpu-register"] == (
        f"{C},2,11264,NVIDIA-NVIDIA A10,true,hami-core:")
    assert node["status"]["capacity"] == {
        MEMORY: "11264", "volcano.sh/gpu-memory": "11264", "volcano.sh/vgpu-cores": "100"}
    plugin.process.terminate()
    until(lambda: "gpulot/heartbeat" not in node["metadata"]["annotations"])


def test_a_card_held_under_old_settings_is_kept_back(lab, kubelet):
    kubelet.holdings["old"] = {"nvidia.com/gpu.shared": [f"{B}::3"]}
    plugin = kubelet.plugin(lab.host("hidden-cards"))
    assert kubelet.endpoint().devices()[B].health == "Unhealthy"
    assert "pod lab/old still holds it" in plugin.log()
    kubelet.holdings.clear()
    kubelet.endpoint().await_healthy([A, B, C])


def test_it_serves_without_the_pod_resources_socket(lab, kubelet):
    (kubelet.folder / "pod-resources").rename(kubelet.folder / "not-mounted")
    plugin = kubelet.plugin(lab.host("hidden-cards"))
    kubelet.endpoint().await_healthy([A, B, C])
    assert "which devices are in use" in plugin.log()


def test_a_daemon_and_the_plugin_never_have_one_card(lab, kubelet):
    host = lab.host("two-models")
    job = host.submit("--pin", BIG, "--", "sleep", "infinity")
    host.await_state(job, "running")
    plugin = kubelet.plugin(host)
    kubelet.endpoint().await_healthy([SMALL])
    host.call("cancel", job)
    kubelet.endpoint().await_healthy([BIG, SMALL])
    assert "No card was freed" in host.call("withdraw", program="gpulot-kube").stdout
    Program(host, "node", "--kubelet-dir", kubelet.folder).await_log("another gpulot-kube node")
    plugin.stop()
    assert "gpulot-kube" in host.call("run", "--no-wait", "--", "true", status=75).stderr
    assert host.call("withdraw", program="gpulot-kube").stdout.count("Freed") == 2
    assert host.granted("--gpus", 2) == [0, 1]


def test_nvidias_kubelet_socket(lab, kubelet):
    plugin = Program(lab.host("hidden-cards"), "node", "--kubelet-dir", lab.fresh("absent"),
                     "--state-dir", lab.fresh("state"), "--cdi-disable-hooks=all",
                     env={"KUBELET_SOCKET": f"{kubelet.folder}/device-plugins/kubelet.sock"})
    kubelet.endpoint().await_healthy([A, B, C])
    assert "--cdi-disable-hooks (CDI_DISABLE_HOOKS) has no effect" in plugin.log()


def test_another_plugins_slot_keeps_every_card_unless_the_pod_names_its_own(lab, kubelet, api):
    kubelet.holdings["old"] = {"nvidia.com/gpu": [f"{A}-3"]}
    plugin = kubelet.plugin(lab.host("hidden-cards"), api.kubeconfig(), "--node-name=box",
                            "--label-node")
    kubelet.endpoint().await_healthy([])
    until(lambda: any("it is not known which" in text for text in api.messages()))
    pod = share_pod("old", 1, node="box")
    pod["metadata"]["annotations"]["hami.io/vgpu-devices-allocated"] = f";{B},NVIDIA,900,0:;"
    api.put("pods", pod)
    kubelet.endpoint().await_healthy([A, C])
    plugin.stop()


def test_a_slice_that_a_pod_holds_keeps_its_card_under_another_mig_strategy(lab, kubelet):
    description = cards(2, "NVIDIA A100-SXM4-40GB", 40960, compute_capability="8.0")
    description["gpus"][0]["mig"] = [{"profile": "3g.20gb", "uuid": "MIG-held"}]
    kubelet.holdings["old"] = {"nvidia.com/mig-3g.20gb": ["MIG-held"]}
    kubelet.plugin(lab.host(description))
    kubelet.endpoint().await_healthy([description["gpus"][1]["uuid"]])


@pytest.mark.parametrize("held", [False, True])
def test_an_uninstall_frees_the_cards_unless_a_pod_has_one(lab, kubelet, api, held):
    host = lab.host("two-models")
    kubelet.holdings["pod"] = {"nvidia.com/gpu": [BIG] * held}
    annotations = api.objects["nodes"]["box"]["metadata"].setdefault("annotations", {})
    annotations["gpulot/uninstall"] = "true"
    plugin = kubelet.plugin(host, api.kubeconfig(), "--node-name=box", "--label-node")
    kubelet.endpoint().await_healthy([BIG, SMALL])
    until(lambda: "gpulot/uninstall" not in annotations, "an earlier uninstall's mark to go")
    with api.changed:
        annotations["gpulot/uninstall"] = "true"
    plugin.stop()
    host.call("run", "--no-wait", "--", "true", status=75 if held else 0)
    assert bool(list((kubelet.folder / "state").iterdir())) == held


# Settings


@pytest.mark.parametrize("flags, env, config, reason", [
    (["--frobnicate"], {}, None, "unknown flag --frobnicate"),
    (["--mig-strategy"], {}, None, "--mig-strategy needs a value"),
    ([], {"DEVICE_LIST_STRATEGY": "envvar,post"}, None, "(DEVICE_LIST_STRATEGY): 'post' is not"),
    ([], {"GDS_ENABLED": "true"}, None, "--gds-enabled (GDS_ENABLED): 'true' is not supported"),
    (["--pass-device-specs", "--mig-strategy=mixed"], {}, None, "not supported with a MIG"),
    (["--kubelet-socket=k.sock"], {}, None, "'k.sock' is not an absolute path"),
    (["--measure-memory"], {}, None, "need --node-name"),
    ([], {}, "kubernetes: {dra_driver: GPU}", "lower-case letters"),
    ([], {}, "kubernetes: {default_scheduler: other}", "which trusted_schedulers lacks"),
    (["--label-node"], {}, None, "needs --node-name"),
    (["--metrics-address=9394"], {}, None, "'9394' is not [HOST]:PORT"),
    (["--node-name=box"], {}, SHARED, "this is not a pod, so give --kubeconfig"),
    ([], {}, "kubernetes:\n  cards:\n  - {use: time-sliced}", "line 3: 'use: time-sliced' and"),
    ([], {}, "kubernetes: {cards: [{use: shared, uuid: 0}]}", "UUID begins with GPU-"),
    ([], {}, f"kubernetes: {{resources: {{cores: {MEMORY}}}}}", "is named twice"),
    ([], {}, "kubernetes: {resources: {count: nvidia.com/gpu}, cards: [{use: whole}]}",
     "no card can be whole"),
])
def test_bad_settings_are_named(lab, kubelet, flags, env, config, reason):
    done = lab.host("no-gpu", config=config).call(
        "node", "--kubelet-dir", kubelet.folder, "--state-dir", lab.fresh("state"), *flags,
        env=env, program="gpulot-kube", status=None)
    assert done.returncode in (1, 2) and reason in done.stderr


@pytest.mark.parametrize("text, reason", [
    ("version: v2", "line 1: version: 'v2' is not v1"),
    ("sharing:\n  mps: {resources: [{name: gpu, replicas: 2}]}", "line 2: mps: this is not supp"),
    ("flags:\n  plugin:\n    novelty: 1", "line 3: flags.plugin.novelty is not supported"),
    ("sharing: {timeSlicing: {resources: [{name: gpu, replicas: 1}]}}", "2 to 1000 replicas"),
])
def test_nvidias_file_is_refused_by_line(lab, text, reason):
    assert reason in lab.host("no-gpu").call("node", nvidia_file(lab, text), program="gpulot-kube",
                                             status=2).stderr


def test_a_flag_beats_a_variable_which_beats_the_file(lab):
    host, file = lab.host("a100-40g"), nvidia_file(lab, "flags: {migStrategy: mixed}")
    key, env = "nvidia.com/mig.strategy", {"GFD_MIG_STRATEGY": "single"}
    assert labels(host, file)[key] == "mixed"
    assert labels(host, file, env=env)[key] == "single"
    assert key not in labels(host, file, "--mig-strategy=none", env=env)


def test_a_driver_that_does_not_answer(lab):
    host = lab.host(b"not a machine")
    assert "--fail-on-init-error=false" in host.call(
        "labels", "--oneshot", "-o", "", program="gpulot-kube", status=1).stderr
    assert "gpulot/driver" in labels(host, "--fail-on-init-error=false")


# Labels


def test_labels_take_gfds_flags(lab):
    host, board = lab.host("a100-40g"), lab.fresh("board")
    board.write_text("DGX A100 (test)\n")
    found = labels(host, "--machine-type-file", board, nvidia_file(lab, SLICED % ""))
    assert int(found["nvidia.com/gfd.timestamp"]) > 0
    assert {key: found[f"nvidia.com/gpu.{key}"]
            for key in ("memory", "machine", "product", "replicas", "sharing-strategy")} == {
        "memory": "40536", "machine": "DGX-A100-test", "product": "NVIDIA-A100-SXM4-40GB-SHARED",
        "replicas": "2", "sharing-strategy": "time-slicing"}
    assert "nvidia.com/gfd.timestamp" not in labels(host, env={"GFD_NO_TIMESTAMP": "true"})


def test_the_feature_file_is_kept_current_and_removed(lab):
    host, file, settings = lab.host("hidden-cards"), lab.fresh("gfd"), lab.fresh("nvidia")
    settings.write_text("")
    program = Program(host, "labels", "--sleep-interval=20ms", "--config-file", settings,
                      env={"GFD_OUTPUT_FILE": str(file)})

    def has(line):
        try:
            return line in file.read_text().splitlines()
        except FileNotFoundError:
            return False
    until(lambda: has("nvidia.com/gpu.count=3"))
    host.edit_card(0, fault="lost")
    until(lambda: has("nvidia.com/gpu.count=2") and has("gpulot/gpu.failed=1"))
    settings.write_text("flags: {migStrategy: mixed}")
    program.process.send_signal(signal.SIGHUP)
    until(lambda: has("nvidia.com/mig.strategy=mixed"))
    program.stop()
    assert not file.exists()


def label_node(lab, description, kubeconfig, status=0):
    return lab.host(description).call("labels", "--oneshot", "--label-node", kubeconfig,
                                      env={"NODE_NAME": "box"}, program="gpulot-kube",
                                      status=status).stderr


def test_only_our_stale_labels_leave_the_node(lab, api):
    found = api.objects["nodes"]["box"]["metadata"]["labels"]
    label_node(lab, "a100-40g", api.kubeconfig())
    assert found["nvidia.com/gpu.memory"] == "40536"
    api.faults.append(("PATCH", 429))
    label_node(lab, "no-gpu", api.kubeconfig())
    assert not api.faults and sorted(found) == [
        "gpulot/version", "nvidia.com/gfd.timestamp", "nvidia.com/vgpu.present", "theirs"]


def test_kubeconfigs(lab, api):
    def encoded(file):
        return base64.b64encode(file.read_bytes()).decode()
    label_node(lab, "no-gpu", api.kubeconfig(
        {"certificate-authority-data": encoded(api.authority)},
        {"client-certificate-data": encoded(api.authority), "client-key-data": encoded(api.key)}))
    assert json.loads(api.objects["nodes"]["box"]["metadata"]["annotations"]["gpulot/labels"])[
        "version"] == 1
    for cluster, user, reason in [
            ({"certificate-authority": str(certificate(lab)[0])}, None, "certificate"),
            ({"insecure-skip-tls-verify": True}, None, "insecure-skip-tls-verify is not supported"),
            ({"server": "http://127.0.0.1:1"}, None, "is not https://"),
            (None, {"exec": {"command": "login"}}, "exec is not supported"),
            (None, {"token": "wrong"}, "401: Unauthorized")]:
        assert reason in label_node(lab, "no-gpu", api.kubeconfig(cluster, user), status=1)
