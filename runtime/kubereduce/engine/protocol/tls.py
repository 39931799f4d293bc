"""Mutual TLS 1.3, keyed by the job: each side presents the job's certificate, and trusts no other."""

from __future__ import annotations

import os
import socket
import ssl
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal, NamedTuple

Purpose = Literal["tasks", "polls"]  # Each has its own certificate, so a connection cannot be led to the other port.

_CONNECT_SECONDS = 5
_PAUSE_SECONDS = 0.02


class Identity(NamedTuple):
    """Both are PEM. See `certificate.derive`."""

    certificate: bytes
    private_key: bytes


def server_context(identity: Identity) -> ssl.SSLContext:
    context = _context(ssl.PROTOCOL_TLS_SERVER, identity)
    context.num_tickets = 0  # Nothing is resumed, and a ticket would make a socket readable with no message in it.
    return context


def client_context(identity: Identity) -> ssl.SSLContext:
    return _context(ssl.PROTOCOL_TLS_CLIENT, identity)


class TlsEntrance:
    """The coordinator's port for workers."""

    def __init__(self, listener: socket.socket, identity: Identity) -> None:
        self.listener = listener
        self._context = server_context(identity)
        self._context.sslsocket_class = _Socket

    def accept(self) -> socket.socket:
        with self.listener.accept()[0] as accepted:
            accepted.setblocking(False)
            accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return self._context.wrap_socket(accepted, server_side=True, do_handshake_on_connect=False)

    def admit(self, connection: socket.socket) -> None:
        assert isinstance(connection, ssl.SSLSocket)
        _without_waiting(connection.do_handshake)

    def close(self) -> None:
        self.listener.close()


class Dialler:
    """Connects to a `TlsEntrance`, and speaks first, as a service mesh's proxy requires.

    For `patience` seconds it tries again: the coordinator may not be known or listening yet, and a sidecar that is
    still starting refuses a connection, or takes it and drops it.
    """

    def __init__(self, address: tuple[str, int], identity: Identity, patience: float = 0) -> None:
        self.address, self._patience = address, patience
        self._context = client_context(identity)
        self._context.sslsocket_class = _Socket
        self._latest: Callable[[], socket.socket | None] = lambda: None

    def __call__(self) -> socket.socket:
        deadline = time.monotonic() + self._patience
        while True:
            try:
                return self._dial(self.address)
            except OSError:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(_PAUSE_SECONDS)

    def redirect(self, address: tuple[str, int]) -> None:
        """Ends the latest connection, even one that is still being made. Another thread may call this."""
        self.address = address
        if connection := self._latest():
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)  # Beneath TLS, which that thread may be using.

    def _dial(self, address: tuple[str, int]) -> socket.socket:
        if not address[0]:
            raise ConnectionError("no coordinator has called")
        plain = socket.socket(socket.AF_INET6 if ":" in address[0] else socket.AF_INET)
        connection = self._context.wrap_socket(plain, do_handshake_on_connect=False)
        self._latest = weakref.ref(connection)
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            connection.settimeout(_CONNECT_SECONDS)
            connection.connect(address)
            if address != self.address:
                raise ConnectionError("another coordinator has called")
            connection.settimeout(None)  # The coordinator answers only once `main` has work to hand out.
            connection.do_handshake()
        except OSError:
            connection.close()
            raise
        return connection


class _Socket(ssl.SSLSocket):
    """Says that it would block as a plain socket does, so that a local run need not even import `ssl`."""

    def read(self, *arguments: Any) -> Any:
        return _without_waiting(super().read, *arguments)

    def send(self, *arguments: Any) -> Any:
        return _without_waiting(super().send, *arguments)


def _without_waiting(operation: Any, *arguments: Any) -> Any:
    try:
        return operation(*arguments)
    except (ssl.SSLWantReadError, ssl.SSLWantWriteError):
        raise BlockingIOError from None


def _context(side: int, identity: Identity) -> ssl.SSLContext:
    context = ssl.SSLContext(side)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname = False  # The certificate names a job, wherever its pods are.
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_verify_locations(cadata=identity.certificate.decode())
    with open(os.memfd_create("identity"), "wb", buffering=0) as file:  # `ssl` takes only a path, and no disk is ours.
        file.write(identity.certificate + identity.private_key)
        context.load_cert_chain(f"/proc/self/fd/{file.fileno()}")
    return context
