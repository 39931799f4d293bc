"""`kr.session`: a job that stays open between a notebook's cells.

It is a local run in a thread of its own, whose `main` hands out its job and waits to be told how to end. So it starts,
commits and cleans up as any run does, and an error or an interrupt in the caller's thread ends only that action.
"""

import atexit
import queue
import sys
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, closing, nullcontext
from functools import partial
from typing import Any, Self, cast

import msgspec

from kubereduce.api.job import Job
from kubereduce.base import tracebacks
from kubereduce.base.errors import KubereduceError, ProgramError, UsageError
from kubereduce.base.progress import Progress
from kubereduce.base.remarks import say
from kubereduce.engine.planning.plan import Actions
from kubereduce.engine.settings import STANDARD_OUTPUT
from kubereduce.launch.local import streams
from kubereduce.launch.local.cell import CellOutput
from kubereduce.launch.local.hosting import HostProcess
from kubereduce.launch.local.launch import LocalRun, RunResult
from kubereduce.launch.local.request import RunRequest, SessionRequest
from kubereduce.launch.local.signals import termination_deferred


class _OpenRun:
    """It refers to no dataset and no `Session`, so that it can end when they have all gone."""

    def __init__(self, request: SessionRequest, caller: str) -> None:
        self.cell = CellOutput()
        self.job: Future[Job] = Future()
        self.result: Future[RunResult] = Future()
        self.is_open, self.has_written = True, False
        self._commits: queue.SimpleQueue[bool] = queue.SimpleQueue()

        def session(job: Job) -> None:
            self.job.set_result(job)
            if not self._commits.get():
                raise ProgramError("this session was discarded, so it committed nothing")

        def watch(progress: Progress) -> None:
            self.cell.update(progress)
            if request.watch:
                request.watch(progress)

        session.__module__ = caller  # Its functions travel as those beside a `main` do.
        options = msgspec.structs.asdict(msgspec.structs.replace(request, watch=watch))
        run = LocalRun(RunRequest(session, **options), is_session=True)
        self._thread = threading.Thread(
            target=self._run, args=(run, request.workers != 0), name="kubereduce-session", daemon=True
        )
        self._thread.start()
        atexit.register(self._at_exit)

    def end(self, commits: bool) -> None:
        """Only the first call decides."""
        self.is_open = False
        self._commits.put(commits)
        self._thread.join()

    def forsake(self) -> None:
        """It does not wait, since the collector may call it from any thread."""
        if self.is_open and self.has_written:
            say("warning: a session was never closed, so what it wrote is not committed: call job.close()")
        self.is_open = False
        self._commits.put(False)

    def _at_exit(self) -> None:
        self.forsake()
        self._thread.join()

    def _run(self, run: LocalRun, has_workers: bool) -> None:
        try:
            with closing(HostProcess.start()) if has_workers else nullcontext() as host:
                self.result.set_result(run.run(host))
        except BaseException as error:
            (self.result if self.job.done() else self.job).set_exception(error)
        atexit.unregister(self._at_exit)


class _Attended:
    """The engine, with progress shown for each call, and errors as a caller should see them."""

    def __init__(self, engine: Actions, run: _OpenRun) -> None:
        self._engine, self._run = engine, run
        weakref.finalize(self, run.forsake)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._engine, name)
        return partial(self._call, name, found) if callable(found) else found

    def _call(self, name: str, method: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        if not self._run.is_open:
            raise ProgramError("this session is closed: open another with kr.session(), and make its datasets again")
        try:
            with self._run.cell.waiting():
                answer = method(*arguments, **keywords)
        except KubereduceError as error:
            tracebacks.present(error)
            raise
        except KeyboardInterrupt:
            raise KeyboardInterrupt from None  # Without a page of our frames.
        self._run.cell.warn(self._engine.warnings)
        self._run.has_written |= name == "write"
        return answer


class Session(Job):
    """A job that stays open. As a context manager it closes, or discards if its block raises."""

    def __init__(self, request: SessionRequest, caller: str) -> None:
        if request.files or request.split or request.output == STANDARD_OUTPUT:
            raise UsageError("a session takes no files= or split=, and its output must be a folder")
        streams.fill_closed()
        self._run, self._block = _OpenRun(request, caller), ExitStack()
        try:
            job = self._run.job.result()
        except BaseException:
            self.discard()
            raise
        vars(self).update(vars(job), _engine=cast(Actions, _Attended(job._engine, self._run)))

    def close(self) -> RunResult:
        """Commit what was written, end the workers and free the caches."""
        self._run.end(commits=True)
        try:
            return self._run.result.result()
        except KubereduceError as error:
            tracebacks.present(error)
            raise

    def discard(self) -> None:
        """Like `close`, but commit nothing."""
        self._run.end(commits=False)

    def __enter__(self) -> Self:
        self._block.enter_context(termination_deferred())
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: Any) -> None:
        try:
            if self._run.is_open:
                self.discard() if kind else self.close()
        finally:
            self._block.__exit__(kind, *details)

    def __repr__(self) -> str:
        state = "open" if self._run.is_open else "closed"
        return f"<kubereduce session, {state}" + (f", with the output {self.output}>" if self.output else ">")


def calling_module() -> str:
    frame = sys._getframe()
    while frame.f_back and tracebacks.is_ours(frame.f_code.co_filename):
        frame = frame.f_back
    return str(frame.f_globals.get("__name__", "__main__"))
