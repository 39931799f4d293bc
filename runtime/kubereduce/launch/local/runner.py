"""`kr.run`: the local runner, for Python, pytest and notebooks. The command line is a thin layer over it."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from types import ModuleType
from typing import Any, Literal

from kubereduce.api.job import Paths, as_paths
from kubereduce.base import tracebacks
from kubereduce.base.errors import KubereduceError, UsageError
from kubereduce.base.progress import History, Progress
from kubereduce.base.sizes import GIB, MIB, parse_size
from kubereduce.engine.protocol.tasks import LawCheck
from kubereduce.engine.settings import STANDARD_OUTPUT, Settings, Tuning
from kubereduce.io import formats
from kubereduce.io.storage import StorageConfig
from kubereduce.launch.local.launch import LocalRun, RunResult
from kubereduce.launch.local.processes import cores
from kubereduce.launch.local.signals import termination_deferred
from kubereduce.launch.usercode.program import FilePath, Main, Program, resolve

__all__ = ["RunResult", "Tuning", "run"]

MIN_MEMORY = 160 * MIB


def run(
    program: FilePath | ModuleType | Main | Program,
    input: Paths | None = None,
    output: FilePath | None = None,
    params: Mapping[str, Any] | None = None,
    *,
    files: Iterable[FilePath] = (),
    format: str | None = None,
    encoding: str | None = None,
    options: Mapping[str, Any] | None = None,
    output_format: str | None = None,
    csv_guard: bool = True,
    overwrite: bool = False,
    append: bool = False,
    replace_partitions: bool = False,
    workers: int | None = None,
    partitions: int | None = None,
    split_size: int | str | None = None,
    memory: int | str | None = None,
    max_attempts: int = 4,
    speculation: bool = True,
    task_timeout: float = 600,
    storage: StorageConfig | None = None,
    scratch: str | None = None,
    package_index: str | None = None,
    split: str | None = None,
    laws: LawCheck | Literal["sample"] = "fail",
    tuning: Tuning | None = None,
    watch: Callable[[Progress], None] | None = None,
    watch_history: Callable[[History], None] | None = None,
) -> RunResult:
    """Run a program on this machine, with a worker process for each core. It needs no service.

    `program` is a `.py` file, a built-in's name, a module, or a function `main(job)`. Without `output`, what it writes
    is returned in `RunResult.pairs`; with "-", it goes to standard output. Most other arguments are the flags of
    `kubereduce run`. `workers=0` runs every task in this process, for a debugger. `watch` is called with the progress
    as it changes, and `watch_history` with the timeline so far. `scratch` is a folder for shuffles and caches.

    Raises JobFailed if the program raises, and another KubereduceError for any other fault. Nothing is then committed.
    """
    workers = cores() if workers is None else workers
    if workers < 0:
        raise UsageError(f"workers must be 0 or more, not {workers}")
    limit = None if memory is None else parse_size(memory)
    if limit is not None and limit < MIN_MEMORY:
        raise UsageError(f"a worker needs at least {MIN_MEMORY // MIB}Mi of memory, not {memory}")
    if output == STANDARD_OUTPUT and not hasattr(sys.stdout, "buffer"):
        raise UsageError("standard output takes no bytes here, as in a notebook: leave out `output` to get the pairs")
    options = {**(options or {}), **({"encoding": encoding} if encoding else {})}
    formats.read_options(format, options)
    formats.output_format(output_format)
    settings = Settings(
        input=[] if input is None else as_paths(input),
        output=None if output is None else os.fspath(output),
        params=params or {},
        format=format,
        options=options,
        output_format=output_format,
        csv_guard=csv_guard,
        overwrite=overwrite,
        append=append,
        replace_partitions=replace_partitions,
        partitions=partitions,
        split_size=None if split_size is None else parse_size(split_size),
        max_attempts=max_attempts if split is None else 1,
        speculation=speculation,
        task_timeout=task_timeout,
        slots=max(workers, 1),
        worker_memory=limit or GIB,
        only_split=split,
        laws="off" if split is not None else "fail" if laws == "sample" else laws,
        tuning=tuning or Tuning(),
    )
    resolved = program if isinstance(program, Program) else resolve(program, files)
    resolved.bundle.package_index = package_index
    local = LocalRun(resolved, settings, storage or StorageConfig(), workers, limit, scratch, watch, watch_history)
    try:
        with termination_deferred():
            return local.run()
    except KubereduceError as error:
        tracebacks.present(error)
        raise
