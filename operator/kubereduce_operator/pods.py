"""What the operator needs to know of a pod, read from the Kubernetes object once.

A pod is judged by its main container, not its phase: a sidecar that never exits keeps the phase at Running.
"""

import re
from collections import defaultdict
from datetime import datetime
from decimal import Decimal
from typing import Literal

from kubernetes.utils import parse_quantity
from msgspec import Struct

from kubereduce.base.sizes import format_size
from kubereduce.engine.protocol.control import EXIT_LOST_COORDINATOR, EXIT_OUT_OF_MEMORY, EXIT_TERMINATED
from kubereduce.spec import GROUP, MAIN_CONTAINER, ROLE_LABEL
from kubereduce.spec.base import Object

INCARNATION_LABEL = f"{GROUP}/incarnation"
RULE_LABEL = f"{GROUP}/rule"

PodRole = Literal["coordinator", "map", "reduce"]
Scarcity = Literal["quota", "gate", "nodes"]

ORDINARY_WAITS = ("ContainerCreating", "PodInitializing")
# The scheduler's way to say that no node would do even if it were empty.
NO_NODE_WOULD_DO = re.compile(r"preemption: 0/(\d+) nodes are available: \1 Preemption is not helpful")


class Obstacle(Struct, frozen=True):
    """Why a pod is not running."""

    reason: str
    message: str
    scarce: Scarcity | None = None  # Set if the pod lacks only room, which other pods could give up.


class End(Struct, frozen=True):
    cause: Literal["OutOfMemory", "Crashed", "Disrupted"]
    detail: str
    log: str = ""  # The termination message, or the last lines that it printed.


SENT_HOME = End("Disrupted", "was told by its coordinator to stop")


class Pod(Struct, frozen=True):
    name: str
    role: PodRole
    incarnation: int  # Of the coordinator that it is, or whose address it was given. 0 if it was given none.
    number: int
    uid: str = ""
    rule: int | None = None
    memory: int = 0
    node: str = ""
    ip: str = ""
    bound_at: float | None = None
    acknowledged: bool = False  # Its kubelet has reported on it.
    running: bool = False
    obstacle: Obstacle | None = None
    end: End | None = None  # Set once it has stopped or been told to.
    has_sidecars: bool = False
    delete_by: float | None = None
    forced: bool = False  # Deleted without a grace period, so only a finalizer can be holding it.
    footprint: dict[str, Decimal] = {}  # What a coordinator takes of a quota, by the quota's names.


def read_pod(raw: Object) -> Pod:
    """Raises KeyError, StopIteration or ValueError for a pod that has our labels but is not of our making."""
    metadata, spec, status = raw["metadata"], raw["spec"], raw.get("status", {})
    labels = metadata["labels"]
    if labels[ROLE_LABEL] not in ("coordinator", "map", "reduce"):
        raise ValueError(f"unknown role {labels[ROLE_LABEL]}")
    main = next(container for container in spec["containers"] if container["name"] == MAIN_CONTAINER)
    memory = int(amount_of(main["resources"]["limits"]["memory"]))
    conditions = {condition["type"]: condition for condition in status.get("conditions", [])}
    bound_at = conditions.get("PodScheduled", {}).get("lastTransitionTime") or metadata["creationTimestamp"]
    return Pod(
        name=metadata["name"],
        role=labels[ROLE_LABEL],
        incarnation=int(labels[INCARNATION_LABEL]),
        number=int(metadata["name"].rpartition("-")[2]),
        uid=metadata["uid"],
        rule=int(labels[RULE_LABEL]) if RULE_LABEL in labels else None,
        memory=memory,
        node=spec.get("nodeName", ""),
        ip=status.get("podIP", ""),
        bound_at=_seconds(bound_at) if spec.get("nodeName") else None,
        acknowledged=bool(status.get("containerStatuses")),
        running="running" in _main_state(status),
        obstacle=_obstacle(status, conditions.get("PodScheduled", {}), main["resources"].get("requests", {})),
        end=_end(raw, conditions.get("DisruptionTarget", {}), memory),
        has_sidecars=len(spec["containers"]) > 1,
        delete_by=_seconds(metadata["deletionTimestamp"]) if metadata.get("deletionTimestamp") else None,
        forced=metadata.get("deletionGracePeriodSeconds") == 0,
        footprint=_footprint(spec) if labels[ROLE_LABEL] == "coordinator" else {},
    )


def amount_of(quantity: str) -> Decimal:
    return Decimal(parse_quantity(quantity))  # type: ignore[no-untyped-call]


def _footprint(spec: Object) -> dict[str, Decimal]:
    total = defaultdict(Decimal, {"count/pods": Decimal(1)})
    for container in spec["containers"] + [each for each in spec.get("initContainers", []) if "restartPolicy" in each]:
        for kind in ("requests", "limits"):
            for name, amount in container.get("resources", {}).get(kind, {}).items():
                total[f"{kind}.{name}"] += amount_of(amount)
    return dict(total)


def _seconds(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()


def _main_state(status: Object) -> Object:
    states = (each.get("state", {}) for each in status.get("containerStatuses", []) if each["name"] == MAIN_CONTAINER)
    return next(states, {})


def _obstacle(status: Object, scheduled: Object, requests: Object) -> Obstacle | None:
    if scheduled.get("status") == "False":
        reason, message = scheduled.get("reason", "Unschedulable"), scheduled.get("message", "")
        if reason == "SchedulingGated":
            return Obstacle(reason, "a scheduling gate, such as Kueue's, holds the pod", "gate")
        lacks_room = "Insufficient" in message or "Too many pods" in message
        if not lacks_room:
            return Obstacle(reason, message)
        asked = "the pod requests " + ", ".join(f"{name}={amount}" for name, amount in requests.items())
        if NO_NODE_WOULD_DO.search(message):
            return Obstacle(reason, f"{asked}, which no node that it may use has in all: {message}")
        return Obstacle(reason, f"{asked}: {message}", "nodes")
    if "running" in _main_state(status):
        return None
    for container in status.get("initContainerStatuses", []) + status.get("containerStatuses", []):
        waiting = container.get("state", {}).get("waiting", {})
        if (reason := waiting.get("reason")) and reason not in ORDINARY_WAITS:
            # The kubelet alternates between these two, which is no news.
            return Obstacle(reason.replace("ErrImagePull", "ImagePullBackOff"), waiting.get("message", ""))
    return None


def _end(raw: Object, disruption: Object, memory: int) -> End | None:
    status = raw.get("status", {})
    stopped = _main_state(status).get("terminated")
    out_of_memory = End("OutOfMemory", f"ran out of memory at its limit of {format_size(memory)}")
    if stopped and stopped.get("reason") == "OOMKilled":
        return out_of_memory
    # The condition alone is only an intention, which Kubernetes may drop.
    evicted = disruption.get("status") == "True" and f"was evicted ({disruption.get('reason')})"
    if raw["metadata"].get("deletionTimestamp"):
        return End("Disrupted", evicted or "was deleted")
    if not stopped and status.get("phase") not in ("Succeeded", "Failed"):
        return None
    # With no DisruptionTarget it passed a disk limit of its own. Without a limit, it may have filled the node's disk.
    if status.get("reason") == "Evicted" and (not evicted or "ephemeral-storage" in status.get("message", "")):
        advice = "Give the pod more ephemeral-storage, or its tasks less input"
        return End("Crashed", f"was evicted: {status.get('message', '').strip()} {advice}")
    if evicted:
        return End("Disrupted", evicted)
    for container in status.get("initContainerStatuses", []):
        init = container.get("state", {}).get("terminated", {})
        if init.get("exitCode") and not (stopped and stopped.get("startedAt")) and not _node_lost_it(init):
            detail = f"did not start: init container {container['name']} exited with code {init['exitCode']}"
            return End("Crashed", detail, init.get("message", ""))
    if not stopped or _node_lost_it(stopped):
        return End("Disrupted", f"was stopped by its node ({status.get('message') or 'no container status'})")
    code = stopped.get("exitCode")
    if code == EXIT_OUT_OF_MEMORY:
        return out_of_memory
    all_stopped = all("terminated" in each.get("state", {}) for each in status["containerStatuses"])
    if code == EXIT_TERMINATED and all_stopped and status.get("phase") == "Running":
        return None  # The kubelet gives its reason for an eviction only with the last phase, which comes next.
    is_worker = raw["metadata"]["labels"][ROLE_LABEL] != "coordinator"
    if is_worker and code == EXIT_LOST_COORDINATOR:
        return End("Disrupted", "could not reach its coordinator")
    if is_worker and code == 0:
        return SENT_HOME
    detail, log = f"exited with code {code}", stopped.get("message", "")
    return End("Disrupted" if code == EXIT_TERMINATED else "Crashed", detail, log)


def _node_lost_it(terminated: Object) -> bool:
    return terminated.get("reason") in ("Unknown", "ContainerStatusUnknown")
