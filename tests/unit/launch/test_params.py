"""A parameter takes the type of its annotation or its default, or is refused."""

import enum
import inspect
import os
import re
import sys
import typing
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, NewType, TypedDict
from uuid import UUID

import numpy as np
import pytest

import kubereduce as kr
from kubereduce.launch.usercode.params import bind

DAY = date(2024, 2, 2)
NOTHING = inspect.Parameter.empty


class Colour(enum.Enum):
    RED = "r"
    BLUE = "b"


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2


@dataclass
class Window:
    since: date
    days: int = 1


class Span(NamedTuple):
    start: date
    end: date


class Limits(TypedDict):
    until: date


def given(value, annotation=NOTHING, default=NOTHING):
    def main(job, it):
        pass

    main.__annotations__ = {} if annotation is NOTHING else {"it": annotation}
    main.__defaults__ = None if default is NOTHING else (default,)
    return bind(main, {"it": value})["it"]


ANNOTATED = [
    (date, "2024-02-02", DAY),
    (date, "20240202", DAY),
    (date, 20240202, DAY),
    (datetime, "20240202", datetime(2024, 2, 2)),
    (datetime, 20240202, datetime(2024, 2, 2)),
    (datetime, DAY, datetime(2024, 2, 2)),
    (datetime, "2024-02-02 18:30", datetime(2024, 2, 2, 18, 30)),
    (datetime, "2024-02-02T18:30:00Z", datetime(2024, 2, 2, 18, 30, tzinfo=UTC)),
    (time, "18:30", time(18, 30)),
    (timedelta, "PT1H30M", timedelta(minutes=90)),
    (timedelta, "90", timedelta(seconds=90)),
    (Decimal, "0.10", Decimal("0.10")),
    (Decimal, 0.1, Decimal("0.1")),
    (Fraction, "1/3", Fraction(1, 3)),
    (Path, "a/b", Path("a/b")),
    (Path, 2024, Path("2024")),
    (Path, "[1]", Path("[1]")),
    (os.PathLike[str], "a", Path("a")),
    (UUID, "0" * 32, UUID(int=0)),
    (bytes, "abcd", b"abcd"),
    (re.Pattern[str], "[1]", re.compile("[1]")),
    (int, "1_000", 1000),
    (int, "1e3", 1000),
    (int, "007", 7),
    (int, 3.0, 3),
    (int, np.int64(3), 3),
    (float, ".5", 0.5),
    (float, 2, 2.0),
    (bool, "No", False),
    (bool, 1, True),
    (str, 7, "7"),
    (str, "[1]", "[1]"),
    (str, Path("a"), "a"),
    (Colour, "r", Colour.RED),
    (Colour, "BLUE", Colour.BLUE),
    (Level, "2", Level.HIGH),
    (Level, 1, Level.LOW),
    (Literal["a", 2, None], "2", 2),
    (Literal["2024"], 2024, "2024"),
    (Literal["auto"] | int, "3", 3),
    (Literal["auto"] | int, "auto", "auto"),
    (float | None, ".5", 0.5),
    (float | None, "null", None),
    (float | None, None, None),
    (typing.Optional[date], "20240202", DAY),  # noqa: UP045
    (Path | None, "null", None),
    (bool | None, "off", False),
    (float | int, str(2**60 + 1), 2**60 + 1),
    (int | float, "1.5", 1.5),
    (date | datetime, "2024-02-02T01:00", datetime(2024, 2, 2, 1)),
    (int | str, "007", "007"),
    (str | None, "null", "null"),
    (str | None, 7, "7"),
    (str | list[str], '["a"]', ["a"]),
    (str | list[str], "[a-z]", "[a-z]"),
    (dict[str, Any] | str | None, Path("a"), "a"),
    (tuple, '["US"]', ("US",)),
    (tuple[date, int], '["20240202", "3"]', (DAY, 3)),
    (tuple[date, ...], [20240202], (DAY,)),
    (set[int], "[1, 1]", {1}),
    (frozenset[Colour], ["r"], frozenset({Colour.RED})),
    (list[Decimal], "[0.12345678901234567890]", [Decimal("0.12345678901234567890")]),
    (list[str] | None, [7, "a"], ["7", "a"]),
    (list[int], range(2), [0, 1]),
    (Sequence[Path], '["a"]', [Path("a")]),
    (Sequence[int], (1, 2), (1, 2)),
    (dict[int, list[date]], '{"1": ["2024-02-02"]}', {1: [DAY]}),
    (Mapping[str, int], Counter(a=1), Counter(a=1)),
    (Window, '{"since": 20240202}', Window(DAY)),
    (Window, Window(DAY), Window(DAY)),
    (Span, ["2024-02-02", 20240202], Span(DAY, DAY)),
    (Limits, {"until": "2024-02-02"}, {"until": DAY}),
    (Annotated[date, "a note"], "2024-02-02", DAY),
    (NewType("Count", int), "3", 3),
    (list["date"], '["2024-02-02"]', [DAY]),
    (Callable[..., int], len, len),
    (Any, "3", "3"),
]


@pytest.mark.parametrize(("annotation", "value", "expected"), ANNOTATED, ids=repr)
def test_a_value_takes_its_annotated_type(annotation, value, expected):
    assert repr(given(value, annotation)) == repr(expected)


@pytest.mark.parametrize(
    ("default", "value", "expected"),
    [
        (date(2024, 1, 1), "2024-02-02", DAY),
        (datetime(2024, 1, 1), "2024-02-02", datetime(2024, 2, 2)),
        (Decimal(1), "2.50", Decimal("2.50")),
        (Path("a"), "b", Path("b")),
        (Colour.RED, "b", Colour.BLUE),
        (("DE", "FR"), '["US"]', ("US",)),
        ((), "[1]", (1,)),
        ((None,), "[1, 2]", (1, 2)),
        ({"DE"}, ["US"], {"US"}),
        ([date(2024, 1, 1)], '["2024-02-02"]', [DAY]),
        ((date(2024, 1, 1), 7), '["2024-02-02", 1]', (DAY, 1)),
        ([1, 2], "[0.5, 3]", [0.5, 3]),
        ({1: "a"}, '{"2": "b"}', {2: "b"}),
        ({"since": date(2024, 1, 1), "k": 1}, '{"since": "2024-02-02", "z": 1}', {"since": DAY, "z": 1}),
        (len, max, max),
        (None, "3", "3"),
    ],
    ids=repr,
)
def test_a_value_takes_the_type_of_its_default(default, value, expected):
    assert repr(given(value, default=default)) == repr(expected)


@pytest.mark.parametrize(
    ("annotation", "value", "advice"),
    [
        (date, "02/02/2024", "2024-02-29"),
        (date, "2024020212", "2024-02-29"),
        (date, datetime(2024, 2, 2, 1), "2024-02-29"),
        (datetime, "1701011231234", "2024-02-29T18:30:00"),
        (datetime, 1700000000, "2024-02-29T18:30:00"),
        (time, 1110, "18:30"),
        (int, "1.5", "int"),
        (int, 1.5, "int"),
        (int, True, "int"),
        (str, False, "str"),
        (str, None, "str"),
        (str, ["a"], "str"),
        (bool, "maybe", "true or false"),
        (Decimal, "1,50", "Decimal"),
        (Colour, "green", "r, b, RED, BLUE"),
        (Literal["a", "b"], "c", "a, b"),
        (int | None, "x", "int; or None"),
        (tuple[str, ...], "US", "JSON"),
        (set[str], "US,DE", "JSON"),
        (list[str], '{"a": 1}', "JSON"),
        (set, "[[1]]", "unhashable"),
        (tuple[int, int], "[1]", "2 items"),
        (list[date], '["soon"]', "in place of 'soon'"),
        (Window, '{"till": 1}', "Window"),
        (Span, "[20240202, 20240202, 1]", "Span"),
        (Callable[..., int], "len", "Callable"),
        (np.ndarray, "[2, 3]", "ndarray"),
        (type, "int", "type"),
        ("Unheard", "1", "'Unheard' is not defined"),
    ],
    ids=repr,
)
def test_a_value_with_no_certain_reading_is_refused(annotation, value, advice):
    with pytest.raises(kr.UsageError, match=f"parameter it.*{re.escape(advice)}"):
        given(value, annotation)


def test_other_keywords_take_their_annotation_too():
    def main(job, **weights: float):
        pass

    assert bind(main, {"a-b": "1"}) == {"a-b": 1.0}


TYPE_CHECKED = """
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import datetime as dt
    from decimal import Decimal
    from not_installed import Job, Size

def main(job: Job, days: list[dt.date], rate: Decimal | None = None, size: Size = 1) -> Job:
    return repr((days, rate, size))
"""
LAZY_NATIVELY = pytest.param("", marks=pytest.mark.skipif(sys.version_info < (3, 14), reason="needs Python 3.14"))


@pytest.mark.parametrize("header", ["from __future__ import annotations", LAZY_NATIVELY])
def test_an_annotation_may_name_what_only_a_type_checker_imports(header, tmp_path):
    (tmp_path / "job.py").write_text(header + TYPE_CHECKED)
    done = kr.run(tmp_path / "job.py", params={"days": '["2024-02-02"]', "rate": ".5", "size": "2"}, workers=0)
    assert done.result == repr(([DAY], Decimal(".5"), 2))
