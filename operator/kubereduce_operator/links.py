"""The long poll of each job's coordinator.

A coordinator runs user code, so its answer is capped in size, validated, and asked for at a bounded rate. The only
address used is the pod's own, as Kubernetes reports it, and a redirect is not followed.

Polls go over the job's TLS. Only a job whose status says that it began before there was any may be polled without.
"""

import asyncio
import errno
import hmac
import itertools
import socket
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import aiohttp
import msgspec
from msgspec.structs import replace
from yarl import URL

from kubereduce.engine.protocol.certificate import derive
from kubereduce.engine.protocol.control import CONTROL_PORT, MAX_REPORT_BYTES, Invitation, PodLoss, Poll, Report
from kubereduce.engine.protocol.tls import client_context
from kubereduce.kube import Ref
from kubereduce_operator.decide.model import Contact
from kubereduce_operator.pods import Pod

WAIT_SECONDS = 3  # Short, because a poll that times out is the first sign of a dead node.
CONNECT_SECONDS, ANSWER_SECONDS, SLOW_ANSWER_SECONDS = 2, 5, 30
POLLS_PER_SECOND = 200  # Over all jobs.
BYTES_PER_SECOND = 1 << 20  # Of one job's reports.
LEAST_PAUSE = 0.02
UNDER_WAY = (errno.EINPROGRESS, errno.EALREADY)


class Access(NamedTuple):
    key: bytes
    protocol: int  # The oldest that the job's image may speak.


class Links(Protocol):
    def contact(self, job: Ref) -> Contact | None: ...

    def follow(
        self, job: Ref, pod: Pod, access: Access, losses: Sequence[PodLoss], nodes: Mapping[str, list[int]]
    ) -> None:
        """Keep polling this pod, and tell it this news until it has heard."""

    def invite(self, job: Ref, workers: Sequence[str]) -> None:
        """Have the pod that is followed call these addresses, in place of any given before."""

    def drop(self, job: Ref) -> None: ...


class BadAnswer(Exception):
    pass


class NothingThere(OSError):
    pass


class Link:
    def __init__(self, pod: Pod, access: Access, port: int, now: float):
        self.routes = itertools.cycle(_routes(pod, access, port))
        self.route = next(self.routes)
        self.pod = pod
        self.contact = Contact(pod.name, now)
        self.losses: list[PodLoss] = []
        self.node_rules: dict[str, list[int]] = {}
        self.invited: list[str] = []
        self.news = asyncio.Event()
        self.task: asyncio.Task[None] | None = None


class HttpLinks:
    def __init__(
        self,
        session: aiohttp.ClientSession,
        clock: Callable[[], float],
        on_change: Callable[[Ref], None],
        port: int = CONTROL_PORT,
    ):
        self._session, self._clock, self._on_change, self._port = session, clock, on_change, port
        self._links: dict[Ref, Link] = {}

    def contact(self, job: Ref) -> Contact | None:
        return link.contact if (link := self._links.get(job)) else None

    def follow(
        self, job: Ref, pod: Pod, access: Access, losses: Sequence[PodLoss], nodes: Mapping[str, list[int]]
    ) -> None:
        link = self._links.get(job)
        # Silence is timed from when the container starts, which init containers can delay.
        if link is None or (link.pod.uid, link.pod.ip) != (pod.uid, pod.ip) or pod.running > link.pod.running:
            unheard = link.losses if link and link.pod.uid == pod.uid else []
            self.drop(job)
            link = self._links[job] = Link(pod, access, self._port, self._clock())
            link.losses = unheard
            link.task = asyncio.create_task(self._keep_polling(job, link))
        if losses or not nodes.items() <= link.node_rules.items():
            link.losses += losses
            link.node_rules |= nodes
            link.news.set()

    def invite(self, job: Ref, workers: Sequence[str]) -> None:
        link = self._links[job]
        if set(workers) - set(link.invited):
            link.news.set()
        link.invited = list(workers)

    def drop(self, job: Ref) -> None:
        if (link := self._links.pop(job, None)) and link.task:
            link.task.cancel()

    async def _keep_polling(self, job: Ref, link: Link) -> None:
        pause = LEAST_PAUSE
        while True:
            before = link.contact
            try:
                if (answer := await self._poll(link)) is None:
                    continue
                link.contact = Contact(before.pod, self._clock(), msgspec.json.decode(answer, type=Report))
                pause = max(LEAST_PAUSE, len(self._links) / POLLS_PER_SECOND, len(answer) / BYTES_PER_SECOND)
            except (aiohttp.ClientError, OSError, BadAnswer, ValueError, RecursionError) as error:
                unreachable = before.unreachable + 1 if isinstance(error, NothingThere) else 0
                failure = f"{type(error).__name__}: {error}"[:300]
                link.contact = replace(before, failure=failure, unreachable=unreachable, lacks_tls=_lacks_tls(error))
                if not before.report:
                    link.route = next(link.routes)
                pause = min(pause * 1.2, 1)
            if link.contact.failure or before.failure or link.contact.report != before.report:
                self._on_change(job)
            await asyncio.sleep(pause)

    async def _poll(self, link: Link) -> bytes | None:
        """None if the wait was cut short by news to send."""
        report, losses = link.contact.report, list(link.losses)
        urgent = link.news.is_set() or link.contact.failure or not report
        link.news.clear()
        poll = Poll(report.version if report else -1, 0 if urgent else WAIT_SECONDS, losses, link.node_rules)
        if link.invited:
            poll.invitation = Invitation(link.pod.ip, link.pod.incarnation, link.invited)
        request, news = asyncio.create_task(self._post(link, poll)), asyncio.create_task(link.news.wait())
        try:
            await asyncio.wait([request] if urgent else [request, news], return_when=asyncio.FIRST_COMPLETED)
            if not request.done():
                return None
            answer = request.result()
            del link.losses[: len(losses)]
            return answer
        finally:
            request.cancel()
            news.cancel()

    async def _post(self, link: Link, poll: Poll) -> bytes:
        if link.contact.failure:  # A node that answers a knock is alive, so a slow coordinator is waited for.
            await _knock(link.pod.ip, self._port)
        timeout = aiohttp.ClientTimeout(total=SLOW_ANSWER_SECONDS if link.contact.failure else ANSWER_SECONDS)
        body, answer = msgspec.json.encode(poll), bytearray()
        async with self._session.post(
            **link.route, data=body, timeout=timeout, allow_redirects=False, auto_decompress=False
        ) as response:
            if response.status != 200:
                raise BadAnswer(f"HTTP {response.status}")
            async for chunk in response.content.iter_any():
                answer += chunk
                if len(answer) > MAX_REPORT_BYTES:
                    raise BadAnswer(f"the report is longer than {MAX_REPORT_BYTES} bytes")
        return bytes(answer)


def _routes(pod: Pod, access: Access, port: int) -> list[dict[str, Any]]:
    """The ways to try. An older job's image has TLS too if its tag has moved."""
    url, headers = URL.build(scheme="https", host=pod.ip, port=port, path="/poll"), {"Content-Type": "application/json"}
    secure = {"url": url, "headers": headers, "ssl": client_context(derive(access.key, "polls"))}
    if access.protocol > 1:
        return [secure]
    token = hmac.digest(access.key, b"poll", "sha256").hex()
    return [secure, {"url": url.with_scheme("http"), "headers": headers | {"Authorization": f"Bearer {token}"}}]


def _lacks_tls(error: Exception) -> bool:
    """Whether the handshake was answered with something else, by either of the names that OpenSSL has for that."""
    reason = getattr(error.os_error, "reason", "") if isinstance(error, aiohttp.ClientConnectorSSLError) else ""
    return reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE")


async def _knock(ip: str, port: int) -> None:
    """Raises NothingThere unless the pod's kernel accepts or refuses a connection.

    That takes no CPU from the coordinator, as a TLS handshake would. The verdict is our kernel's too, since a busy
    operator may reach a time-out before it sees an answer that came long ago.
    """
    with socket.socket(socket.AF_INET6 if ":" in ip else socket.AF_INET) as caller:
        caller.setblocking(False)
        code = caller.connect_ex((ip, port))
        give_up_at = time.monotonic() + CONNECT_SECONDS
        while code in UNDER_WAY and time.monotonic() < give_up_at:
            await asyncio.sleep(LEAST_PAUSE)
            code = caller.connect_ex((ip, port))
    if code in (*UNDER_WAY, errno.EHOSTUNREACH, errno.ENETUNREACH, errno.ETIMEDOUT):
        raise NothingThere(f"nothing answers at {ip}")
