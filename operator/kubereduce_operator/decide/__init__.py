"""What to do about one job, as a pure function of what is seen now.

No decision depends on having seen an event, so a missed one, a failed write or a restart is mended by deciding again.
Each module here holds one policy and adds its part to the decision.
"""

from copy import deepcopy

from kubereduce_operator.decide import coordinator, ending, joining, lifecycle, losses, progress, room, scaling, waiting
from kubereduce_operator.decide.model import Contact, Decision, Memory, Observation


def decide(seen: Observation, memory: Memory) -> Decision:
    plan = Decision(seen.job.status if seen.job.status.finished else seen.status, deepcopy(memory))
    if seen.job.metadata.deletion_timestamp:
        return plan
    plan.update(observed_generation=seen.job.metadata.generation)
    if seen.job.status.finished:
        lifecycle.clean_up(seen, plan)
    elif not plan.status.finished:
        _advance(seen, plan)
        if plan.status.finished:
            # Nothing is deleted until the API server has the outcome: a crash in between would rerun the job.
            return Decision(plan.status, Memory(), events=plan.events, wake_at=seen.now)
    losses.force_overdue_deletions(seen, plan)
    return plan


def _advance(seen: Observation, plan: Decision) -> None:
    plan.status = coordinator.note_pods(plan.status, seen.pods)
    contact = seen.contact if seen.contact and seen.contact.pod == plan.status.pods.coordinator else None
    if contact and contact.report:
        progress.adopt(seen, plan, contact.report)
    if not (plan.status.finished or plan.status.error) and lifecycle.may_run(seen, plan, contact):
        _run(seen, plan, contact)
    if plan.status.error and not plan.status.finished:
        ending.wind_up(seen, plan, contact, plan.status.error)


def _run(seen: Observation, plan: Decision, contact: Contact | None) -> None:
    leader = coordinator.keep_one(seen, plan, contact)
    if plan.status.error:
        return
    report = contact.report if contact and leader else None
    workers = losses.surviving_workers(seen, plan, leader, report)
    if leader:
        workers = joining.gather(seen, plan, leader, report, workers)
        shortfall = scaling.fit_to_demand(seen, plan, leader, contact, workers)
        obstacle = waiting.of_running_job(seen, plan, leader, contact, shortfall)
    else:
        shortfall, obstacle = None, room.hold_back(seen, plan) or coordinator.start(seen, plan)
    joining.release_if_blocked(seen, plan, leader, obstacle, workers)
    obstacle = room.contend(seen, plan, leader, obstacle)
    progress.describe(plan, workers, obstacle, shortfall)
    waiting.time_out(seen, plan, obstacle)
