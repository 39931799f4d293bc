"""Keeps the end of what each pod prints, so that a failed job's logs outlive its pods."""

import io
import os
import select
import sys
import threading
import time
from datetime import UTC, datetime

TAIL_BYTES = 256 * 1024
_MAX_PODS = 200
_SETTLE_SECONDS = 0.5


class Tee:
    """Copies standard output and error, those of child processes too, on their way to the container's log."""

    def __init__(self) -> None:
        self._reader, writer = os.pipe()
        self._log = os.dup(2)
        self._unread = bytearray()
        self._at_line_start = True
        self._copying = threading.Lock()
        for stream in (sys.stdout, sys.stderr):
            assert isinstance(stream, io.TextIOWrapper)
            stream.reconfigure(line_buffering=True)
            os.dup2(writer, stream.fileno())
        os.close(writer)
        threading.Thread(target=self._copy, daemon=True).start()

    def take(self) -> bytes:
        """What was printed since the last call, with the time before each line as the kubelet writes it."""
        deadline = time.monotonic() + _SETTLE_SECONDS
        while select.select([self._reader], [], [], 0)[0] and time.monotonic() < deadline:
            time.sleep(0.001)
        with self._copying:
            taken, self._unread = self._unread, bytearray()
        return bytes(taken)

    def _copy(self) -> None:
        while select.select([self._reader], [], []):
            with self._copying:
                data = os.read(self._reader, 1 << 16)
                os.write(self._log, data)
                stamp = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ ").encode()
                self._unread += stamp * self._at_line_start + data[:-1].replace(b"\n", b"\n" + stamp) + data[-1:]
                self._at_line_start = data.endswith(b"\n")
                _trim(self._unread)


class Tails:
    def __init__(self) -> None:
        self.by_pod: dict[str, bytearray] = {}

    def add(self, pod: str, data: bytes) -> None:
        tail = self.by_pod[pod] = self.by_pod.pop(pod, bytearray())
        tail += data
        _trim(tail)
        if len(self.by_pod) > _MAX_PODS:
            del self.by_pod[next(iter(self.by_pod))]


def _trim(tail: bytearray) -> None:
    if len(tail) > TAIL_BYTES:
        del tail[: tail.find(b"\n", -TAIL_BYTES, -1) + 1 or -TAIL_BYTES]
