"""One live coordinator for each job.

A replacement starts without waiting for the old pod to go, which on a dead node is never: the journal fences the old
one. Only crashes count towards `maxAttempts`, and only those with no finished task between them.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from kubereduce.base.wording import counted
from kubereduce.engine.protocol.control import CONTROL_PORT
from kubereduce.spec import JobStatus
from kubereduce.spec.status import FailureStatus
from kubereduce_operator.builders.pod import NewPod
from kubereduce_operator.decide import lifecycle, losses
from kubereduce_operator.decide.model import Contact, Decision, Event, Observation
from kubereduce_operator.decide.text import clip, one_line
from kubereduce_operator.pods import End, Obstacle, Pod

UNREACHABLE_SECONDS = 8
NEVER_REACHED_SECONDS = 30
MUTE_SECONDS = 60  # The least. A program's `main` may hold the interpreter for as long as a task may.


def note_pods(status: JobStatus, pods: Iterable[Pod]) -> JobStatus:
    """Count these pods as created, so that their names are not used again."""
    ledger = status.pods
    for pod in pods:
        if pod.role != "coordinator":
            ledger = replace(ledger, workers=max(ledger.workers, pod.number))
        elif pod.incarnation > ledger.incarnation:
            ledger = replace(ledger, incarnation=pod.incarnation, coordinator=pod.name)
    return replace(status, pods=ledger)


def keep_one(seen: Observation, plan: Decision, contact: Contact | None) -> Pod | None:
    """The coordinator, if it is alive or starting. Any other is removed."""
    name = plan.status.pods.coordinator
    pod = next((pod for pod in seen.pods if pod.name == name), None)
    if contact and contact.lacks_tls and (image := _unproven_image(plan.status)):
        # No task has run, and a last coordinator could not be heard either.
        advice = "build it on the image of this version of kubereduce, or leave spec.image out"
        lifecycle.fail(seen, plan, FailureStatus("ImageTooOld", one_line(f"the image {image} has no TLS: {advice}")))
        return None
    if name and (end := _end_of(seen, plan, pod, contact)):
        _account_for(seen, plan, name, end, by_itself=bool(pod and pod.end and pod.delete_by is None))
        pod = None
    for other in seen.pods:
        if other.role == "coordinator" and other is not pod:
            plan.remove(other)
    plan.poll = pod if pod and pod.ip else None
    return pod


def start(seen: Observation, plan: Decision) -> Obstacle:
    """Create a coordinator if it is time to. Returns what the job waits for."""
    if losses.may_create(seen, plan, "coordinator"):
        number, avoid = plan.status.pods.incarnation + 1, losses.nodes_to_avoid(seen, plan)
        plan.create.append(NewPod("coordinator", number, number, avoid=avoid, resumed=plan.status.map is not None))
    if refusal := seen.refusals.get("coordinator"):
        return refusal.obstacle
    return starting(plan)


def starting(plan: Decision, message: str = "the coordinator pod is starting") -> Obstacle:
    setback = plan.memory.setbacks.get("coordinator")
    return losses.after_setback(setback, message) if setback else Obstacle("Starting", message)


def _unproven_image(status: JobStatus) -> str | None:
    """The job's image, if it must speak TLS and no coordinator has yet been heard to work."""
    return status.resolved.image if status.resolved and status.resolved.protocol > 1 and not status.map else None


def _end_of(seen: Observation, plan: Decision, pod: Pod | None, contact: Contact | None) -> End | None:
    if pod is None:
        return End("Disrupted", "was deleted")
    if end := pod.end or losses.stranded(seen, plan, pod):
        return end
    if not (pod.running and contact and contact.failure):
        return None
    silence = seen.now - contact.heard_at
    if contact.unreachable >= 2 and silence >= (UNREACHABLE_SECONDS if contact.report else NEVER_REACHED_SECONDS):
        losses.abandon(seen, plan, pod)
        if contact.report:
            return End("Disrupted", f"can no longer be reached on node {pod.node}")
        return End("Crashed", f"cannot be reached: let the operator connect to port {CONTROL_PORT} of job pods")
    if silence >= max(MUTE_SECONDS, seen.spec.options.task_timeout):
        return End("Crashed", f"gave no answer for {silence:.0f} s: {contact.failure}")
    return None


def _account_for(seen: Observation, plan: Decision, name: str, end: End, *, by_itself: bool) -> None:
    message = losses.account_of(name, end)
    if end.cause == "OutOfMemory":
        message += ": raise spec.coordinator.resources, or collect less in main"
    if end.cause != "Disrupted":
        plan.account(crashes=plan.status.pods.crashes + 1)
        if (crashes := plan.status.pods.crashes) >= seen.spec.options.max_attempts:
            reason = "OutOfMemory" if end.cause == "OutOfMemory" else "CoordinatorCrashed"
            message = one_line(f"after {counted(crashes, 'attempt')} without progress, {message}")
            log = clip(end.log, 4000, keep_end=True)
            lifecycle.give_up(seen, plan, FailureStatus(reason, message, attempt=crashes, worker=name, traceback=log))
            return
    plan.account(coordinator="")
    plan.memory.absent_since = {}
    plan.events.append(Event("CoordinatorLost", one_line(message), warning=end.cause != "Disrupted"))
    plan.memory.setbacks = {role: each for role, each in plan.memory.setbacks.items() if role == "coordinator"}
    if by_itself:
        losses.note_setback(seen, plan, "coordinator", Obstacle("CoordinatorLost", message), free=1)
