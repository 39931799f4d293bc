"""Jobs that take over what earlier jobs have kept."""

import json
from datetime import UTC, datetime, timedelta

from tests.e2e.harness import wait_for

PROGRAM = """
    import kubereduce as kr

    def mapper(path, line):
        kr.count("lines")
        for word in line.split():
            yield word, path[-5]

    def reducer(word, days):
        yield word, "".join(days)
"""


def tasks_of(job):
    """By role: how many were reused, and how many ran."""
    history = json.loads(job.sandbox.bucket.get(f"_kubereduce/{job.uid}/history.json"))
    return {stage["role"]: (stage["reused"], stage["tasks"] - stage["reused"]) for stage in history["stages"]}


def test_a_failed_job_is_fixed_and_applied_again_and_then_a_schedule_adds_a_day(sandbox):
    bucket, kube = sandbox.bucket, sandbox.kube
    for day in range(6):
        bucket.put(f"in/{day}.txt", "mill river\n" if day % 2 else "mill\n")
    spec = {"reuse": bucket.url("kept/"), "maxAttempts": 1, "map": {"parallelism": 1}, "reduce": {"parallelism": 1}}

    broken = sandbox.submit(PROGRAM.replace('"".join(days)', "1 / 0"), **spec)
    assert "ZeroDivisionError" in broken.wait_failed()["error"]["message"]
    broken.delete()
    wait_for(lambda: broken.get() is None, "the failed job to go")
    fixed = sandbox.submit(PROGRAM, **spec)
    assert fixed.wait_succeeded()["counters"] == {"lines": 6}
    assert fixed.output() == [("mill", "012345"), ("river", "135")]
    assert tasks_of(fixed) == {"map": (2, 0), "reduce": (0, 1)}

    bucket.put("in/6.txt", "river wheel\n")
    due = datetime.now(UTC).replace(second=0, microsecond=0) - timedelta(hours=1)
    template = sandbox.manifest(PROGRAM, output={"path": bucket.url("out/{scheduledTime:%Y-%m-%d}/")}, **spec)["spec"]
    schedule = {"schedule": f"{due.minute} {due.hour} * * *", "jobTemplate": {"spec": template}}
    kube.create({"kind": "ScheduledMapReduceJob", "metadata": {"name": "daily"}, "spec": schedule})
    wait_for(lambda: kube.get("ScheduledMapReduceJob", "daily").get("status"), "a status")
    last_week = {"status": {"lastScheduleTime": (due - timedelta(days=7)).isoformat()}}
    kube.request("PATCH", kube.path("ScheduledMapReduceJob", "daily", "status"), last_week)
    nightly = sandbox.job(f"daily-{int(due.timestamp()) // 60}")
    assert nightly.wait_succeeded()["counters"] == {"lines": 7}
    assert nightly.output() == [("mill", "012345"), ("river", "1356"), ("wheel", "6")]
    assert tasks_of(nightly) == {"map": (2, 1), "reduce": (0, 1)}
