"""The real coordinator and reconciler under seeded faults. `verdict.py` says what must hold after each schedule."""

import pytest

from tests.simulation import faults, programs
from tests.simulation.coordinator_pod import CoordinatorPod
from tests.simulation.faults import Fault
from tests.simulation.verdict import run_and_judge
from tests.support.jobs import NEEDED_MERGES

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


@pytest.mark.parametrize("moment, kind", [("turn", "coordinator crashes"), ("task", "pod crashes")])
def test_faults_throughout_a_job_with_merge_levels(monkeypatch, moment, kind):
    monkeypatch.setattr("tests.simulation.world.MERGES", [NEEDED_MERGES | {"inline_bytes": 0}])
    calm = run_and_judge(0, programs.join_and_sort, [])
    assert calm.store.objects[f"{calm.folder}/history.json"].count(b'"name":"merge"') == 3
    for step in range(0, calm.faults.passed[moment], calm.faults.passed[moment] // 10):
        assert run_and_judge(0, programs.join_and_sort, [Fault(moment, step, kind)]).faults.struck == [kind]


def test_a_survey_of_frames_survives_faults():
    struck = [kind for seed in SEEDS[:30] for kind in run_and_judge(seed, programs.through_frames).faults.struck]
    assert "coordinator crashes" in struck


def test_records_are_set_aside_exactly_once_whatever_fails():
    struck = {kind for seed in SEEDS[:25] for kind in run_and_judge(seed, programs.tolerant).faults.struck}
    assert struck >= {"coordinator crashes", "pod crashes"}


def test_a_seed_gives_the_same_run_again():
    for seed in SEEDS[:10]:
        first, second = run_and_judge(seed), run_and_judge(seed)
        assert (first.log, first.cluster.status) == (second.log, second.cluster.status)


def test_a_stale_coordinator_that_publishes_while_its_replacement_tidies_up_leaves_no_part(monkeypatch):
    def die_after_publishing(pod, what, effect, request=CoordinatorPod.request):
        answer = request(pod, what, effect)
        if what.startswith("COPY") and pod.name.endswith("-1"):
            pod.exit(143)
        return answer

    monkeypatch.setattr(CoordinatorPod, "request", die_after_publishing)
    monkeypatch.setattr("tests.simulation.cluster.MILESTONES", ["after LIST .*_staging"])
    late = 0
    for seed in range(30):
        freeze = Fault("late request", 3 + seed % 2, "coordinator freezes")
        copies = [text for _, text in run_and_judge(seed, programs.moody, [freeze]).log if "COPY" in text]
        late += bool(copies) and "coordinator-1" in copies[-1] and "coordinator-2" in copies[0]
    assert late


@pytest.mark.parametrize("moment, kind", [("turn", "coordinator crashes"), ("task", "task is slow")])
def test_faults_throughout_a_job_whose_tasks_are_cut(monkeypatch, moment, kind):
    monkeypatch.setattr("tests.simulation.world.CUTS", [0.8])
    calm = run_and_judge(0, programs.three_rounds, [])
    assert sum(data.count(b"\xa4rest") for url, data in calm.store.writes if "/journal/" in url) > 5
    for step in range(0, calm.faults.passed[moment], calm.faults.passed[moment] // 6):
        assert run_and_judge(0, programs.three_rounds, [Fault(moment, step, kind)]).faults.struck == [kind]
