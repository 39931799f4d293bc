"""A host keeps a number of worker processes alive, and tells the coordinator how each one died.

It runs no user code, so its heartbeats go on however busy its workers are. Workers fork from it after the imports. In a
pod, it and they outlive their coordinator.
"""

import contextlib
import gc
import itertools
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path

from kubereduce.base.disk import remove_spill_files
from kubereduce.base.errors import InstallInterrupted, KubereduceError
from kubereduce.base.sizes import format_size
from kubereduce.engine.protocol.control import EXIT_LOST_COORDINATOR, EXIT_OUT_OF_MEMORY, EXIT_TERMINATED
from kubereduce.engine.protocol.messages import HEARTBEAT_SECONDS, Died, Enlist, Heartbeat, Kill, Leave, Setup, Welcome
from kubereduce.launch.host.channel import Channel, Connect, CoordinatorLost
from kubereduce.launch.host.process import WorkerProcess
from kubereduce.launch.host.standby import Address, Line, Standby, stand_by
from kubereduce.launch.usercode import bundle, dependencies

_MEMORY_CHECK_SECONDS = 0.05
_MOST_RECONNECTIONS = 3  # To one coordinator.
_OOM_COUNTERS = ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control")  # cgroup v2 and v1
_FORKS = sys.platform == "linux"  # Elsewhere, system libraries do not survive a fork.


@dataclass
class WorkerHost:
    identity: Enlist
    connect: Connect
    key: bytes
    folder: Path
    processes: int
    memory: int  # For each worker.
    police_memory: bool = False  # Kill a worker that passes it. In a pod the kernel does that.
    gpus: list[str] = field(default_factory=list)  # Those that no worker has. A worker leaves its own to the next.
    in_pod: bool = False
    new_output: Callable[[], bytes] = bytes
    line: Line | None = None  # `connect`, if it can lead to another coordinator.
    _setup: Setup | None = None
    _standbys: dict[str, Standby] = field(default_factory=dict)
    _gpu_of: dict[str, str] = field(default_factory=dict)
    _workers: dict[str, BaseProcess] = field(default_factory=dict)
    _serial: "itertools.count[int]" = field(default_factory=itertools.count)
    _oom_kills: int = 0
    _forking: bool = False
    _terminated: bool = False

    def serve(self) -> int:
        """Returns the exit code."""
        signal.signal(signal.SIGTERM, self._terminate)
        self._oom_kills = _oom_kills()
        try:
            channel = Channel(self.connect)
            return self._serve(channel)
        except CoordinatorLost as error:
            if self.in_pod:
                print(f"kubereduce: lost the coordinator: {error}", file=sys.stderr)
            return EXIT_LOST_COORDINATOR

    def _terminate(self, *_: object) -> None:
        self._terminated = True
        if not self._forking:  # Python would swallow the exit in a fork hook.
            sys.exit(EXIT_TERMINATED)

    def _serve(self, channel: Channel) -> int:
        farewell: Leave | None = None
        lost: list[Address] = []
        try:
            while True:
                try:
                    return self._enlist(channel)
                except CoordinatorLost as error:
                    if not self.line or lost.count(self.line.address) >= _MOST_RECONNECTIONS:
                        raise
                    lost.append(self.line.address)
                    print(f"kubereduce: lost the coordinator, and waiting for the next: {error}", file=sys.stderr)
                channel.close()
                for name in stand_by(self._standbys):
                    self._kill(name)
                channel = Channel(self.connect)
        except SystemExit:
            farewell = Leave()
            return EXIT_TERMINATED
        except InstallInterrupted as error:  # The coordinator got these packages, so another pod may.
            print(f"kubereduce: {error}", file=sys.stderr)
            return 1
        except KubereduceError as error:
            farewell = Leave(str(error))
            return 1
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            for process in self._workers.values():
                process.kill()  # All before any is waited for, so that they end side by side.
            for name in list(self._workers):
                self._kill(name)
            with contextlib.suppress(CoordinatorLost):
                channel.send(Heartbeat(self.new_output()))
                if farewell:
                    channel.send(farewell)

    def _enlist(self, channel: Channel) -> int:
        channel.send(self.identity)
        if not isinstance(welcome := channel.receive(), Welcome):
            return 0
        if self._setup is None:
            self._prepare(welcome.setup)
            self._setup = welcome.setup
        elif welcome.setup != self._setup:  # The program's ConfigMap was edited, and workers have imported the old one.
            raise SystemExit
        for standby in self._standbys.values():
            standby.resume()
        return self._supervise(channel, self._setup)

    def _prepare(self, setup: Setup) -> None:
        bundle.unpack(setup.bundle, self.folder)
        if self.in_pod:  # Once for all workers. Locally, the coordinator has filled the same cache.
            dependencies.install(setup.bundle.source, setup.bundle.package_index, setup.bundle.pins)
        gc.freeze()
        gc.enable()  # It is off during the imports.

    def _supervise(self, channel: Channel, setup: Setup) -> int:
        next_beat = 0.0
        while True:
            while len(self._workers) < self.processes:
                self._start(channel, setup)
            if self._terminated:
                sys.exit(EXIT_TERMINATED)
            if time.monotonic() >= next_beat:
                channel.send(Heartbeat(self.new_output()))
                next_beat = time.monotonic() + HEARTBEAT_SECONDS
            sentinels = [process.sentinel for process in self._workers.values()]
            timeout = _MEMORY_CHECK_SECONDS if self.police_memory else HEARTBEAT_SECONDS / 4
            if channel.fileno() in wait([channel.fileno(), *sentinels], timeout):
                if not isinstance(order := channel.receive(), Kill):
                    return 0
                self._kill(order.worker)
            for name in list(self._workers):
                if death := self._death_of(name):
                    self._kill(name)
                    channel.send(death)
                    if self.in_pod and death.cause == "OutOfMemory":
                        channel.send(Leave())  # Its replacement may be given more memory.
                        return EXIT_OUT_OF_MEMORY

    def _start(self, channel: Channel, setup: Setup) -> None:
        name = f"{self.identity.host}/{next(self._serial)}"
        worker = WorkerProcess(name, self.identity.host, self.connect, self.key, setup, self.folder, self.memory)
        if self.gpus:
            worker.gpu = self._gpu_of[name] = self.gpus.pop(0)
        if self.line:
            worker.standby = self._standbys[name] = Standby(self.line)
        starter = multiprocessing.get_context("fork") if _FORKS else multiprocessing.get_context("spawn")
        process = starter.Process(target=worker.serve, args=(channel.fileno() if _FORKS else None,))
        self._forking = True
        process.start()
        self._workers[name] = process
        self._forking = False

    def _kill(self, name: str) -> None:
        if (process := self._workers.get(name)) and process.pid:
            process.kill()
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.join()
            remove_spill_files(process.pid)
            self.gpus += filter(None, [self._gpu_of.pop(name, None)])
            self._standbys.pop(name, None)
            del self._workers[name]  # Last, so that an exit in the middle of this still finds the worker.

    def _death_of(self, name: str) -> Died | None:
        process = self._workers[name]
        code = process.exitcode
        if code is None:
            if self.police_memory and _resident_bytes(process) > self.memory:
                return Died(name, "OutOfMemory", f"it passed the worker's memory limit of {format_size(self.memory)}")
            return None
        if code == EXIT_LOST_COORDINATOR:
            return Died(name, "Crashed", f"its worker lost the connection, or exited with code {code}")
        if code == -signal.SIGKILL and (kills := _oom_kills()) > self._oom_kills:
            self._oom_kills = kills
            limit = f"the pod's memory limit of {format_size(self.memory * self.processes)}"
            return Died(name, "OutOfMemory", f"it passed {limit if self.in_pod else 'the memory of this machine'}")
        how = f"was killed by signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exited with code {code}"
        return Died(name, "Crashed", f"its worker {how}")


def _resident_bytes(process: BaseProcess) -> int:
    import psutil

    try:
        return int(psutil.Process(process.pid).memory_info().rss)
    except psutil.Error:
        return 0  # It has just ended.


def _oom_kills() -> int:
    for path in _OOM_COUNTERS:
        with contextlib.suppress(OSError, KeyError):
            return int(dict(map(str.split, Path(path).read_text().splitlines()))["oom_kill"])
    return 0
