"""Makes a request to terminate unwind like Ctrl-C, so that a job cleans up whichever way it is stopped."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import NoReturn


class Terminated(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number


def interrupt_on_termination() -> list[int]:
    """Returns the signals that it now handles. One that is handled already, or ignored as under nohup, stays so."""
    if threading.current_thread() is not threading.main_thread():
        return []
    numbers: list[int] = [each for each in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(each) == signal.SIG_DFL]
    process = os.getpid()

    def interrupt(number: int, _frame: FrameType | None) -> None:
        if os.getpid() != process:  # A child of the program's, as in a pool that is being ended.
            end_by(number)
        raise Terminated(number)

    for number in numbers:
        signal.signal(number, interrupt)
    return numbers


@contextmanager
def termination_deferred() -> Iterator[None]:
    """A signal that would have ended the process at once does so after the block has unwound."""
    numbers = interrupt_on_termination()
    try:
        yield
    except Terminated as termination:
        if termination.number in numbers:
            end_by(termination.number)
        raise
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def cause_of(interruption: KeyboardInterrupt) -> int:
    return interruption.number if isinstance(interruption, Terminated) else signal.SIGINT


def end_by(number: int) -> NoReturn:
    """Die of the signal rather than exit: only then does a shell stop the loop or script that ran us."""
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # A container's first process is immune to signals that it does not handle.
