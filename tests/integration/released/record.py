"""Records samples of all that the installed kubereduce stores. Run it once for a release, and never edit what it wrote.

python -m tests.integration.released.record tests/integration/released/samples/VERSION
"""

import sys
import tempfile
from pathlib import Path

import msgspec
import pytest
import yaml

import kubereduce as kr
from kubereduce.engine.recovery.journal import Concluded, DurableJournal, Won
from kubereduce.spec import MapReduceJob, ScheduledMapReduceJob, to_manifest
from tests.integration.released.job import coordinator, empty_bucket
from tests.support.minio import Bucket, minio_endpoint, use_test_credentials

PROGRAM = """\
import datetime as dt
from decimal import Decimal
from operator import add

import kubereduce as kr


def words(path, line):
    kr.count("lines")
    return [(word, 1) for word in line.split()]


def main(job, top):
    keys = [b"\\xff", Decimal("1.50"), dt.date(2024, 1, 31), dt.datetime(2024, 1, 31, 12)]
    keys += [("DE", dt.date(2024, 1, 31)), "plain"]
    job.pairs((key, number) for number, key in enumerate(keys)).write("typed")
    sales = job.read("s3://released/in/sales.csv", types={"units": "int"})
    sales.map(lambda path, row: [(None, row)]).write("sales", "csv")
    units = sales.map(lambda path, row: [(row["shop"], row["units"])]).reduce_by_key(add).cache()
    units.sort_by_key().write("units", "parquet")
    job.read().map(words).reduce_by_key(add).write("words", "text")
    job.pairs((number % 3, number * 100) for number in range(top)).reduce_by_key(add).write("sums")
    return {"units": dict(sorted(units.collect()))}
"""
INPUT = {
    "in/text.txt": "the mill and the river\nthe river and the sea\n" * 2,
    "in/sales.csv": "shop,units\n" + "north,1\nsouth,20\neast,300\n" * 4,
}
TRAINING = "outlook,wind,play\n" + "sunny,5,yes\nsunny,30,no\nrainy,5,no\nrainy,30,no\nsunny,8,yes\n" * 4
SPEC = {
    "program": {"inline": PROGRAM},
    "params": {"top": 4},
    "input": {"paths": ["s3://released/in/text.txt"], "format": "text", "splitSize": 64},
    "output": {"path": "s3://released/out", "format": "jsonl", "overwrite": True},
    "storage": {"secretName": "store", "region": "us-east-1"},
    "map": {"parallelism": 3, "resources": {"limits": {"cpu": "1", "memory": "1Gi"}}},
    "reduce": {"parallelism": 1, "partitions": 2},
    "locality": {"rules": [{"prefix": "s3://released/in/", "nodeSelector": {"rack": "a"}}]},
    "maxAttempts": 2,
    "activeDeadlineSeconds": 3600,
    "ttlSecondsAfterFinished": 60,
}
TIME = "2026-01-01T02:30:00Z"
FAILURE = {"reason": "Exception", "message": "ValueError", "task": "map task 0", "attempt": 1, "split": "0:0:64"}
JOB = {
    "metadata": {"name": "sample", "namespace": "team", "uid": "0123abcd-4567-4890-8123-456789abcdef", "generation": 2},
    "spec": SPEC | {"suspend": True},
    "status": {
        "phase": "Suspended",
        "message": "set spec.suspend to false to go on",
        "conditions": [
            {"type": "Suspended", "status": "True", "reason": "Suspended", "message": "", "lastTransitionTime": TIME}
        ],
        "observedGeneration": 2,
        "round": 7,
        "map": {"total": 2, "done": 2, "progress": "2/2"},
        "reduce": {"total": 2, "done": 1, "progress": "1/2"},
        "counters": {"lines": 4},
        "failures": [FAILURE],
        "locality": {"ruledBytes": 200, "localBytes": 100, "percent": 50},
        "resolved": {"image": "kubereduce:0.1.0", "storage": {"scratchPath": "s3://released/_kubereduce"}},
        "pods": {"incarnation": 1, "workers": 4, "tasksDone": 20, "memory": {"map": 2147483648}},
    },
}
SCHEDULE = {
    "metadata": {"name": "nightly", "namespace": "team"},
    "spec": {
        "schedule": "30 2 * * *",
        "timeZone": "Europe/Paris",
        "concurrencyPolicy": "Forbid",
        "startingDeadlineSeconds": 600,
        "jobTemplate": {"metadata": {"labels": {"team": "search"}}, "spec": SPEC},
    },
    "status": {"active": ["nightly-1"], "lastScheduleTime": TIME, "observedGeneration": 1},
}


class Suspended(BaseException):
    pass


def record(target, bucket, work):
    def save(name, *prefixes):
        for key in (key for prefix in prefixes for key in bucket.keys(prefix)):
            (target / name / key).parent.mkdir(parents=True, exist_ok=True)
            (target / name / key).write_bytes(bucket.get(key))

    def run_until(stops):
        def record_entry(journal, entry):
            keep(journal, entry)
            if stops(entry):
                journal.flush()
                raise Suspended

        keep = DurableJournal.record
        with pytest.MonkeyPatch.context() as patch, pytest.raises(Suspended):
            patch.setattr(DurableJournal, "record", record_entry)
            coordinator(job, bucket.config, work / "files").serve()

    def is_first_of_the_sums(entry):
        return isinstance(entry, Won) and entry.result.part and b"00}" in bucket.storage.read(entry.result.part.url)

    job = msgspec.convert(JOB, MapReduceJob)
    for key, text in INPUT.items():
        bucket.put(key, text.encode())
    save("input", "in/")
    run_until(is_first_of_the_sums)
    save("suspended", "out/", "_kubereduce/")
    run_until(lambda entry: isinstance(entry, Concluded))
    save("concluded", "out/", "_kubereduce/")
    empty_bucket(bucket)
    for key, text in INPUT.items():
        bucket.put(key, text.encode())
    assert coordinator(job, bucket.config, work / "files").serve().phase == "Succeeded"
    save("finished", "out/", "_kubereduce/")

    for name, resource in (("job", job), ("schedule", msgspec.convert(SCHEDULE, ScheduledMapReduceJob))):
        (target / f"{name}.yaml").write_text(yaml.safe_dump(to_manifest(resource), sort_keys=False))
    (work / "training.csv").write_text(TRAINING)
    kr.run("tree-train", work / "training.csv", target / "tree", {"label": "play"}, workers=0)


if __name__ == "__main__":
    with pytest.MonkeyPatch.context() as environment, tempfile.TemporaryDirectory() as folder:
        use_test_credentials(environment, minio_endpoint())
        record(Path(sys.argv[1]), empty_bucket(Bucket(minio_endpoint())), Path(folder))
