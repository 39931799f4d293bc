"""Writing JSON Lines. The other text formats spell whatever is not a string as this one does."""

import math
import re
from collections.abc import Iterable
from typing import Any, BinaryIO

import msgspec
from msgspec import Raw, Struct

from kubereduce.errors import OutputError
from kubereduce.formats.key_types import are_native, key_type
from kubereduce.formats.numpy_values import from_numpy, is_numpy
from kubereduce.pairs.batch import Batch

# A float whose exponent bits are all set, as MessagePack stores it.
_PACKED_NOT_FINITE = re.compile(rb"\xcb[\x7f\xff][\xf0-\xff]")


class _Pair(Struct, gc=False, omit_defaults=True):
    key: Any
    value: Any
    key_type: Any = None


def _as_builtin(value: Any) -> Any:
    if is_numpy(type(value)) and type(plain := from_numpy(value)) is not type(value):
        return plain
    if value is None or isinstance(value, bool):  # reaches here only as a dict's key
        return _json.encode(value).decode()
    for kind in (str, int, float, bytes):
        if isinstance(value, kind):
            return kind.__getnewargs__(value)[0]  # type: ignore[arg-type]
    if isinstance(value, tuple):  # likewise
        raise TypeError("a dict has a tuple for a key")
    raise OutputError(
        f"no output format holds a {type(value).__name__}, such as {value!r:.80}: "
        "convert it to a str, a number, bytes, a list or a dict first"
    )


_json = msgspec.json.Encoder(enc_hook=_as_builtin)
_msgpack = msgspec.msgpack.Encoder(enc_hook=_as_builtin)


def write(batches: Iterable[Batch], target: BinaryIO) -> bytes:
    from kubereduce.formats.writers.columns import jsonl_lines

    for batch in batches:
        target.write(jsonl_lines(batch) or json_lines(_rows(batch.keys, batch.values)))
    return b""


def to_json(value: Any) -> bytes:
    """A value as `jsonl` output spells it."""
    return json_lines([value])[:-1]


def json_lines(values: list[Any]) -> bytes:
    try:
        lines = _json.encode_lines(values)
        # msgspec writes NaN and the infinities as null.
        if b"null" in lines and _may_hold_non_finite(values):
            return _json.encode_lines(_spell_non_finite(msgspec.to_builtins(values, enc_hook=_as_builtin)))
    except UnicodeEncodeError as error:
        raise not_unicode(error) from None
    except RecursionError:
        raise OutputError("a value contains itself, or is nested too deeply to be written") from None
    except TypeError as error:
        raise OutputError(f"JSON cannot hold a value ({error}): write such a dict as a list of its items") from None
    except ValueError as error:
        raise OutputError(f"JSON cannot hold a value: {str(error).partition(';')[0]}") from None
    return lines


def not_unicode(error: UnicodeEncodeError) -> OutputError:
    sample = error.object[max(error.start - 40, 0) : error.end + 40]
    return OutputError(f"{sample!r} holds a lone surrogate, which UTF-8 cannot: write it as bytes, in jsonl or parquet")


def _rows(keys: list[Any], values: list[Any]) -> list[Any]:
    nones = keys.count(None)
    if nones == len(keys) and set(map(type, values)) == {dict}:
        return values
    rows: list[Any] = list(
        map(_Pair, keys, values) if are_native(keys) else map(_Pair, keys, values, map(key_type, keys))
    )
    if nones:
        return [row.value if row.key is None and isinstance(row.value, dict) else row for row in rows]
    return rows


def _may_hold_non_finite(values: list[Any]) -> bool:
    try:
        return bool(_PACKED_NOT_FINITE.search(_msgpack.encode(values)))
    except OverflowError:  # an integer past 64 bits
        return True


def _spell_non_finite(value: Any) -> Any:
    if type(value) is float and not math.isfinite(value):
        return Raw(b"NaN" if math.isnan(value) else b"Infinity" if value > 0 else b"-Infinity")
    if type(value) is dict:
        return dict(zip(value, map(_spell_non_finite, value.values()), strict=True))
    return list(map(_spell_non_finite, value)) if type(value) in (list, tuple) else value
