"""The coordinator's side of its workers' connections: one non-blocking loop, so a stalled peer stalls nobody.

No message is read from a peer until its entrance has admitted it.
"""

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

from kubereduce.base.errors import UsageError
from kubereduce.base.sizes import KIB
from kubereduce.engine.protocol.framing import HEADER_BYTES, BadFrame, framed, read_body, read_length
from kubereduce.engine.protocol.messages import Fetched, ToCoordinator, ToWorker
from kubereduce.engine.scheduling.work import Peer

Event = tuple[Peer, ToCoordinator | None]  # None: the connection has ended.

_TURN_BYTES = 128 * KIB  # Read from one connection before the next has its turn.
_RECORD_BYTES = 16 * KIB  # The most that TLS gives at once.
_MAX_STRANGERS = 512
_ACCEPTS_A_TURN = 64
_SPARE_FILES = 64  # For storage, and for the program.
_DECODER: msgspec.msgpack.Decoder[ToCoordinator] = msgspec.msgpack.Decoder(ToCoordinator)


class Transport(Protocol):
    def send(self, peer: Peer, message: ToWorker) -> None: ...

    def exchange(self, timeout: float) -> list[Event]:
        """Send what is queued, and wait up to `timeout` for something to arrive."""


class Entrance(Protocol):
    """Where workers come in: `protocol.tls` on a cluster, and `protocol.door` locally."""

    listener: socket.socket

    def accept(self) -> socket.socket:
        """A connection that never blocks."""

    def admit(self, connection: socket.socket) -> None:
        """Raises BlockingIOError while the peer is yet to prove that it is the job's, and OSError if it is not."""

    def close(self) -> None: ...


@dataclass(eq=False)
class _Connection:
    socket: socket.socket
    incoming: bytearray = field(default_factory=bytearray)
    outgoing: deque[memoryview] = field(default_factory=deque)
    sent: int = 0  # Of the first of those.
    open: bool = True


class Network:
    def __init__(self, entrance: Entrance) -> None:
        self._entrance = entrance
        self._selector = selectors.DefaultSelector()
        self._strangers: dict[_Connection, None] = {}
        self._events: list[Event] = []
        self._blob_frames: WeakValueDictionary[bytes | None, memoryview] = WeakValueDictionary()
        entrance.listener.setblocking(False)
        self._selector.register(entrance.listener, selectors.EVENT_READ)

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
            if key.data in self._strangers:
                self._admit(key.data)
            elif ready & selectors.EVENT_READ and key.data.open:
                self._read(key.data)
        events, self._events = self._events, []
        return events

    def close(self) -> None:
        for key in list(self._selector.get_map().values()):
            (key.data.socket if key.data else self._entrance).close()
        self._selector.close()

    def _accept(self) -> None:
        for _ in range(_ACCEPTS_A_TURN):
            _allow_files(len(self._selector.get_map()))
            try:
                connection = _Connection(self._entrance.accept())
            except OSError:
                return
            self._selector.register(connection.socket, selectors.EVENT_READ, connection)
            self._strangers[connection] = None
            if len(self._strangers) > _MAX_STRANGERS:
                self._drop(next(iter(self._strangers)))

    def _admit(self, connection: _Connection) -> None:
        try:
            self._entrance.admit(connection.socket)
        except BlockingIOError:
            return
        except OSError:
            self._drop(connection)
            return
        del self._strangers[connection]
        _require_spare_files(len(self._selector.get_map()) - len(self._strangers))

    def _read(self, connection: _Connection) -> None:
        ended = False
        try:
            for _ in range(_TURN_BYTES // _RECORD_BYTES):
                data = connection.socket.recv(_TURN_BYTES)
                connection.incoming += data
                ended = not data
                if len(data) != _RECORD_BYTES:
                    break
        except BlockingIOError:
            pass
        except OSError:
            ended = True
        self._parse(connection)
        if ended and connection.open:
            self._drop(connection)

    def _parse(self, connection: _Connection) -> None:
        data = connection.incoming
        try:
            while len(data) >= HEADER_BYTES:
                if len(data) < (end := HEADER_BYTES + read_length(data)):
                    return
                self._events.append((connection, read_body(data[HEADER_BYTES:end], _DECODER)))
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
                if connection.sent == len(connection.outgoing[0]):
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
