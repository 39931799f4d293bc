"""What a job's pods print, and what was kept of those that are gone."""

import heapq
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from kubereduce.base.errors import KubereduceError
from kubereduce.base.remarks import say
from kubereduce.io.storage import concurrently, join
from kubereduce.remote import job_store
from kubereduce.remote.cluster import Cluster, Unreachable
from kubereduce.remote.job_store import JobStore
from kubereduce.remote.watching import watch
from kubereduce.spec import MapReduceJob

_STAMPED = re.compile(r"(\d{4}-\d\d-\d\dT[\d:.]+)(?:Z|\+00:00) (.*)", re.DOTALL)
_SECONDS_FOR_LAST_LINES = 10


class LogLine(NamedTuple):
    time: str  # In UTC and without its zone, so that text order is time order.
    pod: str
    text: str

    def __str__(self) -> str:
        return f"{self.pod} | {self.text}"


Show = Callable[[LogLine], None]


def show_so_far(cluster: Cluster, store: JobStore, job: MapReduceJob, show: Show) -> None:
    pods = [pod["metadata"]["name"] for pod in cluster.pods(job.metadata.uid)]
    fetched = concurrently(lambda pod: list(_printed(cluster, pod, follow=False)), pods)
    logs = {pod: lines for pod, lines in zip(pods, fetched, strict=True) if lines}
    try:
        if job.status.finished:
            logs = _saved(store, job) | logs
    finally:  # What the pods that remain have to say is worth seeing even if the store is out of reach.
        for line in heapq.merge(*logs.values(), key=lambda line: line.time):
            show(line)


def parse(pod: str, lines: Iterable[bytes]) -> Iterator[LogLine]:
    """A line without a time stays with the one before it."""
    stamp = ""
    for line in lines:
        text = line.decode(errors="backslashreplace").rstrip("\r\n")
        if stamped := _STAMPED.fullmatch(text):
            stamp, text = stamped.groups()
        yield LogLine(stamp, pod, text)


def _printed(cluster: Cluster, pod: str, follow: bool) -> Iterator[LogLine]:
    """A line without a time is the kubelet's, which answers 200 even to say that the container has gone."""
    return parse(pod, (line for line in cluster.log_lines(pod, follow) if line[:4].isdigit()))


def _saved(store: JobStore, job: MapReduceJob) -> dict[str, list[LogLine]]:
    if job.status.resolved is None:
        return {}
    storage, folder = store.open_folder(job)
    with job_store.advice_on_reaching_it():
        urls = [entry.url for entry in storage.list(join(folder, "logs"))]
        texts = concurrently(storage.read, urls)
    pods = [url.rpartition("/")[2].removesuffix(".log") for url in urls]
    return {pod: list(parse(pod, text.splitlines())) for pod, text in zip(pods, texts, strict=True)}


def show_until_the_end(cluster: Cluster, store: JobStore, job: MapReduceJob, show: Show) -> None:
    """A thread for each pod, since a pod is deleted as soon as it is done, and its last lines with it."""
    printing = threading.Lock()
    readers: dict[str, threading.Thread] = {}
    heard: set[str] = set()
    closed_pipe: list[BrokenPipeError] = []

    def read(pod: str) -> None:
        try:
            for line in _printed(cluster, pod, follow=True):
                heard.add(pod)
                with printing:
                    show(line)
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
    missed = [lines for pod, lines in _saved(store, latest).items() if pod not in heard]
    with printing:
        for line in heapq.merge(*missed, key=lambda line: line.time):
            show(line)
