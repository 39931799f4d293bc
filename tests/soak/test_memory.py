"""The kernel, and not the engine's own watch, holds a worker to its memory limit."""

import time

from tests.e2e.harness import ROOT

PROGRAM = ROOT / "benchmarks/jobs/memory_jobs.py"
LIMIT = "300Mi"


def test_a_hot_key_of_a_gigabyte_passes_through_small_pods(sandbox, scaled):
    """The program checks its own answer. With one attempt, a single out-of-memory kill would fail the job."""
    megabytes, began = scaled(1000), time.monotonic()
    small = {"parallelism": 2, "resources": {"limits": {"memory": LIMIT}}}
    job = sandbox.submit(
        PROGRAM.read_text(),
        params={"name": "hot-key", "scale": megabytes / 3000},
        input=None,
        output=None,
        storage={"scratchPath": sandbox.bucket.url("scratch/")},
        map=small,
        reduce=small,
        maxAttempts=1,
    )

    status = job.wait_succeeded()
    print(f"\n{megabytes} MB under one key, in pods of {LIMIT}: {time.monotonic() - began:.0f} s")
    assert (status["result"], status.get("failures")) == ("right", None)
    workers = job.pods_seen("map") + job.pods_seen("reduce")
    assert {pod["spec"]["containers"][0]["resources"]["limits"]["memory"] for pod in workers} == {LIMIT}
    assert not {"OutOfMemory", "WorkerLost"} & {event["reason"] for event in job.events()}
