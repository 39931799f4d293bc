"""Parsing lines of JSON: exactly one value a line, with integers of any width, NaN and Infinity kept."""

import json
import math
from array import array
from collections.abc import Container, Iterator
from functools import partial
from io import BytesIO
from itertools import accumulate
from typing import Any

import msgspec

from kubereduce.io.formats.blocks import Block, block_encoding, without_lone_cr
from kubereduce.io.formats.parsed import Reading, Run
from kubereduce.io.formats.rows import records_frame

MAX_NESTING = 200
TOO_DEEP = f"JSON nested more than {MAX_NESTING} deep"

_decode = msgspec.json.Decoder().decode
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_DEPTH_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")


def parse_whole(block: Block, reading: Reading) -> Run | None:
    """None if a line is bad."""
    try:
        values = _parse_all(block.data, block_encoding(reading.options), reading.options.errors)
    except ValueError:
        return None
    return Run(block.name, len(block.data), "jsonl", values, partial(line_places, block), records_frame)


def _parse_all(data: bytes, encoding: str, errors: str) -> list[Any]:
    if (encoding, errors) != ("utf-8", "strict"):
        data = data.decode(encoding, errors).encode()
    lines = BytesIO(without_lone_cr(data)).readlines()  # twice as fast as `split`
    if max(map(len, lines), default=0) > 2 * MAX_NESTING:  # a shorter line cannot both open and close too many
        for line in lines:
            check_nesting(line)
    try:
        # Not `decode_lines`, which also takes two values on one line, and one value over several.
        return list(map(_decode, lines))
    except ValueError:
        return list(map(parse_line, filter(bytes.strip, lines)))


def parse_each(block: Block, reading: Reading) -> Run:
    values, kept = [], []
    for line in block.lines():
        if not line.data.strip() or (text := reading.decode(line)) is None:
            continue
        try:
            check_nesting(line.data)
            values.append(parse_line(text.rstrip("\r\n").encode()))
            kept.append(line)
        except json.JSONDecodeError as error:
            hint = "; for values that span lines, set format json" if text.strip() in ("{", "[") else ""
            cause = f"{error.msg.removesuffix(' at')} at column {error.colno}{hint}"
            reading.reject(line, f"not one JSON value on a line ({cause})", error.pos)
        except ValueError as error:
            reading.reject(line, str(error).partition(";")[0])
    return Run(block.name, len(block.data), "jsonl", values, lambda: kept, records_frame)


def parse_line(line: bytes) -> Any:
    try:
        return _decode(line)
    except ValueError:
        return WITH_NAN.decode(line.decode())


def _finite(number: str) -> float:
    if math.isinf(value := float(number)):
        raise ValueError("a number is too large for a float")
    return value


WITH_NAN = json.JSONDecoder(parse_float=_finite)


def check_nesting(line: bytes) -> None:
    if len(line) <= MAX_NESTING or line.count(b"[") + line.count(b"{") <= MAX_NESTING:
        return
    structure = line.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_STRUCTURE).replace(b'""', b"")
    brackets = b"".join(structure.split(b'"')[::2])
    if max(accumulate(array("b", brackets.translate(_DEPTH_STEPS))), default=0) > MAX_NESTING:
        raise ValueError(TOO_DEEP)


def line_places(block: Block, bad: Container[int] = ()) -> Iterator[Block]:
    return (line for line in block.lines() if line.data.strip() and line.offset not in bad)
