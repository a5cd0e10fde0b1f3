"""gpulot-kube webhook, with a stand-in for the API server."""
import base64
import concurrent.futures
import json
import ssl

import pytest

from harness import cards, until
from kube_cluster import heartbeat, paper_node, register
from kube_stand_ins import GRANT, MEMORY, NUMBER, ApiServer, Program, certificate, share_pod

CORES, PERCENT = "volcano.sh/vgpu-cores", "volcano.sh/vgpu-memory-percentage"
VISIBLE = "NVIDIA_VISIBLE_DEVICES"


class Webhook(Program):
    def __init__(self, api, config=None):
        public, key = certificate(api.lab)
        self.tls = ssl.create_default_context(cafile=public)
        super().__init__(api.lab.host("no-gpu", config=config), "webhook", api.kubeconfig(),
                         "--webhook-address=127.0.0.1:0", "--metrics-address=127.0.0.1:0",
                         f"--tls-cert-file={public}", f"--tls-key-file={key}")
        until(lambda: self.fetch("metrics", "/readyz")[0] == 200)

    def review(self, route, pod, **more):
        body = {"request": {"uid": "7", "namespace": "lab", "object": pod, **more}}
        return json.loads(self.fetch("the webhook", route, body, self.tls)[1])["response"]

    def denial(self, route, pod, **more):
        return self.review(route, pod, **more).get("status", {}).get("message")


@pytest.fixture
def api(lab):
    api = ApiServer(lab)
    api.put("nodes", paper_node("one", register(cards(1, memory_mib=10000)["gpus"]), heartbeat()))
    api.put("configmaps", {"metadata": {"name": "gpulot-admissions"}})
    return api


@pytest.fixture
def webhook(api):
    webhook = Webhook(api)
    yield webhook
    webhook.stop()


def asking(limits, name="pod", annotations=None, container=None, **spec):
    pod = share_pod(name, 0)
    pod["metadata"]["annotations"] = annotations or {}
    pod["spec"]["containers"][0].update(
        resources={"limits": {key: str(value) for key, value in limits.items()}}, **container or {})
    pod["spec"].update(spec)
    return pod


def quota(api, hard, **spec):
    api.put("resourcequotas", {"metadata": {"name": "gpus"}, "spec": {"hard": hard, **spec}})


def test_what_it_changes(api):
    webhook = Webhook(api, "kubernetes: {default_scheduler: volcano, runtime_class: nvidia}")
    pod = asking({"volcano.sh/gpu-memory": 100}, annotations={
        GRANT: "x",
        "gpulot/policy": "spread"
    }, container={"env": [{
        "name": VISIBLE,
        "value": "all"
    }] * 2}, schedulerName="default-scheduler", initContainers=[{
        "name": "plain"
    }])
    response = webhook.review("/mutate", pod)
    limits = "/spec/containers/0/resources/limits/volcano.sh~1"
    assert [list(step.values()) for step in json.loads(base64.b64decode(response["patch"]))] == [
        ["add", "/spec/schedulerName", "volcano"], ["add", f"{limits}vgpu-number", "1"],
        ["remove", "/metadata/annotations/volcano.sh~1vgpu-ids-new"],
        ["add", "/spec/initContainers/0/env", [{"name": VISIBLE, "value": "void"}]],
        ["remove", "/spec/containers/0/env/1"], ["remove", "/spec/containers/0/env/0"],
        ["add", "/spec/runtimeClassName", "nvidia"],
        ["move", f"{limits}gpu-memory", f"{limits}vgpu-memory"]]
    assert "gpulot/policy has no effect under Volcano" in response["warnings"][-1]
    webhook.stop()


@pytest.mark.parametrize("limits, annotations, scheduler, reason", [
    ({"nvidia.com/priority": 1}, {}, "gpulot", "use priorityClassName"),
    ({}, {"volcano.sh/vgpu-podgroup-policy": "spread"}, "gpulot", "needs Volcano's scheduler"),
    ({}, {"volcano.sh/vgpu-podgroup-policy": "spread"}, "volcano", None),
    ({}, {"hami.io/node-scheduler-policy": "spread"}, "gpulot", None),
    ({}, {"nvidia.com/use-gpuuuid": "GPU-a"}, "volcano", "use volcano.sh/vgpu-use-gpuuuid"),
    ({}, {}, "other", "name one of: gpulot, volcano"),
])
def test_wishes(webhook, limits, annotations, scheduler, reason):
    denial = webhook.denial("/mutate", asking({MEMORY: 1, **limits}, annotations=annotations,
                                              schedulerName=scheduler))
    assert reason in denial if reason else denial is None


def test_env_from_a_secret_is_read_where_that_is_allowed(webhook, api):
    api.put("secrets", {"metadata": {"name": "wide"}, "data": {VISIBLE: "YWxs"}})
    pod = asking({NUMBER: 1}, container={"envFrom": [
        {"secretRef": {"name": "wide"}}, {"configMapRef": {"name": "absent"}}]})
    assert "from the Secret wide" in webhook.denial("/validate", pod)
    api.faults.append(("secrets", 403))
    assert webhook.denial("/validate", pod) is None
    api.faults.append(("secrets", 500))
    assert "could not check" in webhook.denial("/validate", pod)


HIGH = {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}]}


@pytest.mark.parametrize("hard, scope, limits, spec, reason", [
    ({f"limits.{MEMORY}": "11k"}, {}, {NUMBER: 1}, {}, None),
    ({f"limits.{MEMORY}": "10999"}, {}, {NUMBER: 1}, {}, "take 10000 MiB in all, 1000 are in use"),
    ({"requests.volcano.sh/gpu-memory": "2k"}, {}, {NUMBER: 2, PERCENT: 6}, {}, "take 1200 MiB"),
    ({f"requests.{CORES}": "50"}, {}, {NUMBER: 2, CORES: 30}, {}, "take 60 cores"),
    ({f"requests.{NUMBER}": "2"}, {}, {"volcano.sh/gpu-number": 2}, {}, "take 2 cards"),
    ({f"limits.{MEMORY}": "1"}, {"scopeSelector": HIGH}, {NUMBER: 1}, {}, None),
    ({f"limits.{MEMORY}": "1"}, {"scopeSelector": HIGH}, {NUMBER: 1},
     {"priorityClassName": "high"}, " 0 are in use"),
    ({f"limits.{MEMORY}": "1"}, {"scopes": ["Terminating"]}, {NUMBER: 1}, {}, None),
    ({f"limits.{MEMORY}": "1"}, {"scopes": ["NotTerminating"]}, {NUMBER: 1}, {}, "exceeded"),
    ({f"limits.{MEMORY}": "1500m"}, {}, {NUMBER: 1}, {}, "not a whole number of MiB"),
    ({"cpu": "0"}, {}, {NUMBER: 1}, {}, None),
])
def test_quotas(webhook, api, hard, scope, limits, spec, reason):
    api.put("pods", share_pod("stored", 1000))
    quota(api, hard, **scope)
    denial = webhook.denial("/validate", asking(limits, **spec))
    assert reason in denial if reason else denial is None


def test_a_pod_that_is_admitted_and_not_yet_stored_makes_the_next_wait(webhook, api):
    other = Webhook(api)
    quota(api, {f"limits.{MEMORY}": "1500"})
    first, second = (asking({NUMBER: 1, MEMORY: 1000}, name) for name in ("first", "second"))
    assert webhook.denial("/validate", second, dryRun=True) is None
    api.faults.append(("PUT.*admissions", 409))
    assert webhook.denial("/validate", first) is None
    with concurrent.futures.ThreadPoolExecutor() as pool:
        asked = len(api.requests)
        answer = pool.submit(other.denial, "/validate", second)
        until(lambda: sum("/pods?" in line for line in api.requests[asked:]) > 1, "a second round")
        api.put("pods", first)
        assert "1000 are in use" in answer.result()
    other.stop()


@pytest.mark.parametrize("namespace, listings", [("other", 1), ("lab", 2)])
def test_only_its_own_namespaces_admissions_make_a_round_start_again(webhook, api, namespace,
                                                                     listings):
    quota(api, {f"limits.{MEMORY}": "5000"})
    respond = api.respond

    def admit_another_first(method, *request):
        if method == "PUT":
            api.respond = respond
            pending = {"theirs": {"namespace": namespace, "until_ms": 2**60, "usage": {}}}
            api.put("configmaps", {"metadata": {"name": "gpulot-admissions"},
                                   "data": {"pending": json.dumps(pending)}})
        return respond(method, *request)
    api.respond = admit_another_first
    assert webhook.denial("/validate", asking({NUMBER: 1, MEMORY: 1000})) is None
    assert sum("/pods?" in line for line in api.requests) == listings
    record = api.objects["configmaps"]["gpulot-admissions"]
    assert set(json.loads(record["data"]["pending"])) == {"theirs", "uid-pod"}


def test_a_quota_counts_what_volcano_books_for_a_percentage(webhook, api):
    quota(api, {f"limits.{MEMORY}": "9000"})
    small = asking({NUMBER: 1, PERCENT: 1}, schedulerName="volcano")
    assert "could take 10000 MiB" in webhook.denial("/validate", small)
    small["metadata"]["annotations"] = {GRANT: "GPU-1,NVIDIA,8000,0:"}
    small["status"]["startTime"] = "2030-01-01T00:00:00Z"
    api.put("pods", small)
    assert "8000 are in use" in webhook.denial("/validate", asking({NUMBER: 1, MEMORY: 2000}, "b"))


def test_an_unchanged_pod_may_not_name_a_node(webhook):
    assert "nodeName skips" in webhook.denial("/validate", asking({NUMBER: 1}, nodeName="one"))


def test_an_admission_that_is_never_stored_lapses(webhook, api):
    quota(api, {f"limits.{MEMORY}": "1000"})
    api.put(
        "configmaps", {
            "metadata": {
                "name": "gpulot-admissions"
            },
            "data": {
                "pending":
                json.dumps(
                    {"old": {
                        "namespace": "lab",
                        "until_ms": 1,
                        "usage": {
                            "memory_mib": 1000
                        }
                    }})
            }
        })
    assert webhook.denial("/validate", asking({NUMBER: 1, MEMORY: 1000})) is None
    assert list(json.loads(api.objects["configmaps"]["gpulot-admissions"]["data"]["pending"])) == [
        "uid-pod"]


def test_a_quota_that_cannot_be_checked_admits_nothing(webhook, api):
    quota(api, {f"limits.{MEMORY}": "1Gi"})
    api.delete("nodes", "one")
    until(lambda: "give its memory in MiB" in (
        webhook.denial("/validate", asking({NUMBER: 1}), dryRun=True) or ""))
    api.delete("configmaps", "gpulot-admissions")
    assert "gpulot-admissions was not found" in webhook.denial(
        "/validate", asking({NUMBER: 1, MEMORY: 1}))
