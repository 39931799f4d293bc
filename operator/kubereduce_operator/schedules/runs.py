"""The MapReduceJob for one scheduled time."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

from kubereduce.spec import API_VERSION, GROUP, SCHEDULE_LABEL, ScheduledMapReduceJob, shorten
from kubereduce.spec.base import Object
from kubereduce_operator.builders.names import owner_reference

TIME_ANNOTATION = f"{GROUP}/scheduled-time"
PLACEHOLDER = re.compile(r"\{scheduledTime(?:([+-]\d{1,5})([dhm]))?(?::([^{}]{1,100}))?\}")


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
