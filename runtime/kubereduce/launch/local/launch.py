"""One local run from start to commit. However it ends, it leaves no process, no scratch and no partial output."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from kubereduce.base.context import Counts
from kubereduce.base.errors import JobFailed, UsageError
from kubereduce.base.progress import History, Progress
from kubereduce.engine.recovery.journal import Journal
from kubereduce.engine.scheduling.dispatcher import Watchers
from kubereduce.engine.scheduling.transport import Transport
from kubereduce.engine.settings import STANDARD_OUTPUT, Settings
from kubereduce.io import formats
from kubereduce.io.commit import job_folder, local_workspace, new_run, open_output
from kubereduce.io.storage import Storage, StorageConfig, join
from kubereduce.io.storage.scratch import Scratch
from kubereduce.launch import driver
from kubereduce.launch.local.hosting import HostProcess
from kubereduce.launch.local.processes import worker_processes
from kubereduce.launch.usercode import bundle
from kubereduce.launch.usercode.program import Program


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


@dataclass
class LocalRun:
    program: Program
    settings: Settings
    storage_config: StorageConfig
    workers: int
    memory: int | None
    scratch_path: str | None
    watch: Callable[[Progress], None] | None
    watch_history: Callable[[History], None] | None

    def run(self, host: HostProcess | None) -> RunResult:
        """Without a host, tasks run in this process."""
        began = time.monotonic()
        settings, storage, run = self.settings, Storage(self.storage_config), new_run()
        commits = settings.output not in (None, STANDARD_OUTPUT) and not settings.is_trial
        output = open_output(storage, str(settings.output), run, settings.mode) if commits else None
        with local_workspace(storage, run, output, self.scratch_path) as workspace, ExitStack() as working:
            folder = job_folder(self.scratch_path, run) if self.scratch_path else workspace
            scratch = Scratch(storage, join(folder, "data"), key := os.urandom(32))
            coordinator, inline = self._start_workers(host, working, scratch, key, Path(workspace))
            try:
                with working, self._program_active(Path(workspace)):
                    ending = coordinator.run_main(output, is_local=True)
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
        storage = Storage(self.storage_config)
        with local_workspace(storage, new_run(), None, None) as workspace, ExitStack() as stack:
            scratch = Scratch(storage, join(workspace, "data"), key := os.urandom(32))
            coordinator, _ = self._start_workers(None, stack, scratch, key, Path(workspace))
            with self._program_active(Path(workspace)):
                return coordinator.explain()

    def _start_workers(
        self, host: HostProcess | None, stack: ExitStack, scratch: Scratch, key: bytes, workspace: Path
    ) -> tuple[driver.Coordinator, Any]:
        program, settings, watch = self.program, self.settings, self.watch
        watchers = Watchers(watch and (lambda report: watch(report.progress)), self.watch_history)
        memory, inline = settings.worker_memory, None
        transport: Transport
        if host:
            processes = worker_processes(
                host, self.workers, key, workspace / "workers", memory, self.memory is not None
            )
            transport, watchers.on_tick = stack.enter_context(processes)
        else:
            from kubereduce.launch.local.inline import InlineWorker

            transport = inline = InlineWorker(driver.setup_for(program, settings, scratch), key, memory)
        coordinator = driver.Coordinator(
            program.name, program, settings, scratch, Journal(scratch), transport, watchers, time.monotonic
        )
        if inline:
            inline.fetch = coordinator.blobs.data
        return coordinator, inline

    @contextmanager
    def _program_active(self, workspace: Path) -> Iterator[None]:
        bundle.unpack(self.program.bundle, workspace / "main")
        with bundle.activated(self.program.bundle, workspace / "main"), _standard_output_kept_clean(self.settings):
            yield

    def _announce(self, coordinator: driver.Coordinator, progress: Progress) -> History:
        history = coordinator.history(progress)
        if self.watch:
            self.watch(progress)
        if self.watch_history:
            self.watch_history(history)
        return history


@contextmanager
def _standard_output_kept_clean(settings: Settings) -> Iterator[None]:
    """Even a command that `main` starts must not print among the pairs, or before the result."""
    if settings.output is None:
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
