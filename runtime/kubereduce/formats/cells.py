"""The types that a CSV cell can be read as. Each takes one unambiguous spelling, so `1,5` or `1/2/24` is refused."""

from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal, InvalidOperation
from typing import Any

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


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

SPELLINGS = {
    "int": "an int such as -1234",
    "float": "a float such as -1234.5",
    "bool": "a bool such as true or false",
    "decimal": "a Decimal such as -1234.50",
    "date": "a date such as 2024-01-31",
    "datetime": "a datetime such as 2024-01-31T23:59:00",
}
