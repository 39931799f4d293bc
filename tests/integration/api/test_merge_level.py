"""A merge level changes how a shuffle is stored, and nothing that a program or a reader of its output can see."""

import random

import pytest

import kubereduce as kr
from kubereduce.launch.local.runner import Tuning
from tests.support import jobs
from tests.support.cli import kubereduce

PARTITIONS = 7
_chance = random.Random(0)
KEYS = {
    "spread": [_chance.randrange(60) for _ in range(240)],
    "sorted": list(range(240)),
    "one hot key": [5 if _chance.random() < 0.8 else _chance.randrange(10) for _ in range(240)],
    "long and mixed": [_chance.choice(["x" * 300, "y", ""]) + str(_chance.randrange(9)) for _ in range(240)],
    "none": [],
}
LEVELS = {
    "pays": Tuning(**jobs.PAYING_MERGES | {"merge_task_bytes": 8000}, inline_bytes=0),
    "needed": Tuning(**jobs.NEEDED_MERGES | {"wide_sections": 3}, buffer_bytes=400),
}


@pytest.fixture(autouse=True)
def as_if_in_a_bucket(monkeypatch):
    monkeypatch.setattr("kubereduce.io.storage.scratch.Scratch.is_remote", True)


def run(pairs, pipeline, tuning, split=40):
    return jobs.run_on(pairs, pipeline, split_size=split * jobs.LINE_BYTES, partitions=PARTITIONS, tuning=tuning)


def merges(done):
    return [stage for stage in done.history.stages if stage.name == "merge"]


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("keys", KEYS)
def test_shuffles_joins_and_sorts_give_the_same_pairs_in_the_same_order(keys, level):
    pairs = [(key, number) for number, key in enumerate(KEYS[keys])]

    def pipeline(job, data):
        few = data.map(lambda key, number: [(key, -number)] * (number % 40 == 0))
        grouped = data.map_reduce(None, lambda key, values: [(key, list(values))])
        results = grouped, data.join(few, "outer"), data.sort_by_key(), data.sort_by_key(reverse=True)
        return [each.collect() for each in results]

    plain, merged = run(pairs, pipeline, Tuning()), run(pairs, pipeline, LEVELS[level])
    assert merged.result == plain.result
    assert merged.result[2] == sorted(pairs, key=lambda pair: pair[0])
    assert not merges(plain)
    assert len(merges(merged)) == 5 or not pairs


def test_a_merge_level_is_named_and_belongs_to_the_round_of_its_reducers():
    def pipeline(job, data):
        return data.reduce_by_key(max).sort_by_key().count()

    stages = run(list(zip(KEYS["spread"], range(240), strict=True)), pipeline, LEVELS["needed"]).history.stages
    assert [(stage.name, stage.round) for stage in stages] == [
        ("shuffle", 1),
        ("merge", 1),
        ("sort", 1),
        ("merge", 2),
        ("count", 2),
    ]
    assert stages[3].steps[0].startswith("merge for sort_by_key")
    assert stages[1].tasks > 1 and not stages[1].partition_bytes


@pytest.mark.parametrize("partitions, is_named", [(2, False), (64, True)])
def test_explain_names_a_merge_level_where_there_may_be_one(tmp_path, partitions, is_named):
    (tmp_path / "in.txt").write_text("abc\n" * 60)
    done = kubereduce(
        "explain", "wordcount", "--input", tmp_path / "in.txt", "--split-size=4", f"--partitions={partitions}"
    )
    assert "stage 2" in done.stdout
    assert ("\n  merge " in done.stdout) == is_named


def test_a_cached_side_is_merged_once_however_often_it_is_joined():
    def pipeline(job, data):
        cached = data.cache()
        return [cached.join(job.pairs([(1, round)]), "outer").count() for round in range(3)]

    done = run([(key, 0) for key in range(240)], pipeline, LEVELS["needed"])
    assert done.result == [240] * 3
    assert len(merges(done)) == 1 + 3


def test_a_sort_keeps_its_number_of_parts_when_one_task_has_all_the_pairs(tmp_path):
    def main(job):
        tasks = job.pairs((number, None) for number in range(4))
        tasks.map(lambda task, _: [(key, None) for key in range(100) if task == 2]).sort_by_key().write()

    kr.run(main, output=str(tmp_path / "out"), workers=0, split_size=1, partitions=PARTITIONS, tuning=LEVELS["needed"])
    assert len(list((tmp_path / "out").glob("part-*"))) == PARTITIONS
