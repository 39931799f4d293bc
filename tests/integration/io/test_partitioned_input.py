"""Partitioned and Delta tables on a real MinIO: what `where` spares, and what a replay makes of it."""

import time
from contextlib import nullcontext
from datetime import UTC, date, datetime
from datetime import time as time_of_day
from decimal import Decimal
from urllib.parse import parse_qs
from uuid import UUID

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

import kubereduce as kr
from kubereduce.base.errors import TransientStorageError
from kubereduce.base.sizes import GIB
from kubereduce.engine.protocol.messages import Setup
from kubereduce.engine.scheduling.dispatcher import Watchers
from kubereduce.engine.settings import Settings
from kubereduce.io import formats
from kubereduce.io.storage import Storage, StorageConfig
from kubereduce.launch.local.inline import InlineWorker
from kubereduce.launch.pod.tenure import Tenure
from kubereduce.launch.usercode.program import resolve
from kubereduce.remote import upload
from tests.support.files import frames, records, save

ROWS = [{"n": 10 * day + shop, "day": f"2025-01-0{day}", "shop": shop} for day in (1, 2, 3) for shop in (1, 2)]
WHERES = {
    "outer": (lambda p: p["day"] >= "2025-01-03", ["day=2025-01-01", "day=2025-01-02"]),
    "inner": (lambda p: p["shop"] == 2, ["shop=1"]),
    "both": (lambda p: p["day"] != "2025-01-02" and p["shop"] < 2, ["day=2025-01-02", "shop=2"]),
}


def write_ours(url, rows=ROWS, by=("day", "shop"), **options):
    def main(job):
        job.pairs((None, row) for row in rows).write(**{"format": "parquet", **options}, partition_by=list(by))

    kr.run(main, output=str(url), workers=0)


def write_table(writer, place, tmp_path):
    if writer == "kubereduce":
        return write_ours(place.url("t"))
    if writer == "delta":
        write_deltalake(
            tmp_path / "t", pa.Table.from_pylist([row | {"n": 0} for row in ROWS]), partition_by=["day", "shop"]
        )
        write_deltalake(tmp_path / "t", pa.Table.from_pylist(ROWS), mode="overwrite")
        DeltaTable(tmp_path / "t").create_checkpoint()
    else:
        pq.write_to_dataset(pa.Table.from_pylist(ROWS), tmp_path / "t", ["day", "shop"])
    for file in filter(lambda path: path.is_file(), (tmp_path / "t").rglob("*")):
        place.put(str(file.relative_to(tmp_path)), file.read_bytes())
    return None


def read(url, **options):
    outcome = kr.run(lambda job: job.read(url, **options).map(lambda _, row: [(None, row)]).write(), workers=0)
    return [row for _, row in outcome.pairs]


@pytest.mark.parametrize("writer", ["pyarrow", "kubereduce", "delta"])
def test_what_where_rules_out_is_neither_listed_nor_opened(s3, proxy, tmp_path, monkeypatch, writer):
    write_table(writer, s3, tmp_path)
    monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.endpoint)
    assert read(s3.url("t")) == ROWS
    for path, cases in {"t": WHERES, "": ["inner"], "t/day=*/*/*.parquet": ["both"]}.items():
        for where, ruled_out in map(WHERES.get, cases):
            proxy.requests.clear()
            assert read(s3.url(path), where=where) == list(filter(where, ROWS))
            listings = [parse_qs(request.query) for request in proxy.requests if "list-type" in request.query]
            reached = [request.key for request in proxy.requests] + [each.get("prefix", [""])[0] for each in listings]
            assert not [url for url in reached if any(folder in url for folder in ruled_out)]
            # A listing without a delimiter takes in all that is below it.
            deep = [each["prefix"][0] for each in listings if "delimiter" not in each]
            keys = [key for key in s3.files() if any(folder in key for folder in ruled_out)]
            assert not [key for key in keys if key.startswith(tuple(deep))]
            opened = [request for request in proxy.requests if request.method == "GET" and "day=" in request.key]
            assert len([r for r in opened if r.key.endswith(".parquet")]) == len(list(filter(where, ROWS)))


@pytest.mark.parametrize("writer", ["pyarrow", "kubereduce"])
def test_requests_do_not_grow_with_the_partitions(s3, proxy, writer):
    counts = []
    for size in (20, 60):
        if writer == "kubereduce":
            write_ours(s3.url(f"t{size}"), [{"n": 1, "k": k} for k in range(size)], ["k"])
        else:
            for k in range(size):
                s3.put(f"t{size}/k={k}/a.parquet", b"x")
        storage = Storage(StorageConfig(proxy.endpoint))
        proxy.requests.clear()
        for path, where, expected in (("", None, size), ("/*/*", None, size), ("", lambda p: p["k"] == 3, 1)):
            files = formats.list_input(
                storage, [s3.url(f"t{size}{path}")], formats.ReadOptions(), where and formats.Where(where)
            )
            assert len(files) == expected
        counts.append(len(proxy.requests))
    assert counts[0] == counts[1]


def test_where_follows_our_success(place):
    write_ours(place.url("t"))
    first, *_, last = (path for path in sorted(place.files()) if "day=" in path)
    place.put("t/day=2025-01-03/shop=1/stray.parquet", b"not listed")
    place.storage.delete([place.url(first)])
    assert read(place.url("t"), where=WHERES["outer"][0]) == ROWS[4:]
    assert read(place.url("t/day=2025-01-03"), where=WHERES["inner"][0]) == [{"n": 32, "shop": 2}]
    place.storage.delete_tree(place.url(last.rpartition("/")[0]))
    with pytest.raises(kr.InputError, match=r"shop=2.* is missing"):
        read(place.url("t"), where=WHERES["outer"][0])


VALUES = {
    "text": "12",
    "odd": "../a/b=%41 é",
    "empty": "",
    "int": 7,
    "float": 1.5,
    "bool": True,
    "decimal": Decimal("1.50"),
    "date": date(2025, 1, 31),
    "naive": datetime(2025, 1, 31, 6, 0, 0, 5),
    "zoned": datetime(2025, 1, 31, 6, tzinfo=UTC),
    "time": time_of_day(6, 30),
    "uuid": UUID(int=5),
    "_hidden": 1,
}


@pytest.mark.parametrize("format", ["parquet", "csv", "jsonl"])
def test_our_own_table_comes_back_with_the_types_that_were_written(tmp_path, format):
    rows = [{"n": "a", **VALUES}, {"n": "b", **dict.fromkeys(VALUES)}]
    write_ours(tmp_path / "t", rows, VALUES, format=format)
    for path in ("t", "t/**/part-*"):
        found = records(f"{tmp_path}/{path}")
        assert found == rows
        assert list(map(type, found[0].values())) == list(map(type, rows[0].values()))
    assert read(str(tmp_path / "t"), where=lambda p: p["text"] == "12" and p["date"] == VALUES["date"]) == rows[:1]
    assert len({str(frame.schema) for frame in frames(tmp_path / "t")}) == 1


def test_narrow_types_come_back_in_frames(tmp_path):
    schema = {"n": pl.Int64, "small": pl.Int8, "single": pl.Float32, "price": pl.Decimal(6, 2)}
    schema |= {"local": pl.Datetime("ms", "Europe/Oslo"), "fine": pl.Datetime("ns")}
    frame = pl.DataFrame([[1], [2], [0.1], [Decimal("1.5")], [1_700_000_000_001], [1_700_000_000_000_001_000]], schema)
    frame.write_parquet(tmp_path / "a.parquet")

    def main(job):
        rows = job.read().map_batches(lambda frame: frame.select(key=None, value=pl.struct(pl.all())))
        rows.write(format="parquet", partition_by=list(schema)[1:])

    kr.run(main, input=tmp_path / "a.parquet", output=tmp_path / "t", workers=0)
    [back] = frames(tmp_path / "t")
    assert (back.schema, back.rows()) == (frame.schema, frame.rows())


@pytest.mark.parametrize("writer", ["pyarrow", "kubereduce", "delta"])
def test_an_uploaded_table_has_the_same_rows(disk, s3, tmp_path, writer):
    write_table(writer, disk, tmp_path)
    (tmp_path / "disk").rename(tmp_path / "env=test")
    planned = upload.plan([f"{tmp_path}/env=test/t"], s3.url("copy"))
    upload.send(planned, s3.storage)
    assert read(planned.paths) == ROWS
    assert any(key.endswith(("_SUCCESS", "_last_checkpoint")) for key in s3.files()) == (writer != "pyarrow")
    if writer != "pyarrow":
        with pytest.raises(kr.UsageError, match="can only be uploaded whole"):
            upload.plan([f"{tmp_path}/env=test/t/day=2025-01-01"], s3.url("copy"))


def test_ruling_everything_out_warns(tmp_path):
    save(tmp_path / "t/year=2025/a.txt", "line\n")
    outcome = kr.run(
        lambda job: job.read(where=lambda p: p["year"] in {"2025"}).count(), input=tmp_path / "t", workers=0
    )
    assert (outcome.result, outcome.warnings) == (0, ["where rules out every partition, such as {'year': 2025}"])


def test_a_replay_keeps_the_listing_only_for_a_where_that_answers_as_before(s3, monkeypatch):
    monkeypatch.setattr("kubereduce.launch.pod.tenure._DISMISSAL_SECONDS", 0)  # An inline worker never leaves.

    def life(first_day):
        seen = []

        def main(job):
            rows = job.read(s3.url("t"), where=lambda p: p["day"] >= first_day)
            seen.extend(row["day"] for _, row in rows.collect())
            tenure.journal.fence()
            raise TransientStorageError("which leaves the job to the next coordinator")

        program, folder, key = resolve(main, ()), s3.url("job"), bytes(32)
        tenure = Tenure(
            name="job",
            run="0123abcd4567",
            folder=folder,
            key=key,
            settings=Settings(
                output=s3.url("out"), output_format="text", overwrite=True, max_attempts=1, speculation=False
            ),
            storage=s3.storage,
            transport=InlineWorker(Setup(s3.storage.config, f"{folder}/data", program.bundle, None, None), key, GIB),
            watchers=Watchers(),
            clock=time.monotonic,
            claim=lambda: None,
            program=lambda: nullcontext(program),
        )
        tenure.transport.fetch = lambda blob: tenure.coordinator.blobs.data(blob)
        with pytest.raises(TransientStorageError):
            tenure.serve()
        return seen

    for day in (1, 2, 3):
        s3.put(f"t/day={day}/a.jsonl", b"{}\n")
    assert life(2) == [2, 3]
    s3.put("t/day=4/a.jsonl", b"{}\n")
    assert life(2) == [2, 3]
    assert life(3) == [3, 4]
    s3.put("t/day=5/a.jsonl", b"{}\n")
    assert life(3) == [3, 4]


def test_globs_name_the_same_objects_as_files(disk, s3):
    names = [f"{a}/{b}/{c}" for a in range(18) for b, c in (("x", "a.txt"), ("_y", "b.txt"))] + ["a.txt", "b [1].txt"]
    for name in names:
        disk.put(f"t/{name}", name.encode())
        s3.put(f"t/{name}", name.encode())
    for glob in ("*", "*/", "[^a]*.txt", "{1,2}/*/*", "1?/_*", "**/a.*", "*/x", r"b\ \[*"):
        assert records(s3.url(f"t/{glob}"), storage=s3.storage) == records(disk.url(f"t/{glob}")) != []
