"""Runs a case in plain Python and in columns, and says where the two differ."""

import functools
import itertools
import linecache
import pickle
import re
import warnings
from collections import defaultdict
from contextlib import contextmanager
from typing import NamedTuple

from kubereduce.base import context
from kubereduce.base.errors import ProgramError
from kubereduce.base.progress import Mode
from kubereduce.engine.shuffle.groups import Values
from kubereduce.engine.worker.calling import checked
from kubereduce.pairs.keys import as_key
from kubereduce.pairs.rows import require_pair
from kubereduce.pairs.values import weighed_copy
from tests.programs.grammar import CAPTURED
from tests.programs.limiting import TooLong, limited
from tests.programs.writing import case_of
from tests.support import in_columns

_IN_COLUMNS = {
    "map": in_columns.mapped,
    "reduce": in_columns.reduced,
    "fold": in_columns.folded,
    "aggregate": lambda parts, groups: in_columns.folded(parts[0], groups, (parts[1],), parts[2]),
}
_numbers = itertools.count()


class Verdict(NamedTuple):
    difference: str  # Empty if there is none.
    mode: Mode  # Of the records for which Python raises nothing.


def verdict_of(seed):
    return judge(case_of(seed))


def judge(case):
    """One exception ends a batch, so the records that raise are left out. Then two of them are put back, in turn."""
    with _defined(case.source) as function:
        careful = limited(case.source, CAPTURED)
        outcomes = [_outcome(_in_python, case.role, careful, [record]) for record in case.records]
        sound = [at for at, outcome in enumerate(outcomes) if not isinstance(outcome, BaseException)]
        raising = {type(outcome): at for at, outcome in enumerate(outcomes) if at not in sound}
        raising.pop(TooLong, None)
        mode = Mode()
        for chosen in filter(None, [sound, *(sorted([*sound, at]) for at in list(raising.values())[:2])]):
            records = [case.records[at] for at in chosen]
            expected = _outcome(_in_python, case.role, function, records)
            found = _outcome(_IN_COLUMNS[case.role], function, records)
            if chosen is sound and not isinstance(found, BaseException):
                mode = found[2]
            if _spelled(expected) != _spelled(found):
                return Verdict(f"Python:  {_spelled(expected)}\ncolumns: {_spelled(found)}", mode)
    return Verdict("", mode)


@contextmanager
def _defined(source):
    filename = f"<program {next(_numbers)}>"
    linecache.cache[filename] = len(source), None, source.splitlines(keepends=True), filename
    names = {"__name__": "program", **CAPTURED}
    try:
        with warnings.catch_warnings(action="ignore"):  # Of such things as `1 is None`.
            exec(compile(source, filename, "exec"), names)
            yield names["function"]
    finally:
        del linecache.cache[filename]


def _in_python(role, function, records):
    call = {
        "map": function,
        "reduce": function,
        "fold": lambda key, values: [(key, functools.reduce(function, values))],
        "aggregate": lambda key, values: [(key, functools.reduce(function[2], values, function[1]))],
    }[role]
    pairs, counts = [], defaultdict(int)
    with context.entered(context.Context(counts)):
        for key, value in records:
            pairs += map(_as_pair, checked(call)(key, value if role == "map" else Values(iter(value))))
    return pairs, context.plain_counts(counts)


def _as_pair(pair):
    require_pair(pair)
    return as_key(pair[0]), weighed_copy(pair[1])[0]


def _outcome(run, *arguments):
    """It gets a copy of the records, as a worker does: the program may change them, and no two NaNs are one."""
    *others, records = arguments
    try:
        return run(*others, [pickle.loads(pickle.dumps(record)) for record in records])
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # Polars' panics are no Exceptions.
        return error


def _spelled(outcome):
    """It tells 1 from 1.0 and True, a list from a tuple, and 0.0 from -0.0, and takes NaN for NaN."""
    if isinstance(outcome, BaseException):
        kind = ProgramError if isinstance(outcome, ProgramError) else type(outcome)  # Its subclasses are private.
        return f"raises {kind.__name__}{outcome.args!a}"
    pairs, counts, *_ = outcome
    spelled = re.sub(" at 0x[0-9a-f]+", "", ascii([(key, _in_order(value)) for key, value in pairs]))
    return f"{spelled}, counting {sorted(counts.items())!a}"


def _in_order(value):
    """A set's order depends on its history, and with a NaN on that one's address."""
    return ("a set", sorted(map(ascii, value))) if type(value) is set else value
