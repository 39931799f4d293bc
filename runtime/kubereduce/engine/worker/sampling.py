"""Tells which of the program's functions a task's time goes to, by a glance at its stack from another thread."""

import sys
from collections import defaultdict
from types import FrameType

from kubereduce.base.progress import Spot
from kubereduce.base.tracebacks import is_ours, is_users
from kubereduce.base.wording import placed

_SPOTS_REPORTED = 20


class Samples:
    def __init__(self) -> None:
        self._seconds: defaultdict[tuple[str, str], float] = defaultdict(float)

    def take(self, thread: int, seconds: float) -> None:
        """Charges `seconds` to the function that the engine has called, and to the program's innermost line."""
        frames: list[FrameType] = []
        frame = sys._current_frames().get(thread)
        while frame and not is_ours(frame.f_code.co_filename):
            frames += [frame] if is_users(frame.f_code.co_filename) else []
            frame = frame.f_back
        if frames:
            called, inner = frames[-1].f_code, frames[0]
            step = placed(called.co_name.strip("<>"), called.co_filename, called.co_firstlineno)
            self._seconds[step, placed("", inner.f_code.co_filename, inner.f_lineno)] += seconds

    def spots(self) -> list[Spot]:
        longest = sorted(self._seconds.copy().items(), key=lambda entry: -entry[1])[:_SPOTS_REPORTED]
        return [Spot(step, line, round(seconds, 3)) for (step, line), seconds in longest]
