"""The coordinator's side of its workers' connections: one non-blocking loop, so a stalled peer stalls nobody.

Until a peer has proved that it holds the job's key, only the few bytes of that proof are read from it.
"""

import hmac
import os
import selectors
import socket
from dataclasses import dataclass, field
from typing import Protocol

import msgspec

from kubereduce.coordinator.work import Peer
from kubereduce.protocol.messages import LENGTH_BYTES, NONCE_BYTES, PROOF_BYTES, ToCoordinator, ToWorker, framed, proof
from kubereduce.sizes import MIB

Event = tuple[Peer, ToCoordinator | None]  # None: the connection has ended.

_GREETING_BYTES = PROOF_BYTES + NONCE_BYTES
_MAX_STRANGERS = 512
_decode = msgspec.msgpack.Decoder(ToCoordinator).decode


class Transport(Protocol):
    def send(self, peer: Peer, message: ToWorker) -> None: ...

    def exchange(self, timeout: float) -> list[Event]:
        """Send what is queued, and wait up to `timeout` for something to arrive."""


@dataclass(eq=False)
class _Connection:
    socket: socket.socket
    nonce: bytes
    incoming: bytearray = field(default_factory=bytearray)
    outgoing: bytearray = field(default_factory=bytearray)
    open: bool = True


class Network:
    def __init__(self, listener: socket.socket, key: bytes) -> None:
        self._listener = listener
        self._key = key
        self._selector = selectors.DefaultSelector()
        self._strangers: dict[_Connection, None] = {}
        self._events: list[Event] = []
        listener.setblocking(False)
        self._selector.register(listener, selectors.EVENT_READ)

    def send(self, peer: Peer, message: ToWorker) -> None:
        assert isinstance(peer, _Connection)
        self._write(peer, framed(message))

    def exchange(self, timeout: float) -> list[Event]:
        for key, ready in self._selector.select(0 if self._events else timeout):
            if key.data is None:
                self._accept()
                continue
            if ready & selectors.EVENT_WRITE:
                self._write(key.data, b"")
            if ready & selectors.EVENT_READ and key.data.open:
                self._read(key.data)
        events, self._events = self._events, []
        return events

    def close(self) -> None:
        for key in list(self._selector.get_map().values()):
            (key.data.socket if key.data else self._listener).close()
        self._selector.close()

    def _accept(self) -> None:
        try:
            accepted, _ = self._listener.accept()
        except OSError:
            return
        accepted.setblocking(False)
        accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection = _Connection(accepted, os.urandom(NONCE_BYTES))
        self._selector.register(accepted, selectors.EVENT_READ, connection)
        self._strangers[connection] = None
        self._write(connection, connection.nonce)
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
        connection.incoming.clear()
        self._write(connection, proof(self._key, b"coordinator", greeting[PROOF_BYTES:]))

    def _parse(self, connection: _Connection) -> None:
        data = connection.incoming
        while len(data) >= (end := LENGTH_BYTES + int.from_bytes(data[:LENGTH_BYTES], "big")):
            try:
                self._events.append((connection, _decode(data[LENGTH_BYTES:end])))
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                self._drop(connection)
                return
            del data[:end]

    def _write(self, connection: _Connection, data: bytes) -> None:
        if not connection.open:
            return
        was_waiting = bool(connection.outgoing)
        connection.outgoing += data
        try:
            del connection.outgoing[: connection.socket.send(connection.outgoing)]
        except BlockingIOError:
            pass
        except OSError:
            connection.outgoing.clear()  # Reading will find the end, after whatever the peer said last.
        if was_waiting != bool(connection.outgoing):
            events = selectors.EVENT_READ | (selectors.EVENT_WRITE if connection.outgoing else 0)
            self._selector.modify(connection.socket, events, connection)

    def _drop(self, connection: _Connection) -> None:
        connection.open = False
        self._selector.unregister(connection.socket)
        connection.socket.close()
        if connection in self._strangers:
            del self._strangers[connection]
        else:
            self._events.append((connection, None))
