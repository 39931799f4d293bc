"""Prometheus metrics. No label names a job, so the number of series grows only with that of namespaces."""

from prometheus_client import Counter, Gauge, Histogram

from kubereduce.spec import JobStatus
from kubereduce.spec.status import UsageStatus

LEADER = Gauge("kubereduce_leader", "Whether this replica holds the lease")
JOBS = Gauge("kubereduce_jobs", "Jobs, by phase", ["phase"])
JOBS_WAITING = Gauge("kubereduce_jobs_waiting", "Jobs that cannot progress for want of a pod")
JOBS_FINISHED = Counter("kubereduce_jobs_finished", "Jobs that have finished", ["namespace", "phase"])
JOB_SECONDS = Histogram(
    "kubereduce_job_duration_seconds",
    "The time from a job's start to its end",
    buckets=(5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600),
)
PODS_CREATED = Counter("kubereduce_pods_created", "Pods created, by role", ["role"])
WORKERS_LOST = Counter("kubereduce_workers_lost", "Workers that ended before their job, by cause", ["cause"])
QUEUE_DEPTH = Gauge("kubereduce_queue_depth", "Resources that are waiting to be reconciled")
RECONCILE_SECONDS = Histogram("kubereduce_reconcile_duration_seconds", "The time of one pass, by kind", ["kind"])
RECONCILE_ERRORS = Counter("kubereduce_reconcile_errors", "Passes that failed and will be repeated, by kind", ["kind"])
API_REQUESTS = Counter("kubereduce_api_requests", "Requests, watches aside; code 0 is no answer", ["method", "code"])
CLEANUPS_OVERDUE = Gauge("kubereduce_cleanups_overdue", "Jobs whose clean-up cannot be arranged")
USAGE = {
    "cpu_seconds": Counter("kubereduce_cpu_seconds", "CPU time of jobs", ["namespace"]),
    "requests": Counter("kubereduce_store_requests", "Jobs' requests to S3", ["namespace"]),
    "throttled": Counter("kubereduce_store_throttled_requests", "Those answered by asking for fewer", ["namespace"]),
    "bytes_read": Counter("kubereduce_store_read_bytes", "What jobs have read from S3", ["namespace"]),
    "bytes_written": Counter("kubereduce_store_written_bytes", "What jobs have written to S3", ["namespace"]),
}


def count_status(namespace: str, stored: JobStatus, written: JobStatus) -> None:
    """Counts what a write has added to the stored status, so that a restarted operator counts nothing twice."""
    before, after = stored.usage or UsageStatus(), written.usage or UsageStatus()
    for field, counter in USAGE.items():
        counter.labels(namespace).inc(max(getattr(after, field) - getattr(before, field), 0))
    for phase in ("Succeeded", "Failed"):  # A series must begin at 0, or Prometheus misses its first rise.
        JOBS_FINISHED.labels(namespace, phase).inc(written.phase == phase and not stored.finished)
    if written.finished and not stored.finished and written.start_time and written.completion_time:
        JOB_SECONDS.observe((written.completion_time - written.start_time).total_seconds())


def count_request(method: str, code: int) -> None:
    API_REQUESTS.labels(method, code).inc()
