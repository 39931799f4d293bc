"""A job that cannot progress says why at once, and fails when that has lasted too long.

Waiting in a queue, for a quota or at a scheduling gate, has no limit and spends nothing.
"""

from collections.abc import Sequence

from kubereduce.spec.status import FailureStatus, Waiting
from kubereduce_operator.decide import coordinator, lifecycle, losses
from kubereduce_operator.decide.model import Contact, Decision, Event, Observation
from kubereduce_operator.decide.text import one_line
from kubereduce_operator.pods import Obstacle, Pod

QUIET_SECONDS = 30
LEAST_STARTING_SECONDS = 300  # A short pendingTimeoutSeconds is for faults, not for a slow image pull.


def of_running_job(
    seen: Observation, plan: Decision, leader: Pod, contact: Contact | None, shortfall: Obstacle | None
) -> Obstacle | None:
    """What stops a job that has a coordinator pod. A job with any task running is not stopped."""
    if not leader.running:
        return leader.obstacle or coordinator.starting(plan)
    if not contact or not contact.report:
        if contact and plan.reached(contact.heard_at + QUIET_SECONDS, seen.now):
            return coordinator.starting(plan, f"the coordinator has not answered yet: {contact.failure}")
        return coordinator.starting(plan)
    if contact.failure and seen.now - contact.heard_at >= QUIET_SECONDS:
        return Obstacle("CoordinatorSilent", f"the coordinator has stopped answering: {contact.failure}")

    memory, report = plan.memory, contact.report
    if report.progress.phase == "Pending" and report.progress.error:
        return Obstacle("StoreUnreachable", report.progress.error.message)
    roles = sorted({demand.role for demand in report.demand if demand.tasks > 0 and not demand.upcoming})
    if not roles or memory.workers.intersection(report.busy_pods):
        memory.idle_since = None
        return None
    if memory.idle_since is None:
        memory.idle_since = seen.now
    return _of_workers(seen, plan, roles, shortfall, memory.idle_since)


def time_out(seen: Observation, plan: Decision, obstacle: Obstacle | None) -> None:
    if obstacle is None:
        plan.update(waiting=None)
        return
    before, starting = plan.status.waiting, obstacle.reason == "Starting"
    if obstacle.scarce in ("quota", "gate"):
        since = None
    elif before and before.since and (before.reason == "Starting") == starting:
        since = before.since
    else:
        since = seen.timestamp
    waiting = Waiting(obstacle.reason, one_line(obstacle.message), since)
    plan.update(waiting=waiting)
    announced = starting or any(event.reason == waiting.reason for event in plan.events)
    if not announced and (not before or before.reason != waiting.reason):
        plan.events.append(Event(waiting.reason, waiting.message, warning=since is not None))

    limit = max(seen.spec.pending_timeout_seconds, LEAST_STARTING_SECONDS if starting else 0)
    if since and plan.reached(since.timestamp() + limit, seen.now):
        message = one_line(f"no progress for {limit} s: {waiting.reason}: {waiting.message}")
        lifecycle.give_up(seen, plan, FailureStatus("PendingTimeout", message))


def _of_workers(
    seen: Observation, plan: Decision, roles: Sequence[str], shortfall: Obstacle | None, idle_since: float
) -> Obstacle | None:
    alive = [pod for pod in seen.pods if pod.name in plan.memory.workers and pod.name not in plan.delete]
    helpers = seen.contact.report.helpers if seen.contact and seen.contact.report and not seen.spec.locality else []
    able = [pod for pod in alive if pod.role in (*roles, *helpers) and pod.node and not pod.obstacle]
    if shortfall and shortfall.reason != "Starting" and not able:
        return shortfall
    setback = next((each for role, each in plan.memory.setbacks.items() if role in roles), None)
    if not any(pod.running for pod in able):
        starting = f"{roles[0]} pods are starting"
        return losses.after_setback(setback, starting) if setback else Obstacle("Starting", starting)
    if plan.reached(max(idle_since, setback.retry_at if setback else 0) + QUIET_SECONDS, seen.now):
        return shortfall or Obstacle("WorkersIdle", f"{roles[0]} pods are running but take no task: see their logs")
    return losses.after_setback(setback, f"{roles[0]} pods have yet to take a task") if setback else None
