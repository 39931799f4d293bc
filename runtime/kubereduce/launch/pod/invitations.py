"""How a worker pod learns where its coordinator is, if it started beside that one or has outlived an earlier one.

The coordinator sends it one line: its number, its address and a seal made with the job's key. The worker follows only a
number that is higher than any before, so neither a repeated line nor a deposed coordinator can lead it back. The line
holds nothing secret, and the connection that the worker then makes is the usual TLS.
"""

import hmac
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from kubereduce.engine.protocol import control

_CALLS_AT_ONCE = 64
_CALL_SECONDS = 3.0
_PAUSE_SECONDS = 0.02
_LINE_BYTES = 256


def line_of(key: bytes, incarnation: int, address: str) -> bytes:
    return _sealed(key, f"{incarnation} {address}".encode())


class Allegiance:
    """Which coordinator a worker follows."""

    def __init__(self, key: bytes, incarnation: int, follow: Callable[[str], None]) -> None:
        self._key, self._incarnation, self._follow = key, incarnation, follow
        self._changing = threading.Lock()

    def consider(self, line: bytes) -> None:
        body = line.rpartition(b" ")[0]
        if hmac.compare_digest(line, _sealed(self._key, body)):
            incarnation, address = body.decode().split()
            with self._changing:
                if int(incarnation) > self._incarnation:
                    self._incarnation = int(incarnation)
                    self._follow(address)

    def listen(self, listener: socket.socket) -> None:
        threading.Thread(target=self._accept, args=(listener,), daemon=True).start()

    def _accept(self, listener: socket.socket) -> None:
        while listener.fileno() >= 0:
            try:  # Each in a thread, so that a caller that stalls keeps no other waiting.
                threading.Thread(target=self._hear, args=(listener.accept()[0],), daemon=True).start()
            except (OSError, RuntimeError):
                time.sleep(_PAUSE_SECONDS)

    def _hear(self, caller: socket.socket) -> None:
        caller.settimeout(_CALL_SECONDS)
        with suppress(OSError), caller, caller.makefile("rb") as stream:
            self.consider(stream.readline(_LINE_BYTES))


class Inviter:
    """The coordinator's side. It waits for no answer: the operator asks again until the worker has joined."""

    def __init__(self, key: bytes) -> None:
        self._key = key
        self._calls = ThreadPoolExecutor(_CALLS_AT_ONCE)
        self._calling: set[str] = set()

    def invite(self, invitation: control.Invitation) -> None:
        line = line_of(self._key, invitation.incarnation, invitation.address)
        for worker in set(invitation.workers) - self._calling:
            self._calling.add(worker)
            self._calls.submit(self._call, worker, line)

    def _call(self, worker: str, line: bytes) -> None:
        deadline = time.monotonic() + _CALL_SECONDS  # A pod has its address a moment before it listens.
        while time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection((worker, control.INVITATION_PORT), _CALL_SECONDS) as call:
                call.sendall(line)
                break
            time.sleep(_PAUSE_SECONDS)
        self._calling.discard(worker)


def _sealed(key: bytes, body: bytes) -> bytes:
    return b"%s %s\n" % (body, hmac.digest(key, b"invitation " + body, "sha256").hex().encode())
