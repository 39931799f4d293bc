from msgspec.structs import replace

from kubereduce_operator.decide.model import Refusal, RoomClaim
from tests.support.situations import (
    GATE,
    NO_ROOM,
    NOW,
    QUOTA,
    check,
    pending,
    pod,
    report,
    running,
    situation,
    table,
    tasks,
)

FRESH = {"workers": 0}
SOON = tasks("reduce", 1, upcoming=True)


def rules(policy, parallelism):
    three = [{"prefix": f"s3://data/{name}", "nodeSelector": {"zone": name}} for name in "abc"]
    return {"locality": {"policy": policy, "rules": three}, "map": {"parallelism": parallelism}}


def refused(role):
    return {role: Refusal(QUOTA, NOW - 1, NOW + 1)}


def gone(*pods):
    return {"delete": list(pods), "losses": dict.fromkeys(pods, "Disrupted")}


@table(
    situation(
        "no worker before the coordinator has a node",
        running(coordinator=pending("coordinator-1", node=""), ledger=FRESH),
    ),
    situation(
        "then one starts beside it", running(coordinator=pending("coordinator-1"), ledger=FRESH), create=["map-1"]
    ),
    situation("the first map pod starts before the first report", running(ledger=FRESH), create=["map-1"]),
    situation("but not where rules must place it", running(ledger=FRESH, spec=rules("Preferred", 2))),
    situation("nor after a restart", running()),
    situation(
        "no more pods than tasks", running(report(tasks("map", 2), SOON)), create=["map-10", "map-11", "reduce-12"]
    ),
    situation(
        "a pod of four CPUs takes four tasks",
        running(report(tasks("map", 5)), spec={"map": {"resources": {"limits": {"cpu": 4}}}}),
        create=["map-10", "map-11"],
    ),
    situation(
        "no more pods than parallelism, whatever the report asks",
        running(report(tasks("map", 10**30, rule=77), tasks("reduce", -5)), pod("map-1"), pod("map-2")),
        create=["map-10", "map-11"],
    ),
    situation(
        "the phase at hand comes first",
        running(report(tasks("map", 1, upcoming=True), tasks("reduce", 1))),
        create=["reduce-10", "map-11"],
    ),
    situation("pods stay between rounds", running(report(), pod("map-1"), pod("reduce-2")), wake_in=60),
    situation(
        "but not for long",
        running(report(tasks("reduce", 1), busy_pods=["reduce-2"]), pod("map-1"), pod("reduce-2")),
        {"needed_at": {"map-1": NOW - 60, "reduce-2": NOW - 60}},
        **gone("map-1"),
    ),
    situation(
        "lower parallelism removes starting pods, then idle ones",
        running(
            report(tasks("map", 9), busy_pods=["map-3"]),
            *(pod("map-1"), pending("map-2"), pod("map-3")),
            spec={"map": {"parallelism": 1}},
        ),
        **gone("map-1", "map-2"),
    ),
    situation(
        "an idle map pod gives way to a reduce pod that the quota refuses",
        running(report(tasks("reduce", 1)), pod("map-1"), refusals=refused("reduce")),
        **gone("map-1"),
    ),
    situation(
        "an early reduce pod gives way to a map pod that does not fit",
        running(report(tasks("map", 1), SOON), pending("map-1", NO_ROOM), pod("reduce-2")),
        **gone("reduce-2"),
    ),
    situation("and does not come back", running(report(tasks("map", 1), SOON), pending("map-1", NO_ROOM))),
    situation(
        "nothing gives way to a pod that is only early",
        running(report(tasks("map", 1), SOON), pod("map-1"), pod("map-2"), refusals=refused("reduce")),
    ),
    situation(
        "a phase that has some pods waits before it takes more",
        running(report(tasks("reduce", 2)), pod("map-1"), pod("reduce-2"), pending("reduce-3", NO_ROOM)),
        wake_in=5,
    ),
    situation(
        "and then takes them",
        running(report(tasks("reduce", 2)), pod("map-1"), pod("reduce-2"), pending("reduce-3", NO_ROOM)),
        {"short_since": NOW - 5},
        **gone("map-1"),
    ),
    situation(
        "a moment at a gate is no shortage",
        running(report(tasks("reduce", 1)), pod("map-1"), pending("reduce-2", GATE)),
    ),
)
def test_scaling(seen, memory, expected):
    check(seen, memory, expected)


@table(
    situation(
        "each rule gets a pod before any gets two",
        running(report(tasks("map", 90, 0), tasks("map", 1, 1), tasks("map", 9, 2)), spec=rules("Required", 4)),
        create=["map-10@0", "map-11@2", "map-12@1", "map-13@0"],
    ),
    situation(
        "with more rules than pods, a rule waits its turn",
        running(report(tasks("map", 1, 0), tasks("map", 5, 1)), pod("map-1", rule=0), spec=rules("Required", 1)),
    ),
    situation(
        "and gets it when another's splits run out",
        running(report(tasks("map", 5, 1)), pod("map-1", rule=0), spec=rules("Required", 1)),
        create=["map-10@1"],
        **gone("map-1"),
    ),
    situation(
        "under Required, input without a rule needs a pod without one",
        running(report(tasks("map", 1)), pod("map-1", rule=0), spec=rules("Required", 2)),
        create=["map-10"],
    ),
    situation(
        "under Required, another rule's idle pod frees the quota",
        running(report(tasks("map", 1, 1)), pod("map-1", rule=0), spec=rules("Required", 2), refusals=refused("map")),
        **gone("map-1"),
    ),
    situation(
        "under Preferred any pod reads input without a rule, so later rounds keep their pods",
        running(report(tasks("map", 2)), pod("map-1", rule=0), pod("map-2", rule=1), spec=rules("Preferred", 2)),
    ),
    situation(
        "under Preferred a pod that has stolen a task is left to it",
        running(report(tasks("map", 5, 1), busy_pods=["map-1"]), pod("map-1", rule=0), spec=rules("Preferred", 1)),
    ),
)
def test_locality(seen, memory, expected):
    check(seen, memory, expected)


BOTH = ["map", "reduce"]
SILENT = {"suspect_nodes": {"node2": NOW - 10}}


@table(
    situation(
        "one pod runs both tasks of a small job",
        running(report(tasks("map", 1), SOON, helpers=BOTH)),
        create=["map-10"],
    ),
    situation(
        "reduce pods start for the tasks that map pods cannot cover",
        running(report(tasks("map", 2), tasks("reduce", 3, upcoming=True), helpers=BOTH)),
        create=["map-10", "map-11", "reduce-12"],
    ),
    situation(
        "a later round's map tasks count on idle reduce pods",
        running(report(tasks("map", 3), helpers=BOTH), pod("reduce-1"), pod("reduce-2")),
        create=["map-10"],
    ),
    situation(
        "but not on those that have tasks of their own",
        running(report(tasks("map", 1), tasks("reduce", 1), helpers=BOTH), pod("reduce-1")),
        create=["map-10"],
    ),
    situation(
        "nor on those that cannot start",
        running(report(tasks("map", 1), helpers=BOTH), pending("reduce-1", NO_ROOM)),
        create=["map-10"],
    ),
    situation(
        "nor on smaller ones",
        running(report(tasks("reduce", 1), helpers=["reduce"]), pod("map-1")),
        create=["reduce-10"],
    ),
    situation(
        "nor for input that a rule covers",
        running(report(tasks("map", 1, 0), helpers=BOTH), pod("reduce-1"), spec=rules("Preferred", 2)),
        create=["map-10@0"],
    ),
    situation(
        "a pod that can help does not give way",
        running(report(tasks("reduce", 2), helpers=BOTH), pod("map-1"), refusals=refused("reduce")),
        {"short_since": NOW - 5},
    ),
    situation(
        "an idle pod gives way to one that found room only on a silent node",
        running(report(tasks("map", 1), SOON), pod("reduce-1"), pending("map-2", node="node2", acknowledged=False)),
        SILENT,
        delete=["map-2!", "reduce-1"],
        losses={"map-2": "Disrupted", "reduce-1": "Disrupted"},
    ),
    situation(
        "whose replacement waits until the room is free",
        running(report(tasks("map", 1), SOON), pod("reduce-1", delete_by=NOW + 5)),
        SILENT | {"lost": {"reduce-1"}},
    ),
    situation("and then has it to itself", running(report(tasks("map", 1), SOON)), SILENT, create=["map-10"]),
)
def test_pods_of_the_other_role(seen, memory, expected):
    check(seen, memory, expected)


def claim(age, state="starved", seconds=5, namespace="team", scarce="quota"):
    """The job under test is 100 seconds old."""
    return RoomClaim((NOW - age, namespace, "job"), scarce, state, NOW - seconds, could_yield=state == "starved")


def starved(*claims):
    return running(report(tasks("map", 1)), refusals=refused("map"), claims=claims)


def absent(*claims, **fields):
    return running(coordinator=False, ledger={"coordinator": ""}, claims=claims, **fields)


STARVED, YIELDED = {"claim": claim(100)}, {"claim": claim(100, "yielded")}


@table(
    situation("a starved job says so to the others", starved(), claim="starved"),
    situation(
        "of two that hold only coordinators, the younger yields",
        starved(claim(200)),
        STARVED,
        delete=["coordinator-1"],
        claim="yielded",
        waiting="Queued",
        timed=False,
        crashes=0,
    ),
    situation("the older does not", starved(claim(50)), STARVED, claim="starved"),
    situation("nor the middle one of three", starved(claim(200), claim(50)), STARVED, claim="starved"),
    situation("not at the first refusal", starved(claim(200)), claim="starved"),
    situation("not to another namespace's quota", starved(claim(200, namespace="other")), STARVED, claim="starved"),
    situation("not to a job that still holds a worker", starved(replace(claim(200), could_yield=False)), STARVED),
    situation(
        "in a full cluster, to any namespace",
        running(report(tasks("map", 1)), pending("map-1", NO_ROOM), claims=[claim(200, namespace="x", scarce="nodes")]),
        {"claim": claim(100, seconds=20, scarce="nodes")},
        delete=["coordinator-1", "map-1"],
    ),
    situation("it stays away while the older job is starved", absent(claim(200)), YIELDED, waiting="Queued", wake_in=1),
    situation("and returns when it is not", absent(claim(50)), YIELDED, create=["coordinator-2"], claim="returning"),
    situation(
        "or when that job seems to ask the impossible",
        absent(claim(200, seconds=60)),
        {"claim": claim(100, "yielded", 15)},
        create=["coordinator-2"],
    ),
    situation("jobs return a few at a time", absent(*[claim(200, "returning")] * 4), YIELDED, waiting="Queued"),
    situation("none while the API server has no time", absent(turns=0), YIELDED, waiting="Queued", wake_in=1),
    situation("its one turn is the oldest's", absent(claim(200, "yielded"), turns=1), YIELDED, waiting="Queued"),
    situation("which takes it", absent(claim(50, "yielded"), turns=1), YIELDED, create=["coordinator-2"]),
    situation("a worker ends the claim", running(report(tasks("map", 1)), pod("map-1")), STARVED, claim=None),
    situation(
        "no pod starts early while another job is starved",
        running(report(tasks("map", 1), SOON), pod("map-1"), claims=[claim(50)]),
    ),
)
def test_jobs_competing_for_room(seen, memory, expected):
    check(seen, memory, expected)
