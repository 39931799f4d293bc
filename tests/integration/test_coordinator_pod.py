"""A coordinator pod's and a worker pod's own code as processes of this machine, polled by the operator's own links."""

import asyncio
import os
import socket
import subprocess
import sys
import textwrap
import time
from contextlib import ExitStack

import aiohttp
import msgspec
import pytest

from kubereduce.protocol import control
from kubereduce_operator.api import JOB, Ref
from kubereduce_operator.links import Access, HttpLinks
from tests.support.minio import bucket  # noqa: F401
from tests.support.situations import make_job, pod

KEY = b"key"
WORKER = """
import os, sys
from kubereduce.pod import worker
from kubereduce.protocol import control
control.JOB_DIR = control.WORK_DIR = sys.argv[1]
control.TASK_PORT = int(sys.argv[2])
os._exit(worker.serve())
"""
SIZES = {control.ENV_PROCESSES: "2", control.ENV_MEMORY: str(1 << 31)}
PLACE = {control.ENV_ROLE: "map", control.ENV_NODE: "node", control.ENV_COORDINATOR: "127.0.0.1"}


@pytest.fixture
def final_report(bucket, tmp_path):  # noqa: F811
    """Runs a program to its end, with a coordinator and one map pod."""

    def run(job):
        (tmp_path / control.KEY_FILE).write_bytes(KEY)
        (tmp_path / control.JOB_FILE).write_bytes(msgspec.json.encode(job))
        with ExitStack() as stack:

            def start(name, *arguments, **options):
                environment = os.environ | SIZES | PLACE | {control.ENV_POD: name}
                process = subprocess.Popen([sys.executable, *map(str, arguments)], env=environment, **options)
                stack.enter_context(process)
                stack.callback(process.terminate)

            tasks, polls = (stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2))
            numbers = [tasks.fileno(), polls.fileno()]
            start("coordinator", "-m", "benchmarks.coordinator_pod", tmp_path, *numbers, pass_fds=numbers)
            start("map", "-c", WORKER, tmp_path, tasks.getsockname()[1])
            return asyncio.run(_follow(polls.getsockname()[1]))

    storage = {"endpoint": bucket.endpoint, "scratchPath": f"{bucket.url}/scratch"}
    return lambda program: run(
        make_job(program={"inline": textwrap.dedent(program)}, input=None, output=None, storage=storage)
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
