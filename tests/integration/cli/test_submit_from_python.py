"""`kr.submit` and its handle, against a scripted API server. tests/e2e/test_examples.py has them on a real one."""

import gc
import inspect
import threading
from datetime import date
from decimal import Decimal

import pytest

import kubereduce as kr
from kubereduce.cli import commands
from tests.support.api_server import ABSENT, CORE, JOBS, created, job, posted

MANIFEST = """
apiVersion: kubereduce.dev/v1alpha1
kind: MapReduceJob
metadata: {name: count}
spec: {program: {builtin: grep}, output: {path: "s3://b/out"}, maxAttempts: 9, speculation: false}
"""


def submitted(server, *later):
    """A job that is then seen in these states, by a watch."""
    events = [(200, {"type": "MODIFIED", "object": each}) for each in later]
    server.answers = {f"POST {JOBS}": [(201, job())], f"GET {JOBS}": events}
    return kr.submit("grep", "s3://b/in", "s3://b/out", name="count")


def test_it_takes_every_flag_that_is_not_about_printing():
    renamed = {"filename": "manifest", "file": "files"}
    streaming = set(inspect.signature(kr.Streaming).parameters)
    flags = {renamed.get(flag.name, flag.name) for flag in commands.ROOT.commands["submit"].params} - streaming
    assert set(inspect.signature(kr.submit).parameters) == flags - {"quiet", "detach", "dry_run"}
    with pytest.raises(TypeError, match="max_atempts"):
        kr.submit("grep", max_atempts=1)


def test_python_values_become_the_resources(server, folder):
    server.answers = {f"POST {JOBS}": [created()]}
    folder.write("daily.py", "def main(job, day): pass")
    keywords = {"memory": 2**30, "task_timeout": 1.5, "options": {"types": {"a": float, "b": Decimal}}}
    keywords["reuse"] = "s3://b/kept"
    handle = kr.submit(folder.path / "daily.py", iter(["s3://b/in"]), params={"day": date(2025, 1, 2)}, **keywords)
    (sent,) = posted(server)
    spec = sent["spec"]
    assert (handle.name[:6], handle.namespace) == ("daily-", "team")
    assert (spec["params"], spec["taskTimeoutSeconds"], spec["reuse"]) == ({"day": "2025-01-02"}, 2, "s3://b/kept")
    assert spec["input"] == {"paths": ["s3://b/in"], "options": {"types": {"a": "float", "b": "decimal"}}}
    assert spec["map"]["resources"]["limits"] == {"memory": "1Gi"}


def test_a_keyword_overrides_a_manifest_even_with_its_default(server, folder):
    server.answers = {f"POST {JOBS}": [created()]}
    folder.write("job.yaml", MANIFEST)
    spec = kr.submit(manifest=folder.path / "job.yaml", max_attempts=4, image=None).resource.spec
    assert (spec.max_attempts, spec.speculation) == (4, False)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"program": None}, "no program"),
        ({"program": lambda job: None}, "put it in a .py file"),
        ({"params": {"model": object()}}, "cannot send params to the cluster: object is not JSON data"),
        ({"workers": "many"}, "map.parallelism"),
        ({"ca_bundle": "absent.pem"}, "cannot send ca_bundle"),
    ],
)
def test_a_mistake_is_refused_before_the_cluster_is_asked(server, keywords, message):
    with pytest.raises(kr.UsageError, match=message):
        kr.submit(**{"program": "grep", "input": "s3://b/in"} | keywords)
    assert server.asked == []


def test_a_result_outlives_the_job(server):
    handle, phases = submitted(server, job(phase="Mapping"), job(phase="Succeeded", result=42, counters={"n": 1})), []
    assert handle.wait(watch=lambda progress: phases.append(progress.phase)).counters == {"n": 1}
    assert list(dict.fromkeys(phases)) == ["Pending", "Mapping", "Succeeded"]
    server.answers = {}
    assert (handle.result(), handle.status().phase, handle.cancel()) == (42, "Succeeded", False)


def test_a_failure_is_raised_with_the_programs_traceback(server):
    error = {"reason": "Exception", "message": "ValueError: no", "traceback": "File job.py"}
    handle = submitted(server, job(phase="Failed", error=error))
    for call in (handle.wait, handle.result):
        with pytest.raises(kr.JobFailed, match=r"ValueError: no\nFile job\.py"):
            call()


def test_a_timeout_leaves_the_job_unless_it_ends_a_with_block(server):
    handle = submitted(server, job(phase="Mapping"))
    looks = [(200, job(phase="Mapping"))] * 3  # One for each time-out, and one to cancel.
    server.answers |= {f"GET {JOBS}/count": [*looks, ABSENT], f"DELETE {JOBS}/count": [(200, {})]}
    with pytest.raises(TimeoutError), handle:
        with pytest.raises(TimeoutError, match="goes on"):
            handle.wait(timeout=0)
        assert f"DELETE {JOBS}/count" not in dict(server.asked)
        handle.result(timeout=0)
    assert dict(server.asked)[f"DELETE {JOBS}/count"]["preconditions"]["uid"] == "u1"
    assert handle.cancel()
    with pytest.raises(kr.KubereduceError, match="the job count was deleted"):
        handle.status()


def test_a_timeout_is_not_raised_for_a_job_that_has_ended_since_it_was_last_seen(server):
    handle = submitted(server, job(phase="Mapping"))
    server.answers[f"GET {JOBS}/count"] = [(200, job(phase="Succeeded", result=42))]
    assert handle.result(timeout=0) == 42

    handle = submitted(server, job(phase="Mapping"))
    server.answers[f"GET {JOBS}/count"] = [ABSENT]
    with pytest.raises(kr.KubereduceError, match="the job count was deleted"):
        handle.wait(timeout=0)


def test_a_job_is_found_by_name_and_its_connection_goes_with_the_handle(server):
    server.answers = {
        f"GET {JOBS}/count": [(200, job(phase="Mapping"))],
        f"GET {CORE}/pods": [(200, {"metadata": {}, "items": [{"metadata": {"name": "a"}}]})],
        f"GET {CORE}/pods/a/log": [(200, "2027-01-01T00:00:01Z one\n")],
    }
    assert kr.SubmittedJob.find("count").logs() == "a | one\n"
    gc.collect()
    for thread in threading.enumerate():
        if thread.name == "kubernetes":
            thread.join()
