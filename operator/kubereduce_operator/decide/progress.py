"""The coordinator's report as a status. The report comes from user code, so every part of it is bounded here."""

import re
from collections.abc import Sequence
from typing import Any

from msgspec import UNSET
from msgspec.structs import asdict, replace

from kubereduce.base.progress import Failure, Progress, Tally
from kubereduce.base.wording import counted
from kubereduce.engine.protocol.control import Report
from kubereduce.spec.status import FailureStatus, LocalityStatus, TaskCounts, UsageStatus
from kubereduce_operator.decide import lifecycle
from kubereduce_operator.decide.model import Decision, Event, Observation
from kubereduce_operator.decide.text import clip, one_line, stored_size, with_task
from kubereduce_operator.pods import Obstacle, Pod

COUNTERS_BYTES = RESULT_BYTES = 6000
SHOWN_FAILURES, SHOWN_WARNINGS = 3, 4
STEP_BYTES = 120
MAX_DEPTH = 32
INT64 = range(-(2**63), 2**63)  # The API server would round any other integer.


def adopt(seen: Observation, plan: Decision, report: Report) -> None:
    progress = report.progress
    if (tasks_done := _natural(report.tasks_done)) > plan.status.pods.tasks_done:
        plan.account(tasks_done=tasks_done, crashes=0)
        plan.memory.setbacks.clear()
        plan.memory.idle_since, plan.memory.failure_is_news = None, False
        plan.update(waiting=None)
    if progress.phase == "Pending":
        return  # A replacement coordinator starts from nothing, and what its predecessor said still holds.
    fail = lifecycle.fail_in_doubt if report.unrecorded and plan.status.pods.incarnation > 1 else lifecycle.fail
    if plan.status.error and progress.phase != "Succeeded":  # The last coordinator of a job that was given up.
        fail(seen, plan, plan.status.error)
        return

    failures = [_failure(failure, 700) for failure in progress.failures[-SHOWN_FAILURES:]]
    warnings = [clip(warning, 600) for warning in progress.warnings[:SHOWN_WARNINGS]]
    if failures and failures != plan.status.failures:
        plan.memory.failure_is_news = True
    if failures and not plan.status.failures:
        plan.events.append(Event("TaskFailed", one_line(with_task(failures[0])), warning=True))
    if warnings and not plan.status.warnings:
        plan.events.append(Event("ProgramWarning", one_line(warnings[0]), warning=True))
    counters = _counters(progress.counters)
    maps, reduces = _counts(progress.map), _counts(progress.reduce)
    plan.update(
        round=_natural(progress.round),
        step=(maps.step if maps.done < maps.total else reduces.step) or maps.step or "",
        map=maps,
        reduce=reduces,
        counters=counters,
        omitted=["counters"] if len(counters) < len(progress.counters) or "counters" in report.inexact else [],
        final_digest=report.final_digest,
        failures=failures or plan.status.failures,
        warnings=warnings or plan.status.warnings,
        locality=_locality(progress) or plan.status.locality,
        usage=_usage(progress, plan.status.usage or UsageStatus()),
    )
    if progress.phase == "Succeeded":
        if fits := _survives_storage(progress.result) and stored_size(progress.result) <= RESULT_BYTES:
            plan.update(result=progress.result)
        if not fits or "result" in report.inexact:
            plan.update(omitted=[*plan.status.omitted, "result"])
        lifecycle.succeed(seen, plan)
    elif progress.phase == "Failed":
        fail(seen, plan, _failure(progress.error or Failure("Failed", "no reason was given"), 4000))
    else:
        plan.update(phase=progress.phase)


def describe(plan: Decision, workers: Sequence[Pod], obstacle: Obstacle | None, shortfall: Obstacle | None) -> None:
    """Set the pod counts, and the line that `kubectl get` shows."""
    parts = []
    for role in ("map", "reduce"):
        running = sum(pod.role == role and pod.running and pod.name not in plan.delete for pod in workers)
        if counts := getattr(plan.status, role):
            plan.update(**{role: replace(counts, pods=running)})
        if running:
            parts.append(counted(running, f"{role} pod"))
    parts = [" and ".join(parts) or "running main in the coordinator"]
    if shortfall and shortfall.reason != "Starting":
        parts.append(f"more are waiting: {shortfall.reason}: {shortfall.message}")
    if plan.status.failures and plan.memory.failure_is_news:
        parts.append(f"last failed attempt: {with_task(plan.status.failures[-1])}")
    plan.update(message=one_line(f"{obstacle.reason}: {obstacle.message}" if obstacle else "; ".join(parts)))


def _natural(number: int) -> int:
    return min(max(number, 0), INT64[-1])


def _counts(tally: Tally) -> TaskCounts:
    counts = {name: _natural(count) for name, count in asdict(tally).items() if name != "step"}
    step = one_line(tally.step, STEP_BYTES) or UNSET
    return replace(TaskCounts(), **counts, progress=f"{counts['done']}/{counts['total']}", step=step)


def _counters(counters: dict[str, int | float]) -> dict[str, int | float]:
    kept, size = {}, 0
    for name in sorted(counters):
        size += stored_size({name: counters[name]})
        if size > COUNTERS_BYTES:
            break
        if _survives_storage(counters[name]):
            kept[name] = counters[name]
    return kept


def _survives_storage(value: Any, depth: int = 0) -> bool:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return depth < MAX_DEPTH and all(_survives_storage(item, depth + 1) for item in items)
    return not isinstance(value, int) or int(value) in INT64


def _failure(failure: Failure, traceback_bytes: int) -> FailureStatus:
    return FailureStatus(
        reason=re.sub("[^A-Za-z0-9]", "", failure.reason[:64]) or "Failed",  # It becomes a condition's reason.
        message=clip(failure.message, 600),
        task=clip(failure.task, 200),
        attempt=_natural(failure.attempt),
        worker=clip(failure.worker, 80),
        traceback=clip(failure.traceback, traceback_bytes, keep_end=True),
        split=clip(failure.split, 300),
    )


def _locality(progress: Progress) -> LocalityStatus | None:
    ruled = _natural(progress.ruled_bytes)
    local = min(_natural(progress.local_bytes), ruled)
    return LocalityStatus(ruled, local, 100 * local // ruled) if ruled else None


def _usage(progress: Progress, earlier: UsageStatus) -> UsageStatus:
    """A replacement coordinator counts up again from its journal."""
    reported = {name: _natural(count) for name, count in asdict(progress.traffic).items()}
    seconds = round(min(progress.cpu_seconds, INT64[-1]), 2)
    highest = {name: max(getattr(earlier, name), count) for name, count in reported.items()}
    return UsageStatus(max(earlier.cpu_seconds, seconds), **highest)
