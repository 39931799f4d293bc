"""Lets any thread of `main` use the engine, one call at a time, and none once `main` has ended."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, cast

from kubereduce.base.errors import ProgramError
from kubereduce.engine.actions.stages import StartOver
from kubereduce.engine.planning import plan
from kubereduce.engine.scheduling.dispatcher import Dispatcher


class _Turns:
    def __init__(self, engine: plan.Actions, dispatcher: Dispatcher) -> None:
        self._engine = engine
        self._dispatcher = dispatcher
        self._process = os.getpid()
        self._owner = threading.current_thread()
        self._lock = threading.RLock()
        self._ended = self._interrupted = False
        self._start_over: type[StartOver] | None = None

    def __getattr__(self, name: str) -> Any:
        if callable(getattr(type(self._engine), name)):
            return partial(self._call, getattr(self._engine, name))
        with self._lock:
            return getattr(self._engine, name)

    def _call(self, method: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        if os.getpid() != self._process:
            raise ProgramError("a dataset cannot be used in a process that main has started: use a thread")
        with self._lock:
            if self._ended:
                raise ProgramError(
                    "this dataset's job has ended: use it inside main, and return what you need, such as its collect()"
                )
            if threading.current_thread() is self._owner:  # It has caught the interrupt, and goes on.
                self._interrupted = self._dispatcher.cancelled = False
            elif self._interrupted:
                raise ProgramError("the job was interrupted")
            try:
                return method(*arguments, **keywords)
            except StartOver as cause:
                self._start_over = type(cause)  # A thread may die of it unnoticed.
                raise

    def _interrupt(self, handler: Callable[..., Any], *arguments: Any) -> None:
        """Only the main thread hears a signal, and it may then wait for the others."""
        try:
            handler(*arguments)
        except BaseException:
            self._interrupted = self._dispatcher.cancelled = True
            raise

    def _end(self) -> bool:
        """Whether that cut another thread's action short."""
        self._ended = True
        was_busy = self._dispatcher.cancelled = not self._lock.acquire(blocking=False)
        if was_busy:
            self._lock.acquire()
        self._dispatcher.cancelled = False
        self._lock.release()
        if self._start_over:
            raise self._start_over
        return was_busy


@contextmanager
def taking_turns(engine: plan.Actions, dispatcher: Dispatcher) -> Iterator[plan.Actions]:
    turns = _Turns(engine, dispatcher)
    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if callable(handler := signal.getsignal(number)) and threading.current_thread() is threading.main_thread():
                stack.callback(signal.signal, number, signal.signal(number, partial(turns._interrupt, handler)))
        try:
            yield cast(plan.Actions, turns)
        finally:
            was_busy = turns._end()
    if was_busy:
        raise ProgramError("main returned while one of its threads was still in an action: wait for the thread first")
