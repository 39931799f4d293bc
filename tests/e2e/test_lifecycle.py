"""Suspension, scaling, deadlines, TTL, pod templates and schedules."""

from datetime import UTC, datetime, timedelta

from tests.e2e.harness import wait_for
from tests.e2e.harness.kube import condition_of
from tests.support.stepped_job import SteppedJob, names


def test_suspend_frees_every_pod_and_parallelism_changes_mid_run(sandbox):
    steps = SteppedJob(sandbox, "abcd").open("a")
    job = steps.submit(map={"parallelism": 1}, maxAttempts=1, speculation=False)
    steps.gates["b"].wait()
    steps.wait_journalled(job, 1)

    job.edit(suspend=True)
    assert "startTime" not in job.wait_phase("Suspended")
    assert condition_of(job.get(), "Suspended")
    job.wait_no_pods()

    job.edit(suspend=False)
    steps.gates["b"].wait(2)
    assert not condition_of(job.get(), "Suspended")
    job.edit(map={"parallelism": 8})
    assert len({steps.gates[gate].wait(runs).pod for gate, runs in [("b", 2), ("c", 1), ("d", 1)]}) == 3
    assert len(job.pods("map")) == 3, "there are only three tasks"

    job.edit(map={"parallelism": 1})
    wait_for(lambda: len(job.pods("map")) == 1, "two map pods to go")
    steps.open()
    steps.assert_right(job)
    assert steps.runs("a") == 1


def test_the_deadline_fails_a_job_and_ttl_deletes_the_resource_but_not_the_output(sandbox):
    sandbox.bucket.put("in/a.txt", "to be or not to be")
    late = sandbox.submit("def main(job): print('waiting', flush=True), hold('never')", "late")
    brief = sandbox.submit({"builtin": "wordcount"}, "brief")

    coordinator = sandbox.gate("never").wait().pod
    late.edit(activeDeadlineSeconds=1)
    assert late.wait_failed()["error"]["reason"] == "DeadlineExceeded"
    late.wait_no_pods()
    assert (sandbox.bucket.keys("out/late/"), late.scratch() & {"data", "journal"}) == ([], set())
    assert b"waiting" in sandbox.bucket.get(f"_kubereduce/{late.uid}/logs/{coordinator}.log")

    brief.wait_succeeded()
    assert [len(brief.pods_seen(role)) for role in ("map", "reduce")] == [1, 0], "one pod runs both tasks"
    brief.edit(ttlSecondsAfterFinished=3600)
    sandbox.kubectl("wait", "mrj/brief", "--for=condition=Finished", "--timeout=200s")  # It needs observedGeneration.
    brief.edit(ttlSecondsAfterFinished=1)
    wait_for(lambda: brief.get() is None, "the TTL")
    assert dict(brief.output()) == {"to": 2, "be": 2, "or": 1, "not": 1}


def test_a_long_name_dollar_signs_numeric_resources_templates_and_a_sidecar_that_never_exits(cluster, sandbox):
    sandbox.bucket.put("in/a.txt", "line\n")
    sandbox.config_map("greeting", {"text": "hello"})
    program = """
        import os

        def where():
            return [os.environ["TEAM"], os.environ["PYTHONHASHSEED"], open("/greeting/text").read()]

        def main(job, price: str):
            mapped = job.read().map(lambda path, line: [(None, where())]).collect()
            return {"code": "$$ $(HOME)", "param": price, "coordinator": where(), "map": mapped[0][1]}
    """
    main = {
        "env": [{"name": "TEAM", "value": "all"}, {"name": "PYTHONHASHSEED", "value": "random"}],
        "volumeMounts": [{"name": "greeting", "mountPath": "/greeting"}],
    }
    sidecar = {"name": "proxy", "image": cluster.access.image, "command": ["sleep", "inf"]}
    template = {
        "metadata": {"labels": {"team": "search"}},
        "spec": {
            "containers": [sidecar, main],
            "volumes": [{"name": "greeting", "configMap": {"name": "greeting"}}],
            "tolerations": [{"key": "spot", "operator": "Exists"}],
            "terminationGracePeriodSeconds": 1,
        },
    }
    for_map = {"spec": {"containers": [{"name": "main", "env": [{"name": "TEAM", "value": "map"}]}]}}
    job = sandbox.submit(
        program,
        "n" * 60 + "." + "n" * 39,
        params={"price": "$$5 $(KUBEREDUCE_POD)"},
        output=None,
        template=template,
        coordinator={"resources": {"requests": {"cpu": 0.25}}},
        map={"resources": {"requests": {"cpu": 0.1}, "limits": {"cpu": 1, "memory": 1 << 30}}, "template": for_map},
    )

    assert job.wait_succeeded()["result"] == {
        "code": "$$ $(HOME)",
        "param": "$$5 $(KUBEREDUCE_POD)",
        "coordinator": ["all", "0", "hello"],
        "map": ["map", "0", "hello"],
    }
    job.wait_no_pods()
    assert len(job.pods_seen()) == 2
    for pod in job.pods_seen():
        assert pod["metadata"]["labels"]["team"] == "search"
        assert {"key": "spot", "operator": "Exists"} in pod["spec"]["tolerations"]
        assert [container["name"] for container in pod["spec"]["containers"]] == ["main", "proxy"]


def test_a_schedule_runs_its_last_missed_time_once_with_that_time_in_paths_and_params(sandbox):
    sandbox.bucket.put("in/a.txt", "line\n")
    program = """
        def main(job, day: str):
            job.read().map(lambda path, line: [(day, line)]).write()
    """
    due = datetime.now(UTC).replace(second=0, microsecond=0) - timedelta(hours=1)
    output = {"path": sandbox.bucket.url("out/{scheduledTime:%Y-%m-%d}/")}
    template = sandbox.manifest(program, params={"day": "{scheduledTime-1d:%Y-%m-%d}"}, output=output)["spec"]
    spec = {"schedule": f"{due.minute} {due.hour} * * *", "jobTemplate": {"spec": template}}
    sandbox.kube.create({"kind": "ScheduledMapReduceJob", "metadata": {"name": "daily"}, "spec": spec})

    def status():
        return sandbox.kube.get("ScheduledMapReduceJob", "daily").get("status", {})

    assert datetime.fromisoformat(wait_for(status, "a status")["nextScheduleTime"]) == due + timedelta(days=1)
    assert not sandbox.kube.list("MapReduceJob")

    # As if it had last run a week ago.
    last_week = {"status": {"lastScheduleTime": (due - timedelta(days=7)).isoformat()}}
    sandbox.kube.request("PATCH", sandbox.kube.path("ScheduledMapReduceJob", "daily", "status"), last_week)
    job = sandbox.job(f"daily-{int(due.timestamp()) // 60}")
    job.wait_succeeded()
    assert sandbox.bucket.pairs(f"out/{due:%Y-%m-%d}") == [(f"{due - timedelta(days=1):%Y-%m-%d}", "line")]
    assert names(sandbox.kube.list("MapReduceJob")) == [job.name]

    sandbox.kube.patch("ScheduledMapReduceJob", "daily", {"spec": {"successfulJobsHistoryLimit": 0}})
    wait_for(lambda: job.get() is None, "the history to be trimmed")
    assert datetime.fromisoformat(status()["lastScheduleTime"]) == due
    assert "lastSuccessfulTime" in status()
