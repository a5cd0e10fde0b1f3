"""Today's plugins take up the released ones' state, and keep their routes and metrics."""
import json
import ssl

from harness import BUILD, cards, machine, until
from kube_cluster import heartbeat, paper_node, register
from kube_stand_ins import GRANT, NUMBER, ApiServer, Kubelet, Program, certificate, share_pod
from monitoring import set_card
from nomad_client import Plugin, groups, sick
from release import RELEASED
from shapes import lost_keys, lost_series
from sites import host_with, using

METRICS = "--metrics-address=127.0.0.1:0"


def page_of(program):
    for route in ("/healthz", "/readyz"):
        until(lambda: program.fetch("metrics", route)[0] == 200, route)
    return program.fetch("metrics", "/metrics")[1]


def test_nomads_grouping_faults_and_claims(lab):
    old = host_with(lab, RELEASED, "two-models")
    new, (big, small) = using(old, BUILD), (gpu["uuid"] for gpu in machine("two-models")["gpus"])
    plugin = Plugin(old).configure()
    before = groups(plugin.fingerprint())
    set_card(old, 0, xid=48)
    plugin.fingerprint(lambda fingerprint: big in sick(fingerprint))
    plugin.shut_down()
    assert "gpulot-nomad" in new.call("run", "--no-wait", "--pin", small, "true", status=75).stderr
    # Now only the stored state knows of the Xid, and of the second card.
    old.edit(lambda description: (description["gpus"][0].pop("xid"), description["gpus"].pop()))
    after = Plugin(new).configure().fingerprint()
    assert groups(after) == before
    assert "Xid 48" in sick(after)[big]


def test_the_kubernetes_nodes_accounts_faults_and_metrics(lab):
    old = host_with(lab, RELEASED, cards(2, memory_mib=10000),
                    config="kubernetes: {cards: [{use: shared}]}")
    first, second = (gpu["uuid"] for gpu in cards(2)["gpus"])
    api, kubelet = ApiServer(lab), Kubelet(lab)
    api.put("nodes", {"metadata": {"name": "box"}})

    def start(host):
        return kubelet.plugin(host, api.kubeconfig(), "--node-name=box", METRICS)

    def arrive(name, memory_mib):
        kubelet.holdings[name] = {}
        grant = f"{first},NVIDIA,{memory_mib},0:"
        return api.put("pods", share_pod(name, memory_mib, grant, "box"))

    def failed(devices):
        return {id.partition("::")[0] for id in devices if devices[id].health != "Healthy"}

    plugin, pod = start(old), arrive("running", 8000)
    told = kubelet.endpoint(NUMBER).variables(f"{first}::s0")
    kubelet.holdings["running"] = {NUMBER: [f"{first}::s0"]}
    set_card(old, 1, xid=48)
    kubelet.endpoint(NUMBER).devices(failed)
    page = page_of(plugin)
    plugin.stop()

    # Now only the stored state knows of the Xid, and of which card the pod has.
    old.edit(lambda description: description["gpus"][1].pop("xid"))
    pod["metadata"]["annotations"][GRANT] = f"{second},NVIDIA,8000,0:"
    pod["status"]["startTime"] = "2030-01-01T00:00:00Z"
    plugin = start(using(old, BUILD))
    assert failed(kubelet.endpoint(NUMBER).devices()) == {second}
    arrive("large", 4000)
    assert "2000 MiB" in kubelet.endpoint(NUMBER).refusal(f"{first}::s1")
    api.delete("pods", "large")
    arrive("small", 2000)
    assert told.keys() <= kubelet.endpoint(NUMBER).variables(f"{first}::s1").keys()
    assert lost_series(page, page_of(plugin)) == []


def schedule_a_pod(lab, build):
    api = ApiServer(lab)
    api.put("nodes", paper_node("one", register(cards(1)["gpus"]), heartbeat()))
    api.put("nodes", paper_node("stale", register(cards(1)["gpus"]), heartbeat(100, 1)))
    pod = api.put("pods", share_pod("pod", 6000))
    public, key = certificate(lab)
    scheduler = Program(host_with(lab, build, "no-gpu"), "scheduler", api.kubeconfig(),
                        "--extender-port=0", METRICS, "--webhook-address=127.0.0.1:0",
                        f"--tls-cert-file={public}", f"--tls-key-file={key}")
    until(lambda: "gpulot_kube_scheduler_serving 1\n" in page_of(scheduler), "it to serve")
    asking = {"Pod": pod, "NodeNames": ["one", "stale"]}
    binding = {"PodName": "pod", "PodNamespace": "lab", "PodUID": "uid-pod", "Node": "one"}
    replies = {}
    for route, body in (("/filter", asking), ("/prioritize", asking), ("/bind", binding)):
        status, text = scheduler.fetch("the extender", route, body)
        assert status == 200, text
        replies[route] = json.loads(text)
    spec = {"containers": pod["spec"]["containers"]}
    review = {"request": {"uid": "7", "object": {"spec": spec}}}
    tls = ssl.create_default_context(cafile=public)
    replies["/mutate"] = json.loads(scheduler.fetch("the webhook", "/mutate", review, tls)[1])
    replies["annotations"] = pod["metadata"]["annotations"]
    return replies, page_of(scheduler)


def test_the_kubernetes_schedulers_routes_and_metrics(lab, released_lab):
    old, old_page = schedule_a_pod(released_lab, RELEASED)
    new, page = schedule_a_pod(lab, BUILD)
    assert new["annotations"][GRANT] == old["annotations"][GRANT]
    assert lost_keys(old, new) == []
    assert lost_series(old_page, page) == []
