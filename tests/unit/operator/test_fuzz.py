"""Whatever a coordinator answers, the operator keeps to the job's spec and writes a status that it can read back."""

import json

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from kubereduce.base.progress import Failure, Progress, Tally
from kubereduce.base.sizes import GIB
from kubereduce.engine.protocol.control import Demand, Report
from kubereduce.spec import JobStatus, PodTemplate
from kubereduce_operator.builders.pod import build_pod
from kubereduce_operator.decide import decide
from kubereduce_operator.decide.model import Memory
from tests.support.situations import RESOLVED, pod, running

WORKERS = [pod("map-1", rule=0), pod("map-2"), pod("reduce-3")]
RULES = [{"prefix": "s3://data/", "nodeSelector": {"zone": "a"}}]
SPEC = {"map": {"parallelism": 3, "memoryCeiling": "4Gi"}, "reduce": {"parallelism": 2}, "maxAttempts": 100}

numbers = st.integers(-2, 5) | st.integers() | st.sampled_from([2**63, -(2**63) - 1, 10**400])
texts = st.text(max_size=20) | st.sampled_from(["<" * 9000, "😀" * 9000, "\0\n" * 9000])
floats = st.floats(allow_nan=False, allow_infinity=False)
data = st.recursive(
    st.none() | numbers | floats | texts, lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=6
)
roles = st.sampled_from(["map", "reduce"])
names = st.lists(st.sampled_from(["coordinator-1", "map-1", "map-2", "reduce-3"]) | texts, max_size=4)
tallies = st.builds(Tally, *[numbers] * 6)
failures = st.builds(Failure, texts, texts, texts, numbers, texts, texts, texts)
progresses = st.builds(
    Progress,
    phase=st.sampled_from(["Pending", "Mapping", "Reducing", "Succeeded", "Failed"]),
    round=numbers,
    map=tallies,
    reduce=tallies,
    counters=st.dictionaries(texts, numbers | floats, max_size=4),
    warnings=st.lists(texts, max_size=6),
    failures=st.lists(failures, max_size=4),
    error=st.none() | failures,
    result=data,
    ruled_bytes=numbers,
    local_bytes=numbers,
)
demands = st.lists(st.builds(Demand, roles, st.none() | numbers, numbers, st.booleans()), max_size=5)
reports = st.builds(Report, numbers, progresses, demands, names, names, st.dictionaries(roles, numbers), numbers)


@settings(max_examples=150)
@given(st.lists(reports, min_size=1, max_size=2), st.sampled_from(["Preferred", "Required"]))
def test_any_reports(said, policy):
    seen, memory = running(said[0], *WORKERS, spec=SPEC | {"locality": {"policy": policy, "rules": RULES}}), Memory()
    for report in said:
        plan = decide(replace(seen, contact=replace(seen.contact, report=report)), memory)
        seen, memory = replace(seen, status=plan.status), plan.memory

        stored = json.dumps(msgspec.to_builtins(plan.status), allow_nan=False, separators=(",", ":"))
        assert len(stored) + 5 * stored.count("<") < 32_000
        assert msgspec.json.decode(stored, type=JobStatus) == plan.status
        assert all(len(event.message) <= 1024 for event in plan.events)
        assert plan.delete.keys() <= {each.name for each in WORKERS}
        kept = [each for each in WORKERS if each.name not in plan.delete and each.name not in memory.lost]
        for role in ("map", "reduce"):
            assert sum(each.role == role for each in kept + plan.create) <= SPEC[role]["parallelism"]
        for new in plan.create:
            assert new.role != "coordinator" and new.rule in (None, 0)
            assert new.memory <= (4 * GIB if new.role == "map" else 0)
            build_pod(seen.job, RESOLVED, new, PodTemplate())
