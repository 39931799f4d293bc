"""Whole jobs in columns give what they give in the interpreter, and say which way each step went."""

import json
import operator
import runpy
import tracemalloc
from functools import partial

import polars as pl
import pytest

import kubereduce as kr
from kubereduce.base.progress import Mode
from kubereduce.engine.worker import racing
from kubereduce.launch.local.runner import Tuning

EAGER = {"workers": 0, "max_attempts": 1, "tuning": Tuning(vectorize_bytes=0)}
ROWS = [{"page": f"/p{n % 7}", "status": 200 + n % 2, "bytes": n, "note": "x" * (n % 5)} for n in range(3000)]


def modes(done):
    return {
        label.split(" ")[0] + " combiner" * ("combiner" in label): mode
        for stage in done.history.stages
        for label, mode in stage.modes.items()
    }


def both_ways(main, path, **settings):
    on, off = (kr.run(main, input=path, vectorize=way, **EAGER, **settings) for way in ("on", "off"))
    assert repr((on.result, on.pairs)) == repr((off.result, off.pairs))
    assert on.counters == off.counters
    assert not modes(off)
    return on


def lines(folder, texts, name="in.txt"):
    (folder / name).write_text("".join(f"{text}\n" for text in texts))
    return folder / name


def table(folder, format, rows=ROWS):
    path = folder / f"in.{format}"
    if format == "jsonl":
        return lines(folder, map(json.dumps, rows), path.name)
    getattr(pl.DataFrame(rows), f"write_{format}")(path)
    return path


def served(path, row):
    if int(row["status"]) == 200:
        yield row["page"], int(row["bytes"])


def total(key, values):
    yield key, sum(values)


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
def test_a_roll_up_runs_in_columns_and_is_combined_unasked(tmp_path, format):
    done = both_ways(lambda job: job.read().map_reduce(served, total).write(), table(tmp_path, format))
    assert dict(done.pairs) == {f"/p{page}": sum(n for n in range(0, 3000, 2) if n % 7 == page) for page in range(7)}
    assert (modes(done)["served"].in_columns, modes(done)["served"].interpreted) == (3000, 0)
    assert done.history.stages[-1].pairs_in == 7


def test_a_sum_of_floats_is_not_combined_unasked(tmp_path):
    def main(job):
        job.read().map_reduce(lambda _, line: [("all", float(line))], total).write()

    numbers = [0.1 * n for n in range(2000)]
    assert both_ways(main, lines(tmp_path, numbers), split_size=4000).pairs == [("all", sum(numbers))]


def parsed(path, line):
    kr.count("lines")
    try:
        number = int(line)
    except ValueError:
        kr.count("odd")
        yield "odd", line
    else:
        yield "number", number
        yield "twice", 2 * number


def labelled(kind, value):
    kr.count(kind)
    return [(f"{kind}!", value)] if kind != "twice" or value % 3 else None


def test_odd_records_keep_their_place_and_their_counts_through_a_chain(tmp_path):
    texts = [{7: "seven", 8: "1_000", 9: str(2**63 - 1)}.get(n % 100, str(n)) for n in range(1000)]
    done = both_ways(lambda job: job.read().map(parsed).map(labelled).write(), lines(tmp_path, texts))
    assert done.counters == {"lines": 1000, "odd": 20, "number": 990, "twice": 990}
    mode = modes(done)["parsed"]
    assert (mode.in_columns, mode.interpreted) == (990, 10)
    assert mode.reason.endswith("it raises ValueError")


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
def test_an_exception_quotes_the_whole_record_and_its_place(tmp_path, format):
    rows = [
        {**row, "bytes": "many" if number == 2000 else str(number), "note": f"note {number}"}
        for number, row in enumerate(ROWS)
    ]
    path, messages = table(tmp_path, format, rows), []
    for way in ("on", "off"):
        with pytest.raises(kr.JobFailed) as raised:
            kr.run(lambda job: job.read().map(served).count(), input=path, vectorize=way, **EAGER)
        messages.append(str(raised.value))
    assert messages[0] == messages[1]
    assert "note 2000" in messages[0]


def test_a_side_effect_keeps_a_step_and_those_after_it_in_the_interpreter(tmp_path, capsys):
    def noisy(kind, value):
        print(end="")
        yield kind, value

    done = both_ways(lambda job: job.read().map(parsed).map(noisy).map(labelled).write(), lines(tmp_path, range(50)))
    assert modes(done)["parsed"].in_columns == 50
    assert modes(done)["noisy"].interpreted == 100  # Two pairs a line.
    assert modes(done)["noisy"].reason == f"test_columns.py:{noisy.__code__.co_firstlineno + 1}: a call to print"
    assert modes(done)["labelled"].reason == "it follows a step that is not in columns"


def test_each_step_sees_its_own_captured_values(tmp_path):
    def scaled(names, factor, path, number):
        yield names.value.get(int(number) % 3, "other"), int(number) * factor

    def main(job):
        names, numbers = job.broadcast({0: "zero", 1: "one"}), job.read()
        for factor in (2, 3):
            numbers = numbers.map(lambda key, number, factor=factor: [(key, int(number) + factor)])
        return numbers.map(partial(scaled, names, 10)).collect()[:2]

    assert both_ways(main, lines(tmp_path, range(100))).result == [("other", 50), ("zero", 60)]


def test_two_lambdas_on_one_line_are_told_apart(tmp_path):
    def main(job):
        return job.read().map(lambda _, line: [(1, int(line))]).map(lambda k, n: [(k + 1, -n)]).collect()

    done = both_ways(main, lines(tmp_path, [4, 5]))
    assert done.result == [(2, -4), (2, -5)]
    assert all(mode.in_columns and not mode.reason for stage in done.history.stages for mode in stage.modes.values())


def test_a_file_that_was_edited_after_its_import_is_not_translated(tmp_path):
    source = lines(tmp_path, ["def mapper(path, line):", "    yield line, 1"], "edited.py")
    mapper = runpy.run_path(str(source))["mapper"]
    source.write_text(source.read_text().replace("1", "2"))
    done = both_ways(lambda job: job.read().map(mapper).collect(), lines(tmp_path, "a"))
    assert done.result == [("a", 1)]
    assert "has changed" in modes(done)["mapper"].reason


def test_folds_run_in_columns_and_keep_the_order_of_values(tmp_path):
    def add(state, number):
        return state[0] + number, state[1] + 1, state[2] + str(number % 10)

    def merge(left, right):
        return tuple(a + b for a, b in zip(left, right, strict=True))

    def main(job):
        numbers = job.read().map(lambda _, line: [(int(line) % 2, int(line))])
        zero = 0, 0, ""
        return numbers.aggregate_by_key(zero, add, merge).sort_by_key().collect()[0], numbers.fold(5, operator.mul)

    done = both_ways(main, lines(tmp_path, range(1, 21)), split_size=30)
    assert done.result == ((0, (110, 10, "2468024680")), 5 * 2432902008176640000)
    assert modes(done)["add combiner"].in_columns >= 20


def test_a_reducer_gets_all_of_a_key_that_is_larger_than_its_buffers(tmp_path):
    def ends(key, values):
        values = list(values)
        yield key, (len(values), values[0], values[-1])

    def main(job):
        return job.read().map_reduce(lambda _, line: [(min(int(line), 20) % 20, int(line))], ends).collect()

    settings = EAGER | {"tuning": Tuning(vectorize_bytes=0, buffer_bytes=4000)}
    done = kr.run(main, input=lines(tmp_path, range(3000)), **settings)
    assert done.result == [(0, (2981, 0, 2999)), *((n, (1, n, n)) for n in range(1, 20))]


def test_what_a_batch_expands_to_is_never_held_at_once(tmp_path):
    def padded(path, line):
        yield len(line * 200_000) + len(line.rjust(int(line) % 2 + 200_000)), 1

    path = lines(tmp_path, range(1000, 1400))
    tracemalloc.start()
    try:
        done = kr.run(lambda job: job.read().map(padded).reduce_by_key(operator.add).collect(), input=path, **EAGER)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert sorted(done.result) == [(1_000_000, 200), (1_000_001, 200)]
    assert peak < 100 << 20


def test_a_pure_reducer_shows_that_its_combiner_changes_the_answer(tmp_path):
    def main(job):
        how_many = lambda key, values: [(key, len(list(values)))]  # noqa: E731
        job.read().map_reduce(lambda _, line: [("all", int(line))], how_many, total).write()

    with pytest.raises(kr.ProgramError, match="changes the answer"):
        kr.run(main, input=lines(tmp_path, range(20)), workers=0)


def test_offsets_pass_through_as_keys(tmp_path):
    path = lines(tmp_path, ["ab", "c"])
    done = both_ways(
        lambda job: job.read(offsets=True).map(lambda key, line: [(key, line.splitlines())]).collect(), path
    )
    assert done.result == [((str(path), 0), ["ab"]), ((str(path), 3), ["c"])]
    assert modes(done)["lambda"].in_columns == 2


def test_a_list_may_be_returned_before_it_is_full(tmp_path):
    def until_a_stop(path, line):
        found = []
        for word in line.split():
            if word == "stop":
                return found
            found.append((word, 1))
        return found

    done = both_ways(lambda job: job.read().map(until_a_stop).collect(), lines(tmp_path, ["a stop b", "c d"]))
    assert done.result == [("a", 1), ("c", 1), ("d", 1)]
    assert modes(done)["until_a_stop"].in_columns == 2


def test_a_step_that_loses_its_race_goes_on_in_the_interpreter(tmp_path, monkeypatch):
    monkeypatch.setattr(racing, "_WARM_UP_SECONDS", -1e9)
    done = both_ways(lambda job: job.read().map(parsed).count(), lines(tmp_path, range(64_000)))
    assert (done.result, done.counters) == (128_000, {"lines": 64_000})
    assert modes(done)["parsed"] == Mode(1000, 63_000, "it proved faster there")


def test_a_function_that_changes_its_record_is_given_it_only_once(tmp_path):
    def lengthened(path, row):
        tags = row["about"]["tags"]
        tags += ["new"]
        yield len(tags), 1

    path = table(tmp_path, "jsonl", [{"about": {"tags": ["old"]}}] * 12_000)
    done = both_ways(lambda job: job.read().map(lengthened).reduce_by_key(operator.add).collect(), path)
    assert done.result == [(2, 12_000)]
