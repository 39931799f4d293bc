"""A report is user code's word, and the status made from it must be small, valid and true."""

import json

import msgspec
import pytest
from msgspec.structs import replace

from kubereduce.base.progress import Failure, Progress, Tally, Traffic
from kubereduce.spec import StorageSpec
from kubereduce.spec.status import Resolved, TaskCounts, UsageStatus
from kubereduce_operator.decide import decide
from kubereduce_operator.decide.model import Memory, Setback
from kubereduce_operator.pods import Obstacle
from tests.support.situations import NO_ROOM, NOW, pending, pod, report, running, tasks


def status_after(progress, *pods, demand=(), busy=(), **options):
    return decide(running(report(*demand, progress=progress, busy_pods=list(busy)), *pods, **options), Memory()).status


def stored_bytes(status):
    text = json.dumps(msgspec.to_builtins(status), separators=(",", ":"), ensure_ascii=False)
    return len(text.encode()) + 5 * sum(map(text.count, "<>&"))


@pytest.mark.parametrize("phase", ["Mapping", "Succeeded", "Failed"])
@pytest.mark.parametrize("letter", ["x", "<", "\0", "😀"])
def test_the_largest_report_makes_a_status_under_32_kb(phase, letter):
    text, huge = letter * 50_000, 10**40
    failure, tally = Failure(text, text, text, huge, text, text, text), Tally(*[huge] * 6, text)
    counters = {f"{number}{letter}": number for number in range(20_000)}
    progress = Progress(phase, huge, tally, tally, counters, [text] * 99, [failure] * 99, failure, "x" * 5990, huge, 1)
    longest = Resolved("i" * 2048, StorageSpec("e" * 2048, "s" * 253, "r" * 253, None, "p" * 2048))
    status = status_after(progress, status={"resolved": longest})
    assert stored_bytes(status) < 32 * 1024
    assert status.omitted == ["counters"]
    assert status.map.total == 2**63 - 1


def test_the_status_names_the_step_that_is_running():
    maps, reduces = Tally(4, 4, step="tokenise (job.py:12)"), Tally(2, step="total (job.py:20)")
    assert status_after(Progress("Mapping", 1, maps)).step == "tokenise (job.py:12)"
    status = status_after(Progress("Reducing", 1, maps, reduces))
    assert (status.step, status.map.step, status.reduce.step) == (reduces.step, maps.step, reduces.step)


def test_usage_is_bounded_and_does_not_fall_while_a_replacement_catches_up():
    first = status_after(Progress("Mapping", traffic=Traffic(9, -1, 10**40, 70), cpu_seconds=2.345678)).usage
    assert first == UsageStatus(2.35, 9, 0, 2**63 - 1, 70)
    replayed = Progress("Mapping", traffic=Traffic(4, 1, 5, 80), cpu_seconds=1)
    assert status_after(replayed, status={"usage": first}).usage == UsageStatus(2.35, 9, 1, 2**63 - 1, 80)


def test_a_step_cannot_command_the_terminal():
    status = status_after(Progress("Mapping", 1, Tally(1, step="a\x1b[2J\nb\u202e" + "c" * 9999)))
    assert status.step.startswith(r"a\x1b[2J b\u202eccc")
    assert len(status.step) <= 120


@pytest.mark.parametrize("phase", ["Mapping", "Failed"])
def test_a_failure_names_its_step_in_the_message_and_in_every_event(phase):
    failure = Failure("Exception", "ValueError: no", "map task 3 of tokenise (job.py:12)")
    progress = Progress(phase, 1, failures=[failure], error=failure if phase == "Failed" else None)
    plan = decide(running(report(progress=progress)), Memory())
    assert len(plan.events) == 1 + (phase == "Failed")
    for message in [plan.status.message, *(event.message for event in plan.events)]:
        assert message.endswith("map task 3 of tokenise (job.py:12): ValueError: no")


def test_a_hundred_thousand_tasks_are_a_few_numbers():
    status = status_after(Progress("Mapping", 1, Tally(100_000, 99_999)))
    assert status.map.progress == "99999/100000"
    assert stored_bytes(status) < 1000


@pytest.mark.parametrize("result", [0, False, [], "", {"a": [None, 1.5]}, 2**63 - 1])
def test_a_small_result_is_kept_as_it_is(result):
    assert msgspec.to_builtins(status_after(Progress("Succeeded", result=result)))["result"] == result


@pytest.mark.parametrize("result", ["x" * 6000, {"sum": 2**63}, json.loads("[" * 99 + "]" * 99)])
def test_a_result_that_the_api_server_would_not_keep_whole_is_left_out(result):
    status = status_after(Progress("Succeeded", result=result))
    assert (status.phase, status.result, status.omitted) == ("Succeeded", None, ["result"])


def test_a_failure_keeps_the_end_of_its_traceback_and_a_one_word_reason():
    error = Failure("Not a word!", "a.txt, line 3:\nValueError", traceback="frame\n" * 9999 + "ValueError")
    status = status_after(Progress("Failed", error=error))
    assert status.error.traceback.endswith("frame\nValueError")
    assert status.message == "Notaword: a.txt, line 3: ValueError"


def test_a_replacement_coordinator_does_not_wipe_the_progress_shown():
    before = {"phase": "Reducing", "round": 3, "map": TaskCounts(8, 8, progress="8/8")}
    status = status_after(Progress(), status=before)
    assert (status.phase, status.round, status.map.progress) == ("Reducing", 3, "8/8")


def test_the_local_share_is_rounded_down():
    assert status_after(Progress("Mapping", ruled_bytes=1000, local_bytes=999)).locality.percent == 99


def test_the_message_says_what_runs_what_waits_and_what_last_failed():
    progress = Progress("Mapping", failures=[Failure("Exception", "a.txt, line 3: ValueError")])
    pods = pod("map-1"), pod("map-2"), pending("map-3", NO_ROOM)
    status = status_after(progress, *pods, demand=[tasks("map", 3)], busy=["map-1"])
    assert status.map.pods == 2
    assert status.message == (
        "2 map pods; more are waiting: Unschedulable: 0/2 nodes are available: 2 Insufficient cpu; "
        "last failed attempt: a.txt, line 3: ValueError"
    )


def test_a_finished_job_still_observes_edits():
    seen = running(coordinator=False, status={"phase": "Succeeded"})
    seen = replace(seen, job=replace(seen.job, metadata=replace(seen.job.metadata, generation=7)))
    assert decide(seen, Memory()).status.observed_generation == 7


def test_the_message_drops_a_failed_attempt_once_a_task_has_finished():
    progress = Progress("Mapping", failures=[Failure("Exception", "ValueError")])
    first = decide(running(report(progress=progress)), Memory())
    seen = replace(running(report(progress=progress, tasks_done=1)), status=first.status)
    later = decide(seen, first.memory).status
    assert "ValueError" in first.status.message and "ValueError" not in later.message and later.failures


@pytest.mark.parametrize(
    ("worker", "lost_ago", "message"),
    [
        (pending("map-2"), 100, "WorkerLost: map pods are starting, after pod map-1 exited"),
        (pod("map-2"), 5, "WorkerLost: map pods have yet to take a task, after pod map-1 exited"),
        (pod("map-2"), 100, "WorkersIdle: map pods are running but take no task: see their logs"),
    ],
)
def test_a_lost_pod_does_not_hide_what_holds_now(worker, lost_ago, message):
    setback = Setback(1, Obstacle("WorkerLost", "pod map-1 exited"), NOW - lost_ago)
    memory = Memory(setbacks={"map": setback}, idle_since=NOW - 100)
    assert decide(running(report(tasks("map", 1)), worker), memory).status.message == message
