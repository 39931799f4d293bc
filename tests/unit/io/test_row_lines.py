"""Rows that are written from their columns give the very bytes that they give as Python objects."""

import io
from datetime import UTC

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubereduce.base.errors import KubereduceError
from kubereduce.io.formats.writers import csv, jsonl, row_lines
from kubereduce.pairs.returned import Returned
from tests.support.files import ListBatch

texts = st.text(st.sampled_from("a1 ,;\"'\\\t\r\n\0\x1f\x7f=+-@.{}é😀\ufeff\u2028"), max_size=4)
CELLS = [
    (pl.String, texts),
    (pl.Categorical, texts),
    (pl.Int8, st.integers(-128, 127)),
    (pl.UInt64, st.integers(0, 2**64 - 1)),
    (pl.Boolean, st.booleans()),
    (pl.Float64, st.floats() | st.floats(-1e16, 1e16) | st.floats(1e-6, 1e-3)),
    (pl.Float32, st.floats(width=32)),
    (pl.Date, st.dates()),
    (pl.Datetime("us"), st.datetimes() | st.datetimes().map(lambda time: time.replace(microsecond=0))),
    (pl.Datetime("ms", "UTC"), st.datetimes(timezones=st.just(UTC))),
    (pl.Decimal(20, 2), st.decimals(-(10**6), 10**6, places=2)),
    (pl.Decimal(20, 8), st.decimals(-1, 1, places=8)),
    (pl.Binary, st.binary(max_size=3)),
    (pl.List(pl.String), st.lists(texts, max_size=2)),
    (pl.Struct({"field_0": pl.Int64}), st.fixed_dictionaries({"field_0": st.integers(0, 9)})),
    (pl.Null, st.none()),
]


@st.composite
def frames(draw):
    count, columns = draw(st.integers(1, 5)), {}
    for name in draw(st.lists(texts | st.sampled_from(["*", "^a$"]), min_size=1, max_size=3, unique=True)):
        dtype, cells = draw(st.sampled_from(CELLS))
        columns[name] = pl.Series("c", draw(st.lists(st.none() | cells | cells, min_size=count, max_size=count)), dtype)
    return pl.DataFrame([pl.Series("key", [None] * count), pl.DataFrame(columns).to_struct("value")])


def written(write, batch):
    write([batch], target := io.BytesIO())
    return target.getvalue()


@settings(max_examples=100, deadline=None)
@given(frames())
def test_columns_are_spelled_as_objects_are(table):
    returned = Returned(table)
    objects = ListBatch(returned.keys, returned.values)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(row_lines, "FEW_ROWS", 1)
        for write in (jsonl.write, csv.write, lambda *arguments: csv.write(*arguments, guard=False)):
            assert written(write, returned) == written(write, returned.encoded) == written(write, objects)


@pytest.mark.parametrize("write", [jsonl.write, csv.write])
def test_nanoseconds_are_refused_and_not_dropped(write):
    times = pl.DataFrame({"at": pl.Series(range(1000), dtype=pl.Datetime("ns"))})
    with pytest.raises(KubereduceError, match="nanoseconds"):
        written(write, Returned(times.select(key=None, value=pl.struct(pl.all()))))
