"""The operator's long poll, against a coordinator of the test's own on the loopback address."""

import asyncio
import hashlib
import socket
import ssl
import time
from contextlib import asynccontextmanager

import aiohttp
import msgspec
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from kubereduce.engine.protocol.certificate import derive
from kubereduce.engine.protocol.control import MAX_REPORT_BYTES, PROTOCOL, PodLoss, Poll
from kubereduce.engine.protocol.tls import server_context
from kubereduce.kube import JOB, Ref
from kubereduce_operator import links as links_module
from kubereduce_operator.links import Access, HttpLinks
from tests.support.situations import pod, report

REF, KEY = Ref(JOB, "team", "job", "uid"), b"key"
ACCESS, TLS = Access(KEY, PROTOCOL), server_context(derive(KEY, "polls"))
COORDINATOR = pod("coordinator-1", ip="127.0.0.1")
REPORT = msgspec.json.encode(report())


@asynccontextmanager
async def polling(handler, tls=TLS, access=ACCESS):
    """Yields the links, a function that awaits a contact for which a condition holds, and the server."""
    app, changed = web.Application(), asyncio.Event()
    app.router.add_route("*", "/{path:.*}", handler)
    server = TestServer(app, host="127.0.0.1")
    await server.start_server(ssl=tls)
    async with server, aiohttp.ClientSession() as session:
        links = HttpLinks(session, time.time, lambda _: changed.set(), server.port)

        async def contact_when(condition):
            while not condition(links.contact(REF)):
                changed.clear()
                await changed.wait()
            return links.contact(REF)

        links.follow(REF, COORDINATOR, access, [], {})
        yield links, contact_when, server
        links.drop(REF)


def test_news_cuts_a_long_poll_short_and_is_repeated_until_it_is_heard(monkeypatch):
    monkeypatch.setattr(links_module, "ANSWER_SECONDS", 3600)
    loss, polls = PodLoss("map-1", "Crashed"), asyncio.Queue()
    statuses = iter([500, 200])

    async def coordinator(request):
        polls.put_nowait(poll := msgspec.json.decode(await request.read(), type=Poll))
        if poll.wait:
            await asyncio.Event().wait()
        return web.Response(body=REPORT, status=next(statuses) if poll.losses else 200)

    async def scenario():
        async with polling(coordinator) as (links, _, _):
            assert [(await polls.get()).after for _ in range(2)] == [-1, 1]
            links.follow(REF, COORDINATOR, ACCESS, [loss], {"node1": [0]})
            sent = [await polls.get() for _ in range(3)]
        assert [poll.losses for poll in sent] == [[loss], [loss], []]
        assert all(poll.node_rules == {"node1": [0]} for poll in sent)

    asyncio.run(scenario())


BAD_ANSWERS = {
    "too long": ({"body": b" " * MAX_REPORT_BYTES + REPORT}, "longer than"),
    "not JSON": ({"body": b"\xff<html>"}, "DecodeError"),
    "of the wrong shape": ({"body": b'{"version": 1, "progress": {"phase": "Done"}}'}, "ValidationError"),
    "nested without end": ({"body": b'{"version": 1, "progress": {"result": ' + b"[" * 500_000}, "RecursionError"),
    "a redirect": ({"status": 307, "headers": {"Location": "/elsewhere"}}, "HTTP 307"),
}


@pytest.mark.parametrize(("answer", "complaint"), BAD_ANSWERS.values(), ids=BAD_ANSWERS)
def test_a_bad_answer_is_a_failed_poll(answer, complaint):
    async def coordinator(request):
        return web.Response(**answer) if request.path == "/poll" else web.Response(body=REPORT)

    async def scenario():
        async with polling(coordinator) as (_, contact_when, _):
            return await contact_when(lambda contact: contact.failure or contact.report)

    contact = asyncio.run(scenario())
    assert (contact.report, contact.unreachable) == (None, 0)
    assert complaint in contact.failure


def test_a_coordinator_that_exits_keeps_its_last_report_and_its_node_is_not_blamed():
    async def coordinator(_):
        return web.Response(body=REPORT)

    async def scenario():
        async with polling(coordinator) as (_, contact_when, server):
            await contact_when(lambda contact: contact.report)
            await server.close()
            return await contact_when(lambda contact: "ClientConnectorError" in contact.failure)

    contact = asyncio.run(scenario())
    assert (contact.report, contact.unreachable) == (report(), 0)


@pytest.mark.parametrize("node_answers", [True, False])
def test_a_coordinator_too_busy_to_shake_hands_is_told_from_a_dead_node(monkeypatch, node_answers):
    for limit in ("CONNECT_SECONDS", "ANSWER_SECONDS", "SLOW_ANSWER_SECONDS"):
        monkeypatch.setattr(links_module, limit, 0.02)

    async def scenario(port):
        changes = asyncio.Queue()
        async with aiohttp.ClientSession() as session:
            links = HttpLinks(session, time.time, changes.put_nowait, port)
            links.follow(REF, COORDINATOR, ACCESS, [], {})
            for _ in range(5):
                await changes.get()
            return links.contact(REF)

    # Nobody accepts. The kernel answers until the backlog is full, and then drops what comes.
    with socket.create_server(("127.0.0.1", 0), backlog=64 if node_answers else 0) as listener:
        contact = asyncio.run(scenario(listener.getsockname()[1]))
    assert contact.failure and (contact.unreachable == 0 if node_answers else contact.unreachable >= 2)


def first_contact(tls, access, condition):
    """With a coordinator that answers whoever gets through, and the token of each request that did."""
    tokens = []

    async def coordinator(request):
        tokens.append(request.headers.get("Authorization"))
        return web.Response(body=REPORT)

    async def scenario():
        async with polling(coordinator, tls, access) as (_, contact_when, _):
            return await contact_when(condition)

    return asyncio.run(scenario()), set(tokens)


def after_several_failures():
    seen = []
    return lambda contact: seen.append(contact) or contact.report or len(seen) > 4


def test_a_job_from_before_tls_is_polled_as_its_image_expects():
    token = "Bearer e6d40710e445f3cd3e9beae44af8d3cd5b1ab9f3e3cc64f43395cb21a5c77337"  # As in 0.1.0.
    for tls, expected in ((None, token), (TLS, None)):
        contact, tokens = first_contact(tls, Access(KEY, 1), lambda contact: contact.report)
        assert (contact.report, tokens) == (report(), {expected})


def test_a_new_job_is_never_polled_in_plain_text():
    contact, tokens = first_contact(None, ACCESS, after_several_failures())
    assert (contact.report, contact.lacks_tls, tokens) == (None, True, set())


def test_another_jobs_coordinator_is_not_believed():
    other = server_context(derive(b"other", "polls"))
    other.verify_mode = ssl.CERT_NONE
    contact, tokens = first_contact(other, ACCESS, after_several_failures())
    assert (contact.report, contact.lacks_tls, tokens) == (None, False, set())
    assert "CERTIFICATE_VERIFY_FAILED" in contact.failure


def test_the_certificate_of_a_key_never_changes():
    """Or an upgraded operator would lose every job that is running."""
    assert hashlib.sha256(derive(KEY, "polls").certificate).hexdigest()[:16] == "c7c67833e5c15448"
