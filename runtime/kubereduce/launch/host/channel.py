"""A host's or a worker's connection to its coordinator.

One thread may send while another waits to receive. TLS allows only one call at a time, so calls take turns, and all
waiting is done between them.
"""

import select
import socket
import threading
from collections.abc import Callable

import msgspec

from kubereduce.base.progress import Failure
from kubereduce.engine.protocol.framing import HEADER_BYTES, BadFrame, framed, read_body, read_length
from kubereduce.engine.protocol.messages import Finished, ToCoordinator, ToWorker
from kubereduce.engine.protocol.tasks import TaskError

Connect = Callable[[], socket.socket]  # Gives a connection that only this job's coordinator can be at the end of.

_DECODER: msgspec.msgpack.Decoder[ToWorker] = msgspec.msgpack.Decoder(ToWorker)


class CoordinatorLost(BaseException):
    """No Exception, so that a program cannot catch it by accident."""


class Channel:
    def __init__(self, connect: Connect) -> None:
        try:
            self._socket = connect()
        except OSError as error:
            raise CoordinatorLost(error) from None
        self._socket.setblocking(False)
        self._sending = threading.Lock()
        self._calling = threading.Lock()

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
            failure = Failure("ProgramError", f"a task's report cannot be sent: {error}")
            frame = framed(Finished(message.attempt, None, TaskError(failure, retry=False)))
        with self._sending:
            self._transfer(self._socket.send, memoryview(frame), select.POLLOUT)

    def receive(self) -> ToWorker:
        try:
            return read_body(self._read(read_length(self._read(HEADER_BYTES))), _DECODER)
        except BadFrame as error:
            raise CoordinatorLost(error) from None

    def _read(self, size: int) -> bytearray:
        data = bytearray(size)
        self._transfer(self._socket.recv_into, memoryview(data), select.POLLIN)
        return data

    def _transfer(self, move: Callable[[memoryview], int], rest: memoryview, ready: int) -> None:
        while rest:
            try:
                with self._calling:
                    count = move(rest)
            except BlockingIOError:
                waiting = select.poll()
                waiting.register(self._socket, ready)
                waiting.poll()
                continue
            except OSError as error:
                raise CoordinatorLost(error) from None
            if not count:
                raise CoordinatorLost("it closed the connection")
            rest = rest[count:]
