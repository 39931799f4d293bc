"""The benchmarks that run on the test cluster."""

from functools import partial

from benchmarks import data
from benchmarks.cluster import ROLLUP, Testbed
from benchmarks.model import OURS, Row

LOCAL, ONE_ROUND = f"{OURS}, local runner", f"{OURS}, one round"
ONE_JOB, TWO_JOBS, RETRY = "An empty Kubernetes Job", "Two empty Kubernetes Jobs", "A Kubernetes Job's retry"
SCALED_JOB = "A Kubernetes Job"

bed = Testbed()
row = partial(Row, group="cluster", setting=bed.opened)

ROWS = [
    row(
        "cluster-small",
        "Cluster: apply to Complete, word count of 1 KB",
        data.ONE_KILOBYTE,
        {OURS: bed.job, TWO_JOBS: partial(bed.empty_kubernetes_jobs, count=2), LOCAL: bed.local_job},
        [[TWO_JOBS]],
    ),
    row(
        "cluster-rounds",
        "Cluster: 10 rounds over 200 KB",
        data.resized(data.TEXT, 0.001),
        {OURS: partial(bed.job, rounds=10), ONE_ROUND: bed.job},
        [[ONE_ROUND]],
    ),
    row(
        "cluster-wordcount",
        "Cluster: word count, 200 MB",
        data.TEXT,
        {OURS: bed.job, LOCAL: bed.local_job},
        [[LOCAL]],
    ),
    row(
        "cluster-rollup",
        "Cluster: roll-up of 6M rows, Parquet",
        data.requests("parquet"),
        {OURS: partial(bed.job, program=ROLLUP), LOCAL: partial(bed.local_job, program=ROLLUP)},
        [[LOCAL]],
    ),
    row(
        "cluster-empty-round",
        "Cluster: one empty round of a running job",
        None,
        {OURS: bed.empty_round, ONE_JOB: bed.empty_kubernetes_jobs},
        [[ONE_JOB]],
    ),
    row(
        "cluster-restart",
        "Cluster: a killed worker's task starts again",
        None,
        {OURS: bed.task_restart, RETRY: bed.kubernetes_job_restart},
        [[RETRY]],
    ),
    *(
        row(
            f"cluster-{verb}-pods",
            f"Cluster: {verb} 200 pods, which a gate keeps from running",
            None,
            {
                OURS: partial(bed.many_pods, leaving=leaving),
                SCALED_JOB: partial(bed.many_kubernetes_job_pods, leaving=leaving),
            },
            [[SCALED_JOB]],
        )
        for verb, leaving in (("create", False), ("delete", True))
    ),
]
