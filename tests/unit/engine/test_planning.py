"""Named recipes, and the stages that they become. Nothing runs."""

import itertools

import pytest

from kubereduce.base.errors import UsageError
from kubereduce.base.sizes import GIB, KIB, MIB
from kubereduce.capture.broadcast import Blob
from kubereduce.engine.planning import plan
from kubereduce.engine.planning.graph import Fusion, Reduce, Scan
from kubereduce.engine.planning.passes import MAX_STEPS, Facts, store_only_what_is_new
from kubereduce.engine.planning.planner import stages_for
from kubereduce.engine.protocol import tasks

CODE = Blob("code", b"", [])
ids = itertools.count()


def node(kind, label, parents, *fields):
    return kind(next(ids), tuple(parents), *fields, label=label)


def read(label="in", size=KIB, typing="one"):
    return node(plan.Input, label, [], size, lambda: pytest.fail("planning cut the files"), 3, typing)


def cached(label="kept", pairs=10):
    return node(plan.Cached, label, [], (), 2, pairs, {})


def mapped(parent, *labels, how="map"):
    for label in labels:
        parent = node(plan.Transform, label, [parent], how, CODE)
    return parent


def framed(parent, declared=None):
    return node(plan.MapBatches, "frames", [parent], CODE, declared, False)


def reduced(parent, partitions=0):
    return node(plan.Shuffle, "reduce", [parent], CODE, partitions)


def joined(left, right, keep_left=False, keep_right=False):
    return node(plan.Join, "join", [left, right], keep_left, keep_right)


def union(*sides):
    return node(plan.Union, "", sides)


def planned(root, **facts):
    return stages_for(root, "count", tasks.Count(), "", Facts(**facts))


def spelled(stages):
    """`origin step step > sink/partitions`. An origin is a label or the numbers of stages, and fused maps are a+b."""
    numbers = {stage.key: str(number) for number, stage in enumerate(stages)}

    def flow(each):
        origin = each.origin
        keys = getattr(origin, "stages", None) or [getattr(origin, "stage", None)]
        words = [origin.node.label if isinstance(origin, Scan) else "&".join(numbers[key] for key in keys)]
        words += [origin.node.label] if isinstance(origin, Reduce) else []
        fused = (step.operations if isinstance(step, Fusion) else [step] for step in each.steps)
        return " ".join([*words, *("+".join(operation.node.label for operation in step) for step in fused)])

    def sink(stage):
        return f"{stage.name}/{stage.sink.partitions}" if hasattr(stage.sink, "partitions") else stage.name

    return [f"{', '.join(map(flow, stage.flows))} > {sink(stage)}" for stage in stages]


TWICE = reduced(read())
RECIPES = {
    "neighbouring maps are fused": (
        mapped(mapped(mapped(read(), "a", "b"), "whole", how="map_partitions"), "c"),
        ["in a+b whole c > count"],
    ),
    "a shuffle ends a stage": (
        mapped(reduced(mapped(read(), "a")), "b"),
        ["in a > shuffle/1", "0 reduce b > count"],
    ),
    "partitions follow the input": (reduced(read(size=200 * MIB)), ["in > shuffle/16", "0 reduce > count"]),
    "a round may choose its own": (reduced(read(), 5), ["in > shuffle/5", "0 reduce > count"]),
    "a sort": (node(plan.Sort, "sort", [read(size=4 * MIB)], False), ["in > sort/2", "0 sort > count"]),
    "a union is one stage": (mapped(union(mapped(read("x"), "a"), read("y")), "b"), ["x a+b, y b > count"]),
    "a shuffle that is used twice runs once": (
        union(mapped(TWICE, "a"), TWICE),
        ["in > shuffle/1", "0 reduce a, 0 reduce > count"],
    ),
    "the sides of a join need nothing of each other": (
        joined(read("x"), read("y")),
        ["x > shuffle/1", "y > shuffle/1", "0&1 join > count"],
    ),
    "a small side is stored and weighed": (
        joined(read("large", GIB), mapped(read("small"), "a")),
        ["small a > cache", "0 > weigh", "large join > count"],
    ),
    "a cached small side is only weighed": (joined(cached(), read(size=GIB)), ["kept > weigh", "in join > count"]),
    "a side whose unmatched pairs are kept is shuffled": (
        joined(cached(), read(size=GIB), keep_left=True),
        ["kept > shuffle/32", "in > shuffle/32", "0&1 join > count"],
    ),
    "text has one schema": (framed(read()), ["in frames > count"]),
    "a declared schema saves the survey": (framed(mapped(read(), "a"), CODE), ["in a frames > count"]),
    "files are surveyed and read again": (
        framed(read(typing="by value")),
        ["in > schema", "0 > schema", "in frames > count"],
    ),
    "computed pairs are kept as they are surveyed": (
        framed(union(mapped(read(), "a"), cached())),
        ["kept > schema", "in a > schema", "0&1 > schema", "1 frames, kept frames > count"],
    ),
    "cache stores only what is new": (
        store_only_what_is_new(union(read("x"), read("y"), cached(), read("z")), "cache"),
        ["x, y > cache", "z > cache", "0, kept, 1 > count"],
    ),
}


@pytest.mark.parametrize(("root", "expected"), RECIPES.values(), ids=RECIPES)
def test_the_stages_of_a_recipe(root, expected):
    stages = planned(root)
    assert spelled(stages) == expected
    assert [stage.key for stage in stages] == [stage.key for stage in planned(root)]
    for number, stage in enumerate(stages):
        assert set(stage.needs) <= {earlier.key for earlier in stages[:number]}


def test_a_side_that_proves_too_large_is_shuffled_from_where_it_was_stored():
    small = mapped(read("small"), "a")
    root = joined(reduced(read("large", GIB)), small)
    first, second = planned(root), planned(root, too_large=frozenset([small.id]))
    assert spelled(second) == [
        "large > shuffle/32",
        "small a > cache",
        "0 reduce > shuffle/64",
        "1 > shuffle/64",
        "2&3 join > count",
    ]
    assert [stage.key for stage in first[:2]] == [stage.key for stage in second[:2]]


def test_a_long_chain_is_cut_and_loses_no_step():
    labels = list(map(str, range(2000)))
    stages = planned(mapped(read(), *labels))
    steps = [[each.node.label for each in stage.flows[0].operations] for stage in stages]
    assert max(map(len, steps)) == MAX_STEPS
    assert list(itertools.chain(*steps)) == labels


def test_the_users_partitions_apply_and_none_is_refused():
    assert spelled(planned(reduced(read()), partitions=7))[0] == "in > shuffle/7"
    with pytest.raises(UsageError, match="1 or more"):
        planned(reduced(read()), partitions=0)
