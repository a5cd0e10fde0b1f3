"""Binds pods as Volcano's scheduler does with deviceshare.VGPUEnable, since that is not packaged.

It has Volcano's blind spots: a card's health, init containers, and the older mode's resources.
"""
import collections
import datetime
import json
import time

from kube_site import CORES, GRANT, MEMORY, NUMBER, PERCENT

LOCK = "hamivgpu"


def amount(limits, name, default=0):
    return int(limits.get(name, str(default)).replace("k", "000"))


def records(text):
    return [record.split(",") for record in text.replace(";", ":").split(":") if record]


class Volcano:
    def __init__(self, site, lock=False):
        self.site, self.lock = site, lock

    def cards(self, node):
        """With what is taken of each. A node has none unless all three are allocatable."""
        if not all(amount(node["status"]["allocatable"], name) for name in (NUMBER, MEMORY, CORES)):
            return []
        taken = collections.defaultdict(list)
        for pod in self.site.pods().values():
            if pod["spec"].get("nodeName") and pod["status"]["phase"] in ("Pending", "Running"):
                for uuid, _, memory, cores in records(
                        pod["metadata"].get("annotations", {}).get(GRANT, "")):
                    taken[uuid].append((int(memory), int(cores)))
        return [{"uuid": uuid, "slots": int(slots), "memory": int(memory), "shares": taken[uuid]}
                for uuid, slots, memory, *_ in records(
                    node["metadata"]["annotations"]["volcano.sh/node-vgpu-register"])]

    @staticmethod
    def grant_container(limits, cards):
        """By binpack: the most memory in use first, and then the lowest index."""
        def used(card, what):
            return sum(share[what] for share in card["shares"])
        chosen, cores = [], amount(limits, CORES)
        for card in sorted(cards, key=lambda card: -used(card, 0)):
            memory = amount(limits, MEMORY) or int(card["memory"] *
                                                   (amount(limits, PERCENT, 100) / 100))
            if (len(chosen) < amount(limits, NUMBER, 1) and len(card["shares"]) < card["slots"]
                    and used(card, 0) + memory <= card["memory"] and used(card, 1) + cores <= 100):
                card["shares"].append((memory, cores))
                chosen.append(f"{card['uuid']},NVIDIA,{memory},{cores}:")
        return "".join(chosen) if len(chosen) == amount(limits, NUMBER, 1) else None

    def bind(self, name, grants=True):
        """Returns whether it did. Without `grants` it binds as when VGPUEnable is off."""
        node, pod = self.site.node(), self.site.pods()[name]
        assert pod["spec"]["schedulerName"] == "volcano"
        cards = self.cards(node)
        asks = [container["resources"].get("limits", {}) for container in pod["spec"]["containers"]]
        given = [self.grant_container(limits, cards) for limits in asks
                 if grants and (NUMBER in limits or MEMORY in limits)]
        if None in given or (given and self.lock and LOCK in node["metadata"]["annotations"]):
            return False
        if given and self.lock:
            now = datetime.datetime.now().astimezone().isoformat(timespec="seconds")
            self.site.run("kubectl", "annotate", "node", "node1", f"{LOCK}={now}")
        annotations = {
            f"volcano.sh/{key}": value
            for key, value in {
                "vgpu-node": "node1",
                "vgpu-ids-new": ";".join(given),
                "devices-to-allocate": ";".join(given),
                "bind-phase": "allocating",
                "vgpu-time": str(int(time.time())),
                "bind-time": str(int(time.time()))
            }.items() if given
        }
        self.site.run(
            "kubectl", "create", "--raw", f"/api/v1/namespaces/default/pods/{name}/binding", "-f",
            "-", stdin=json.dumps({
                "apiVersion": "v1",
                "kind": "Binding",
                "target": {
                    "kind": "Node",
                    "name": "node1"
                },
                "metadata": {
                    "name": name,
                    "annotations": annotations
                }
            }))
        return True
