"""A coordinator pod's and a worker pod's own code as processes of this machine, polled by the operator's own links."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import textwrap
import time
from argparse import Namespace
from contextlib import ExitStack

import aiohttp
import msgspec
import pytest
from msgspec.structs import replace

from kubereduce.base.errors import StorageError
from kubereduce.cli import follow
from kubereduce.engine.protocol import control
from kubereduce.kube import JOB, Ref
from kubereduce.remote.handle import SubmittedJob
from kubereduce.remote.job_store import JobStore
from kubereduce.spec import StorageSpec
from kubereduce_operator.decide import decide
from kubereduce_operator.decide.model import Memory
from kubereduce_operator.links import Access, HttpLinks
from tests.support.cli import kubereduce
from tests.support.minio import bucket, proxy  # noqa: F401
from tests.support.s3_proxy import tally
from tests.support.situations import RESOLVED, make_job, pod, running

KEY = b"key"
WORKER = """
import os, socket, sys
from kubereduce.launch.pod import worker
from kubereduce.engine.protocol import control
control.JOB_DIR = control.WORK_DIR = sys.argv[1]
control.TASK_PORT = int(sys.argv[2])
os._exit(worker.serve(socket.create_server(("127.0.0.1", 0))))
"""
SIZES = {control.ENV_PROCESSES: "2", control.ENV_MEMORY: str(1 << 31)}
PLACE = {control.ENV_NODE: "node", control.ENV_COORDINATOR: "127.0.0.1"}


@pytest.fixture
def final_report(bucket, tmp_path):  # noqa: F811
    """Runs a program to its end, with a coordinator and one map pod."""

    def run(job, roles):
        (tmp_path / control.KEY_FILE).write_bytes(KEY)
        (tmp_path / control.JOB_FILE).write_bytes(msgspec.json.encode(job))
        with ExitStack() as stack:

            def start(name, *arguments, **options):
                environment = os.environ | SIZES | PLACE | {control.ENV_POD: name, control.ENV_ROLE: name}
                process = subprocess.Popen([sys.executable, *map(str, arguments)], env=environment, **options)
                stack.enter_context(process)
                stack.callback(process.terminate)

            tasks, polls = (stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2))
            numbers = [tasks.fileno(), polls.fileno()]
            start("coordinator", "-m", "benchmarks.coordinator_pod", tmp_path, *numbers, pass_fds=numbers)
            for role in roles:
                start(role, "-c", WORKER, tmp_path, tasks.getsockname()[1])
            return asyncio.run(_follow(polls.getsockname()[1]))

    storage = {"endpoint": bucket.endpoint, "scratchPath": f"{bucket.url}/scratch"}
    plain = {"input": None, "output": None, "storage": storage}
    return lambda program, roles=("map",), **spec: run(
        make_job(program={"inline": textwrap.dedent(program)}, **plain | spec), roles
    )


async def _follow(port):
    job, changed = Ref(JOB, "team", "job", "uid"), asyncio.Event()
    async with aiohttp.ClientSession() as session:
        links = HttpLinks(session, time.time, lambda _: changed.set(), port)
        links.follow(job, pod("coordinator-1", ip="127.0.0.1"), Access(KEY, control.PROTOCOL), [], {})
        while not ((report := links.contact(job).report) and report.progress.phase in ("Succeeded", "Failed")):
            changed.clear()
            await changed.wait()
        links.drop(job)
    return report


@pytest.mark.timeout(120)
def test_a_job_runs_over_tls_and_its_program_may_import_its_own_cryptography(final_report):
    report = final_report("""
        import sys

        def main(job):
            data = job.broadcast(bytes(5_000_000))
            seen = job.pairs([(0, 0)]).map(lambda *_: [(len(data.value), "cryptography" in sys.modules)]).collect()
            return [*seen[0], "cryptography" in sys.modules]
    """)
    assert (report.progress.error, report.progress.result) == (None, [5_000_000, False, False])


@pytest.mark.timeout(120)
def test_numbers_that_a_status_cannot_hold_reach_the_user_from_a_verified_record(final_report, bucket, capfd):  # noqa: F811
    report = final_report("""
        import math
        import kubereduce as kr

        def mapper(key, value):
            for name, count in {"few": 1, "many": 2**70, "endless": math.inf}.items():
                kr.count(name, count)

        def main(job):
            job.pairs([(0, 0)]).map(mapper).count()
            return {"rows": 0, "mean": math.nan, "range": [math.inf, -math.inf]}
    """)
    resolved = replace(RESOLVED, storage=StorageSpec(scratch_path=f"{bucket.url}/scratch"))
    seen = running(report, spec={"output": None}, status={"resolved": resolved})
    status = decide(seen, Memory()).status
    assert (status.phase, status.counters, status.omitted) == ("Succeeded", {"few": 1}, ["counters", "result"])
    assert status.result == {"rows": 0, "mean": "NaN", "range": ["Infinity", "-Infinity"]}

    job, flags = replace(seen.job, status=status), Namespace(quiet=False)
    handle = SubmittedJob(Namespace(namespace="default"), JobStore(bucket.endpoint), job)
    capfd.readouterr()
    follow._conclude(handle, flags)
    printed, exact = capfd.readouterr(), '{"rows":0,"mean":NaN,"range":[Infinity,-Infinity]}'
    assert printed.out == f"{exact}\n"
    assert f"1 round, {status.usage.requests} S3 requests (" in printed.err and status.usage.cpu_seconds > 0
    assert printed.err.split()[-6:] == ["endless", "inf", "few", "1", "many", f"{2**70:,}"]
    folder = f"scratch/{job.metadata.uid}"
    assert exact in kubereduce("report", f"{bucket.url}/{folder}/history.json", "-o", "-").stdout

    forged = json.loads(bucket.get(f"{folder}/final.json")) | {"result": "forged"}
    bucket.put(f"{folder}/final.json", json.dumps(forged).encode())
    with pytest.raises(StorageError, match="tampered with: it is not the one that the job wrote"):
        follow._conclude(handle, flags)


def chain_of_a_small_job(final_report, bucket, proxy, run):  # noqa: F811
    proxy.requests.clear()
    proxy.latency = 0.2  # So that requests which are sent together overlap on a busy machine too.
    report = final_report(
        """
        def mapper(path, line):
            return [(word, 1) for word in line.split()]

        def reducer(word, counts):
            yield word, sum(counts)
        """,
        roles=("map", "reduce"),
        input={"paths": [f"{bucket.url}/in"]},
        output={"path": f"{bucket.url}/out{run}"},
        storage={"endpoint": proxy.endpoint, "scratchPath": f"{bucket.url}/scratch{run}"},
    )
    assert report.progress.phase == "Succeeded"
    writes = [request for request in proxy.requests if request.is_write]
    [success] = (request for request in writes if request.key == f"out{run}/_SUCCESS")
    published = next(request for request in writes if request.key.startswith(f"out{run}/part-"))
    journal = [request for request in writes if "/journal/" in request.key and request.began < published.began]
    # Progress is saved in the background, where nothing waits for it.
    saves = journal[1:-1] + [request for request in writes if request.key.endswith("history.json")]
    awaited = [request for request in proxy.requests if request.began <= success.began and request not in saves]
    for save in journal[1:-1]:  # Except that one in flight delays half of a fence, so only that half is counted.
        awaited = [r for r in awaited if not (r.key.endswith("final.json") and save.began < r.began < save.answered)]
    return [f"{request.kind} {request.key}" for request in tally(awaited).chain]


@pytest.mark.timeout(240)
def test_a_small_job_commits_after_at_most_twelve_requests_in_a_row(final_report, bucket, proxy):  # noqa: F811
    """A busy machine can part requests that do not wait for each other, and never joins two that do."""
    bucket.put("in/a.txt", b"a few words\n" * 85)
    for run in range(4):
        if len(chain := chain_of_a_small_job(final_report, bucket, proxy, run)) <= 12:
            break
    assert len(chain) <= 12, chain
