"""JSON Lines with only the fields that are wanted. The others are checked, but no Python object is made of them.

msgspec checks the syntax of what it passes over, though not its encoding, its depth or the size of its numbers. So
those are looked for in bulk. A line that is in any doubt goes through `parse_each`, which defines the result.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from io import BytesIO
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from kubereduce.base.sizes import KIB
from kubereduce.io.formats.blocks import Block, block_encoding, without_lone_cr
from kubereduce.io.formats.parsed import Columns, Reading
from kubereduce.io.formats.readers import json_values
from kubereduce.io.formats.readers.text import as_checked_utf8
from kubereduce.io.formats.value_columns import joined, present
from kubereduce.pairs.columns import ABSENT, Column

_PART_BYTES = 256 * KIB  # A part and its objects stay in the processor's cache.
_SAFE_DIGITS = 200  # With an exponent of two digits, a number of so many still fits a float.
_ENDS_A_NUMBER = np.isin(np.arange(256), list(b" \t\r\n,]}"))


class Picked(NamedTuple):
    records: Columns | list[Any]
    bad: list[Block]  # lines that are yet to be rejected


class _NotAnObject(Exception):
    pass


def parse(block: Block, reading: Reading) -> Picked | None:
    """None if fields cannot be picked out: a record is no object, or msgspec does not take such a name."""
    again = reading.again()
    bad: list[Block] = []
    if not isinstance(names := reading.fields, tuple):
        parts = _records(block, again, msgspec.json.Decoder().decode, lambda value: value, bad)
        return Picked([record for part in parts for record in part], bad)
    if (decoder := _decoder(names)) is None:
        return None

    def pruned(value: Any) -> Any:
        if type(value) is not dict:
            raise _NotAnObject
        return decoder.type(*(value.get(name, ABSENT) for name in names))

    def whole(start: int, stop: int) -> list[Any]:
        return list((json_values.parse_whole(block, again) or json_values.parse_each(block, again)).records[start:stop])  # type: ignore[index]

    getters = dict(zip(names, map(attrgetter, decoder.type.__struct_fields__), strict=True))
    columns: list[Column] = []
    heights = []
    try:
        for part in _records(block, again, decoder.decode, pruned, bad):
            columns.append(present({name: list(map(get, part)) for name, get in getters.items()}))
            heights.append(len(part))
    except _NotAnObject:
        return None
    return Picked(Columns(sum(heights), joined(columns, heights, is_pruned=True), whole), bad)


@lru_cache(maxsize=16)
def _decoder(names: tuple[str, ...]) -> msgspec.json.Decoder[Any] | None:
    renamed = {f"field_{index}": name for index, name in enumerate(names)}
    try:
        fields = [(field, Any, ABSENT) for field in renamed]
        return msgspec.json.Decoder(msgspec.defstruct("Pruned", fields, rename=renamed, gc=False))
    except ValueError:  # a name with a quote, a backslash or a control character
        return None


def _records(
    block: Block, quiet: Reading, decode: Callable[[bytes], Any], of_value: Callable[[Any], Any], bad: list[Block]
) -> Iterator[list[Any]]:
    """The records of each part. `of_value` makes one from a value that was parsed the slow way."""
    data, start, number = without_lone_cr(block.data), 0, block.line
    while start < len(data):
        end = data.find(b"\n", start + _PART_BYTES) + 1 or len(data)
        stored = data[start:end]
        text = _as_utf8(stored, quiet)
        lines = BytesIO(text).readlines()
        records: list[Any] = []
        decoded = map(_refuse if _is_doubtful(text, lines) else decode, lines)
        originals, skipped, passed, offset = lines if text is stored else stored.splitlines(True), 0, 0, start
        while len(records) + skipped < len(lines):
            try:
                records.extend(decoded)  # This keeps the records before a fault, and goes on after it.
            except ValueError:
                at = len(records) + skipped
                offset, passed = offset + sum(map(len, originals[passed:at])), at
                own = block.data[offset : offset + len(originals[at])]
                line = Block(block.name, block.offset + offset, number and number + at, own)
                values: Any = json_values.parse_each(line, quiet).records
                records += map(of_value, values)
                skipped += not values
                if not values and own.strip():
                    bad.append(line)
        yield records
        start, number = end, number and number + len(lines)


def _refuse(line: bytes) -> Any:
    raise ValueError


def _as_utf8(lines: bytes, reading: Reading) -> bytes:
    """What cannot be decoded becomes NUL, which no JSON holds."""
    encoding = block_encoding(reading.options)
    try:
        return as_checked_utf8(lines, encoding, reading.options.errors)
    except UnicodeDecodeError:
        return lines.decode(encoding, "replace").replace("\ufffd", "\0").encode()


def _is_doubtful(text: bytes, lines: list[bytes]) -> bool:
    """Whether a line may be nested too deep, or hold a number that is too large."""
    codes = np.frombuffer(text + b"\n", np.uint8)
    is_digit = codes - ord("0") < 10
    if _may_have_run(is_inside := codes != ord("\n"), _SAFE_DIGITS):
        if _may_have_run(is_digit, _SAFE_DIGITS):
            return True
        if _may_have_run(is_inside, 2 * json_values.MAX_NESTING) and _may_be_deep(codes):  # It must close them too.
            try:
                for line in lines:
                    json_values.check_nesting(line)
            except ValueError:
                return True
    return _has_long_exponent(codes, is_digit)


def _may_have_run(marks: NDArray[np.bool_], length: int) -> bool:
    """Looks at eight bytes a time, so a somewhat shorter run may count too."""
    words = marks[: len(marks) // 8 * 8].view(np.uint64)
    return b"\1" * (length // 8 - 1) in (words == 0x0101010101010101).tobytes()


def _may_be_deep(codes: NDArray[np.uint8]) -> bool:
    openers = np.flatnonzero(codes | 0x20 == ord("{"))  # or "["
    before_each_end = np.searchsorted(openers, np.flatnonzero(codes == ord("\n")))
    return bool(np.diff(before_each_end, prepend=0).max() > json_values.MAX_NESTING)


def _has_long_exponent(codes: NDArray[np.uint8], is_digit: NDArray[np.bool_]) -> bool:
    """Three digits or more, and then the end of a number. Identifiers in hexadecimal have all but that end."""
    at = np.flatnonzero(is_digit[:-1] & (codes[1:] | 0x20 == ord("e"))) + 2
    at += codes[at] == ord("+")
    digits = 0
    while len(at := at[is_digit[at]] + 1):
        digits += 1
        if digits >= 3 and _ENDS_A_NUMBER[codes[at]].any():
            return True
    return False
