"""Prometheus metrics. No label takes a user's text, so the number of series is fixed."""

from prometheus_client import Counter, Gauge, Histogram

LEADER = Gauge("kubereduce_leader", "Whether this replica holds the lease")
JOBS = Gauge("kubereduce_jobs", "Jobs, by phase", ["phase"])
JOBS_WAITING = Gauge("kubereduce_jobs_waiting", "Jobs that cannot progress for want of a pod")
JOBS_FINISHED = Counter("kubereduce_jobs_finished", "Jobs that have finished, by phase", ["phase"])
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


def count_request(method: str, code: int) -> None:
    API_REQUESTS.labels(method, code).inc()
