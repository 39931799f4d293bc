"""The parts around the reconciler: the election, the queue, the probes, the cache and the settings."""

import asyncio

import pytest
from aiohttp.test_utils import TestClient, TestServer

from kubereduce.base.errors import UsageError
from kubereduce.kube import JOB, LEASE, POD, ApiError, Ref
from kubereduce_operator import controller as controller_module
from kubereduce_operator import leader
from kubereduce_operator.cache import ObjectCache, ref_of
from kubereduce_operator.config import Config, load_config
from kubereduce_operator.controller import Controller
from kubereduce_operator.endpoints import application
from kubereduce_operator.leader import Election, LeaseLost
from kubereduce_operator.workqueue import WorkQueue
from tests.support.simulated_cluster import SimulatedApi
from tests.support.situations import DEFAULTS, SPEC

CONFIG = Config(DEFAULTS, b"key")


def candidate(api, name):
    return Election(api, Ref(LEASE, "system", "kubereduce"), name, lambda: api.now)


async def until(condition):
    while not condition():
        await asyncio.sleep(0)


def test_one_replica_leads_until_it_stops_renewing_or_lets_go():
    async def scenario():
        api = SimulatedApi()
        first, second = candidate(api, "first"), candidate(api, "second")
        for _ in range(3):
            assert (await first.try_to_lead(), await second.try_to_lead()) == (True, False)
            api.now += 14
        assert not await second.try_to_lead()
        api.now += 1
        assert (await second.try_to_lead(), await first.try_to_lead()) == (True, False)

        await first.release()
        assert not await first.try_to_lead(), "only the holder can let go"
        await second.release()
        assert await first.try_to_lead()
        assert await candidate(api, "first").try_to_lead(), "a restarted container resumes its own lease"

    asyncio.run(scenario())


def test_a_leader_that_cannot_renew_stops(monkeypatch):
    monkeypatch.setattr(leader, "RENEW_SECONDS", 0.001)
    monkeypatch.setattr(leader, "RENEW_DEADLINE_SECONDS", 0.02)
    api = SimulatedApi()
    api.fault = lambda _: (ApiError(0, "NoAnswer", "down"), False)
    with pytest.raises(LeaseLost):
        asyncio.run(candidate(api, "first").hold())


def test_a_leader_stops_as_soon_as_it_finds_another(monkeypatch):
    monkeypatch.setattr(leader, "RENEW_SECONDS", 0)

    async def scenario():
        api = SimulatedApi()
        first, second = candidate(api, "first"), candidate(api, "second")
        assert (await first.try_to_lead(), await second.try_to_lead()) == (True, False)
        api.now += 15
        assert await second.try_to_lead()
        await first.hold()

    with pytest.raises(LeaseLost, match="another replica"):
        asyncio.run(scenario())


def test_a_key_is_queued_once_and_is_not_handed_out_while_it_is_worked_on():
    async def scenario():
        queue = WorkQueue(str.isupper)
        for key in "aab":
            queue.add(key)
        async with queue.take() as first:
            queue.add("a")
            queue.add_after("c", 0)
            async with queue.take() as second, queue.take() as third:
                assert (first, second, third) == ("a", "b", "c")
        async with queue.take() as again:
            assert (again, len(queue)) == ("a", 0)

    asyncio.run(scenario())


def test_urgent_keys_pass_a_backlog_in_their_own_order():
    async def scenario():
        queue, taken = WorkQueue(str.isupper), ""
        for key in "baZY":
            queue.add(key)
        while len(queue):
            async with queue.take() as key:
                taken += key
        assert taken == "ZYba"

    asyncio.run(scenario())


def test_only_an_urgent_key_is_handed_out_when_there_is_no_room():
    async def scenario():
        queue, taken = WorkQueue(str.isupper, lambda: 1), []

        async def work():
            async with queue.take() as key:
                taken.append(key)

        queue.add("a")
        queue.add("b")
        async with queue.take():
            workers = [asyncio.create_task(work()) for _ in range(2)]
            await asyncio.sleep(0)
            queue.add("Z")
            await until(lambda: taken)
            assert taken == ["Z"]
        await asyncio.gather(*workers)
        assert taken == ["Z", "b"]

    asyncio.run(scenario())


def test_the_liveness_probe_fails_while_a_pass_is_stuck(monkeypatch):
    monkeypatch.setattr(controller_module, "STUCK_SECONDS", 0)

    async def scenario():
        api, entered = SimulatedApi(), asyncio.Event()

        async def hang(*_):
            entered.set()
            await asyncio.Event().wait()

        api.create = hang
        controller, election = Controller(api, None, CONFIG), candidate(api, "first")
        async with TestClient(TestServer(application(controller, election))) as client:
            assert [(await client.get(path)).status for path in ("/healthz", "/readyz")] == [200, 503]
            api.save(JOB, {"metadata": {"name": "job"}, "spec": SPEC})
            await controller.catch_up()
            running = asyncio.create_task(controller.run())
            await entered.wait()
            assert (await client.get("/healthz")).status == 503
            assert 'kubereduce_jobs{phase="Pending"} 1.0' in await (await client.get("/metrics")).text()
            running.cancel()

    asyncio.run(scenario())


def test_a_job_that_cannot_be_read_says_so_and_does_not_stop_the_others():
    async def scenario():
        api = SimulatedApi()
        api.save(JOB, {"metadata": {"name": "newer"}, "spec": SPEC | {"futureField": 1}})
        api.save(JOB, {"metadata": {"name": "plain"}, "spec": SPEC})
        controller = Controller(api, None, CONFIG)
        await controller.catch_up()
        running = asyncio.create_task(controller.run())
        await until(lambda: api.all(POD) and all("status" in job for job in api.all(JOB)))
        running.cancel()
        return [job["status"] for job in api.all(JOB)]

    newer, plain = asyncio.run(scenario())
    assert list(newer) == ["message"] and "futureField" in newer["message"]
    assert plain["phase"] == "Pending"


def test_the_cache_never_goes_back_and_ignores_pods_of_others_making():
    api, cache = SimulatedApi(), ObjectCache(lambda ref: None)
    old = api.save(JOB, {"metadata": {"name": "job"}, "spec": SPEC})
    new = api.save(JOB, old | {"metadata": dict(old["metadata"]), "spec": SPEC | {"suspend": True}})
    ref = ref_of(JOB, old)
    for raw in (new, old):
        cache.put(JOB, raw)
    assert cache.get(ref).spec.suspend

    owner = {"kind": JOB.name, "name": "job", "uid": ref.uid, "controller": True}
    cache.put(POD, api.save(POD, {"metadata": {"name": "impostor", "ownerReferences": [owner]}, "spec": {}}))
    assert cache.pods(ref) == []

    cache.drop(ref)
    cache.put(JOB, new)
    assert cache.get(ref) is None


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({"KUBEREDUCE_IMAGE": None}, "set the environment variable 'KUBEREDUCE_IMAGE'"),
        ({"KUBEREDUCE_JOB_DEFAULTS": '{"storage": {"endpiont": "x"}}'}, "unknown field `endpiont`"),
        ({"KUBEREDUCE_KEY_FILE": "/dev/null"}, "at least 32 characters"),
        ({"KUBEREDUCE_KEY_FILE": "/absent"}, "cannot read the operator's key"),
    ],
)
def test_bad_settings_are_refused_by_name(tmp_path, changes, advice):
    (tmp_path / "key").write_text("secret" * 6)
    environment = {"KUBEREDUCE_IMAGE": "image", "KUBEREDUCE_KEY_FILE": str(tmp_path / "key")}
    environment |= {"POD_NAME": "pod", "POD_NAMESPACE": "system", "KUBEREDUCE_NAMESPACES": "a, b"}
    config = load_config(environment)
    assert config.namespaces == ("a", "b") and "secret" not in repr(config)
    with pytest.raises(UsageError, match=advice):
        load_config({name: value for name, value in (environment | changes).items() if value})
