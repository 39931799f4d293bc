"""Jobs that compete for room.

Coordinators can fill a quota or a cluster and leave no room for any worker. Then the younger jobs yield: they give up
their coordinators, which costs no attempt, and return a few at a time in order of age. A job that has been starved
for long may be asking the impossible, so it holds nobody back for ever.
"""

from math import inf

from msgspec.structs import replace

from kubereduce_operator.decide.model import Decision, Event, Observation, RoomClaim
from kubereduce_operator.pods import Obstacle, Pod, Scarcity

# Pending pods are what makes an autoscaler add nodes, so they are left for it to see.
YIELD_AFTER_SECONDS: dict[Scarcity, float] = {"quota": 2, "gate": 20, "nodes": 20}
PATIENCE_SECONDS = 60
LEAST_ABSENCE_SECONDS = 15
RETURNING_AT_ONCE = 4
RECHECK_SECONDS = 1


def is_contended(seen: Observation) -> bool:
    return any(_competes(seen, claim) and seen.now - claim.since < PATIENCE_SECONDS for claim in seen.claims)


def hold_back(seen: Observation, plan: Decision) -> Obstacle | None:
    """Why a job that lacked room, and has no coordinator, should not ask for one yet."""
    claim = plan.memory.claim
    if claim is None:
        return None
    older = [rival for rival in _rivals(seen, claim) if rival.rank < claim.rank]
    just_left = claim.state == "yielded" and seen.now - claim.since < LEAST_ABSENCE_SECONDS
    starved = [rival for rival in older if rival.state == "starved"]
    owed_room = any(just_left or seen.now - rival.since < PATIENCE_SECONDS for rival in starved)
    turns = seen.turns if claim.state == "yielded" else inf
    if owed_room or len(older) - len(starved) >= min(RETURNING_AT_ONCE, turns):
        return _wait_in_line(seen, plan, claim)
    if claim.state == "yielded":
        plan.memory.claim = replace(claim, state="returning", since=seen.now)
    return None


def contend(seen: Observation, plan: Decision, leader: Pod | None, obstacle: Obstacle | None) -> Obstacle | None:
    """Keep the job's claim up to date, and yield if it should. Returns what the job then waits for."""
    claim = plan.memory.claim
    has_workers = any(pod.role != "coordinator" and pod.node for pod in seen.pods)
    if claim and claim.state == "yielded":
        return obstacle
    if not (obstacle and obstacle.scarce):
        on_its_way = claim and claim.state == "returning" and seen.now - claim.since < PATIENCE_SECONDS
        plan.memory.claim = claim if on_its_way and not has_workers else None
        return obstacle

    metadata = seen.job.metadata
    created = metadata.creation_timestamp.timestamp() if metadata.creation_timestamp else seen.now
    since = claim.since if claim and claim.state == "starved" else seen.now
    holds_room = leader is not None and (bool(leader.node) or obstacle.scarce != "gate")
    claim = plan.memory.claim = RoomClaim(
        (created, metadata.namespace, metadata.name), obstacle.scarce, "starved", since, holds_room and not has_workers
    )
    if not claim.could_yield or not plan.reached(since + YIELD_AFTER_SECONDS[claim.scarce], seen.now):
        return obstacle
    stuck = [rival for rival in _rivals(seen, claim) if rival.could_yield]
    if 2 * sum(rival.rank < claim.rank for rival in stuck) <= len(stuck):  # It is in the older half.
        plan.reached(seen.now + RECHECK_SECONDS, seen.now)
        return obstacle

    for pod in seen.pods:
        plan.remove(pod)
    plan.create, plan.poll = [], None
    plan.account(coordinator="")
    plan.events.append(Event("Yielded", "gave up its coordinator so that an older job has room for a worker"))
    return _wait_in_line(seen, plan, claim)


def _wait_in_line(seen: Observation, plan: Decision, claim: RoomClaim) -> Obstacle:
    if claim.state != "yielded":
        plan.memory.claim = replace(claim, state="yielded", since=seen.now, could_yield=False)
    plan.reached(seen.now + RECHECK_SECONDS, seen.now)
    where = "the cluster" if claim.scarce == "nodes" else "the namespace's quota"
    return Obstacle("Queued", f"in line for room in {where}, where older jobs go first", "quota")


def _rivals(seen: Observation, claim: RoomClaim) -> list[RoomClaim]:
    return [rival for rival in seen.claims if rival.scarce == claim.scarce and _competes(seen, rival)]


def _competes(seen: Observation, claim: RoomClaim) -> bool:
    return claim.scarce == "nodes" or claim.rank[1] == seen.job.metadata.namespace
