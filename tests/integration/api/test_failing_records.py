"""`max_errors` and `errors_to`. The simulation tries them under retries, speculation and replays."""

import json
import random
from operator import add
from pathlib import Path

import polars as pl
import pytest

import kubereduce as kr
from kubereduce.launch.local.runner import Tuning
from tests.support import jobs
from tests.support.cli import kubereduce
from tests.support.cuts import forced_cuts

FAILED = "kubereduce.failed_records"
NUMBERS = [(n, n) for n in range(20)]
IN_COLUMNS = Tuning(vectorize_bytes=0)


def picky(key, n):
    kr.count("seen")
    yield key, n
    yield key, 60 // (n % 7)


def rows_in(folder):
    return [json.loads(line) for part in sorted(Path(folder).glob("part-*")) for line in part.read_text().splitlines()]


def failed_rows(done):
    return [row for _, row in done.writes["failed"]]


def test_a_record_that_raises_leaves_nothing_but_its_row(settings):
    done = jobs.run_on(
        NUMBERS, lambda job, data: data.map(picky, max_errors=3, errors_to="failed").collect(), **settings
    )
    assert done.result == [pair for n in range(20) if n % 7 for pair in [(n, n), (n, 60 // (n % 7))]]
    assert done.counters == {"seen": 17, FAILED: 3}
    rows = failed_rows(done)
    assert [(row["key"], row["value"], row["source"].rpartition("/")[2]) for row in rows] == [
        (n, n, f"numbers.txt, byte {jobs.LINE_BYTES * n}") for n in (0, 7, 14)
    ]
    assert rows[0]["error"].startswith("ZeroDivisionError: ") and "in picky" in rows[0]["traceback"]
    [warning] = done.warnings
    assert warning.startswith("3 records of picky (") and "set aside in failed/: ZeroDivisionError" in warning


def test_the_limit_is_the_jobs_and_a_failed_job_commits_nothing(settings, tmp_path):
    def main(job, data):
        data.map(picky, max_errors=2, errors_to="failed").write("good")

    with pytest.raises(kr.JobFailed, match=r"ZeroDivisionError.*\(14, 14\).*more than max_errors=2"):
        jobs.run_on(NUMBERS, main, output=tmp_path / "out", **settings)
    assert not list(tmp_path.glob("out/**/part-*"))


def test_the_limit_covers_both_sides_of_a_union():
    def main(job, data):
        return data.union(job.pairs([(0, 21)])).map(picky, max_errors=3).count()

    with pytest.raises(kr.JobFailed, match="more than max_errors=3 in all"):
        jobs.run_on(NUMBERS, main)


def test_a_record_counts_once_however_often_it_is_computed(settings):
    def main(job, data):
        kept = data.map(picky, max_errors=3, errors_to="failed")
        kept.take(15), kept.count(), kept.union(kept).count(), kept.join(kept.map(lambda k, v: [(k, 0)])).count()
        return kept.take(1)

    done = jobs.run_on(NUMBERS, main, **settings)
    assert [row["key"] for row in failed_rows(done)] == [0, 7, 14]
    assert done.counters[FAILED] == 3


def test_where_calls_fail_by_chance_the_folder_has_what_the_output_lacks(tmp_path):
    def moody(key, n):
        if str(n) in (tmp_path / "mood").read_text():
            raise ConnectionError
        yield key, n

    def main(job):
        kept = job.pairs(NUMBERS[:5]).map(moody, max_errors=2, errors_to="failed")
        for mood, action in [("12", kept.count), ("3", lambda: kept.write("good")), ("04", kept.count)]:
            (tmp_path / "mood").write_text(mood)
            action()

    kr.run(main, workers=0, output=tmp_path / "out")
    assert [[row["key"] for row in rows_in(tmp_path / "out" / name)] for name in ("good", "failed")] == [
        [0, 1, 2, 4],
        [3],
    ]


@pytest.mark.parametrize("concurrency", [1, 2])
@pytest.mark.parametrize("draws", [False, True])  # A random number after the cut has the whole task done again.
def test_a_cut_changes_nothing(tmp_path, concurrency, draws):
    (path := tmp_path / "numbers.jsonl").write_text("".join(f"{n}\n" if n % 30 else "x\n" for n in range(1, 100)))

    def call(path, n):
        if draws and n == 99:
            random.random()
        return picky(n, n)

    def main(job):
        numbers = job.read(path, max_bad_records=3, errors_to="failed")
        kept = numbers.map(call, max_errors=14, errors_to="failed", concurrency=concurrency)
        kept.write("kept", "csv")
        return kept.count()

    with forced_cuts(0, eagerness=1):
        cut = kr.run(main, workers=0)
    whole = kr.run(main, workers=0)
    assert cut.history.stages[0].tasks > whole.history.stages[0].tasks
    assert (cut.result, cut.writes, cut.counters) == (whole.result, whole.writes, whole.counters)
    assert [row["value"] for row in failed_rows(cut)] == [*"xxx", *range(7, 100, 7)]


def test_a_failed_action_sets_nothing_aside():
    def main(job, data):
        with pytest.raises(kr.JobFailed):
            data.map(picky, max_errors=2, errors_to="failed").count()

    assert failed_rows(jobs.run_on(NUMBERS, main, **jobs.SETTINGS["a task a pair"])) == []


def test_the_record_is_kept_as_it_came_even_if_json_cannot_hold_it():
    def spoil(key, row):
        row.clear()
        raise ValueError("no \ud800")

    pairs = [(("a", 1), {"n": [1]}), ("b", {"n": range(3)}), ("c", {"n": "\ud800"})]
    done = kr.run(lambda job: job.pairs(pairs).map(spoil, max_errors=3, errors_to="failed").count(), workers=0)
    assert [(row["source"], row["key"], row["value"]) for row in failed_rows(done)] == [
        (None, ("a", 1), {"n": [1]}),
        (None, "b", "{'n': range(0, 3)}"),
        (None, "c", {"n": "\ud800"}),
    ]


def test_a_broken_rule_is_no_fault_of_the_record():
    with pytest.raises(kr.ProgramError, match=r"expected a \(key, value\) pair"):
        jobs.run_on(NUMBERS, lambda job, data: data.map(lambda key, n: [n], max_errors=99).count())


def parse(path, row):
    yield row["id"] % 3, int(row["n"])


def invert(key, n):
    kr.count("inverted")
    yield key, n
    yield key, 1000 // n


def invert_slowly(key, n):
    random.random()
    yield from invert(key, n)


@pytest.mark.parametrize("second", [invert, invert_slowly])
def test_columns_set_aside_what_the_interpreter_does(tmp_path, second):
    chance = random.Random(1)
    rows = [{"id": i, "n": chance.choice(["x", "0", *"123456789" * 3]), "rest": [i]} for i in range(400)]
    (path := tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))

    def main(job):
        parsed = job.read(path).map(parse, max_errors=99, errors_to="failed")
        return parsed.map(second, max_errors=99, errors_to="failed").collect()

    fast, slow = kr.run(main, workers=0, tuning=IN_COLUMNS), kr.run(main, workers=0, vectorize="off", split_size=999)
    assert (fast.result, fast.counters, fast.writes) == (slow.result, slow.counters, slow.writes)
    unparsed, zeros = ([row for row in rows if row["n"] == n] for n in "x0")
    assert [row["value"] for row in failed_rows(fast)] == unparsed + [0] * len(zeros)
    offsets = [int(row["source"].rpartition(" ")[2]) for row in failed_rows(fast)]
    assert [json.loads(path.read_text()[at:].partition("\n")[0]) for at in offsets] == unparsed + zeros
    modes = [mode.in_columns > 300 for mode in fast.history.stages[0].modes.values()]
    assert sorted(modes) == [second is invert, True]


def test_a_read_keeps_its_bad_records_and_nights_add_up(tmp_path):
    (path := tmp_path / "rows.jsonl").write_bytes(b'{"id": 1, "n": "2"}\n{"id": \n{"id": 2, "n": "x"}\n"\xff"\n')

    def main(job):
        rows = job.read(path, max_bad_records=2, errors_to="failed")
        rows.map_batches(lambda frame: frame.select(key="id", value="n")).count()
        rows.map(parse, max_errors=1, errors_to="failed").reduce_by_key(add).write("sums")

    for _ in range(2):
        kr.run(main, workers=0, split_size=12, output=tmp_path / "out", append=True)
    night = [(20, '{"id": '), (48, r'"\xff"'), (28, {"id": 2, "n": "x"})]
    again = kr.run(lambda job: job.read(tmp_path / "out/failed").collect(), workers=0).result
    assert [(row["source"], row["value"]) for _, row in again] == [(f"{path}, byte {at}", v) for at, v in night] * 2
    whole = kr.run(lambda job: job.read(tmp_path / "out", format="pairs").collect(), workers=0)
    assert (whole.result, whole.warnings) == ([(1, 2)] * 2, [])


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_many_failures_among_pruned_records_keep_their_own_fields_and_places(tmp_path, format):
    rows = [{"id": f"r{i}", "n": "x" if i % 3 else "7", "rest": f"note {i}"} for i in range(600)]
    getattr(pl.DataFrame(rows), f"write_{format}")(path := tmp_path / f"rows.{format}")

    def main(job):
        numbers = job.read(path).map(lambda path, row: [(None, int(row["n"]))], max_errors=400, errors_to="failed")
        return numbers.fold(0, add)

    done = kr.run(main, workers=0, tuning=IN_COLUMNS)
    assert done.result == 7 * 200
    assert [row["value"] for row in failed_rows(done)] == [row for row in rows if row["n"] == "x"]
    assert len({row["source"] for row in failed_rows(done)}) == 400
    assert done.writes == kr.run(main, workers=0, vectorize="off").writes


def test_a_call_with_nothing_to_take_back_still_drops_what_it_yielded():
    def twice(key, n):
        yield key, n
        yield key, 60 // (n % 7)

    done = jobs.run_on(NUMBERS[6:9], lambda job, data: data.map(twice, max_errors=1).collect())
    assert (done.result, done.counters[FAILED]) == ([(6, 6), (6, 10), (8, 8), (8, 60)], 1)


def test_a_trial_run_warns_of_failed_records_and_writes_none(tmp_path):
    def main(job):
        job.pairs(NUMBERS).map(picky, max_errors=9, errors_to="failed").write()

    done = kr.run(main, workers=0, laws="full", output=tmp_path / "out")
    assert "failed, skipped: ZeroDivisionError" in done.warnings[0]
    assert not list(tmp_path.glob("out/**/part-*"))


def test_the_plan_shows_that_such_a_map_is_not_fused_and_an_async_one_is_interpreted(tmp_path):
    async def fetch(key, n):
        yield key, n

    def main(job):
        return repr(job.read(path).map_values(len).map(picky, max_errors=1).map(fetch, concurrency=2))

    (path := tmp_path / "lines.txt").write_text("one\n")
    plan = kr.run(main, workers=0).result
    assert "fused" not in plan and "in the interpreter: it is an async def" in plan


def test_printed_output_has_no_failed_records_among_it(capfd):
    done = jobs.run_on(
        NUMBERS[:2], lambda job, data: data.map(picky, max_errors=1, errors_to="failed").write(), output="-"
    )
    assert capfd.readouterr().out == '{"key":1,"value":1}\n{"key":1,"value":60}\n'
    assert "failed, skipped: ZeroDivisionError" in done.warnings[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_errors": -1}, "max_errors must be a whole number from 0 to .*, not -1"),
        ({"max_errors": 0.1}, "max_errors must be a whole number"),
        ({"concurrency": 0}, "concurrency must be a whole number from 1 to"),
        ({"retries": "3"}, "retries must be a whole number"),
        ({"max_errors": 9, "errors_to": "../up"}, "cannot name a folder"),
        ({"max_errors": 9, "errors_to": "good"}, "'good' is written twice"),
        ({"errors_to": "failed"}, "more than max_errors=0"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(kr.KubereduceError, match=message):
        jobs.run_on(NUMBERS, lambda job, data: data.map(picky, **options).write("good"))


def test_a_night_replaces_only_its_own_failed_records(tmp_path):
    def night(numbers):
        def main(job):
            rows = job.pairs(numbers).map(picky, max_errors=9, errors_to="failed")
            rows.write("good", partition_by="key")

        kr.run(main, workers=0, output=tmp_path, replace_partitions=True)
        return [(row["key"], row["value"]) for row in rows_in(tmp_path / "failed")]

    assert night([("mon", 1), ("mon", 7)]) == [("mon", 7)]
    assert night([("tue", 1), ("wed", 1), ("tue", 14)]) == [("mon", 7), ("tue", 14)]
    assert night([("mon", 1), ("mon", 21)]) == [("tue", 14), ("mon", 21)]
    assert night([("wed", 2)]) == [("tue", 14), ("mon", 21)]
    assert night([("tue", 2)]) == [("mon", 21)]


def test_a_dropped_night_takes_its_failed_records_and_no_others(tmp_path):
    def night(*numbers):
        def main(job):
            job.pairs(numbers).map(picky, max_errors=9, errors_to="failed").write("good", partition_by="key")

        kr.run(main, workers=0, output=tmp_path, replace_partitions=True)

    def failed_after_dropping(day):
        assert kubereduce("drop", tmp_path, f"good/key={day}").returncode == 0
        return [(row["key"], row["value"]) for row in rows_in(tmp_path / "failed")]

    night(("mon", 1), ("mon", 7))
    night(("tue", 1), ("wed", 1), ("tue", 14))
    night(("thu", 21))  # It has no partition.
    assert failed_after_dropping("tue") == [("mon", 7), ("tue", 14), ("thu", 21)]
    assert failed_after_dropping("wed") == [("mon", 7), ("thu", 21)]


def test_many_bad_lines_leave_room_for_the_totals(tmp_path):
    (path := tmp_path / "rows.jsonl").write_text("{\n" * 40 + "7\n")

    def main(job):
        return job.read(path, max_bad_records=40, errors_to="bad").map(picky, max_errors=1).count()

    *examples, lines, records = kr.run(main, workers=0, split_size=4).warnings
    assert len(examples) == 10 and lines.startswith("40 records of ") and records.startswith("1 record of picky")
