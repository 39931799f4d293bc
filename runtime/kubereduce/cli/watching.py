"""Watches a job on the cluster until it ends, through outages of the API server."""

import time
from collections.abc import Iterator

import msgspec

from kubereduce.cli.cluster import Cluster, Unreachable
from kubereduce.errors import KubereduceError
from kubereduce.progress import Failure, Progress, Tally
from kubereduce.spec import JobStatus, MapReduceJob

_OUTAGE_SECONDS = 300
_SECONDS_FOR_A_FIRST_STATUS = 10


def watch(cluster: Cluster, job: MapReduceJob) -> Iterator[tuple[MapReduceJob, str]]:
    """The job as it changes, with what it is waiting for. The last one has finished."""
    started = answered = time.monotonic()
    remark = _remark(job.status, 0)
    yield job, remark
    while not job.status.finished:
        # Often at first, for a short job's sake, and then once a second.
        time.sleep(min(1, 0.1 + (time.monotonic() - started) / 60))
        try:
            found = cluster.job(job.metadata.name)
        except Unreachable as error:
            if time.monotonic() - answered > _OUTAGE_SECONDS:
                raise
            remark = f"{error}; still trying"
        else:
            if found is None or found["metadata"]["uid"] != job.metadata.uid:
                raise Deleted(f"the job {job.metadata.name} was deleted")
            job, answered = msgspec.convert(found, MapReduceJob), time.monotonic()
            remark = _remark(job.status, answered - started)
        yield job, remark


class Deleted(KubereduceError):
    """The job is gone, or another has taken its name."""


def progress_of(status: JobStatus) -> Progress:
    def tally(counts: object) -> Tally:
        return msgspec.convert(counts, Tally, from_attributes=True) if counts else Tally()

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
    )


def _remark(status: JobStatus, seconds: float) -> str:
    if status.phase is None and seconds > _SECONDS_FOR_A_FIRST_STATUS:
        return "No operator has taken up the job: is the chart installed, and does it watch this namespace?"
    return status.message if status.waiting or status.phase in ("Pending", "Suspended") else ""
