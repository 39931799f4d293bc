"""Checks a running job's reduction without the program noticing, and fails the job on a proof."""

import decimal
import io
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from functools import wraps
from typing import Any

from kubereduce.base.errors import BrokenLaw
from kubereduce.engine import vectorize
from kubereduce.engine.laws import checks
from kubereduce.engine.laws.search import CHEAP, THOROUGH
from kubereduce.engine.protocol.tasks import LawCheck
from kubereduce.pairs.keys import collate
from kubereduce.pairs.operations import Folding, Grouping, PairFunction

Group = tuple[Any, list[Any]]

_ADVICE = (
    "So the answer would depend on how the input is split. To accept that, set --laws warn (spec.laws in a manifest, "
    "laws= in kr.run)"
)


def enforce(
    operation: Grouping | Folding, groups: list[Group], level: LawCheck, warn: Callable[[str], None], of_partials: bool
) -> None:
    """`groups` are keys with neighbouring values, the largest first. `operation` is a copy that may be used up."""
    thorough = level == "full"
    with _unnoticed():
        findings = _findings(operation, groups if thorough else _stretches(groups), thorough, of_partials)
    if level == "fail" and not all(isinstance(finding, checks.Doubt) for finding in findings):
        raise BrokenLaw(" ".join([*findings, _ADVICE]))
    for finding in findings:
        warn(finding)


def _stretches(groups: list[Group]) -> list[Group]:
    """The start of the largest few groups, and the end of the very largest, since data often starts out uniform."""
    ends = [(key, values[-CHEAP.values :]) for key, values in groups[:2] if len(values) > CHEAP.values]
    return groups[: CHEAP.groups - len(ends)] + ends


def _findings(operation: Grouping | Folding, groups: list[Group], thorough: bool, of_partials: bool) -> list[str]:
    if isinstance(operation, Grouping):
        assert operation.combiner
        combiner = _sorting(operation.combiner, operation.sort_values)
        reducer = combiner if operation.reducer == operation.combiner else None
        # A job runs the reducer again only if it is known to have no side effects.
        if operation.reducer and (thorough or not (reducer or vectorize.obstacle(operation.reducer, "reduce"))):
            reducer = _sorting(operation.reducer, operation.sort_values)
        return checks.check_combiner(combiner, reducer, groups, thorough=thorough, of_partials=of_partials)
    first, *others = (values for _, values in groups[: THOROUGH.groups])
    zero = operation.zero[0] if operation.zero else checks.MISSING
    if operation.add and not of_partials:
        return checks.check_aggregate(zero, operation.add, operation.merge, first, thorough=thorough, others=others)
    zero = checks.MISSING if operation.add else zero
    return checks.check_operation(
        operation.merge, first, zero, thorough=thorough, others=others, of_partials=of_partials
    )


def _sorting(function: PairFunction, sort_values: Any) -> PairFunction:
    if not sort_values:
        return function
    order = (lambda value: collate(sort_values(value))) if callable(sort_values) else collate
    return wraps(function)(lambda key, values: function(key, iter(sorted(values, key=order))))


@contextmanager
def _unnoticed() -> Iterator[None]:
    with ExitStack() as stack:
        stack.enter_context(redirect_stdout(io.StringIO()))
        stack.enter_context(redirect_stderr(io.StringIO()))
        stack.enter_context(warnings.catch_warnings(record=True))
        stack.enter_context(decimal.localcontext())
        if logging := sys.modules.get("logging"):
            stack.callback(logging.disable, logging.root.manager.disable)
            logging.disable()
        yield
