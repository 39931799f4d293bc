"""Jobs that follow one another on one reuse folder, each under faults, with damage to the folder between them."""

import json
from random import Random

import pytest

from tests.simulation import programs
from tests.simulation.faults import Fault
from tests.simulation.verdict import run_and_judge

SEEDS = range(10)


def damaged(kept, random):
    harmed = random.sample(sorted(kept), len(kept) // 8)
    return {url: data[::-1] if url in harmed else data for url, data in kept.items() if url not in harmed[::2]}


@pytest.mark.parametrize(
    "program", [programs.one_round, programs.three_rounds, programs.join_and_sort, programs.tolerant]
)
def test_each_job_has_the_answer_whatever_became_of_those_before(program):
    kept, reused, struck = {}, 0, []
    for seed in SEEDS:
        world = run_and_judge(seed, program, kept=kept)
        kept = [world.kept, damaged(world.kept, Random(seed)), world.kept, {}][seed % 4]
        history = json.loads(world.store.objects.get(f"{world.folder}/history.json", "{}"))
        reused += sum(stage["reused"] for stage in history.get("stages", ()))
        struck += world.faults.struck
    assert reused > len(SEEDS) // 2 and len(set(struck)) > 3


@pytest.mark.parametrize("program", [programs.three_rounds, programs.stamps])
def test_a_coordinator_crashes_throughout_a_job_that_finds_half_of_its_results(monkeypatch, program):
    monkeypatch.setattr("tests.simulation.world.CUTS", [0.5])
    half = dict(list(run_and_judge(0, program, [], {}).kept.items())[::2])
    for kept in ({}, half):
        steps = run_and_judge(0, program, [], kept).faults.passed["request"]
        for step in range(0, steps, steps // 5):
            fault = Fault("request", step, "coordinator crashes")
            assert run_and_judge(0, program, [fault], kept).faults.struck == [fault.kind]
