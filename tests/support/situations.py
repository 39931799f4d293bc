"""Short spellings of what the operator can observe, and of what it decides, for tables of named situations."""

from datetime import UTC, datetime

import msgspec
import pytest
from msgspec.structs import replace

from kubereduce.base.progress import Progress
from kubereduce.base.sizes import GIB
from kubereduce.engine.protocol.control import PROTOCOL, Demand, Report
from kubereduce.spec import JobSpec, JobStatus, MapReduceJob, Metadata, StorageSpec
from kubereduce.spec.status import PodLedger, Resolved
from kubereduce_operator.config import JobDefaults
from kubereduce_operator.decide import decide
from kubereduce_operator.decide.model import Contact, Memory, Observation
from kubereduce_operator.pods import Obstacle, Pod

NOW = 1_800_000_000
DEFAULTS = JobDefaults(image="kubereduce:1")
RESOLVED = Resolved("kubereduce:1", StorageSpec(scratch_path="s3://data/_kubereduce"), PROTOCOL)
SPEC = {"program": {"builtin": "wordcount"}, "input": {"paths": ["s3://data/in"]}, "output": {"path": "s3://data/out"}}

NO_ROOM = Obstacle("Unschedulable", "0/2 nodes are available: 2 Insufficient cpu", "nodes")
QUOTA = Obstacle("QuotaExceeded", "waiting for room in quota pods", "quota")
GATE = Obstacle("SchedulingGated", "a gate holds the pod", "gate")


def ago(seconds):
    return datetime.fromtimestamp(NOW - seconds, UTC)


def make_job(name="job", **spec):
    """`spec` is in camelCase."""
    metadata = Metadata(name, namespace="team", uid="0123456789abcdef", generation=1, creation_timestamp=ago(100))
    return MapReduceJob(msgspec.convert(SPEC | spec, JobSpec), metadata)


def pod(name, **fields):
    """A running pod, from a name such as `map-3`."""
    role, number = name.split("-")
    incarnation = int(number) if role == "coordinator" else 1
    healthy = {"node": "node1", "ip": "10.0.0.1", "bound_at": NOW - 5, "acknowledged": True, "running": True}
    return replace(Pod(name, role, incarnation, int(number), memory=GIB, **healthy), **fields)


def pending(name, obstacle=None, **fields):
    """A pod that is starting, or that the obstacle keeps from a node."""
    unbound = {"node": "", "bound_at": None, "acknowledged": False} if obstacle and obstacle.scarce else {}
    return pod(name, **{"running": False, "ip": "", "obstacle": obstacle} | unbound | fields)


def tasks(role, count, rule=None, upcoming=False):
    return Demand(role, rule, count, upcoming)


def report(*demand, progress=None, **fields):
    return Report(1, progress or Progress("Mapping", round=1), list(demand), **fields)


def running(said=None, *workers, coordinator=None, spec=None, status=None, ledger=None, contact=None, **fields):
    """A started job whose coordinator last said `said`. `coordinator=False` has it gone."""
    ledger = {"coordinator": "coordinator-1", "incarnation": 1, "workers": 9} | (ledger or {})
    started = JobStatus("Mapping", start_time=ago(50), observed_generation=1, resolved=RESOLVED)
    status = replace(started, pods=PodLedger(**ledger), **status or {})
    leaders = [] if coordinator is False else [coordinator or pod("coordinator-1")]
    contact = replace(Contact("coordinator-1", NOW, said), **contact or {}) if said or contact else None
    job = replace(make_job(**spec or {}), status=status)
    return Observation(NOW, job, status, DEFAULTS, [*leaders, *workers], contact, **fields)


def new(**spec):
    return Observation(NOW, make_job(**spec), JobStatus(), DEFAULTS)


def outline(plan):
    status = plan.status
    return {
        "create": [f"{new.role}-{new.number}" + ("" if new.rule is None else f"@{new.rule}") for new in plan.create],
        "delete": sorted(name + "!" * force for name, force in plan.delete.items()),  # `!` skips the grace period.
        "losses": {loss.pod: loss.cause for loss in plan.losses},
        "invite": plan.invite,
        "phase": status.phase,
        "error": status.error and status.error.reason,
        "waiting": status.waiting and status.waiting.reason,
        "timed": bool(status.waiting and status.waiting.since),
        "crashes": status.pods.crashes,
        "conditions": {condition.type: condition.status for condition in status.conditions},
        "events": [event.reason for event in plan.events],
        "avoid": sorted({node for new in plan.create for node in new.avoid}),
        "memory": [new.memory for new in plan.create],
        "claim": plan.memory.claim and plan.memory.claim.state,
        "delete_job": plan.delete_job,
        "wake_in": plan.wake_at - NOW,
    }


def situation(name, seen, remembered=None, **expected):
    """Whatever is not named must be: nothing created or deleted, no loss and no error."""
    quiet = {"create": [], "delete": [], "losses": {}, "error": None, "delete_job": False}
    return pytest.param(seen, Memory(**remembered or {}), quiet | expected, id=name)


def table(*situations):
    return pytest.mark.parametrize(("seen", "memory", "expected"), situations)


def check(seen, memory, expected):
    before = msgspec.to_builtins(memory)
    decided = outline(decide(seen, memory))
    assert {key: decided[key] for key in expected} == expected
    assert msgspec.to_builtins(memory) == before, "deciding must not change its arguments"
