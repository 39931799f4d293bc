"""Shows a job's progress on standard error: bars on a terminal, and occasional plain lines anywhere else.

A job that is over in a moment shows nothing, and pays for no drawing.
"""

import os
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Literal, Self

from kubereduce.base.meter import Meter, MeterReading
from kubereduce.base.progress import Failure, Progress
from kubereduce.base.wording import format_duration
from kubereduce.cli.console import failed_attempt, say
from kubereduce.cli.progress.footer import footer

Style = Literal["bars", "lines", "none"]

_SECONDS_BEFORE_BARS = 0.5
_SECONDS_BETWEEN_FRAMES = 0.1
_SECONDS_BETWEEN_LINES = 10
_SECONDS_BETWEEN_PHASE_LINES = 2
_SECONDS_BEFORE_A_RETRY_IS_NEWS = 1
_RETRIES_SHOWN = 5


def choose_style(quiet: bool) -> Style:
    if quiet:
        return "none"
    return "bars" if sys.stderr.isatty() and os.environ.get("TERM") != "dumb" else "lines"


class Display:
    def __init__(self, style: Style, clock: Callable[[], float] = time.monotonic, warns: bool = True) -> None:
        self._warns = warns
        self._style = style
        self._clock = clock
        self._started = self._last_shown = clock()
        self._meter = Meter()
        self._phase_shown: tuple[int, str] | None = None
        self._warnings: set[str] = set()
        self._retried: set[str] = set()
        self._unmentioned: list[tuple[float, Failure]] = []
        self._capture = ExitStack()
        self._footer = self._capture.enter_context(footer().capturing()) if style == "bars" else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._capture.close()
        self._footer, self._style = None, "none"

    def update(self, progress: Progress, remark: str = "") -> None:
        """`remark` says what a job with no tasks yet is waiting for."""
        now = self._clock()
        if self._warns:
            self._warn(progress.warnings)
        if self._style != "none" and progress.phase != "Failed":
            self._mention_retries(progress, now)
        if progress.phase in ("Succeeded", "Failed"):
            self.close()
        if self._style == "none":
            return
        readings = self._meter.read(progress, now)
        if self._footer is None:
            self._write_line(progress, readings, remark, now)
        elif now - self._started >= _SECONDS_BEFORE_BARS and now - self._last_shown >= _SECONDS_BETWEEN_FRAMES:
            status = f"{format_duration(now - self._started)}  {remark or progress.phase}"
            self._footer.show([*self._meter.earlier, *readings], status)
            self._last_shown = now

    def _warn(self, warnings: list[str]) -> None:
        """Says each warning once, however often it is reported."""
        for warning in warnings:
            if warning not in self._warnings:
                self._warnings.add(warning)
                say(f"warning: {warning}")

    def _mention_retries(self, progress: Progress, now: float) -> None:
        """Once a task, and only after a moment: a job that fails at once says the same in its error."""
        for failure in progress.failures:
            if failure.task not in self._retried and len(self._retried) < _RETRIES_SHOWN:
                self._retried.add(failure.task)
                self._unmentioned.append((now + _SECONDS_BEFORE_A_RETRY_IS_NEWS, failure))
        while self._unmentioned and (self._unmentioned[0][0] <= now or progress.phase == "Succeeded"):
            _, failure = self._unmentioned.pop(0)
            cause = failure.message.removeprefix(f"{failure.task} failed: ")
            say(f"{failed_attempt(failure)}: {cause}")

    def _write_line(self, progress: Progress, readings: list[MeterReading], remark: str, now: float) -> None:
        phase = (progress.round, remark or progress.phase)
        pause = _SECONDS_BETWEEN_LINES if phase == self._phase_shown else _SECONDS_BETWEEN_PHASE_LINES
        if now - self._last_shown >= pause:
            self._phase_shown, self._last_shown = phase, now
            parts = [f"{reading.label} {reading.fraction:.0%}: {reading.detail}" for reading in readings]
            say(f"[{now - self._started:4.0f} s] {'; '.join(filter(None, [*parts, remark])) or progress.phase}")
