"""Whole jobs that add to a table: from Python, from the command line and from a manifest."""

import json
import re
import shutil
from collections import Counter
from contextlib import chdir
from datetime import UTC, date, datetime
from pathlib import Path

import msgspec
import pandas as pd
import pyarrow as pa
import pytest
import yaml

import kubereduce as kr
from kubereduce.base.errors import InputError, OutputError, UsageError
from kubereduce.io.commit.manifest import ListedPart, read_manifest
from kubereduce.io.storage import Storage, StorageConfig, concurrently, s3
from kubereduce.launch.manifest import program_of, run_arguments
from kubereduce.spec import JobSpec, ScheduledMapReduceJob
from kubereduce.spec.runs import build_run
from tests.e2e.harness.waiting import wait_for
from tests.support.cli import Shell
from tests.support.minio import bucket, proxy  # noqa: F401
from tests.support.table_jobs import QUICK, contents, file_schema, parts, query, read_rows, write_rows

RELEASED = Path(__file__).parents[1] / "released/samples/0.1.0/finished/out"
NIGHT = """
    import os, time

    def main(job, day: int, n: int = 1, gate: str = ""):
        job.pairs([(None, {"n": n, "day": day})]).write(format="parquet", partition_by=["day"])
        while gate and not os.path.exists(gate):
            open(f"waiting-{day}", "w").close()
            time.sleep(0.01)
"""
LATE_NIGHT = """
    def main(job):
        job.pairs([(None, {"n": n, "day": n - 1}) for n in (2, 3)]).write(format="parquet", partition_by="day")
"""


def table(folder):
    """As a program that knows nothing of `_SUCCESS` reads it."""
    return query("SELECT * FROM read_parquet(?)", f"{folder}/**/part-*")


@pytest.fixture
def shell(tmp_path):
    shell = Shell(tmp_path, {"TMPDIR": tmp_path})
    shell.write("night.py", NIGHT)
    return shell


def night(day, *more):
    return "run", "night.py", "--workers", 0, "-q", "-o", "t", "--param", f"day={day}", *more


def test_two_commands_at_once_both_land_and_a_killed_one_changes_nothing(shell, tmp_path):
    jobs = [shell.start(*night(day, "--append", "--param", "gate=go")) for day in (1, 2, 3)]
    try:
        wait_for(lambda: len(list(tmp_path.glob("waiting-*"))) == 3, "the jobs to stage their rows")
        jobs[2].kill()
        (tmp_path / "go").touch()
        assert [job.wait() for job in jobs] == [0, 0, -9]
    finally:
        for job in jobs:
            job.kill()
            job.communicate()
    assert table(tmp_path / "t") == [(1, 1), (1, 2)]

    shell.succeed(*night(2, "--replace-partitions", "--param", "n=5"))
    assert table(tmp_path / "t") == [(1, 1), (5, 2)]
    assert sorted(path.name for path in (tmp_path / "t").iterdir()) == ["_SUCCESS", "day=1", "day=2"]


def test_a_manifest_appends_and_a_flag_takes_the_place_of_its_mode(shell, tmp_path):
    spec = {"program": {"builtin": "wordcount"}, "params": {"day": 1}, "output": {"path": "t", "append": True}}
    job = {"apiVersion": "kubereduce.dev/v1alpha1", "kind": "MapReduceJob", "metadata": {"name": "a"}, "spec": spec}
    shell.write("job.yaml", json.dumps(job))
    write_rows([{"n": 0, "day": 1}], tmp_path / "t", partition_by="day")
    shell.succeed("run", "night.py", "-f", "job.yaml", "--workers", 0)
    assert table(tmp_path / "t") == [(0, 1), (1, 1)]
    shell.succeed("run", "night.py", "-f", "job.yaml", "--workers", 0, "--replace-partitions")
    assert table(tmp_path / "t") == [(1, 1)]


@pytest.mark.parametrize("format", ["parquet", "csv.gz", "jsonl"])
def test_appended_rows_follow_the_earlier_ones(tmp_path, format):
    for start in (0, 3, 6):
        rows = [{"a": "x", "n": str(n)} if start else {"n": str(n), "a": "x"} for n in range(start, start + 3)]
        assert len(write_rows(rows, tmp_path, format, append=True, split_size=1).files) == 3
    assert query("SELECT n::INT, a FROM '" + f"{tmp_path}/part-*.{format}'") == [(n, "x") for n in range(9)]
    assert [row["n"] for row in read_rows(tmp_path)] == list("012345678")


def test_only_the_partitions_that_were_written_are_replaced(tmp_path):
    def write(*rows):
        rows = [dict(zip(("n", "day", "hour"), row, strict=True)) for row in rows]
        write_rows(rows, tmp_path, partition_by=["day", "hour"], replace_partitions=True)

    write((1, 1, 1), (2, 1, 2), (3, 1, 10), (4, 11, 1))
    write((5, 1, 1), (6, 2, 1))
    write()
    assert sorted(table(tmp_path)) == [(2, 1, 2), (3, 1, 10), (4, 11, 1), (5, 1, 1), (6, 2, 1)]


def test_a_named_write_is_one_partition_and_an_unnamed_one_none(tmp_path):
    for name, n in (("a", 1), ("a/b", 2), ("a", 3)):
        write_rows([{"n": n}], tmp_path, name=name, replace_partitions=True)
    with pytest.raises(UsageError, match="this write has none: give it partition_by"):
        write_rows([{"n": 4}], tmp_path, replace_partitions=True)
    assert table(tmp_path) == [(2,), (3,)]


@pytest.mark.parametrize("partition_by", [None, "day"])
@pytest.mark.parametrize("rows", [[], [{"day": 2, "x": None, "m": None}], [{"day": 2} | {"x": 1}]])
def test_a_night_has_the_tables_schema(tmp_path, partition_by, rows):
    schema = {"x": "float32", "m": dict[str, int], "day": "int8"}
    write_rows([{"day": 1, "x": 0.5, "m": {"a": 1}}], tmp_path, partition_by=partition_by, schema=schema)
    first, before = file_schema(tmp_path), contents(tmp_path)
    write_rows(rows, tmp_path, partition_by=partition_by, append=True)
    assert file_schema(tmp_path) == first
    assert len(table(tmp_path)) == 1 + len(rows)
    assert [path.name for path, data in before.items() - contents(tmp_path).items()] == ["_SUCCESS"]


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_a_table_may_begin_with_empty_nights(tmp_path, format):
    write_rows([], tmp_path, format)
    for rows in ([], [{"a": "x"}], []):
        write_rows(rows, tmp_path, format, append=True)
    assert query(f"SELECT a FROM '{tmp_path}/part-*.{format}'") == [("x",)]
    if format == "csv":
        assert [part.read_text() for part in parts(tmp_path)] == ["a\nx\n", "a\n"]


@pytest.mark.parametrize("mode", ["append", "replace_partitions"])
def test_the_first_value_settles_a_column_that_had_held_only_none(tmp_path, mode):
    write_rows([{"x": None, "l": [], "day": day} for day in (1, 2)], tmp_path, partition_by="day")
    write_rows([{"x": "a", "l": [0.5], "day": 2}], tmp_path, partition_by="day", **{mode: True})
    assert file_schema(tmp_path) == pa.schema({"x": pa.string(), "l": pa.list_(pa.float64())})
    assert table(tmp_path) == [(None, [], 1), *[(None, [], 2)] * (mode == "append"), ("a", [0.5], 2)]
    assert len(pd.read_parquet(tmp_path)) == len(read_rows(tmp_path)) == len(table(tmp_path))


@pytest.mark.parametrize("rival_is_first", [False, True])
def test_two_jobs_that_settle_a_column_at_once_copy_no_row_twice(tmp_path, rival_is_first):
    rival = ["run", "rival.py", "--workers", 0, "-o", "t", "--append"]
    shell = Shell(tmp_path, {})
    shell.write("rival.py", 'def main(job): job.pairs([(None, {"x": "b"})]).write(format="parquet")')

    def main(job):
        if rival_is_first:
            shell.succeed(*rival)
        job.pairs([(None, {"x": "a"})]).write(format="parquet")
        if not rival_is_first:
            shell.succeed(*rival)

    write_rows([{"x": None}], tmp_path / "t")
    kr.run(main, output=tmp_path / "t", append=True, **QUICK)
    assert table(tmp_path / "t") == [(None,), ("b",), ("a",)]
    assert file_schema(tmp_path / "t") == pa.schema({"x": pa.string()})


def test_a_small_append_loads_no_heavy_library_in_the_coordinator(shell):
    check = "import sys, kubereduce as kr; kr.run('night.py', None, 't', {'day': 1}, workers=1, append=True)"
    heavy = "print(*{'polars', 'numpy', 'pyarrow', 'boto3'} & set(sys.modules))"
    write_rows([{"n": 0, "day": 0}], shell.path / "t", partition_by="day")
    done = shell.paste(f'python -c "{check}; {heavy}"')
    assert (done.returncode, done.stdout) == (0, "\n"), done.stderr


@pytest.mark.parametrize(
    ("format", "row", "arguments", "message"),
    [
        ("parquet", {"n": "x", "day": 2}, {}, "the column 'n' must be int64, but it holds string"),
        ("parquet", {"n": 0.5, "day": 2}, {}, "the column 'n' must be int64, but it holds float64"),
        ("parquet", {"n": 1, "more": 1, "day": 2}, {}, "there is no column 'more'"),
        ("parquet", {"n": 1, "day": 2}, {"schema": {"n": "int8"}}, "its column 'n' is int64, not int8"),
        ("jsonl", {"n": 1, "day": "2"}, {}, "the column 'day' must be int64, but it holds string"),
        ("csv", {"n": 1, "more": 1, "day": 2}, {}, "it has no column 'more'"),
        ("csv", {"n": 1, "day": 2}, {"format": "parquet"}, "holds csv files.*write the format csv"),
        ("csv", {"n": 1, "day": 2}, {"partition_by": None}, r"write with partition_by=\['day'\]"),
        ("csv", {"n": 1, "day": 2}, {"partition_by": None, "name": "day=2"}, "day=2 is a partition of the table"),
    ],
)
def test_a_conflict_is_refused_and_changes_nothing(tmp_path, format, row, arguments, message):
    write_rows([{"n": 1, "day": 1}], tmp_path, format, "day")
    before = contents(tmp_path)
    with pytest.raises(OutputError, match=message):
        write_rows([row], tmp_path, **{"format": format, "partition_by": "day"} | arguments, append=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(("path", "mode"), [("", "append"), ("/day=*/*.parquet", "replace_partitions")])
def test_a_read_gets_all_of_a_commit_that_lands_while_it_lists(tmp_path, monkeypatch, path, mode):
    write_rows([{"n": 1, "day": 1}], tmp_path, partition_by="day")
    read = Storage.read_if_present

    def after_a_commit(storage, url):
        if url == f"{tmp_path}/_SUCCESS":
            monkeypatch.undo()
            shell = Shell(tmp_path.parent, {})
            shell.write("late.py", LATE_NIGHT)
            shell.succeed("run", "late.py", "--workers", 0, "-o", tmp_path, f"--{mode.replace('_', '-')}")
        return read(storage, url)

    monkeypatch.setattr(Storage, "read_if_present", after_a_commit)
    assert [row["n"] for row in read_rows(f"{tmp_path}{path}")] == [1] * (mode == "append") + [2, 3]


def test_a_job_may_read_the_table_but_not_replace_what_it_read(tmp_path):
    def main(job, day):
        doubled = job.read(f"{tmp_path}/day=1").map(lambda _, row: [(None, {"n": 2 * row["n"], "day": day})])
        doubled.write(format="parquet", partition_by="day")

    write_rows([{"n": 1, "day": 1}], tmp_path, partition_by="day")
    kr.run(main, output=tmp_path, params={"day": 2}, replace_partitions=True, **QUICK)
    with pytest.raises(OutputError, match="is in a partition that this job would replace"):
        kr.run(main, output=tmp_path, params={"day": 1}, replace_partitions=True, **QUICK)
    assert table(tmp_path) == [(1, 1), (2, 2)]


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"output": None}, "no table to add to"), ({"output": "t", "overwrite": True}, "choose one of")],
)
def test_a_mode_needs_an_output_and_excludes_the_others(settings, message):
    with pytest.raises(UsageError, match=message):
        write_rows([], append=True, **settings)


@pytest.mark.parametrize(("name", "format"), [("sales", "csv"), ("units", "parquet"), ("sums", "jsonl")])
def test_a_released_output_takes_more_rows(tmp_path, name, format):
    out = shutil.copytree(RELEASED, tmp_path / "out")
    before, rows = contents(out), read_rows(out / name)
    if format != "jsonl":
        with pytest.raises(OutputError, match="column 'other'"):
            write_rows([rows[0] | {"other": 1}], out, format, name=name, append=True)
    for _ in range(2):
        write_rows([dict(reversed(rows[0].items()))], out, format, name=name, append=True)
    assert read_rows(out / name) == [*rows, rows[0], rows[0]]
    assert len(query(f"SELECT * FROM '{out / name}/part-*.{format}'")) == len(rows) + 2
    assert [path.name for path, data in before.items() - contents(out).items()] == ["_SUCCESS"]


def as_released(folder):
    manifest = json.loads((folder / "_SUCCESS").read_text())
    listed = [{"path": part["path"], "size": part["size"]} for part in manifest["parts"]]
    (folder / "_SUCCESS").write_text(json.dumps({"kubereduce": 1, "run": manifest["run"], "parts": listed}))


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_a_released_output_without_rows_takes_any_columns(tmp_path, format):
    write_rows([], tmp_path, format)
    as_released(tmp_path)
    for rows in ([], [{"a": "x"}]):
        write_rows(rows, tmp_path, format, append=True)
    assert query(f"SELECT * FROM '{tmp_path}/part-*.{format}'") == [("x",)]


def test_folders_that_were_named_by_hand_become_partitions(tmp_path):
    for day in (1, 2):
        write_rows([{"n": day}], tmp_path, name=f"day={day}", append=True)
    as_released(tmp_path)
    with pytest.raises(OutputError, match="column 'n' must be int64"):
        write_rows([{"n": "x", "day": 2}], tmp_path, partition_by="day", append=True)
    write_rows([{"n": 5, "day": 2}], tmp_path, partition_by="day", replace_partitions=True)
    assert read_rows(tmp_path) == [{"n": 1, "day": 1}, {"n": 5, "day": 2}]


@pytest.mark.parametrize("mode", ["append", "replace_partitions"])
def test_a_table_of_many_nights_costs_no_more_requests(bucket, proxy, monkeypatch, mode):  # noqa: F811
    monkeypatch.setattr(s3, "PAGE_KEYS", 20)  # So that any listing of the large table would show.
    requests = {}
    for nights in (10, 1000 if mode == "append" else 40):
        url = f"{bucket.url}/t{nights}"
        [first] = write_rows([{"n": 0, "day": 0}], url, partition_by="day").files
        manifest, data = read_manifest(bucket.storage, url), bucket.storage.read(first)
        paths = [f"day={day}/part-00000-{day:018}.parquet" for day in range(1, nights)]
        concurrently(lambda path: bucket.storage.put(f"{url}/{path}", data), paths)  # noqa: B023
        manifest.parts += [ListedPart(path, len(data)) for path in paths]
        manifest.settled += [f"{day:012}" for day in range(1, nights)]
        bucket.storage.put(f"{url}/_SUCCESS", manifest.encode())

        proxy.requests.clear()
        write_rows([{"n": 1, "day": 5}], url, partition_by="day", storage=StorageConfig(proxy.endpoint), **{mode: True})
        requests[nights] = Counter(request.method for request in proxy.requests)
        assert len(list(bucket.storage.list(url))) == nights + 1 + (mode == "append")
    few, many = requests.values()
    assert many == few
    assert few.total() <= 30


@pytest.mark.parametrize("format", ["parquet", "jsonl.gz"])
def test_partitions_in_s3_keep_hostile_values(bucket, format):  # noqa: F811
    rows = [{"n": n, "day": day} for n, day in enumerate(["../x", "a/b", "50%", "a b+", "é", None])]
    for some in (rows[:3], rows[3:]):
        write_rows(some, f"{bucket.url}/t", format, "day", append=True)
    assert sorted(read_rows(f"{bucket.url}/t"), key=lambda row: row["n"]) == rows


def test_the_nightly_example_adds_a_day_and_redoes_it(shell, tmp_path):
    example = (Path(__file__).parents[3] / "examples/nightly-table.yaml").read_text()
    schedule = yaml.safe_load(example.replace("s3://data/", "")) | {"metadata": {"name": "views", "uid": "1"}}
    for night, pages in ((2, "aab"), (3, "a"), (2, "c")):
        shell.write(f"clicks/2025-01-0{night - 1}/a.jsonl", "".join(f'{{"page": "{page}"}}\n' for page in pages))
        run = build_run(msgspec.convert(schedule, ScheduledMapReduceJob), datetime(2025, 1, night, 2, 30, tzinfo=UTC))
        spec = msgspec.convert(run["spec"], JobSpec)
        with chdir(tmp_path):
            kr.run(program_of(spec), **run_arguments(spec) | QUICK)
    assert table(tmp_path / "views") == [("c", 1, date(2025, 1, 1)), ("a", 1, date(2025, 1, 2))]
    assert file_schema(tmp_path / "views") == pa.schema({"page": pa.string(), "views": pa.int32()})


@pytest.mark.parametrize("options", [{}, {"where": lambda p: p["day"] > 0}])
def test_a_file_that_another_tool_added_is_named_and_can_be_read(tmp_path, options):
    def read(path):
        done = kr.run(lambda job: [row for _, row in job.read(str(path), **options).collect()], **QUICK)
        return done.result, done.warnings

    write_rows([{"n": 1, "day": 1}], folder := tmp_path / "t", "jsonl", "day")
    (folder / "_notes.txt").write_text("hidden")
    assert read(folder) == ([{"n": 1, "day": 1}], [])
    (folder / "day=2").mkdir()
    (folder / "day=2/late.jsonl").write_text('{"n": 2}\n')
    rows, [warning] = read(folder)
    assert rows == [{"n": 1, "day": 1}]
    assert re.fullmatch(r"skipped 1 file .*/day=2/late.jsonl: .* end the path with /\*\*", warning)
    assert read(folder / "**") == ([{"n": 1, "day": 1}, {"n": 2, "day": 2}], [])


def test_drop_removes_what_it_names_and_keeps_the_schema(shell, tmp_path):
    rows = [{"n": 1, "day": day, "shop": shop} for day in (1, 10, 11, 2) for shop in ("a", "b*")]
    write_rows(rows, folder := tmp_path / "t", partition_by=["day", "shop"])
    before = contents(folder)
    assert shell.succeed("drop", "t", "day=2/shop=a", "--dry-run").stdout == "would drop day=2/shop=a\n"
    assert "no partition of t matches 'day=3'" in shell.run("drop", "t", "day=1", "day=3").stderr
    assert "t/day=1 has no _SUCCESS" in shell.run("drop", "t/day=1", "shop=a").stderr
    assert contents(folder) == before

    shell.succeed("drop", "t", "day=1/", "day={11,2}/shop=b*")
    assert table(folder) == [(1, 10, "a"), (1, 10, "b*"), (1, 11, "a"), (1, 2, "a")]
    assert read_rows(folder) == [rows[index] for index in (2, 3, 4, 6)]
    shell.succeed("drop", "t", "*")
    assert ([path.name for path in folder.iterdir()], read_rows(folder)) == (["_SUCCESS"], [])
    with pytest.raises(OutputError, match="column 'n' must be int64"):
        write_rows([rows[0] | {"n": "text"}], folder, partition_by=["day", "shop"], append=True)


def test_a_partition_that_was_deleted_by_hand_is_dropped_as_the_error_says(shell, bucket):  # noqa: F811
    url = f"{bucket.url}/t"
    write_rows([{"n": 1, "day": "it's [1]"}, {"n": 2, "day": "b"}], url, partition_by="day", name="views")
    [key] = bucket.keys("t/views/day=it")
    bucket.client.delete_object(Bucket=bucket.name, Key=key)
    with pytest.raises(InputError, match="is missing") as raised:
        read_rows(url)
    assert shell.paste(str(raised.value).split("`")[1]).returncode == 0
    assert read_rows(url) == [{"n": 2, "day": "b"}]
    assert len(bucket.keys()) == 2
