"""Faults on nodes, all undone by `restore`."""

from tests.e2e.harness.kube import condition_of, name_of
from tests.e2e.harness.waiting import wait_for


def worker_names(kube):
    return sorted(name_of(node) for node in kube.list("Node") if not node["spec"].get("taints") or is_lost(node))


def is_lost(node):
    return any(taint["key"].startswith("node.kubernetes.io/") for taint in node["spec"].get("taints", []))


class Nodes:
    """The operator runs on `first`. `second` is the one to stop or cut off."""

    def __init__(self, cluster):
        self.kube, self.provider = cluster.kube, cluster.provider
        self.first, self.second = cluster.node_names[:2]
        self._remedies = {}  # For each lost node, the change that brings it back.
        self._patches = []

    def selector(self, node):
        """The `nodeSelector` that picks this node alone."""
        return {"kubernetes.io/hostname": self.kube.get("Node", node)["metadata"]["labels"]["kubernetes.io/hostname"]}

    def cordon(self, node):
        self._patches.append((node, {"spec": {"unschedulable": None}}))
        self.kube.patch("Node", node, {"spec": {"unschedulable": True}})

    def stop(self, node):
        """End every process of the node at once, as a power cut would."""
        self.provider.change_node("stop-node", node)
        self._remedies[node] = "start-node"

    def cut_off(self, node):
        """The node's pods run on, but nothing reaches them or leaves them."""
        self.provider.change_node("cut-off", node)
        self._remedies[node] = "reconnect"

    def bring_back(self, node):
        """Return once the kubelet has spoken again, since the Ready status of before may still show."""
        last_word = self._heartbeat(node)
        self.provider.change_node(self._remedies.pop(node), node)
        wait_for(lambda: self._heartbeat(node) != last_word and self._schedulable(node), f"{node} to return")

    def restore(self):
        for node, patch in self._patches:
            self.kube.patch("Node", node, patch)
        for node in list(self._remedies):
            self.bring_back(node)

    def _heartbeat(self, node):
        return self.kube.within("kube-node-lease").get("Lease", node)["spec"]["renewTime"]

    def _schedulable(self, name):
        node = self.kube.get("Node", name)
        return condition_of(node, "Ready") and (node["spec"].get("unschedulable") or not is_lost(node))
