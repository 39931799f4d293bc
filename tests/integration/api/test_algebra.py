"""Every reduction equals the sequential left fold, wherever the input is cut."""

import operator
import random
import string
from collections import Counter
from operator import add

import numpy as np
import pytest

import kubereduce as kr
from tests.support import jobs

LETTERS = [(position % 3, letter) for position, letter in enumerate(string.ascii_lowercase)]
BY_KEY = {key: string.ascii_lowercase[key::3] for key in range(3)}


def append(items, item):
    items.append(item)
    return items


def concatenate(key, texts):
    yield key, "".join(texts)


def total(key, numbers):
    yield key, sum(numbers)


def test_an_operation_need_not_be_commutative(evaluate):
    def every_form(data):
        return [
            data.reduce(add),
            data.fold("", add),
            data.aggregate("", add, add),
            dict(data.reduce_by_key(add).collect()),
            dict(data.fold_by_key("", add).collect()),
            dict(data.aggregate_by_key("", add, add).collect()),
            dict(data.map_reduce(None, concatenate).collect()),
            dict(data.map_reduce(None, concatenate, combiner=concatenate).collect()),
        ]

    assert evaluate(LETTERS, every_form) == [string.ascii_lowercase] * 3 + [BY_KEY] * 5


def test_values_keep_their_order_between_processes_when_the_first_task_ends_last(tmp_path):
    def first_ends_last(key, letter):
        if letter == "z":
            (tmp_path / "z").touch()
        while letter == "a" and not (tmp_path / "z").exists():
            pass
        yield key, letter

    pairs = jobs.evaluate(LETTERS, lambda data: data.map_reduce(first_ends_last, concatenate), **jobs.PROCESSES)
    assert dict(pairs) == BY_KEY


def test_a_hot_key_keeps_its_order(evaluate):
    def heat(_, number):
        return [("hot", f"{number}.{step},") for step in range(300)] + [(number, "")]

    hot = "".join(f"{number}.{step}," for number in range(8) for step in range(300))
    pairs = evaluate([(0, n) for n in range(8)], lambda data: data.map_reduce(heat, concatenate))
    assert dict(pairs) == {"hot": hot, **dict.fromkeys(range(8), "")}


def test_the_zero_of_a_fold_is_applied_once(evaluate):
    def folds(data):
        return data.fold(">", add), dict(data.fold_by_key(">", add).collect())

    assert evaluate(LETTERS, folds) == (">" + string.ascii_lowercase, {key: ">" + text for key, text in BY_KEY.items()})


def test_a_fold_from_a_fixed_point(evaluate):
    # 10 * 10 = 10 mod 45, yet 10 is not neutral.
    assert evaluate([(0, n) for n in (2, 7, 11, 4)], lambda data: data.fold(10, lambda a, b: a * b % 45)) == 6160 % 45


def test_a_reduction_that_has_no_zero(evaluate):
    words = [(0, word) for word in ["three", "four", "one", "eleven", "two"]]
    assert evaluate(words, lambda data: data.reduce(lambda a, b: min(a, b, key=len))) == "one"


def test_a_mutable_zero_is_never_shared(evaluate):
    def from_one_list(data):
        zero, lists = [], data.map(lambda key, number: [(key, [number])])
        whole = [lists.fold(zero, operator.iadd), data.aggregate(zero, append, operator.iadd)]
        by_key = [lists.fold_by_key(zero, operator.iadd), data.aggregate_by_key(zero, append, operator.iadd)]
        return whole, [dict(each.collect()) for each in by_key], zero

    expected = [[0, 1, 2, 3, 4, 5]] * 2, [{0: [0, 2, 4], 1: [1, 3, 5]}] * 2, []
    assert evaluate([(n % 2, n) for n in range(6)], from_one_list) == expected


def test_none_is_a_zero_and_a_value_like_any_other(evaluate):
    def keep(data):
        return data.fold(None, lambda first, _: first), data.reduce(lambda _, last: last)

    assert evaluate([(0, 1), (0, None)], keep) == (None, None)


@pytest.mark.parametrize("pairs", [[], LETTERS[:5]], ids=["no input", "all dropped"])
def test_reducing_nothing(evaluate, pairs):
    def of_nothing(data):
        nothing = data.map(lambda key, value: None)
        with pytest.raises(kr.ProgramError, match="reduce"):
            nothing.reduce(add)
        return nothing.fold(7, add), nothing.aggregate([], append, add), nothing.fold_by_key(7, add).collect()

    assert evaluate(pairs, of_nothing) == (7, [], [])


def test_many_large_partial_results_merge_in_order():
    pairs = [(0, number) for number in range(70)]
    merged = jobs.evaluate(
        pairs, lambda data: data.map(lambda _, n: [(0, [n] * 2000)]).reduce(operator.iadd), **jobs.SETTINGS["spilling"]
    )
    assert merged == [number for number in range(70) for _ in range(2000)]


def test_a_combiner_may_not_change_its_key(evaluate):
    def shout(key, numbers):
        yield key.upper(), sum(numbers)

    with pytest.raises(kr.KubereduceError, match="combiner"):
        evaluate([(0, 0)], lambda data: data.map_reduce(lambda *_: [("a", 1)] * 50, total, combiner=shout))


def test_a_combiner_may_yield_any_number_of_pairs(evaluate):
    def two_largest_odd(key, numbers):
        return [(key, number) for number in sorted(number for number in numbers if number % 2)[-2:]]

    pairs = evaluate([(n % 4, n) for n in range(20)], lambda data: data.map_reduce(None, *[two_largest_odd] * 2))
    assert sorted(pairs) == [(1, 13), (1, 17), (3, 15), (3, 19)]


@pytest.mark.parametrize("role", ["reducer", "combiner"])
def test_a_second_pass_over_values_raises(evaluate, role):
    def mean(key, numbers):
        yield key, sum(numbers) / max(1, len(list(numbers)))

    functions = (mean, None) if role == "reducer" else (total, mean)
    with pytest.raises(kr.KubereduceError, match=r"once|second|twice"):
        evaluate([(0, 0)], lambda data: data.map_reduce(lambda *_: [("a", 1)] * 50, *functions))


def test_yielding_the_stream_of_values_is_refused():
    with pytest.raises(kr.ProgramError, match=r"list\(values\)"):
        jobs.evaluate(LETTERS, lambda data: data.map_reduce(None, lambda key, values: [(key, values)]))


def test_a_reducer_may_peek_at_values_or_leave_them_unread(evaluate):
    def first_and_rest(key, letters):
        first = next(letters)
        yield key, (first, "".join(letters) if key == 1 else None)

    pairs = evaluate(LETTERS, lambda data: data.map_reduce(None, first_and_rest))
    assert dict(pairs) == {0: ("a", None), 1: ("b", BY_KEY[1][1:]), 2: ("c", None)}


def test_values_sort_as_numbers_and_not_as_text(evaluate):
    pairs = evaluate(
        [("k", n) for n in (10, 2, -1, 100, 9)], lambda data: data.map_reduce(None, None, sort_values=True)
    )
    assert [number for _, number in pairs] == [-1, 2, 9, 10, 100]


def test_a_secondary_sort_is_stable(evaluate):
    words = [("k", word) for word in ["ccc", "zz", "b", "aa", "a", "yy"]]
    pairs = evaluate(words, lambda data: data.map_reduce(None, concatenate, sort_values=len))
    assert pairs == [("k", "b" + "a" + "zz" + "aa" + "yy" + "ccc")]


def test_a_secondary_sort_orders_what_a_combiner_made(evaluate):
    def distinct(key, letters):
        return [(key, letter) for letter in dict.fromkeys(letters)]

    pairs = [("k", letter) for letter in "cbcabacc"]
    answer = evaluate(pairs, lambda data: data.map_reduce(None, distinct, combiner=distinct, sort_values=True))
    assert answer == [("k", "a"), ("k", "b"), ("k", "c")]


NUMBERS = [("k", number) for number in (2, 3, 7, 12, 20, 31)]


def mean_of_means(key, numbers):
    numbers = list(numbers)
    yield key, sum(numbers) / len(numbers)


BROKEN = {
    "reduce": (lambda data: data.reduce(operator.sub), "not associative"),
    "fold": (lambda data: data.fold(0, lambda count, _: count + 1), "use aggregate"),
    "aggregate": (lambda data: data.aggregate(0.0, add, operator.mul), "gives 6.0 where the sequential answer is 5.0"),
    "reduce_by_key": (lambda data: data.reduce_by_key(operator.sub).count(), "not associative"),
    "fold_by_key": (lambda data: data.fold_by_key(0, operator.sub).count(), "not associative"),
    "aggregate_by_key": (lambda data: data.aggregate_by_key(1, add, add).count(), "not neutral"),
    "combiner": (lambda data: data.map_reduce(None, mean_of_means, mean_of_means).count(), "changes the answer"),
}


@pytest.mark.parametrize("laws", ["warn", "full"])
@pytest.mark.parametrize(("pipeline", "message"), BROKEN.values(), ids=BROKEN)
def test_a_broken_law_may_be_only_a_warning(pipeline, message, laws):
    warnings = jobs.run_on(NUMBERS, lambda job, data: pipeline(data), laws=laws).warnings
    assert any(message in warning for warning in warnings), warnings


@pytest.mark.parametrize("pairs_a_task", [1, 2, 6])
@pytest.mark.parametrize("pipeline", [pipeline for pipeline, _ in BROKEN.values()], ids=BROKEN)
def test_a_broken_law_fails_the_job_however_it_is_split(pipeline, pairs_a_task):
    with pytest.raises(kr.ProgramError, match="where the sequential answer is"):
        jobs.evaluate(NUMBERS, pipeline, split_size=pairs_a_task * jobs.LINE_BYTES)


def test_a_broken_law_commits_nothing_and_is_not_retried(tmp_path):
    def main(job):
        job.pairs(NUMBERS).map_reduce(None, mean_of_means, mean_of_means).write()

    seen = []
    with pytest.raises(kr.ProgramError, match=r"on 2, 3 and 7, combining \[2\] and \[3, 7\] apart"):
        kr.run(main, output=tmp_path / "out", workers=1, laws="sample", watch_history=seen.append)
    assert not list(tmp_path.glob("out/*"))
    assert sum(len(stage.attempts) for stage in seen[-1].stages) == 1


def test_a_fault_that_every_task_finds_is_one_warning():
    pairs = [("k", number**2) for number in range(20)]
    done = jobs.run_on(pairs, lambda _, data: data.reduce(operator.sub), laws="warn", split_size=5 * jobs.LINE_BYTES)
    assert len(done.warnings) == 1


def test_the_laws_can_be_turned_off_but_not_misspelled():
    assert jobs.run_on(NUMBERS, lambda job, data: data.reduce(operator.sub), laws="off").warnings == []
    with pytest.raises(kr.UsageError, match="'warn'"):
        jobs.evaluate(NUMBERS, lambda data: data.reduce(add), laws="Warn")


HIDDEN_AT_FIRST = {
    "in the last task": ([("k", 5)] * 60 + NUMBERS, {"split_size": 11 * jobs.LINE_BYTES}),
    "at the end of a task": ([("k", 5)] * 60 + NUMBERS, {}),
    "under a smaller key": ([("flat", 5)] * 60 + NUMBERS, {}),
    "among many keys": ([(key, number) for number in (1, 2, 6) for key in range(400)], {}),
    "between tasks": ([(key, number) for number in (1, 2, 6) for key in range(9)], {"split_size": 9 * jobs.LINE_BYTES}),
}


@pytest.mark.parametrize(("pairs", "settings"), HIDDEN_AT_FIRST.values(), ids=HIDDEN_AT_FIRST)
def test_a_broken_law_is_found_beyond_the_first_values(pairs, settings):
    with pytest.raises(kr.ProgramError, match="not associative"):
        jobs.evaluate(pairs, lambda data: data.reduce_by_key(lambda a, b: (a + b) / 2), **settings)


def test_a_job_calls_a_reducer_that_is_not_its_combiner_once_a_key(evaluate, tmp_path):
    def record(key, numbers):
        with open(tmp_path / "database", "a") as database:
            print(key, sum(numbers), file=database)

    evaluate(NUMBERS, lambda data: data.map_reduce(None, record, combiner=total))
    assert (tmp_path / "database").read_text() == "k 75\n"


def test_only_a_full_check_calls_the_reducer_to_judge_the_combiner():
    def counted(job, data):
        return data.map_reduce(None, lambda key, numbers: [(key, len(list(numbers)))], combiner=total).count()

    assert "changes the answer" in jobs.run_on(NUMBERS, counted, laws="full").warnings[0]


def test_checking_the_laws_disturbs_neither_random_streams_nor_broadcasts(settings):
    def drawn(job, data):
        random.seed(1)
        np.random.seed(1)
        own, calls = np.random.default_rng(1), job.broadcast([])

        def noisy(left, right):
            calls.value.append(1)
            return left + right + random.random() + np.random.rand() + own.random() + len(calls.value)

        return data.reduce_by_key(noisy).collect()

    assert jobs.run_on(NUMBERS, drawn, **settings).result == jobs.run_on(NUMBERS, drawn, laws="off", **settings).result


def test_checking_the_laws_touches_neither_counters_nor_output(capfd):
    def noisy_add(left, right):
        kr.count("calls")
        print("adding")
        return left + right

    done = jobs.run_on(NUMBERS, lambda job, data: data.reduce(noisy_add))
    assert (done.result, done.counters, done.warnings) == (75, {"calls": 5}, [])
    assert Counter(capfd.readouterr().err.split())["adding"] == 5


def test_checking_the_laws_does_not_disturb_an_operation_that_keeps_state():
    calls = []

    def numbered(left, right):
        calls.append(1)
        return len(calls)

    assert jobs.evaluate(NUMBERS, lambda data: data.reduce(numbered)) == 5
