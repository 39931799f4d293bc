"""The coordinator's side of its workers' connections, and its timer: an asyncio loop in a thread of its own.

Nothing blocks, so a stalled peer stalls nobody, and a long call in `main` silences nothing. No message is read from a
peer until its entrance has admitted it. The sockets are driven directly, because asyncio's transports would copy a
broadcast for each worker, and keep a buffer of 256 KiB for each TLS connection.
"""

import asyncio
import resource
import socket
import sys
import threading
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
from kubereduce.engine.scheduling.transport import TICK_SECONDS, Event, Listener
from kubereduce.engine.scheduling.work import Peer

_TURN_BYTES = 128 * KIB  # Read from one connection before the next has its turn.
_RECORD_BYTES = 16 * KIB  # The most that TLS gives at once.
_MAX_STRANGERS = 512
_ACCEPTS_A_TURN = 64
_SPARE_FILES = 64  # For storage, and for the program.
_DECODER: msgspec.msgpack.Decoder[ToCoordinator] = msgspec.msgpack.Decoder(ToCoordinator)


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
        self._loop = asyncio.SelectorEventLoop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="kubereduce-network", daemon=True)
        self._connections: set[_Connection] = set()
        self._strangers: dict[_Connection, None] = {}
        self._events: list[Event] = []
        self._is_turn_due = False
        self._blob_frames: WeakValueDictionary[bytes | None, memoryview] = WeakValueDictionary()

    def start(self, listener: Listener) -> None:
        self._listener = listener
        self._entrance.listener.setblocking(False)
        self._loop.set_exception_handler(
            lambda _, what: listener.fail(what.get("exception") or OSError(what["message"]))
        )
        self._loop.add_reader(self._entrance.listener, self._accept)
        self._loop.call_soon(self._tick)
        self._thread.start()

    def send(self, peer: Peer, message: ToWorker) -> None:
        assert isinstance(peer, _Connection)
        if not isinstance(message, Fetched):
            frame = memoryview(framed(message))
        elif (shared := self._blob_frames.get(message.data)) is not None:
            frame = shared  # Every worker asks for a broadcast at once, and a copy for each would not fit.
        else:
            frame = self._blob_frames[message.data] = memoryview(framed(message))
        if threading.current_thread() is self._thread:
            self._write(peer, frame)
        else:
            self._loop.call_soon_threadsafe(self._write, peer, frame)

    def wait(self, listener: Listener) -> None:
        if listener.is_busy:
            self._loop.call_soon_threadsafe(self._want_turn)
        listener.news.wait(TICK_SECONDS)

    def close(self) -> None:
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
        self._loop.close()
        for connection in self._connections:
            connection.socket.close()
        self._entrance.close()

    def _tick(self) -> None:
        self._loop.call_later(TICK_SECONDS, self._tick)
        self._want_turn()

    def _want_turn(self) -> None:
        """After every connection that is ready has been read."""
        if not self._is_turn_due:
            self._is_turn_due = True
            self._loop.call_soon(self._turn)

    def _turn(self) -> None:
        events, self._events, self._is_turn_due = self._events, [], False
        self._listener.hear(events)
        if self._listener.is_busy:
            self._want_turn()

    def _accept(self) -> None:
        for _ in range(_ACCEPTS_A_TURN):
            _allow_files(len(self._connections))
            try:
                connection = _Connection(self._entrance.accept())
            except OSError:
                return
            self._loop.add_reader(connection.socket, self._receive, connection)
            self._connections.add(connection)
            self._strangers[connection] = None
            if len(self._strangers) > _MAX_STRANGERS:
                self._drop(next(iter(self._strangers)))

    def _receive(self, connection: _Connection) -> None:
        if connection in self._strangers:
            self._admit(connection)
        else:
            self._read(connection)
            self._want_turn()

    def _admit(self, connection: _Connection) -> None:
        try:
            self._entrance.admit(connection.socket)
        except BlockingIOError:
            return
        except OSError:
            self._drop(connection)
            return
        del self._strangers[connection]
        _require_spare_files(len(self._connections) - len(self._strangers))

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
        if connection.outgoing and not was_waiting:
            self._loop.add_writer(connection.socket, self._write, connection)
        elif was_waiting and not connection.outgoing:
            self._loop.remove_writer(connection.socket)

    def _drop(self, connection: _Connection) -> None:
        connection.open = False
        connection.outgoing.clear()
        self._loop.remove_reader(connection.socket)
        self._loop.remove_writer(connection.socket)
        self._connections.remove(connection)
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
