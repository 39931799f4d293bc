"""CSV through whole jobs: skipped lines reach the summary, and an output reads back exactly."""

import csv

import pytest

import kubereduce as kr
from kubereduce.launch.manifest import run_arguments
from kubereduce.spec import load_manifest
from tests.support.cli import Shell

ROWS = [
    {"+/-": "+44 20 7946 0000", "2024": "@ann"},
    {"+/-": "'=kept", "2024": "kg"},
    {"+/-": "+/-", "2024": "2024"},
    {"+/-": "--", "2024": "--"},
    {"+/-": "", "2024": ""},
    {"+/-": "total", "2024": "7"},
]
MESSY = "# export\n\nname,n\n" + "ann,1\n,\n\nbo,2\nname,n\n" * 40 + "Total,120\n"


def rows_of(job):
    return [row for _, row in job.read().collect()]


def written(folder):
    """As another program reads it."""
    return [row for part in sorted(folder.glob("part-*")) for row in csv.DictReader(part.read_text().splitlines())]


@pytest.mark.parametrize("split_size", [150, None])
@pytest.mark.parametrize("in_frames", [False, True])
def test_skipped_lines_are_counted_once(tmp_path, in_frames, split_size):
    (tmp_path / "a.csv").write_text(MESSY)

    def main(job):
        rows = job.read(keep_headers=False, keep_totals=False)
        rows = rows.map_batches(lambda frame: frame.select(key="name", value="n")) if in_frames else rows
        return rows.count(), len(rows.collect())

    done = kr.run(main, tmp_path / "a.csv", workers=0, split_size=split_size)
    assert done.result == (80, 80)
    skipped = {"above_header": 2, "blank": 80, "headers": 40, "totals": 1}
    assert done.counters == {f"kubereduce.skipped_lines.{kind}": lines for kind, lines in skipped.items()}


@pytest.mark.parametrize("csv_guard", [True, False])
@pytest.mark.parametrize("format", ["csv", "csv.zst"])
def test_an_output_reads_back_by_any_path(tmp_path, format, csv_guard):
    out = tmp_path / "out"
    pairs = [(None, dict(reversed(row.items())) if at % 2 else row) for at, row in enumerate(ROWS)]
    kr.run(lambda job: job.pairs(pairs).write(format=format), None, out, workers=0, split_size=400, csv_guard=csv_guard)
    parts = sorted(out.glob("part-*"))
    assert len(parts) > 1
    for paths in out, f"{out}/*.{format}", parts:
        done = kr.run(rows_of, paths, workers=0)
        assert (done.result, done.counters) == (ROWS, {})


def test_guarded_and_unguarded_parts_share_a_table(tmp_path):
    def main(job):
        job.pairs([(None, row) for row in ROWS]).write(format="csv")

    for csv_guard in True, False:
        kr.run(main, None, tmp_path, workers=0, append=True, csv_guard=csv_guard)
    assert kr.run(rows_of, tmp_path, workers=0).result == ROWS * 2


def test_a_write_overrides_the_jobs_guard(tmp_path):
    def main(job):
        rows = job.pairs([(None, ROWS[0])])
        rows.write("plain", "csv", csv_guard=False)
        rows.write("sheet", "csv")

    kr.run(main, None, tmp_path, workers=0)
    assert written(tmp_path / "plain") == ROWS[:1]
    assert written(tmp_path / "sheet") == [{"'+/-": "'+44 20 7946 0000", "2024": "'@ann"}]


def test_the_command_shows_skipped_lines_and_turns_the_guard_off(tmp_path):
    shell = Shell(tmp_path, {"KUBEREDUCE_CACHE": tmp_path / ".cache"})
    shell.write("rows.py", "def mapper(path, row):\n    yield None, row\n")
    shell.write("a.csv", "who,n\n@ann,1\n,\n")
    done = shell.succeed("run", "rows.py", "-i", "a.csv", "--output-format", "csv", "--no-csv-guard", "--workers", "0")
    assert done.stdout == "who,n\n@ann,1\n"
    assert "kubereduce.skipped_lines.blank  1" in done.stderr


@pytest.mark.parametrize(("field", "csv_guard"), [("", True), (", csvGuard: false", False)])
def test_the_resource_turns_the_guard_off(field, csv_guard):
    job = load_manifest(
        "apiVersion: kubereduce.dev/v1alpha1\nkind: MapReduceJob\nmetadata: {name: a}\n"
        f"spec: {{program: {{builtin: wordcount}}, input: {{paths: ['s3://b/in']}}, output: {{path: 's3://b/out'{field}}}}}"
    )
    assert run_arguments(job.spec)["csv_guard"] is csv_guard
