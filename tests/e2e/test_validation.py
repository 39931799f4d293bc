"""What the API server refuses, and in which words. No pod runs here."""

import pytest

from tests.e2e.harness import ApiError

WORDCOUNT = {"builtin": "wordcount"}


def in_template(**spec):
    return {"template": {"spec": spec}}


INVALID = [
    ({"program": {}}, "set exactly one of inline, configMap"),
    ({"program": WORDCOUNT | {"module": "jobs.count"}}, "set exactly one of inline, configMap"),
    ({"program": {"streaming": {"mapper": "cat", "partitionFields": 2}}}, "lower partitionFields or raise keyFields"),
    ({"reduce": {"partitions": 0}}, "set reduce.partitions to 1 or more"),
    ({"laws": "ignore"}, "supported values"),
    ({"vectorize": "never"}, "supported values"),
    ({"input": {"paths": ["books/"]}}, "write each of paths as s3://bucket/key"),
    ({"input": {"paths": []}}, "spec.input.paths"),
    ({"input": {"splitSize": "lots"}}, "spec.input.splitSize"),
    ({"input": {"format": "xml"}}, "supported values"),
    ({"output": {"path": "/tmp/out"}}, "write path as s3://bucket/folder/"),
    ({"output": {"format": "parquet.gz"}}, "set format to jsonl, text, csv, parquet or files"),
    ({"output": {"append": True, "replacePartitions": True}}, "choose one of overwrite, append and replacePartitions"),
    ({"storage": {"endpoint": "minio:9000"}}, "write endpoint as http://host:port"),
    ({"storage": {"endpoint": "http://user:secret@minio"}}, "put credentials in the Secret"),
    ({"buckets": [{"name": "a"}, {"name": "a"}]}, "name each of buckets once"),
    ({"buckets": [{"name": "a", "anonymous": True, "secretName": "s3"}]}, "an anonymous bucket takes neither"),
    ({"map": {"parallelism": 0}}, "spec.map.parallelism"),
    ({"map": {"paralelism": 2}}, "unknown field"),
    ({"map": {"resources": {"limits": {"memory": "1GB"}}}}, "spec.map.resources.limits.memory"),
    ({"locality": {"rules": [{"prefix": "books/", "nodeSelector": {"zone": "a"}}]}}, "start each rule's prefix"),
    ({"template": {"metadata": {"labels": {"kubereduce.dev/role": "map"}}}}, "kubereduce sets them"),
    (in_template(hostNetwork=True), "hostNetwork"),
    (in_template(automountServiceAccountToken=True), "automountServiceAccountToken"),
    (in_template(containers=[{"name": "worker", "env": []}]), "name it main"),
    (in_template(containers=[{"image": "other"}]), "set the main container's image in spec.image"),
    (in_template(containers=[{"command": ["sh"]}]), "remove command"),
]

FORBIDDEN_EDITS = [
    {"program": {"builtin": "grep"}},
    {"params": {"nested": {"k": 2}}},
    {"params": None},
    {"image": "added"},
    {"output": None},
    {"maxAttempts": 9},
    {"map": {"resources": {"requests": {"cpu": 2}}}},
    {"reduce": {"partitions": 3}},
    in_template(tolerations=[{"key": "other"}]),
]


def test_an_invalid_job_is_refused_in_words_that_say_what_to_change(sandbox):
    for changes, advice in INVALID:
        with pytest.raises(ApiError) as refusal:
            sandbox.kube.create(sandbox.manifest(**{"program": WORDCOUNT} | changes), dry_run=True)
        assert advice in str(refusal.value)


def test_only_the_mutable_fields_can_be_edited(sandbox):
    resources = {"resources": {"requests": {"cpu": 0.5}}}
    spec = {"params": {"nested": {"k": 1}}, "map": resources, **in_template(tolerations=[{"key": "spot"}])}
    job = sandbox.submit(WORDCOUNT, suspend=True, vectorize=False, **spec)
    job.wait_phase("Suspended")
    for edit in FORBIDDEN_EDITS:
        with pytest.raises(ApiError, match=rf"spec\.{next(iter(edit))}.*cannot be changed: delete the job"):
            job.edit(**edit)

    job.edit(map={"parallelism": 9}, reduce={"parallelism": 9}, activeDeadlineSeconds=9, ttlSecondsAfterFinished=9)
    job.edit(pendingTimeoutSeconds=9, activeDeadlineSeconds=None)
    job.wait_status(lambda status: status["observedGeneration"] == 3, "both edits to be observed")
    assert not job.pods_seen()


def test_a_schedule_must_be_cron(sandbox):
    def create(schedule):
        spec = {"schedule": schedule, "jobTemplate": {"spec": sandbox.manifest(WORDCOUNT)["spec"]}}
        sandbox.kube.create({"kind": "ScheduledMapReduceJob", "metadata": {"name": "s"}, "spec": spec}, dry_run=True)

    for schedule in ("@daily", "*/15 0-6,22 ? Jan-MAR mon-fri", "0 0 31 12 7"):
        create(schedule)
    for schedule in ("daily", "* * * *", "60 * * * *", "0 24 * * *", "TZ=UTC 0 0 * * *", "*/0 * * * *"):
        with pytest.raises(ApiError, match="write schedule as five cron fields"):
            create(schedule)


def test_kubectl_explains_the_fields(sandbox):
    explained = " ".join(sandbox.kubectl("explain", "mrj.spec.map").stdout.split())
    assert "memoryCeiling" in explained
    assert "pods are replaced by ones with twice the memory" in explained
