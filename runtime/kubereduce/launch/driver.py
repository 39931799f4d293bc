"""Runs a program's `main` to its end. Committing what it wrote is left to the launcher."""

import contextlib
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec

from kubereduce.api.dataset import Dataset
from kubereduce.api.job import Job
from kubereduce.base import context, tracebacks
from kubereduce.base.errors import (
    JobFailed,
    KubereduceError,
    OutputError,
    ProgramError,
    Superseded,
    TransientStorageError,
    UsageError,
)
from kubereduce.base.printing import is_for_printing
from kubereduce.base.progress import History, Progress
from kubereduce.capture.blobs import Blobs, Freezer
from kubereduce.engine.actions.engine import Engine
from kubereduce.engine.actions.explaining import ExplainingEngine, ResultNeeded
from kubereduce.engine.actions.stages import LostResult, Stages, StartOver
from kubereduce.engine.actions.turns import taking_turns
from kubereduce.engine.actions.writes import StagedWrite
from kubereduce.engine.planning.explaining import Explanation
from kubereduce.engine.protocol.messages import Setup
from kubereduce.engine.recovery.journal import Journal, Restarted
from kubereduce.engine.recovery.reuse import Reuse
from kubereduce.engine.scheduling.dispatcher import Dispatcher, Watchers
from kubereduce.engine.scheduling.scheduler import Scheduler
from kubereduce.engine.scheduling.tracker import Tracker
from kubereduce.engine.scheduling.transport import Transport
from kubereduce.engine.settings import STANDARD_OUTPUT, Settings
from kubereduce.io import formats
from kubereduce.io.commit import Output, Part
from kubereduce.io.commit.table import Table
from kubereduce.io.storage import absolute
from kubereduce.io.storage.scratch import Scratch
from kubereduce.io.storage.shelf import Shelf
from kubereduce.launch.usercode import params
from kubereduce.launch.usercode.bundle import folder_of
from kubereduce.launch.usercode.program import Main, Program


@dataclass
class Ending:
    result: Any
    written: list[StagedWrite]
    pairs: dict[str | None, list[tuple[Any, Any]]]  # By the name of the write.

    @property
    def parts(self) -> list[Part]:
        return [part for write in self.written for part in write.parts]

    @property
    def tables(self) -> dict[str, Table]:
        return {write.folder: write.table for write in self.written}


class Coordinator:
    """Builds the parts of the engine, and gives each what it uses."""

    def __init__(
        self,
        name: str,
        program: Program,
        settings: Settings,
        scratch: Scratch,
        journal: Journal,
        transport: Transport,
        watchers: Watchers,
        clock: Callable[[], float],
    ) -> None:
        self._program = program
        self._settings = settings
        self._scratch = scratch
        self._journal = journal
        self._transport = transport
        self._losses = 0  # Of kept results.
        self.blobs = Blobs()
        self._tracker = tracker = Tracker(name, clock)
        tracker.tasks_done = journal.past.tasks_done
        scheduler = Scheduler(settings, journal.incarnation, transport.send, clock)
        scheduler.node_rules = dict(journal.past.node_rules)
        scheduler.inherit(journal.past.cached())
        setup = setup_for(program, settings, scratch)
        self._dispatcher = Dispatcher(
            scheduler, tracker, transport, watchers, clock, setup, self.blobs.data, journal.record, settings.slots
        )

    def run_main(self, output: Output | None, keep_pairs: bool = False, patience: float = 0) -> Ending:
        """Raises only KubereduceErrors and interruptions. The program's bundle must be active.

        With `keep_pairs`, a job that has no output collects what it writes. `patience` is how long to wait at the
        end for the hosts to go.
        """
        try:
            self._transport.start(self._dispatcher)
            while True:
                try:
                    engine, result = self._call_main(Engine, output, keep_pairs)
                    break
                except StartOver as cause:
                    self._losses += isinstance(cause, LostResult)
                    self._start_over()
        except KubereduceError as error:
            if is_for_a_successor(error):
                patience = 0  # The hosts stay for it.
            raise
        finally:
            self._dispatcher.close(patience)
        if output and not (engine.written or is_for_printing(output.url) or self._settings.is_session):
            raise UsageError(f"the program wrote nothing to {output.url}: call write(), or give the job no output")
        ending = Ending(result, engine.written, engine.kept_pairs)
        if output:
            output.check_parts(ending.parts, ending.tables)
        return ending

    def explain(self) -> str:
        """The plan of each action, as far as `main` gets without results."""
        from kubereduce.engine.actions.inspecting import Inspector  # A run's coordinator does without the translator.

        explanation = Explanation(Inspector(self.blobs, self._settings.vectorize), self._settings.tuning)
        with contextlib.suppress(ResultNeeded):
            self._call_main(partial(ExplainingEngine, explanation), None, keep_pairs=True)
        return "\n".join(explanation.lines) or "main calls no action, so nothing would run."

    def progress(self) -> Progress:
        return self._dispatcher.progress()

    def history(self, progress: Progress) -> History:
        return self._tracker.history(progress)

    def succeeded(self, result: Any, needs_json: bool) -> Progress:
        """The final progress. Make it before the commit, since the result may have no JSON form."""
        progress = self.progress()
        progress.phase = "Succeeded"
        try:
            progress.result = json.loads(formats.to_json(result))  # Unlike msgspec, it reads NaN.
        except (OutputError, RecursionError) as error:
            if needs_json:
                raise ProgramError(f"what main returned has no JSON form: {error}") from None
        return progress

    def _call_main(self, kind: Callable[..., Engine], output: Output | None, keep_pairs: bool) -> tuple[Engine, Any]:
        program, journal, tracker, settings = self._program, self._journal, self._tracker, self._settings
        stages = Stages(self._dispatcher, tracker, journal, self._scratch.storage, settings, self.blobs.released)
        loading = self.blobs.of_program(program.load, program.bundle.module, isinstance(program.target, str))
        url = output.url if output else None
        facts = list(settings.input), url, settings.output_format, settings.worker_memory, settings.partitions
        try:
            with (
                context.entered(context.Context(tracker.counts_of_main)),
                contextlib.nullcontext() if settings.is_session else contextlib.redirect_stdout(sys.stderr),
                loading as (main, freezer),
            ):
                stages.reuse = self._reuse(freezer, looks_only=kind is not Engine)
                engine = kind(stages, freezer, journal, tracker, self._scratch, settings, output, keep_pairs)
                with taking_turns(engine, self._dispatcher) as shared:
                    result = _call(main, Job(shared, *facts), settings)
                engine.write_errors()
                return engine, result
        except KubereduceError:
            raise
        except (Exception, SystemExit) as error:
            raise JobFailed(tracebacks.describe(error)) from error

    def _reuse(self, freezer: Freezer, looks_only: bool) -> Reuse | None:
        if not self._scratch.shelf:
            return None
        bundle, settings = self._program.bundle, self._settings
        fingerprinter = freezer.fingerprinter(bundle.source, bundle.files, folder_of(bundle))
        return Reuse(self._scratch, fingerprinter, self._program.name, settings, self._losses, looks_only)

    def _start_over(self) -> None:
        self._journal.past.add(Restarted())
        self._journal.record(Restarted())
        self._journal.fence()
        with self._dispatcher.lock:
            self._tracker.start_over()


def setup_for(program: Program, settings: Settings, scratch: Scratch) -> Setup:
    tuning = settings.tuning
    sizes = tuning.buffer_bytes, tuning.batch_pairs, tuning.vectorize_bytes if settings.vectorize else None
    return Setup(scratch.storage.config, scratch.folder, program.bundle, *sizes, scratch.shelf)


def shelf_of(settings: Settings) -> Shelf | None:
    if settings.reuse is None:
        return None
    folder = absolute(settings.reuse)
    if settings.output not in (None, STANDARD_OUTPUT) and f"{folder}/".startswith(f"{absolute(str(settings.output))}/"):
        raise UsageError(f"the reuse folder {folder} is inside the output, which holds only what a job commits")
    return Shelf(folder, settings.reuse_key)


def is_for_a_successor(error: KubereduceError) -> bool:
    """Whether it ends only this coordinator, and not the job."""
    return isinstance(error, Superseded | TransientStorageError) and not error.failure


def failed(progress: Progress, error: BaseException) -> Progress:
    failure = error.failure if isinstance(error, KubereduceError) else None
    return msgspec.structs.replace(progress, phase="Failed", error=failure or tracebacks.describe(error))


def _call(main: Main, job: Job, settings: Settings) -> Any:
    result = main(job, **params.bind(main, settings.params))
    if isinstance(result, Dataset):
        raise ProgramError("main returned a dataset: call write() on it, or return its collect()")
    if hasattr(result, "__next__") or hasattr(result, "__await__"):
        raise ProgramError(f"main returned a {type(result).__name__}: it must be a plain function that returns data")
    return result
