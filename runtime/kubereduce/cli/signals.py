"""Makes a request to terminate unwind like Ctrl-C, so that a job cleans up whichever way it is stopped."""

import os
import signal
from types import FrameType
from typing import NoReturn


class Terminated(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number


def interrupt_on_termination() -> None:
    # A signal that is being ignored, as under nohup, stays ignored.
    numbers = [number for number in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(number) == signal.SIG_DFL]

    def interrupt(number: int, _frame: FrameType | None) -> None:
        raise Terminated(number)

    def restore() -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)

    for number in numbers:
        signal.signal(number, interrupt)
    os.register_at_fork(after_in_child=restore)


def cause_of(interruption: KeyboardInterrupt) -> int:
    return interruption.number if isinstance(interruption, Terminated) else signal.SIGINT


def end_by(number: int) -> NoReturn:
    """Die of the signal rather than exit: only then does a shell stop the loop or script that ran us."""
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # A container's first process is immune to signals that it does not handle.
