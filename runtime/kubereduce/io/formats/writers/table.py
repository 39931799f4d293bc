"""Pairs as the rows of a table, and values as its cells."""

from collections.abc import Sequence
from types import NoneType
from typing import Any

from kubereduce.io.formats.plain_values import has_plain_form, plain, with_plain_keys
from kubereduce.io.formats.writers.json_text import json_lines

PAIR_COLUMNS = ("key", "value")
_UNQUOTED = {int, float, bool, tuple, list, dict}


def as_rows(keys: list[Any], values: list[Any]) -> list[dict[Any, Any]] | None:
    """None if no pair is a bare row, which is a dict under the key None: then the columns are the keys and values."""
    if None not in keys:
        return None
    if keys.count(None) == len(keys) and set(map(type, values)) == {dict}:
        return with_plain_keys(values)
    rows = [
        value if key is None and isinstance(value, dict) else {"key": key, "value": value}
        for key, value in zip(keys, values, strict=True)
    ]
    return with_plain_keys(rows)


def spelled(values: Sequence[Any], raw_bytes: bool = False) -> list[str]:
    """Each value as JSON spells it, less the quotes around a string, a date or a Decimal. None is empty.

    With `raw_bytes`, bytes become the text that encodes back to them under `surrogateescape`, rather than Base64.
    """
    kinds = set(map(type, values))
    if any(map(has_plain_form, kinds)):
        values = list(map(plain, values))
        kinds = set(map(type, values))
    if kinds == {str}:
        return list(values)
    if kinds == {NoneType}:
        return [""] * len(values)
    if kinds <= _UNQUOTED:
        return json_lines(list(values)).decode().split("\n")[:-1]
    if raw_bytes and bytes in kinds:
        return spelled([value.decode(errors="surrogateescape") if type(value) is bytes else value for value in values])
    texts = json_lines([None if isinstance(value, str) else value for value in values]).decode().split("\n")
    return [
        value if isinstance(value, str) else "" if value is None else text.strip('"')
        for value, text in zip(values, texts, strict=False)
    ]
