"""Runs the law checks on the first pairs that reach an operation, without the program noticing."""

import io
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from itertools import chain
from typing import Any

from kubereduce import laws
from kubereduce.pairs.batch import Batch
from kubereduce.pairs.frame import Frame, concat
from kubereduce.pairs.keys import collate
from kubereduce.pairs.operations import Folding, Grouping, PairFunction
from kubereduce.sizes import KIB
from kubereduce.worker.attempt import Attempt

_SAMPLE_PAIRS = {"sample": 256, "full": 20_000}
_SAMPLE_BYTES = {"sample": 64 * KIB, "full": 8192 * KIB}
_GROUPS = {"sample": 1, "full": 10}


def check_laws(attempt: Attempt, code: str, batches: Iterable[Batch], by_key: bool) -> Iterable[Batch]:
    """The same batches. What is found becomes the attempt's warnings."""
    level = attempt.task.check_laws
    if level == "off":
        return batches
    operation = attempt.worker.load(code)
    if isinstance(operation, Grouping) and not operation.combiner:
        return batches
    rest = iter(batches)
    head = _peek(rest, _SAMPLE_PAIRS[level], _SAMPLE_BYTES[level])
    if head:
        sample = concat([frame.slice(0, _SAMPLE_PAIRS[level]) for frame in head])
        sample = next(sample.pieces(2 * _SAMPLE_BYTES[level]))
        own, attempt.counts = attempt.counts, defaultdict(int)
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            findings = _findings(operation, _groups(sample) if by_key else [(None, sample.values)], level)
        attempt.counts = own
        for finding in findings:
            attempt.warn(finding)
    return chain(head, rest)


def _peek(batches: Iterator[Batch], pairs: int, size: int) -> list[Frame]:
    head: list[Frame] = []
    while pairs > 0 and size > 0 and (batch := next(batches, None)):
        head.append(Frame.of(batch))
        pairs, size = pairs - len(batch), size - head[-1].size
    return head


def _groups(sample: Frame) -> list[tuple[Any, list[Any]]]:
    groups: dict[bytes, tuple[Any, list[Any]]] = {}
    for key, value in zip(sample.keys, sample.values, strict=True):
        groups.setdefault(collate(key), (key, []))[1].append(value)
    return sorted(groups.values(), key=lambda group: -len(group[1]))


def _findings(operation: Grouping | Folding, groups: list[tuple[Any, list[Any]]], level: str) -> list[str]:
    thorough = level == "full"
    if isinstance(operation, Grouping):
        assert operation.combiner
        combiner = _sorting(operation.combiner, operation.sort_values)
        reducer = operation.reducer and _sorting(operation.reducer, operation.sort_values)
        return laws.check_combiner(combiner, reducer, groups, thorough=thorough)
    zero = operation.zero[0] if operation.zero else laws.MISSING
    for _, values in groups[: _GROUPS[level]]:
        if operation.add:
            found = laws.check_aggregate(zero, operation.add, operation.merge, values, thorough=thorough)
        else:
            found = laws.check_operation(operation.merge, values, zero, thorough=thorough)
        if found:
            return found
    return []


def _sorting(function: PairFunction, sort_values: Any) -> PairFunction:
    if not sort_values:
        return function
    order = (lambda value: collate(sort_values(value))) if callable(sort_values) else collate
    return lambda key, values: function(key, iter(sorted(values, key=order)))
