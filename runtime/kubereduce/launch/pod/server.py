"""Answers the operator's long polls from a thread of its own, so they are answered whatever `main` is doing."""

import json
import math
import socket
import ssl
import threading
import time
from collections import deque
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import msgspec
from msgspec.structs import replace

from kubereduce.base.progress import Progress
from kubereduce.engine.protocol.control import MAX_REPORT_BYTES, Invitation, Poll, Report
from kubereduce.engine.protocol.tls import Identity, server_context

_MAX_WAIT_SECONDS = 30.0
_PACE_SECONDS = 0.1  # Rounds can take milliseconds, and the operator need not hear of each.
_FIELD_BYTES = MAX_REPORT_BYTES // 4


class ControlServer:
    def __init__(
        self, listener: socket.socket, identity: Identity, invite: Callable[[Invitation], None] = lambda _: None
    ) -> None:
        self._invite = invite
        self.polls: deque[Poll] = deque()
        self._report = Report(0, Progress())
        self._changed = threading.Condition()
        self._answered = 0.0
        server = _Server(("", 0), _Handler, bind_and_activate=False)
        server.socket.close()
        server.socket, server.control, server.tls = listener, self, server_context(identity)
        threading.Thread(target=server.serve_forever, daemon=True).start()

    def publish(self, report: Report) -> None:
        with self._changed:
            if replace(report, version=self._report.version) != self._report:
                self._report = replace(report, version=self._report.version + 1)
                self._changed.notify_all()

    def answer(self, poll: Poll) -> bytes:
        with self._changed:
            if poll.invitation:
                self._invite(poll.invitation)
            if (poll.losses or poll.node_rules) and not (self.polls and _same_news(self.polls[-1], poll)):
                self.polls.append(poll)
            self._changed.wait_for(lambda: self._report.version != poll.after, min(poll.wait, _MAX_WAIT_SECONDS))
            if self._report.version > 1:
                self._changed.wait_for(self._is_final, self._answered + _PACE_SECONDS - time.monotonic())
            self._answered = time.monotonic()
            report = self._report
        return msgspec.json.encode(_for_a_status(report))

    def _is_final(self) -> bool:
        return self._report.progress.phase in ("Succeeded", "Failed")


def _same_news(first: Poll, second: Poll) -> bool:
    return (first.losses, first.node_rules) == (second.losses, second.node_rules)


def _for_a_status(report: Report) -> Report:
    """Small, and strict JSON. What is cut stays far too large for a status, so the operator says it was left out."""
    progress, inexact = report.progress, report.inexact.copy()
    if len(exact := json.dumps(progress.result)) > _FIELD_BYTES:
        result = exact[: _FIELD_BYTES // 2]
    else:
        text = json.dumps(progress.result, ensure_ascii=False).encode(errors="replace")
        if json.dumps(result := json.loads(text, parse_constant=str)) != exact:
            inexact.append("result")
    finite = {name: count for name, count in progress.counters.items() if -math.inf < count < math.inf}
    if len(finite) < len(progress.counters):
        inexact.append("counters")
    counters, room = {}, _FIELD_BYTES
    for name, count in finite.items():
        if (room := room - len(msgspec.json.encode({name: count}))) < 0:
            break
        counters[name] = count
    warnings = [warning[:2000] for warning in progress.warnings]
    shown = replace(progress, result=result, counters=counters, warnings=warnings)
    return replace(report, progress=shown, inexact=inexact)


class _Server(ThreadingHTTPServer):
    control: ControlServer
    tls: ssl.SSLContext

    def finish_request(self, request: Any, client_address: Any) -> None:
        """In the connection's own thread, so that a caller that stalls in the handshake keeps no other waiting."""
        request.settimeout(_Handler.timeout)
        with self.tls.wrap_socket(request, server_side=True) as secured:
            super().finish_request(secured, client_address)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """The operator hangs up on a poll when it has news, and strangers are turned away. Neither is an error."""


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    timeout = 2 * _MAX_WAIT_SECONDS
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if self.path != "/poll":
            self.send_error(HTTPStatus.NOT_FOUND)
        elif not (length.isdecimal() and len(length) < 10 and int(length) <= MAX_REPORT_BYTES):
            self.send_error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        else:
            self._poll(self.rfile.read(int(length)))

    def log_message(self, format: str, *args: Any) -> None:
        """The pod's log is the program's."""

    def _poll(self, body: bytes) -> None:
        try:
            poll = msgspec.json.decode(body, type=Poll)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            self.send_error(HTTPStatus.BAD_REQUEST)
            return
        answer = self.server.control.answer(poll)
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)
