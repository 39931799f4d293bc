"""The readers and writers on a real MinIO."""

import gzip
import io
import random
import threading
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kubereduce.base.errors import InputError
from kubereduce.io import formats
from kubereduce.io.storage import Storage
from tests.support.files import ListBatch, on_workers, pairs, plan, records, refuse
from tests.support.minio import bucket  # noqa: F401
from tests.support.packing import table_of, tar_of, zip_of

# ruff: noqa: F811


def test_folders_and_globs(bucket):
    objects = {"in/": b"", "in/a.txt": b"a", "in/empty.gz": b"", "in/_x/b.txt": b"b", "input2/c.txt": b"c"}
    for key, data in (objects | {"in/sub/d.txt.gz": gzip.compress(b"d")}).items():
        bucket.put(key, data)
    expected = [(f"{bucket.url}/in/a.txt", "a"), (f"{bucket.url}/in/sub/d.txt.gz", "d")]
    assert pairs(f"{bucket.url}/in", storage=bucket.storage) == expected
    assert records(f"{bucket.url}/in*/*.txt", storage=bucket.storage) == ["a", "c"]


def test_large_objects_are_read_by_range(bucket):
    rows = [{"n": str(number), "note": "two\nlines " + "x" * 200} for number in range(4000)]
    bucket.put("a.csv", ("n,note\n" + "".join('{n},"{note}"\n'.format(**row) for row in rows)).encode())
    table = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), table, row_group_size=500, compression="none", use_dictionary=False)
    bucket.put("a.parquet", table.getvalue())
    bucket.put("a.txt", b"x" * 900_000 + b"\nend")
    for name, expected in {"a.csv": rows, "a.parquet": rows, "a.txt": ["x" * 900_000, "end"]}.items():
        assert len(plan(f"{bucket.url}/{name}", 300_000, storage=bucket.storage)) > 2
        assert records(f"{bucket.url}/{name}", 300_000, storage=bucket.storage) == expected


class Counting(Storage):
    """Notes each request for data."""

    def __init__(self, config):
        super().__init__(config)
        self.requests = []

    def read(self, *args):
        self.requests.append(args)
        return super().read(*args)

    def open(self, *args):
        self.requests.append(args)
        return super().open(*args)


NOISE = [random.Random(number).randbytes(1000).hex() for number in range(3000)]


@pytest.mark.parametrize("extension", ["orc", "arrow", "arrows", "avro", "parquet.gz"])
def test_tables_are_read_in_few_requests(bucket, extension):
    table = pa.table({"n": range(len(NOISE)), "text": NOISE})
    url = bucket.put(f"a.{extension}", table_of(extension, table, part_rows=1000))
    assert records(url, 2_000_000, storage=bucket.storage) == table.to_pylist()
    assert len(records(url, storage=(storage := Counting(bucket.config)))) == len(NOISE)
    assert len(storage.requests) < 12


@pytest.mark.parametrize(
    ("name", "pack"), [("tar", tar_of), ("tgz", partial(tar_of, compression="gz")), ("zip", zip_of)]
)
def test_archives_are_read_in_few_requests(bucket, name, pack):
    members = {f"{number}.csv": f"text\n{text}\n".encode() for number, text in enumerate(NOISE[:1000])}
    members["large.csv"] = "\n".join(["text", *NOISE[1000:]]).encode()
    url = bucket.put(f"a.{name}", pack(members))
    assert records(url, 2_000_000, storage=bucket.storage) == [{"text": text} for text in NOISE]
    assert len(records(url, storage=(storage := Counting(bucket.config)))) == len(NOISE)
    assert len(storage.requests) < 12


def test_small_objects_are_fetched_at_the_same_time(bucket):
    together = threading.Barrier(8, timeout=60)

    class Waiting(Storage):
        def read(self, *args):
            together.wait()
            return super().read(*args)

    for number in range(40):
        bucket.put(f"in/{number:02}", str(number).encode())
    [split] = plan(f"{bucket.url}/in", storage=bucket.storage)
    [batch] = formats.read_split(Waiting(bucket.config), split, formats.ReadOptions(), 1000, refuse)
    assert batch.values == list(map(str, range(40)))


@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz", "a.parquet", "a.orc", "a.arrow", "a.avro", "a.tar", "a.zip"])
def test_an_object_that_changes_fails_by_name(bucket, name):
    [split] = plan(bucket.put(name, b"1" * 600_000), storage=bucket.storage)
    bucket.put(name, b"2" * 600_000)
    with pytest.raises(InputError, match=f"{name}.* changed"):
        list(formats.read_split(bucket.storage, split, formats.ReadOptions(), 1000, refuse))


@pytest.mark.parametrize("name", ["csv", "csv.gz", "parquet"])
def test_parts_are_finished_in_the_bucket(bucket, name):
    format, rows, staged = formats.output_format(name), [{"a": "1", "b": "2"}, {"b": "4", "a": "3"}], []
    for number, row in enumerate(rows):
        url = f"{bucket.url}/{number}.{name}"
        staged.append((url, formats.write_part(bucket.storage, format, [ListBatch([None], [row])], url)))
    parts = formats.finished_parts(format, "", staged, partial(on_workers, storage=bucket.storage))
    bucket.put(f"1.{name}", bucket.storage.read(parts[1].staged))
    assert repr(records([url for url, _ in staged], storage=bucket.storage)) == repr([rows[0], {"a": "3", "b": "4"}])
