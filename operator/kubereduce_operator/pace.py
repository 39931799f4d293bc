"""How much the operator asks of the API server, judged by how long a status takes to write.

An overloaded API server finishes no more for being asked more, and makes everyone's calls wait longer. So what
nobody is waiting on gives way: mere progress, the backlog of passes, and the line of jobs that wait for room.
"""

from collections.abc import Callable

BRISK_WRITE_SECONDS = 0.05
LEAST_PASSES, MOST_PASSES = 3, 16
PAUSE_PER_WRITE_SECOND, MOST_PAUSE = 15, 10.0
MOST_TURNS = 4


def pause_after(write_seconds: float) -> float:
    return min(PAUSE_PER_WRITE_SECOND * write_seconds, MOST_PAUSE)


class ApiPace:
    def __init__(self, clock: Callable[[], float]):
        self._clock = clock
        self._write_seconds = BRISK_WRITE_SECONDS  # A moving average, over all jobs.
        self._turns, self._counted_at = float(MOST_TURNS), clock()

    def note_write(self, seconds: float) -> None:
        self._write_seconds += (seconds - self._write_seconds) / 8

    def passes(self) -> float:
        """How many may run at once, but for new jobs'."""
        return max(LEAST_PASSES, MOST_PASSES * BRISK_WRITE_SECONDS / max(self._write_seconds, BRISK_WRITE_SECONDS))

    def turns(self) -> int:
        """How many jobs may leave the line now. Each pod brings a dozen calls from Kubernetes itself."""
        now = self._clock()
        earned = max(now - self._counted_at, 0) / pause_after(max(self._write_seconds, 0.001))
        self._turns, self._counted_at = min(self._turns + earned, MOST_TURNS), now
        return int(self._turns)

    def take_turn(self) -> None:
        self._turns -= 1
