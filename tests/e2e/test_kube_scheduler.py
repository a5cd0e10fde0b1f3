"""gpulot-kube scheduler, with a stand-in for the API server, and called as kube-scheduler calls it.
"""
import base64
import json
import ssl

import pytest

from harness import cards, until
from kube_cluster import heartbeat, paper_node, register
from kube_stand_ins import GRANT, MEMORY, NUMBER, ApiServer, Program, certificate, share_pod

GPUS = cards(1, memory_mib=10000)["gpus"]
CARD = GPUS[0]["uuid"]


class Scheduler(Program):
    def __init__(self, api, *flags, config=None):
        super().__init__(api.lab.host("no-gpu", config=config), "scheduler", api.kubeconfig(),
                         "--extender-port=0", "--metrics-address=127.0.0.1:0", *flags)
        self.api = api

    def metrics(self):
        return self.fetch("metrics", "/metrics")[1]

    def serving(self):
        until(lambda: "gpulot_kube_scheduler_serving 1\n" in self.metrics(), "it to serve")
        return self

    def await_taken(self, memory_mib, node="one"):
        line = f'device_allocated_memory{{devID="{CARD}",NodeName="{node}"}} {memory_mib}\n'
        until(lambda: line in self.metrics(), line)

    def verb(self, name, body):
        status, text = self.fetch("the extender", f"/{name}", body)
        assert status == 200, text
        return json.loads(text)

    def filter(self, pod, *nodes):
        self.api.objects["pods"].setdefault(pod["metadata"]["name"], pod)
        return self.verb("filter", {"Pod": pod, "NodeNames": nodes or ["one"]})

    def bind(self, name, node="one"):
        return self.verb("bind", {"PodName": name, "PodNamespace": "lab", "PodUID": f"uid-{name}",
                                  "Node": node}).get("Error")


@pytest.fixture
def api(lab):
    api = ApiServer(lab)
    for name in ("one", "two"):
        api.put("nodes", paper_node(name, register(GPUS), heartbeat()))
    return api


def running(name, memory_mib, node="one"):
    return share_pod(name, memory_mib, f"{CARD},NVIDIA,{memory_mib},0:", node)


def test_bind_checks_again_and_writes_the_grant(api):
    scheduler = Scheduler(api).serving()
    for name in ("a", "b"):
        assert scheduler.filter(share_pod(name, 6000), "one", "two")["NodeNames"] == ["one", "two"]
    assert scheduler.bind("a") is None
    assert api.objects["pods"]["a"]["metadata"]["annotations"][GRANT] == f"{CARD},NVIDIA,6000,0:"
    assert "lab/b no longer fits one" in scheduler.bind("b")
    assert "has not filtered" in scheduler.bind("stranger")
    api.delete("pods", "a")
    scheduler.await_taken(0)
    assert scheduler.bind("b") is None
    assert "scores" not in scheduler.log()
    scheduler.stop()


def test_a_reservation_lapses_if_no_bind_follows(api):
    scheduler = Scheduler(api).serving()
    for _ in range(2):
        assert scheduler.filter(share_pod("a", 6000))["NodeNames"] == ["one"]
    scheduler.await_taken(0)
    assert scheduler.filter(share_pod("b", 6000))["NodeNames"] == ["one"]


def test_a_refused_binding_is_given_back_and_a_doubtful_one_is_not(api):
    scheduler = Scheduler(api).serving()
    api.faults += [("binding", 409), ("binding", 500)]
    for name, status in (("a", "409"), ("b", "500")):
        assert scheduler.filter(share_pod(name, 6000))["NodeNames"] == ["one"]
        assert status in scheduler.bind(name)
    assert "4000 MiB" in scheduler.filter(share_pod("c", 6000))["FailedAndUnresolvableNodes"]["one"]
    assert "or may be" in scheduler.filter(share_pod("b", 6000))["Error"]


def test_the_engines_node_scores_highest_among_many(api):
    names = [f"n{i}" for i in range(60)]
    for i, name in enumerate(names):
        api.put("nodes", paper_node(name, register(GPUS), heartbeat()))
        api.put("pods", running(name, 1000 + (i * 7 + 3) % 60 * 100, name))
    scheduler = Scheduler(api).serving()
    for policy, place in (("binpack", 59), ("spread", 0)):
        pod = share_pod(policy, 1000)
        pod["metadata"]["annotations"]["gpulot/policy"] = policy
        assert scheduler.filter(pod, "absent", *names)["NodeNames"] == names
        scores = scheduler.verb("prioritize", {"Pod": pod, "NodeNames": ["absent", *names]})
        (best,) = (score["Host"] for score in scores if score["Score"] == 10)
        assert (names.index(best) * 7 + 3) % 60 == place


def test_it_lists_every_page_before_it_serves(api):
    for i in range(250):
        api.put("pods", running(f"pod{i}", 10))
    api.faults += [("pods.*continue", 410), ("pods.*continue", 429), ("nodes", 503)]
    scheduler = Scheduler(api).serving()
    assert not api.faults
    assert f'allocated_memory{{devID="{CARD}",NodeName="one"}} 2500\n' in scheduler.metrics()
    assert "slots are taken" in scheduler.filter(share_pod("a", 1))[
        "FailedAndUnresolvableNodes"]["one"]


def test_a_watch_resumes_and_lists_again_only_when_it_must(api):
    def listings():
        return sum("/pods?" in line and "watch" not in line for line in api.requests)
    scheduler = Scheduler(api).serving()
    api.put("pods", running("a", 1000))
    scheduler.await_taken(1000)

    api.token = "second"
    api.token_file.write_text("second")
    api.end_watches()
    api.put("pods", running("b", 2000))
    scheduler.await_taken(3000)
    assert listings() == 1

    del api.objects["pods"]["a"]
    api.end_watches(b'{"type": "ERROR", "object": {"code": 410}}\n')
    scheduler.await_taken(2000)
    assert scheduler.filter(share_pod("c", 1))["NodeNames"] == ["one"]
    until(lambda: listings() == 2)
    scheduler.stop()


def test_only_the_holder_of_the_lease_serves(api):
    first = Scheduler(api, "--pod-name=first").serving()
    second = Scheduler(api, "--pod-name=second")
    second.await_log("held by first")
    assert "does not hold the Lease" in second.filter(share_pod("a", 6000))["Error"]
    assert "does not hold the Lease" in second.bind("a")
    first.filter(share_pod("a", 6000))
    assert first.bind("a") is None
    first.stop()
    assert second.serving().filter(share_pod("b", 6000))["NodeNames"] == []

    with api.changed:
        (lease,) = api.objects["leases"].values()
        lease["spec"].update(holderIdentity="crashed", leaseDurationSeconds=1)
        api.put("leases", lease)
    second.await_log("(?s)lost the Lease.*holding the Lease")
    second.serving().await_taken(6000)
    second.stop()


def test_a_binding_that_is_delayed_past_the_term_is_not_sent(api):
    """The scheduler hears nothing of its Lease, as when it is suspended, so nothing cancels it."""
    scheduler = Scheduler(api).serving()
    scheduler.filter(share_pod("a", 6000))
    with api.changed:
        api.faults += [("leases", None)] * 2 + [("binding", 429)] * 20
    assert "no longer holds the Lease" in scheduler.bind("a")


def test_it_leads_only_beside_the_leading_kube_scheduler(api):
    def lead(holder):
        api.put("leases", {"metadata": {"name": "theirs"}, "spec": {"holderIdentity": holder}})
    lead("boxer_1")
    scheduler = Scheduler(api, "--follow-lease=theirs")
    scheduler.await_log("standing by")
    assert "gpulot-scheduler" not in api.objects["leases"]
    lead("box_1")
    scheduler.serving()
    lead("other_2")
    until(lambda: api.objects["leases"]["gpulot-scheduler"]["spec"]["holderIdentity"] == "")
    assert "does not hold the Lease" in scheduler.filter(share_pod("a", 1))["Error"]
    scheduler.stop()


def with_priority(pod, priority):
    pod["spec"]["priority"] = priority
    return pod


def evicted(api):
    return sorted(name for name, pod in api.objects["pods"].items()
                  if "deletionTimestamp" in pod["metadata"])


def test_a_preemptor_keeps_its_room_and_evicts_once(api):
    for name, size, priority, node in (("a", 4000, 1, "one"), ("b", 4000, 2, "one"),
                                       ("c", 9000, 3, "two")):
        api.put("pods", with_priority(running(name, size, node), priority))
    scheduler = Scheduler(api).serving()
    urgent = with_priority(share_pod("urgent", 6000), 9)
    for order in (("one", "two"), ("two", "one")):
        refused = scheduler.filter(urgent, *order)["FailedAndUnresolvableNodes"]
        assert "pods that it has preempted" in refused["one"]
        until(api.messages)
    assert evicted(api) == ["a"] and "Preempted by pod uid-urgent" in api.messages()[0]
    api.delete("pods", "a")
    scheduler.await_taken(10000)
    assert scheduler.filter(with_priority(share_pod("other", 1500), 2))["NodeNames"] == []
    assert scheduler.filter(urgent)["NodeNames"] == ["one"]
    # Its room outlasts an ordinary reservation that is made later.
    assert scheduler.filter(share_pod("small", 500), "two")["NodeNames"] == ["two"]
    scheduler.await_taken(9000, "two")
    assert scheduler.filter(with_priority(share_pod("other", 1500), 2))["NodeNames"] == []
    assert scheduler.bind("urgent") is None
    scheduler.stop()


def test_nobody_is_evicted_if_one_victim_is_protected(api):
    for name in ("a", "b"):
        api.put("pods", running(name, 5000))
    scheduler = Scheduler(api).serving()
    api.faults.append(("pods/b/eviction", 403))
    scheduler.filter(with_priority(share_pod("urgent", 9000), 9))
    scheduler.await_log("lab/b cannot be preempted")
    scheduler.await_taken(10000)
    refused = scheduler.filter(with_priority(share_pod("urgent", 9000), 9))
    assert "preempted" not in refused["FailedAndUnresolvableNodes"]["one"] and not evicted(api)
    scheduler.stop()


@pytest.mark.parametrize("selector, victims", [
    ({"matchLabels": {"app": "web"}}, []), ({}, []), (None, ["a", "b"]),
    ({"matchLabels": {"name": "a"}}, ["a", "b"]),
    ({"matchExpressions": [{"key": "name", "operator": "In", "values": ["a", "b"]}]}, []),
    ({"matchExpressions": [{"key": "name", "operator": "NotIn", "values": ["a"]}]}, ["a", "b"]),
    ({"matchExpressions": [{"key": "tier", "operator": "DoesNotExist"}]}, []),
])
def test_victims_are_counted_together_against_a_budget(api, selector, victims):
    for name in ("a", "b"):
        pod = running(name, 5000)
        pod["metadata"]["labels"] = {"app": "web", "name": name}
        api.put("pods", pod)
    api.put("poddisruptionbudgets", {"metadata": {"name": "web"}, "spec": {"selector": selector},
                                     "status": {"disruptionsAllowed": 1}})
    scheduler = Scheduler(api).serving()
    scheduler.filter(with_priority(share_pod("urgent", 9000), 9))
    scheduler.await_log("lab/b: Preempted" if victims else "budget web does not allow it")
    assert evicted(api) == victims
    scheduler.stop()


def full_nodes(api, count):
    names = [f"n{i}" for i in range(count)]
    for name in names:
        api.put("nodes", paper_node(name, register(GPUS), heartbeat()))
        api.put("pods", running(name, 9000, name))
    return names


def waits_for_victims(scheduler, pod, names):
    return "preempted" in scheduler.filter(pod, *names)["FailedAndUnresolvableNodes"][names[0]]


def test_a_full_sample_of_nodes_is_no_reason_to_preempt_at_once(api):
    sample = full_nodes(api, 100)
    scheduler = Scheduler(api).serving()
    urgent = with_priority(share_pod("urgent", 9000), 9)
    assert [waits_for_victims(scheduler, urgent, sample) for _ in range(9)] == [False] * 8 + [True]
    scheduler.stop()


def test_a_preemptor_keeps_a_node_that_a_sample_leaves_out(api):
    for name in ("one", "two"):
        api.delete("nodes", name)
    names = full_nodes(api, 200)
    scheduler = Scheduler(api).serving()
    urgent = with_priority(share_pod("urgent", 9000), 9)
    assert waits_for_victims(scheduler, urgent, names[:100])
    (victim,) = until(lambda: evicted(api))
    assert waits_for_victims(scheduler, urgent, names[100:])
    api.delete("pods", victim)
    scheduler.await_taken(9000, victim)
    assert waits_for_victims(scheduler, urgent, names[100:])
    assert scheduler.filter(share_pod("other", 9000), victim)["NodeNames"] == []
    assert scheduler.filter(urgent, *names[:100])["NodeNames"] == [victim]
    assert sum("/eviction" in line for line in api.requests) == 2, "a dry run, and the eviction"
    scheduler.stop()


def test_a_running_pod_with_no_grant_closes_its_node(api):
    pod = share_pod("foreign", 9000, node="one")
    pod["status"]["startTime"] = "2030-01-01T00:00:00Z"
    api.put("pods", pod)
    scheduler = Scheduler(api).serving()
    assert "another plugin" in scheduler.filter(share_pod("a",
                                                          1))["FailedAndUnresolvableNodes"]["one"]
    api.delete("pods", "foreign")
    until(lambda: scheduler.filter(share_pod("a", 1))["NodeNames"])


def test_hamis_policies_for_nodes_and_for_cards_are_separate(api):
    api.put("pods", running("first", 1000))
    scheduler = Scheduler(api).serving()
    for policy, node in (("spread", "two"), ("binpack", "one")):
        pod = share_pod(policy, 1)
        pod["metadata"]["annotations"].update({
            "hami.io/node-scheduler-policy": policy,
            "hami.io/gpu-scheduler-policy": "binpack" if policy == "spread" else "spread"})
        scheduler.filter(pod, "one", "two")
        assert scheduler.verb("prioritize", {"Pod": pod, "NodeNames": ["one", "two"]})[0][
            "Host"] == node


def test_hamis_names(api):
    scheduler = Scheduler(api, config="""kubernetes:
        resources: {count: nvidia.com/gpu, memory: nvidia.com/gpumem}""").serving()
    pod = share_pod("a", 0)
    pod["spec"]["containers"][0]["resources"]["limits"] = {"nvidia.com/gpu": "1",
                                                           "nvidia.com/gpumem": "3k"}
    scheduler.filter(pod)
    assert scheduler.bind("a") is None
    scheduler.await_taken(3000)


def test_bad_requests(api):
    scheduler = Scheduler(api).serving()
    for title, path, body, status in [
            ("the extender", "/filter", b"[", 400), ("the extender", "/filter", b"", 400),
            ("the extender", "/filter", None, 405), ("the extender", "/other", {}, 404),
            ("the extender", "/filter", {"a": [0] * 499998}, 200),
            ("the extender", "/filter", {"a": [0] * 499999}, 413),
            ("metrics", "/bind", None, 404), ("metrics", "/healthz", None, 200)]:
        assert scheduler.fetch(title, path, body)[0] == status
    assert "nodeCacheCapable" in scheduler.verb("filter", {"Nodes": {}})["Error"]
    assert scheduler.verb("prioritize", {"NodeNames": 3}) == []
    assert scheduler.filter(share_pod("a", 1), 7, None, "one")["NodeNames"] == ["one"]
    assert scheduler.filter(share_pod("b", 99999), 7, None, "one")["NodeNames"] == []
    scheduler.stop()


def test_the_webhook_amends_a_pod_and_takes_up_a_new_certificate(lab, api):
    files = certificate(lab)
    scheduler = Scheduler(api, "--webhook-address=127.0.0.1:0", f"--tls-cert-file={files[0]}",
                          f"--tls-key-file={files[1]}")

    def review(spec):
        tls = ssl.create_default_context(cafile=files[0])
        body = {"request": {"uid": "7", "object": {"spec": spec}}}
        return json.loads(scheduler.fetch("the webhook", "/mutate", body, tls)[1])["response"]
    asking = {"name": "main", "resources": {"limits": {MEMORY: "100"}}}
    response = review({"schedulerName": "default-scheduler", "containers": [{}, asking]})
    assert {step["path"]: step["value"]
            for step in json.loads(base64.b64decode(response["patch"]))} == {
        "/spec/containers/1/resources/limits/" + NUMBER.replace("/", "~1"): "1",
        "/spec/containers/0/env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}],
        "/spec/schedulerName": "gpulot"}

    for new, old in zip(certificate(lab), files):
        new.rename(old)
    assert review({"containers": [{}]}) == {"uid": "7", "allowed": True}
    assert "nodeName" in review({"nodeName": "one", "containers": [asking]})["status"]["message"]
    scheduler.stop()
