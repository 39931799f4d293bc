"""Pods that have died, gone or fallen silent: who is to blame, and what their replacements need.

A lost worker is reported and replaced at once. Back-off begins only when pods keep ending and no task finishes.
"""

from kubereduce.base.sizes import format_size, parse_size
from kubereduce.engine.protocol.control import PodLoss, Report
from kubereduce.spec import WorkerSpec
from kubereduce_operator.builders.sizing import size_of
from kubereduce_operator.decide.model import Decision, Event, Observation, Setback
from kubereduce_operator.decide.text import last_line, one_line
from kubereduce_operator.pods import SENT_HOME, End, Obstacle, Pod, PodRole

UNACKNOWLEDGED_SECONDS = 30
SUSPICION_SECONDS = 120  # By then Kubernetes has tainted a node that is really dead.
OVERDUE_SECONDS = 10
MAX_BACKOFF_SECONDS = 30
ENOUGH_DOUBLINGS = 64


def surviving_workers(seen: Observation, plan: Decision, leader: Pod | None, report: Report | None) -> list[Pod]:
    """Those that are alive or starting. The others are removed, and their loss is reported."""
    memory, workers = plan.memory, []
    for pod in seen.pods:
        has_outlived = not leader or pod.incarnation != leader.incarnation
        was_let_go = has_outlived and pod.delete_by and pod.name not in memory.workers  # As by a suspension.
        if pod.role != "coordinator" and not was_let_go:
            workers.append(pod)

    silent, busy = (set(report.silent_pods), set(report.busy_pods)) if report else (set(), set())
    for pod in workers:
        if pod.name in silent and not pod.end and pod.name not in memory.lost:
            abandon(seen, plan, pod)
            _lose(seen, plan, pod, End("Disrupted", f"stopped sending heartbeats from node {pod.node}"))
    for pod in workers:
        if pod.name not in memory.lost and (
            end := pod.end or stranded(seen, plan, pod) or _went_down(seen, plan, pod, leader)
        ):
            _lose(seen, plan, pod, end)
    _outgrow(seen, plan, workers, report)

    present = {pod.name for pod in workers}
    # A pod that went while the operator was down is known only from the report.
    for name in sorted((memory.workers | busy) - present - memory.lost)[:1000]:
        _report(plan, name, End("Disrupted", "was deleted"))
    for pod in workers:
        if pod.name in memory.lost:
            plan.remove(pod)
    memory.workers = present - memory.lost
    memory.lost &= present | busy
    return [pod for pod in workers if pod.name in memory.workers]


def dismiss(plan: Decision, pod: Pod, why: str) -> None:
    """Remove a healthy worker, at no cost to any task that it has just taken."""
    plan.remove(pod)
    _report(plan, pod.name, End("Disrupted", why))


def stranded(seen: Observation, plan: Decision, pod: Pod) -> End | None:
    """A pod that was bound to a dead node has no heartbeat to miss: it just never starts."""
    if pod.running or pod.bound_at is None:
        return None
    if pod.bound_at + 1 < plan.memory.suspect_nodes.get(pod.node, 0):
        plan.remove(pod, force=True)
    elif not pod.acknowledged and plan.reached(pod.bound_at + UNACKNOWLEDGED_SECONDS, seen.now):
        abandon(seen, plan, pod)
    else:
        return None
    return End("Disrupted", f"was not started by node {pod.node}")


def abandon(seen: Observation, plan: Decision, pod: Pod) -> None:
    """Give up on a pod and, for a while, on its node. A graceful deletion would wait for that node's kubelet."""
    plan.remove(pod, force=True)
    plan.memory.suspect_nodes[pod.node] = seen.now


def nodes_to_avoid(seen: Observation, plan: Decision) -> tuple[str, ...]:
    recent = {node: since for node, since in plan.memory.suspect_nodes.items() if seen.now - since < SUSPICION_SECONDS}
    plan.memory.suspect_nodes = recent
    return tuple(sorted(recent))


def force_overdue_deletions(seen: Observation, plan: Decision) -> None:
    for pod in seen.pods:
        if pod.delete_by and not pod.forced and plan.reached(pod.delete_by + OVERDUE_SECONDS, seen.now):
            plan.remove(pod, force=True)


def note_setback(seen: Observation, plan: Decision, role: PodRole, obstacle: Obstacle, *, free: int) -> None:
    """The first `free` pods to end are replaced at once."""
    count = earlier.count + 1 if (earlier := plan.memory.setbacks.get(role)) else 1
    delay = 0 if count <= free else min(2 ** min((count - 1) // free, 10), MAX_BACKOFF_SECONDS)
    plan.memory.setbacks[role] = Setback(count, obstacle, seen.now + delay)


def after_setback(setback: Setback, present: str) -> Obstacle:
    """It keeps the loss's reason, so that pods which end and start in turn are timed as one wait."""
    return Obstacle(setback.obstacle.reason, f"{present}, after {setback.obstacle.message}")


def may_create(seen: Observation, plan: Decision, role: PodRole) -> bool:
    delays = (seen.refusals.get(role), plan.memory.setbacks.get(role))
    return plan.reached(max(delay.retry_at if delay else 0 for delay in delays), seen.now)


def account_of(name: str, end: End) -> str:
    return f"pod {name} {end.detail}" + (f": {last_line(end.log)}" if end.log.strip() else "")


def _went_down(seen: Observation, plan: Decision, pod: Pod, leader: Pod | None) -> End | None:
    """No coordinator is left to miss the heartbeats of a worker that was on the same node."""
    if leader or plan.memory.suspect_nodes.get(pod.node) != seen.now:
        return None
    plan.remove(pod, force=True)
    return End("Disrupted", f"was lost with node {pod.node}")


def _lose(seen: Observation, plan: Decision, pod: Pod, end: End) -> None:
    _report(plan, pod.name, end)
    message = one_line(account_of(pod.name, end))
    reason = "OutOfMemory" if end.cause == "OutOfMemory" else "WorkerLost"
    if end != SENT_HOME:  # That can show just before the final report, and is no news.
        plan.events.append(Event(reason, message, warning=end.cause != "Disrupted"))
    if pod.end and pod.delete_by is None:
        free = getattr(seen.spec, pod.role).parallelism + seen.spec.options.max_attempts
        note_setback(seen, plan, pod.role, Obstacle(reason, message), free=free)
    if end.cause == "OutOfMemory":
        _raise_memory(seen, plan, pod.role, 2 * pod.memory)


def _report(plan: Decision, name: str, end: End) -> None:
    plan.memory.lost.add(name)
    plan.losses.append(PodLoss(name, end.cause, one_line(account_of(name, end))))


def _outgrow(seen: Observation, plan: Decision, workers: list[Pod], report: Report | None) -> None:
    for role, kills in (report.out_of_memory if report else {}).items():
        # A task's last attempt gets all that the ceiling allows.
        doublings = ENOUGH_DOUBLINGS if kills >= max(seen.spec.options.max_attempts - 1, 1) else max(kills, 0)
        _raise_memory(seen, plan, role, size_of(seen.spec, role).memory << doublings)
    for pod in workers:
        # Busy ones go too, or the task would spend its attempts on each small pod in turn.
        if pod.name not in plan.memory.lost and pod.memory < plan.status.pods.memory.get(pod.role, 0):
            dismiss(plan, pod, "made way for a pod with more memory")


def _raise_memory(seen: Observation, plan: Decision, role: PodRole, wanted: int) -> None:
    spec: WorkerSpec = getattr(seen.spec, role)
    memory = min(wanted, parse_size(spec.memory_ceiling)) if spec.memory_ceiling else 0
    if memory > size_of(seen.spec, role, plan.status.pods.memory.get(role, 0)).memory:
        plan.account(memory=plan.status.pods.memory | {role: memory})
        plan.events.append(Event("MemoryRaised", f"{role} pods now get {format_size(memory)}"))
