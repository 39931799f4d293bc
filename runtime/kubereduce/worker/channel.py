"""A host's or a worker's authenticated connection to its coordinator."""

import hmac
import os
import socket
import threading
import time

import msgspec

from kubereduce.protocol.framing import HEADER_BYTES, BadFrame, framed, read_body, read_header
from kubereduce.protocol.messages import NONCE_BYTES, PROOF_BYTES, Finished, ToCoordinator, ToWorker, proof
from kubereduce.protocol.progress import Failure
from kubereduce.protocol.tasks import TaskError

Address = tuple[str, int]

_DECODER: msgspec.msgpack.Decoder[ToWorker] = msgspec.msgpack.Decoder(ToWorker)


class CoordinatorLost(BaseException):
    """No Exception, so that a program cannot catch it by accident."""


class Channel:
    def __init__(self, address: Address, key: bytes, patience: float = 0) -> None:
        """`patience` is how long to wait for a coordinator that is not listening yet."""
        self._socket = _connect(address, patience)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        self._sending = threading.Lock()
        nonce = os.urandom(NONCE_BYTES)
        try:
            self._write(proof(key, b"worker", bytes(self._read(NONCE_BYTES))) + nonce)
            if not hmac.compare_digest(self._read(PROOF_BYTES), proof(key, b"coordinator", nonce)):
                raise CoordinatorLost("the other side does not hold this job's key")
        except CoordinatorLost:
            self.close()
            raise

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()

    def send(self, message: ToCoordinator) -> None:
        try:
            frame = framed(message)
        except (OverflowError, UnicodeEncodeError) as error:
            if not isinstance(message, Finished):
                raise
            advice = "A task's count must fit in 64 bits, and a counter's name must be valid Unicode"
            failure = Failure("ProgramError", f"a task's report cannot be sent: {error}. {advice}")
            frame = framed(Finished(message.attempt, None, TaskError(failure, retry=False)))
        self._write(frame)

    def receive(self) -> ToWorker:
        try:
            length, checksum = read_header(self._read(HEADER_BYTES))
            return read_body(self._read(length), checksum, _DECODER)
        except BadFrame as error:
            raise CoordinatorLost(error) from None

    def _write(self, data: bytes) -> None:
        try:
            with self._sending:
                self._socket.sendall(data)
        except OSError as error:
            raise CoordinatorLost(error) from None

    def _read(self, size: int) -> bytearray:
        data = bytearray(size)
        rest = memoryview(data)
        try:
            while rest:
                if not (count := self._socket.recv_into(rest)):
                    raise CoordinatorLost("it closed the connection")
                rest = rest[count:]
        except OSError as error:
            raise CoordinatorLost(error) from None
        return data


def _connect(address: Address, patience: float) -> socket.socket:
    deadline = time.monotonic() + patience
    while True:
        try:
            connection = socket.create_connection(address, timeout=5)
        except OSError as error:
            if time.monotonic() > deadline:
                raise CoordinatorLost(error) from None
            time.sleep(0.02)
        else:
            connection.settimeout(None)
            return connection
