"""The kubelets and nodes: they start the pods that the operator creates, end them, and report on them."""

import re

from kubereduce.kube import JOB, POD
from kubereduce.spec import MAIN_CONTAINER, ROLE_LABEL
from tests.simulation.control_plane import Operator
from tests.simulation.coordinator_pod import CoordinatorPod
from tests.simulation.worker_pod import WorkerPod
from tests.support.simulated_cluster import SimulatedApi

# Where a stale coordinator's return can do most harm to its replacement.
MILESTONES = [
    "after PUT .*/data/",
    "before (COPY|COMPLETE)",
    "before PUT .*_SUCCESS",
    "after PUT .*_SUCCESS",
    "after PUT .*final",
]


class Cluster:
    def __init__(self, world, spec, pod_quota):
        self._world = world
        self.api = SimulatedApi()
        self.api.pod_quota = pod_quota
        self.pods, self.by_ip = {}, {}
        self.operator = Operator(world, self.api)
        self._uids = {}
        self._steps = 0
        self._returns = {}  # Lost pods, and the number or the pattern of the step at which they are back.
        self.api.save(JOB, {"metadata": {"name": "job", "uid": world.uid}, "spec": spec})

    @property
    def status(self):
        return self.api.objects[JOB, "job"].get("status", {})

    def publish_changes(self):
        while self.api.changes:
            _, kind, raw, deleted = self.api.changes.popleft()
            if kind in (JOB, POD):
                self.operator.watch(kind, raw, deleted)
            if kind == POD and not deleted and "nodeName" not in raw["spec"]:
                self._world.clock.after(0.02, self._bind, raw["metadata"]["name"])
            elif kind == POD and (deleted or "status" not in raw or "deletionTimestamp" in raw["metadata"]):
                self._world.clock.after(self._world.random.uniform(0.05, 1), self.sync, raw["metadata"]["name"])

    def _bind(self, name):
        if (raw := self.api.objects.get((POD, name))) and "nodeName" not in raw["spec"]:
            raw["spec"]["nodeName"] = name
            self._save(POD, raw)

    def sync(self, name):
        """A kubelet's pass over one pod."""
        raw, pod = self.api.objects.get((POD, name)), self.pods.get(name)
        if raw and pod and raw["metadata"]["uid"] != self._uids[name]:
            assert not pod.alive or not pod.reachable, f"two pods are called {name}"
            self.pods[f"{name} {self._uids[name]}"], pod = self.pods.pop(name), None
        if pod and not pod.reachable:
            return
        if not raw or "deletionTimestamp" in raw["metadata"]:
            if pod and pod.alive:
                pod.terminate()
            elif raw:
                self.api.remove(POD, name)
        elif not pod:
            self._start(name, raw)
        elif not pod.alive:
            self._report(raw, {"terminated": {"exitCode": pod.exit_code, "startedAt": self.api.timestamp()}})
        self.publish_changes()

    def evict(self, name):
        if raw := self.api.objects.get((POD, name)):
            raw["metadata"].setdefault("deletionTimestamp", self.api.timestamp(later=5))
            self._save(POD, raw)

    def suspend(self, wanted=True):
        job = self.api.objects[JOB, "job"]
        job["spec"] = job["spec"] | {"suspend": wanted}
        job["metadata"]["generation"] += 1
        self._save(JOB, job)
        if wanted:
            self._world.clock.after(self._world.random.choice([0.5, 3, 30]), self.suspend, False)

    def lose_nodes(self, pods, freeze):
        """They return after a while, or at some step of another coordinator."""
        random = self._world.random
        seconds = random.choice([4, 12, 25, 60, 60, 60])
        for pod in pods:
            pod.lose_node(freeze)
            self._world.clock.after(seconds, pod.regain_node)
        if isinstance(pods[0], CoordinatorPod):
            self._returns[tuple(pods)] = random.choice([self._steps + random.randrange(120), random.choice(MILESTONES)])

    def wake_zombies(self, coordinator, where):
        """Returns whether any returned at this step."""
        self._steps += 1
        due = [
            pods
            for pods, step in self._returns.items()
            if coordinator not in pods and (re.search(step, where) if step in MILESTONES else self._steps >= step)
        ]
        for pods in due:
            del self._returns[pods]
            for pod in pods:
                pod.regain_node()
        return bool(due)

    def _start(self, name, raw):
        (main,) = (container for container in raw["spec"]["containers"] if container["name"] == MAIN_CONTAINER)
        kind = CoordinatorPod if raw["metadata"]["labels"][ROLE_LABEL] == "coordinator" else WorkerPod
        pod = kind(self._world, name, {variable["name"]: variable.get("value") for variable in main["env"]})
        ip = f"10.0.0.{len(self.by_ip) + 1}"
        self.pods[name], self.by_ip[ip], self._uids[name] = pod, pod, raw["metadata"]["uid"]
        self._world.note(f"{name} starts")
        raw["spec"]["nodeName"], raw["status"] = name, {"podIP": ip}
        pod.start()
        self._report(raw, {"running": {}})

    def _report(self, raw, state):
        raw["status"] = raw["status"] | {"containerStatuses": [{"name": MAIN_CONTAINER, "state": state}]}
        self._save(POD, raw)

    def _save(self, kind, raw):
        self.api.now = self._world.clock.now
        self.api.save(kind, raw)
        self.publish_changes()
