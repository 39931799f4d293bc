"""`map_batches` sees one schema for a whole dataset, however the dataset is cut."""

import enum
import json
import operator
from collections import Counter, OrderedDict, namedtuple
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kubereduce as kr
from kubereduce.engine.worker import frames
from kubereduce.io.formats import rows
from kubereduce.launch.local.runner import Tuning
from kubereduce.pairs.survey import Survey
from tests.support import jobs
from tests.support.files import save
from tests.support.reference import exactly

TOKYO, PARIS = ZoneInfo("Asia/Tokyo"), ZoneInfo("Europe/Paris")
NINE = datetime(2025, 1, 1, 9)
Span = namedtuple("Span", "start end")
Colour = enum.IntEnum("Colour", "RED")
PRICE = pl.Decimal(38, 2)


def described(frame):
    """A pair for each row: the frame's schema, and the row."""
    return pl.DataFrame({"key": repr(dict(frame.schema)), "value": list(map(repr, frame.to_dicts()))})


def assert_frames(pairs, schema, records):
    assert pairs == [(repr(dict(pl.Schema(schema))), repr(record)) for record in records]


def run(main, input=None, **options):
    """The very object that `main` returns, and the names of the job's stages."""
    answers = []
    options = {"workers": 0, "max_attempts": 1, **options}
    done = kr.run(lambda job: answers.append(main(job)), input and str(input), **options)
    return answers[0], [stage.name for stage in done.history.stages]


def read(path, schema=None, split_size=None, **options):
    return run(lambda job: job.read(**options).map_batches(described, schema).collect(), path, split_size=split_size)[0]


at_any_split = pytest.mark.parametrize("split_size", [1, None])

# The values, their column's type, and what comes back if that is not the same.
COLUMNS = {
    "a rare text": ([None, None, "a"], pl.String, None),
    "only None": ([None, None], pl.Null, None),
    "scales": ([Decimal(1), Decimal("2.25")], PRICE, [Decimal("1.00"), Decimal("2.25")]),
    "too many digits": ([Decimal(10**30), Decimal("1e-20")], pl.Object, None),
    "one zone": ([None, NINE.replace(tzinfo=TOKYO)], pl.Datetime("us", "Asia/Tokyo"), None),
    "two zones": (
        [NINE.replace(tzinfo=TOKYO), NINE.replace(tzinfo=PARIS)],
        pl.Datetime("us", "UTC"),
        [NINE.replace(hour=hour, tzinfo=ZoneInfo("UTC")) for hour in (0, 8)],
    ),
    "with and without a zone": ([NINE, NINE.replace(tzinfo=UTC)], pl.Object, None),
    "nanoseconds": ([NINE, pd.Timestamp(1), pd.NaT], pl.Datetime("ns"), [NINE, pd.Timestamp(1), None]),
    "nanoseconds and the far future": ([datetime.max, pd.Timestamp(1)], pl.Object, None),
    "nanoseconds in lists": ([[], [pd.Timedelta(1)], None], pl.List(pl.Duration("ns")), None),
    "wide integers": ([1, 2**63], pl.Int128, None),
    "integers and floats": ([1, 0.5], pl.Object, None),
    "NumPy's scalars": ([np.float32(0.5), 1.5], pl.Float64, [0.5, 1.5]),
    "lists": ([[], None, [None], [[1], []]], pl.List(pl.List(pl.Int64)), None),
    "tuples in lists": ([[], [(1, "a")]], pl.List(pl.Struct({"field_0": pl.Int64, "field_1": pl.String})), None),
    "dicts": ([{"a": None}, None, {"a": NINE}], pl.Struct({"a": pl.Datetime("us")}), None),
    "dicts of two shapes": ([{"a": 1}, {"b": 1}], pl.Object, None),
    "Counters": ([Counter("a"), Counter("aa")], pl.Object, None),
    "a subclass among dicts": ([{"a": 1}, OrderedDict(a=2)], pl.Object, None),
    "a subclass inside": ([(1, 2), (1, Colour.RED), Span(1, 2)], pl.Object, None),
    "names like patterns": ([{"*": 1, "^a$": [2]}, None], pl.Struct({"*": pl.Int64, "^a$": pl.List(pl.Int64)}), None),
    "a dict that looks like a tuple": ([{"field_0": 1}], pl.Object, None),
    "a lone surrogate": (["a", "\ud800"], pl.Object, None),
}


@pytest.mark.parametrize(("values", "dtype", "back"), COLUMNS.values(), ids=COLUMNS)
def test_a_column_has_the_type_that_holds_all_its_values(evaluate, values, dtype, back):
    def check(frame):
        assert frame.schema == {"key": pl.Int64, "value": dtype}
        return frame

    pairs = evaluate(list(enumerate(values)), lambda data: data.map_batches(check))
    assert exactly(pairs) == exactly(list(enumerate(back or values)))


def test_a_value_that_contains_itself_is_an_object():
    node = {"neighbours": []}
    node["neighbours"] += [node] * 20
    [(_, back)] = jobs.evaluate([(0, node)], lambda data: data.map_batches(lambda frame: frame))
    assert back["neighbours"][0]["neighbours"][19] is back["neighbours"][0]


PRICES = [(0, None), (1, Decimal(1)), (2, Decimal("0.25"))]
UPSTREAMS = {
    "map": lambda job, data: data,
    "pairs": lambda job, data: job.pairs(PRICES),
    "cache": lambda job, data: data.cache(),
    "shuffle": lambda job, data: data.reduce_by_key(operator.add),
    "sort": lambda job, data: data.sort_by_key(),
    "union": lambda job, data: data.map(lambda *pair: [pair] * (pair[0] < 2)).union(job.pairs(PRICES[2:])),
    "frames and a shuffle": lambda job, data: data.map_batches(lambda frame: frame).map_reduce(None, None),
    "frames": lambda job, data: data.map_batches(lambda frame: frame.select("value", "key")),
}


@pytest.mark.parametrize("upstream", UPSTREAMS.values(), ids=UPSTREAMS)
def test_one_schema_after_any_step(settings, upstream):
    done = jobs.run_on(PRICES, lambda *given: upstream(*given).map_batches(described).collect(), **settings)
    expected = [{"key": key, "value": price and price + Decimal("0.00")} for key, price in PRICES]
    assert_frames(sorted(map(tuple, done.result)), {"key": pl.Int64, "value": PRICE}, expected)


@pytest.mark.parametrize("tuning", [Tuning(), jobs.SQUEEZED], ids=["shuffled", "broadcast"])
def test_one_schema_after_a_join(tuning):
    def pipeline(job, data):
        return data.join(job.pairs([(2, "two")]).cache(), "left").map_batches(described).collect()

    done = jobs.run_on([(n, n) for n in range(8)], pipeline, split_size=1, partitions=3, tuning=tuning)
    schema = {"key": pl.Int64, "value": pl.Struct({"field_0": pl.Int64, "field_1": pl.String})}
    expected = [{"key": n, "value": {"field_0": n, "field_1": "two" if n == 2 else None}} for n in range(8)]
    assert_frames(sorted(map(tuple, done.result)), schema, expected)


def test_one_schema_across_processes():
    pairs = jobs.evaluate(PRICES, lambda data: data.map_batches(described), **jobs.PROCESSES)
    assert {schema for schema, _ in pairs} == {repr({"key": pl.Int64(), "value": PRICE})}


def test_upstream_functions_run_once(tmp_path):
    def noted(key, value):
        with open(tmp_path / "calls", "a") as calls:
            calls.write(f"{key}")
        kr.count("calls")
        yield key, value

    done = jobs.run_on(PRICES, lambda _, data: data.map(noted).map_batches(described).count(), split_size=1)
    assert (done.result, done.counters, (tmp_path / "calls").read_text()) == (3, {"calls": 3}, "012")


RECORDS = [{"id": 1, "n": 1, "o": {"a": 1}, "m": 1}, {}, {"id": 3, "n": 0.5, "o": {"b": [2]}, "m": "x", "rare": "A"}, 7]


@at_any_split
@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
def test_json_has_every_field_in_every_frame(tmp_path, name, split_size):
    for index, part in enumerate([RECORDS[:2], RECORDS[2:]]):
        save(tmp_path / f"{index}{name}", json.dumps(part) if name == "a.json" else "\n".join(map(json.dumps, part)))
    nested = pl.Struct({"a": pl.Int64, "b": pl.List(pl.Int64)})
    schema = {"id": pl.Int64, "n": pl.Float64, "o": nested, "m": pl.Object, "rare": pl.String, "value": pl.Int64}
    filled = [
        {"id": 1, "n": 1.0, "o": {"a": 1, "b": None}, "m": 1},
        {},
        {"id": 3, "n": 0.5, "o": {"a": None, "b": [2]}, "m": "x", "rare": "A"},
        {"value": 7},
    ]
    assert_frames(read(tmp_path, None, split_size), schema, [dict.fromkeys(schema) | each for each in filled])


@at_any_split
def test_csv_files_with_different_columns(tmp_path, split_size):
    save(tmp_path / "a.csv", "id,name\n1,ann\n")
    save(tmp_path / "b.csv", "city,id\nOslo,2\n")
    expected = [{"id": 1, "name": "ann", "city": None}, {"id": 2, "name": None, "city": "Oslo"}]
    found = read(tmp_path, None, split_size, types={"id": int})
    assert_frames(found, {"id": pl.Int64, "name": pl.String, "city": pl.String}, expected)
    own = [schema for schema, _ in read(tmp_path, "file", split_size)]
    assert own == [repr(dict.fromkeys(names, pl.String())) for names in (("id", "name"), ("city", "id"))]


@at_any_split
def test_csv_decimals_and_zones_are_settled_by_all_cells(tmp_path, split_size):
    path = save(tmp_path / "a.csv", "id,price,at,day\na,,,\nb,1,2025-01-01T09:00+09:00,\nc,0.25,,\n")
    found = read(path, None, split_size, types={"price": "decimal", "at": "datetime", "day": "date"})
    midnight = datetime(2025, 1, 1, tzinfo=ZoneInfo("UTC"))
    cells = [("a", None, None, None), ("b", Decimal("1.00"), midnight, None), ("c", Decimal("0.25"), None, None)]
    schema = {"id": pl.String, "price": PRICE, "at": pl.Datetime("us", "UTC"), "day": pl.Date}
    assert_frames(found, schema, [dict(zip(schema, row, strict=True)) for row in cells])


@at_any_split
def test_a_csv_integer_past_64_bits_is_refused_with_advice_that_works(tmp_path, split_size):
    path = save(tmp_path / "a.csv", f"id,n\na,1\nb,{2**64}\n")
    with pytest.raises(kr.InputError, match=f"'n' holds {2**64}.*the type decimal"):
        read(path, None, split_size, types={"n": int})
    found = read(path, {"n": pl.Decimal(38, 0)}, split_size, types={"n": "decimal"})
    assert_frames(found, {"n": pl.Decimal(38, 0)}, [{"n": Decimal(1)}, {"n": Decimal(2**64)}])


def test_a_field_whose_name_no_frame_can_hold_is_refused(tmp_path):
    with pytest.raises(kr.InputError, match=r"name of the field '\\ud800'"):
        read(save(tmp_path / "a.jsonl", '{"\\ud800":1}\n'))


# A column in each of two files, the type that holds both, and their values in it.
DRIFTS = {
    "same": (pa.array([1], pa.int8()), pa.array([2], pa.int8()), pl.Int8, [1, 2]),
    "signs": (pa.array([-1], pa.int8()), pa.array([200], pa.uint8()), pl.Int16, [-1, 200]),
    "numbers": (pa.array([1]), pa.array([0.5], pa.float32()), pl.Float64, [1.0, 0.5]),
    "decimals": (pa.array([1]), pa.array([Decimal("0.25")]), PRICE, [Decimal("1.00"), Decimal("0.25")]),
    "nulls": (pa.nulls(1), pa.array(["a"]), pl.String, [None, "a"]),
    "categories": (pa.array(["a"]).dictionary_encode(), pa.array(["b"]), pl.String, ["a", "b"]),
    "units": (
        pa.array([NINE], pa.timestamp("ms")),
        pa.array([NINE], pa.timestamp("ns")),
        pl.Datetime("ns"),
        [NINE] * 2,
    ),
    "zones": (
        *(pa.array([0], pa.timestamp("us", zone)) for zone in ("Asia/Tokyo", "Europe/Paris")),
        pl.Datetime("us", "UTC"),
        [datetime(1970, 1, 1, tzinfo=ZoneInfo("UTC"))] * 2,
    ),
    "structs": (
        pa.array([[{"a": 1}, None]]),
        pa.array([[{"b": "x", "a": 0.5}]]),
        pl.List(pl.Struct({"a": pl.Float64, "b": pl.String})),
        [[{"a": 1.0, "b": None}, None], [{"a": 0.5, "b": "x"}]],
    ),
    "nothing in common": (pa.array([1]), pa.array(["a"]), pl.Object, [1, "a"]),
}


@at_any_split
@pytest.mark.parametrize(("first", "second", "dtype", "values"), DRIFTS.values(), ids=DRIFTS)
def test_parquet_files_whose_types_differ(tmp_path, split_size, first, second, dtype, values):
    pq.write_table(pa.table({"c": first}), tmp_path / "a.parquet")
    pq.write_table(pa.table({"c": second}), tmp_path / "b.parquet")
    assert_frames(read(tmp_path, None, split_size and 300), {"c": dtype}, [{"c": value} for value in values])


def test_an_integer_that_a_float_would_round_is_refused_with_advice_that_works(tmp_path):
    pq.write_table(pa.table({"c": [2**53 + 1]}), tmp_path / "a.parquet")
    pq.write_table(pa.table({"c": [0.5]}), tmp_path / "b.parquet")
    with pytest.raises(kr.ProgramError, match=r"(?s)'c' holds 9007199254740993.*schema=.*pl.Object"):
        read(tmp_path)
    assert_frames(read(tmp_path, {"c": pl.Object}), {"c": pl.Object}, [{"c": 2**53 + 1}, {"c": 0.5}])


def test_known_schemas_cost_no_pass(tmp_path):
    def stages(path, schema=None):
        def main(job):
            first = job.read().map_batches(lambda frame: frame.select(key=pl.first(), value=pl.len()), schema)
            return first.map_batches(described, {"key": str, "value": int}).collect()

        pairs, names = run(main, path)
        assert {schema for schema, _ in pairs} == {"{'key': String, 'value': Int64}"}
        return names

    for name in ("texts/a.txt", "texts/b.txt", "a.csv"):
        save(tmp_path / name, "name\nann\n")
    pq.write_table(pa.table({"name": ["ann"]}), tmp_path / "a.parquet")
    lines = save(tmp_path / "a.jsonl", '{"name":"ann"}\n')
    assert [stages(tmp_path / name) for name in ("texts", "a.csv", "a.parquet")] == [["collect"]] * 3
    assert stages(lines, {"name": str}) == ["collect"]
    assert stages(lines) == ["schema", "collect"]


def test_a_folder_of_tables_is_surveyed_by_its_first_rows(tmp_path, monkeypatch):
    survey, heights = Survey.of, []
    monkeypatch.setattr(Survey, "of", lambda draft, is_sample: heights.append(draft.height) or survey(draft, is_sample))
    for name in "ab":
        save(tmp_path / f"{name}.csv", "id,name\n" + "1,ann\n" * 50_000)
    count, _ = run(lambda job: job.read().map_batches(lambda f: f.select(key="id", value="name")).count(), tmp_path)
    assert count == 100_000
    assert 0 < sum(heights) < 1000


def test_stored_data_is_surveyed_once():
    def main(job):
        data = job.pairs(PRICES)
        return [data.map_batches(described).count() for _ in range(2)]

    assert run(main) == ([3, 3], ["schema", "count", "count"])


def test_bad_records_are_counted_once(tmp_path):
    path = save(tmp_path / "a.jsonl", '{"a":1}\noops\n')
    done = kr.run(lambda job: job.read(max_bad_records=1).map_batches(described).count(), path, workers=0)
    assert (done.result, done.counters) == (1, {"kubereduce.bad_records": 1})


def test_a_declared_schema_picks_converts_and_fills_columns(evaluate, tmp_path):
    schema = {"value": pl.Struct({"a": pl.Float32, "b": pl.Enum(["x"])})}
    pairs = evaluate(
        [(0, {"a": 1}), (1, Counter(a=2, c=3)), (2, {"b": "x"})], lambda d: d.map_batches(described, schema)
    )
    values = [{"a": 1.0, "b": None}, {"a": 2.0, "b": None}, {"a": None, "b": "x"}]
    assert_frames(pairs, schema, [{"value": value} for value in values])


@pytest.mark.parametrize(
    ("dtype", "fits", "misfit"),
    [
        (pl.Int8, 1, 300),
        (pl.Int64, 1, 1.5),
        (pl.Int64, 1, True),
        (pl.String, "1", 1),
        (pl.Float64, 0.5, 2**53 + 1),
        (PRICE, 1, Decimal("0.125")),
        (pl.Date, NINE.date(), NINE),
        (pl.Datetime("ms"), NINE, NINE.replace(microsecond=1)),
        (pl.Datetime("us"), NINE, NINE.replace(tzinfo=UTC)),
        (pl.Datetime("us", "UTC"), NINE.replace(tzinfo=TOKYO), NINE),
        (pl.Time, time(9), time(9, tzinfo=UTC)),
        (pl.Enum(["a"]), "a", "b"),
        (pl.List(pl.Int64), [1], ["a"]),
        (pl.Struct({"a": pl.Int64}), {"a": 1}, (1,)),
        (pl.Array(pl.Int64, 1), [1], [1, 2]),
    ],
    ids=repr,
)
def test_a_declared_type_never_changes_a_value(dtype, fits, misfit):
    def through(values, **options):
        schema = {"key": pl.Int64, "value": dtype}
        return jobs.evaluate(list(enumerate(values)), lambda data: data.map_batches(lambda f: f, schema), **options)

    assert through([fits, None]) == [(0, fits), (1, None)]
    for split_size in (1, None):
        with pytest.raises(kr.ProgramError, match=r"the column 'value' holds .*, which does not fit"):
            through([fits, misfit], split_size=split_size)


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ([], "schema must map"),
        ("files", "schema must map"),
        ({"key": "int"}, "Polars' types"),
        ({"a": int}, "key and"),
        ({"key": pl.Struct}, "what a Struct holds"),
        ({"key": pl.List(pl.Object)}, "whole column"),
    ],
)
def test_a_schema_that_makes_no_sense_is_refused(schema, message):
    with pytest.raises(kr.ProgramError, match=message):
        jobs.evaluate(PRICES, lambda data: data.map_batches(described, schema))


@pytest.mark.parametrize("cut", [{"split_size": 1}, {"tuning": Tuning(buffer_bytes=1, batch_pairs=1)}], ids=repr)
def test_a_chain_has_one_schema_though_the_first_functions_types_waver(cut):
    def wavering(data):
        return data.map_batches(lambda frame: pl.DataFrame(frame.to_dict(as_series=False)))

    pairs = [(0, None), (1, "a")]
    schema, expected = {"key": pl.Int64, "value": pl.String}, [{"key": 0, "value": None}, {"key": 1, "value": "a"}]
    assert_frames(jobs.evaluate(pairs, lambda d: wavering(d).map_batches(described), **cut), schema, expected)
    assert_frames(jobs.evaluate(pairs, lambda d: wavering(d).map_batches(described, schema), **cut), schema, expected)


def test_numbers_do_not_wrap_in_a_chain(tmp_path):
    def main(job):
        counts = job.read().map_batches(lambda frame: frame.select(key=pl.lit(2**30), value=pl.len()))
        return counts.map_batches(lambda frame: frame.select(pl.col("key") * 4, pl.col("value") - 5)).collect()

    assert run(main, save(tmp_path / "a.txt", "a\nb\n"))[0] == [(2**32, -3)]


@pytest.mark.parametrize("dtype", [pl.String, pl.List(pl.String), pl.Datetime("ms", "UTC"), pl.Decimal(10, 2)], ids=str)
def test_a_column_of_nulls_keeps_its_type_in_a_chain(dtype):
    def chain(data):
        return data.map_batches(lambda frame: frame.with_columns(value=pl.lit(None, dtype))).map_batches(described)

    assert_frames(jobs.evaluate([(0, 1)], chain), {"key": pl.Int64, "value": dtype}, [{"key": 0, "value": None}])


def test_sparse_records_are_read_in_several_frames_up_to_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "_MOST_CELLS", 100)
    path = save(tmp_path / "a.jsonl", "".join(f'{{"f{n}":{n}}}\n' for n in range(30)))
    schema = {f"f{n}": pl.Int64 for n in range(30)}
    assert_frames(read(path), schema, [dict.fromkeys(schema) | {f"f{n}": n} for n in range(30)])
    monkeypatch.setattr(frames, "MAX_COLUMNS", 29)
    for split_size in (50, None):
        with pytest.raises(kr.InputError, match=r"too sparse for a frame.*schema="):
            read(path, None, split_size)
    assert_frames(read(path, {"f1": int}), {"f1": pl.Int64}, [{"f1": 1 if n == 1 else None} for n in range(30)])


JSON_SCALARS = [st.booleans(), st.integers(-9, 9), st.integers(), st.floats(allow_nan=False), st.text("aé", max_size=2)]
ZONES = st.sampled_from([TOKYO, PARIS, UTC, timezone(timedelta(hours=2))])
SCALARS = [
    *JSON_SCALARS,
    st.binary(max_size=2),
    st.integers(0, 4).flatmap(lambda places: st.decimals(-99, 99, places=places)),
    st.dates(),
    st.times(),
    st.timedeltas(),
    st.datetimes(),
    st.datetimes(datetime(2000, 1, 1), datetime(2030, 1, 1), timezones=ZONES).map(lambda t: t.replace(hour=12)),
    st.integers(-9, 9).map(lambda count: pd.Timestamp(500 * count)),
    st.sampled_from([Counter("a"), Span(1, 2), Colour.RED, date.min]),
]


def columns_of(scalars, with_tuples):
    """Lists of values that mostly share a shape, so that typed columns are common and mixtures are not rare."""

    def nested(inner):
        shapes = [st.lists(inner, max_size=2), st.fixed_dictionaries({"a": inner}, optional={"b": inner})]
        return st.sampled_from([*shapes, st.fixed_dictionaries({"a": inner})] + [st.tuples(inner, inner)] * with_tuples)

    leaves = st.lists(st.sampled_from(scalars), min_size=1, max_size=2).map(lambda some: st.one_of(*some, st.none()))
    shapes = st.recursive(leaves, lambda inner: inner.flatmap(nested), max_leaves=3)
    return shapes.flatmap(lambda shape: st.lists(shape | st.none(), min_size=2, max_size=6))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(columns_of(SCALARS, with_tuples=True), st.integers(1, 3), st.integers(1, 3))
def test_random_pairs_have_one_schema_and_come_back_equal(values, lines, batch_pairs):
    def both(data):
        return data.map_batches(described).collect(), data.map_batches(lambda frame: frame).collect()

    pairs = list(enumerate(values))
    whole = jobs.evaluate(pairs, both)
    tuning = Tuning(buffer_bytes=100 * batch_pairs, batch_pairs=batch_pairs)
    assert exactly(jobs.evaluate(pairs, both, split_size=lines * jobs.LINE_BYTES, tuning=tuning)) == exactly(whole)
    assert len({schema for schema, _ in whole[0]}) == 1
    assert whole[1] == pairs


def without_nulls(value):
    if isinstance(value, dict):
        return {name: without_nulls(each) for name, each in value.items() if each is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


@settings(max_examples=40, derandomize=True, deadline=None)
@given(columns_of(JSON_SCALARS, with_tuples=False), st.integers(1, 40))
def test_random_json_has_one_schema_and_keeps_its_values(tmp_path_factory, values, split_size):
    def main(job):
        data = job.read()
        return data.map_batches(described).collect(), data.map_batches(
            lambda f: f.select(key="id", value="v")
        ).collect()

    lines = [json.dumps({"id": n, "v": value} if value or not n else {"id": n}) for n, value in enumerate(values)]
    path = save(tmp_path_factory.getbasetemp() / "random.jsonl", "\n".join(lines))
    whole, _ = run(main, path)
    assert exactly(run(main, path, split_size=split_size)[0]) == exactly(whole)
    assert len({schema for schema, _ in whole[0]}) == 1
    assert [without_nulls(v) for _, v in whole[1]] == [without_nulls(json.loads(line).get("v")) for line in lines]
