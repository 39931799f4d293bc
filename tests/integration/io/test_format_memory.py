"""Reading and writing hold a batch at a time. Each case moves more data than the process may grow by."""

import gzip
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kubereduce.base.sizes import MIB
from tests.support.files import zstd
from tests.support.packing import table_of, tar_of, zip_of

MEASURED = """
import os, sys
import polars, pyarrow.parquet  # The size of the libraries does not depend on the data.
from kubereduce.io.formats import output_format, write_part
from tests.support.files import LOCAL, ListBatch, batches
from tests.support.memory import watch_growth

growth = watch_growth()
path = sys.argv[1]
print({count}, growth())
"""
READ = "sum(map(len, batches(path)))"
WRITE = """write_part(
    LOCAL,
    output_format(path.split("/a.")[1]),
    (ListBatch(list(range(100)), [os.urandom(5000).hex() for _ in range(100)]) for _ in range(200)),
    path,
).size"""


def measure(count, path):
    command = [sys.executable, "-c", MEASURED.format(count=count), str(path)]
    output = subprocess.run(command, cwd=Path(__file__).parents[3], check=True, stdout=subprocess.PIPE).stdout
    records, growth = map(int, output.split())
    return records, growth


@pytest.mark.parametrize(("name", "opener"), [("a.jsonl.gz", gzip.open), ("a.txt.zst", zstd.open)])
def test_a_file_that_expands_hundreds_of_times(tmp_path, name, opener):
    with opener(tmp_path / name, "wb") as file:
        for _ in range(200):
            file.write((b'"' + b"x" * 10_000 + b'"\n') * 100)
    records, growth = measure(READ, tmp_path / name)
    assert records == 20_000
    assert growth < 30 * MIB


@pytest.mark.parametrize("name", ["a.tar.zst", "a.zip"])
def test_a_large_member_of_an_archive(tmp_path, name):
    members = {"a.jsonl": (b'"' + b"x" * 10_000 + b'"\n') * 10_000}
    (tmp_path / name).write_bytes(zip_of(members) if name == "a.zip" else zstd.compress(tar_of(members)))
    records, growth = measure(READ, tmp_path / name)
    assert records == 10_000
    assert growth < 40 * MIB


@pytest.mark.parametrize("extension", ["orc", "arrow", "arrows", "avro", "parquet.gz"])
def test_a_large_table(tmp_path, extension):
    table = pa.table({"s": pa.chunked_array([pa.array(["x" * 10_000] * 100)] * 150)})
    path = tmp_path / f"a.{extension}"
    if extension == "parquet.gz":
        with pa.output_stream(path) as target:
            pq.write_table(table, target, use_dictionary=False, compression="none")
    else:
        path.write_bytes(table_of(extension, table, part_rows=15_000 if extension == "orc" else 100))
    records, growth = measure(READ, path)
    assert records == 15_000
    assert growth < 80 * MIB


def test_one_large_row_group(tmp_path):
    column = pa.chunked_array([pa.array(["x" * 1000] * 1000)] * 200)
    pq.write_table(pa.table({"s": column}), tmp_path / "a.parquet", use_dictionary=False, compression="none")
    records, growth = measure(READ, tmp_path / "a.parquet")
    assert records == 200_000
    assert growth < 60 * MIB


@pytest.mark.parametrize("format", ["parquet", "csv.zst"])
def test_writing_a_large_part(tmp_path, format):
    size, growth = measure(WRITE, tmp_path / f"a.{format}")
    assert size == (tmp_path / f"a.{format}").stat().st_size > 20_000 * 5000
    assert growth < 120 * MIB
