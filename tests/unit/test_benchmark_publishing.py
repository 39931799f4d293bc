"""Publishing some benchmarks leaves the others' figures, and never sets runs of two invocations side by side."""

import shutil

import pytest

from benchmarks import publishing, report
from benchmarks.__main__ import HEADLINES, ROWS
from benchmarks.results import Results, Run

TINY = {"kubereduce": 0.5, "Dask": 1.5, "PySpark": 7.0}


@pytest.fixture
def section(tmp_path):
    return publishing.Section(shutil.copy(publishing.PERFORMANCE, tmp_path / "page.md"), "results")


def timed(tmp_path, *invocations, scale=1, **facts):
    for number, seconds in enumerate(invocations):
        for engine, each in seconds.items():
            run = Run(str(number), "an abacus", scale, "tiny", engine, each, version="9+abc", **facts.get(engine, {}))
            Results(tmp_path / "results.jsonl", scale).add(run)
    return Results(tmp_path / "results.jsonl", scale)


@pytest.mark.parametrize(
    ("ours", "shown", "result"), [(0.5, "0.50 s", "3.00x as fast"), (3.0, "3.00 s", "2.00x as long")]
)
def test_a_timed_job_gets_its_version_and_the_others_keep_theirs(section, tmp_path, ours, shown, result):
    title, before = "Word count, 1 KB", section.lines(report.JOBS)
    publishing.publish(section, ROWS, timed(tmp_path, TINY | {"kubereduce": ours}))

    new = [title, "9+abc", shown, "Dask: 1.50 s", result, ""]
    assert section.lines(report.JOBS) == [new if line[0] == title else line for line in before]
    assert ["9+abc", "an abacus"] in section.lines(report.MACHINES)
    assert ["", "PySpark", "7.00 s", "1", "", "", ""] in section.lines(report.ENGINES)


@pytest.mark.parametrize(
    ("invocations", "facts", "reason"),
    [
        ([TINY, {"kubereduce": 0.1}], {}, "last timed without Dask, PySpark"),
        ([TINY], {"scale": 0.5}, "not of the size"),
        ([TINY], {"Dask": {"failed": True}}, "a run failed"),
        ([TINY], {"kubereduce": {"summary": {"lines": 1}}, "Dask": {"summary": {"lines": 2}}}, "an output differs"),
    ],
)
def test_what_was_not_measured_side_by_side_changes_nothing(section, tmp_path, capsys, invocations, facts, reason):
    publishing.publish(section, ROWS, timed(tmp_path, *invocations, **facts))
    assert section.page.read_text() == publishing.PERFORMANCE.read_text()
    assert reason in capsys.readouterr().err


def test_the_readme_repeats_the_published_figures(section, tmp_path):
    readme = publishing.ROOT / "README.md"
    copy = publishing.Section(shutil.copy(readme, tmp_path / "README.md"), "results")
    publishing.repeat(section, [row for row in ROWS if row.name in HEADLINES], copy)
    assert copy.page.read_text() == readme.read_text()
