"""Reading a pod's state."""

import pytest

from kubereduce.spec import PodTemplate
from kubereduce_operator.builders.pod import NewPod, build_pod
from kubereduce_operator.pods import read_pod
from tests.support.situations import RESOLVED, make_job

DELETED = {"deletionTimestamp": "2027-01-01T00:00:05Z"}
DISRUPTION = {"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}]}


def read(status, metadata=None, role="map"):
    raw = build_pod(make_job(), RESOLVED, NewPod(role, 2, 7), PodTemplate())
    raw["metadata"] |= {"uid": "u", "creationTimestamp": "2027-01-01T00:00:00Z"} | (metadata or {})
    return read_pod(raw | {"status": status})


def main(**state):
    sidecar = {"name": "proxy", "state": {"running": {}}}
    return {"phase": "Running", "containerStatuses": [sidecar, {"name": "main", "state": state}]}


def exited(code, reason="Error"):
    return main(terminated={"exitCode": code, "reason": reason, "startedAt": "2027-01-01T00:00:01Z"})


def init(**state):
    return main(waiting={"reason": "PodInitializing"}) | {"initContainerStatuses": [{"name": "fetch", "state": state}]}


def unscheduled(reason, message=""):
    return {"conditions": [{"type": "PodScheduled", "status": "False", "reason": reason, "message": message}]}


def evicted(resource):
    return {"reason": "Evicted", "message": f"The node was low on resource: {resource}."}


def alone(status):
    return status | {"containerStatuses": status["containerStatuses"][1:]}


ENDS = {
    "running": (main(running={}), None, None),
    "no status yet": ({}, None, None),
    "a disruption that is only intended": (main(running={}) | DISRUPTION, None, None),
    "an error, while a sidecar runs on": (exited(1), None, "Crashed"),
    "a segmentation fault": (exited(139), None, "Crashed"),
    "killed for memory": (exited(137, "OOMKilled"), None, "OutOfMemory"),
    "one process killed for memory": (exited(137), None, "OutOfMemory"),
    "killed for memory, then deleted": (exited(137, "OOMKilled"), DELETED, "OutOfMemory"),
    "being deleted": (main(running={}), DELETED, "Disrupted"),
    "killed at the end of its grace period": (exited(137), DELETED, "Disrupted"),
    "killed by an eviction": (exited(137) | DISRUPTION, None, "Disrupted"),
    "evicted for passing its own disk limit": (exited(143) | {"reason": "Evicted"}, None, "Crashed"),
    "evicted for filling the node's disk": (exited(143) | DISRUPTION | evicted("ephemeral-storage"), None, "Crashed"),
    "evicted for the node's memory": (exited(143) | DISRUPTION | evicted("memory"), None, "Disrupted"),
    "stopped, for a reason that is yet to come": (alone(exited(143)), None, None),
    "stopped, and no reason came": (alone(exited(143)) | {"phase": "Failed"}, None, "Disrupted"),
    "terminated": (exited(143), None, "Disrupted"),
    "lost its coordinator": (exited(75), None, "Disrupted"),
    "its node restarted": (exited(255, "Unknown"), None, "Disrupted"),
    "its container was lost": (exited(137, "ContainerStatusUnknown"), None, "Disrupted"),
    "rejected by the kubelet, with no container status": ({"phase": "Failed", "reason": "OutOfcpu"}, None, "Disrupted"),
    "an init container failed": (init(terminated={"exitCode": 2}) | {"phase": "Failed"}, None, "Crashed"),
}


@pytest.mark.parametrize(("status", "metadata", "cause"), ENDS.values(), ids=ENDS)
def test_how_a_worker_ended(status, metadata, cause):
    end = read(status, metadata).end
    assert (end and end.cause) == cause


def test_a_coordinator_that_exits_cleanly_has_crashed_since_it_should_never_exit():
    assert read(exited(0, "Completed"), role="coordinator").end.cause == "Crashed"


def test_an_out_of_memory_kill_names_the_limit():
    assert read(exited(137)).end.detail == "ran out of memory at its limit of 1 GiB"


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        (main(waiting={"reason": "ContainerCreating"}), None),
        (main(waiting={"reason": "ErrImagePull"}), ("ImagePullBackOff", None)),
        (main(waiting={"reason": "CreateContainerConfigError"}), ("CreateContainerConfigError", None)),
        (init(waiting={"reason": "InvalidImageName"}), ("InvalidImageName", None)),
        (unscheduled("Unschedulable", "2 node(s) didn't match Pod's node affinity"), ("Unschedulable", None)),
        (unscheduled("Unschedulable", "2 Insufficient memory"), ("Unschedulable", "nodes")),
        (unscheduled("SchedulingGated"), ("SchedulingGated", "gate")),
    ],
)
def test_why_a_pod_waits(status, expected):
    obstacle = read(status).obstacle
    assert (obstacle and (obstacle.reason, obstacle.scarce)) == expected
