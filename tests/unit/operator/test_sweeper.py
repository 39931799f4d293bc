"""The clean-up of deleted jobs, the Secrets that the operator fills in, and what it counts by namespace."""

import asyncio
from base64 import b64decode, b64encode

import msgspec
import pytest
from msgspec.structs import replace
from prometheus_client import REGISTRY

from kubereduce.engine.protocol.control import ENV_DELETED_JOB
from kubereduce.kube import BATCH_JOB, CONFIG_MAP, JOB, POD, SECRET, ApiError
from kubereduce.spec import UID_LABEL, JobStatus, MapReduceJob
from kubereduce.spec.status import UsageStatus
from kubereduce_operator import blanks, metrics
from kubereduce_operator.cache import ObjectCache
from kubereduce_operator.config import Config
from kubereduce_operator.sweeper import Sweeper
from tests.support.simulated_cluster import SimulatedApi
from tests.support.situations import DEFAULTS, SPEC

CONFIG = Config(DEFAULTS, b"key", cleanup_seconds=60)
STORE = {"scratchPath": "s3://data/$$scratch", "secretName": "keys"}
STARTED = {"pods": {"incarnation": 1}, "resolved": {"image": "old", "storage": STORE}}


class Operator:
    def __init__(self, api, config=CONFIG):
        self.api, self.cache = api, ObjectCache(lambda ref: self.sweeper.notice(ref))
        self.sweeper = Sweeper(api, self.cache, config, lambda: api.now)

    def run(self, minutes=3):
        """Returns the clean-ups that have been started."""

        async def sweeps():
            for _ in range(minutes):
                await self.cache.relist(self.api, JOB, "")
                await self.sweeper.sweep()
                self.api.now += 60

        asyncio.run(sweeps())
        return self.api.all(BATCH_JOB)


@pytest.fixture
def api():
    """With a job that has started and has its note, and one that never started."""
    api, template = SimulatedApi(), {"spec": {"containers": [{"name": "proxy", "image": "proxy"}]}}
    spec = SPEC | {"serviceAccountName": "writer", "template": template, "files": "helpers"}
    spec["buckets"] = [{"name": name, "secretName": f"{name}-keys"} for name in ("data", "only-read")]
    api.save(JOB, {"metadata": {"name": "job"}, "spec": spec, "status": STARTED})
    api.save(JOB, {"metadata": {"name": "suspended"}, "spec": SPEC})
    assert Operator(api).run() == [] and len(api.all(CONFIG_MAP)) == 1
    return api


def test_a_job_deleted_while_the_operator_is_down_is_cleaned_up_with_its_own_credentials(api):
    uid = api.all(JOB)[0]["metadata"]["uid"]
    api.remove(JOB, "job")
    api.save(JOB, {"metadata": {"name": "job"}, "spec": SPEC})
    operator = Operator(api)
    assert operator.run(1) == []

    [cleanup] = operator.run()

    pod = cleanup["spec"]["template"]["spec"]
    [main], [sidecar] = pod["containers"], pod["initContainers"]
    assert (pod["serviceAccountName"], main["envFrom"]) == ("writer", [{"secretRef": {"name": "keys"}}])
    assert (main["image"], main["command"][-1], sidecar["restartPolicy"]) == (DEFAULTS.image, "cleanup", "Always")
    assert [volume["name"] for volume in pod["volumes"]] == ["kubereduce-bucket-0", "kubereduce-cluster", "work"]
    assert pod["volumes"][0]["secret"]["secretName"] == "data-keys"
    assert cleanup["spec"]["template"]["metadata"]["annotations"]["sidecar.istio.io/nativeSidecar"] == "true"
    [told] = [each["value"].replace("$$", "$") for each in main["env"] if each["name"] == ENV_DELETED_JOB]
    told = msgspec.json.decode(told, type=MapReduceJob)
    assert (told.metadata.uid, told.spec.storage.scratch_path) == (uid, STORE["scratchPath"])
    assert api.all(CONFIG_MAP) == []


def test_an_orphaned_pod_holds_the_clean_up_back(api):
    api.save(POD, {"metadata": {"name": "orphan", "labels": {UID_LABEL: api.all(JOB)[0]["metadata"]["uid"]}}})
    api.remove(JOB, "job")
    operator = Operator(api)
    assert (operator.run(), operator.sweeper.overdue()) == ([], 1)
    api.remove(POD, "orphan")
    assert (len(operator.run()), operator.sweeper.overdue()) == (1, 0)


def test_a_new_jobs_note_does_not_wait_behind_a_backlog_of_clean_ups(api):
    for name in "ab":
        api.save(JOB, {"metadata": {"name": name}, "spec": SPEC, "status": STARTED})
    operator, create, created = Operator(api), api.create, []
    operator.run(1)
    for name in ("job", "a", "b"):
        api.remove(JOB, name)

    async def create_as_a_job_starts(kind, namespace, body):
        if not created:
            api.save(JOB, {"metadata": {"name": "new"}, "spec": SPEC, "status": STARTED})
            await operator.cache.relist(api, JOB, "")
        created.append(kind)
        return await create(kind, namespace, body)

    api.create = create_as_a_job_starts
    operator.run()
    assert created == [BATCH_JOB, CONFIG_MAP, BATCH_JOB, BATCH_JOB]


def test_a_note_that_was_changed_starts_nothing(api):
    [note] = api.all(CONFIG_MAP)
    note["data"]["job"] = note["data"]["job"].replace("writer", "admin")
    api.remove(JOB, "job")
    assert Operator(api).run() == api.all(CONFIG_MAP) == []


def test_a_namespace_that_is_no_longer_watched_is_left_alone(api):
    api.remove(JOB, "job")
    assert Operator(api, replace(CONFIG, namespaces=("other",))).run() == [] and api.all(CONFIG_MAP)


@pytest.mark.parametrize(("code", "notes"), [(404, 0), (403, 1)])
def test_a_refused_clean_up_is_tried_again_unless_its_namespace_has_gone(api, code, notes):
    async def refuse(*_):
        raise ApiError(code, "", "no")

    api.remove(JOB, "job")
    api.create = refuse
    assert (Operator(api).run(), len(api.all(CONFIG_MAP))) == ([], notes)


def test_a_blank_key_is_filled_in_once_and_an_inherited_one_stands(monkeypatch):
    monkeypatch.setattr(blanks, "RETRY_SECONDS", 0)
    api = SimulatedApi()
    api.save(SECRET, {"metadata": {"name": "blank"}})
    api.save(SECRET, {"metadata": {"name": "inherited"}, "data": {"key": b64encode(b"k" * 40).decode()}})
    api.fault = {1: (ApiError(0, "NoAnswer", "the write's answer was lost"), True)}.get

    first, second, old = (
        asyncio.run(blanks.with_blanks_filled(api, replace(CONFIG, key_secret=name))).key
        for name in ("blank", "blank", "inherited")
    )

    assert first == second == b64decode(api.objects[SECRET, "blank"]["data"]["key"]) and len(first) == 40
    assert old == b"k" * 40 and [call[1] for call in api.calls].count("replace") == 1


def test_a_namespace_is_charged_for_what_each_write_adds():
    stored = JobStatus("Mapping", usage=UsageStatus(1.5, requests=10))
    metrics.count_status("charged", stored, JobStatus("Failed", usage=UsageStatus(4, requests=12, bytes_read=7)))

    def total(name, **labels):
        return REGISTRY.get_sample_value(f"kubereduce_{name}_total", labels | {"namespace": "charged"})

    assert [total(name) for name in ("cpu_seconds", "store_requests", "store_read_bytes")] == [2.5, 2, 7]
    assert [total("jobs_finished", phase=phase) for phase in ("Succeeded", "Failed")] == [0, 1]
