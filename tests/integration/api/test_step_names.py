"""Progress names the steps whose tasks it counts."""

import re
from operator import add

import pytest

import kubereduce as kr


def left(key, value):
    yield key, value


def right(key, value):
    yield key, 1 / value


def joined(job, divisor):
    sides = [job.pairs([(1, divisor)]).map(side).reduce_by_key(add) for side in (left, right)]
    return sides[0].join(sides[1], how="outer").collect()


def test_stages_that_run_side_by_side_are_both_named():
    seen = []
    kr.run(lambda job: joined(job, 1), workers=1, watch=seen.append)
    assert re.findall(r"(\w+) \(", next(each.map.step for each in seen if each.map.total == 2)) == ["left", "right"]


def test_the_action_after_a_caught_failure_counts_only_its_own_tasks():
    def main(job):
        with pytest.raises(kr.JobFailed):
            joined(job, 0)
        return job.pairs([(1, 1)]).count()

    seen = []
    assert kr.run(main, workers=0, watch=seen.append).result == 1
    assert (seen[-1].map.done, seen[-1].map.total, seen[-1].map.failed) == (1, 1, 0)


def test_streaming_steps_are_named_by_their_commands(tmp_path):
    (tmp_path / "in.txt").write_text("a\n")
    program = kr.Streaming("cat |\n  cat", reducer=f"uniq # {'x' * 99}", combiner="uniq")
    maps, reduces = kr.run(program, input=str(tmp_path / "in.txt"), workers=0).history.stages
    assert maps.steps == ["mapper `cat | cat`", "combiner `uniq`"]
    assert reduces.steps[-1] == f"reducer `uniq # {'x' * 23}...`"
