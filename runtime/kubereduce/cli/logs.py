"""The command `logs`: what a job's pods print, and what was kept of those that are gone."""

import heapq
import re
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from kubereduce.base.errors import KubereduceError
from kubereduce.cli.cluster import Cluster, Unreachable
from kubereduce.cli.console import printable, say
from kubereduce.cli.parsing import Arguments
from kubereduce.cli.remote import job_store
from kubereduce.cli.remote.watching import watch
from kubereduce.io.storage import concurrently, join
from kubereduce.spec import MapReduceJob

_STAMPED = re.compile(r"(\d{4}-\d\d-\d\dT[\d:.]+)(?:Z|\+00:00) (.*)", re.DOTALL)
_SECONDS_FOR_LAST_LINES = 10


class Line(NamedTuple):
    time: str  # In UTC and without its zone, so that text order is time order.
    pod: str
    text: str


def execute(args: Arguments) -> None:
    cluster = Cluster(args)
    job = cluster.existing_job(args.job)
    if args.follow and not job.status.finished:
        _follow(cluster, job, args)
        return
    pods = [pod["metadata"]["name"] for pod in cluster.pods(job.metadata.uid)]
    fetched = concurrently(lambda pod: list(parse(pod, cluster.log_lines(pod, follow=False))), pods)
    logs = {pod: lines for pod, lines in zip(pods, fetched, strict=True) if lines}
    try:
        if job.status.finished:
            logs = _saved(job, args) | logs
    finally:  # What the pods that remain have to say is worth seeing even if the store is out of reach.
        for line in heapq.merge(*logs.values(), key=lambda line: line.time):
            _print(line, args)
    if not any(logs.values()):
        say(f"{job.metadata.name} has no logs. {job.status.message}".strip())


def parse(pod: str, lines: Iterable[bytes]) -> Iterator[Line]:
    """A line without a time stays with the one before it."""
    stamp = ""
    for line in lines:
        text = line.decode(errors="backslashreplace").rstrip("\r\n")
        if stamped := _STAMPED.fullmatch(text):
            stamp, text = stamped.groups()
        yield Line(stamp, pod, text)


def _saved(job: MapReduceJob, args: Arguments) -> dict[str, list[Line]]:
    if job.status.resolved is None:
        return {}
    storage, folder = job_store.open_folder(args, job)
    with job_store.advice_on_reaching_it():
        urls = [entry.url for entry in storage.list(join(folder, "logs"))]
        texts = concurrently(storage.read, urls)
    pods = [url.rpartition("/")[2].removesuffix(".log") for url in urls]
    return {pod: list(parse(pod, text.splitlines())) for pod, text in zip(pods, texts, strict=True)}


def _follow(cluster: Cluster, job: MapReduceJob, args: Arguments) -> None:
    """A thread for each pod, since a pod is deleted as soon as it is done, and its last lines with it."""
    printing = threading.Lock()
    readers: dict[str, threading.Thread] = {}
    heard: set[str] = set()
    closed_pipe: list[BrokenPipeError] = []

    def read(pod: str) -> None:
        try:
            for line in parse(pod, cluster.log_lines(pod, follow=True)):
                heard.add(pod)
                with printing:
                    _print(line, args, flush=True)
        except BrokenPipeError as error:
            closed_pipe.append(error)
        except KubereduceError as error:
            say(f"warning: the log of {pod} breaks off: {error}")

    for latest, _ in watch(cluster, job):
        if closed_pipe:
            raise closed_pipe[0]
        with suppress(Unreachable):
            for pod in cluster.pods(latest.metadata.uid):
                name = pod["metadata"]["name"]
                if name not in readers and pod["status"].get("phase") != "Pending":
                    readers[name] = threading.Thread(target=read, args=[name], daemon=True)
                    readers[name].start()
    deadline = time.monotonic() + _SECONDS_FOR_LAST_LINES
    for reader in readers.values():
        reader.join(max(0, deadline - time.monotonic()))
    # A pod of a short job can come and go between two looks.
    missed = [lines for pod, lines in _saved(latest, args).items() if pod not in heard]
    with printing:
        for line in heapq.merge(*missed, key=lambda line: line.time):
            _print(line, args)


def _print(line: Line, args: Arguments, flush: bool = False) -> None:
    stamp = f"{line.time}Z " if args.timestamps and line.time else ""
    print(printable(f"{stamp}{line.pod} | {line.text}"), flush=flush)
