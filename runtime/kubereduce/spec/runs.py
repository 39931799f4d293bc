"""A schedule's times, and the MapReduceJob for each: the same for the operator and for `kubereduce trigger`."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
from cronsim import CronSim, CronSimError

from kubereduce.spec.base import API_VERSION, GROUP, SCHEDULE_LABEL, Object
from kubereduce.spec.resources import ScheduledMapReduceJob, owner_reference, shorten
from kubereduce.spec.schedule import SCHEDULE_ALIASES, ScheduleSpec

TIME_ANNOTATION = f"{GROUP}/scheduled-time"
PLACEHOLDER = re.compile(r"\{scheduledTime(?:([+-]\d{1,5})([dhm]))?(?::([^{}]{1,100}))?\}")


def zone_of(spec: ScheduleSpec) -> ZoneInfo:
    try:
        return ZoneInfo(spec.time_zone)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"timeZone {spec.time_zone!r} is unknown: use a name such as Europe/Paris") from None


def times_beyond(spec: ScheduleSpec, second: int, reverse: bool = False) -> Iterator[datetime]:
    """The scheduled times after that second, or before it. Raises ValueError if there are none."""
    expression = SCHEDULE_ALIASES.get(spec.schedule, spec.schedule.replace("?", "*"))
    try:
        times = CronSim(expression, datetime.fromtimestamp(second, zone_of(spec)), reverse=reverse)
        while True:
            yield next(times)
    except (CronSimError, StopIteration) as error:
        raise ValueError(f"schedule {spec.schedule!r} names no time that exists: {error}") from None


def times_around(spec: ScheduleSpec, now: float) -> tuple[datetime, datetime]:
    """The last scheduled time up to now, and the next. Missed ones are not counted, so any number may be missed."""
    return next(times_beyond(spec, int(now) + 1, reverse=True)), next(times_beyond(spec, int(now)))


def run_name(schedule: ScheduledMapReduceJob, time: datetime) -> str:
    """The same for the same time, so that creating a run twice makes one."""
    return f"{shorten(schedule.metadata.name, 52)}-{int(time.timestamp()) // 60}"


def build_run(schedule: ScheduledMapReduceJob, time: datetime) -> Object:
    template = schedule.spec.job_template
    spec = msgspec.to_builtins(template.spec)
    for field in spec.keys() & {"input", "output", "locality", "params"}:
        spec[field] = fill_in(spec[field], time)
    metadata = {
        "name": run_name(schedule, time),
        "labels": template.metadata.labels | {SCHEDULE_LABEL: shorten(schedule.metadata.name)},
        "annotations": template.metadata.annotations | {TIME_ANNOTATION: time.isoformat()},
        "ownerReferences": [owner_reference(schedule)],
    }
    return {"apiVersion": API_VERSION, "kind": "MapReduceJob", "metadata": metadata, "spec": spec}


def fill_in(value: Any, time: datetime) -> Any:
    if isinstance(value, dict):
        return {key: fill_in(item, time) for key, item in value.items()}
    if isinstance(value, list):
        return [fill_in(item, time) for item in value]
    return PLACEHOLDER.sub(lambda match: _spell(time, *match.groups()), value) if isinstance(value, str) else value


def _spell(time: datetime, offset: str | None, unit: str | None, pattern: str | None) -> str:
    if offset and unit == "d":  # By the calendar, so that yesterday is yesterday when the clocks change.
        time += timedelta(days=int(offset))
    elif offset:
        elapsed = timedelta(minutes=int(offset) * (60 if unit == "h" else 1))
        time = (time.astimezone(UTC) + elapsed).astimezone(time.tzinfo)
    return time.strftime(pattern) if pattern else time.isoformat()
