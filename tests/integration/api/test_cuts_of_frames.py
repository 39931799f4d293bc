"""A slow `map_batches` is cut between two calls, and is given the same frames."""

from itertools import pairwise
from pathlib import Path

import polars as pl
import pytest

import kubereduce as kr
from tests.support.cuts import forced_cuts, tasks_of, with_and_without_cuts


class Scorer:
    """Its answers show where each frame begins and ends."""

    def __call__(self, frame):
        kr.count("calls")
        numbers = frame["n"].cast(pl.Float32)
        vector = pl.concat_arr(pl.lit(numbers / 3), pl.lit(numbers - numbers.mean()))
        return frame.select(key=pl.col("n").cast(pl.Int16), value=pl.struct(vector=vector, rows=pl.len()))


def as_objects(frame):
    numbers = frame["n"].cast(pl.Int16)
    values = [{"rows": len(frame)} if n % 2 else {"first": numbers[0]} for n in numbers]
    return pl.DataFrame({"key": numbers, "value": pl.Series(values, dtype=pl.Object)})


def numbered_files(folder, format):
    """Of 23, 3 and 40 rows, so that frames span files."""
    folder.mkdir()
    for start, stop in pairwise([0, 23, 26, 66]):
        getattr(pl.DataFrame({"n": range(start, stop)}), f"write_{format}")(folder / f"{start:02}.{format}")
    return folder


@pytest.mark.parametrize("function", [Scorer, as_objects])
@pytest.mark.parametrize("given, written", [("csv", "parquet"), ("ndjson", "jsonl"), ("parquet", "csv")])
def test_a_model_that_is_shared_out_writes_the_same_files(tmp_path, function, given, written):
    def run():
        def main(job):
            job.read().map_batches(function, batch_size=5).write(format=written)

        done = kr.run(main, input=folder, output=tmp_path / "out", overwrite=True, workers=0)
        return done, [Path(file).read_bytes() for file in done.files]

    folder = numbered_files(tmp_path / "in", given)
    (cut, cut_parts), (whole, parts) = with_and_without_cuts(run)
    assert (cut_parts, cut.counters) == (parts, whole.counters)
    assert sum(tasks_of(cut)) > sum(tasks_of(whole)) + 2


@pytest.mark.parametrize(
    "then",
    [
        lambda data: data,
        lambda data: data.filter(lambda key, value: key % 3).sort_by_key(reverse=True),
        lambda data: data.map_batches(lambda frame: frame.with_columns(value=pl.lit(str(frame.schema)))),
        lambda data: data.cache().map_batches(lambda frame: frame.with_columns(value=pl.len()), batch_size=4),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_a_model_is_given_the_same_frames_wherever_its_task_is_cut(tmp_path, then, seed):
    def run():
        return kr.run(lambda job: then(job.read().map_batches(Scorer, batch_size=5)).collect(), input=folder, workers=0)

    folder = numbered_files(tmp_path / "in", "csv")
    with forced_cuts(seed, eagerness=0.8):
        cut = run()
    whole = run()
    assert (cut.result, cut.counters) == (whole.result, {"calls": 14})
    assert sum(tasks_of(cut)) > sum(tasks_of(whole))


@pytest.mark.parametrize("eagerness", [0, 1])
def test_an_error_names_the_rows_of_its_frame(tmp_path, eagerness):
    def model(frame):
        assert "24" not in frame["n"]

    folder = numbered_files(tmp_path / "in", "csv")
    with forced_cuts(0, eagerness), pytest.raises(kr.JobFailed, match=r"00\.csv, line 22, .* and .*23\.csv, line 3,"):
        kr.run(lambda job: job.read().map_batches(model, batch_size=5).count(), input=folder, workers=0)
