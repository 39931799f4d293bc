"""A round of too many tasks is refused before any of them is planned."""

import gzip
from functools import reduce

import pytest

import kubereduce as kr
from kubereduce.engine.planning import sizing
from kubereduce.io import formats
from kubereduce.io.storage import Storage


def doubled(data, times):
    return reduce(lambda each, _: each.union(each).map(lambda key, value: None), range(times), data)


def grouped(job):
    return job.read(split_size="1Gi").map_reduce(None, None, partitions=100_000)


ROUNDS = {
    "a read": (lambda job: job.read(split_size=1).count(), 1_200_000),
    "a take": (lambda job: job.read(split_size=1).take(1), 1_200_000),
    "a union of reads": (lambda job: job.read(split_size=2).union(job.read(split_size=2)).count(), 1_200_000),
    "a union that doubles": (lambda job: doubled(job.pairs([(1, 1)]), 40).count(), 2**40),
    "a union of shuffles": (lambda job: reduce(kr.Dataset.union, [grouped(job)] * 11).count(), 1_100_000),
}


@pytest.mark.parametrize(("main", "tasks"), ROUNDS.values(), ids=ROUNDS)
def test_it_is_refused_before_its_splits_are_built(main, tasks, tmp_path, monkeypatch):
    (tmp_path / "in.txt").write_text("a\n" * 600_000)
    monkeypatch.setattr(formats, "plan_splits", lambda *_: pytest.fail("the splits were built"))
    with pytest.raises(kr.UsageError, match=f"a round would have {tasks:,} tasks, and the limit is 1,000,000"):
        kr.run(main, tmp_path / "in.txt", workers=0)


def test_the_limit_itself_is_allowed_and_larger_splits_get_below_it(tmp_path, monkeypatch):
    monkeypatch.setattr(sizing, "MAX_TASKS", 10)
    (tmp_path / "in.txt").write_text("a\n" * 10)
    for main in (lambda job: job.read().count(), lambda job: job.pairs([(1, 1)] * 20).count() // 2):
        with pytest.raises(kr.UsageError, match="20 tasks"):
            kr.run(main, tmp_path / "in.txt", workers=0, split_size=1)
    assert kr.run(lambda job: job.read().count(), tmp_path / "in.txt", workers=0, split_size=2).result == 10


@pytest.mark.parametrize("split_size", [1, 7, 100, 10_000])
def test_a_file_that_cannot_be_cut_counts_as_one_task(tmp_path, split_size):
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(b"a\n" * 1000))
    (tmp_path / "b.txt").write_text("b\n" * 200)
    options = formats.read_options(None, {})
    files = formats.list_input(Storage(), [str(tmp_path)], options)
    splits = formats.plan_splits(Storage(), files, options, split_size, lambda url: None, None)
    assert len(splits) - formats.count_splits(files, options, split_size) in (0, 1)  # Its edge may add a cut.
