"""What a process asks of the store, and how fast."""

import threading
import time

from kubereduce.base.progress import Traffic

_LEAST_GAP_SECONDS = 0.002
_MOST_GAP_SECONDS = 0.2  # A thousand processes then stay within what S3 allows a single prefix.
_RECOVERY = 0.95


class TrafficMeter:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._traffic = Traffic()
        self.pace = Pace()

    def add(self, traffic: Traffic) -> None:
        with self._lock:
            self._traffic += traffic

    def take(self) -> Traffic:
        """What was counted since the last call."""
        with self._lock:
            taken, self._traffic = self._traffic, Traffic()
        return taken


class Pace:
    """Spaces all of a process's requests while the store throttles any.

    It slows down sharply and recovers gently. Workers pass their gaps round through the coordinator, so a job slows
    down as a whole and settles near the store's limit.
    """

    def __init__(self) -> None:
        self.gap = 0.0
        self._lock = threading.Lock()
        self._next = self._slowed = float("-inf")

    def wait(self) -> float:
        """Returns the time at which the request begins."""
        with self._lock:
            now = time.monotonic()
            turn = max(now, self._next)
            self._next = turn + self.gap
        if turn > now:
            time.sleep(turn - now)
        return turn

    def follow(self, gap: float) -> None:
        """Be no faster than the rest of the job."""
        with self._lock:
            self.gap = max(self.gap, min(gap, _MOST_GAP_SECONDS))

    def answered(self, began: float, throttled: bool) -> None:
        with self._lock:
            if not throttled:
                self.gap = self.gap * _RECOVERY if self.gap > _LEAST_GAP_SECONDS / 2 else 0.0
            elif began >= self._slowed:  # Requests that were under way together count as one warning.
                self.gap = min(max(2 * self.gap, _LEAST_GAP_SECONDS), _MOST_GAP_SECONDS)
                self._slowed = time.monotonic()
