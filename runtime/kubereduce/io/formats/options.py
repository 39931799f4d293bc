"""How to read: the options of `job.read`, checked once, whether they come from Python, a manifest or a flag."""

import codecs
import json
from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct

from kubereduce.base.errors import UsageError
from kubereduce.base.sizes import MIB, parse_size
from kubereduce.io.formats.cells import CELL_TYPES

INPUT_FORMATS = ("text", "csv", "json", "jsonl", "parquet", "orc", "arrow", "avro", "files", "pairs")
_FORMAT_HINTS = {
    "tsv": "; for tabs, csv finds the delimiter itself",
    **dict.fromkeys(("feather", "ipc"), "; arrow reads it"),
    **dict.fromkeys(("tar", "zip"), "; an archive is known by its extension, and format is that of its members"),
}


class ReadOptions(Struct, frozen=True):
    format: str | None = None  # None: by each file's extension
    encoding: str = "utf-8"
    split_size: int | None = None
    offsets: bool = False
    max_bad_records: int = 0
    max_record_size: int = 64 * MIB
    # For CSV. None stands for what the top of each file shows.
    delimiter: str | None = None
    skip_lines: int | None = None
    trim: bool | None = None
    quoting: bool | None = None
    keep_units: bool | None = None  # None, here and for each `keep_`: such a row is a bad record
    keep_totals: bool | None = None
    columns: tuple[str, ...] | None = None
    types: tuple[tuple[str, str], ...] = ()
    missing: tuple[str, ...] = ()
    decimal_mark: str | None = None
    # Journals hold these fields by position, so new ones go last.
    errors: str = "strict"
    unpack: bool | None = None  # None: unless the format is `files`
    select: tuple[str, ...] | None = None
    keep_headers: bool | None = None
    keep_rules: bool | None = None
    keep_comments: bool | None = None
    keep_blank: bool = False
    pad_rows: bool = False
    backslashes: bool | None = None


def read_options(format: str | None, options: Mapping[str, Any]) -> ReadOptions:
    """Checked options. Every value may also be given as the text that a command line would hold."""
    if format is not None and format not in INPUT_FORMATS:
        hint = _FORMAT_HINTS.get(format, "")
        raise UsageError(f"unknown input format {format!r}: choose from {', '.join(INPUT_FORMATS)}{hint}")
    checked = {}
    for given_name, value in options.items():
        name = given_name.replace("-", "_")
        if name == "where":
            raise UsageError("where is a function, so only the program can give it: job.read(where=lambda p: ...)")
        if name not in _CHECKS:
            raise UsageError(f"unknown read option {given_name!r}: choose from {', '.join(_CHECKS)}")
        try:
            if value is not None:
                checked[name] = _CHECKS[name](value)
        except (ValueError, UsageError) as error:
            raise UsageError(f"read option {name}={value!r}: {error}") from None
    return ReadOptions(format=format, **checked)


def _encoding(value: Any) -> str:
    try:
        "a".encode(str(value))  # also refuses codecs that are not for text, such as base64
    except LookupError:
        raise ValueError("not a text encoding; some are utf-8, utf-16, cp1252 and latin-1") from None
    return codecs.lookup(str(value)).name.removesuffix("-sig")


def _errors(value: Any) -> str:
    if value not in ("strict", "replace"):
        raise ValueError("expected strict or replace")
    return str(value)


def _flag(value: Any) -> bool:
    return bool(CELL_TYPES["bool"](str(value)))


def _count(value: Any) -> int:
    if not str(value).isdecimal():
        raise ValueError("expected a whole number, 0 or more")
    return int(value)


def _delimiter(value: Any) -> str:
    delimiter = "\t" if value in ("tab", r"\t") else value
    if not isinstance(delimiter, str) or len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
        raise ValueError("expected one ASCII character other than a quote or a line end, or the word tab")
    return delimiter


def _decimal_mark(value: Any) -> str:
    if value not in (".", ","):
        raise ValueError("expected . or ,")
    return str(value)


def _words(value: Any) -> tuple[str, ...]:
    if isinstance(value, str):
        value = json.loads(value) if value.startswith("[") else [name.strip() for name in value.split(",")]
    if not isinstance(value, list | tuple) or not value or not all(isinstance(name, str) and name for name in value):
        raise ValueError("expected a list of words, separated by commas")
    if len(set(value)) < len(value):
        raise ValueError("a word is given twice")
    return tuple(value)


def _types(value: Any) -> tuple[tuple[str, str], ...]:
    if isinstance(value, str) and value.startswith("{"):
        value = json.loads(value)
    elif isinstance(value, str):
        value = dict(item.replace("=", ":").rpartition(":")[::2] for item in value.split(","))
    if not isinstance(value, Mapping) or "" in value:
        raise ValueError("expected a type for each column name, such as id:int,price:float")
    types = {str(name).strip(): str(getattr(kind, "__name__", kind)).strip().lower() for name, kind in value.items()}
    for kind in types.values():
        if kind not in CELL_TYPES:
            raise ValueError(f"unknown type {kind!r}: choose from {', '.join(CELL_TYPES)}")
    return tuple(types.items())


_CHECKS: dict[str, Callable[[Any], Any]] = {
    "encoding": _encoding,
    "errors": _errors,
    "unpack": _flag,
    "split_size": parse_size,
    "offsets": _flag,
    "max_bad_records": _count,
    "max_record_size": parse_size,
    "select": _words,
    "delimiter": _delimiter,
    "skip_lines": _count,
    "trim": _flag,
    "quoting": _flag,
    "backslashes": _flag,
    "pad_rows": _flag,
    **{f"keep_{kind}": _flag for kind in ("blank", "comments", "headers", "rules", "totals", "units")},
    "columns": _words,
    "types": _types,
    "missing": _words,
    "decimal_mark": _decimal_mark,
}
