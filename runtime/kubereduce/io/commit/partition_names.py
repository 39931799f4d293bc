"""The names of partition folders, such as `day=2025-01-01`, in both directions and as Hive and Spark spell them.

Any value gives one plain name, which no reader skips and which leads back to that value and to no other.
"""

import re
from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any
from urllib.parse import unquote
from uuid import UUID

from kubereduce.base.errors import OutputError

NULL = "__HIVE_DEFAULT_PARTITION__"
_LONGEST_NAME = 255  # In bytes, on a local disk.

# Hive's own list, what Windows refuses, and what cannot be printed. Spark would misread escaped letters such as é.
_UNSAFE = re.compile("[\0-\x1f\x7f-\x9f\ud800-\udfff\"#%'*/:=?\\\\{}\\[\\]^<>|]")

# A bool is also an int and a datetime a date, so they come first.
_KINDS: dict[str, tuple[type, Callable[[str], Any]]] = {
    "str": (str, str),
    "bool": (bool, lambda text: bool(("false", "true").index(text.lower()))),
    "int": (int, int),
    "float": (float, float),
    "decimal": (Decimal, Decimal),
    "datetime": (datetime, datetime.fromisoformat),
    "date": (date, date.fromisoformat),
    "time": (time, time.fromisoformat),
    "uuid": (UUID, UUID),
}


def folder_name(column: str, value: Any) -> str:
    """The folder for the rows that have `value` in `column`."""
    text = NULL if value is None else _escaped(_spelled(column, value))
    if value is not None and (text == NULL or text.lower() == "null"):  # DuckDB takes the latter for no value.
        text = _escape_first(text)
    key = _escaped(column)
    name = f"{_escape_first(key) if key.startswith(('_', '.')) else key}={text}"
    if len(name.encode()) > _LONGEST_NAME:
        raise OutputError(
            f"cannot partition by {column!r}: the folder {name[:60]}... has a name of over {_LONGEST_NAME} bytes"
        )
    return name


def parse_folder(name: str) -> tuple[str, str | None] | None:
    """The column and the text of its value, which is None for the null folder. None for any other kind of folder."""
    column, equals, text = name.partition("=")
    if not column or not equals:
        return None
    return _unescaped(column), None if text == NULL else _unescaped(text)


def is_skipped(name: str) -> bool:
    """Whether readers pass over the name. As in Spark, `_year=2020` is a partition and not hidden."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def kind_of(value: Any) -> str | None:
    """The name of the value's type, or None if no folder can hold it."""
    return next((name for name, (kind, _) in _KINDS.items() if isinstance(value, kind)), None)


def value_of(text: str | None, kind: str) -> Any:
    """The value that `parse_folder` gave the text of. Raises ValueError for text that is not of that kind."""
    try:
        return None if text is None else _KINDS[kind][1](text)
    except (ValueError, ArithmeticError):
        raise ValueError(f"{text!r} is not of the type {kind}") from None


def _spelled(column: str, value: Any) -> str:
    match kind_of(value):
        case None:
            raise OutputError(
                f"cannot partition by {column!r}, which holds a {type(value).__name__}: "
                f"convert it to one of {', '.join(_KINDS)}"
            )
        case "bool":
            return "true" if value else "false"
        case "decimal":
            return format(value, "f")
        case "str":
            return str.__str__(value)  # Of an enum's member, its value.
        case "int":
            return str(int(value))
        case "float":
            return str(float(value))
    return str(value)


def _escaped(text: str) -> str:
    return _UNSAFE.sub(lambda found: _escape_first(found[0]), text)


def _escape_first(text: str) -> str:
    return "".join(f"%{byte:02X}" for byte in text[0].encode("utf-8", "surrogatepass")) + text[1:]


def _unescaped(text: str) -> str:
    try:
        return unquote(text, errors="surrogatepass")
    except UnicodeDecodeError:
        return unquote(text, "latin-1")  # As Spark reads every escape.
