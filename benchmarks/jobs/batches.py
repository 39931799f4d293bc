"""Calls the user's functions, a record at a time, for the peers that pass batches in Arrow's format."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, repeat
from typing import Any

import functions
import pyarrow


def mapped(mapper: Any, batch: Any) -> Iterable[tuple[Any, Any]]:
    """A batch of one column holds lines of text."""
    records = batch[0].to_pylist() if batch.num_columns == 1 else batch.select(functions.ROLLUP_COLUMNS).to_pylist()
    return chain.from_iterable(map(mapper, repeat(None), records))


def reduced(reducer: Any, batch: Any) -> Iterable[tuple[Any, Any]]:
    return chain.from_iterable(map(reducer, batch["key"].to_pylist(), batch["values"].to_pylist()))


def as_table(pairs: Iterable[tuple[Any, Any]], value: str = "value") -> Any:
    keys, values = [], []
    for key, item in pairs:
        keys.append(key)
        values.append(item)
    if keys and isinstance(keys[0], tuple):
        return pyarrow.table({"key": [key[0] for key in keys], "second": [key[1] for key in keys], value: values})
    return pyarrow.table({"key": keys, value: values})


def summed(pairs: Iterable[tuple[Any, int]]) -> Iterable[tuple[Any, int]]:
    totals: defaultdict[Any, int] = defaultdict(int)
    for key, number in pairs:
        totals[key] += number
    return totals.items()
