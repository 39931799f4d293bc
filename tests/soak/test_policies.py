"""Jobs under the policies of a shared cluster. These wait for the kubelet's measurements, or install the chart anew."""

import pytest

from tests.e2e.harness import wait_for
from tests.e2e.harness.bucket import CREDENTIALS
from tests.e2e.harness.kube import condition_of
from tests.e2e.harness.words import GATED_WORDCOUNT, assert_counts, put_text

pytestmark = pytest.mark.timeout(900)


def apply_quota(sandbox, hard):
    sandbox.kube.create({"kind": "ResourceQuota", "metadata": {"name": "team"}, "spec": {"hard": hard}})
    wait_for(lambda: sandbox.kube.get("ResourceQuota", "team").get("status", {}).get("used"), "the quota to count")


def test_a_task_whose_spills_pass_its_disk_limit_fails_the_job_with_that_limit(sandbox):
    sandbox.bucket.put("in/a.txt", "line\n")
    program = """
        import os

        def mapper(path, line):
            for number in range(2000):
                yield number, os.urandom(50_000)
            hold("spilled")

        def reducer(number, values):
            yield number, len(list(values))
    """
    small = {"resources": {"limits": {"memory": "300Mi", "ephemeral-storage": "20Mi"}}}
    job = sandbox.submit(program, map=small, maxAttempts=2, speculation=False)

    error = job.wait_failed()["error"]

    assert error["attempt"] == len(sandbox.gate("spilled").arrivals()) == 2
    assert "20Mi" in error["message"] and "a.txt" in error["message"]


def test_a_job_that_its_quota_or_the_nodes_could_never_hold_ends_with_the_numbers(sandbox):
    put_text(sandbox.bucket, files=1)
    apply_quota(sandbox, {"requests.cpu": "2"})
    cases = {
        "quota": ({"cpu": 2}, "allows requests.cpu=2 in all, and the pod needs 2 beside its coordinator's 0.1"),
        "nodes": ({"memory": "9Ti"}, "memory=9Ti, which no node that it may use has in all"),
    }
    jobs = {
        name: sandbox.submit({"builtin": "wordcount"}, name, map={"resources": {"requests": requests}})
        for name, (requests, _) in cases.items()
    }
    for name, (_, numbers) in cases.items():
        jobs[name].wait_status(lambda status, numbers=numbers: numbers in status["message"], "the numbers")
        jobs[name].edit(pendingTimeoutSeconds=1)
    for name, (_, numbers) in cases.items():
        error = jobs[name].wait_failed()["error"]
        assert error["reason"] == "PendingTimeout" and numbers in error["message"]


def test_default_jobs_run_under_a_quota_on_limits_and_a_limit_range_and_leave_nothing(sandbox, operator):
    operator.install(jobResources={}, namespaces=[sandbox.namespace], cleanup={"afterSeconds": 0})
    expected = put_text(sandbox.bucket, files=1)
    apply_quota(sandbox, {"limits.cpu": "2"})
    wrong = dict.fromkeys(CREDENTIALS, "not-for-this-bucket")
    sandbox.kube.create({"kind": "Secret", "metadata": {"name": "wrong"}, "stringData": wrong})
    own = [sandbox.storage | {"name": sandbox.bucket.name}]
    finished = sandbox.submit({"builtin": "wordcount"}, "finished", storage={"secretName": "wrong"}, buckets=own)
    finished.wait_succeeded()
    finished.wait_no_pods()

    sandbox.kube.delete("ResourceQuota", "team")
    limits = {"type": "Container", "default": {"cpu": "500m"}, "max": {"cpu": "1", "memory": "512Mi"}}
    sandbox.kube.create({"kind": "LimitRange", "metadata": {"name": "team"}, "spec": {"limits": [limits]}})
    sandbox.gate("map").open()
    running = sandbox.submit(GATED_WORDCOUNT, "running")
    sandbox.gate("reduce").wait()
    assert sandbox.bucket.keys("out/running/") and "journal" in running.scratch()

    finished.edit(ttlSecondsAfterFinished=0)
    wait_for(lambda: not finished.scratch(), "the expired job's clean-up")
    assert "journal" in running.scratch()
    operator.stop()
    running.delete()
    assert running.get() is None
    operator.start()

    wait_for(lambda: sum(bool(condition_of(job, "Complete")) for job in sandbox.kube.list("Job")) == 2, "both")
    assert sandbox.bucket.keys("_kubereduce/") + sandbox.bucket.keys("out/running/") == []
    assert_counts(finished.output(), expected)
