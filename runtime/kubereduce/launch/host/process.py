"""A worker process: pulls tasks until it is killed."""

import contextlib
import os
import signal
import sys
import threading
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy.ma  # noqa: F401  Polars imports it on first use, which would be in each worker in turn.

from kubereduce.base.cpu import cpu_seconds
from kubereduce.engine.protocol.control import EXIT_LOST_COORDINATOR
from kubereduce.engine.protocol.messages import Advanced, Assign, Fetch, Fetched, Ready, Setup
from kubereduce.engine.worker.attempt import Attempt
from kubereduce.engine.worker.execute import execute
from kubereduce.engine.worker.state import WorkerState
from kubereduce.launch.host import children
from kubereduce.launch.host.channel import Channel, Connect, CoordinatorLost
from kubereduce.launch.host.environment import VISIBLE_GPUS
from kubereduce.launch.host.standby import Standby
from kubereduce.launch.usercode import bundle

_SAMPLE_SECONDS = 0.05
_WATCH_SECONDS = 0.25


@dataclass
class WorkerProcess:
    name: str
    host: str
    connect: Connect
    key: bytes
    setup: Setup
    folder: Path  # Of the helper files.
    memory: int
    gpu: str | None = None
    standby: Standby | None = None
    _attempt: Attempt | None = None
    _charged: float = 0  # The CPU time that it has reported.

    def serve(self, inherited: int | None) -> None:
        os.setpgid(0, 0)  # So that killing a worker also kills what its task started.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        children.prepare()
        if self.gpu:
            os.environ[VISIBLE_GPUS] = self.gpu
        if inherited is not None:
            os.close(inherited)  # The coordinator must see the host's connection end when the host does.
        with contextlib.suppress(CoordinatorLost), bundle.activated(self.setup.bundle, self.folder):
            self._channel = Channel(self.connect)
            state = WorkerState(self.setup, self.key, self.memory, partial(self._fetch, threading.Lock()))
            threading.Thread(target=self._watch, args=(os.getppid(), threading.get_ident()), daemon=True).start()
            if self.standby:
                self.standby.obey(self._drop_task)
            while True:
                with contextlib.suppress(CoordinatorLost):
                    return self._pull_tasks(self._channel, state)
                if not (self.standby and self.standby.await_successor()):
                    break
                self._channel = Channel(self.connect)
        os._exit(EXIT_LOST_COORDINATOR)

    def _fetch(self, fetching: "threading.Lock", blob_id: str) -> bytes | None:
        with fetching:
            self._channel.send(Fetch(blob_id))
            answer = self._channel.receive()
        assert isinstance(answer, Fetched)
        return answer.data

    def _drop_task(self) -> None:
        if attempt := self._attempt:
            attempt.interruption = CoordinatorLost("the task was dropped")

    def _pull_tasks(self, channel: Channel, state: WorkerState) -> None:
        channel.send(Ready(self.host, self.name, state.keep_only_datasets()))
        while isinstance(assignment := channel.receive(), Assign):
            state.forget(assignment.forget)
            self._attempt = Attempt(assignment, state)
            report = execute(self._attempt)
            self._attempt = None
            if report.result:
                report.result.cpu_seconds = cpu_seconds() - self._charged
                self._charged += report.result.cpu_seconds
            sys.stdout.flush()
            sys.stderr.flush()
            channel.send(report)

    def _watch(self, host_pid: int, thread: int) -> None:
        """Sample the task, report its progress, and do not outlive the host."""
        reported = None
        while os.getppid() == host_pid:
            self._sample(thread)
            if (attempt := self._attempt) and (position := (attempt.name, attempt.position())) != reported:
                reported = position
                try:
                    self._channel.send(Advanced())
                except CoordinatorLost:
                    if not self.standby:
                        break
        os.killpg(0, signal.SIGKILL)

    def _sample(self, thread: int) -> None:
        began = now = time.monotonic()
        while now < began + _WATCH_SECONDS:
            time.sleep(_SAMPLE_SECONDS)
            before, now = now, time.monotonic()
            if attempt := self._attempt:
                attempt.samples.take(thread, now - before)
