"""Finds a module's `main`, or makes one from its `mapper`, `reducer` and `combiner`."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from kubereduce.api.job import Job
from kubereduce.base.errors import UsageError
from kubereduce.capture.bytecode import uses_of
from kubereduce.capture.modules import functions_of

Main = Callable[..., Any]

_AROUND_MAP = "in main(job), put it around the loop of a function for map_partitions"
_AROUND_REDUCE = "in main(job), call map_reduce(mapper, None), then map_partitions with itertools.groupby"
_IN_MAIN = "in main(job), call job.read().map_reduce(mapper, reducer, {}).write()"
_COMMAND = "run shell commands with --mapper, --combiner and --reducer"
_MRJOB_METHODS = {
    "mapper_init": _AROUND_MAP,
    "mapper_final": _AROUND_MAP,
    "reducer_init": _AROUND_REDUCE,
    "reducer_final": _AROUND_REDUCE,
    "combiner_init": _AROUND_MAP,
    "combiner_final": _AROUND_MAP,
    "mapper_raw": "define mapper(path, data), and run with --format files",
    **{f"{role}_{how}": _COMMAND for role in ("mapper", "combiner", "reducer") for how in ("cmd", "pre_filter")},
    "steps": "define main(job), with a call of map_reduce for each step",
    "configure_args": "give main(job) parameters, and set them with --param",
    "jobconf": "use the flags of `kubereduce run`",
}
_MRJOB_SETTINGS = {
    "SORT_VALUES": _IN_MAIN.format("sort_values=True"),
    "PARTITIONER": _IN_MAIN.format("partitioner=..."),
    "INPUT_PROTOCOL": "use --format",
    "HADOOP_INPUT_FORMAT": "use --format",
    "OUTPUT_PROTOCOL": "use --output-format",
    "HADOOP_OUTPUT_FORMAT": "use --output-format",
    "INTERNAL_PROTOCOL": "remove it, since values keep their types",
    "JOBCONF": "use the flags of `kubereduce run`",
    **dict.fromkeys(("FILES", "DIRS", "ARCHIVES"), "use --file"),
}


def main_of(module: ModuleType, name: str, source: str) -> Main:
    _refuse_mrjobs_names(module, name, source)
    if callable(main := getattr(module, "main", None)):
        return main  # type: ignore[no-any-return]
    mapper, reducer, combiner = (getattr(module, part, None) for part in ("mapper", "reducer", "combiner"))
    if not mapper and not reducer:
        is_mrjob = any(hasattr(each, "mapper") or hasattr(each, "steps") for each in vars(module).values())
        advice = ": turn the methods of its class into functions, and drop self" if is_mrjob else ""
        raise UsageError(f"the program {name} defines neither main(job) nor mapper(key, value){advice}")
    if combiner and not reducer:
        raise UsageError(f"the program {name} has a combiner but no reducer: a combiner may run any number of times")
    for setting in ("partitioner", "sort_values"):  # Ignoring one would silently give another result.
        if reducer and hasattr(module, setting):
            raise UsageError(
                f"the program {name} defines {setting}, which takes effect only in main(job): "
                f"call job.read().map_reduce(mapper, reducer, {setting}={setting}).write() there"
            )

    def one_round(job: Job) -> None:
        pairs = job.read()
        (pairs.map_reduce(mapper, reducer, combiner) if reducer else pairs.map(mapper)).write()  # type: ignore[arg-type]

    return one_round


def _refuse_mrjobs_names(module: ModuleType, name: str, source: str) -> None:
    """Unless the program uses the name itself, which makes it an ordinary function or constant."""
    defined = {each: advice for each, advice in _MRJOB_METHODS.items() if callable(vars(module).get(each))}
    defined |= {each: advice for each, advice in _MRJOB_SETTINGS.items() if vars(module).get(each)}
    if not defined:
        return
    codes = [compile(source, name, "exec")] if source else [each.__code__ for each in functions_of(module)]
    for each, advice in defined.items():
        if not any(each in uses_of(code).globals for code in codes):
            raise UsageError(f"the program {name} defines mrjob's {each}, which kubereduce would never use: {advice}")
