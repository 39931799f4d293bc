"""Lines through a shell command, for streaming jobs.

One thread serves all three pipes as each becomes ready, so no pattern of reading and writing can deadlock, and only a
chunk of each is in memory. The command and its descendants die with the task, even if the worker is killed outright.
"""

import codecs
import io
import os
import re
import selectors
import signal
import subprocess
import sys
import tempfile
from collections import Counter, deque
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import IO

from kubereduce.base import context
from kubereduce.base.errors import KubereduceError, ProgramError
from kubereduce.programs.streaming import shell

_CHUNK_BYTES = 64 << 10
_MAX_LINE_LENGTH = 256 << 20
_COUNTER = re.compile(r"reporter:counter:([^,]*),([^,]*),\s*([-+]?\d+)\s*")


class CommandFailed(KubereduceError):
    """Like any exception in a program, this fails the attempt and lets the task be retried."""

    retried = True


def pipe_lines(command: str, lines: Iterable[str], settings: Mapping[str, str]) -> Generator[list[str], None, None]:
    """Feed `lines` to `command` and yield its output in chunks of lines. Closing the generator kills the command."""
    chunks, output, log = _encode(lines), _LineDecoder(errors="strict"), _Log()
    with (
        tempfile.TemporaryFile("a+b") as notes,
        _started(command, settings, notes.fileno()) as process,
        selectors.DefaultSelector() as selector,
    ):
        stdin, stdout, stderr = process.stdin, process.stdout, process.stderr
        assert stdin and stdout and stderr
        feeder = _Feeder(stdin, chunks)
        selector.register(stdin, selectors.EVENT_WRITE)
        selector.register(stdout, selectors.EVENT_READ)
        selector.register(stderr, selectors.EVENT_READ)
        while selector.get_map():
            ready = [key.fileobj for key, _ in selector.select(timeout=0.1)]
            if stdin in ready and not feeder.feed():
                selector.unregister(stdin)
                stdin.close()
            for pipe in (stdout, stderr):
                if pipe in ready:
                    data = pipe.read(_CHUNK_BYTES)
                    if pipe is stdout:
                        context.current().advance()
                        yield output.decode(data)
                    else:
                        log.take(data)
                    if not data:
                        selector.unregister(pipe)
            if not ready and stdout not in selector.get_map() and process.poll() is not None:
                break  # Only something that the command left in the background still holds a pipe.
        process.wait()
        notes.seek(0)
        if status := shell.failed_status(command, process.returncode, notes, log.broken_pipes):
            killer = -status if status < 0 else status - 128  # The shell adds 128 to the signal that ended a command.
            ending = f"was killed by signal {killer}" if 0 < killer < signal.NSIG else f"exited with status {status}"
            last_words = "".join(f" | {line}" for line in log.last_lines) or shell.advice(command, status)
            raise CommandFailed(
                f"{'' if status == process.returncode else 'a stage of '}`{command}` {ending}{last_words}"
            )
    # A command such as `head` may stop early. Reading on keeps counters and bad records independent of when it did.
    deque(chunks, maxlen=0)


@contextmanager
def _started(command: str, settings: Mapping[str, str], notes: int) -> Iterator[subprocess.Popen[bytes]]:
    """The command joins the process group of a guard, which kills the group once our end of its pipe is closed."""
    pipe = subprocess.PIPE
    path = os.pathsep.join([os.environ.get("PATH", os.defpath), os.getcwd()])  # As in Hadoop, helpers run by name.
    with subprocess.Popen(["/bin/sh", "-c", "read _; kill -s KILL 0"], stdin=pipe, process_group=0) as guard:
        environment = {**os.environ, **settings, "PATH": path}
        with subprocess.Popen(
            shell.arguments_for(command, notes),
            bufsize=0,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            env=environment,
            pass_fds=[notes],
            process_group=guard.pid,
        ) as process:
            try:
                yield process
            finally:
                os.killpg(guard.pid, signal.SIGKILL)


def _encode(lines: Iterable[str]) -> Iterator[bytes]:
    chunk: list[str] = []
    size = 0
    for line in lines:
        chunk.append(line)
        size += len(line) + 1
        if size >= _CHUNK_BYTES:
            yield "\n".join([*chunk, ""]).encode()
            chunk, size = [], 0
    if chunk:
        yield "\n".join([*chunk, ""]).encode()


class _Feeder:
    def __init__(self, pipe: IO[bytes], chunks: Iterator[bytes]) -> None:
        os.set_blocking(pipe.fileno(), False)
        self._pipe = pipe
        self._chunks = chunks
        self._unsent = memoryview(b"")

    def feed(self) -> bool:
        """Write what the pipe will take now. False once there is no more to write, or nobody to read it."""
        self._unsent = self._unsent or memoryview(next(self._chunks, b""))
        if not self._unsent:
            return False
        try:
            self._unsent = self._unsent[self._pipe.write(self._unsent) or 0 :]
        except BrokenPipeError:
            return False
        return True


class _LineDecoder:
    """UTF-8 to lines, which end at LF, CRLF or CR as they do in Hadoop. Empty data marks the end of the stream."""

    def __init__(self, errors: str) -> None:
        self._decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8")(errors), translate=True)
        self._unfinished = io.StringIO()

    def decode(self, data: bytes) -> list[str]:
        try:
            *lines, rest = self._decoder.decode(data, final=not data).split("\n")
        except UnicodeDecodeError as error:
            sample = error.object[max(0, error.start - 20) : error.end + 20]
            raise ProgramError(f"A streaming command wrote bytes that are not UTF-8: {sample!r}") from None
        if lines:
            lines[0] = self._unfinished.getvalue() + lines[0]
            self._unfinished = io.StringIO()
        self._unfinished.write(rest)
        if self._unfinished.tell() > _MAX_LINE_LENGTH:
            raise ProgramError(f"A streaming command wrote a line of over {_MAX_LINE_LENGTH:,} characters.")
        if not data and self._unfinished.tell():
            lines.append(self._unfinished.getvalue())
        return lines


class _Log:
    """A command's standard error: counters are counted, and the rest is passed on."""

    def __init__(self) -> None:
        self.last_lines: deque[str] = deque(maxlen=3)
        self.broken_pipes = 0
        self._decoder = _LineDecoder(errors="replace")

    def take(self, data: bytes) -> None:
        counts: Counter[str] = Counter()
        for line in self._decoder.decode(data):
            if line.startswith("reporter:"):
                context.current().advance()
            if counter := _COUNTER.fullmatch(line):
                counts[f"{counter[1]}.{counter[2]}"] += int(counter[3])
            else:
                print(line.removeprefix("reporter:status:"), file=sys.stderr)
                self.last_lines.append(line[:200])
                self.broken_pipes += "broken pipe" in line.lower() or "write EPIPE" in line
        for name, amount in counts.items():
            context.count(name, amount)
