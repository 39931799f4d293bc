"""Which run of a schedule to start and which to delete, as a pure function with CronJob's rules."""

from collections.abc import Sequence
from datetime import UTC, datetime
from math import inf

from msgspec import Struct
from msgspec.structs import replace

from kubereduce.spec import MapReduceJob, ScheduledMapReduceJob
from kubereduce.spec.runs import run_name, times_around
from kubereduce.spec.schedule import ScheduleSpec, ScheduleStatus


class ScheduleDecision(Struct, frozen=True):
    status: ScheduleStatus  # As it stands if the run to start cannot be created.
    start: datetime | None = None
    delete: list[MapReduceJob] = []
    wake_at: float = inf


def decide_schedule(schedule: ScheduledMapReduceJob, runs: Sequence[MapReduceJob], now: float) -> ScheduleDecision:
    spec, metadata = schedule.spec, schedule.metadata
    if metadata.deletion_timestamp:
        return ScheduleDecision(schedule.status)
    runs = [run for run in runs if not run.metadata.deletion_timestamp]
    active = [run for run in runs if not run.status.finished]
    successes = [run.status.completion_time for run in runs if run.status.phase == "Succeeded"]
    status = ScheduleStatus(
        active=sorted(run.metadata.name for run in active),
        last_schedule_time=schedule.status.last_schedule_time,
        last_successful_time=max(filter(None, [schedule.status.last_successful_time, *successes]), default=None),
        observed_generation=metadata.generation,
    )
    old = _beyond_history(spec, runs)
    try:
        due, following = times_around(spec, now)
    except ValueError as error:
        return ScheduleDecision(replace(status, message=str(error)), delete=old)

    if any(run.metadata.name == run_name(schedule, due) for run in runs):
        status = replace(status, last_schedule_time=due.astimezone(UTC))  # Started, but perhaps not yet recorded.
    if spec.suspend:
        return ScheduleDecision(status, delete=old)
    status = replace(status, next_schedule_time=following.astimezone(UTC))
    idle = ScheduleDecision(status, delete=old, wake_at=following.timestamp())
    since = status.last_schedule_time or metadata.creation_timestamp
    if since and due.timestamp() <= since.timestamp():
        return idle
    deadline = spec.starting_deadline_seconds
    if deadline is not None and int(now) > due.timestamp() + deadline:
        message = f"the run for {due.isoformat()} was skipped: it did not start within startingDeadlineSeconds"
        return replace(idle, status=replace(status, message=message))
    if active and spec.concurrency_policy == "Forbid":
        message = f"the run for {due.isoformat()} waits for {active[0].metadata.name} to finish"
        return replace(idle, status=replace(status, message=message))
    return replace(idle, start=due, delete=old + (active if spec.concurrency_policy == "Replace" else []))


def _beyond_history(spec: ScheduleSpec, runs: Sequence[MapReduceJob]) -> list[MapReduceJob]:
    newest_first = sorted(runs, key=lambda run: (run.metadata.creation_timestamp, run.metadata.name), reverse=True)
    succeeded = [run for run in newest_first if run.status.phase == "Succeeded"]
    failed = [run for run in newest_first if run.status.phase == "Failed"]
    return succeeded[spec.successful_jobs_history_limit :] + failed[spec.failed_jobs_history_limit :]
