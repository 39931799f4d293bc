"""A race stops a peer only when no comparison needs it, and a row that says "not translated" is not."""

import math

import pytest

import kubereduce as kr
from benchmarks.jobs import functions
from benchmarks.model import OURS, Row
from benchmarks.results import Results, Run
from benchmarks.session import RACE_MARGIN, race_seconds

ROW = Row("row", "Row", None, {}, [["a", "b", "shown"], ["shown"], ["slow"]], enough={"slow": 6})


@pytest.mark.parametrize(
    ("peer", "stopped", "seconds"),
    [
        ("a", False, math.inf),
        ("b", False, 5 * RACE_MARGIN),
        ("b", True, math.inf),
        ("shown", False, math.inf),
        ("slow", False, 12),
    ],
)
def test_how_long_a_peer_runs_in_a_race(tmp_path, peer, stopped, seconds):
    results = Results(tmp_path / "results.jsonl", 1)
    results.add(Run("one", "an abacus", 1, "row", OURS, 2))
    results.add(Run("one", "an abacus", 1, "row", "a", 5, stopped=stopped))
    assert race_seconds(ROW, peer, results) == seconds


@pytest.mark.parametrize(("job", "name"), [("wordcount-counter", "in.txt"), ("rollup-class", "in.csv")])
def test_the_untranslated_rows_run_in_the_interpreter(tmp_path, job, name):
    (tmp_path / name).write_text("page,status,bytes\n" + "/index.html,200,1024\n" * 10_000)
    mapper = functions.JOBS[job].mapper
    done = kr.run(lambda job: job.read().map(mapper).count(), input=tmp_path / name, workers=0)
    assert done.result >= 10_000
    assert not any(mode.in_columns for stage in done.history.stages for mode in stage.modes.values())
