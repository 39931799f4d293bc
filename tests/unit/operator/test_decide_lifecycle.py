from math import inf

from msgspec.structs import replace

from kubereduce.base.progress import Failure, Progress
from kubereduce.spec.status import Condition, FailureStatus, TaskCounts, Waiting
from kubereduce_operator.decide import decide
from kubereduce_operator.decide.model import Contact, Memory, Refusal, Setback
from kubereduce_operator.pods import End, Obstacle
from tests.support.situations import (
    GATE,
    NO_ROOM,
    NOW,
    QUOTA,
    ago,
    check,
    new,
    pending,
    pod,
    report,
    running,
    situation,
    table,
    tasks,
)

DONE = report(progress=Progress("Succeeded"))
CRASH = End("Crashed", "exited with code 1")
CRASHED = FailureStatus("CoordinatorCrashed", "", worker="coordinator-1")
LATE = FailureStatus("DeadlineExceeded", "")
BAD_IMAGE = Obstacle("ImagePullBackOff", "not found")
SUSPENDED = {"phase": "Suspended", "start_time": None, "conditions": [Condition("Suspended", "True", "", "", ago(9))]}


def finished(phase, seconds_ago=0, *pods, error=None, **options):
    return running(None, *pods, status={"phase": phase, "completion_time": ago(seconds_ago), "error": error}, **options)


def given_up(*pods, last=None, said=None, error=LATE, **status):
    """`last` is the coordinator that is to end the job."""
    ledger = {"coordinator": last.name if last else "", "incarnation": 2 if last else 1}
    contact = {"pod": last.name} if said else None
    status["error"] = error
    return running(said, *pods, coordinator=last or False, status=status, ledger=ledger, contact=contact)


def being_deleted(seen):
    return replace(seen, job=replace(seen.job, metadata=replace(seen.job.metadata, deletion_timestamp=ago(0))))


def waited(seconds, reason):
    return {"waiting": Waiting(reason, "", ago(seconds))}


@table(
    situation("a new job gets its coordinator at once", new(), create=["coordinator-1"], phase="Pending"),
    situation("a job with nowhere to keep a journal fails", new(input=None, output=None), error="InvalidSpec"),
    situation("a job created suspended starts nothing", new(suspend=True), phase="Suspended"),
    situation(
        "success is written before any pod goes",
        running(DONE, pod("map-1")),
        phase="Succeeded",
        conditions={"Complete": "True", "Finished": "True"},
        events=["Succeeded"],
    ),
    situation(
        "failure is written before any pod goes",
        running(report(progress=Progress("Failed", error=Failure("Exception", "boom")))),
        error="Exception",
        conditions={"Failed": "True", "Finished": "True"},
    ),
    situation("a final report outlives its coordinator", running(DONE, coordinator=False), phase="Succeeded"),
    situation("a final report beats a suspension", running(DONE, spec={"suspend": True}), phase="Succeeded"),
    situation(
        "an unwritten final status deletes nothing",
        replace(running(None, pod("map-1")), status=finished("Succeeded").status),
    ),
    situation(
        "a finished job's pods go, even with a sidecar",
        finished("Succeeded", 0, pod("map-1", has_sidecars=True, end=End("Disrupted", "exited with code 0"))),
        delete=["coordinator-1", "map-1"],
    ),
    situation("a finished job is never reopened", finished("Succeeded", coordinator=False), wake_in=inf),
    situation(
        "a crashed coordinator stays for its log",
        finished("Failed", coordinator=pod("coordinator-1", end=CRASH), error=CRASHED),
        error="CoordinatorCrashed",
    ),
    situation(
        "but not if a sidecar would run on",
        finished("Failed", coordinator=pod("coordinator-1", end=CRASH, has_sidecars=True), error=CRASHED),
        error="CoordinatorCrashed",
        delete=["coordinator-1"],
    ),
    situation(
        "a pod that no kubelet confirms gone is forced",
        finished("Succeeded", 60, pod("map-1", delete_by=NOW - 10), pod("map-2", delete_by=NOW), coordinator=False),
        delete=["map-1!"],
        wake_in=10,
    ),
    situation(
        "a pod held by a finalizer is left alone",
        finished("Succeeded", 60, pod("map-1", delete_by=NOW - 50, forced=True), coordinator=False),
    ),
    situation("a job being deleted gets no new pod", being_deleted(running(coordinator=False))),
    situation("TTL waits", finished("Failed", 10, coordinator=False, spec={"ttlSecondsAfterFinished": 60}), wake_in=50),
    situation(
        "TTL expires", finished("Failed", 60, coordinator=False, spec={"ttlSecondsAfterFinished": 60}), delete_job=True
    ),
    situation("TTL spares a running job", running(report(), spec={"ttlSecondsAfterFinished": 0})),
    situation(
        "suspension frees every pod and blames none",
        running(report(busy_pods=["map-1"]), pod("map-1"), spec={"suspend": True}),
        delete=["coordinator-1", "map-1"],
        phase="Suspended",
        conditions={"Suspended": "True"},
    ),
    situation(
        "resuming restarts the deadline's clock",
        running(coordinator=False, status=SUSPENDED, ledger={"coordinator": ""}, spec={"activeDeadlineSeconds": 5}),
        create=["coordinator-2"],
        conditions={"Suspended": "False"},
        events=["Resumed"],
        wake_in=5,
    ),
    situation(
        "the deadline does not run while suspended",
        running(coordinator=False, status=SUSPENDED, spec={"suspend": True, "activeDeadlineSeconds": 1}),
        events=[],
    ),
    situation("the deadline waits", running(report(), spec={"activeDeadlineSeconds": 51}), wake_in=1),
    situation(
        "the deadline passes",
        running(report(), spec={"activeDeadlineSeconds": 50}),
        error="DeadlineExceeded",
        delete=["coordinator-1"],
    ),
    situation("a restarted operator asks before it applies the deadline", running(spec={"activeDeadlineSeconds": 9})),
    situation("and learns that the job was done", running(DONE, spec={"activeDeadlineSeconds": 9}), phase="Succeeded"),
    situation(
        "or gets no answer",
        running(contact={"heard_at": NOW - 5}, spec={"activeDeadlineSeconds": 9}),
        error="DeadlineExceeded",
        delete=["coordinator-1"],
    ),
)
def test_lifecycle(seen, memory, expected):
    check(seen, memory, expected)


LAST, FOR_LATENESS = pod("coordinator-2"), {"error": "DeadlineExceeded"}
CERTAIN = {"Failed": "True", "Finished": "True"}
IN_DOUBT = CERTAIN | {"Complete": "Unknown"}
NO_STORE = report(progress=Progress("Failed", error=Failure("StorageError", "access denied")), unrecorded=True)


@table(
    situation(
        "a job that never ran fails at once",
        running(coordinator=pending("coordinator-1", BAD_IMAGE), spec={"activeDeadlineSeconds": 9}),
        phase="Failed",
        conditions=CERTAIN,
        **FOR_LATENESS,
    ),
    situation(
        "a coordinator that has gone unheard may have run the whole job",
        running(coordinator=False, spec={"activeDeadlineSeconds": 9}),
        create=["coordinator-2"],
        conditions={},
        **FOR_LATENESS,
    ),
    situation(
        "a pod that shows as starting may be running",
        running(coordinator=pending("coordinator-1"), spec={"activeDeadlineSeconds": 9}),
        delete=["coordinator-1"],
        phase="Mapping",
        **FOR_LATENESS,
    ),
    situation(
        "a last coordinator on a lost node is forced out",
        replace(given_up(last=LAST), contact=Contact(LAST.name, NOW - 8, failure="no route", unreachable=2)),
        {"ending_since": NOW - 45},
        delete=["coordinator-2!"],
        wake_in=255,
        **FOR_LATENESS,
    ),
    situation(
        "any other first loses its pods, which might still write",
        given_up(pod("map-1"), pod("map-2", delete_by=NOW + 5)),
        delete=["map-1"],
        phase="Mapping",
        **FOR_LATENESS,
    ),
    situation("and then gets a last coordinator", given_up(), create=["coordinator-2"], **FOR_LATENESS),
    situation(
        "which gets no workers", given_up(last=LAST, said=report(progress=Progress())), wake_in=300, **FOR_LATENESS
    ),
    situation(
        "the job fails, for the operator's reason, when that one has tidied up",
        given_up(last=LAST, said=report(progress=Progress("Failed", error=Failure("StorageError", "")))),
        phase="Failed",
        events=["DeadlineExceeded"],
        conditions=CERTAIN,
        **FOR_LATENESS,
    ),
    situation(
        "one that cannot read the store cannot tell",
        given_up(last=LAST, said=NO_STORE),
        conditions=IN_DOUBT,
        **FOR_LATENESS,
    ),
    situation(
        "nor can an ordinary replacement",
        given_up(last=LAST, said=NO_STORE, error=None),
        error="StorageError",
        conditions=IN_DOUBT,
    ),
    situation("but a first coordinator can", running(NO_STORE), error="StorageError", conditions=CERTAIN),
    situation("or succeeds, if it had committed", given_up(last=LAST, said=DONE), phase="Succeeded"),
    situation(
        "a last coordinator that is lost is replaced, since only it can tell",
        given_up(last=pod("coordinator-2", end=CRASH, forced=True)),
        create=["coordinator-3"],
        phase="Mapping",
        **FOR_LATENESS,
    ),
    situation(
        "the job fails without one if none starts in time",
        given_up(last=pending("coordinator-2", NO_ROOM)),
        {"ending_since": NOW - 45},
        phase="Failed",
        conditions=IN_DOUBT,
        **FOR_LATENESS,
    ),
    situation(
        "a job that has worked waits longer for one",
        given_up(last=pending("coordinator-2", NO_ROOM), map=TaskCounts()),
        {"ending_since": NOW - 45},
        conditions={},
        wake_in=255,
        **FOR_LATENESS,
    ),
    situation(
        "or if they keep ending, and no task ever ran",
        given_up(last=pod("coordinator-2", end=CRASH)),
        {"ending_since": NOW - 30, "setbacks": {"coordinator": Setback(3, BAD_IMAGE, NOW)}},
        phase="Failed",
        **FOR_LATENESS,
    ),
    situation(
        "a crashed coordinator is neither removed nor waited for",
        given_up(pod("coordinator-1", end=CRASH), error=CRASHED),
        create=["coordinator-2"],
        error="CoordinatorCrashed",
    ),
)
def test_giving_up(seen, memory, expected):
    check(seen, memory, expected)


def test_a_job_that_ends_without_a_last_coordinator_says_that_its_outcome_is_unknown():
    late = FailureStatus("DeadlineExceeded", "too slow")
    seen = given_up(last=pending("coordinator-2", NO_ROOM), error=late, map=TaskCounts())
    status = decide(seen, Memory(ending_since=NOW - 300)).status
    assert status.finished
    assert (status.conditions[0].type, status.conditions[0].reason) == ("Complete", "OutcomeUnknown")
    for message in (status.message, status.error.message):
        assert "outcome unknown" in message and "too slow" in message


@table(
    situation(
        "a bad image shows at once",
        running(coordinator=pending("coordinator-1", BAD_IMAGE)),
        waiting="ImagePullBackOff",
        events=["ImagePullBackOff"],
        wake_in=900,
    ),
    situation(
        "and fails the job in time",
        running(coordinator=pending("coordinator-1", BAD_IMAGE), status=waited(900, "ImagePullBackOff")),
        error="PendingTimeout",
    ),
    situation(
        "a change of fault does not restart the clock",
        running(coordinator=pending("coordinator-1", BAD_IMAGE), status=waited(900, "Unschedulable")),
        error="PendingTimeout",
    ),
    situation(
        "a slow start is given five minutes whatever the limit",
        running(
            coordinator=pending("coordinator-1"), status=waited(299, "Starting"), spec={"pendingTimeoutSeconds": 1}
        ),
        waiting="Starting",
        wake_in=1,
    ),
    situation(
        "a refusal by admission is shown and timed",
        replace(new(), refusals={"coordinator": Refusal(Obstacle("PodRefused", "denied"), NOW, NOW + 2)}),
        waiting="PodRefused",
        timed=True,
        wake_in=2,
    ),
    situation(
        "a full quota is retried and not timed",
        replace(new(), refusals={"coordinator": Refusal(QUOTA, NOW - 5000, NOW)}),
        create=["coordinator-1"],
        waiting="QuotaExceeded",
        timed=False,
    ),
    situation(
        "a gate is not timed",
        running(coordinator=pending("coordinator-1", GATE), status=waited(5000, "Starting")),
        waiting="SchedulingGated",
        timed=False,
    ),
    situation(
        "workers that cannot be scheduled stop the job",
        running(report(tasks("map", 1)), pending("map-1", NO_ROOM), status=waited(900, "Unschedulable")),
        error="PendingTimeout",
        delete=["coordinator-1", "map-1"],
    ),
    situation(
        "but not while another one works",
        running(
            report(tasks("map", 2), busy_pods=["map-2"]),
            pending("map-1", NO_ROOM),
            pod("map-2"),
            status=waited(900, "Unschedulable"),
        ),
        waiting=None,
    ),
    situation(
        "workers that keep crashing before they take a task are timed",
        running(report(tasks("map", 1)), pod("map-1"), status=waited(900, "WorkerLost")),
        {"setbacks": {"map": Setback(20, Obstacle("WorkerLost", "exited with code 1"), NOW)}},
        error="PendingTimeout",
        delete=["coordinator-1", "map-1"],
    ),
    situation(
        "a store that does not answer is shown and timed",
        running(report(progress=Progress(error=Failure("StorageError", "cannot be reached")))),
        waiting="StoreUnreachable",
        timed=True,
    ),
    situation("an idle moment between tasks is no wait", running(report(tasks("map", 1)), pod("map-1")), waiting=None),
    situation(
        "workers that never take a task are noticed",
        running(report(tasks("map", 1)), pod("map-1")),
        {"idle_since": NOW - 30},
        waiting="WorkersIdle",
        timed=True,
    ),
    situation("main may think for as long as it likes", running(report()), {"idle_since": NOW - 5000}, waiting=None),
)
def test_waiting(seen, memory, expected):
    check(seen, memory, expected)
