"""Times one command from start to exit, cut off from the network, and leaves none of its processes behind.

Where Linux allows it the command gets a network namespace with only loopback, and a PID namespace, which ends every
descendant with it. Its environment is a short fixed list, so no credential or engine setting of the user's reaches it.
"""

import functools
import os
import shutil
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
SAMPLE_SECONDS = 0.1


class RunFailed(Exception):
    """An engine did not finish its job. The message ends with what it last printed."""


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: int | None = None  # The largest sampled sum of resident memory over the process tree.
    stopped: bool = False  # It reached the cap, so `seconds` is only a lower bound.
    printed: str = ""


@functools.cache
def isolation() -> tuple[str, ...]:
    """The prefix that runs a command in namespaces of its own; empty where this machine offers none."""
    unshare, ip = shutil.which("unshare"), shutil.which("ip", path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
    if not unshare or not ip:
        return ()
    user = ("--map-root-user",) if os.geteuid() else ()
    # The shell stays as process 1, which the kernel treats differently from an ordinary process.
    script = '"$0" link set lo up && "$@"; exit $?'
    prefix = (unshare, *user, "--net", "--pid", "--kill-child", "--mount-proc", "sh", "-c", script, ip)
    return prefix if subprocess.run([*prefix, "true"], capture_output=True).returncode == 0 else ()


def measure(
    command: Sequence[str | Path],
    scratch: Path,
    cap: float | None = None,
    *,
    environment: Mapping[str, str] | None = None,
    isolated: bool = True,
) -> Measurement:
    """Run `command` with `scratch` as its home, working and temporary folder, for at most `cap` seconds."""
    variables = {name: os.environ[name] for name in ("PATH", "JAVA_HOME") if name in os.environ}
    variables |= {"HOME": str(scratch), "TMPDIR": str(scratch), "LANG": "C.UTF-8", "BENCH_CORES": str(CORES)}
    variables |= {"AWS_EC2_METADATA_DISABLED": "true", "SPARK_LOCAL_IP": "127.0.0.1", **(environment or {})}
    arguments = [*(isolation() if isolated else ()), *map(str, command)]
    printed, log = scratch / "stdout", scratch / "stderr"
    with printed.open("wb") as stdout, log.open("wb") as stderr:
        started = time.perf_counter()
        process = subprocess.Popen(
            arguments, cwd=scratch, env=variables, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr
        )
    watch = _Watch(psutil.Process(process.pid), None if cap is None else started + cap)
    watch.start()
    try:
        process.wait()  # Without a timeout, which would poll and so round the time up.
        seconds = time.perf_counter() - started
    finally:
        watch.finished.set()
        watch.join()
    if cap is not None and watch.stopped:
        return Measurement(cap, watch.peak_bytes, stopped=True)
    if process.returncode:
        raise RunFailed(f"exit status {process.returncode}\n{log.read_text(errors='replace')[-3000:]}")
    return Measurement(seconds, watch.peak_bytes or None, printed=printed.read_text())


class _Watch(threading.Thread):
    """Samples the memory of a process tree, and ends all of it at the deadline or once told that the run is over."""

    def __init__(self, root: psutil.Process, deadline: float | None) -> None:
        super().__init__()
        self._root = root
        self._deadline = deadline
        self._seen = {root}
        self.finished = threading.Event()
        self.peak_bytes = 0
        self.stopped = False

    def run(self) -> None:
        while not self.stopped and not self.finished.wait(SAMPLE_SECONDS):
            self._sample()
            self.stopped = self._deadline is not None and time.perf_counter() > self._deadline
        for process in self._seen:
            with suppress(psutil.NoSuchProcess):  # Also raised for a process id that has been reused.
                process.kill()

    def _sample(self) -> None:
        with suppress(psutil.NoSuchProcess):
            self._seen.update(self._root.children(recursive=True))
        resident = 0
        for process in list(self._seen):
            try:
                resident += process.memory_info().rss
            except psutil.NoSuchProcess:
                self._seen.remove(process)
        self.peak_bytes = max(self.peak_bytes, resident)
