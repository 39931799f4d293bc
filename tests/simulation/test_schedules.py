"""The real coordinator and reconciler under seeded faults. `verdict.py` says what must hold after each schedule."""

import pytest

from tests.simulation import faults, programs
from tests.simulation.faults import Fault
from tests.simulation.verdict import run_and_judge

SEEDS = range(300)


def test_seeded_schedules():
    struck = set()
    for seed in SEEDS:
        struck.update(run_and_judge(seed).faults.struck)
    assert struck == {kind for _, kinds in faults.MOMENTS.values() for kind in kinds}


@pytest.mark.parametrize(
    "moment, kind",
    [
        ("request", "coordinator crashes"),
        ("turn", "coordinator crashes"),
        ("late request", "coordinator crashes"),
        ("late request", "coordinator freezes"),
        ("API call", "operator restarts"),
    ],
)
def test_a_fault_at_every_step(moment, kind):
    steps = run_and_judge(0, programs.stamps, []).faults.passed[moment]
    assert steps > 10
    for step in range(steps):
        assert run_and_judge(0, programs.stamps, [Fault(moment, step, kind)]).faults.struck == [kind]


def test_a_seed_gives_the_same_run_again():
    for seed in SEEDS[:10]:
        first, second = run_and_judge(seed), run_and_judge(seed)
        assert (first.log, first.cluster.status) == (second.log, second.cluster.status)
