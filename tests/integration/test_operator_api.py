"""The operator's use of kopf and of the Kubernetes client, against an API server of the test's own on loopback.

A real one cannot be made to throttle, to expire a watch or to say what it was asked.
"""

import asyncio
import json
import threading
import time
from contextlib import asynccontextmanager

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from kubernetes.aio import client

from kubereduce import kube
from kubereduce.kube import EVENT, JOB, POD, SCHEDULE, ApiError, KubernetesApi, Ref, ResourceKind
from kubereduce.spec import API_VERSION, GROUP, UID_LABEL, VERSION
from kubereduce_operator import __main__ as process
from kubereduce_operator import leader
from kubereduce_operator.config import Config
from kubereduce_operator.watches import watch
from tests.support.situations import DEFAULTS

A_POD = Ref(POD, "team", "a", "uid")


@asynccontextmanager
async def api_server(handler):
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", handler)
    async with TestServer(app, host="127.0.0.1") as server:
        access = client.Configuration(f"http://127.0.0.1:{server.port}", api_key={"BearerToken": "Bearer secret"})
        async with client.ApiClient(access) as connection:
            yield KubernetesApi(connection), access


def call(handler, action):
    async def scenario():
        async with api_server(handler) as (api, _):
            return await action(api)

    return asyncio.run(scenario())


def test_a_listing_follows_its_pages_with_the_selector_and_the_token():
    async def server(request):
        assert (request.headers["Authorization"], request.query["labelSelector"]) == ("Bearer secret", "a=b")
        page = {None: 0, "1+/=": 1, "2+/=": 2}[request.query.get("continue")]
        return web.json_response({"items": [page], "metadata": {"continue": f"{page + 1}+/=" * (page < 2)}})

    async def items(api):
        return [item async for page in api.pages(POD, "team", "a=b") for item in page["items"]]

    assert call(server, items) == [0, 1, 2]


@pytest.mark.parametrize(
    ("answer", "code", "refused"),
    [
        ({"status": 403, "text": '{"reason": "Forbidden", "message": "no"}'}, 403, True),
        ({"status": 409, "text": '{"reason": "AlreadyExists"}'}, 409, False),
        ({"status": 502, "text": "<html>a proxy</html>"}, 502, False),
        ({"status": 200, "text": "{"}, 200, False),
        (None, 0, False),
    ],
)
def test_every_failure_is_an_api_error_and_a_write_is_sent_once(answer, code, refused):
    requests = []

    async def server(request):
        requests.append(request)
        if not answer:
            request.transport.close()
        return web.Response(**answer or {})

    with pytest.raises(ApiError) as raised:
        call(server, lambda api: api.create(POD, "team", {}))
    assert (raised.value.code, raised.value.refused, len(requests)) == (code, refused, 1)


def test_a_throttled_call_waits_as_long_as_it_is_told():
    async def server(_):
        return web.Response(status=429, text="Too many requests", headers={"Retry-After": "1"})

    began = time.monotonic()
    with pytest.raises(ApiError, match="Too many requests"):
        call(server, lambda api: api.delete(A_POD))
    assert time.monotonic() - began >= 1


def test_the_lease_is_kept_with_a_slow_api_server_and_a_blocked_work_loop(monkeypatch, tmp_path):
    """The first renewal is not answered until it has timed out, and the controller never lets go of its loop."""
    monkeypatch.setattr(leader, "RENEW_SECONDS", 0.001)
    monkeypatch.setattr(kube, "TIMEOUT", aiohttp.ClientTimeout(total=0.5))
    stored, writes, renewed = {}, [], threading.Event()

    async def server(request):
        if request.method == "GET":
            return web.json_response(stored, status=200 if stored else 404)
        stored.update(await request.json())
        writes.append(stored["spec"]["holderIdentity"])
        if len(writes) == 2:
            await asyncio.Future()
        if len(writes) == 6:
            renewed.set()
        return web.json_response(stored)

    async def blocked(*_):
        assert renewed.wait(60)

    async def scenario():
        async with api_server(server) as (_, access):
            cluster = {"name": "test", "cluster": {"server": access.host}}
            context = {"name": "test", "context": {"cluster": "test"}}
            kubeconfig = tmp_path / "kubeconfig"
            kubeconfig.write_text(json.dumps({"clusters": [cluster], "contexts": [context], "current-context": "test"}))
            settings = Config(DEFAULTS, b"key", (), "me", "system", port=0, kubeconfig=str(kubeconfig))
            await asyncio.to_thread(asyncio.run, process.operate(settings, asyncio.Event()))

    monkeypatch.setattr(process, "lead", blocked)
    asyncio.run(scenario())
    assert writes[:6] == ["me"] * 6 and stored["spec"]["leaseTransitions"] == 0


class Observer:
    """Stands in for the controller."""

    def __init__(self):
        self.heard = asyncio.Queue()

    def observe(self, kind, raw, *, deleted):
        self.heard.put_nowait(raw["metadata"]["resourceVersion"])

    def relist_soon(self):
        self.heard.put_nowait("relist")


def discovery(path):
    def resources(*kinds):
        common = {"singularName": "", "namespaced": True, "verbs": ["list", "watch"]}
        return {"resources": [common | {"name": kind.plural, "kind": kind.name} for kind in kinds]}

    version = {"version": VERSION}
    return {
        "/api": {"versions": ["v1"]},
        "/apis": {"groups": [{"name": GROUP, "versions": [version], "preferredVersion": version}]},
        "/api/v1": resources(POD, EVENT, ResourceKind("Namespace", "v1", "namespaces")),
        f"/apis/{API_VERSION}": resources(JOB, SCHEDULE),
    }.get(path)


def test_the_pod_watch_has_a_selector_resumes_where_it_was_and_asks_for_a_listing_when_it_cannot():
    def pod(version):
        return {"metadata": {"name": "a", "namespace": "team", "uid": "uid", "resourceVersion": version}}

    listings, requests = iter("15"), []
    events = {"1": {"type": "MODIFIED", "object": pod("2")}, "2": {"type": "ERROR", "object": {"code": 410}}}

    async def server(request):
        assert (request.method, request.headers["Authorization"]) == ("GET", "Bearer secret")
        if answer := discovery(request.path):
            return web.json_response(answer)
        is_pods = request.path.endswith("/pods")
        requests.extend([request.query] * is_pods)
        if "watch" not in request.query:
            version = next(listings) if is_pods else "0"
            return web.json_response({"items": [pod(version)] * is_pods, "metadata": {"resourceVersion": version}})
        if event := events.get(request.query["resourceVersion"]):
            return web.Response(text=json.dumps(event) + "\n")
        return await asyncio.Future()

    async def scenario():
        observer, stopping = Observer(), asyncio.Event()
        async with api_server(server) as (_, access):
            watching = asyncio.create_task(watch(observer, Config(DEFAULTS, b"key"), access, stopping))
            heard = [await observer.heard.get() for _ in range(5)]
            stopping.set()
            await watching
        return heard

    assert asyncio.run(scenario()) == ["1", "relist", "2", "5", "relist"]
    assert {query["labelSelector"] for query in requests} == {UID_LABEL}
