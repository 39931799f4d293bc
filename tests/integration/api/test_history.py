"""What a real job records of its keys, its time and its failures, against what plain Python says of the same data."""

import json
import operator
import random
import re
import time
from collections import Counter

import pytest

import kubereduce as kr
from kubereduce.engine.settings import Tuning
from kubereduce.pairs.quoting import quote_key
from kubereduce.report import facts, render
from kubereduce.report.advice import advise

WORDS = random.Random(1).choices([f"w{n}" for n in range(300)], [1 / (n + 1) for n in range(300)], k=12_000)
HOTTEST = {repr(word): count for word, count in Counter(WORDS).most_common(5)}


def total(key, values):
    yield key, sum(values)


def counts_of(main, **options):
    stages = kr.run(main, workers=0, **options).history.stages
    return {what.split()[0]: counts for stage in stages for what, counts in stage.keys.items()}


GROUPINGS = {
    "a reducer": ("reduced", lambda pairs: pairs.map_reduce(None, lambda key, values: [(key, len(list(values)))])),
    "a reducer that is combined unasked": ("yielded", lambda pairs: pairs.map_reduce(None, total)),
    "a combiner": ("yielded", lambda pairs: pairs.map_reduce(None, total, total)),
    "sorted values": ("yielded", lambda pairs: pairs.map_reduce(None, total, total, sort_values=True)),
    "a fold in columns": ("yielded", lambda pairs: pairs.reduce_by_key(operator.add)),
    "a fold in Python": ("yielded", lambda pairs: pairs.reduce_by_key(lambda a, b: a + b)),
    "an aggregate": ("yielded", lambda pairs: pairs.aggregate_by_key(0, operator.add, operator.add)),
}


@pytest.mark.parametrize("spread", [1, 7])
@pytest.mark.parametrize(("what", "group"), GROUPINGS.values(), ids=GROUPINGS)
def test_hot_keys_count_the_pairs_that_were_yielded(what, group, spread):
    def main(job):
        pairs = [(word, 1 + at % spread) for at, word in enumerate(WORDS)]
        group(job.pairs(pairs[:5000]).union(job.pairs(pairs[5000:]))).count()

    ((counted, counts),) = counts_of(main, partitions=3).items()
    assert (counted, counts.pairs, counts.hottest) == (what, len(WORDS), HOTTEST)


@pytest.mark.parametrize("hottest", [{}, {"-1": 500}])
def test_a_large_fold_still_counts_its_one_hot_key_exactly(hottest):
    def main(job):
        pairs = job.pairs([(0, 250_000)]).map(
            lambda _, n: ((-1 if hottest and not i % 500 else i, i) for i in range(n))
        )
        pairs.reduce_by_key(operator.add).count()

    counts = counts_of(main)["yielded"]
    assert (counts.pairs, counts.hottest) == (250_000, hottest)


def test_a_key_that_spans_many_frames_is_counted_whole():
    def main(job):
        pairs = job.pairs((word, "x" * 400 + str(at)) for at, word in enumerate(WORDS))
        pairs.map_reduce(None, lambda key, values: [(key, 1)]).count()

    assert counts_of(main, partitions=1)["reduced"].hottest == HOTTEST


@pytest.mark.parametrize(("how", "what"), [("inner", "joined"), ("outer", "left")])
def test_a_join_shows_its_hot_keys(tmp_path, how, what):
    (path := tmp_path / "words.txt").write_text("\n".join(WORDS))

    def main(job):
        names = job.pairs((word, 2) for word in sorted(set(WORDS)))
        job.read().map(lambda _, line: [(line, 1)]).join(names, how).count()

    counts = counts_of(main, input=[path], split_size=20_000, tuning=Tuning(broadcast_over_bytes=0, broadcast_ratio=0))[
        what
    ]
    assert (counts.pairs, counts.hottest) == (len(WORDS), HOTTEST)


@pytest.mark.parametrize("length", [60, 150, 5000])
def test_long_keys_that_differ_in_the_middle_are_counted_and_shown_apart(length):
    keys = [f"{'a' * length}{middle}{'z' * length}" for middle in ("ONE", "TWO", "SIX")]

    def main(job):
        job.pairs((key, 1) for times, key in enumerate(keys, 2) for _ in range(times)).reduce_by_key(max).count()

    rows = re.findall(r'>([^>]*)</code></td><td class="number">(\d+)', render(kr.run(main, workers=0).history))
    assert [pairs for _, pairs in rows] == ["4", "3", "2"]
    assert len({shown for shown, _ in rows}) == 3
    assert all(len(shown) < 120 for shown, _ in rows)
    assert length > 400 or ("SIX" in rows[0][0] and "TWO" in rows[1][0])


def test_keys_that_python_will_not_spell_are_still_told_apart():
    assert quote_key(10**5000) != quote_key(10**5000 + 1)


def test_stages_side_by_side_each_have_their_own_shuffle():
    def main(job):
        few = job.pairs([("w1", 1)]).reduce_by_key(operator.add)
        job.pairs((word, str(at)) for at, word in enumerate(WORDS)).join(few, "outer").count()

    stages = kr.run(main, workers=0).history.stages
    shuffled = {stage.steps[0].split()[0]: sum(stage.partition_bytes) for stage in stages if stage.partition_bytes}
    assert shuffled.keys() == {"add", "join"}
    assert shuffled["join"] > 10 * shuffled["add"]


def quick(key, value):
    yield key, value


def dawdle(key, value):
    time.sleep(0.8)
    yield key, value


def test_the_slowest_of_a_stages_steps_is_found_with_its_line():
    def main(job):
        job.pairs([(1, 1)]).map(quick).map(dawdle).map(quick).count()

    history = kr.run(main, workers=1).history
    first = dawdle.__code__.co_firstlineno
    (step, spent), *_ = facts.step_times(history.stages[0]).items()
    assert (step, spent.line) == (f"dawdle (test_history.py:{first})", f"test_history.py:{first + 1}")
    assert step in history.stages[0].steps
    assert f"Its slowest step is <mark>{step}</mark>" in render(history)


def failure_of(path, mapper, **options):
    with pytest.raises(kr.KubereduceError) as raised:
        kr.run(lambda job: job.read().map(mapper).count(), input=[path], workers=0, max_attempts=1, **options)
    return raised.value


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("split_size", [1000, 3333, 10**6])
def test_a_failure_has_its_line_in_any_split(tmp_path, ending, split_size):
    lines = [str(number) for number in range(2000)]
    lines[1776] = "oops"
    (path := tmp_path / "a.txt").write_bytes(ending.join(lines).encode())
    error = failure_of(path, lambda _, line: [(int(line), 1)], split_size=split_size)
    assert f"a.txt, line 1777, byte {path.read_bytes().index(b'oops')}: 'oops'" in str(error)


@pytest.mark.parametrize("allowed", [0, 1])
def test_a_bad_record_has_its_line_in_any_split(tmp_path, allowed):
    lines = ["{" if number in (700, 1500) else "{}" for number in range(1, 2001)]
    (path := tmp_path / "a.jsonl").write_text("\n".join(lines))
    error = failure_of(path, quick, split_size=1000, options={"max_bad_records": allowed})
    assert f"a.jsonl, line {(700, 1500)[allowed]}, byte" in str(error)


def test_a_failed_job_names_its_step_and_its_stage_does_not_look_finished(tmp_path):
    (path := tmp_path / "a.txt").write_text("1\n" * 900 + "0\n" + "1\n" * 1099)

    def invert(_, line):
        yield line, 1 / int(line)

    error = failure_of(path, invert, split_size=1000)
    step = f"invert (test_history.py:{invert.__code__.co_firstlineno})"
    assert step in error.__notes__[0]
    assert advise(error.history)[0].startswith(f"The job failed: {step} in round 1 stopped after 1 of 4 tasks")
    assert f"--split={error.failure.split}" in render(error.history)


def by_name(_, row):
    yield 1, 1 / row["m_price"]


def by_variable(_, row):
    price = row["m_price"]
    yield 1, 1 / price


def by_value(_, row):
    yield 1, [float(cell) for cell in row.values()]


WIDE = {f"{letter}_{number}": str(number) for letter in "az" for number in range(40)}
WIDE = dict(sorted((WIDE | {"m_price": 0, "m_size": "n/a"}).items()))
QUOTED = {
    "named on the line": ("a.jsonl", json.dumps(WIDE), by_name, "'m_price': 0"),
    "named in the function": ("a.jsonl", json.dumps(WIDE), by_variable, "'m_price': 0"),
    "quoted by the error": ("a.jsonl", json.dumps(WIDE), by_value, "'m_size': 'n/a'"),
    "nested": ("a.jsonl", json.dumps(WIDE | {"n": WIDE}), lambda _, row: [(int(row["n"]["m_size"]), 1)], "'n': {"),
    "indexed": ("a.jsonl", json.dumps([*range(-200, 200)]), lambda _, row: [(1 / row[200], 1)], ", 0, ...]"),
    "in a line": (
        "a.txt",
        "1," * 200 + "7,n/a" + ",2" * 200,
        lambda _, line: map(int, line.split(",")[201:]),
        "7,n/a,2",
    ),
    "in JSON text": ("a.txt", "[" + "1," * 200 + "oops" + ",2" * 200, lambda _, line: json.loads(line), "1,oops,2"),
    "in a bad record": ("a.jsonl", "[" + "1," * 200 + "oops" + ",2" * 200, quick, "1,oops,2"),
}


@pytest.mark.parametrize(("name", "text", "mapper", "expected"), QUOTED.values(), ids=QUOTED)
def test_a_quoted_record_keeps_the_field_at_fault_in_view(tmp_path, name, text, mapper, expected):
    (path := tmp_path / name).write_text(text + "\n")
    quoted = failure_of(path, mapper).failure.message.partition("byte 0: ")[2]
    assert expected in quoted
    assert len(quoted) < 500
