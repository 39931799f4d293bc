"""Python's values as JSON. Every text format spells whatever is not a string this way."""

import json
import math
import re
from typing import Any

import msgspec
from msgspec import Raw, Struct

from kubereduce.base.errors import OutputError
from kubereduce.io.formats.key_types import are_native, key_type
from kubereduce.io.formats.plain_values import plain
from kubereduce.io.formats.writers.json_keys import require_distinct_keys

# A float whose exponent bits are all set, as MessagePack stores it.
_PACKED_NOT_FINITE = re.compile(rb"\xcb[\x7f\xff][\xf0-\xff]")
_SURROGATE = re.compile("[\ud800-\udfff]")


class _Pair(Struct, gc=False, omit_defaults=True):
    key: Any
    value: Any
    key_type: Any = None


def _as_builtin(value: Any) -> Any:
    if type(converted := plain(value)) is not type(value):
        return converted
    if value is None or isinstance(value, bool):  # reaches here only as a dict's key
        return _json.encode(value).decode()
    for kind in (str, int, float, bytes):
        if isinstance(value, kind):
            return kind.__getnewargs__(value)[0]  # type: ignore[arg-type]
    if isinstance(value, tuple | frozenset):  # likewise
        raise TypeError(f"a dict has a {type(value).__name__} for a key")
    raise OutputError(
        f"no output format holds a {type(value).__name__}, such as {value!r:.80}: "
        "convert it to a str, a number, bytes, a list or a dict first"
    )


_json = msgspec.json.Encoder(enc_hook=_as_builtin)
_msgpack = msgspec.msgpack.Encoder(enc_hook=_as_builtin)


def to_json(value: Any) -> bytes:
    """A value as `jsonl` output spells it."""
    return json_lines([value])[:-1]


def json_lines(values: list[Any]) -> bytes:
    return _checked_lines(values, values, wrappers=0)


def pair_lines(keys: list[Any], values: list[Any]) -> bytes:
    nones = keys.count(None)
    if nones == len(keys) and set(map(type, values)) == {dict}:
        return json_lines(values)
    rows: list[Any] = list(
        map(_Pair, keys, values) if are_native(keys) else map(_Pair, keys, values, map(key_type, keys))
    )
    if nones:
        rows = [row.value if row.key is None and isinstance(row.value, dict) else row for row in rows]
    return _checked_lines(rows, values, wrappers=len(keys) - nones)


def _checked_lines(rows: list[Any], values: list[Any], wrappers: int) -> bytes:
    """The rows are the values, of which at least so many are wrapped in an object."""
    try:
        try:
            lines = _lines(rows)
        except UnicodeEncodeError:
            lines = b"".join(map(_line_with_surrogates, rows))
        require_distinct_keys(values, lines.count(b"{") - wrappers, _json.encode)
    except RecursionError:
        raise OutputError("a value contains itself, or is nested too deeply to be written") from None
    except TypeError as error:
        raise OutputError(f"JSON cannot hold a value ({error}): write such a dict as a list of its items") from None
    except ValueError as error:
        raise OutputError(f"JSON cannot hold a value: {str(error).partition(';')[0]}") from None
    return lines


def not_unicode(error: UnicodeEncodeError) -> OutputError:
    sample = error.object[max(error.start - 40, 0) : error.end + 40]
    return OutputError(
        f"{sample!r} holds a lone surrogate, such as half an emoji, which UTF-8 cannot: "
        "the output format jsonl keeps it, and text.encode(errors='replace').decode() replaces it"
    )


def _lines(rows: list[Any]) -> bytes:
    lines = _json.encode_lines(rows)
    # msgspec writes NaN and the infinities as null.
    return _spelled_lines(rows) if b"null" in lines and _may_hold_non_finite(rows) else lines


def _line_with_surrogates(row: Any) -> bytes:
    try:
        return _lines([row])
    except UnicodeEncodeError:
        return _spelled_lines([row])


def _spelled_lines(rows: list[Any]) -> bytes:
    return _json.encode_lines(_spelled(msgspec.to_builtins(rows, enc_hook=_as_builtin)))


def _may_hold_non_finite(values: list[Any]) -> bool:
    try:
        return bool(_PACKED_NOT_FINITE.search(_msgpack.encode(values)))
    except OverflowError:  # an integer past 64 bits
        return True


def _spelled(value: Any) -> Any:
    """With the JSON for what msgspec cannot write: floats that are not finite, and text with a lone surrogate."""
    if type(value) is float and not math.isfinite(value):
        return Raw(b"NaN" if math.isnan(value) else b"Infinity" if value > 0 else b"-Infinity")
    if _has_surrogate(value):
        return Raw(_escaped(value))
    if type(value) is not dict:
        return list(map(_spelled, value)) if type(value) in (list, tuple) else value
    spelled = dict(zip(value, map(_spelled, value.values()), strict=True))
    if not any(map(_has_surrogate, value)):
        return spelled
    fields = (
        _escaped(key) + b":" + _json.encode(item) if _has_surrogate(key) else _json.encode({key: item})[1:-1]
        for key, item in spelled.items()
    )
    return Raw(b"{" + b",".join(fields) + b"}")


def _has_surrogate(value: Any) -> bool:
    return type(value) is str and not value.isascii() and bool(_SURROGATE.search(value))


def _escaped(text: str) -> bytes:
    return json.dumps(text, ensure_ascii=False).encode(errors="backslashreplace")
