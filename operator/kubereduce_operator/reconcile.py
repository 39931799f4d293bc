"""One pass over one job: observe, decide, act, write the status.

A pass may stop at any call. The next one reads the job and its pods afresh and decides again.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from math import inf

import msgspec

from kubereduce.engine.protocol.control import PROTOCOL
from kubereduce.kube import JOB, NODE, POD, SECRET, Api, ApiError, Ref
from kubereduce.spec import JobStatus, MapReduceJob
from kubereduce.spec.base import Object
from kubereduce_operator import metrics, waves
from kubereduce_operator.builders.fitting import fitted
from kubereduce_operator.builders.locality import rules_selecting
from kubereduce_operator.builders.pod import NewPod, build_pod
from kubereduce_operator.builders.secret import build_secret, job_key
from kubereduce_operator.cache import ObjectCache
from kubereduce_operator.config import Config
from kubereduce_operator.decide import decide
from kubereduce_operator.decide.coordinator import note_pods
from kubereduce_operator.decide.model import Decision, Event, Memory, Observation, Refusal, RoomClaim
from kubereduce_operator.decide.refusals import refusal_after
from kubereduce_operator.events import post_events
from kubereduce_operator.links import Access, Links
from kubereduce_operator.pace import ApiPace, pause_after
from kubereduce_operator.pods import Pod, PodRole

LEAST_STATUS_PAUSE = 1.0
EVENTS_PER_STATUS = 6
WOKEN_BY_ROOM = 4

log = logging.getLogger(__name__)


@dataclass
class Tracked:
    """What is kept between passes over an unfinished job. All of it can be lost."""

    status: JobStatus
    written: JobStatus
    written_at: float = -inf
    write_seconds: float = 0  # How long that write took.
    has_secret: bool = False  # Known only until a coordinator is created, since a user may delete it.
    memory: Memory = field(default_factory=Memory)
    refusals: dict[PodRole, Refusal] = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)  # Held until the status that explains them is written.
    node_rules: dict[str, list[int]] = field(default_factory=dict)
    in_doubt: bool = False  # A call failed, and may or may not have taken effect.

    def write_due_at(self, stored: JobStatus) -> float:
        """A slow API server is spared mere progress, so that it has time for what users wait on."""
        status = self.status
        if status.finished or status.observed_generation != stored.observed_generation:
            return -inf
        if (status.pods.coordinator, status.error) != (stored.pods.coordinator, stored.error):
            return self.written_at + LEAST_STATUS_PAUSE  # A restarted operator needs these.
        return self.written_at + max(pause_after(self.write_seconds), LEAST_STATUS_PAUSE)


class JobReconciler:
    def __init__(self, api: Api, cache: ObjectCache, links: Links, config: Config, clock: Callable[[], float]):
        self._api, self._cache, self._links, self._config, self._clock = api, cache, links, config, clock
        self._tracked: dict[Ref, Tracked] = {}
        self._pod_calls = asyncio.Semaphore(waves.AT_ONCE)
        self._claims: dict[Ref, RoomClaim] = {}
        self.pace = ApiPace(clock)

    async def reconcile(self, ref: Ref) -> float:
        """Returns when to run again if nothing changes. Passes over one job must not overlap."""
        if not isinstance(job := self._cache.get(ref), MapReduceJob):
            return self._forget(ref)
        tracked = self._tracked.setdefault(ref, Tracked(job.status, job.status))
        seen, plan = self._decide(ref, job, tracked)
        # A job's deletion can be seen after that of its pods, and must not be answered with a new coordinator.
        if tracked.in_doubt or any(new.role == "coordinator" and new.incarnation > 1 for new in plan.create):
            await self._cache.refetch(self._api, ref)
            await self._cache.relist(self._api, POD, ref.namespace, ref)
            if not isinstance(job := self._cache.get(ref), MapReduceJob):
                return self._forget(ref)
            seen, plan = self._decide(ref, job, tracked)

        tracked.in_doubt = False
        self._adopt(ref, seen, plan, tracked)
        try:
            await _all(self._write_status(ref, job, tracked), self._act(ref, seen, plan, tracked))
        except ApiError:
            tracked.in_doubt = True
            raise
        if tracked.status != tracked.written or tracked.events:
            return min(plan.wake_at, tracked.write_due_at(job.status))
        if job.status.finished:
            self._forget(ref)
        return seen.now if plan.create else plan.wake_at

    def room_freed(self, namespace: str) -> list[Ref]:
        """A pod has gone: let the first few jobs that its quota refused try again soon. Returns them."""
        now = self._clock()
        refused = [ref for ref, tracked in self._tracked.items() if ref.namespace == namespace and tracked.refusals]
        refused.sort(key=lambda ref: self._claims[ref].rank if ref in self._claims else (inf,))
        for ref in refused[:WOKEN_BY_ROOM]:
            refusals = self._tracked[ref].refusals
            for role, refusal in refusals.items():
                refusals[role] = Refusal(refusal.obstacle, now, min(refusal.retry_at, now + 0.2))
        return refused[:WOKEN_BY_ROOM]

    def _decide(self, ref: Ref, job: MapReduceJob, tracked: Tracked) -> tuple[Observation, Decision]:
        spec = fitted(job.spec, self._config.defaults, self._cache.bounds(ref.namespace))
        seen = Observation(
            now=self._clock(),
            job=msgspec.structs.replace(job, spec=spec),
            status=tracked.status,
            defaults=self._config.defaults,
            pods=self._cache.pods(ref),
            contact=self._links.contact(ref),
            refusals=dict(tracked.refusals),
            claims=[claim for other, claim in self._claims.items() if other != ref],
            turns=self.pace.turns(),
        )
        return seen, decide(seen, tracked.memory)

    def _adopt(self, ref: Ref, seen: Observation, plan: Decision, tracked: Tracked) -> None:
        """The part of a decision that cannot fail."""
        tracked.status, tracked.memory = plan.status, plan.memory
        tracked.events = (tracked.events + plan.events)[-EVENTS_PER_STATUS:]
        wanted = {new.role for new in plan.create}
        tracked.refusals = {
            role: refusal for role, refusal in tracked.refusals.items() if role in wanted or seen.now < refusal.retry_at
        }
        earlier = self._claims.pop(ref, None)
        if earlier and earlier.state == "yielded" and plan.create:
            self.pace.take_turn()
        if plan.memory.claim and not seen.job.metadata.deletion_timestamp:
            self._claims[ref] = plan.memory.claim
        for loss in plan.losses:
            metrics.WORKERS_LOST.labels(loss.cause).inc()
        if plan.poll:
            self._links.follow(ref, plan.poll, self._access(seen.job, plan), plan.losses, tracked.node_rules)
            self._links.invite(ref, plan.invite)
        else:
            self._links.drop(ref)

    def _access(self, job: MapReduceJob, plan: Decision) -> Access:
        resolved = plan.status.resolved
        return Access(job_key(self._config.key, job), resolved.protocol if resolved else PROTOCOL)

    async def _act(self, ref: Ref, seen: Observation, plan: Decision, tracked: Tracked) -> None:
        doomed = [pod for pod in seen.pods if pod.name in plan.delete]
        for leaving in waves.of_deletion(doomed):
            await _all(*(self._delete(ref, pod, force=plan.delete[pod.name]) for pod in leaving))
        for wave in waves.of_creation(plan.create):
            if not all(await _all(*(self._create(ref, seen.job, new, tracked) for new in wave))):
                break  # What follows is needed less, and must not take the room.
            tracked.refusals.pop(wave[0].role, None)
        if plan.poll and await self._locate(seen.job, seen.pods, tracked):
            self._links.follow(ref, plan.poll, self._access(seen.job, plan), [], tracked.node_rules)
        if plan.delete_job:
            await self._cache.delete(self._api, ref, version=seen.job.metadata.resource_version)

    async def _delete(self, job: Ref, pod: Pod, *, force: bool) -> None:
        async with self._pod_calls:
            await self._cache.delete(self._api, Ref(POD, job.namespace, pod.name, pod.uid), force=force)

    async def _create(self, ref: Ref, job: MapReduceJob, new: NewPod, tracked: Tracked) -> bool:
        resolved = tracked.status.resolved
        assert resolved
        try:
            if new.role == "coordinator" and not tracked.has_secret:
                await self._create_secret(ref, build_secret(job, resolved, self._config))
                tracked.has_secret = True
            body = build_pod(job, resolved, new, self._config.defaults.template)
            async with self._pod_calls:
                created = await self._api.create(POD, ref.namespace, body)
        except ApiError as error:
            log.debug("%s/%s: cannot create a %s pod: %s", ref.namespace, ref.name, new.role, error)
            tracked.in_doubt |= not error.refused
            earlier = tracked.refusals.get(new.role)
            leader = tracked.status.pods.coordinator if new.role != "coordinator" else None
            beside = next((pod.footprint for pod in self._cache.pods(ref) if pod.name == leader), {})
            tracked.refusals[new.role] = refusal_after(earlier, error.refused, str(error), self._clock(), beside)
            return False
        tracked.has_secret = False
        tracked.status = note_pods(tracked.status, [self._cache.put(POD, created)])
        metrics.PODS_CREATED.labels(new.role).inc()
        return True

    async def _create_secret(self, ref: Ref, secret: Object) -> None:
        try:
            await self._api.create(SECRET, ref.namespace, secret)
        except ApiError as error:
            if error.reason != "AlreadyExists":
                raise

    async def _locate(self, job: MapReduceJob, pods: Sequence[Pod], tracked: Tracked) -> bool:
        """Learn which rules select the nodes that map pods have landed on. Returns whether there was a new one."""
        if not job.spec.locality:
            return False
        nodes = {pod.node for pod in pods if pod.role == "map" and pod.node} - tracked.node_rules.keys()
        for name in sorted(nodes):
            node = await self._api.get(Ref(NODE, "", name))
            labels = node["metadata"].get("labels", {}) if node else {}
            tracked.node_rules[name] = rules_selecting(job.spec.locality, labels)
        return bool(nodes)

    async def _write_status(self, ref: Ref, job: MapReduceJob, tracked: Tracked) -> None:
        status, now = tracked.status, self._clock()
        if now < tracked.write_due_at(job.status):
            return
        if status not in (tracked.written, job.status):
            tracked.written, tracked.written_at = JobStatus(), now  # Unknown, should the call fail.
            written = await self._api.write_status(ref, job.metadata.resource_version, msgspec.to_builtins(status))
            self._cache.put(JOB, written)
            tracked.write_seconds = self._clock() - now
            self.pace.note_write(tracked.write_seconds)
            metrics.count_status(ref.namespace, job.status, status)
        tracked.written = status
        events, tracked.events = tracked.events, []
        await post_events(self._api, ref, events, now)

    def _forget(self, ref: Ref) -> float:
        self._tracked.pop(ref, None)
        self._claims.pop(ref, None)
        self._links.drop(ref)
        return inf


async def _all(*calls: Awaitable[object]) -> list[object]:
    """Run calls side by side. All end before an error is raised, so none outlives its pass."""
    outcomes: list[object] = await asyncio.gather(*calls, return_exceptions=True)
    for outcome in outcomes:
        if isinstance(outcome, BaseException):
            raise outcome
    return outcomes
