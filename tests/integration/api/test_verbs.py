"""The verbs at their edges. `test_random_pipelines.py` compares them with the sequential reference."""

import asyncio
import enum
import math
import re
import sys
from collections import Counter, OrderedDict, namedtuple
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import kubereduce as kr
from kubereduce.io import formats
from kubereduce.launch.local.runner import Tuning
from tests.support.jobs import SETTINGS, SQUEEZED, evaluate
from tests.support.reference import exactly

everywhere = pytest.mark.parametrize("settings", SETTINGS.values(), ids=SETTINGS)

Point = namedtuple("Point", "x y")
Colour = enum.Enum("Colour", "RED BLUE")


@dataclass
class Reading:
    values: list


def result_of(main, **settings):
    return kr.run(main, **{"workers": 0, "max_attempts": 1, **settings}).result


@everywhere
def test_distinct_keeps_the_first_of_what_python_finds_equal(settings):
    equals = [
        [1, 1.0, True, Decimal(1), np.int64(1)],
        [math.nan, -math.nan],
        [None, None],
        [(1, 2), Point(1.0, 2)],
        [[1, 2], [1.0, 2]],
        [(1, 1, 2)],
        [{"a": 1, "b": [2]}, {"b": [2], "a": 1}, OrderedDict(b=[2], a=1)],
        [{"a,b": 1}],
        [{1: "x", "y": None}, {"y": None, 1.0: "x"}],
        [{1, "a"}, frozenset(["a", True])],
        [b"x", bytearray(b"x")],
        [Reading([1]), Reading([1.0])],
        [Colour.BLUE, Colour.BLUE],
        [np.array([1, 2]), np.array([1.0, 2.0])],
        [[]],
        [{}],
        [set()],
    ]
    pairs = [("k", group[turn]) for turn in range(5) for group in equals if turn < len(group)]
    found = evaluate([*pairs, ("other", 1)], lambda data: data.distinct(), **settings)
    expected = [*pairs[: len(equals)], ("other", 1)]
    assert sorted(map(repr, map(exactly, found))) == sorted(map(repr, map(exactly, expected)))


@everywhere
def test_top_breaks_ties_by_position_and_ranks_as_keys_sort(settings):
    pairs = list(enumerate([3, None, 7, 3.0, "text", 7, math.nan, -1, 3]))
    tops = evaluate(pairs, lambda data: [data.top(5), data.top(0), data.top(99), data.top(2, key=str)], **settings)
    assert [[at for at, _ in top] for top in tops] == [[4, 6, 2, 5, 0], [], [4, 6, 2, 5, 0, 3, 8, 7, 1], [4, 6]]


def test_top_passes_on_only_the_best_of_each_task():
    done = kr.run(lambda job: job.pairs((n, n % 977) for n in range(5000)).top(3), workers=0, split_size=50_000)
    assert done.result == [(976, 976), (1953, 976), (2930, 976)]
    first, last = done.history.stages
    assert first.tasks > 1 and last.tasks == 1


def test_a_sample_draws_each_duplicate_for_itself_and_the_same_at_any_split_size(tmp_path):
    (lines := tmp_path / "lines.txt").write_text("".join(f"{number}\n" for number in range(2000)))

    def main(job):
        read = job.read().key_by(int).map_values(len)
        same = job.read().map(lambda path, line: [("same", 1)])
        from_file = [int(line) for _, line in job.read().sample(0.25).collect()]
        others = [data.sample(0.25).collect() for data in (read, read.cache(), job.pairs(read.collect()))]
        assert all([key for key, _ in each] == from_file for each in others)
        return from_file, [same.sample(*terms).count() for terms in [(0.25,), (0.25, 1), (0,), (1,)]]

    (chosen, counts), again = (result_of(main, input=lines, split_size=size) for size in (None, 3000))
    assert (chosen, counts) == again
    assert chosen == sorted(chosen) and len(chosen) == counts[0] != counts[1] and counts[2:] == [0, 2000]
    assert all(85 < n < 165 for n in Counter(number // 500 for number in chosen).values())


def test_a_sample_runs_no_function_twice(tmp_path):
    def noted(value):
        with open(tmp_path / "calls", "a") as calls:
            calls.write("x")

    result_of(lambda job: job.pairs(enumerate(range(20))).map_values(noted).sample(0.5).count())
    assert (tmp_path / "calls").read_text() == "x" * 20


@pytest.mark.parametrize("tuning", [Tuning(), SQUEEZED], ids=["shuffled", "sent to every worker"])
def test_a_hot_key_multiplies_nothing_in_semi_and_anti_joins(tuning):
    def main(job):
        left = job.pairs([*(("hot", n) for n in range(60)), (None, 1), ("lone", None), (1.0, [2])])
        right = job.pairs([*[("hot", None)] * 30, (None, 1), (1, None), ("other", 1)])
        return [left.join(right, how).sort_by_key().collect() for how in ("semi", "anti")]

    done = kr.run(main, workers=0, tuning=tuning)
    semi, anti = done.result
    assert exactly(semi) == exactly([(1.0, [2]), *(("hot", n) for n in range(60))])
    assert anti == [(None, 1), ("lone", None)]


@pytest.mark.parametrize("how", ["semi", "anti"])
def test_a_small_cache_of_a_large_input_is_sent_to_every_worker(how):
    pairs = [(n * 7 % 100, n) for n in range(2000)]

    def main(job):
        left = job.pairs(pairs)
        joined = left.join(left.filter(lambda key, n: n < 5).cache(), how)
        return repr(joined), joined.collect()

    plan, found = result_of(main, tuning=Tuning(broadcast_over_bytes=0))
    assert "in every worker" in plan
    assert found == [pair for pair in pairs if (pair[0] in (0, 7, 14, 21, 28)) == (how == "semi")]


@pytest.mark.parametrize("settings", [{}, {"split_size": 70, "tuning": SQUEEZED}], ids=["one task", "many blocks"])
@pytest.mark.parametrize(("n", "lengths"), [(1, [11]), (4, [3, 3, 3, 2]), (13, [0, 0, *[1] * 11])])
def test_repartition_writes_that_many_even_parts_in_order(tmp_path, settings, n, lengths):
    pairs = [(f"key {-number}", "x" * 3 ** (number % 6)) for number in range(11)]
    done = kr.run(
        lambda job: job.pairs(pairs).repartition(n).write(format="text"), output=tmp_path / "out", workers=0, **settings
    )
    parts = [Path(file).read_text().splitlines() for file in done.files]
    assert sorted(map(len, parts)) == sorted(lengths)
    assert [line for part in parts for line in part] == [f"{key}\t{value}" for key, value in pairs]


def test_every_verb_takes_an_empty_dataset(capsys):
    def main(job):
        none = job.pairs([]).filter(max)
        verbs = [none.distinct(), none.count_by_key(), none.group_by_key(), none.sample(0.5), none.repartition(2)]
        verbs += [none.join(none, "semi"), none.join(none, "anti"), job.pairs(none.to_polars())]
        none.show()
        return [each.collect() for each in verbs], none.top(1), list(none.to_pandas().columns)

    assert result_of(main) == ([[]] * 8, [], ["key", "value"])
    assert capsys.readouterr().err == "key  value\n---  -----\n"


def test_the_verbs_run_in_columns_with_the_programs_functions_inlined(tmp_path):
    rows = [{"shop": f"s{number % 7}", "cents": number % 50} for number in range(400)]
    pl.DataFrame(rows).write_parquet(sales := tmp_path / "sales.parquet")

    def main(job):
        shops = job.read().filter(lambda path, row: row["cents"] > 9).key_by(lambda row: row["shop"])
        cents = shops.map_values(lambda row: row["cents"] * 2)
        verbs = [shops.distinct(), cents.distinct(), cents.count_by_key(), cents.group_by_key()]
        verbs += [cents.join(cents.filter(lambda shop, n: shop < "s3"), how) for how in ("semi", "anti")]
        return [each.collect() for each in verbs], cents.top(3), shops.top(3, key=lambda row: -row["cents"])

    done = kr.run(main, input=sales, workers=0, tuning=Tuning(vectorize_bytes=0))
    assert exactly(done.result) == exactly(result_of(main, input=sales, vectorize="off"))
    modes = [(step, mode) for stage in done.history.stages for step, mode in stage.modes.items()]
    assert [each for each in modes if each[1].interpreted or not each[1].in_columns] == []
    verbs = {"filter", "key_by", "map_values", "distinct", "count_by_key", "group_by_key", "join", "top"}
    assert {step.split()[0] for step, _ in modes} == verbs


@pytest.mark.parametrize(
    ("last", "fields"),
    [
        (lambda row: row.get("cents"), ("day", "shop", "cents")),
        (lambda row: len(row), "all"),
        (lambda row: row, "all"),
    ],
)
def test_only_the_fields_that_a_chain_uses_are_read(tmp_path, monkeypatch, last, fields):
    rows = [{"shop": f"s{n % 3}", "cents": n, "day": n % 2, "note": "unused"} for n in range(40)]
    pl.DataFrame(rows).write_ndjson(sales := tmp_path / "sales.jsonl")
    asked, read_split = [], formats.read_split
    monkeypatch.setattr(formats, "read_split", lambda *given: asked.append(given[-1]) or read_split(*given))

    def main(job):
        return (
            job.read().filter(lambda path, row: row["day"]).key_by(lambda row: row["shop"]).map_values(last).collect()
        )

    found = result_of(main, input=sales, tuning=Tuning(vectorize_bytes=0))
    assert found == [(row["shop"], last(row)) for row in rows if row["day"]]
    assert [sorted(each) for each in asked] == [sorted(fields)]


def test_a_record_that_fails_after_a_filter_is_set_aside_whole(tmp_path):
    pl.DataFrame({"n": [0, 1, 2, 4], "note": list("abcd")}).write_ndjson(rows := tmp_path / "rows.jsonl")

    def main(job):
        small = job.read().filter(lambda path, row: row["n"] < 3)
        small.map(lambda path, row: [(None, 1 / row["n"])], max_errors=1, errors_to="failed").write()

    [(_, failed)] = kr.run(main, input=rows, workers=0, tuning=Tuning(vectorize_bytes=0)).writes["failed"]
    assert failed["value"] == {"n": 0, "note": "a"}


def test_show_prints_a_table(capsys):
    def main(job):
        job.pairs([(("a", 1), 2.5), ("b\x1b\n", 100), ("x" * 70 + "end", None), ("unseen", 0)]).show(3)
        job.pairs([(1, {"name": "Ann", "age": 7}), (20, {"age": 41, "town": "Rye"})]).show()

    result_of(main)
    assert capsys.readouterr().err.splitlines() == [
        f"{'key':60}  value",
        f"{'-' * 60}  -----",
        f"{('a', 1)!s:60}    2.5",
        "b\\x1b\\n".ljust(60) + "    100",
        f"{'x' * 27}...{'x' * 27}end   None",
        "...",
        "key  name  age  town",
        "---  ----  ---  ----",
        "  1  Ann     7",
        " 20         41  Rye",
    ]


@pytest.mark.parametrize("way", ["to_polars", "to_pandas"])
@pytest.mark.parametrize(
    "pairs",
    [
        [("a", 2**53 + 1), (None, None), ("c", 3)],
        [((1, "x"), {"n": 1, "tags": ["p"]}), ((2, None), {"n": None, "tags": []})],
        [(date(2024, 2, 29), math.nan), (date(2024, 3, 1), 0.5)],
        [(1, datetime(2024, 1, 1, 12)), ("two", None)],
        [(True, Reading([1])), (None, 2**70)],
    ],
    ids=["nulls", "nested", "dates", "mixed", "objects"],
)
def test_pairs_come_back_from_a_frame_as_they_were(pairs, way):
    def main(job):
        frame = getattr(job.pairs(pairs), way)()
        assert list(frame.columns) == ["key", "value"] and len(frame) == len(pairs)
        return job.pairs(frame).collect()

    assert exactly(result_of(main, split_size=1)) == exactly(pairs)


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([pd.Period("2024-01"), None], "period[M]"),
        ([pd.Interval(0.5, 3.0), None], "interval"),
        ([pd.Interval(0, 3), pd.Interval(3, 5)], "category"),
        (["a", 1, None], "category"),
        ([1j, 2j], complex),
        ([1, 0], "Sparse[int64]"),
        ([pd.Timestamp("2024-01-01T09:00+05:30"), None], None),
        (["a", None], "str"),
        (["a", None], "string[pyarrow]"),
    ],
    ids=str,
)
def test_a_pandas_column_of_any_type_gives_its_own_values(values, dtype):
    frame = pd.DataFrame({"key": range(len(values)), "value": pd.Series(values, dtype=dtype)})
    assert result_of(lambda job: job.pairs(frame).collect()) == list(enumerate(values))


@pytest.mark.parametrize("way", [pl.DataFrame, pd.DataFrame])
def test_a_frame_and_the_unmatched_pairs_of_a_join_stay_in_columns(way):
    pairs = [(f"k{n % 300}", n) for n in range(3000)]
    frame = way(dict(zip(["key", "value"], map(list, zip(*pairs, strict=True)), strict=True)))

    def main(job):
        given = job.pairs(frame)
        lone = given.join(job.pairs([]), how="anti").map_values(lambda n: n + 1)
        assert given.sample(0.1).collect() == job.pairs(pairs).sample(0.1).collect()
        return given.filter(lambda key, n: n % 2).collect(), lone.fold(0, max)

    done = kr.run(main, workers=0, split_size="16Ki", tuning=Tuning(vectorize_bytes=0))
    assert done.result == (pairs[1::2], 3000)
    modes = {step.split()[0]: mode for stage in done.history.stages for step, mode in stage.modes.items()}
    assert [(modes[verb].in_columns, modes[verb].interpreted) for verb in ("filter", "map_values")] == [(3000, 0)] * 2


def test_frames_have_the_types_of_their_values():
    pairs = [("a", (1, 0.5)), ("b", (2, None))]
    polars, pandas = result_of(lambda job: (job.pairs(pairs).to_polars(), job.pairs(pairs).to_pandas()))
    assert polars.schema == {"key": pl.String, "value": pl.Struct({"field_0": pl.Int64, "field_1": pl.Float64})}
    pd.testing.assert_frame_equal(pandas, pd.DataFrame(pairs, columns=["key", "value"]))
    assert result_of(lambda job: job.pairs(polars.lazy().select("value", "key")).collect()) == pairs


def test_to_pandas_says_that_it_needs_pandas(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(kr.ProgramError, match="to_pandas needs pandas"):
        result_of(lambda job: job.pairs([(1, 1)]).to_pandas())


def test_a_stray_stop_iteration_fails_the_job_with_the_programs_frames_alone():
    with pytest.raises(kr.JobFailed, match="StopIteration") as raised:
        result_of(lambda job: job.pairs([(1, [])]).map_values(lambda items: next(iter(items))).count())
    assert set(re.findall(r'File "(.*)"', raised.value.failure.traceback)) == {__file__}


class Scaler:
    def __init__(self, factor):
        self.factor = factor

    def __call__(self, frame):
        return frame.with_columns(pl.col("value") * self.factor)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda job, data: data.filter(None), "fn must be a function, not None"),
        (lambda job, data: data.filter(lambda key, value: (yield)), "fn must return its result"),
        (lambda job, data: data.filter(lambda pair: True).count(), "A mapper takes .key, value., as filter"),
        (lambda job, data: data.key_by(lambda value: [value]).count(), "a list cannot be a key"),
        (lambda job, data: data.sample(10), "fraction must be a number from 0 to 1, not 10"),
        (lambda job, data: data.sample(math.nan), "fraction must be a number from 0 to 1, not nan"),
        (lambda job, data: data.sample(0.1, seed="x"), "seed must be a whole number"),
        (lambda job, data: data.repartition(0), "n must be a whole number from 1 to 100000, not 0"),
        (lambda job, data: data.top(-1), "top needs a whole number"),
        (lambda job, data: data.top(1, key="price"), "key must be a function"),
        (lambda job, data: data.map_values(lambda n: {"n": n}).top(1), "top ranks by .* a dict cannot be a key"),
        (lambda job, data: data.map_values(lambda n: range(n)).distinct().count(), "whether one range equals another"),
        (lambda job, data: data.join(data, "cross"), "choose from inner, left, right, outer, semi, anti"),
        (lambda job, data: data.join([], "semi"), "expected a dataset"),
        (lambda job, data: data.join(data.key_by(str), "anti").count(), "the join can match nothing"),
        (lambda job, data: job.pairs(pl.DataFrame({"id": [1], "n": [2]})), r"key and value, not \['id', 'n'\]"),
        (lambda job, data: job.pairs(pd.DataFrame({"id": [1]})), r"not \['id'\]: rename them"),
        (lambda job, data: job.pairs(pd.DataFrame({"key": [{"a": 1}], "value": 1})), "a dict cannot be a key"),
        (lambda job, data: job.pairs(["a.html"]), "the str 'a.html': job.pairs takes pairs, such as enumerate"),
        (lambda job, data: data.map(lambda key, n: asyncio.sleep(n)).count(), "await it in an async def"),
        (lambda job, data: data.map_batches(Scaler).count(), "'factor'.*arguments of a functools.partial"),
        (lambda job, data: data.map_batches(lambda frame: frame["id"]).count(), "has the columns key and value, and"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(kr.KubereduceError, match=message):
        result_of(lambda job: mistake(job, job.pairs([(1, 2)])))
