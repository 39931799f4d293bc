"""Runs a program's `main` to its end. Committing what it wrote is left to the launcher."""

import contextlib
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec

from kubereduce.api.dataset import Dataset
from kubereduce.api.job import Job
from kubereduce.base import context, tracebacks
from kubereduce.base.errors import JobFailed, KubereduceError, OutputError, ProgramError, UsageError
from kubereduce.base.progress import Progress
from kubereduce.engine.actions.engine import Engine
from kubereduce.engine.actions.stages import StartOver
from kubereduce.engine.actions.turns import taking_turns
from kubereduce.engine.actions.writes import Written
from kubereduce.engine.recovery.journal import Restarted
from kubereduce.engine.scheduling.hub import Hub
from kubereduce.engine.settings import Settings
from kubereduce.io import formats
from kubereduce.io.commit import Output, Part, is_for_printing
from kubereduce.io.commit.table import Table
from kubereduce.io.storage.scratch import Scratch
from kubereduce.launch.usercode import params
from kubereduce.launch.usercode.program import Program


@dataclass
class Ending:
    result: Any
    written: list[Written]
    pairs: dict[str | None, list[tuple[Any, Any]]]  # By the name of the write.

    @property
    def parts(self) -> list[Part]:
        return [part for write in self.written for part in write.parts]

    @property
    def tables(self) -> dict[str, Table]:
        return {write.folder: write.table for write in self.written}


def run_main(
    program: Program, hub: Hub, scratch: Scratch, settings: Settings, output: Output | None, is_local: bool
) -> Ending:
    """Raises only KubereduceErrors and interruptions. The program's bundle must be active."""
    in_main = context.Context(hub.tracker.counts_of_main)
    while True:
        engine = Engine(hub, scratch, settings, output, keep_pairs=is_local)
        try:
            with (
                context.entered(in_main),
                contextlib.redirect_stdout(sys.stderr),
                hub.blobs.of_program(program.load, program.bundle.module, isinstance(program.target, str)) as main,
                taking_turns(engine, hub) as shared,
            ):
                url = output.url if output else None
                job = Job(
                    shared,
                    list(settings.input),
                    url,
                    settings.output_format,
                    settings.worker_memory,
                    settings.partitions,
                )
                result = _call(main, job, settings)
            break
        except StartOver:
            hub.journal.past.add(Restarted())
            hub.journal.record(Restarted())
            hub.journal.fence()
            hub.tracker.start_over()
        except KubereduceError:
            raise
        except (Exception, SystemExit) as error:
            raise JobFailed(tracebacks.describe(error)) from error
    if output and not engine.written and not is_for_printing(output.url):
        raise UsageError(f"the program wrote nothing to {output.url}: call write(), or give the job no output")
    ending = Ending(result, engine.written, engine.kept_pairs)
    if output:
        output.check_parts(ending.parts, ending.tables)
    return ending


def succeeded(hub: Hub, result: Any, needs_json: bool) -> Progress:
    """The final progress. Make it before the commit, since the result may have no JSON form."""
    progress = hub.progress()
    progress.phase = "Succeeded"
    try:
        progress.result = json.loads(formats.to_json(result))  # Unlike msgspec, it reads NaN.
    except (OutputError, RecursionError) as error:
        if needs_json:
            raise ProgramError(f"what main returned has no JSON form: {error}") from None
    return progress


def failed(progress: Progress, error: BaseException) -> Progress:
    failure = error.failure if isinstance(error, KubereduceError) else None
    return msgspec.structs.replace(progress, phase="Failed", error=failure or tracebacks.describe(error))


def _call(main: Callable[..., Any], job: Job, settings: Settings) -> Any:
    result = main(job, **params.bind(main, settings.params))
    if isinstance(result, Dataset):
        raise ProgramError("main returned a dataset: call write() on it, or return its collect()")
    if hasattr(result, "__next__") or hasattr(result, "__await__"):
        raise ProgramError(f"main returned a {type(result).__name__}: it must be a plain function that returns data")
    return result
