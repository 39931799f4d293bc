"""Jobs that move more than a worker may hold finish, with its limit enforced and no second attempt."""

import operator

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import kubereduce as kr
from kubereduce.base.sizes import MIB
from tests.support.files import batches

KEYS, FLOATS = 4000, 20_000
SMALL, LARGE = 3000, 320


def within_the_limit(main, **options):
    return kr.run(main, workers=1, memory="300Mi", max_attempts=1, **options)


def test_accumulators_that_are_large_from_their_zero_spill():
    def tally(counts, number):
        counts[number] += 1
        return counts

    def main(job):
        numbers = job.pairs((number % KEYS, number) for number in range(2 * KEYS))
        counts = numbers.aggregate_by_key(np.zeros(FLOATS), tally, operator.add)
        return counts.map(lambda key, array: [(key, np.flatnonzero(array).tolist())]).collect()

    assert sorted(within_the_limit(main).result) == [(key, [key, key + KEYS]) for key in range(KEYS)]


def split_words(path, line):
    for word in line.split():
        yield word, 1


def test_a_mapper_in_columns_lets_go_of_each_batch(tmp_path):
    (path := tmp_path / "words.txt").write_text("ab cd ef gh ij kl\n" * 2_000_000)
    counts = within_the_limit(
        lambda job: job.read().map(split_words).reduce_by_key(operator.add).collect(), input=path, split_size="1Gi"
    )
    assert dict(counts.result) == dict.fromkeys(["ab", "cd", "ef", "gh", "ij", "kl"], 2_000_000)


def swelling(number):
    return number if number < SMALL else f"{number:0{MIB}}"


def in_a_mapper(job):
    return job.pairs([(0, 0)]).map(lambda *_: ((number, swelling(number)) for number in range(SMALL + LARGE)))


def in_a_reducer(job):
    return job.pairs(enumerate(range(SMALL + LARGE))).map_reduce(None, lambda key, _: [(key, [swelling(key)])])


def in_pairs(job):
    return job.pairs((number, swelling(number - 300_000)) for number in range(300_000 + SMALL + LARGE))


@pytest.mark.parametrize(("source", "count"), [(in_a_reducer, SMALL + LARGE), (in_pairs, 300_000 + SMALL + LARGE)])
def test_small_values_followed_by_large_ones(source, count):
    assert within_the_limit(lambda job: source(job).cache().count(), split_size="1Gi").result == count


def test_small_values_followed_by_large_ones_are_written(tmp_path):
    within_the_limit(lambda job: in_a_mapper(job).write(), output=tmp_path / "out", output_format="jsonl.zst")
    assert kr.run(lambda job: job.read(format="pairs").count(), tmp_path / "out", workers=0).result == SMALL + LARGE


@pytest.mark.parametrize("select", [None, ["text"]])
def test_small_rows_followed_by_large_ones_are_read_a_few_at_a_time(tmp_path, select):
    texts = ["small"] * SMALL + [swelling(SMALL)] * 100 + ["small"] * SMALL
    pq.write_table(pa.table({"id": range(len(texts)), "text": texts}), tmp_path / "a.parquet", use_dictionary=False)
    counts = [sum(len(row["text"]) // MIB for row in b.values) for b in batches(tmp_path / "a.parquet", select=select)]
    assert sum(counts) == 100
    assert max(counts) <= 32
