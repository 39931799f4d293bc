"""How many map and reduce pods a job has, and under which locality rules.

A pod starts only for tasks that no other pod is free to take, and stays between rounds. When room is short, pods
that the phase at hand cannot use give way, so room for a coordinator and one worker finishes any job.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import permutations
from math import ceil

from kubereduce.base.progress import Role
from kubereduce.engine.protocol.control import Demand
from kubereduce_operator.builders.pod import NewPod
from kubereduce_operator.builders.sizing import size_of
from kubereduce_operator.decide import losses, room
from kubereduce_operator.decide.model import Contact, Decision, Observation
from kubereduce_operator.pods import Obstacle, Pod

ROLES: tuple[Role, ...] = ("map", "reduce")
IDLE_SECONDS = 60
GIVE_WAY_SECONDS = 5  # A shortage that leaves the job some pods may be over before a swap would pay.
STARTING = Obstacle("Starting", "a pod is starting")


class Fleet:
    """A job's workers of one role, set against its tasks. Both are counted by locality rule, where None is no rule."""

    def __init__(self, seen: Observation, role: Role, workers: Sequence[Pod], demand: Sequence[Demand], busy: set[str]):
        self.role, self.busy = role, busy
        self.pods = [pod for pod in workers if pod.role == role]
        self.limit: int = getattr(seen.spec, role).parallelism
        self.refusal = seen.refusals.get(role)
        locality = seen.spec.locality if role == "map" else None
        self.strict = bool(locality and locality.policy == "Required")
        self.tasks: Counter[int | None] = Counter()
        self.runnable: set[int | None] = set()
        for each in demand:
            if each.role == role and each.tasks > 0:
                rule = each.rule if locality and each.rule in range(len(locality.rules)) else None
                self.tasks[rule] += min(each.tasks, 10**9)
                if not each.upcoming:
                    self.runnable.add(rule)
        self.processes = size_of(seen.spec, role).processes
        self.need = Counter({rule: ceil(tasks / self.processes) for rule, tasks in self.tasks.items()})
        self.is_helping = False  # With tasks of the other role that are runnable now.

    def help(self, other: "Fleet") -> None:
        """The other fleet needs no pods for the tasks that this one will be free to take."""
        pods = sum(not pod.obstacle for pod in self.pods)
        self.is_helping = None in other.runnable
        if self.is_helping:
            pods -= sum(self.need[rule] for rule in self.runnable)
        else:  # By then this one has grown, and has finished its own.
            pods += sum(rule in self.runnable for rule in self.missing())
        other.need[None] = ceil(max(other.tasks[None] - max(pods, 0) * self.processes, 0) / other.processes)

    def have(self) -> Counter[int | None]:
        return Counter(pod.rule for pod in self.pods)

    def serves(self, pod: Pod) -> bool:
        """Whether the pod could take a task that is runnable now."""
        if self.is_helping and not pod.obstacle:
            return True
        return pod.rule in self.runnable if self.strict else bool(self.runnable)

    def by_worth(self) -> list[Pod]:
        """The cheapest to lose come first."""
        return sorted(self.pods, key=lambda pod: (pod.name in self.busy, pod.running, bool(pod.node), -pod.number))

    def spare(self) -> list[Pod]:
        """Idle pods beyond what their rule needs."""
        surplus, spare = self.have() - self.need, []
        for pod in self.by_worth():
            if surplus[pod.rule] > 0 and pod.name not in self.busy:
                surplus[pod.rule] -= 1
                spare.append(pod)
        return spare

    def missing(self) -> list[int | None]:
        """The rule of each pod that could be added, the neediest first."""
        have = self.have()
        lacking = self.need - have
        if not self.strict:
            lacking[None] -= (have - self.need).total()  # Any pod can read input that no rule covers.
        slots = self.limit - len(self.pods) + len(self.spare())
        rules: list[int | None] = []
        while len(rules) < slots and (lacking := +lacking):
            rule = max(lacking, key=lambda it: (it in self.runnable, not have[it], self.tasks[it] / (have[it] + 1)))
            rules.append(rule)
            have[rule] += 1
            lacking[rule] -= 1
        return rules

    def obstacles(self) -> list[Obstacle]:
        """What keeps pods from the runnable tasks."""
        found = [pod.obstacle or STARTING for pod in self.pods if self.serves(pod) and not pod.running]
        if self.runnable.intersection(self.missing()):
            found.append(self.refusal.obstacle if self.refusal else STARTING)
        return found

    def dismiss(self, plan: Decision, pod: Pod, why: str) -> None:
        self.pods.remove(pod)
        losses.dismiss(plan, pod, why)


def fit_to_demand(
    seen: Observation, plan: Decision, leader: Pod, contact: Contact | None, workers: Sequence[Pod]
) -> Obstacle | None:
    """Add and remove workers. Returns what keeps the phase at hand from having all the pods it could use."""
    report = contact.report if contact else None
    # Nearly every job begins with a map task, so its first pod starts as soon as the coordinator has a node.
    head_start = not report and not plan.status.pods.workers and not seen.spec.locality
    demand = report.demand if report else [Demand("map", None, 1, upcoming=True)] if head_start else []
    fleets = [Fleet(seen, role, workers, demand, set(report.busy_pods) if report else set()) for role in ROLES]
    for fleet, other in sorted(permutations(fleets), key=lambda pair: not pair[1].runnable):
        if report and fleet.role in report.helpers:
            fleet.help(other)

    suspects = losses.nodes_to_avoid(seen, plan)
    _shrink(seen, plan, fleets)
    _make_room_on_healthy_nodes(plan, fleets, suspects)
    obstacles = [obstacle for fleet in fleets for obstacle in fleet.obstacles()]
    _give_way(seen, plan, fleets, obstacles)
    shortfall = min(obstacles, key=lambda obstacle: obstacle is STARTING, default=None)
    if suspects and _is_room_being_freed(seen, plan, suspects):
        return shortfall
    if (head_start and leader.node and not leader.obstacle) or (leader.ip and contact and not contact.failure):
        has_room = shortfall in (None, STARTING) and not room.is_contended(seen) and not suspects
        for fleet in sorted(fleets, key=lambda fleet: not fleet.runnable):
            _grow(seen, plan, leader, fleet, ahead_of_need=has_room)
    return shortfall


def _shrink(seen: Observation, plan: Decision, fleets: Sequence[Fleet]) -> None:
    earlier, plan.memory.needed_at = plan.memory.needed_at, {}
    for fleet in fleets:
        for pod in fleet.by_worth()[: max(0, len(fleet.pods) - fleet.limit)]:
            fleet.dismiss(plan, pod, "was removed because parallelism was lowered")
        plan.memory.needed_at |= {pod.name: seen.now for pod in fleet.pods}
        for pod in fleet.spare():
            needed_at = plan.memory.needed_at[pod.name] = earlier.get(pod.name, seen.now)
            if plan.reached(needed_at + IDLE_SECONDS, seen.now):
                fleet.dismiss(plan, pod, "was removed because it was idle")


def _give_way(seen: Observation, plan: Decision, fleets: Sequence[Fleet], obstacles: Sequence[Obstacle]) -> None:
    scarce = {obstacle.scarce for obstacle in obstacles if obstacle.scarce}
    if not scarce:
        plan.memory.short_since = None
        return
    if plan.memory.short_since is None:
        plan.memory.short_since = seen.now
    placed = any(pod.node and fleet.serves(pod) for fleet in fleets for pod in fleet.pods)
    # Every pod of a queued job passes a gate, so being at one is no sign of shortage until it lasts.
    if (placed or scarce == {"gate"}) and not plan.reached(plan.memory.short_since + GIVE_WAY_SECONDS, seen.now):
        return
    for fleet in fleets:
        for pod in list(fleet.pods):
            if not fleet.serves(pod) and pod.name not in fleet.busy:
                fleet.dismiss(plan, pod, "gave way to the phase at hand")


def _make_room_on_healthy_nodes(plan: Decision, fleets: Sequence[Fleet], suspects: Sequence[str]) -> None:
    """A pod that was told to avoid a silent node lands there only if the others are full. It would never start."""
    pods = [(fleet, pod) for fleet in fleets for pod in fleet.pods if pod.node]
    stuck = [(fleet, pod) for fleet, pod in pods if pod.node in suspects and fleet.serves(pod) and not pod.acknowledged]
    useless = [(fleet, pod) for fleet, pod in pods if not fleet.serves(pod) and pod.name not in fleet.busy]
    if stuck and (in_the_way := [(fleet, pod) for fleet, pod in useless if pod.node not in suspects]):
        for fleet, pod in in_the_way:
            fleet.dismiss(plan, pod, "gave way to the phase at hand")
        for fleet, pod in stuck:
            fleet.dismiss(plan, pod, f"was not started by node {pod.node}")
            plan.remove(pod, force=True)


def _is_room_being_freed(seen: Observation, plan: Decision, suspects: Sequence[str]) -> bool:
    """Until it is free, the scheduler would send a new pod to a silent node."""
    leaving = (pod for pod in seen.pods if pod.name in plan.delete or pod.delete_by)
    return any(pod.node and pod.node not in suspects and not pod.forced for pod in leaving)


def _grow(seen: Observation, plan: Decision, leader: Pod, fleet: Fleet, *, ahead_of_need: bool) -> None:
    rules = [rule for rule in fleet.missing() if ahead_of_need or rule in fleet.runnable]
    if not rules or not losses.may_create(seen, plan, fleet.role):
        return
    for pod in fleet.spare()[: max(0, len(fleet.pods) + len(rules) - fleet.limit)]:
        fleet.dismiss(plan, pod, "made way for another locality rule")
    memory, avoid = plan.status.pods.memory.get(fleet.role, 0), losses.nodes_to_avoid(seen, plan)
    incarnation = leader.incarnation if leader.ip else 0
    for rule in rules:
        number = plan.status.pods.workers + len(plan.create) + 1
        plan.create.append(NewPod(fleet.role, incarnation, number, leader.ip, rule, memory, avoid))
