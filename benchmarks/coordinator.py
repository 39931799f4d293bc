"""Loads one coordinator with many tasks and workers, kills it near the end of the maps, and times its replacement.

The coordinator is the pod's own code, with its journal in MinIO. Its input is sparse files, which nobody reads.
"""

import argparse
import itertools
import json
import os
import resource
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from http.client import HTTPException, HTTPSConnection
from pathlib import Path

import msgspec
import pytest

from benchmarks.coordinator_workers import Fleet, wait_for_a_task
from kubereduce.base.progress import Progress
from kubereduce.base.sizes import MIB
from kubereduce.engine.protocol import control, tasks, tls
from kubereduce.engine.protocol.certificate import derive
from kubereduce.engine.recovery.journal import DurableJournal
from kubereduce.io.commit import job_folder
from kubereduce.io.storage import Storage, join
from kubereduce.io.storage.scratch import Scratch
from tests.support import minio

KEY = os.urandom(32)
SPLIT_BYTES = 64 * MIB
KILLED_AT = 0.99  # Of the map tasks.
PROGRAM = "def main(job):\n    return job.read().map_reduce(lambda *pair: [pair], None).count()\n"
HEADINGS = [
    "Maps x partitions",
    "Workers of each role",
    "Journal objects",
    "Peak memory: first, replacement",
    "CPU a task",
    "Map tasks a second",
    "Replacement resumes in",
    "All workers are back in",
]


@dataclass(frozen=True)
class Load:
    maps: int
    partitions: int
    workers: int
    journal_objects: int = 0  # Pad the journal to this many before the replacement starts.


# The smallest first, since a child's peak memory starts from this process's own.
LOADS = {
    "widest-shuffle": Load(4096, 4096, 1000),  # The most that the defaults choose.
    "few-workers": Load(100_000, 128, 8),
    "many-workers": Load(100_000, 128, 1000),
    "long-job": Load(100_000, 128, 1000, journal_objects=800),  # What ten hours leave.
    "most-workers": Load(100_000, 128, 4000),
}


class Coordinator:
    """A coordinator process, polled as the operator polls it."""

    def __init__(self, folder: Path) -> None:
        self.started = time.monotonic()
        with ExitStack() as stack:
            listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=4096)) for _ in range(2)]
            self.address, control_address = (listener.getsockname() for listener in listeners)
            numbers = [listener.fileno() for listener in listeners]
            command = [sys.executable, "-m", "benchmarks.coordinator_pod", folder, *map(str, numbers)]
            environment = {**os.environ, control.ENV_POD: "coordinator", "PYTHONHASHSEED": "0"}
            self._process = subprocess.Popen(command, pass_fds=numbers, env=environment)
        self._poller = ThreadPoolExecutor(1)
        connection = HTTPSConnection(*control_address, context=tls.client_context(derive(KEY, "polls")))
        self.outcome = self._poller.submit(_follow, connection)

    def close(self) -> None:
        self._process.kill()
        _, self._process.returncode, usage = os.wait4(self._process.pid, 0)
        self._poller.shutdown()
        self.cpu_seconds = usage.ru_utime + usage.ru_stime
        self.peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _follow(connection: HTTPSConnection) -> Progress:
    report = control.Report(-1, Progress())
    with closing(connection), suppress(OSError, HTTPException):
        while report.progress.phase not in ("Succeeded", "Failed"):
            poll = msgspec.json.encode(control.Poll(report.version, wait=3))
            connection.request("POST", "/poll", poll)
            report = msgspec.json.decode(connection.getresponse().read(), type=control.Report)
    return report.progress


def measure(load: Load, bucket: minio.Bucket, folder: Path) -> list[str]:
    uid, scratch = str(uuid.uuid4()), f"{bucket.url}/scratch"
    spec = {
        "program": {"inline": PROGRAM},
        "input": {"paths": [str(_sparse_input(folder, load.maps))], "splitSize": str(SPLIT_BYTES)},
        "storage": {"endpoint": bucket.endpoint, "scratchPath": scratch},
        "reduce": {"partitions": load.partitions},
    }
    (folder / control.KEY_FILE).write_bytes(KEY)
    (folder / control.JOB_FILE).write_text(json.dumps({"metadata": {"name": "load", "uid": uid}, "spec": spec}))

    before_kill = int(load.maps * KILLED_AT)
    with closing(Coordinator(folder)) as first, closing(Fleet(first.address, KEY, load.workers)) as fleet:
        began = time.monotonic()
        done = sum(1 for _ in itertools.islice(fleet.work(), before_kill))
        rate = done / (time.monotonic() - began)
        objects = _wait_for_batch(bucket.storage, job_folder(scratch, uid))
    objects = _pad_journal(bucket.storage, job_folder(scratch, uid), objects, load.journal_objects)

    with closing(Coordinator(folder)) as second:
        wait_for_a_task(second.address, KEY)
        resumed = time.monotonic() - second.started
        with closing(Fleet(second.address, KEY, load.workers)) as fleet:
            joined = time.monotonic() - second.started
            redone = sum(isinstance(each.sink, tasks.Partition) for each in fleet.work())
        outcome = second.outcome.result()
    if (outcome.result, outcome.counters) != (load.partitions, {"maps": load.maps}) or redone > load.maps - done:
        sys.exit(f"the job went wrong: its replacement ran {redone} map tasks, and ended with {outcome}")
    return [
        f"{load.maps:,} x {load.partitions:,}",
        f"{load.workers:,}",
        f"{objects:,}",
        f"{first.peak_bytes / 1e6:.0f}, {second.peak_bytes / 1e6:.0f} MB",
        f"{1000 * (first.cpu_seconds + second.cpu_seconds) / (load.maps + load.partitions):.2f} ms",
        f"{rate:,.0f}",
        f"{resumed:.1f} s",
        f"{joined:.1f} s",
    ]


def _sparse_input(folder: Path, files: int) -> Path:
    if not (path := folder / f"input-{files}").exists():
        path.mkdir()
        for number in range(files):
            with open(path / f"events-{number:06}.txt", "wb") as file:
                file.truncate(SPLIT_BYTES)
    return path


def _wait_for_batch(storage: Storage, folder: str) -> int:
    """Until the journal has stopped growing, so that the replacement must redo no finished task. Returns its length."""
    count = -1
    while count < (count := sum(1 for _ in storage.list(join(folder, "journal")))):
        time.sleep(2)
    return count


def _pad_journal(storage: Storage, folder: str, objects: int, wanted: int) -> int:
    if objects < wanted:
        journal = DurableJournal(Scratch(storage, join(folder, "data"), KEY), join(folder, "journal"), lambda: False)
        for _ in range(wanted - journal.incarnation):
            journal.fence()
    return max(objects, wanted)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.coordinator", description=__doc__)
    parser.add_argument("--loads", nargs="+", choices=LOADS, default=list(LOADS), help="(default: all)")
    names = parser.parse_args().loads
    _, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(ceiling, 20_000), ceiling))
    with pytest.MonkeyPatch.context() as environment, tempfile.TemporaryDirectory() as folder:
        endpoint = minio.minio_endpoint()
        minio.use_test_credentials(environment, endpoint)
        print(f"| {' | '.join(HEADINGS)} |\n|{'---:|' * len(HEADINGS)}")
        for name in names:
            row = measure(LOADS[name], minio.Bucket(endpoint), Path(folder))
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
