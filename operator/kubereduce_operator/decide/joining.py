"""Workers that do not know where their coordinator is: they started beside it, or have outlived an earlier one.

The coordinator is asked to call them. One that does not come is replaced by a pod that is given the address, so a job
also runs where a network policy stops the call, or with an image whose workers take none.
"""

from collections.abc import Sequence

from kubereduce.engine.protocol.control import INVITATION_PORT, Report
from kubereduce_operator.decide import losses
from kubereduce_operator.decide.model import Decision, Event, Observation
from kubereduce_operator.pods import Obstacle, Pod

JOIN_SECONDS = 20  # While there are tasks for it.
BLOCKED_SECONDS = 5  # A lost coordinator's own room is free by then.
_ON_ITS_WAY = ("Starting", "CoordinatorLost")


def gather(seen: Observation, plan: Decision, leader: Pod, report: Report | None, workers: Sequence[Pod]) -> list[Pod]:
    """Returns the workers that stay."""
    joined = {*report.busy_pods, *report.idle_pods} if report else set()
    earlier, plan.memory.absent_since = plan.memory.absent_since, {}
    for pod in workers:
        if pod.incarnation == leader.incarnation or pod.name in joined:
            continue
        if pod.name in earlier or (pod.running and report and report.demand):
            since = plan.memory.absent_since[pod.name] = earlier.get(pod.name, seen.now)
            if plan.reached(since + JOIN_SECONDS, seen.now):
                why = f"did not join its coordinator, which must be able to reach its port {INVITATION_PORT}"
                losses.dismiss(plan, pod, why)
                plan.events.append(Event("WorkerLost", f"pod {pod.name} {why}", warning=True))
                continue
        plan.invite += filter(None, [pod.ip])
    return [pod for pod in workers if pod.name not in plan.delete]


def release_if_blocked(
    seen: Observation, plan: Decision, leader: Pod | None, obstacle: Obstacle | None, workers: Sequence[Pod]
) -> None:
    """Workers are of no use to a coordinator that cannot start, and may hold the room that it lacks."""
    if (leader and leader.running) or not (workers and obstacle) or obstacle.reason in _ON_ITS_WAY:
        plan.memory.blocked_since = None
        return
    since = plan.memory.blocked_since = plan.memory.blocked_since or seen.now
    if plan.reached(since + BLOCKED_SECONDS, seen.now):
        for pod in workers:
            losses.dismiss(plan, pod, "gave way to its coordinator")
