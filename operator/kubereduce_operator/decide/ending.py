"""The end of a job that the operator has given up on: at its deadline, or for want of pods or of a coordinator.

Only a coordinator can reach the store. So a last one, which runs no user code, is asked to record the failure and to
remove the scratch data. If the job turns out to have committed its output meanwhile, it says so, and the job succeeds.
If none can run in time, the job ends all the same, and its status says that the outcome is unknown.
"""

from kubereduce.spec.status import FailureStatus
from kubereduce_operator.builders.pod import NewPod
from kubereduce_operator.decide import coordinator, lifecycle, losses
from kubereduce_operator.decide.model import Contact, Decision, Observation
from kubereduce_operator.pods import Obstacle, Pod

BLOCKED_SECONDS = 30  # If a last coordinator cannot start, and no earlier one was heard to work.
MOST_LOSSES = 3
TIDY_SECONDS = 300


def wind_up(seen: Observation, plan: Decision, contact: Contact | None, error: FailureStatus) -> None:
    name = plan.status.pods.coordinator
    last = next((pod for pod in seen.pods if pod.name == name), None)
    if plan.memory.ending_since is None:
        plan.memory.ending_since = seen.now
    if name and _is_lost(seen, plan, last, contact):
        name, last = "", None
        plan.account(coordinator="")
        losses.note_setback(seen, plan, "coordinator", Obstacle("CoordinatorLost", ""), free=1)
    setback = plan.memory.setbacks.get("coordinator")
    blocked = (last and last.obstacle) or seen.refusals or (setback and setback.count > MOST_LOSSES)
    patience = BLOCKED_SECONDS if blocked and plan.status.map is None else TIDY_SECONDS
    if plan.reached(plan.memory.ending_since + patience, seen.now):
        lifecycle.fail_in_doubt(seen, plan, error)
        return

    plan.create, plan.poll = [], last if last and last.ip else None
    others = [pod for pod in seen.pods if pod is not last and not lifecycle.holds_the_log(pod, error)]
    plan.delete = {pod.name: plan.delete[pod.name] for pod in others if pod.name in plan.delete}
    for pod in others:
        plan.remove(pod)
    # A pod that still runs could write after the clean-up.
    if not name and all(pod.forced for pod in others) and losses.may_create(seen, plan, "coordinator"):
        number, avoid = plan.status.pods.incarnation + 1, losses.nodes_to_avoid(seen, plan)
        plan.create.append(NewPod("coordinator", number, number, avoid=avoid, verdict=plan.status.message))


def _is_lost(seen: Observation, plan: Decision, pod: Pod | None, contact: Contact | None) -> bool:
    if pod is None or pod.end or losses.stranded(seen, plan, pod):
        return True
    if contact and contact.unreachable >= 2 and seen.now - contact.heard_at >= coordinator.UNREACHABLE_SECONDS:
        losses.abandon(seen, plan, pod)
        return True
    return False
