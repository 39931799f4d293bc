"""`kr.run`: the local runner, for Python, pytest and notebooks. The command line is a thin layer over it.

Imports are most of a small job's time, so the workers' host starts before the engine is imported, and does its own
meanwhile. That is why this module imports so little.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from contextlib import closing, nullcontext
from functools import update_wrapper
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from kubereduce.base import tracebacks
from kubereduce.base.errors import KubereduceError
from kubereduce.engine.settings import Tuning
from kubereduce.launch.local import streams
from kubereduce.launch.local.hosting import HostProcess
from kubereduce.launch.local.request import LocalOptions, RunRequest, SessionRequest
from kubereduce.launch.local.signals import termination_deferred
from kubereduce.spec.options import job_options

if TYPE_CHECKING:
    from kubereduce.launch.local.launch import RunResult
    from kubereduce.launch.local.session import Session

__all__ = ["Tuning", "run", "session"]

P = ParamSpec("P")
R = TypeVar("R", bound=LocalOptions)
T = TypeVar("T")


def _spread(request: Callable[P, R]) -> Callable[[Callable[[R], T]], Callable[P, T]]:
    """Makes a request's fields the arguments of a function, for callers, type checkers and `help` alike."""
    kind: Any = request
    types = kind.__annotations__ | LocalOptions.__annotations__
    types |= {option.keyword: option.keyword_type for option in job_options()}
    defaults = dict(zip(reversed(kind.__struct_fields__), reversed(kind.__struct_defaults__), strict=False))
    Parameter = inspect.Parameter
    parameters = [
        Parameter(
            name,
            Parameter.POSITIONAL_OR_KEYWORD if name in kind.__match_args__ else Parameter.KEYWORD_ONLY,
            default=defaults.get(name, Parameter.empty),
            annotation=types[name],
        )
        for name in kind.__struct_fields__
    ]

    def decorate(function: Callable[[R], T]) -> Callable[P, T]:
        def spread(*arguments: P.args, **keywords: P.kwargs) -> T:
            try:
                return function(request(*arguments, **keywords))
            except KubereduceError as error:
                tracebacks.present(error)  # In the outermost of our frames, so that none of them is shown.
                raise

        update_wrapper(spread, function, ("__name__", "__qualname__"))
        vars(spread)["__signature__"] = inspect.Signature(
            parameters, return_annotation=function.__annotations__["return"]
        )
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
        from kubereduce.launch.local.launch import LocalRun

        return LocalRun(request).run(host)


@_spread(SessionRequest)
def session(request: SessionRequest) -> Session:
    """A job on this machine that stays open, for a notebook or a prompt. It takes the keywords of `run`.

    Workers and caches last until `close()`, which commits the writes. An error or an interrupt ends only its action.
    """
    from kubereduce.launch.local.session import Session, calling_module

    return Session(request, calling_module())
