"""The operator's long poll, against a coordinator of the test's own on the loopback address."""

import asyncio
import time
from contextlib import asynccontextmanager

import aiohttp
import msgspec
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from kubereduce.protocol.control import MAX_REPORT_BYTES, PodLoss, Poll, poll_token
from kubereduce_operator import links as links_module
from kubereduce_operator.api import JOB, Ref
from kubereduce_operator.links import HttpLinks
from tests.support.situations import pod, report

REF, KEY = Ref(JOB, "team", "job", "uid"), b"key"
COORDINATOR = pod("coordinator-1", ip="127.0.0.1")
REPORT = msgspec.json.encode(report())


@asynccontextmanager
async def polling(handler):
    """Yields the links, a function that awaits a contact for which a condition holds, and the server."""
    app, changed = web.Application(), asyncio.Event()
    app.router.add_route("*", "/{path:.*}", handler)
    async with TestServer(app, host="127.0.0.1") as server, aiohttp.ClientSession() as session:
        links = HttpLinks(session, time.time, lambda _: changed.set(), server.port)

        async def contact_when(condition):
            while not condition(links.contact(REF)):
                changed.clear()
                await changed.wait()
            return links.contact(REF)

        links.follow(REF, COORDINATOR, KEY, [], {})
        yield links, contact_when, server
        links.drop(REF)


def test_news_cuts_a_long_poll_short_and_is_repeated_until_it_is_heard(monkeypatch):
    monkeypatch.setattr(links_module, "ANSWER_SECONDS", 3600)
    loss, polls = PodLoss("map-1", "Crashed"), asyncio.Queue()
    statuses = iter([500, 200])

    async def coordinator(request):
        assert request.headers["Authorization"] == f"Bearer {poll_token(KEY)}"
        polls.put_nowait(poll := msgspec.json.decode(await request.read(), type=Poll))
        if poll.wait:
            await asyncio.Event().wait()
        return web.Response(body=REPORT, status=next(statuses) if poll.losses else 200)

    async def scenario():
        async with polling(coordinator) as (links, _, _):
            assert [(await polls.get()).after for _ in range(2)] == [-1, 1]
            links.follow(REF, COORDINATOR, KEY, [loss], {"node1": [0]})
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
