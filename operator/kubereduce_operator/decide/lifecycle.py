"""Start, suspension, deadline, the final status and TTL, each meaning what it means for a Kubernetes Job."""

from typing import Literal

from msgspec.structs import replace

from kubereduce.base.errors import UsageError
from kubereduce.base.printing import is_for_printing
from kubereduce.base.sizes import parse_size
from kubereduce.spec.status import Condition, FailureStatus
from kubereduce_operator.builders.secret import resolve
from kubereduce_operator.decide.model import Contact, Decision, Event, Memory, Observation
from kubereduce_operator.decide.text import one_line, with_task
from kubereduce_operator.pods import Pod

FIRST_ANSWER_SECONDS = 5
OUTCOME_UNKNOWN = Event("OutcomeUnknown", "no coordinator could check whether the job had finished")


def may_run(seen: Observation, plan: Decision, contact: Contact | None) -> bool:
    if not plan.status.resolved:
        try:
            for ceiling in filter(None, (seen.spec.map.memory_ceiling, seen.spec.reduce.memory_ceiling)):
                parse_size(ceiling)
            plan.update(resolved=resolve(seen.spec, seen.defaults))
        except UsageError as error:
            fail(seen, plan, FailureStatus("InvalidSpec", str(error)))
            return False
    if seen.spec.suspend:
        _suspend(seen, plan)
        return False
    if not plan.status.start_time:
        _start(seen, plan)
    if _past_deadline(seen, plan, contact):
        message = f"the job ran for longer than activeDeadlineSeconds ({seen.spec.active_deadline_seconds})"
        give_up(seen, plan, FailureStatus("DeadlineExceeded", message))
    return not plan.status.error


def succeed(seen: Observation, plan: Decision) -> None:
    output = seen.spec.output
    message = f"wrote {output.path}" if output and not is_for_printing(output.path) else "finished"
    _finish(seen, plan, "Complete", Event("Succeeded", one_line(message)))
    plan.update(phase="Succeeded", error=None)


def fail(seen: Observation, plan: Decision, error: FailureStatus) -> None:
    _finish(seen, plan, "Failed", Event(error.reason, one_line(with_task(error)), warning=True))
    plan.update(phase="Failed", error=error, message=_summary(error))


def fail_in_doubt(seen: Observation, plan: Decision, error: FailureStatus) -> None:
    """End a job whose coordinator may have committed unheard. Only the store knows, and nothing can read it."""
    _set_condition(seen, plan, "Complete", OUTCOME_UNKNOWN, "Unknown")
    message = one_line(f"outcome unknown, as {OUTCOME_UNKNOWN.message}: {error.message}", 700)
    fail(seen, plan, replace(error, message=message))


def give_up(seen: Observation, plan: Decision, error: FailureStatus) -> None:
    """Fail on the operator's own judgement. If anything has run, `ending` takes the job from here."""
    if not _may_have_run(seen, plan):
        fail(seen, plan, error)
        return
    _release(plan)
    plan.update(error=error, message=_summary(error))
    plan.account(coordinator="")
    plan.memory.setbacks, plan.memory.claim = {}, None


def holds_the_log(pod: Pod, error: FailureStatus | None) -> bool:
    """A crashed coordinator could not save its log. Its pod takes no room, so it stays for `kubectl logs`."""
    blamed = error is not None and pod.role == "coordinator" and pod.name == error.worker
    return blamed and pod.end is not None and not pod.has_sidecars


def clean_up(seen: Observation, plan: Decision) -> None:
    for pod in seen.pods:
        if not holds_the_log(pod, plan.status.error):
            plan.remove(pod)
    ttl, finished = seen.spec.ttl_seconds_after_finished, plan.status.completion_time
    if ttl is not None and finished:
        plan.delete_job = plan.reached(finished.timestamp() + ttl, seen.now)


def _may_have_run(seen: Observation, plan: Decision) -> bool:
    """A pod's status can lag seconds behind its container, and one that has gone may have run the whole job."""
    if plan.status.map is not None or any(pod.end or (pod.node and not pod.obstacle) for pod in seen.pods):
        return True
    return plan.status.pods.incarnation > sum(pod.role == "coordinator" for pod in seen.pods)


def _start(seen: Observation, plan: Decision) -> None:
    if plan.status.phase == "Suspended":
        event = Event("Resumed", "the job was resumed")
        _set_condition(seen, plan, "Suspended", event, "False")
    else:
        event = Event("Started", "the job was started")
    plan.update(phase="Pending", start_time=seen.timestamp)
    plan.events.append(event)


def _suspend(seen: Observation, plan: Decision) -> None:
    if plan.status.phase != "Suspended":
        event = Event("Suspended", "set spec.suspend to false to go on")
        _set_condition(seen, plan, "Suspended", event)
        plan.update(phase="Suspended", message=event.message, start_time=None)
        _release(plan)
        plan.account(coordinator="")
        plan.events.append(event)
    plan.memory = Memory()
    for pod in seen.pods:
        plan.remove(pod)


def _past_deadline(seen: Observation, plan: Decision, contact: Contact | None) -> bool:
    limit, started = seen.spec.active_deadline_seconds, plan.status.start_time
    if not (limit and started and plan.reached(started.timestamp() + limit, seen.now)):
        return False
    # The job may have committed while the operator was down, so its coordinator is asked first.
    if not any(pod.name == plan.status.pods.coordinator and pod.running and pod.ip for pod in seen.pods):
        return True
    if not contact:
        plan.reached(seen.now + FIRST_ANSWER_SECONDS, seen.now)
        return False
    return bool(contact.report) or plan.reached(contact.heard_at + FIRST_ANSWER_SECONDS, seen.now)


def _finish(seen: Observation, plan: Decision, outcome: str, event: Event) -> None:
    for condition in (outcome, "Finished"):
        _set_condition(seen, plan, condition, event)
    seconds = int((seen.timestamp - (plan.status.start_time or seen.timestamp)).total_seconds())
    plan.update(message=event.message, completion_time=seen.timestamp, duration=_duration(seconds))
    _release(plan)
    plan.events.append(event)


def _release(plan: Decision) -> None:
    for role in ("map", "reduce"):
        if counts := getattr(plan.status, role):
            plan.update(**{role: replace(counts, running=0, pods=0)})
    plan.update(waiting=None)


def _set_condition(
    seen: Observation, plan: Decision, kind: str, why: Event, status: Literal["True", "False", "Unknown"] = "True"
) -> None:
    condition = Condition(kind, status, why.reason, why.message, seen.timestamp)
    plan.update(conditions=[*(other for other in plan.status.conditions if other.type != kind), condition])


def _summary(error: FailureStatus) -> str:
    return one_line(f"{error.reason}: {with_task(error)}")


def _duration(seconds: int) -> str:
    if seconds < 120:
        return f"{seconds}s"
    minutes = seconds // 60
    return f"{minutes}m{seconds % 60}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60}m"
