"""`kr.run`: the local runner, for Python, pytest and notebooks. The command line is a thin layer over it.

Imports are most of a small job's time, so the workers' host starts before the engine is imported, and does its own
meanwhile. That is why this module imports so little.
"""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, nullcontext
from functools import update_wrapper
from types import ModuleType
from typing import TYPE_CHECKING, Any, ParamSpec

from kubereduce.base import tracebacks
from kubereduce.base.errors import KubereduceError, UsageError
from kubereduce.base.progress import History, Progress
from kubereduce.base.sizes import GIB, MIB, parse_size
from kubereduce.engine.settings import STANDARD_OUTPUT, Settings, Tuning
from kubereduce.launch.local import streams
from kubereduce.launch.local.hosting import HostProcess
from kubereduce.launch.local.signals import termination_deferred
from kubereduce.spec.options import JobOptions, job_options, keywords_of

if TYPE_CHECKING:
    from kubereduce.api.job import Paths
    from kubereduce.io.storage import StorageConfig
    from kubereduce.launch.local.launch import LocalRun, RunResult
    from kubereduce.launch.usercode.program import FilePath, Main, Program

__all__ = ["RunRequest", "Tuning", "prepare", "run"]

P = ParamSpec("P")
MIN_MEMORY = 160 * MIB


class _LocalOptions(JobOptions, frozen=True, kw_only=True):
    """What only a run on this machine takes."""

    files: Iterable[FilePath] = ()
    workers: int | None = None
    memory: int | str | None = None
    storage: StorageConfig | None = None
    scratch: str | None = None
    split: str | None = None
    tuning: Tuning | None = None
    watch: Callable[[Progress], None] | None = None
    watch_history: Callable[[History], None] | None = None


class RunRequest(_LocalOptions, frozen=True):
    """The arguments of `kr.run`."""

    program: FilePath | ModuleType | Main | Program
    input: Paths | None = None
    output: FilePath | None = None
    params: Mapping[str, Any] | None = None


def _spread(request: Callable[P, RunRequest]) -> Callable[[Callable[[RunRequest], RunResult]], Callable[P, RunResult]]:
    """Makes a request's fields the arguments of a function, for callers, type checkers and `help` alike."""
    types = RunRequest.__annotations__ | _LocalOptions.__annotations__
    types |= {option.keyword: option.keyword_type for option in job_options()}
    defaults = dict(zip(RunRequest.__struct_fields__[1:], RunRequest.__struct_defaults__, strict=True))
    Parameter = inspect.Parameter
    parameters = [
        Parameter(
            name,
            Parameter.POSITIONAL_OR_KEYWORD if name in RunRequest.__match_args__ else Parameter.KEYWORD_ONLY,
            default=defaults.get(name, Parameter.empty),
            annotation=types[name],
        )
        for name in RunRequest.__struct_fields__
    ]

    def decorate(function: Callable[[RunRequest], RunResult]) -> Callable[P, RunResult]:
        def spread(*arguments: P.args, **keywords: P.kwargs) -> RunResult:
            try:
                return function(request(*arguments, **keywords))
            except KubereduceError as error:
                tracebacks.present(error)  # In the outermost of our frames, so that none of them is shown.
                raise

        update_wrapper(spread, function, ("__name__", "__qualname__"))
        vars(spread)["__signature__"] = inspect.Signature(parameters, return_annotation="RunResult")
        meanings = (f"{option.keyword}: {option.meaning}" for option in job_options())
        spread.__doc__ = "\n".join([inspect.cleandoc(function.__doc__ or ""), "", *meanings])
        return spread

    return decorate


@_spread(RunRequest)
def run(request: RunRequest) -> RunResult:
    """Run a program on this machine, with a worker process for each core. It needs no service.

    `program` is a `.py` file, a built-in's name, a module, or a function `main(job)`. Without `output`, what it writes
    is returned in `RunResult.pairs`; with "-", it goes to standard output. Most other arguments are the flags of
    `kubereduce run`. `workers=0` runs every task in this process, for a debugger. `watch` is called with the progress
    as it changes, and `watch_history` with the timeline so far. `scratch` is a folder for shuffles and caches.

    Raises JobFailed if the program raises, and another KubereduceError for any other fault. Nothing is then committed.
    """
    streams.fill_closed()
    with termination_deferred(), nullcontext() if request.workers == 0 else closing(HostProcess.start()) as host:
        return prepare(request).run(host)


def prepare(request: RunRequest) -> LocalRun:
    from kubereduce.api.job import as_paths
    from kubereduce.io import formats
    from kubereduce.io.storage import StorageConfig
    from kubereduce.launch.local.launch import LocalRun
    from kubereduce.launch.local.processes import cores
    from kubereduce.launch.usercode.program import Program, resolve

    workers = cores() if request.workers is None else request.workers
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
        tuning=request.tuning or Tuning(),
    )
    formats.read_options(settings.format, settings.options)
    formats.output_format(settings.output_format)
    program = request.program if isinstance(request.program, Program) else resolve(request.program, request.files)
    program.bundle.package_index = request.package_index
    storage = request.storage or StorageConfig()
    return LocalRun(program, settings, storage, workers, limit, request.scratch, request.watch, request.watch_history)
