"""Our own CSV comes back exactly, and nobody else's loses an apostrophe."""

from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubereduce.io import formats
from kubereduce.io.formats.readers import csv as csv_reader
from tests.support.files import LOCAL, WHOLE, ListBatch, frames, records, save

LOOKALIKES = ["total", "Grand Total", "kg", "--", "-", "# note", "sep=;", "key", "value", "2024", "NA", "*", "^a$"]
PIECES = [*"'''=+-@5.a ,;|\t\r\n\"\\#é\ufeff", '\\"']
text = st.sampled_from(LOOKALIKES) | st.lists(st.sampled_from(PIECES), max_size=4).map("".join)
sizes = st.integers(3, 20) | st.just(WHOLE)


@st.composite
def tables(draw):
    names = draw(st.lists(text, min_size=1, max_size=3, unique=True))
    cells = st.lists(text | st.integers(-9, 99) | st.none(), min_size=len(names), max_size=len(names))
    rows = draw(st.lists(cells | st.sampled_from([names, [None] * len(names)]), min_size=1, max_size=5))
    return [dict(zip(names, row, strict=True)) for row in rows]


@pytest.fixture(autouse=True)
def frames_at_any_size(monkeypatch):
    monkeypatch.setattr(csv_reader, "SMALLEST_FRAME", 0)


def write(folder, rows, format="csv", csv_guard=True):
    chosen = formats.output_format(format, csv_guard)
    path = Path(f"{folder}/part-00000-0123456789abcdef01.{chosen.extension}")
    with LOCAL.create(str(path)) as target, chosen.compressing(target) as stream:
        chosen.writer.write([ListBatch([None] * len(rows), rows)], stream, **chosen.writer_options)
    return path


@settings(max_examples=400)
@given(tables(), st.sampled_from(["csv", "csv", "csv.gz"]), st.booleans(), sizes, sizes)
def test_any_table_comes_back(tmp_path, rows, format, csv_guard, split_size, batch_bytes):
    path, skipped = write(tmp_path, rows, format, csv_guard), Counter()
    expected = [{name: "" if cell is None else str(cell) for name, cell in row.items()} for row in rows]
    assert records(path, split_size, batch_bytes, skipped=skipped) == expected
    assert [row for frame in frames(path, split_size, batch_bytes) for row in frame.to_dicts()] == expected
    assert not skipped


def test_text_that_would_pass_for_guarded_is_guarded_too(tmp_path):
    rows = [{"a": cell} for cell in ("=1", "'=1", "''@x", "'tis", "'-5", "'")]
    assert write(tmp_path, rows).read_text().split() == ["a", "'=1", "''=1", "'''@x", "'tis", "'-5", "'"]
    assert write(tmp_path, rows, csv_guard=False).read_text().split() == ["a", *(row["a"] for row in rows)]


def test_typed_cells_lose_the_guard_first(tmp_path):
    path = write(tmp_path, [{"-x": "-inf"}])
    assert records(path, types={"-x": float}) == [{"-x": float("-inf")}]


@pytest.mark.parametrize(
    "name", ["a.csv", "part-00000.csv", "part-00000-0c5a4a4e-6f1b-4d0e-9a52-1f0c2d3e4b5a-c000.csv"]
)
def test_other_files_keep_their_apostrophes(tmp_path, name):
    path = save(tmp_path / name, "'=a,b\n'+44 20,'@ann\n")
    assert records(path) == frames(path)[0].to_dicts() == [{"'=a": "'+44 20", "b": "'@ann"}]
