"""One local run from start to commit. However it ends, it leaves no process, no scratch and no partial output."""

import logging
import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from kubereduce.api.job import as_paths
from kubereduce.base.context import Counts
from kubereduce.base.errors import JobFailed, UsageError
from kubereduce.base.progress import History, Progress
from kubereduce.base.sizes import GIB, MIB, parse_size
from kubereduce.engine.recovery.journal import Journal
from kubereduce.engine.scheduling.dispatcher import Watchers
from kubereduce.engine.scheduling.transport import Transport
from kubereduce.engine.settings import STANDARD_OUTPUT, Settings, Tuning
from kubereduce.io import formats
from kubereduce.io.commit import job_folder, local_workspace, new_run, open_output
from kubereduce.io.storage import Storage, StorageConfig, absolute, join
from kubereduce.io.storage.scratch import Scratch
from kubereduce.launch import driver
from kubereduce.launch.local.cores import cores
from kubereduce.launch.local.hosting import HostProcess
from kubereduce.launch.local.processes import worker_processes
from kubereduce.launch.local.request import RunRequest
from kubereduce.launch.local.reuse_key import reuse_key
from kubereduce.launch.usercode import bundle
from kubereduce.launch.usercode.program import Program, resolve
from kubereduce.spec.options import keywords_of

log = logging.getLogger(__name__)

MIN_MEMORY = 160 * MIB


@dataclass(frozen=True)
class RunResult:
    result: Any
    """What `main` returned."""
    counters: Counts
    seconds: float
    warnings: list[str]
    """Laws that the program was seen to break, and records that were skipped."""
    files: list[str]
    """The part files that this run committed."""
    writes: dict[str | None, list[tuple[Any, Any]]]
    """The pairs of each `write`, by its name or None, if the run had no output."""
    history: History = field(repr=False)
    """The timings of every stage and attempt."""

    @property
    def pairs(self) -> list[tuple[Any, Any]]:
        """The pairs of the `write` that has no name, or of the only one."""
        if None in self.writes or len(self.writes) < 2:
            return self.writes.get(None, next(iter(self.writes.values()), []))
        raise UsageError(f"the program wrote {', '.join(map(repr, self.writes))}: take one as writes[name]")


class LocalRun:
    def __init__(self, request: RunRequest, is_session: bool = False) -> None:
        """Refuses what is wrong with the request."""
        self._request = request
        self._workers = cores() if request.workers is None else request.workers
        self._settings = _settings_of(request, self._workers, is_session)
        self._storage = Storage(request.storage or StorageConfig())
        given = request.program
        self._program = given if isinstance(given, Program) else resolve(given, request.files)
        self._program.bundle.package_index = request.package_index
        if request.reuse:
            self._program.keep_its_name()

    def run(self, host: HostProcess | None) -> RunResult:
        """Without a host, tasks run in this process."""
        began = time.monotonic()
        settings, storage, run = self._settings, self._storage, new_run()
        commits = settings.output not in (None, STANDARD_OUTPUT) and not settings.is_trial
        output = open_output(storage, str(settings.output), run, settings.mode) if commits else None
        with local_workspace(storage, run, output, self._request.scratch) as workspace, ExitStack() as working:
            folder = job_folder(self._request.scratch, run) if self._request.scratch else workspace
            scratch = Scratch(storage, join(folder, "data"), key := os.urandom(32), driver.shelf_of(settings))
            coordinator, inline = self._start_workers(host, working, scratch, key, Path(workspace))
            try:
                with working, self._program_active(Path(workspace)):
                    ending = coordinator.run_main(output, keep_pairs=not settings.is_session)
                progress = coordinator.succeeded(ending.result, needs_json=settings.output is not None)
                files = output.commit(ending.parts, lambda: None, ending.tables) if output and ending.written else []
            except BaseException as error:
                history = self._announce(coordinator, driver.failed(coordinator.progress(), error))
                if isinstance(error, JobFailed):
                    error.history = history
                    error.__cause__ = (inline and inline.last_error) or error.__cause__
                raise
            history = self._announce(coordinator, progress)
            if settings.output == STANDARD_OUTPUT:
                _print_parts(storage, ending)
        seconds = time.monotonic() - began
        return RunResult(ending.result, progress.counters, seconds, progress.warnings, files, ending.pairs, history)

    def explain(self) -> str:
        storage = self._storage
        with local_workspace(storage, new_run(), None, None) as workspace, ExitStack() as stack:
            scratch = Scratch(storage, join(workspace, "data"), key := os.urandom(32), driver.shelf_of(self._settings))
            coordinator, _ = self._start_workers(None, stack, scratch, key, Path(workspace))
            with self._program_active(Path(workspace)):
                return coordinator.explain()

    def _start_workers(
        self, host: HostProcess | None, stack: ExitStack, scratch: Scratch, key: bytes, workspace: Path
    ) -> tuple[driver.Coordinator, Any]:
        program, settings, watch = self._program, self._settings, self._request.watch
        watchers = Watchers(watch and (lambda report: watch(report.progress)), self._request.watch_history)
        memory, inline = settings.worker_memory, None
        transport: Transport
        if host:
            processes = worker_processes(
                host, self._workers, key, workspace / "workers", memory, self._request.memory is not None
            )
            transport, watchers.on_tick = stack.enter_context(processes)
        else:
            from kubereduce.launch.local.inline import InlineWorker

            transport = inline = InlineWorker(driver.setup_for(program, settings, scratch), key, memory)
        journal = Journal(scratch)
        coordinator = driver.Coordinator(
            program.name, program, settings, scratch, journal, transport, watchers, time.monotonic
        )
        if inline:
            inline.fetch = coordinator.blobs.data
        return coordinator, inline

    @contextmanager
    def _program_active(self, workspace: Path) -> Iterator[None]:
        bundle.unpack(self._program.bundle, workspace / "main")
        with bundle.activated(self._program.bundle, workspace / "main"), _standard_output_kept_clean(self._settings):
            yield

    def _announce(self, coordinator: driver.Coordinator, progress: Progress) -> History:
        progress.traffic += self._storage.meter.take()
        history = coordinator.history(progress)
        if self._request.watch:
            self._request.watch(progress)
        if self._request.watch_history:
            self._request.watch_history(history)
        return history


def _settings_of(request: RunRequest, workers: int, is_session: bool) -> Settings:
    if workers < 0:
        raise UsageError(f"workers must be 0 or more, not {workers}")
    limit = None if request.memory is None else parse_size(request.memory)
    if limit is not None and limit < MIN_MEMORY:
        raise UsageError(f"a worker needs at least {MIN_MEMORY // MIB}Mi of memory, not {request.memory}")
    if request.output == STANDARD_OUTPUT and not hasattr(sys.stdout, "buffer"):
        raise UsageError("standard output takes no bytes here, as in a notebook: leave out `output` to get the pairs")
    options = keywords_of(request)
    if request.laws == "sample":
        options["laws"] = "fail"
    if request.reuse is not None:
        options["reuse"] = absolute(request.reuse)
    if request.split is not None:
        options |= {"max_attempts": 1, "laws": "off"}
    settings = Settings(
        **options,
        input=[] if request.input is None else as_paths(request.input),
        output=None if request.output is None else os.fspath(request.output),
        params=request.params or {},
        slots=max(workers, 1),
        worker_memory=limit or GIB,
        only_split=request.split,
        is_session=is_session,
        base_folder=os.curdir if is_session else os.getcwd(),  # A notebook may move between cells.
        reuse_key=b"" if request.reuse is None else reuse_key(options["reuse"]),
        tuning=request.tuning or Tuning(),
    )
    formats.read_options(settings.format, settings.options)
    formats.output_format(settings.output_format)
    return settings


@contextmanager
def _standard_output_kept_clean(settings: Settings) -> Iterator[None]:
    """Even a command that `main` starts must not print among the pairs, or before the result."""
    if settings.output is None or settings.is_session:
        yield
        return
    print(end="", flush=True)  # A daemon may have no `sys.stdout`.
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


def _print_parts(storage: Storage, ending: driver.Ending) -> None:
    def opened(urls: list[str]) -> Iterator[BinaryIO]:
        for url in urls:
            with storage.open(url) as stream:
                yield stream

    for write in ending.written:
        formats.concatenate(write.format, opened([part.staged for part in write.parts]), sys.stdout.buffer)
    sys.stdout.buffer.flush()
