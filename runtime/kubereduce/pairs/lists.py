"""A column of lists from its items, and back. Polars would build each list as a series of its own."""

import numpy as np
import polars as pl


def lists(items: pl.Series, lengths: pl.Series) -> pl.Series:
    """The items in turn, as lists of these lengths. A null length makes a null."""
    counts = lengths.fill_null(0).to_numpy()
    row = pl.Series(np.repeat(np.arange(len(counts), dtype=np.uint32), counts)).set_sorted()
    rows = pl.LazyFrame({"row": row, "item": items}).group_by("row", maintain_order=True).agg("item")
    filled = rows.collect(engine="in-memory").get_column("item")
    if len(filled) == len(counts):
        return filled
    places = pl.Series(np.cumsum(counts > 0) * (counts > 0)).set(lengths.is_null(), None)
    return pl.concat([items.clear().implode(), filled]).gather(places)


def items_of(series: pl.Series) -> pl.Series:
    return series.explode(empty_as_null=False, keep_nulls=False)
