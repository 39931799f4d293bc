"""The coordinator's side of its workers' connections: one non-blocking loop, so a stalled peer stalls nobody.

Until a peer has proved that it holds the job's key, only the few bytes of that proof are read from it.
"""

import hmac
import os
import resource
import selectors
import socket
import sys
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol
from weakref import WeakValueDictionary

import msgspec

from kubereduce.coordinator.work import Peer
from kubereduce.errors import UsageError
from kubereduce.protocol.framing import HEADER_BYTES, BadFrame, framed, read_body, read_header
from kubereduce.protocol.messages import NONCE_BYTES, PROOF_BYTES, Fetched, ToCoordinator, ToWorker, proof
from kubereduce.sizes import MIB

Event = tuple[Peer, ToCoordinator | None]  # None: the connection has ended.

_GREETING_BYTES = PROOF_BYTES + NONCE_BYTES
_MAX_STRANGERS = 512
_ACCEPTS_A_TURN = 64
_SPARE_FILES = 64  # For storage, and for the program.
_DECODER: msgspec.msgpack.Decoder[ToCoordinator] = msgspec.msgpack.Decoder(ToCoordinator)


class Transport(Protocol):
    def send(self, peer: Peer, message: ToWorker) -> None: ...

    def exchange(self, timeout: float) -> list[Event]:
        """Send what is queued, and wait up to `timeout` for something to arrive."""


@dataclass(eq=False)
class _Connection:
    socket: socket.socket
    nonce: bytes
    incoming: bytearray = field(default_factory=bytearray)
    outgoing: deque[memoryview] = field(default_factory=deque)
    sent: int = 0  # Of the first of those.
    open: bool = True


class Network:
    def __init__(self, listener: socket.socket, key: bytes) -> None:
        self._listener = listener
        self._key = key
        self._selector = selectors.DefaultSelector()
        self._strangers: dict[_Connection, None] = {}
        self._events: list[Event] = []
        self._blob_frames: WeakValueDictionary[bytes | None, memoryview] = WeakValueDictionary()
        listener.setblocking(False)
        self._selector.register(listener, selectors.EVENT_READ)

    def send(self, peer: Peer, message: ToWorker) -> None:
        assert isinstance(peer, _Connection)
        if not isinstance(message, Fetched):
            frame = memoryview(framed(message))
        elif (shared := self._blob_frames.get(message.data)) is not None:
            frame = shared  # Every worker asks for a broadcast at once, and a copy for each would not fit.
        else:
            frame = self._blob_frames[message.data] = memoryview(framed(message))
        self._write(peer, frame)

    def exchange(self, timeout: float) -> list[Event]:
        for key, ready in self._selector.select(0 if self._events else timeout):
            if key.data is None:
                self._accept()
                continue
            if ready & selectors.EVENT_WRITE:
                self._write(key.data)
            if ready & selectors.EVENT_READ and key.data.open:
                self._read(key.data)
        events, self._events = self._events, []
        return events

    def close(self) -> None:
        for key in list(self._selector.get_map().values()):
            (key.data.socket if key.data else self._listener).close()
        self._selector.close()

    def _accept(self) -> None:
        for _ in range(_ACCEPTS_A_TURN):
            _allow_files(len(self._selector.get_map()))
            try:
                accepted, _ = self._listener.accept()
            except OSError:
                return
            accepted.setblocking(False)
            accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection = _Connection(accepted, os.urandom(NONCE_BYTES))
            self._selector.register(accepted, selectors.EVENT_READ, connection)
            self._strangers[connection] = None
            self._write(connection, memoryview(connection.nonce))
            if len(self._strangers) > _MAX_STRANGERS:
                self._drop(next(iter(self._strangers)))

    def _read(self, connection: _Connection) -> None:
        is_stranger = connection in self._strangers
        try:
            data = connection.socket.recv(_GREETING_BYTES - len(connection.incoming) if is_stranger else MIB // 8)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        connection.incoming += data
        if not data:
            self._drop(connection)
        elif is_stranger:
            self._authenticate(connection)
        else:
            self._parse(connection)

    def _authenticate(self, connection: _Connection) -> None:
        greeting = bytes(connection.incoming)
        if len(greeting) < _GREETING_BYTES:
            return
        if not hmac.compare_digest(greeting[:PROOF_BYTES], proof(self._key, b"worker", connection.nonce)):
            self._drop(connection)
            return
        del self._strangers[connection]
        _require_spare_files(len(self._selector.get_map()) - len(self._strangers))
        connection.incoming.clear()
        self._write(connection, memoryview(proof(self._key, b"coordinator", greeting[PROOF_BYTES:])))

    def _parse(self, connection: _Connection) -> None:
        data = connection.incoming
        try:
            while len(data) >= HEADER_BYTES:
                length, checksum = read_header(data)
                if len(data) < (end := HEADER_BYTES + length):
                    return
                self._events.append((connection, read_body(data[HEADER_BYTES:end], checksum, _DECODER)))
                del data[:end]
        except BadFrame as error:
            print(f"kubereduce: closed the connection of a worker: {error}", file=sys.stderr)
            self._drop(connection)

    def _write(self, connection: _Connection, *frames: memoryview) -> None:
        if not connection.open:
            return
        was_waiting = bool(connection.outgoing)
        connection.outgoing += frames
        try:
            while connection.outgoing:
                connection.sent += connection.socket.send(connection.outgoing[0][connection.sent :])
                if connection.sent < len(connection.outgoing[0]):
                    break
                connection.outgoing.popleft()
                connection.sent = 0
        except BlockingIOError:
            pass
        except OSError:
            connection.outgoing.clear()  # Reading will find the end, after whatever the peer said last.
        if was_waiting != bool(connection.outgoing):
            events = selectors.EVENT_READ | (selectors.EVENT_WRITE if connection.outgoing else 0)
            self._selector.modify(connection.socket, events, connection)

    def _drop(self, connection: _Connection) -> None:
        connection.open = False
        connection.outgoing.clear()
        self._selector.unregister(connection.socket)
        connection.socket.close()
        if connection in self._strangers:
            del self._strangers[connection]
        else:
            self._events.append((connection, None))


def _allow_files(connections: int) -> None:
    """A container often starts with a limit of 1,024 open files, and may raise it itself."""
    allowed, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * (connections + _SPARE_FILES)
    if 0 <= allowed < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if ceiling < 0 else min(wanted, ceiling), ceiling))


def _require_spare_files(connections: int) -> None:
    allowed, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= allowed < connections + _SPARE_FILES:
        raise UsageError(
            f"the coordinator may open only {allowed} files, which is too few for its workers' connections: "
            "use fewer workers, or raise the hard limit (ulimit -Hn)"
        )
