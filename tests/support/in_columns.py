"""Runs one function on one batch as a worker does, in columns wherever it can be."""

from functools import partial
from types import SimpleNamespace

import numpy as np

from kubereduce.base import context
from kubereduce.engine import vectorize
from kubereduce.engine.protocol import tasks
from kubereduce.engine.protocol.messages import Assign
from kubereduce.engine.shuffle.groups import Groups
from kubereduce.engine.worker.attempt import Attempt
from kubereduce.engine.worker.translating import translated
from kubereduce.io.storage import Storage
from kubereduce.pairs.frame import Frame
from kubereduce.pairs.operations import Folding
from kubereduce.pairs.rows import Rows

STEP = "step"


def mapped(function, pairs):
    """The pairs that it gives, its counts, and its `Mode`."""
    return _run(function, partial(vectorize.vetted_as, function, "map"), _frame(pairs))


def reduced(function, groups):
    """`groups` are `(key, values)`."""
    return _run(function, partial(vectorize.vetted_as, function, "reduce"), _groups(groups))


def folded(op, groups, zero=None, add=None):
    """With `zero`, which is boxed in a tuple, it is a fold. With `add` too it is an aggregate."""
    folding = Folding(op, zero, add)
    fold = folding.start if add else folding.finish
    return _run(
        lambda key, values: [(key, fold(values))], partial(vectorize.vetted_fold, op, zero, add), _groups(groups)
    )


def _frame(pairs):
    return Frame.of(Rows([key for key, _ in pairs], [value for _, value in pairs]))


def _groups(groups):
    heads, values = _frame([(key, None) for key, _ in groups]), [(None, each) for _, group in groups for each in group]
    return Groups(heads, _frame(values), np.array([len(group) for _, group in groups]))


def _run(function, vet, batch):
    worker = SimpleNamespace(
        buffer_bytes=1 << 20, batch_pairs=64, vectorize_bytes=0, scratch=SimpleNamespace(folder="."), storage=Storage()
    )
    attempt = Attempt(Assign("attempt", tasks.Task(tasks.ReadPairs([]), [], tasks.Count()), []), worker)
    with context.entered(attempt):
        batches = translated(attempt, STEP, function, vet)([batch])
        pairs = [pair for each in attempt.step(STEP, batches) for pair in zip(each.keys, each.values, strict=True)]
    mode = attempt.modes[STEP]
    assert "the translation failed" not in mode.reason, mode.reason
    return pairs, context.plain_counts(attempt.step_counts[STEP]), mode
