"""The chart on a real Kubernetes, whose kubelet runs real pods. Only the cards are simulated."""
import collections
import concurrent.futures
import contextlib
import json
import os
import pathlib
import re
import signal
import time

import pytest

from harness import cards, machine
from kube_cluster import IMAGE, NAMESPACE, heartbeat, paper_node, register
from kube_site import (A, B, C, CARD_MIB, CORES, GRANT, HIDDEN, MEMORY, NO_WEBHOOK, NUMBER, PERCENT,
                       SHARED, WHOLE, eventually, running_site)

VISIBLE = "NVIDIA_VISIBLE_DEVICES"


@pytest.fixture(scope="module")
def cluster():
    with running_site() as site:
        yield site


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
    site.create_unchecked(site.pod("forged", {NUMBER: 1, MEMORY: 1000}, forged, NO_WEBHOOK,
                                   nodeName="node1", schedulerName="gpulot"))
    site.create(
        site.pod("countless", {MEMORY: 1000}, labels=NO_WEBHOOK, schedulerName="gpulot"),
        site.pod("huge", {MEMORY: 20000}), site.pod("wide", {NUMBER: 4, PERCENT: 10}),
        site.pod("picky", {MEMORY: 1}, {"nvidia.com/nouse-gputype": "2080 Ti"}),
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


def test_nobody_but_a_scheduler_writes_a_grant(site):
    site.share()
    site.run("kubectl", "create", "role", "author", "--verb=*", "--resource=pods")
    site.run("kubectl", "create", "rolebinding", "author", "--role=author", "--user=user1")
    forged = {GRANT: f"{A},NVIDIA,1000,0:"}
    site.card("honest", {MEMORY: 1000})
    for done in (site.submit(site.pod("forged", {NUMBER: 1, MEMORY: 1000}, forged, NO_WEBHOOK),
                             "--as=user1"),
                 site.rig("exec", "kubectl", "--as=user1", "annotate", "pod", "honest", f"{GRANT}-",
                          check=False)):
        assert "only a scheduler may write" in done.stderr
    site.run("kubectl", "--as=user1", "annotate", "pod", "honest", "note=fine")
    assert not site.submit(site.pod("copied", {MEMORY: 2000}, forged), "--as=user1").returncode
    assert site.given("copied")["GPULOT_SHARE_MIB"] == "2000"


def test_a_pod_cannot_name_its_own_cards(site):
    site.share()

    def pod(name, labels=None, **container):
        made = site.pod(name, {NUMBER: 1, MEMORY: 1000}, labels=labels, schedulerName="gpulot")
        made["spec"]["containers"][0].update(container)
        return made
    every_card = [{"name": VISIBLE, "value": "all"}]
    greedy = pod("greedy", env=every_card)
    greedy["spec"]["containers"].append({**site.container("greedy", "other", {}),
                                         "env": every_card})
    assert f"its own {VISIBLE} is dropped" in site.submit(greedy).stderr
    given = site.given("greedy")
    assert given[VISIBLE] == given["GPULOT_GPUS"] in (A, B, C)
    assert site.given("greedy", "other")[VISIBLE] == "void"
    assert f"sets {VISIBLE}" in site.denial(pod("unseen", NO_WEBHOOK, env=every_card))

    site.run("kubectl", "create", "configmap", "wide", "--from-literal=VISIBLE_DEVICES=all")
    source = {"configMapRef": {"name": "wide"}}
    assert "from the ConfigMap wide" in site.denial(
        pod("indirect", envFrom=[{**source, "prefix": "NVIDIA_"}]))
    site.create(pod("harmless", envFrom=[source]))
    assert site.given("harmless")["VISIBLE_DEVICES"] == "all"


@pytest.mark.parametrize("form", ["requests", "limits"])
def test_a_quota_holds_however_a_pod_asks(site, form):
    site.share()
    site.run("kubectl", "create", "quota", "gpus", f"--hard={form}.{MEMORY}=2000")
    try:
        eventually(lambda: site.get("/api/v1/namespaces/default/resourcequotas/gpus")["status"]
                   .get("hard"), "the quota to be counted")
        for limits in ({NUMBER: 1}, {PERCENT: 50}, {"volcano.sh/gpu-memory": 3000},
                       {NUMBER: 2, MEMORY: 1500}):
            assert "exceeded quota: gpus" in site.denial(site.pod("over", limits))
        assert "exceeded quota: gpus" in site.denial(
            site.pod("over", {NUMBER: 1}, labels=NO_WEBHOOK, schedulerName="gpulot"))

        # The API server's own count would admit all twelve. Both replicas of the webhook get some.
        with concurrent.futures.ThreadPoolExecutor(12) as pool:
            results = list(pool.map(site.submit, (
                site.pod(f"pod{i}", {NUMBER: 3, "volcano.sh/gpu-memory": 150}) for i in range(12))))
        assert sum("exceeded quota" in done.stderr for done in results) == 8
        assert len(site.pods()) == 4
        site.create(site.pod("last", {PERCENT: 1}))
        assert site.given("last")["GPULOT_SHARE_MIB"] == str(CARD_MIB // 100)
    finally:
        site.run("kubectl", "delete", "quota", "gpus")


def test_a_share_is_preempted_by_priority(site):
    site.share()
    for name, value in (("low", 1), ("middle", 5), ("high", 1000000)):
        site.run("kubectl", "create", "priorityclass", name, f"--value={value}")
    site.run("kubectl", "create", "priorityclass", "patient", "--value=2000000",
             "--preemption-policy=Never")
    site.create(*(site.pod(name, {MEMORY: 8000}, labels={"pod": name}, priorityClassName=priority)
                  for name, priority in (("least", "low"), ("guarded", "low"), ("kept", "middle"))))
    freed = site.given("least")["GPULOT_GPUS"]
    site.run("kubectl", "create", "pdb", "guard", "--selector=pod=guarded", "--min-available=1")
    eventually(lambda: site.get("/apis/policy/v1/namespaces/default/poddisruptionbudgets/guard")
               ["status"]["currentHealthy"] and site.phase("kept") == "Running", "the budget")
    site.create(site.pod("equal", {MEMORY: 8000}, priorityClassName="low"),
                site.pod("huge", {MEMORY: 20000}, priorityClassName="high"),
                site.pod("patient", {MEMORY: 8000}, priorityClassName="patient"))
    for name in ("equal", "huge", "patient"):
        site.await_event(name, " MiB")
    assert "gpulot_kube_preemptions_total 0\n" in site.metrics()
    site.delete("patient", "huge")

    # `equal` has waited longer, and must not get the room.
    site.create(site.pod("urgent", {MEMORY: 8000}, priorityClassName="high"))
    assert site.given("urgent")["GPULOT_GPUS"] == freed
    site.await_event("least", "Preempted by pod")
    site.create(site.pod("second", {MEMORY: 8000}, priorityClassName="high"))
    assert site.given("second")["GPULOT_GPUS"] == site.given("kept")["GPULOT_GPUS"]
    eventually(lambda: not {"least", "kept"} & set(site.pods()), "the evicted pods to be removed")
    assert {name: pod["status"]["phase"] for name, pod in site.pods().items()
            if name not in ("urgent", "second")} == {"guarded": "Running", "equal": "Pending"}
    assert "gpulot_kube_preemptions_total 2\n" in site.metrics()

    # The budget would let either go, but not both.
    site.delete("equal", "guarded")
    site.create(*(site.pod(name, {MEMORY: 5000}, labels={"pod": "guarded"}, priorityClassName="low")
                  for name in ("left", "right")))
    eventually(lambda: site.get("/apis/policy/v1/namespaces/default/poddisruptionbudgets/guard")
               ["status"]["disruptionsAllowed"] == 1 and site.phase("left") == site.phase("right")
               == "Running", "the budget")
    site.create(site.pod("third", {MEMORY: 8000}, priorityClassName="high"))
    leader = site.lease()["holderIdentity"]
    eventually(lambda: "budget guard does not allow it" in site.run(
        "kubectl", "logs", "--namespace", NAMESPACE, leader, "-c", "extender"), "the refusal")
    assert "gpulot_kube_preemptions_total 2\n" in site.metrics()
    site.run("kubectl", "delete", "pdb", "guard")


def booked_mib(site, node):
    taken = collections.Counter()
    for pod in site.pods().values():
        if pod["spec"].get("nodeName") == node:
            uuid, _, memory_mib, _ = pod["metadata"]["annotations"][GRANT].split(",")
            taken[uuid] += int(memory_mib)
    return taken


@pytest.fixture
def paper(site):
    """Adds a Node with no kubelet and four cards of 10000 MiB, and gives what selects it."""
    site.share()
    site.create(paper_node("paper", register(cards(4, memory_mib=10000)["gpus"], 20), heartbeat()))
    eventually(lambda: len(site.sizes("paper")) == 4, "the Node to be seen")
    yield {"nodeSelector": {"paper": "true"}, "terminationGracePeriodSeconds": 0}
    site.run("kubectl", "delete", "--raw", "/api/v1/namespaces/default/pods?gracePeriodSeconds=0")
    site.run("kubectl", "delete", "nodes", "-l", "paper")


def test_a_pod_that_hami_placed_is_counted(site, paper):
    uuid = cards(1)["gpus"][0]["uuid"]
    site.create(site.pod("theirs", {WHOLE: 1}, nodeName="paper", annotations={
        "hami.io/vgpu-devices-allocated": f"{uuid},NVIDIA,9000,0:;"}))
    eventually(lambda: f'allocated_memory{{devID="{uuid}",NodeName="paper"}} 9000\n'
               in site.metrics(), "it to be counted")
    site.create(site.pod("ours", {MEMORY: 9000}, {"nvidia.com/use-gpuuuid": uuid}, **paper))
    site.await_event("ours", "1000 MiB")


@pytest.mark.parametrize("signum", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_the_standby_binds_when_the_leader_dies_in_a_burst(site, paper, signum):
    """Twelve pods fill the cards, and more come than fit, so any room that is forgotten is used."""
    eventually(lambda: sum(container["ready"] for pod in site.own_pods("scheduler")
                           for container in pod["status"].get("containerStatuses", [])) == 4,
               "a standby")
    before = site.lease()
    leader = before["holderIdentity"]
    pids = site.processes(leader)
    pods = (site.pod(f"pod{i}", {MEMORY: 3000}, **paper) for i in range(1000))
    site.create(*(next(pods) for _ in range(6)))
    for pid in pids:
        os.kill(pid, signum)
    died = time.monotonic()
    if signum == signal.SIGKILL:
        site.run("kubectl", "delete", "pod", "--namespace", NAMESPACE, "--force", leader)

    def more_are_bound():
        site.create(next(pods))
        return sum(booked_mib(site, "paper").values()) > 6 * 3000
    try:
        eventually(more_are_bound, "the standby to bind")
        print(f"the standby bound a pod after {time.monotonic() - died:.1f} s")
        # Once it goes on, a frozen kube-scheduler may release the standby's Lease, and win it back.
        after = site.lease()
    finally:
        for pid in pids if signum == signal.SIGSTOP else ():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)
    site.create(*(next(pods) for _ in range(8)), site.pod("last", {MEMORY: 3000}, **paper))
    site.await_event("last", "1000 MiB")
    eventually(lambda: sum(booked_mib(site, "paper").values()) >= 12 * 3000, "the cards to fill")
    assert list(booked_mib(site, "paper").values()) == [9000] * 4
    assert after["holderIdentity"] != leader and after["acquireTime"] > before["acquireTime"]
    assert after["leaseTransitions"] > before["leaseTransitions"]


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


def test_linked_cards_for_a_share_of_several(site):
    uuids = [gpu["uuid"] for gpu in machine("nvlink-pairs")["gpus"]]
    site.share("nvlink-pairs", 4, shares={"enforce": "stop", "grace": "2s"})
    for name in ("one", "two"):
        pair = sorted(map(uuids.index, site.card(name, {NUMBER: 2, PERCENT: 60}).split(",")))
        assert pair in ([0, 2], [1, 3])


def pid_on_node(site, pod):
    """Of a pod's `sleep`, as the driver would list it."""
    def found():
        for entry in pathlib.Path("/proc").glob("[0-9]*"):
            try:
                if (f"MARK={site.lab.mark}-{pod}\0" in (entry / "environ").read_text()
                        and (entry / "cmdline").read_text().startswith("sleep")):
                    return int(
                        re.search(r"NSpid:(.*)", (entry / "status").read_text())[1].split()[-2])
            except (OSError, UnicodeError):
                pass
    return eventually(found, f"the process of {pod}")


def test_memory_is_measured_and_an_overrun_is_stopped(site):
    site.share("nvlink-pairs", 4, shares={"enforce": "stop", "grace": "2s"})
    description = machine("nvlink-pairs")
    uuid = description["gpus"][0]["uuid"]
    for name in ("modest", "greedy"):
        pod = site.pod(name, {MEMORY: 1000}, {"nvidia.com/use-gpuuuid": uuid})
        pod["spec"]["containers"][0]["env"] = [{"name": "MARK", "value": f"{site.lab.mark}-{name}"}]
        pod["spec"]["containers"][0]["command"][-1] += " $!"
        site.create(pod)
    assert site.given("greedy")["GPULOT_SHARE_ENFORCE"] == "stop"

    def use(**sizes):
        description["gpus"][0]["processes"] = [{"pid": pid_on_node(site, name), "memory_mib": size}
                                               for name, size in sizes.items()]
        site.write_machine(description)

    def has_used(name, size):
        return (f'container_memory_used_bytes{{namespace="default",pod="{name}",container="main",'
                f'uuid="{uuid}"}} {size << 20}\n') in site.node_metrics()
    use(modest=900, greedy=1000)
    eventually(lambda: has_used("modest", 900) and has_used("greedy", 1000), "their memory")
    use(modest=900, greedy=1001)
    site.await_event("greedy", "has 1001 MiB", "its share is 1000 MiB", "killing")
    eventually(lambda: site.phase("greedy") == "Failed", "it to end")
    assert site.phase("modest") == "Running"
