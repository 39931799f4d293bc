"""Mixed jobs run while pods, the operator, a node and MinIO are lost at random."""

import itertools
import json
import os
import random
import re
import time
from collections import Counter

import pytest

from tests.e2e.harness import wait_for
from tests.e2e.harness.diagnostics import describe
from tests.e2e.harness.kube import condition_of, name_of
from tests.e2e.harness.nodes import Nodes
from tests.e2e.harness.shell import run
from tests.e2e.harness.words import KEPT_APART
from tests.soak import mixed_jobs
from tests.soak.faults import Faults
from tests.soak.store import with_own_store
from tests.support.cli import COMMAND

JOBS, AT_ONCE = 54, 5
HUNG_SECONDS = 420


@pytest.mark.timeout(3600)
def test_mixed_jobs_survive_random_faults(cluster, scaled, tmp_path):
    seed = int(os.environ.get("KUBEREDUCE_SOAK_SEED") or random.randrange(10**6))
    print(f"\nKUBEREDUCE_SOAK_SEED={seed}")
    rows, nodes = mixed_jobs.make_rows(seed), Nodes(cluster)
    kinds = itertools.cycle((kind.__name__.replace("_", "-"), kind(rows)) for kind in mixed_jobs.KINDS)
    cases = {f"{name}-{number}": case for number, (name, case) in zip(range(scaled(JOBS)), kinds, strict=False)}

    with with_own_store(cluster, tmp_path) as (store, view), view.sandbox() as sandbox:
        mixed_jobs.put_rows(sandbox.bucket, rows)
        faults, began = Faults(seed, sandbox, nodes, store), time.monotonic()
        try:
            with faults.raging():
                jobs = run_to_their_ends(sandbox, cases, random.Random(seed))
            print(f"{len(jobs)} jobs and {len(sandbox.recorder.seen())} pods in {time.monotonic() - began:.0f} s")
            print(f"Faults: {dict(faults.tally())}\nEvents: {dict(events_by_reason(sandbox))}")

            assert {job.name: flaw for job in jobs if (flaw := flaw_of(job, cases[job.name]))} == {}
            wait_for(lambda: not sandbox.kube.list("Pod"), "every pod to go")
            assert_gc_leaves_only_data(sandbox, jobs, tmp_path)
            assert {job.name: flaw for job in jobs if (flaw := flaw_in_output(job, cases[job.name]))} == {}
        except BaseException:
            (tmp_path / "diagnostics.txt").write_text(f"{faults.log}\n{describe(sandbox)}")
            print(f"The faults, statuses, events and logs are in {tmp_path / 'diagnostics.txt'}")
            raise
        finally:
            nodes.restore()
    if len(jobs) >= JOBS:
        assert faults.tally().keys() == faults.kinds()


def run_to_their_ends(sandbox, cases, chance):
    jobs, running, unsubmitted = [], {}, list(cases)
    while unsubmitted or running:
        while unsubmitted and len(running) < AT_ONCE:
            name = unsubmitted.pop(0)
            sizes = {
                "map": {"parallelism": chance.randint(1, 2)},
                "reduce": {"parallelism": 1, "partitions": chance.randint(1, 4)} | chance.choice([{}, KEPT_APART]),
                "input": {"splitSize": chance.choice(["16Ki", "32Ki", "1Mi"])},
                "output": {"format": "jsonl"},
            }
            jobs.append(sandbox.submit(cases[name].program, name, **sizes))
            running[name] = time.monotonic()
        time.sleep(2)
        for name in [name for name in running if condition_of(sandbox.kube.get("MapReduceJob", name), "Finished")]:
            print(f"{name} ended after {time.monotonic() - running.pop(name):.0f} s")
        assert not [name for name, since in running.items() if time.monotonic() - since > HUNG_SECONDS], "hung"
    return jobs


def events_by_reason(sandbox):
    return Counter(event["reason"] for event in sandbox.kube.list("Event", fields="involvedObject.kind=MapReduceJob"))


def flaw_of(job, case):
    status = job.status()
    if status["phase"] != "Succeeded":
        return status["message"]
    if status.get("result") != case.result:
        return f"returned {status.get('result')}, not {case.result}"
    read = [count for name, count in status["counters"].items() if re.fullmatch("lines.read", name)]
    if read != [mixed_jobs.FILES * mixed_jobs.LINES]:
        return f"counted {status['counters']}"
    return None


def flaw_in_output(job, case):
    """Every part in the folder is read, so one that a stale coordinator published shows too."""
    found, expected = (list(map(json.dumps, pairs)) for pairs in (job.output(), case.pairs))
    if not case.ordered:
        found, expected = sorted(found), sorted(expected)
    return next((f"{one}, not {other}" for one, other in itertools.zip_longest(found, expected) if one != other), None)


def assert_gc_leaves_only_data(sandbox, jobs, tmp_path):
    bucket = sandbox.bucket
    for job in jobs:
        job.delete()
    run(*COMMAND, "gc", bucket.url(), env=sandbox.cluster.environment() | {"TMPDIR": str(tmp_path)})
    data = re.compile(r"in/\d\.txt|out/[^/]+/(_SUCCESS|part-[^/]+)")
    assert [key for key in bucket.keys("") if not data.fullmatch(key)] == []
    assert not bucket.client.list_multipart_uploads(Bucket=bucket.name).get("Uploads")
    wait_for(lambda: list(map(name_of, sandbox.kube.list("Secret"))) == ["s3"], "the jobs' Secrets to go")
