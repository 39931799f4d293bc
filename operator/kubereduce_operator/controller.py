"""The loop that runs passes: when something changes, when a pass asks to be repeated, and after a failure."""

import asyncio
import logging
import time
from collections import Counter
from contextlib import suppress
from typing import get_args

import aiohttp

from kubereduce.kube import JOB, POD, Api, ApiError, Ref, ResourceKind
from kubereduce.spec import MapReduceJob
from kubereduce.spec.base import Object
from kubereduce.spec.status import JobPhase
from kubereduce_operator import metrics
from kubereduce_operator.cache import CACHED_KINDS, ObjectCache, Unreadable, ref_of
from kubereduce_operator.config import Config
from kubereduce_operator.decide.text import one_line
from kubereduce_operator.links import HttpLinks
from kubereduce_operator.reconcile import JobReconciler
from kubereduce_operator.schedules.reconcile import ScheduleReconciler
from kubereduce_operator.sweeper import Sweeper
from kubereduce_operator.workqueue import WorkQueue

WORKERS = 24
LEAST_RELIST_SECONDS, MOST_RELIST_SECONDS = 60, 600
PAUSE_PER_LISTING_SECOND = 100
SETTLE_SECONDS = 2
STUCK_SECONDS = 300
MOST_RETRY_SECONDS = 15

log = logging.getLogger(__name__)


class Controller:
    def __init__(self, api: Api, session: aiohttp.ClientSession, config: Config):
        self._api, self._config = api, config
        self._queue = WorkQueue(self._is_new, lambda: self._jobs.pace.passes())
        self._failures = Counter[Ref]()
        self._relist_wanted = asyncio.Event()
        self.cache = ObjectCache(self._changed)
        self._sweeper = Sweeper(api, self.cache, config, time.time)
        links = HttpLinks(session, time.time, self._queue.add)
        self._jobs = JobReconciler(api, self.cache, links, config, time.time)
        self._schedules = ScheduleReconciler(api, self.cache, time.time)

    def observe(self, kind: ResourceKind, raw: Object, *, deleted: bool) -> None:
        if not deleted:
            self.cache.put(kind, raw)
            return
        self.cache.drop(ref := ref_of(kind, raw))
        if kind == POD:
            for job in self._jobs.room_freed(ref.namespace):
                self._queue.add(job)

    def relist_soon(self) -> None:
        """A watch has begun anew, and will not say what vanished before it did."""
        self._relist_wanted.set()

    async def catch_up(self) -> None:
        """Must end before `run`, or a pod that is not in the cache could be taken for one that has vanished."""
        while not await self._relist():
            await asyncio.sleep(SETTLE_SECONDS)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._sweeper.run())
            for _ in range(WORKERS):
                group.create_task(self._work())
            await self._keep_relisting()

    def is_stuck(self) -> bool:
        return self._queue.longest_turn() > STUCK_SECONDS

    def refresh_gauges(self) -> None:
        statuses = [job.status for job in self.cache.all(JOB) if isinstance(job, MapReduceJob)]
        phases = Counter(status.phase or "Pending" for status in statuses)
        for phase in get_args(JobPhase):
            metrics.JOBS.labels(phase).set(phases[phase])
        metrics.JOBS_WAITING.set(sum(status.waiting is not None for status in statuses))
        metrics.QUEUE_DEPTH.set(len(self._queue))
        metrics.CLEANUPS_OVERDUE.set(self._sweeper.overdue())

    def _changed(self, ref: Ref) -> None:
        self._queue.add(ref)
        self._sweeper.notice(ref)

    def _is_new(self, ref: Ref) -> bool:
        """Whoever has just applied a job is waiting for its status, so it goes before any backlog."""
        job = self.cache.get(ref)
        return isinstance(job, MapReduceJob) and not job.status.phase and ref not in self._failures

    async def _keep_relisting(self) -> None:
        """Only a net under the watches, and among the dearest calls, so it is rare where it takes long."""
        pause: float = LEAST_RELIST_SECONDS
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._relist_wanted.wait(), pause)
            await asyncio.sleep(SETTLE_SECONDS)
            self._relist_wanted.clear()
            began = time.monotonic()
            seconds = time.monotonic() - began if await self._relist() else 0
            pause = min(max(PAUSE_PER_LISTING_SECOND * seconds, LEAST_RELIST_SECONDS), MOST_RELIST_SECONDS)

    async def _relist(self) -> bool:
        try:
            for namespace in self._config.namespaces or ("",):
                for kind in CACHED_KINDS:
                    await self.cache.relist(self._api, kind, namespace)
        except ApiError as error:
            log.warning("cannot list: %s", error)
            return False
        return True

    async def _work(self) -> None:
        while True:
            async with self._queue.take() as ref:
                try:
                    with metrics.RECONCILE_SECONDS.labels(ref.kind.name).time():
                        wake_at = await self._reconcile(ref)
                except Exception as error:  # One job's trouble must not stop the others.
                    self._queue.add_after(ref, self._retry_delay(ref, error))
                else:
                    del self._failures[ref]
                    self._queue.add_after(ref, wake_at - time.time())

    async def _reconcile(self, ref: Ref) -> float:
        if isinstance(resource := self.cache.get(ref), Unreadable):
            # It is left as it is, and not failed: during an upgrade, the next operator will be able to read it.
            message = one_line(f"the operator cannot read this resource: {resource.problem}")
            log.warning("%s/%s: %s", ref.namespace, ref.name, message)
            if not resource.started and resource.message != message:
                self.cache.put(ref.kind, await self._api.write_status(ref, resource.version, {"message": message}))
        return await (self._jobs if ref.kind == JOB else self._schedules).reconcile(ref)

    def _retry_delay(self, ref: Ref, error: Exception) -> float:
        metrics.RECONCILE_ERRORS.labels(ref.kind.name).inc()
        self._failures[ref] += 1
        if isinstance(error, ApiError):
            log.log(logging.DEBUG if error.code in (404, 409) else logging.WARNING, "%s: %s", _label(ref), error)
        else:
            log.error("%s: the pass failed", _label(ref), exc_info=error)
        return min(0.05 * 2.0 ** min(self._failures[ref], 20), MOST_RETRY_SECONDS)


def _label(ref: Ref) -> str:
    return f"{ref.namespace}/{ref.name}"
