"""The real operator's cache and reconciler, with watches and polls that run in simulated time."""

from math import inf

from msgspec.structs import replace

from kubereduce.engine.protocol.control import Invitation, Poll
from kubereduce.kube import JOB, POD, ApiError
from kubereduce_operator.cache import ObjectCache, ref_of
from kubereduce_operator.config import Config
from kubereduce_operator.decide.model import Contact
from kubereduce_operator.links import CONNECT_SECONDS, WAIT_SECONDS
from kubereduce_operator.reconcile import JobReconciler
from tests.support.simulated_cluster import NAMESPACE
from tests.support.situations import DEFAULTS

RELIST_SECONDS = 60


class _Restarted(Exception):
    """The operator died in the middle of a pass."""


class Links:
    """The operator's `Links`, for one job."""

    def __init__(self, world, on_change):
        self._world, self._on_change = world, on_change
        self._job = self._pod = self._contact = None
        self._losses, self._nodes = [], {}
        self._invited = []
        self._due = inf
        self.sent = []

    def contact(self, job):
        return self._contact

    def follow(self, job, pod, access, losses, nodes):
        if not self._pod or self._pod.uid != pod.uid:
            self._job, self._pod, self._contact = job, pod, Contact(pod.name, self._world.clock.now)
            self._losses, self._nodes, self.sent = [], {}, []
            self._poll_in(0.05)
        if losses or nodes != self._nodes:
            self._losses, self._nodes = [*self._losses, *losses], dict(nodes)
            self._poll_in(0.05)

    def invite(self, job, workers):
        if set(workers) - set(self._invited):
            self._poll_in(0.05)
        self._invited = workers

    def drop(self, job):
        self._pod = self._contact = None

    def changed(self, coordinator):
        if self._pod and self._pod.name == coordinator.name and coordinator.reachable:
            self._poll_in(self._world.random.uniform(0.1, 1.5))

    def _poll_in(self, delay):
        if (due := self._world.clock.now + delay) < self._due:
            self._due = due
            self._world.clock.at(due, self._poll)

    def _poll(self):
        now, before = self._world.clock.now, self._contact
        if now < self._due:
            return
        self._due = inf
        if not self._pod:
            return
        target = self._world.cluster.pods[self._pod.name]
        if not target.reachable:
            self._contact = replace(before, failure="timed out", unreachable=before.unreachable + 1)
        elif not target.alive:
            self._contact = replace(before, failure="refused", unreachable=0)
        else:
            if self._invited:
                target.invite(Invitation(self._pod.ip, self._pod.incarnation, self._invited))
            if self._losses or self._nodes:
                self.sent.append(Poll(losses=self._losses, node_rules=self._nodes))
                target.polls.append(self.sent[-1])
            self._losses, self._contact = [], Contact(before.pod, now, target.report)
        self._poll_in(CONNECT_SECONDS if self._contact.failure else WAIT_SECONDS)
        if self._contact.failure or before.failure or self._contact.report != before.report:
            self._on_change(self._job)


class Operator:
    def __init__(self, world, api):
        self._world, self._api = world, api
        self._life = 0
        self._up = self._dying = False
        self.links = Links(world, self._wake)
        api.fault = self._fault
        world.clock.after(0, self._start, self._life)

    def restart(self):
        self._life += 1
        self._up = self._dying = False
        self.links.drop(None)
        self._world.clock.after(self._world.random.choice([1, 15]), self._start, self._life)

    def watch(self, kind, raw, deleted):
        world = self._world
        fault = self._up and world.faults.at("watch event", raw["metadata"]["name"])
        if self._up and fault != "event is lost":
            lag = world.random.uniform(2, 40) if fault else world.random.uniform(0, 0.05)
            self._watched[kind] = max(self._watched[kind], world.clock.now + lag)
            world.clock.at(self._watched[kind], self._see, self._life, kind, raw, deleted)

    def _start(self, life):
        if life == self._life:
            self._cache = ObjectCache(self._wake)
            config, clock = Config(DEFAULTS, b"key"), self._world.clock
            self._reconciler = JobReconciler(self._api, self._cache, self.links, config, lambda: clock.now)
            self._watched = {JOB: 0, POD: 0}
            self._job, self._due, self._up, self._listed = None, inf, True, False
            self._relist(life)

    def _relist(self, life):
        async def both():
            for kind in (JOB, POD):
                await self._cache.relist(self._api, kind, "")
            self._listed = True
            return RELIST_SECONDS

        if life == self._life:
            self._world.clock.after(self._call(both()) or 1, self._relist, life)

    def _see(self, life, kind, raw, deleted):
        if life != self._life:
            return
        if deleted:
            self._cache.drop(ref_of(kind, raw))
            self._reconciler.room_freed(NAMESPACE)
        else:
            self._cache.put(kind, raw)

    def _wake(self, job):
        self._job = job
        self._reconcile_at(self._world.clock.now + self._world.random.uniform(0.01, 0.5))

    def _reconcile_at(self, moment):
        if moment < self._due:
            self._due = moment
            self._world.clock.at(moment, self._reconcile)

    def _reconcile(self):
        now = self._world.clock.now
        if self._up and now >= self._due:
            self._due = inf
            wake_at = self._listed and self._call(self._reconciler.reconcile(self._job))
            self._reconcile_at(max(wake_at or now + 1, now + 0.2))

    def _call(self, coroutine):
        """None if it failed."""
        self._api.now = self._world.clock.now
        try:
            return self._world.event_loop.run_until_complete(coroutine)
        except (ApiError, _Restarted):
            return None
        finally:
            if self._dying:
                self.restart()
            self._world.cluster.publish_changes()

    def _fault(self, number):
        if self._dying:
            return _Restarted(), False
        match self._world.faults.at("API call", f"call {number}"):
            case "operator restarts":
                self._dying = True
                return _Restarted(), self._world.random.random() < 0.5
            case "call fails":
                return ApiError(500, "InternalError", "etcd is away"), False
            case "call's answer is lost":
                return ApiError(504, "Timeout", "no answer"), True
        return None
