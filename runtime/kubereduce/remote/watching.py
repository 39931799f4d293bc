"""Watches a job on the cluster until it ends, through outages of the API server."""

import time
from collections.abc import Iterator

import msgspec

from kubereduce.base.errors import KubereduceError
from kubereduce.base.progress import Failure, Progress, Tally, Traffic
from kubereduce.kube import JOB
from kubereduce.remote.cluster import Cluster, Unreachable, decode_job
from kubereduce.spec import JobStatus, MapReduceJob
from kubereduce.spec.status import TaskCounts

_OUTAGE_SECONDS = 300
_SECONDS_FOR_A_FIRST_STATUS = 10


class JobDeleted(KubereduceError):
    def __str__(self) -> str:
        return f"the job {self.args[0]} was deleted"


def current(cluster: Cluster, job: MapReduceJob) -> MapReduceJob:
    found = cluster.get(JOB, job.metadata.name)
    if found is None or found["metadata"]["uid"] != job.metadata.uid:
        raise JobDeleted(job.metadata.name)
    return decode_job(found)


def watch(cluster: Cluster, job: MapReduceJob) -> Iterator[tuple[MapReduceJob, str]]:
    """The job and what it is waiting for, at each change and at least once a second. The last one has finished."""
    started = answered = time.monotonic()
    yield job, _remark(job.status, 0)
    while not job.status.finished:
        try:
            for job in _next_second(cluster, job):  # noqa: B020
                answered = time.monotonic()
                yield job, _remark(job.status, answered - started)
                if job.status.finished:
                    return
        except Unreachable as error:
            if time.monotonic() - answered > _OUTAGE_SECONDS:
                raise
            yield job, f"{error}; still trying"
            time.sleep(1)


def _next_second(cluster: Cluster, job: MapReduceJob) -> Iterator[MapReduceJob]:
    """A watch rather than a poll, which would miss the end of a job that is deleted as soon as it finishes."""
    deleted = JobDeleted(job.metadata.name)
    for kind, changed in cluster.changes(job, seconds=1):
        if changed is None:
            time.sleep(1)
            changed = current(cluster, job)
        if changed.metadata.uid != job.metadata.uid:
            raise deleted
        yield (job := changed)
        if kind == "DELETED":
            raise deleted
    yield job


def progress_of(status: JobStatus) -> Progress:
    def tally(counts: TaskCounts | None) -> Tally:
        named = counts and msgspec.structs.replace(counts, step=counts.step or "")
        return msgspec.convert(named, Tally, from_attributes=True) if named else Tally()

    return Progress(
        phase="Pending" if status.phase is None or status.phase == "Suspended" else status.phase,
        round=status.round,
        map=tally(status.map),
        reduce=tally(status.reduce),
        counters=status.counters,
        warnings=status.warnings,
        failures=msgspec.convert(status.failures, list[Failure], from_attributes=True),
        error=msgspec.convert(status.error, Failure | None, from_attributes=True),
        result=status.result,
        traffic=msgspec.convert(status.usage or {}, Traffic, from_attributes=True),
    )


def _remark(status: JobStatus, seconds: float) -> str:
    if status.phase is None and seconds > _SECONDS_FOR_A_FIRST_STATUS:
        return "No operator has taken up the job: is the chart installed, and does it watch this namespace?"
    return status.message if status.waiting or status.phase in ("Pending", "Suspended") else ""
