"""Rules for regular expressions, where Polars' engine provably agrees with Python's.

Both prefer the leftmost match and the first alternative. They differ in classes, case, line ends and empty repetitions.
So a pattern is rewritten with each class spelled out as the ASCII characters that Python itself accepts for it, and
it is trusted only for ASCII text without a line feed.
"""

import operator
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from kubereduce.engine.vectorize.converting import as_lists, from_series
from kubereduce.engine.vectorize.rules.table import TEXT, Guarded, rule
from kubereduce.engine.vectorize.rules.text import is_not_ascii
from kubereduce.engine.vectorize.values import (
    MOST_BYTES,
    NONE,
    Array,
    Compound,
    Const,
    Later,
    Matches,
    Value,
    combine,
    forced,
    require_room,
    text_bytes,
)

_PATTERN = (re.Pattern, str)
_ANCHORS = {"AT_BOUNDARY": r"(?-u:\b)"}
_ANCHORS |= {"AT_BEGINNING": r"\A", "AT_BEGINNING_STRING": r"\A", "AT_END": r"\z", "AT_END_STRING": r"\z"}
_FRAMES = {"search": "({})", "match": r"\A({})", "fullmatch": r"\A({})\z"}
_MOST_REPEATS = 100


class _Differs(Exception):
    pass


class _Rewritten(NamedTuple):
    pattern: re.Pattern[str]
    spelled: str
    may_be_empty: bool


@lru_cache(256)
def _rewritten(given: Any) -> _Rewritten | None:
    try:
        pattern = re.compile(given)
        if not isinstance(pattern.pattern, str):
            return None
        parsed = _parser.parse(pattern.pattern, pattern.flags)
        spelled = "".join(_spelled(parsed, repeats=False))
        pl.Series([""]).str.contains(spelled)
    except (_Differs, re.error, OverflowError, pl.exceptions.PolarsError):
        return None
    return _Rewritten(pattern, spelled, parsed.getwidth()[0] == 0)


def _spelled(parsed: Any, repeats: bool) -> Iterator[str]:
    for code, argument in parsed:
        match str(code), argument:
            case "LITERAL" | "NOT_LITERAL" | "IN" | "ANY", _:
                alone = _compiler.compile(_parser.SubPattern(parsed.state, [(code, argument)]))
                accepted = "".join(f"\\x{each:02x}" for each in range(128) if alone.match(chr(each)))
                yield f"[{accepted}]" if accepted else r"\xff"
            case "AT", anchor if str(anchor) in _ANCHORS:
                yield _ANCHORS[str(anchor)]
            case "BRANCH", (_, choices):
                yield "(?:" + "|".join("".join(_spelled(each, repeats)) for each in choices) + ")"
            case "SUBPATTERN", (group, 0, 0, inner) if not (group and repeats):
                yield ("(" if group else "(?:") + "".join(_spelled(inner, repeats)) + ")"
            case "MAX_REPEAT" | "MIN_REPEAT", (least, most, inner) if inner.getwidth()[0] and most:
                is_open = most == _parser.MAXREPEAT
                if (least if is_open else most) > _MOST_REPEATS:
                    raise _Differs
                bounds = f"{{{least},{'' if is_open else most}}}" + "?" * (str(code) == "MIN_REPEAT")
                yield "(?:" + "".join(_spelled(inner, repeats or most > 1)) + ")" + bounds
            case _:
                raise _Differs


def _is_doubtful(text: pl.Series) -> Array:
    return np.asarray(is_not_ascii(text) | text.str.contains("\n", literal=True).to_numpy())


def _both(*names: str) -> list[Any]:
    return [getattr(owner, name) for name in names for owner in (re, re.Pattern)]


@rule(_both(*_FRAMES), _PATTERN, TEXT)
def _match(function: Any, given: Any, text: pl.Series) -> Guarded | None:
    if not (found := _rewritten(given)):
        return None
    spelled = _FRAMES[function.__name__].format(found.spelled)
    is_match = text.str.contains(spelled).to_numpy()
    matched = text.filter(is_match)
    whole = Later(lambda: matched.str.extract_groups(spelled))
    groups = Compound(tuple, tuple(Later(partial(_group_of, whole, each)) for each in range(found.pattern.groups + 1)))
    matches = Matches(getattr(found.pattern, function.__name__), found.pattern, matched, groups)
    parts: list[tuple[Array, Value]] = [(np.flatnonzero(is_match), matches), (np.flatnonzero(~is_match), NONE)]
    return Guarded(combine(parts, len(text)), _is_doubtful(text))


def _group_of(whole: Any, number: int) -> Value:
    return from_series(whole.value.struct[number])


@rule(bool, Matches)
def _truth(matches: Matches) -> Value:
    return Const(True)


@rule([re.Match.group, operator.getitem], Matches, (int, str))
def _group(function: Any, matches: Matches, name: int | str = 0) -> Value | None:
    number = matches.pattern.groupindex.get(name, -1) if isinstance(name, str) else name
    return forced(matches.groups.fields[number]) if 0 <= number <= matches.pattern.groups else None


@rule(re.Match.groups, Matches)
def _groups(matches: Matches) -> Value:
    return Compound(tuple, matches.groups.fields[1:])


@rule(re.Match.groupdict, Matches)
def _named_groups(matches: Matches) -> Value:
    numbers = matches.pattern.groupindex
    return Compound(dict, tuple(matches.groups.fields[each] for each in numbers.values()), tuple(numbers))


@rule(_both("findall"), _PATTERN, TEXT)
def _find_all(function: Any, given: Any, text: pl.Series) -> Guarded | None:
    if not (found := _rewritten(given)) or found.may_be_empty:
        return None
    if found.pattern.groups and any(each in found.spelled for each in _ANCHORS.values()):
        return None  # Each match is looked at again alone, for its groups.
    lists = as_lists(text.str.extract_all(found.spelled))
    if found.pattern.groups:
        assert isinstance(lists.items, pl.Series)
        groups = lists.items.str.extract_groups(rf"\A(?:{found.spelled})\z").struct.unnest().fill_null("").get_columns()
        lists = replace(lists, items=groups[0] if len(groups) == 1 else Compound(tuple, tuple(groups)))
    return Guarded(lists, _is_doubtful(text))


@rule(_both("sub"), _PATTERN, str, TEXT)
def _substitute(function: Any, given: Any, new: str, text: pl.Series) -> Guarded | None:
    if not (found := _rewritten(given)) or found.may_be_empty or "\\" in new or "$" in new:
        return None
    require_room(text_bytes(text) * len(new) // 4, MOST_BYTES)
    return Guarded(text.str.replace_all(found.spelled, new), _is_doubtful(text))


@rule(_both("split"), _PATTERN, TEXT)
def _split(function: Any, given: Any, text: pl.Series) -> Guarded | None:
    """Trusted text has no line feed, so that can mark the cuts."""
    if not (found := _rewritten(given)) or found.may_be_empty or found.pattern.groups:
        return None
    return Guarded(as_lists(text.str.replace_all(found.spelled, "\n").str.split("\n")), _is_doubtful(text))
