"""What can go wrong, where it can strike, and the faults that a seed draws."""

from collections import Counter
from typing import NamedTuple

_OF_COORDINATOR = [
    "coordinator crashes",
    "coordinator is evicted",
    *["coordinator freezes"] * 2,
    "coordinator is cut off",
]
_OF_STORE = ["request fails", "answer is lost", "request lands late"]
_OF_UPLOADS = ["uploads expire", "an upload expires"]
_OF_POD = ["pod crashes", "pod runs out of memory", "pod is evicted", "pod freezes"]

# Each kind of moment, with about how many of them a job has, and the faults that can strike at one.
MOMENTS = {
    "request": (50, [*_OF_COORDINATOR, *_OF_STORE]),  # A coordinator's, before or after it takes effect.
    "late request": (50, [*_OF_COORDINATOR, *_OF_STORE, *_OF_UPLOADS]),  # The same, once `main` has ended.
    "turn": (25, [*_OF_COORDINATOR, *_OF_UPLOADS, "job is suspended", "operator restarts", "poll is repeated"]),
    "message": (30, [*_OF_POD, "process crashes", "connection is reset", "message is late", "message is repeated"]),
    "task": (8, [*_OF_POD, "process crashes", "task raises", "task hangs", "task is slow", "assignment is lost"]),
    "report": (8, ["report is lost", "message is late", *["message is repeated"] * 3, "connection is reset"]),
    "API call": (20, ["operator restarts", "call fails", "call's answer is lost"]),
    "watch event": (15, ["event is lost", "watch goes stale"]),
}

# Each of these may cost one attempt. A job is allowed just one more than it can lose, so the others must cost none.
COSTLY = {
    "coordinator crashes",
    "coordinator freezes",  # If the operator has never reached it, it cannot tell this from a fault of the job's.
    "coordinator is cut off",
    *_OF_STORE,
    "pod crashes",
    "pod runs out of memory",
    "process crashes",
    "connection is reset",
    "task raises",
    "task hangs",
    "assignment is lost",
    "report is lost",
}


class Fault(NamedTuple):
    moment: str
    number: int  # It strikes when that kind of moment comes for this time, counted from 0.
    kind: str


def draw(random):
    """Often from only a few kinds of moment, so that faults of one kind meet each other."""
    count = random.choice([1, 2, 3, 4, 6, 9])
    moments = random.sample(list(MOMENTS), random.choice([1, 2, 3, len(MOMENTS)]))
    faults = []
    for _ in range(count):
        moment = random.choice(moments)
        usual, kinds = MOMENTS[moment]
        faults.append(Fault(moment, random.randrange(usual + usual * count // 6), random.choice(kinds)))
    return faults


class Faults:
    def __init__(self, planned, note):
        self.passed = Counter()
        self.struck = []
        self._planned = {(fault.moment, fault.number): fault.kind for fault in planned}
        self._note = note

    def at(self, moment, where):
        """The fault that strikes now, if any."""
        kind = self._planned.get((moment, self.passed[moment]))
        self.passed[moment] += 1
        if kind:
            self.struck.append(kind)
            self._note(f"FAULT: {kind}, at {where}")
        return kind
