"""Jobs whose pods cannot start, or must wait for room."""

from tests.e2e.harness import wait_for
from tests.e2e.harness.kube import name_of
from tests.support.stepped_job import SteppedJob, reasons


def waiting_for(job, reason):
    return job.wait_status(lambda status: status.get("waiting", {}).get("reason") == reason, reason)


def test_a_pod_that_cannot_start_shows_why_and_then_fails_the_job(sandbox):
    sandbox.bucket.put("in/a.txt", "word\n")
    privileged = {"containers": [{"securityContext": {"allowPrivilegeEscalation": True}}]}
    cases = {
        "image": ({"image": "localhost/absent:1"}, "ImagePullBackOff", "localhost/absent:1"),
        "secret": ({"storage": {"secretName": "absent-keys"}}, "CreateContainerConfigError", "absent-keys"),
        "files": ({"files": "absent-files"}, "FailedMount", "absent-files"),
        "nodes": ({"map": {"template": {"spec": {"nodeSelector": {"no": "such"}}}}}, "Unschedulable", "selector"),
        "huge": ({"coordinator": {"resources": {"requests": {"cpu": 999}}}}, "Unschedulable", "cpu=999"),
        "admission": ({"template": {"spec": privileged}}, "PodRefused", "violates PodSecurity"),
        "typo": ({"template": {"spec": {"tolerations": [{"kee": "spot"}]}}}, "PodRefused", "kee"),
        "store": ({"storage": {"endpoint": "http://localhost:1"}}, "StoreUnreachable", "cannot be reached"),
    }
    jobs = {name: sandbox.submit({"builtin": "wordcount"}, name, **spec) for name, (spec, _, _) in cases.items()}

    for name, (_, reason, cause) in cases.items():
        assert cause in waiting_for(jobs[name], reason)["message"]
        wait_for(lambda name=name, reason=reason: reason in reasons(jobs[name]), f"a {reason} event")
        jobs[name].edit(pendingTimeoutSeconds=1)
    for name, (_, reason, cause) in cases.items():
        error = jobs[name].wait_failed()["error"]
        assert error["reason"] == "PendingTimeout"
        assert reason in error["message"] and cause in error["message"]
        jobs[name].wait_no_pods()
    assert "PendingTimeout" in sandbox.kubectl("get", "mrj", "image").stdout


def test_a_scheduling_gate_holds_a_job_without_a_limit(sandbox):
    steps = SteppedJob(sandbox, "a").open()
    gated = {"template": {"spec": {"schedulingGates": [{"name": "example.com/queue"}]}}}
    job = steps.submit(coordinator=gated, pendingTimeoutSeconds=1, maxAttempts=1)
    assert "since" not in waiting_for(job, "SchedulingGated")["waiting"]

    # A later job with a longer limit runs out of time, so the first would have.
    sandbox.submit({"builtin": "wordcount"}, "clock", image="localhost/absent:1", pendingTimeoutSeconds=2).wait_failed()
    job.edit(pendingTimeoutSeconds=900)
    sandbox.kube.patch("Pod", name_of(job.pods("coordinator")[0]), {"spec": {"schedulingGates": None}})
    steps.assert_right(job)


def test_two_jobs_finish_within_a_quota_of_two_pods(sandbox):
    sandbox.kube.create({"kind": "ResourceQuota", "metadata": {"name": "pods"}, "spec": {"hard": {"pods": "2"}}})
    wait_for(lambda: sandbox.kube.get("ResourceQuota", "pods").get("status", {}).get("used"), "the quota to count")
    steps = SteppedJob(sandbox, "abc").open()
    # Gated until both exist, so that the two coordinators are sure to fill the quota.
    gated = {"template": {"spec": {"schedulingGates": [{"name": "example.com/start"}]}}}
    older, younger = jobs = [steps.submit(name, coordinator=gated, maxAttempts=1) for name in ("first", "second")]
    wait_for(lambda: len(sandbox.kube.list("Pod")) == 2, "both coordinators")

    def release_pods_and_check():
        for pod in sandbox.kube.list("Pod"):
            if pod["spec"].get("schedulingGates") and "deletionTimestamp" not in pod["metadata"]:
                sandbox.kube.patch("Pod", name_of(pod), {"spec": {"schedulingGates": None}})
        return all("completionTime" in job.status() for job in jobs)

    wait_for(release_pods_and_check, "both to finish")
    steps.assert_right(older)
    steps.assert_right(younger)
    assert "QuotaExceeded" in reasons(older)
    assert "Yielded" in reasons(younger) - reasons(older)
