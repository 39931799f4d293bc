"""Drives the real planner, scheduler and journal through a job far too large to run, and says what its shuffle costs.

Workers are a model: keys are spread evenly, and no data moves. Each takes a real task, counts the requests that it
would make, and reports the offsets and fences that it would. Reading the input and writing the output are left out.
"""

import argparse
import math
import pickle
import resource
import subprocess
import sys
import tempfile
import time
from array import array
from collections import Counter, deque
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from random import Random
from unittest.mock import patch

import msgspec

from kubereduce.base.sizes import GIB, MIB, format_size, parse_size
from kubereduce.engine.protocol import messages, tasks
from kubereduce.engine.recovery.journal import DurableJournal
from kubereduce.engine.scheduling.dispatcher import Watchers
from kubereduce.engine.scheduling.transport import Polled
from kubereduce.engine.settings import Settings
from kubereduce.io.storage import Storage
from kubereduce.io.storage.s3_streams import PART_BYTES
from kubereduce.io.storage.scratch import Scratch, Stored
from kubereduce.launch.driver import Coordinator
from kubereduce.launch.usercode.program import Program

DOLLARS = {"GET": 0.0004 / 1000, "PUT": 0.005 / 1000}  # S3 Standard in us-east-1. Each step of an upload is a PUT.
BUFFER_BYTES = 90 * MIB  # Of a worker with 1 GiB.
PAIR_BYTES = 100
KEY_BYTES = 300  # Of a sort. Fences are cut shorter, so no key costs the coordinator more.
BYTES_A_SECOND = 20 * MIB  # Of a worker. It decides only how often the journal is written.
WORKERS_A_POD = 4
HEADINGS = "Job", "Input", "Tasks", "Shuffle GETs", "Shuffle PUTs", "Their price", "Coordinator memory", "Its CPU"


def shuffle(job):
    return job.read().map_reduce(None, None).count()


def sort(job):
    return job.read().sort_by_key().count()


def join(job):
    files = job.input
    return job.read(files[::2]).join(job.read(files[1::2])).count()


JOBS = {job.__name__: job for job in (shuffle, sort, join)}


@dataclass
class Cost:
    stages: list  # The name and the number of tasks of each.
    requests: Counter
    cpu_seconds: float  # Of the coordinator alone.


class _Bucket:
    """It takes the journal, and keeps nothing."""

    def list(self, folder, skip):
        return iter(())

    def put_new(self, url, data):
        return True

    def delete(self, urls):
        pass


class _Workers(Polled):
    def __init__(self, slots, growth, journal):
        self.requests, self.cpu_seconds, self.now = Counter(), 0.0, 0.0
        self._slots, self._growth, self._journal, self._flush_at = slots, growth, journal, 0.0
        self._running = deque()
        self._sizes = {}  # Of what each attempt has stored.
        self._events = []
        for number in range(slots):
            pod = f"pod-{number // WORKERS_A_POD}"
            self._events += [(pod, messages.Enlist(pod, None))] * (number % WORKERS_A_POD == 0)
            self._events.append((number, messages.Ready(pod, f"{pod}/{number}")))

    def send(self, peer, message):
        msgspec.msgpack.encode(message)  # It is part of the coordinator's work.
        if isinstance(message, messages.Assign):
            began = time.process_time()
            task = message.task
            sections = task.source.partitions if isinstance(task.source, tasks.ReadBand) else None
            self._running.append((peer, message.attempt, task.sink, sections, self._read(task)))
            self.cpu_seconds += time.process_time() - began

    def exchange(self, timeout):
        events, self._events = self._events, []
        for _ in range(min(len(self._running), math.ceil(self._slots / 20))):
            began = time.process_time()
            peer, attempt, sink, sections, size = self._running.popleft()
            report = msgspec.msgpack.encode(messages.Finished(attempt, self._result(attempt, sink, sections, size)))
            self.now += size / BYTES_A_SECOND / self._slots
            self.cpu_seconds += time.process_time() - began
            events.append((peer, msgspec.msgpack.decode(report, type=messages.Finished)))
        if self.now >= self._flush_at:
            self._journal.flush()
            self._flush_at = self.now + self._journal.flush_seconds
        return events

    def _read(self, task):
        """Returns how many bytes reach the sink."""
        match source := task.source:
            case tasks.ReadSplit():
                return round(pickle.loads(source.split).size * self._growth)
            case tasks.ReadGroups():
                extents = source.extents
            case tasks.ReadJoin():
                extents = source.left + source.right
            case _:
                extents = [sections.extent for sections in source.sections]
        self.requests["GET"] += sum(extent.inline is None and extent.start < extent.end for extent in extents)
        if isinstance(source, tasks.ReadBand):  # Of a sort, it reads more than it keeps.
            return sum(self._sizes[extent.name] for extent in extents) * source.partitions // task.sink.partitions
        return sum(extent.end - extent.start for extent in extents)

    def _result(self, attempt, sink, sections, size):
        result = tasks.TaskResult(pairs=size // PAIR_BYTES)
        match sink:
            case tasks.Count():
                return result
            case tasks.Partition():
                sections = math.ceil(sink.partitions / sink.width)
            case tasks.SortRuns():
                result.fences = _fences(sink, size, Random(attempt))
                sections = len(result.fences)
        self._sizes[attempt] = size
        self.requests["PUT"] += 1 if size <= PART_BYTES else math.ceil(size / PART_BYTES) + 2
        result.stored = Stored(attempt, array("Q", (size * at // sections for at in range(sections + 1))).tobytes())
        return result


def _fences(sink, size, chance):
    def rank(share):
        return int(share * (2**63)).to_bytes(8).ljust(KEY_BYTES)

    def fence(low, high, pairs):
        return tasks.Fence(rank(low)[: tasks.FENCE_BYTES], rank(high)[: tasks.FENCE_BYTES + 1], pairs)

    def run(count, phase):
        return pairwise([0, *((at + phase) / count for at in range(count) if 0 < at + phase < count), 1])

    pairs = size // PAIR_BYTES
    if sink.sections:
        edges = run(sink.sections, chance.random())
        return [fence(low, high, pairs // sink.sections if low else 1) for low, high in edges]
    runs = math.ceil(size / BUFFER_BYTES)
    share = max(pairs // (runs * sink.min_blocks), 1)
    return [fence(*edges, share) for _ in range(runs) for edges in run(sink.min_blocks, chance.random() / 100)]


def simulate(main, input_bytes, slots, growth=1.0, **options):
    """`growth` is the size of a shuffle over that of its input."""
    with tempfile.TemporaryDirectory() as folder, patch.object(Storage, "_s3_store", lambda _: _Bucket()):
        files = [Path(folder, f"{number:05}.txt") for number in range(math.ceil(input_bytes / (4 * GIB)))]
        for path in files:
            with open(path, "wb") as file:
                file.truncate(input_bytes // len(files))  # It is sparse, and nobody reads it.
        scratch = Scratch(Storage(), "s3://simulated/data", bytes(32))
        journal = DurableJournal(scratch, "s3://simulated/journal", lambda: False)
        workers = _Workers(slots, growth, journal)
        settings = Settings(input=list(map(str, files)), slots=slots, **options)
        program = Program("job", messages.Bundle(), main)
        coordinator = Coordinator("job", program, settings, scratch, journal, workers, Watchers(), lambda: workers.now)
        began = time.process_time()
        coordinator.run_main(None)
        seconds = time.process_time() - began - workers.cpu_seconds
    stages = coordinator.history(coordinator.progress()).stages
    return Cost([(stage.name, stage.tasks) for stage in stages], workers.requests, seconds)


def _row(job, size, slots):
    cost = simulate(JOBS[job], size, slots)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return [
        job,
        format_size(size),
        " + ".join(f"{count:,}" for _, count in cost.stages),
        f"{cost.requests['GET']:,}",
        f"{cost.requests['PUT']:,}",
        f"${sum(DOLLARS[kind] * count for kind, count in cost.requests.items()):.2f}",
        f"{peak / MIB:.0f} MiB",
        f"{cost.cpu_seconds:.0f} s",
    ]


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation.scale", description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS), help="(default: all)")
    parser.add_argument("--sizes", nargs="+", default=["64Gi", "256Gi", "1Ti"], help="(default: %(default)s)")
    parser.add_argument("--slots", type=int, default=1000, help="(default: %(default)s)")
    parser.add_argument("--row", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.row:
        print(f"| {' | '.join(_row(arguments.jobs[0], parse_size(arguments.sizes[0]), arguments.slots))} |")
        return
    print(f"| {' | '.join(HEADINGS)} |\n|---|{'---:|' * (len(HEADINGS) - 1)}", flush=True)
    for job in arguments.jobs:
        for size in arguments.sizes:  # Each in a process of its own, whose peak memory is then the coordinator's.
            one = ["--row", "--jobs", job, "--sizes", size, "--slots", str(arguments.slots)]
            subprocess.run([sys.executable, "-m", "tests.simulation.scale", *one], check=True)


if __name__ == "__main__":
    main()
