"""Derives a pod's certificates in a child process, so that a program may declare its own version of `cryptography`."""

import multiprocessing
from multiprocessing.connection import Connection

from kubereduce.engine.protocol.tls import Identity, Purpose


def identities(key: bytes, *purposes: Purpose) -> list[Identity]:
    """Call this before any thread is started."""
    reader, writer = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=_send, args=(writer, key, purposes))
    with reader:
        with writer:
            child.start()
        derived: list[Identity] = reader.recv()
    child.join()
    return derived


def _send(writer: Connection, key: bytes, purposes: tuple[Purpose, ...]) -> None:
    from kubereduce.engine.protocol.certificate import derive

    writer.send([derive(key, purpose) for purpose in purposes])
