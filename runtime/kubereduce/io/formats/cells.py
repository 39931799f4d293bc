"""The types that a CSV cell can be read as. Each takes one unambiguous spelling, so `1,5` or `1/2/24` is refused."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal, InvalidOperation
from functools import cache
from typing import Any

from msgspec.json import Decoder

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_NUMBERS = ("int", "float", "decimal")
_OTHER_MARK = {".": ",", ",": "."}
_NUMBER_LISTS: dict[str, Decoder[list[Any]]] = {"int": Decoder(list[int]), "float": Decoder(list[float])}
_MINUS_ZERO = re.compile(r"-0(?!\.)")


def _bool(cell: str) -> bool:
    try:
        return _TRUTH[cell.strip().lower()]
    except KeyError:
        raise ValueError("expected true or false") from None


def _decimal(cell: str) -> Decimal:
    try:
        return Decimal(cell)
    except InvalidOperation:
        raise ValueError("expected a decimal number") from None


# Each raises ValueError for a cell that is not of its type.
CELL_TYPES: dict[str, Callable[[str], Any]] = {
    "str": str,
    "int": int,
    "float": float,
    "bool": _bool,
    "decimal": _decimal,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
}

_SPELLINGS = {
    "int": "an int such as -1234",
    "float": "a float such as -1234.5",
    "bool": "a bool such as true or false",
    "decimal": "a Decimal such as -1234.50",
    "date": "a date such as 2024-01-31",
    "datetime": "a datetime such as 2024-01-31T23:59:00",
}


def typed_cell(cell: str, kind: str, missing: Collection[str], decimal_mark: str | None) -> Any:
    """Raises ValueError for a cell that is not of its type."""
    if kind == "str":
        return cell
    if not (cell := cell.strip()) or cell in missing:
        return None
    if decimal_mark and kind in _NUMBERS:
        cell = _plain_number(cell, decimal_mark)
    return CELL_TYPES[kind](cell)


def typed_cells(cells: list[str], name: str, kind: str, missing: Collection[str], mark: str | None) -> list[Any]:
    """Raises ValueError, with the cause, if a cell is not of its type."""
    if not (missing or mark):
        with suppress(ValueError):  # Most numbers are spelled as in JSON, which is thrice as fast but reads -0 as 0.
            is_json = kind in _NUMBER_LISTS and not _MINUS_ZERO.search(text := f"[{','.join(cells)}]")
            if is_json and len(numbers := _NUMBER_LISTS[kind].decode(text)) == len(cells):
                return numbers
        with suppress(ValueError):
            return list(map(CELL_TYPES[kind], cells))
    try:
        return [typed_cell(last := cell, kind, missing, mark) for cell in cells]
    except ValueError:
        raise ValueError(not_of_type(last, name, kind, mark)) from None


def not_of_type(cell: str, column: str, kind: str, decimal_mark: str | None) -> str:
    """The cause, and the option that would settle it."""
    spelling = _SPELLINGS[kind].replace(".", decimal_mark or ".")
    if not any(map(str.isdigit, cell)):
        remedy = "if it stands for no value, list it in missing"
    elif kind in _NUMBERS and not decimal_mark and any(_grouped(mark).fullmatch(cell.strip()) for mark in _OTHER_MARK):
        remedy = "for 1,234.5 set decimal_mark=. and for 1.234,5 set decimal_mark=,"
    else:
        remedy = "leave the column out of types to convert it yourself"
    return f"{cell[:40]!r} in column {column!r} is not {spelling}, as types says ({remedy})"


def _plain_number(cell: str, mark: str) -> str:
    if number := _grouped(mark).fullmatch(cell):
        cell = cell.replace(number["gap"] or _OTHER_MARK[mark], "")
    elif _OTHER_MARK[mark] in cell:
        raise ValueError("not a separator of thousands")
    return cell.replace(mark, ".")


@cache
def _grouped(mark: str) -> re.Pattern[str]:
    """A number whose thousands, if they are set apart, are so in groups of three."""
    gap = f"(?P<gap>[{_OTHER_MARK[mark]}' \u00a0\u202f])"
    return re.compile(rf"[-+]?(?:\d+|[1-9]\d{{0,2}}{gap}\d{{3}}(?:(?P=gap)\d{{3}})*)(?:[{mark}]\d+)?")
