"""Pairs as the rows of a table, and values as its cells."""

from collections.abc import Sequence
from typing import Any

from kubereduce.formats.writers.jsonl import json_lines

PAIR_COLUMNS = ("key", "value")


def as_rows(keys: list[Any], values: list[Any]) -> list[dict[Any, Any]] | None:
    """None if no pair is a bare row, which is a dict under the key None: then the columns are the keys and values."""
    if None not in keys:
        return None
    if keys.count(None) == len(keys) and set(map(type, values)) == {dict}:
        return values
    return [
        value if key is None and isinstance(value, dict) else {"key": key, "value": value}
        for key, value in zip(keys, values, strict=True)
    ]


def spelled(values: Sequence[Any]) -> list[str]:
    """Each value as JSON spells it, less the quotes around a string, a date or a Decimal. None is empty."""
    kinds = set(map(type, values))
    if kinds == {str}:
        return list(values)
    if kinds <= {int, float, bool}:
        return json_lines(list(values)).decode().split("\n")[:-1]
    texts = json_lines([None if isinstance(value, str) else value for value in values]).decode().split("\n")
    return [
        value if isinstance(value, str) else "" if value is None else text.strip('"')
        for value, text in zip(values, texts, strict=False)
    ]
