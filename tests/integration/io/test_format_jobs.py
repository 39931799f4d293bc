"""Archives, tables and unusual values through whole jobs."""

import json
import operator
from enum import Enum
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import kubereduce as kr
from tests.support.cli import kubereduce
from tests.support.files import records, save
from tests.support.jobs import PROCESSES, SETTINGS, run_on
from tests.support.packing import table_of, tar_of, zip_of

HALVES = ["\ud83d", "a long text that ends in half an emoji \ud83d", "\ude00", "whole 😀", "plain"]
JOURNEYS = {
    "map": lambda data: data,
    "reduce": lambda data: data.reduce_by_key(operator.or_),
    "sort": lambda data: data.sort_by_key(),
    "frames": lambda data: data.map_batches(lambda frame: frame),
}


@pytest.mark.parametrize("settings", SETTINGS.values(), ids=SETTINGS)
@pytest.mark.parametrize("journey", JOURNEYS.values(), ids=JOURNEYS)
def test_half_an_emoji_survives_to_json_output(tmp_path, journey, settings):
    pairs = [(text, {"text": text}) for text in HALVES] + [(str(n), {text: n}) for n, text in enumerate(HALVES)]
    run_on(pairs, lambda job, data: journey(data).write(), output=str(tmp_path / "out"), **settings)
    found = {row["key"]: {k: v for k, v in row["value"].items() if v is not None} for row in records(tmp_path / "out")}
    assert found == dict(pairs)


@pytest.mark.parametrize("settings", [{"workers": 0, "split_size": 3000}, PROCESSES | {"split_size": 9000}], ids=str)
def test_a_folder_of_every_format(tmp_path, settings):
    table = pa.table({"n": range(300), "s": ["x"] * 300})
    files = {f"a.{each}": table_of(each, table, 50) for each in ("orc", "feather", "arrows", "avro", "parquet.gz")}
    for name, content in (files | {"b.tar": tar_of(files), "c.zip": zip_of(files)}).items():
        save(tmp_path / name, content)

    def main(job):
        by_rows = job.read().map(lambda _, row: [(row["s"], row["n"])])
        by_frames = job.read().map_batches(lambda frame: frame.select(key="s", value=pl.col("n")))
        return [each.reduce_by_key(operator.add).collect() for each in (by_rows, by_frames)]

    assert json.dumps(kr.run(main, input=str(tmp_path), **settings).result) == json.dumps([[["x", 15 * 44850]]] * 2)


@pytest.mark.parametrize("column", ["pl.concat_list('at')", "pl.struct(all=pl.concat_list('at').list.to_array(1))"])
@pytest.mark.parametrize("format", ["jsonl", "csv", "text"])
def test_nanoseconds_in_the_lists_of_a_frame_are_not_dropped(tmp_path, column, format):
    def listed(frame):
        return frame.select(at=pl.lit(1001).cast(pl.Datetime("ns"))).select(key=0, value=eval(column))

    with pytest.raises(kr.KubereduceError, match="nanoseconds"):
        run_on([(0, 0)], lambda job, data: data.map_batches(listed).write(format=format), output=str(tmp_path / "out"))


@pytest.mark.parametrize("split_size", [100, 1 << 20])
def test_the_members_of_an_archive_give_frames_of_one_schema(tmp_path, split_size):
    members = {
        "a.parquet": table_of("parquet", pa.table({"n": pa.array([1], pa.int32())})),
        "b.jsonl": b'{"n": 2}\n' * 500 + b'{"n": 0.5, "rare": true}\n',
        "c.csv": b"s\nx\n",
    }

    def main(job):
        return (
            job.read().map_batches(lambda frame: frame.select(key=pl.lit(str(frame.schema)), value=pl.len())).collect()
        )

    found = kr.run(main, str(save(tmp_path / "a.tar", tar_of(members))), workers=0, split_size=split_size).result
    assert {schema for schema, _ in found} == {str(pl.Schema({"n": float, "rare": bool, "s": str}))}
    assert sum(count for _, count in found) == 503


def test_int96_times_of_several_files_keep_their_nanoseconds(tmp_path):
    def write(name, counts, unit):
        table = pa.table({"at": pa.array(counts, pa.timestamp(unit))})
        pq.write_table(table, tmp_path / name, use_deprecated_int96_timestamps=True, store_schema=False)

    def main(job):
        frames = job.read().map_batches(lambda frame: frame.select(key=0, value=pl.col("at").dt.epoch("ns")))
        return [count for _, count in frames.collect()]

    write("a.parquet", [7], "us")
    write("b.parquet", [1000] * 100 + [1001], "ns")
    assert kr.run(main, str(tmp_path), workers=0).result == [7000] + [1000] * 100 + [1001]
    write("a.parquet", [253402214400], "s")  # the year 9999
    with pytest.raises(kr.KubereduceError, match="'at'"):
        kr.run(main, str(tmp_path), workers=0, max_attempts=1)


def test_what_main_returns_follows_the_same_rules(tmp_path):
    program = """
import enum, numpy
Colour = enum.Enum("Colour", {"RED": "red"})
def main(job, name):
    return {
        "plain": {Colour.RED: ["\\ud83d", numpy.datetime64(1000, "ns")]},
        "collision": {1: 0, "1": 0},
        "fine": [[numpy.datetime64(1, "ns")]],
    }[name]
"""
    path = save(tmp_path / "program.py", program)
    plain, collision, fine = (
        kubereduce("run", path, "-q", "--workers=0", "-p", f"name={n}") for n in ("plain", "collision", "fine")
    )
    assert plain.stdout == '{"red":["\\ud83d","1970-01-01T00:00:00.000001"]}\n', plain.stderr
    assert collision.returncode == fine.returncode == 1
    assert "the keys 1 and '1'" in collision.stderr
    assert "nanoseconds" in fine.stderr


def test_enum_members_name_and_fill_files(tmp_path):
    name, text = Enum("Name", {"A": "a.txt"}, type=str).A, Enum("Text", {"B": "content"}).B
    run_on([(name, text)], lambda job, data: data.write(format="files"), output=str(tmp_path / "out"))
    assert [path.read_text() for path in Path(tmp_path).glob("out/*/a.txt")] == ["content"]
