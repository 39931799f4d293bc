"""Runs of a schedule that a person asks for. Each is the job that the operator would make for its time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta, tzinfo
from itertools import islice, takewhile

import msgspec

from kubereduce.base.errors import KubereduceError, UsageError
from kubereduce.kube import JOB, SCHEDULE
from kubereduce.remote.cluster import Cluster, decode_job
from kubereduce.spec import MapReduceJob, ScheduledMapReduceJob, shorten
from kubereduce.spec.base import Object
from kubereduce.spec.runs import build_run, times_beyond, zone_of

MOST_RUNS = 1000
_STEM_CHARACTERS = 56


def find_schedule(cluster: Cluster, name: str) -> ScheduledMapReduceJob:
    """`name` may be written as kubectl prints it, such as `smrj/nightly`."""
    name = name.rpartition("/")[2]
    if not name or (found := cluster.get(SCHEDULE, name)) is None:
        raise KubereduceError(f"there is no schedule {name} in the namespace {cluster.namespace}")
    with _about(name):
        return msgspec.convert(found, ScheduledMapReduceJob)


def times_of(schedule: ScheduledMapReduceJob, first: date | None, last: date | None, now: float) -> list[datetime]:
    """Now, or the scheduled times from `first` to `last` that have come. A date stands for its whole day."""
    with _about(schedule.metadata.name):
        zone = zone_of(schedule.spec)
        if first is None:
            return [datetime.fromtimestamp(int(now), zone)]
        end = now if last is None else min(now, _second(last, zone, ending=True))
        following = times_beyond(schedule.spec, _second(first, zone, ending=False) - 1)
        times = list(islice(takewhile(lambda each: each.timestamp() <= end, following), MOST_RUNS + 1))
    span = f"from {first.isoformat()} to {datetime.fromtimestamp(int(end), zone).isoformat()}"
    if not times:
        raise UsageError(f"the schedule {schedule.spec.schedule!r} has no time {span}")
    if len(times) > MOST_RUNS:
        raise UsageError(f"the schedule has more than {MOST_RUNS:,} times {span}: backfill them in parts")
    return times


def run_for(schedule: ScheduledMapReduceJob, scheduled: datetime) -> Object:
    """Its name is its own, so that it neither meets an earlier run for that time nor stands in for the operator's."""
    run = build_run(schedule, scheduled)
    stem = f"{schedule.metadata.name}-{scheduled:%Y%m%d-%H%M}"
    run["metadata"]["name"] = f"{shorten(stem, _STEM_CHARACTERS)}-{os.urandom(3).hex()}"
    run["metadata"]["namespace"] = schedule.metadata.namespace
    return run


def runs_in_the_way(cluster: Cluster, schedule: ScheduledMapReduceJob) -> list[MapReduceJob]:
    """Those that a new run may not overlap. Even under Replace they are to be waited for, and not deleted."""
    if schedule.spec.concurrency_policy == "Allow":
        return []
    active = find_schedule(cluster, schedule.metadata.name).status.active
    runs = [decode_job(found) for name in active if (found := cluster.get(JOB, name))]
    return [run for run in runs if not run.status.finished]


def _second(moment: date, zone: tzinfo, ending: bool) -> int:
    if isinstance(moment, datetime):
        return int(moment.replace(tzinfo=moment.tzinfo or zone).timestamp())
    midnight = int(datetime.combine(moment + timedelta(days=ending), time(), zone).timestamp())
    return midnight - 1 if ending else midnight


@contextmanager
def _about(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, OverflowError) as error:
        raise KubereduceError(f"cannot run the schedule {name}: {error}") from None
