"""Default resources under a namespace's policies, and pods that could never fit."""

from decimal import Decimal

import msgspec
import pytest

from kubereduce.base.sizes import GIB, MIB
from kubereduce.kube import LIMIT_RANGE, POD, QUOTA
from kubereduce_operator.bounds import read_limit_range, read_quota
from kubereduce_operator.builders.fitting import fitted
from kubereduce_operator.builders.sizing import size_of
from kubereduce_operator.cache import ObjectCache, ref_of
from kubereduce_operator.config import JobDefaults
from kubereduce_operator.decide.refusals import refusal_after
from kubereduce_operator.pods import amount_of
from tests.support.simulated_cluster import SimulatedApi
from tests.support.situations import make_job
from tests.unit.operator.test_pods import read, unscheduled

CHART = {"requests": {"ephemeral-storage": "1Gi"}}


def limit_range(**item):
    return read_limit_range({"spec": {"limits": [{"type": "Container"} | item]}})


def quota(hard, **spec):
    return read_quota({"spec": {"hard": hard} | spec})


def resources(role, bounds=(), given=None, chart=CHART):
    """As (request, limit) by name."""
    defaults = msgspec.convert({"resources": {role: chart}}, JobDefaults)
    sized = size_of(fitted(make_job(**{role: {"resources": given or {}}}).spec, defaults, bounds), role).resources
    requests, limits = ({name: float(amount_of(it)) for name, it in sized[kind].items()} for kind in sized)
    return {name: (requests.get(name, limits.get(name)), limits.get(name)) for name in requests | limits}


@pytest.mark.parametrize(
    ("bounds", "name", "coordinator", "worker"),
    [
        ([], "cpu", (0.1, None), (1, None)),
        ([], "ephemeral-storage", (GIB, None), (GIB, None)),
        (limit_range(default={"cpu": "500m"}), "cpu", (0.1, 0.5), (1, 1)),
        (limit_range(default={"cpu": "8"}), "cpu", (0.1, 1), (1, 1)),
        (limit_range(min={"cpu": "200m"}, max={"cpu": "500m"}), "cpu", (0.2, 0.5), (0.5, 0.5)),
        (limit_range(maxLimitRequestRatio={"cpu": "2"}), "cpu", (0.1, 0.2), (1, 1)),
        (limit_range(maxLimitRequestRatio={"memory": "2"}), "memory", (512 * MIB, GIB), (GIB, GIB)),
        (limit_range(max={"memory": "512Mi"}), "memory", (256 * MIB, 512 * MIB), (512 * MIB, 512 * MIB)),
        (limit_range(min={"memory": "2Gi"}), "memory", (2 * GIB, 2 * GIB), (2 * GIB, 2 * GIB)),
        (limit_range(default={"ephemeral-storage": "5Gi"}), "ephemeral-storage", (GIB, 5 * GIB), (GIB, 5 * GIB)),
        (quota({"limits.cpu": "8"}), "cpu", (0.1, 1), (1, 1)),
        (quota({"limits.cpu": "1"}), "cpu", (0.1, 0.5), (0.5, 0.5)),
        (quota({"limits.cpu": "0"}, scopes=["Terminating"]), "cpu", (0.1, 1), (1, 1)),
        (quota({"cpu": "1"}), "cpu", (0.1, None), (0.5, None)),
        (quota({"limits.memory": "1Mi"}), "memory", (256 * MIB, 256 * MIB), (256 * MIB, 256 * MIB)),
    ],
)
def test_defaults_bend_to_the_namespace(bounds, name, coordinator, worker):
    assert (resources("coordinator", bounds)[name], resources("map", bounds)[name]) == (coordinator, worker)


def test_a_jobs_own_numbers_stand_and_displace_both_of_the_charts():
    chart = {"requests": {"cpu": 2, "memory": "3Gi"}, "limits": {"cpu": 3}}
    assert resources("map", chart=chart) == {"cpu": (2, 3), "memory": (3 * GIB, 3 * GIB)}
    given = {"requests": {"cpu": 4}}
    assert resources("map", given=given, chart=chart)["cpu"] == (4, None)
    assert resources("map", limit_range(max={"cpu": "1"}), given)["cpu"] == (4, 4)


def test_the_cache_has_each_namespaces_bounds_and_wakes_nothing_for_them():
    api, cache = SimulatedApi(), ObjectCache(pytest.fail)
    raw = api.save(QUOTA, {"metadata": {"name": "a"}, "spec": {"hard": {"limits.cpu": "8", "pods": "3"}}})
    cache.put(QUOTA, raw)
    cache.put(LIMIT_RANGE, api.save(LIMIT_RANGE, {"metadata": {"name": "a"}, "spec": {"limits": None}}))
    assert (cache.bounds("team"), cache.bounds("other")) == (quota({"limits.cpu": "8"}), [])
    cache.drop(ref_of(QUOTA, raw))
    assert cache.bounds("team") == list(cache.all(POD)) == []


@pytest.mark.parametrize(
    ("name", "requested", "limited", "said"),
    [
        ("requests.cpu", "1", "1100m", None),
        ("requests.cpu", "1", "1", "allows requests.cpu=1 in all, and the pod needs 1 beside its coordinator's 0.1"),
        ("memory", "1Gi", "1Gi", "beside its coordinator's 256 MiB"),
        ("pods", "1", "2", None),
        ("pods", "1", "1", "allows pods=1"),
        ("requests.nvidia.com/gpu", "2", "1", "the pod needs 2"),
        ("cpu", "many", "few", None),
    ],
)
def test_a_quota_is_waited_for_only_if_it_could_hold_the_job(name, requested, limited, said):
    message = f"forbidden: exceeded quota: q, requested: {name}={requested}, used: {name}=1, limited: {name}={limited}"
    beside = read({}, role="coordinator").footprint
    assert beside["requests.cpu"] == Decimal("0.1")
    obstacle = refusal_after(None, True, message, 0, beside).obstacle
    assert (obstacle.reason, obstacle.scarce) == (("QuotaTooSmall", None) if said else ("QuotaExceeded", "quota"))
    assert (said or "waiting") in obstacle.message


@pytest.mark.parametrize(
    ("preemption", "scarce"),
    [
        ("2 Preemption is not helpful for scheduling", None),
        ("1 No preemption victims found for incoming pod, 1 Preemption is not helpful for scheduling", "nodes"),
    ],
)
def test_a_pod_that_no_node_could_hold_does_not_queue_for_room(preemption, scarce):
    message = f"0/2 nodes are available: 2 Insufficient cpu. preemption: 0/2 nodes are available: {preemption}."
    obstacle = read(unscheduled("Unschedulable", message)).obstacle
    assert obstacle.scarce == scarce and obstacle.message.startswith("the pod requests cpu=1, memory=1024Mi")
