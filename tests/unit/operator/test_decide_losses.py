from kubereduce.base.sizes import GIB
from kubereduce_operator.decide.model import Setback
from kubereduce_operator.pods import End, Obstacle
from tests.support.situations import NO_ROOM, NOW, check, pending, pod, report, running, situation, table, tasks

CRASH = End("Crashed", "exited with code 1", "Traceback\nOSError")
OOM = End("OutOfMemory", "ran out of memory at its limit of 1 GiB")
EVICTED = End("Disrupted", "was evicted")
ONE_TASK = report(tasks("map", 1))
CEILING = {"map": {"memoryCeiling": "3Gi"}}


def setbacks(role, count, retry_at=NOW):
    return {"setbacks": {role: Setback(count, Obstacle("Lost", ""), retry_at)}}


def unanswered(seconds, unreachable=0):
    return {"heard_at": NOW - seconds, "failure": "timed out", "unreachable": unreachable}


@table(
    situation(
        "a crashed worker is reported and replaced at once",
        running(ONE_TASK, pod("map-1", end=CRASH)),
        create=["map-10"],
        delete=["map-1"],
        losses={"map-1": "Crashed"},
    ),
    situation(
        "an evicted worker is replaced before it has gone, at no cost",
        running(ONE_TASK, pod("map-1", end=EVICTED, delete_by=NOW + 5)),
        create=["map-10"],
        losses={"map-1": "Disrupted"},
    ),
    situation(
        "a loss is reported once",
        running(ONE_TASK, pod("map-1", end=EVICTED, delete_by=NOW + 5), pod("map-2")),
        {"lost": {"map-1"}},
    ),
    situation(
        "a worker that vanished unseen is missed",
        running(ONE_TASK),
        {"workers": {"map-1"}},
        create=["map-10"],
        losses={"map-1": "Disrupted"},
    ),
    situation(
        "so is one that vanished while the operator was down",
        running(report(tasks("map", 1), busy_pods=["map-1"])),
        create=["map-10"],
        losses={"map-1": "Disrupted"},
    ),
    situation(
        "a silent worker is forced out, with what was starting on its node, and the node is avoided",
        running(
            report(tasks("map", 2), silent_pods=["map-1"]), pod("map-1", node="node2"), pending("map-2", node="node2")
        ),
        create=["map-10", "map-11"],
        delete=["map-1!", "map-2!"],
        losses={"map-1": "Disrupted", "map-2": "Disrupted"},
        avoid=["node2"],
    ),
    situation(
        "suspicion fades", running(ONE_TASK), {"suspect_nodes": {"node2": NOW - 120}}, create=["map-10"], avoid=[]
    ),
    situation(
        "a pod with no container status is given some time",
        running(ONE_TASK, pending("map-1", acknowledged=False)),
        wake_in=25,
    ),
    situation(
        "and is then replaced elsewhere",
        running(ONE_TASK, pending("map-1", acknowledged=False, bound_at=NOW - 30)),
        create=["map-10"],
        delete=["map-1!"],
        losses={"map-1": "Disrupted"},
        avoid=["node1"],
    ),
    situation("a slow image pull is not a dead node", running(ONE_TASK, pending("map-1", bound_at=NOW - 200))),
    situation(
        "workers that keep ending are replaced more slowly",
        running(ONE_TASK, pod("map-1", end=CRASH)),
        setbacks("map", 8),
        delete=["map-1"],
        losses={"map-1": "Crashed"},
        wake_in=2,
    ),
    situation(
        "until a task finishes",
        running(report(tasks("map", 1), tasks_done=1)),
        setbacks("map", 99, NOW + 30),
        create=["map-10"],
    ),
    situation(
        "out of memory with no ceiling keeps the size",
        running(ONE_TASK, pod("map-1", end=OOM)),
        create=["map-10"],
        delete=["map-1"],
        losses={"map-1": "OutOfMemory"},
        memory=[0],
    ),
    situation(
        "with a ceiling every pod of the role is doubled",
        running(report(tasks("map", 2)), pod("map-1", end=OOM), pod("map-2"), pod("reduce-3"), spec=CEILING),
        create=["map-10", "map-11"],
        delete=["map-1", "map-2"],
        losses={"map-1": "OutOfMemory", "map-2": "Disrupted"},
        memory=[2 * GIB, 2 * GIB],
    ),
    situation(
        "a report cannot raise memory past the ceiling",
        running(report(tasks("map", 1), out_of_memory={"map": 10**18}), spec=CEILING),
        create=["map-10"],
        memory=[3 * GIB],
    ),
    situation(
        "a task's last attempt gets the whole ceiling",
        running(report(tasks("map", 1), out_of_memory={"map": 3}), spec={"map": {"memoryCeiling": "64Gi"}}),
        create=["map-10"],
        memory=[64 * GIB],
    ),
    situation(
        "one kill, seen twice, doubles once",
        running(
            report(tasks("map", 1), out_of_memory={"map": 1}),
            pod("map-2", memory=2 * GIB),
            spec=CEILING,
            ledger={"memory": {"map": 2 * GIB}},
        ),
    ),
)
def test_workers(seen, memory, expected):
    check(seen, memory, expected)


@table(
    situation(
        "a deleted coordinator is replaced at no cost, and its workers stay",
        running(ONE_TASK, pod("map-1"), coordinator=False),
        create=["coordinator-2"],
        crashes=0,
    ),
    situation(
        "an evicted one is replaced before it has gone",
        running(coordinator=pod("coordinator-1", end=EVICTED, delete_by=NOW + 5), spec={"maxAttempts": 1}),
        create=["coordinator-2"],
    ),
    situation(
        "a crash counts",
        running(coordinator=pod("coordinator-1", end=CRASH)),
        create=["coordinator-2"],
        delete=["coordinator-1"],
        crashes=1,
    ),
    situation(
        "but only once, if its pod could not be deleted",
        running(coordinator=pod("coordinator-1", end=CRASH), ledger={"coordinator": "", "crashes": 1}),
        create=["coordinator-2"],
        delete=["coordinator-1"],
        crashes=1,
    ),
    situation(
        "a second crash waits",
        running(coordinator=pod("coordinator-1", end=CRASH), ledger={"crashes": 1}),
        setbacks("coordinator", 1),
        delete=["coordinator-1"],
        waiting="CoordinatorLost",
        wake_in=2,
    ),
    situation(
        "the last crash fails the job",
        running(coordinator=pod("coordinator-1", end=CRASH), ledger={"crashes": 3}),
        error="CoordinatorCrashed",
        create=["coordinator-2"],
    ),
    situation(
        "as does the last out-of-memory kill",
        running(coordinator=pod("coordinator-1", end=OOM), ledger={"crashes": 3}),
        error="OutOfMemory",
        create=["coordinator-2"],
    ),
    situation(
        "progress forgives earlier crashes",
        running(report(tasks_done=1), coordinator=pod("coordinator-1", end=CRASH), ledger={"crashes": 3}),
        create=["coordinator-2"],
        delete=["coordinator-1"],
        crashes=1,
    ),
    situation(
        "a coordinator that the status missed is adopted, not duplicated",
        running(None, pod("map-1"), coordinator=pod("coordinator-2")),
        invite=["10.0.0.1"],
    ),
    situation(
        "a worker that the status missed keeps its number",
        running(report(tasks("map", 2)), pod("map-12")),
        create=["map-13"],
    ),
    situation(
        "an unreachable coordinator is replaced on another node, at no cost",
        running(ONE_TASK, contact=unanswered(8, unreachable=2)),
        create=["coordinator-2"],
        delete=["coordinator-1!"],
        avoid=["node1"],
        crashes=0,
    ),
    situation("one lost connection is not enough", running(ONE_TASK, contact=unanswered(20, unreachable=1))),
    situation(
        "one that was never reached counts, so a network policy cannot loop for ever",
        running(contact=unanswered(30, unreachable=9), ledger={"crashes": 3}),
        delete=["coordinator-1!"],
        error="CoordinatorCrashed",
    ),
    situation(
        "a busy coordinator is waited for, and gets no new workers meanwhile",
        running(ONE_TASK, contact=unanswered(599)),
        waiting="CoordinatorSilent",
    ),
    situation(
        "a hung one is replaced",
        running(ONE_TASK, contact=unanswered(600)),
        create=["coordinator-2"],
        delete=["coordinator-1"],
        crashes=1,
    ),
)
def test_coordinators(seen, memory, expected):
    check(seen, memory, expected)


def succeeded_by(said, *workers):
    """A job whose second coordinator has said this."""
    ledger = {"coordinator": "coordinator-2", "incarnation": 2}
    return running(said, *workers, coordinator=pod("coordinator-2"), ledger=ledger, contact={"pod": "coordinator-2"})


BLOCKED = running(None, pod("map-1"), coordinator=pending("coordinator-2", NO_ROOM))


@table(
    situation(
        "an earlier one's worker is called, not replaced", succeeded_by(ONE_TASK, pod("map-1")), invite=["10.0.0.1"]
    ),
    situation(
        "until it has joined",
        succeeded_by(report(tasks("map", 1), idle_pods=["map-1"]), pod("map-1")),
        {"absent_since": {"map-1": NOW - 99}},
        invite=[],
    ),
    situation(
        "one that does not come is replaced",
        succeeded_by(ONE_TASK, pod("map-1")),
        {"absent_since": {"map-1": NOW - 20}},
        create=["map-10"],
        delete=["map-1"],
        losses={"map-1": "Disrupted"},
        events=["WorkerLost"],
    ),
    situation(
        "one that a suspension removed is no news",
        succeeded_by(report(), pod("map-1", end=EVICTED, delete_by=NOW + 5)),
        events=[],
    ),
    situation(
        "those on the coordinator's dead node go with it",
        running(ONE_TASK, pod("map-1"), pod("map-2", node="node2"), contact=unanswered(8, unreachable=2)),
        create=["coordinator-2"],
        delete=["coordinator-1!", "map-1!"],
        losses={"map-1": "Disrupted"},
    ),
    situation("workers wait a moment for a coordinator that lacks room", BLOCKED, wake_in=5),
    situation(
        "and then give it theirs", BLOCKED, {"blocked_since": NOW - 5}, delete=["map-1"], losses={"map-1": "Disrupted"}
    ),
)
def test_workers_that_outlive_their_coordinator(seen, memory, expected):
    check(seen, memory, expected)
