import re

import pytest

import kubereduce as kr
from kubereduce.base.progress import AttemptRecord, KeyCounts, Mode, Spot
from kubereduce.report import render
from kubereduce.report.advice import advise
from tests.support.histories import history, stage

MIB = 1 << 20
MANY = {"pairs_in": 90_000, "pairs_out": 100}
PRINTS = Mode(0, 90_000, "job.py:14: a call to print")

ADVISED = {
    "The key 'the' is 33% of the pairs": history(stage("reduce", hot_keys=[("'a'", 9), ("'the'", 30_000)], **MANY)),
    "shuffles 90,000 pairs to produce 100. If": history(stage("map"), stage("reduce", **MANY)),
    "one of 4 partitions holds 90%": history(stage(partition_bytes=[MIB, 27 * MIB, MIB, MIB])),
    "spilled to disk 3 times. More --memory": history(stage(attempts=[AttemptRecord(0, "w", 0, 1, "won", spills=3)])),
    "is a single task of 1 min 0 s": history(stage(durations=[60])),
    "map task 2 took 30 s on map-0, where the median is 1.0 s": history(stage(durations=[1, 1, 30, 1])),
    "1 attempt failed, at a cost of 2.0 s": history(stage(attempts=[AttemptRecord(0, "w", 0, 2, "failed")])),
    "The first task started after 40 s": history(stage(started=40)),
    "2,000 tasks did so little": history(stage(durations=[0.002] * 2000)),
    "or fewer rounds": history(*(stage(durations=[0.002] * 4, round=number) for number in range(500))),
    "The job failed. Start with the error": history(phase="Failed"),
    "map in round 1 stopped after 3 of 4 tasks": history(stage(done=3), phase="Failed"),
    "No task ran for 1 min 0 s": history(stage(), stage(started=62)),
    "The key 7 is 60% of the pairs that reach reduce in round 1": history(
        stage("reduce", keys={"left": KeyCounts(19_000, {"7": 11_999}), "right": KeyCounts(1000, {"7": 1})})
    ),
    "parse did not run in columns, which is usually several times faster. What prevented it: job.py:14": history(
        stage(modes={"split": Mode(900_000), "parse": PRINTS})
    ),
    "later did not run in columns": history(
        stage(durations=[3] * 4, modes={"parse": PRINTS, "later": Mode(reason="a with")}, spots=[Spot("later", "", 9)])
    ),
    "total as combiner ran only 25.0% of its records in columns": history(
        stage(modes={"total as combiner": Mode(30_000, 90_000, "a NaN"), "b": PRINTS}, spots=[Spot("total", "", 3)])
    ),
    "Only 25% of the input": history(stage(), ruled_bytes=400, local_bytes=100),
}
LEFT_ALONE = {
    "nothing has run": history(),
    "it combines already": history(stage("map", combined=True), stage("reduce", **MANY)),
    "a combiner would not shrink it": history(stage("map"), stage("reduce", pairs_in=90_000, pairs_out=80_000)),
    "its output is not all there yet": history(stage("map"), stage("reduce", ended=None, **MANY)),
    "the hot key is of a tiny job": history(stage("reduce", hot_keys=[("'the'", 9)], pairs_in=10, pairs_out=2)),
    "the hot key was combined": history(stage(keys={"yielded": KeyCounts(90_000, {"'the'": 80_000})})),
    "its many tasks are long": history(stage(durations=[2] * 2000)),
    "it was taken from the journal": history(stage(attempts=[], done=4), stage()),
    "the skew is of a few bytes": history(stage(partition_bytes=[1, 900, 1, 1])),
    "few records are odd": history(stage(modes={"parse": Mode(9_000_000, 90_000, "a NaN")})),
    "few records are interpreted": history(stage(modes={"parse": Mode(0, 900, PRINTS.reason)})),
    "the interpreted step is not the slow one": history(stage(modes={"parse": PRINTS}, spots=[Spot("other", "", 3)])),
    "the interpreted stage is not the slow one": history(stage(modes={"parse": PRINTS}), stage(durations=[2] * 4)),
    "the straggler costs a second": history(stage(durations=[0.1, 0.1, 1, 0.1])),
}


@pytest.mark.parametrize("expected", ADVISED)
def test_each_trouble_gets_its_advice_and_no_other(expected):
    (advice,) = advise(ADVISED[expected])
    assert expected in advice


@pytest.mark.parametrize("situation", LEFT_ALONE)
def test_a_healthy_job_gets_no_advice(situation):
    assert advise(LEFT_ALONE[situation]) == []
    assert "Nothing stands out." in render(LEFT_ALONE[situation])


def test_a_loop_is_advised_once_about_its_slowest_round():
    rounds = [stage(durations=[seconds], round=number) for number, seconds in enumerate([10, 30, 20], 1)]
    (advice,) = advise(history(*rounds))
    assert "round 2" in advice


def test_a_huge_job_makes_a_small_page_that_still_shows_its_one_failure_and_its_one_big_partition():
    maps = stage(durations=[0.1] * 100_000, workers=20, partition_bytes=[1] * 77_777 + [MIB] + [1] * 20_000)
    maps.attempts[50_000].outcome = "failed"
    page = render(history(maps))
    assert len(page) < 2 * MIB
    assert "task 50000: 0.10 s, failed" in page
    assert "partition 77777: 1 MiB" in page


@pytest.mark.parametrize(("pairs", "listed"), [(4, False), (900, True)])
def test_keys_are_listed_only_if_one_stands_out(pairs, listed):
    assert ("Hottest keys" in render(history(stage("reduce", hot_keys=[("'a'", pairs)], **MANY)))) == listed


def test_each_step_says_how_it_ran():
    modes = {
        "a": Mode(5),
        "b": Mode(999_999, 1, "a NaN"),
        "c": Mode(reason=PRINTS.reason),
        "a as combiner": Mode(0, 5, "a list"),
    }
    page = render(history(stage(steps=["a", "b", "c", "small"], modes=modes | {"lifted as combiner": Mode(5)})))
    assert "|".join(re.findall("[^<>]+(?=<)", page[page.index("<div>a<") :])).startswith(
        "a|in columns|combined in the interpreter: a list|b|99.9% in columns, the rest in the interpreter: a NaN|"
        "c|in the interpreter: job.py:14: a call to print|small|lifted|combined in columns|"
    )


def test_an_old_history_does_not_pass_a_combiners_results_off_as_pairs():
    old = history(stage(combined=True), stage("reduce", hot_keys=[("'a'", 900)], **MANY))
    assert "Hottest keys" not in render(old)


@pytest.mark.parametrize(("ended", "outcome"), [(None, "running"), (3, "interrupted")])
def test_the_last_stage_of_a_job_that_was_ended_is_interrupted(ended, outcome):
    attempts = [AttemptRecord(0, "w", 0, 1, "won"), AttemptRecord(1, "w", 1, 3, outcome)]
    page = render(history(stage(attempts=attempts, ended=ended), phase="Failed"))
    assert '1 of 4 <span class="badge interrupted">' in page
    assert 'class="running"' not in page


def test_a_running_attempt_reaches_the_present():
    running = history(stage(attempts=[AttemptRecord(0, "w", 2, 0, "running")], ended=None), phase="Mapping")
    running.seconds = 8
    page = render(running)
    assert 'class="running" style="left:25.000%;width:75.000%"' in page
    assert "0 of 4" in page


@pytest.mark.parametrize("combines", [False, True])
def test_a_real_job_is_told_of_its_hot_key_until_it_combines(combines):
    def total(key, values):
        yield key, sum(sorted(values))  # A plain sum would be combined unasked.

    def main(job):
        pairs = job.pairs((n % 500 if n % 3 else "hot", 1) for n in range(30_000))
        pairs.map_reduce(None, total, total if combines else None).count()

    advice = " ".join(advise(kr.run(main, workers=0).history))
    assert ("The key 'hot' is 33% of the pairs" in advice) != combines
    assert ("shuffles 30,000 pairs to produce 501" in advice) != combines
