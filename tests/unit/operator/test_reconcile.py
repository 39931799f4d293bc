"""Whole jobs through the real reconciler, with faults at every call and in every watch."""

import asyncio
import random
from collections import deque
from itertools import pairwise

import pytest

from kubereduce.kube import EVENT, JOB, POD, SCHEDULE, ApiError
from tests.support.simulated_cluster import Simulation
from tests.support.situations import NOW, SPEC

ERRORS = {
    "409": (ApiError(409, "Conflict", "try again"), False),
    "429": (ApiError(429, "TooManyRequests", "slow down"), False),
    "500 before the effect": (ApiError(500, "InternalError", "etcd"), False),
    "504 after the effect": (ApiError(504, "Timeout", "no answer"), True),
}
SMALL = {"map": {"parallelism": 2}, "reduce": {"parallelism": 1}}
ITS_PODS = ["coordinator-1", "map-1", "map-2", "reduce-3"]


def created(simulation):
    return [name.split("-", 2)[2] for _, name in simulation.made("create", POD)]


def one_job(**options):
    simulation = Simulation(**options)
    simulation.apply(**SMALL)
    return simulation


def test_a_job_takes_few_calls_and_its_outcome_is_written_before_its_pods_go():
    simulation = one_job(map_tasks=40)
    simulation.run()
    assert (simulation.phases(), created(simulation)) == (["Succeeded"], ITS_PODS)
    verbs = [verb for _, verb, kind, _ in simulation.api.calls if kind != EVENT]
    assert verbs[-5:] == ["status", *["delete"] * 4]
    assert "get" not in verbs
    *live, _ = (time for time, _ in simulation.made("status", JOB))
    assert min(later - earlier for earlier, later in pairwise(live)) >= 1
    assert [event["reason"] for event in simulation.api.all(EVENT)] == ["Started", "Succeeded"]


@pytest.mark.parametrize(("path", "message"), [("s3://b/out", "wrote s3://b/out"), ("s3://b/1/_stdout", "finished")])
def test_the_last_message_names_only_an_output_that_was_asked_for(path, message):
    simulation = Simulation()
    simulation.apply(output={"path": path})
    simulation.run()
    assert [job["status"]["message"] for job in simulation.api.all(JOB)] == [message]


@pytest.mark.parametrize(("latency", "pause"), [(0.4, 6), (2, 10)])
def test_a_slow_api_server_is_sent_less_progress(latency, pause):
    simulation = one_job(map_tasks=400)
    write_status = simulation.api.write_status

    async def slowly(*arguments):
        simulation.api.now += latency
        return await write_status(*arguments)

    simulation.api.write_status = slowly
    simulation.run()
    _first, *live, _last = (time for time, _ in simulation.made("status", JOB))
    assert simulation.phases() == ["Succeeded"]
    assert min(later - earlier for earlier, later in pairwise(live)) == pytest.approx(pause, abs=0.6)


@pytest.mark.parametrize("fault", ERRORS.values(), ids=ERRORS)
def test_an_error_at_any_call_changes_nothing(fault):
    clean = one_job()
    clean.run()
    for failing in range(len(clean.api.calls) + 1):
        simulation = one_job()
        simulation.api.fault = {failing: fault}.get
        simulation.run()
        assert simulation.phases() == ["Succeeded"]
        assert sorted(name.split("-")[0] for name in created(simulation)) == ["coordinator", "map", "map", "reduce"]


def watch_overlap(api, verb):
    """For each call on a pod, how many were under way with it."""
    call, under_way, overlaps = getattr(api, verb), [], []

    async def slowly(*arguments, **options):
        if POD in (arguments[0], arguments[0][0]):
            under_way.append(None)
            overlaps.append(len(under_way))
            await asyncio.sleep(0)
            under_way.pop()
        return await call(*arguments, **options)

    setattr(api, verb, slowly)
    return overlaps


def test_two_hundred_pods_come_and_go_sixteen_at_a_time():
    simulation = Simulation(map_tasks=400, reduce_tasks=0)
    simulation.apply(map={"parallelism": 200})
    creations, deletions = (watch_overlap(simulation.api, verb) for verb in ("create", "delete"))
    simulation.run()
    assert len(set(created(simulation))) == len(creations) == 201
    assert max(creations) == max(deletions) == 16
    assert creations.count(1) <= 22 and deletions.count(1) <= 14, "the calls that waited for one another"


def test_a_full_quota_is_asked_for_one_pod_at_a_time():
    simulation = Simulation(map_tasks=200, reduce_tasks=0)
    simulation.api.pod_quota = 4
    simulation.apply(map={"parallelism": 200})
    creations = watch_overlap(simulation.api, "create")
    simulation.run()
    assert simulation.phases() == ["Succeeded"] and max(creations[6:]) == 1


def test_a_restart_at_any_moment_duplicates_no_pod():
    for ticks in range(1, 16):
        simulation = one_job()
        simulation.run(until=lambda simulation=simulation, ticks=ticks: simulation.api.now >= NOW + ticks / 2)
        simulation.restart_operator()
        simulation.run()
        assert (simulation.phases(), created(simulation)) == (["Succeeded"], ITS_PODS)


def test_a_stale_watch_duplicates_no_pod():
    simulation = one_job(map_tasks=40)
    simulation.watch_lag = 7
    simulation.run()
    assert (simulation.phases(), created(simulation)) == (["Succeeded"], ITS_PODS)


def test_a_job_finishes_even_if_the_watches_say_nothing():
    simulation = one_job()
    simulation.loses_event = lambda: True
    simulation.run(until=lambda: simulation.api.all(POD))
    simulation.api.remove(POD, simulation.api.all(POD)[0]["metadata"]["name"])
    simulation.run(seconds=1800)
    assert simulation.phases() == ["Succeeded"]


def test_a_deleted_job_whose_pods_are_seen_to_go_first_gets_no_new_coordinator():
    simulation = one_job(map_tasks=1000)
    simulation.run(until=lambda: len(created(simulation)) == 4)
    simulation.run(until=lambda: simulation.api.now > NOW + 5)
    simulation.api.remove(JOB, "job")
    simulation.api.changes = deque(each for each in simulation.api.changes if each[1] != JOB)
    simulation.run(until=lambda: simulation.api.now > NOW + 30)
    assert (created(simulation), simulation.api.all(POD)) == (ITS_PODS, [])


@pytest.mark.parametrize(("quota", "jobs"), [(2, 1), (2, 2), (2, 6), (3, 5), (10, 30)])
def test_jobs_that_could_fill_a_quota_with_coordinators_all_finish(quota, jobs):
    simulation = Simulation()
    simulation.api.pod_quota = quota
    for number in range(jobs):
        simulation.apply(f"job{number:02}", maxAttempts=1, pendingTimeoutSeconds=1)
    simulation.run()
    assert simulation.phases() == ["Succeeded"] * jobs
    assert sum(name.startswith("coordinator") for name in created(simulation)) <= 3 * jobs


@pytest.mark.parametrize(("latency", "spacing"), [(0.001, 0), (0.4, 6), (30, 10)])
def test_the_line_for_room_moves_as_fast_as_the_api_server_allows(latency, spacing):
    simulation = Simulation(map_tasks=1)
    simulation.api.pod_quota = 10
    pace = simulation.reconcilers[JOB].pace
    for _ in range(100):
        pace.note_write(latency)
    pace.note_write = lambda seconds: None
    for number in range(30):
        simulation.apply(f"job{number:02}")
    simulation.run()
    starts = [time for time, name in simulation.made("create", POD) if "coordinator" in name]
    assert simulation.phases() == ["Succeeded"] * 30
    assert (starts[-1] - starts[-11]) / 10 == pytest.approx(spacing, abs=1.5)


@pytest.mark.parametrize("seed", range(25))
def test_every_job_finishes_under_random_faults_and_is_never_reopened(seed):
    chance = random.Random(seed)
    simulation = Simulation(map_tasks=20)
    api, finished = simulation.api, set()
    api.pod_quota, simulation.watch_lag = chance.choice([2, 4, 99]), chance.choice([0, 1, 3])
    api.fault = lambda _: chance.choice(list(ERRORS.values())) if chance.random() < 0.15 else None
    simulation.loses_event = lambda: chance.random() < 0.03
    for name in "abc":
        simulation.apply(name, maxAttempts=1, **SMALL)

    def meddle():
        if chance.random() < 0.04 and api.all(POD):
            api.remove(POD, chance.choice(api.all(POD))["metadata"]["name"])
        if chance.random() < 0.02:
            simulation.restart_operator()
        now_finished = {name for name, phase in zip("abc", simulation.phases(), strict=True) if phase == "Succeeded"}
        assert finished <= now_finished
        assert not any(time == api.now and name[0] in finished for time, name in simulation.made("create", POD))
        finished.update(now_finished)

    simulation.run(each_tick=meddle, seconds=3600)
    assert simulation.phases() == ["Succeeded"] * 3


@pytest.mark.parametrize("seed", range(5))
def test_a_schedule_starts_each_run_once_under_faults(seed):
    chance = random.Random(seed)
    simulation = Simulation()
    simulation.watch_lag = 2
    simulation.api.fault = lambda _: chance.choice(list(ERRORS.values())) if chance.random() < 0.25 else None
    spec = {"schedule": "* * * * *", "successfulJobsHistoryLimit": 1, "jobTemplate": {"spec": SPEC}}
    simulation.api.save(SCHEDULE, {"metadata": {"name": "often"}, "spec": spec})
    simulation.run(until=lambda: simulation.api.now >= NOW + 239)
    assert [name for _, name in simulation.made("create", JOB)] == [f"often-{NOW // 60 + run}" for run in (1, 2, 3)]
    assert simulation.phases() == ["Succeeded"]
