"""One pass over one schedule."""

from collections.abc import Callable
from datetime import UTC, datetime
from math import inf

import msgspec
from msgspec.structs import replace

from kubereduce.kube import JOB, SCHEDULE, Api, ApiError, Ref
from kubereduce.spec import MapReduceJob, ScheduledMapReduceJob
from kubereduce.spec.runs import build_run
from kubereduce.spec.schedule import ScheduleStatus
from kubereduce_operator.cache import ObjectCache
from kubereduce_operator.decide.model import Event
from kubereduce_operator.decide.text import one_line
from kubereduce_operator.events import post_events
from kubereduce_operator.schedules.decide import decide_schedule

RETRY_SECONDS = 10


class ScheduleReconciler:
    def __init__(self, api: Api, cache: ObjectCache, clock: Callable[[], float]):
        self._api, self._cache, self._clock = api, cache, clock

    async def reconcile(self, ref: Ref) -> float:
        """Returns when to run again if nothing changes."""
        try:
            return await self._reconcile(ref)
        except ApiError:
            await self._cache.refetch(self._api, ref)
            await self._cache.relist(self._api, JOB, ref.namespace)
            raise

    async def _reconcile(self, ref: Ref) -> float:
        if not isinstance(schedule := self._cache.get(ref), ScheduledMapReduceJob):
            return inf
        now = self._clock()
        runs = [run for run in self._cache.children(ref) if isinstance(run, MapReduceJob)]
        plan = decide_schedule(schedule, runs, now)
        if plan.start:
            for run in plan.delete:
                await self._delete(ref, run)
            return await self._start(ref, schedule, plan.status, plan.start, plan.wake_at)
        # The status goes first: it is all that will remember a run that is deleted.
        await self._write_status(ref, schedule, plan.status)
        for run in plan.delete:
            await self._delete(ref, run)
        return plan.wake_at

    async def _start(
        self, ref: Ref, schedule: ScheduledMapReduceJob, status: ScheduleStatus, time: datetime, wake_at: float
    ) -> float:
        run = build_run(schedule, time)
        try:
            self._cache.put(JOB, await self._api.create(JOB, ref.namespace, run))
        except ApiError as error:
            if not error.refused and error.reason != "AlreadyExists":
                raise
            await self._cache.relist(self._api, JOB, ref.namespace)
            await self._write_status(ref, schedule, replace(status, message=one_line(f"cannot start a run: {error}")))
            return min(wake_at, self._clock() + RETRY_SECONDS)
        name = run["metadata"]["name"]
        started = replace(status, last_schedule_time=time.astimezone(UTC), active=sorted([*status.active, name]))
        await self._write_status(ref, schedule, started)
        await post_events(self._api, ref, [Event("RunStarted", f"created job {name}")], self._clock())
        return wake_at

    async def _delete(self, ref: Ref, run: MapReduceJob) -> None:
        await self._cache.delete(self._api, Ref(JOB, ref.namespace, run.metadata.name, run.metadata.uid))

    async def _write_status(self, ref: Ref, schedule: ScheduledMapReduceJob, status: ScheduleStatus) -> None:
        if status == schedule.status:
            return
        written = await self._api.write_status(ref, schedule.metadata.resource_version, msgspec.to_builtins(status))
        self._cache.put(SCHEDULE, written)
        if status.message not in ("", schedule.status.message):
            await post_events(self._api, ref, [Event("RunNotStarted", status.message, warning=True)], self._clock())
