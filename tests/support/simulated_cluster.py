"""The real cache and reconcilers, driven step by step against a cluster, a clock and coordinators in memory."""

import asyncio
import itertools
from collections import Counter, deque
from copy import deepcopy
from datetime import UTC, datetime
from math import inf

from kubereduce.base.progress import Progress
from kubereduce.engine.protocol.control import Demand, Report
from kubereduce.kube import JOB, POD, SCHEDULE, ApiError
from kubereduce.spec import ROLE_LABEL, UID_LABEL
from kubereduce_operator.cache import ObjectCache, ref_of
from kubereduce_operator.config import Config
from kubereduce_operator.decide.model import Contact
from kubereduce_operator.pods import INCARNATION_LABEL
from kubereduce_operator.reconcile import JobReconciler
from kubereduce_operator.schedules.reconcile import ScheduleReconciler
from tests.support.situations import DEFAULTS, NOW, SPEC

TICK = 0.5
NAMESPACE = "team"


class SimulatedApi:
    """The operator's `Api`. `fault(number)` may give an error for a call, and whether the call takes effect first."""

    def __init__(self):
        self.now = NOW
        self.objects = {}
        self.changes = deque()  # What a watch would say: (time, kind, object, deleted).
        self.calls = []  # (time, verb, kind, name) of each call that took effect.
        self.fault = lambda number: None
        self.pod_quota = inf
        self._versions, self._numbers = itertools.count(1), itertools.count()

    def timestamp(self, later=0):
        return datetime.fromtimestamp(int(self.now + later), UTC).isoformat()

    def all(self, kind):
        return [raw for key, raw in self.objects.items() if key[0] == kind]

    def save(self, kind, raw):
        metadata = raw["metadata"]
        metadata["resourceVersion"] = version = str(next(self._versions))
        metadata.setdefault("name", metadata.get("generateName", "") + version)
        new = {"uid": f"{version:0>6}-uid", "namespace": NAMESPACE, "creationTimestamp": self.timestamp()}
        raw["metadata"] = new | {"generation": 1} | metadata
        self.objects[kind, raw["metadata"]["name"]] = raw
        self.changes.append((self.now, kind, deepcopy(raw), False))
        return deepcopy(raw)

    def remove(self, kind, name):
        raw = self.objects.pop((kind, name))
        self.changes.append((self.now, kind, raw, True))
        for (child_kind, child_name), child in list(self.objects.items()):
            if any(owner["uid"] == raw["metadata"]["uid"] for owner in child["metadata"].get("ownerReferences", [])):
                self.remove(child_kind, child_name)

    async def get(self, ref):
        return self._call("get", ref.kind, ref.name, lambda: deepcopy(self.objects.get((ref.kind, ref.name))))

    async def pages(self, kind, namespace, labels=""):
        label, _, value = labels.partition("=")
        items = [raw for raw in self.all(kind) if not value or raw["metadata"]["labels"].get(label) == value]
        yield self._call("list", kind, "", lambda: {"items": deepcopy(items)})

    async def create(self, kind, namespace, body):
        name = body["metadata"].get("name")

        def effect():
            if kind == POD and len(self.all(POD)) >= self.pod_quota:
                raise ApiError(403, "Forbidden", f'pods "{name}" is forbidden: exceeded quota: pods')
            if (kind, name) in self.objects:
                raise ApiError(409, "AlreadyExists", f"{name} already exists")
            return self.save(kind, deepcopy(body))

        return self._call("create", kind, name, effect)

    async def replace(self, ref, body):
        def effect():
            self._at_version(ref, body["metadata"]["resourceVersion"])
            return self.save(ref.kind, deepcopy(body))

        return self._call("replace", ref.kind, ref.name, effect)

    async def write_status(self, ref, version, status):
        def effect():
            return self.save(ref.kind, self._at_version(ref, version) | {"status": status})

        return self._call("status", ref.kind, ref.name, effect)

    async def delete(self, ref, *, force=False, version=""):
        def effect():
            if raw := self.objects.get((ref.kind, ref.name)):
                if ref.kind == POD and not force:
                    raw["metadata"].setdefault("deletionTimestamp", self.timestamp(later=1))
                    return self.save(POD, raw)
                self._at_version(ref, version or raw["metadata"]["resourceVersion"])
                self.remove(ref.kind, ref.name)
            return None

        return self._call("delete", ref.kind, ref.name, effect)

    def _at_version(self, ref, version):
        if not (raw := self.objects.get((ref.kind, ref.name))):
            raise ApiError(404, "NotFound", f"{ref.name} not found")
        if raw["metadata"]["resourceVersion"] != version:
            raise ApiError(409, "Conflict", f"{ref.name} has been modified")
        return raw

    def _call(self, verb, kind, name, effect):
        error, takes_effect = self.fault(next(self._numbers)) or (None, True)
        if takes_effect:
            answer = effect()
            self.calls.append((self.now, verb, kind, name))
        if error:
            raise error
        return answer


class SimulatedCoordinators:
    """The operator's `Links`. Every job has the same tasks, and a worker finishes one in each tick."""

    def __init__(self, api, map_tasks, reduce_tasks):
        self.api, self.total = api, {"map": map_tasks, "reduce": reduce_tasks}
        self.done = Counter()  # The journals, by job UID and role.
        self.contacts, self.followed = {}, {}
        self.called = set()  # Coordinators' names, each with the address of a worker that it has called.

    def contact(self, job):
        return self.contacts.get(job)

    def follow(self, job, pod, access, losses, nodes):
        self.followed[job] = pod

    def invite(self, job, workers):
        self.called.update((self.followed[job].name, address) for address in workers)

    def drop(self, job):
        self.followed.pop(job, None)
        self.contacts.pop(job, None)

    def tick(self):
        """Returns the jobs whose coordinator has answered."""
        live = [raw for raw in self.api.all(POD) if raw.get("status") and "deletionTimestamp" not in raw["metadata"]]
        live = {raw["metadata"]["name"]: (raw["metadata"]["labels"], raw["status"]["podIP"]) for raw in live}
        answering = {job: pod for job, pod in self.followed.items() if pod.name in live}
        for job, pod in answering.items():
            role = self._phase(job)
            joined = {
                name: labels[ROLE_LABEL]
                for name, (labels, address) in live.items()
                if labels[UID_LABEL] == job.uid
                and (labels[INCARNATION_LABEL] == str(pod.incarnation) or (pod.name, address) in self.called)
            }
            busy = [name for name in joined if joined[name] == role]
            self.done[job.uid, role] += len(busy)
            report = self._report(job, busy)
            report.idle_pods = [name for name in joined if name not in (*busy, pod.name)]
            self.contacts[job] = Contact(pod.name, self.api.now, report)
        return answering

    def _phase(self, job):
        return next((role for role, total in self.total.items() if self.done[job.uid, role] < total), None)

    def _report(self, job, busy):
        if not (role := self._phase(job)):
            return Report(0, Progress("Succeeded"))
        demand = [Demand(role, None, self.total[role] - self.done[job.uid, role])]
        demand += [Demand("reduce", None, self.total["reduce"], upcoming=True)] * (role == "map")
        tasks_done = sum(self.done[job.uid, each] for each in self.total)
        progress = Progress("Mapping" if role == "map" else "Reducing", counters={"tasks": tasks_done})
        return Report(0, progress, demand, busy, tasks_done=tasks_done)


class Simulation:
    def __init__(self, map_tasks=8, reduce_tasks=2):
        self.api = SimulatedApi()
        self.coordinators = SimulatedCoordinators(self.api, map_tasks, reduce_tasks)
        self.watch_lag = 0
        self.loses_event = lambda: False
        self.restart_operator()

    def restart_operator(self):
        self._due, self._relist_at = {}, 0
        self._cache = ObjectCache(self._wake)
        self.api.changes.clear()
        self.coordinators.contacts, self.coordinators.followed = {}, {}
        self.reconcilers = {
            JOB: JobReconciler(self.api, self._cache, self.coordinators, Config(DEFAULTS, b"key"), self._clock),
            SCHEDULE: ScheduleReconciler(self.api, self._cache, self._clock),
        }

    def apply(self, name="job", **spec):
        self.api.save(JOB, {"metadata": {"name": name}, "spec": SPEC | spec})

    def phases(self):
        return [job.get("status", {}).get("phase") for job in self.api.all(JOB)]

    def made(self, verb, kind):
        """The times and names of the calls of that sort."""
        return [(time, name) for time, *sort, name in self.api.calls if sort == [verb, kind]]

    def settled(self):
        return not self.api.all(POD) and all(phase in ("Succeeded", "Failed") for phase in self.phases())

    def run(self, until=None, each_tick=lambda: None, seconds=600):
        async def ticks():
            for _ in range(int(seconds / TICK)):
                if (until or self.settled)():
                    return
                await self._tick()
                each_tick()
            raise AssertionError(f"no end after {seconds} s: {[job.get('status') for job in self.api.all(JOB)]}")

        asyncio.run(ticks())

    def _clock(self):
        return self.api.now

    def _wake(self, ref):
        self._due[ref] = 0

    async def _tick(self):
        self.api.now += TICK
        self._run_kubelets()
        for job in self.coordinators.tick():
            self._wake(job)
        self._deliver_changes()
        if self.api.now >= self._relist_at and not await self._relist() and not self._relist_at:
            return
        for _ in range(20):
            due = [ref for ref, moment in self._due.items() if moment <= self.api.now]
            if not due:
                return
            for ref in due:
                await self._reconcile(ref)
        raise AssertionError("passes keep asking to be repeated")

    async def _reconcile(self, ref):
        self._due[ref] = inf
        try:
            wake_at = await self.reconcilers[ref.kind].reconcile(ref)
            self._due[ref] = min(self._due[ref], wake_at)
        except ApiError:
            self._due[ref] = self.api.now + TICK

    async def _relist(self):
        try:
            for kind in (JOB, SCHEDULE, POD):
                await self._cache.relist(self.api, kind, "")
        except ApiError:
            return False
        self._relist_at = self.api.now + 60
        return True

    def _deliver_changes(self):
        while self.api.changes and self.api.changes[0][0] + self.watch_lag <= self.api.now:
            _, kind, raw, deleted = self.api.changes.popleft()
            if kind not in (JOB, SCHEDULE, POD) or self.loses_event():
                continue
            if deleted:
                self._cache.drop(ref_of(kind, raw))
                for job in self.reconcilers[JOB].room_freed(NAMESPACE):
                    self._wake(job)
            else:
                self._cache.put(kind, raw)

    def _run_kubelets(self):
        for pod in self.api.all(POD):
            if pod["metadata"].get("deletionTimestamp", "9999") <= self.api.timestamp():
                self.api.remove(POD, pod["metadata"]["name"])
            elif "status" not in pod:
                pod["spec"]["nodeName"] = "node1"
                main = {"name": "main", "state": {"running": {}}}
                address = f"fd00::{pod['metadata']['resourceVersion']}"
                self.api.save(POD, pod | {"status": {"podIP": address, "containerStatuses": [main]}})
