"""What the commands write to the user: errors, summaries and lines of data."""

import sys

from kubereduce.base import tracebacks
from kubereduce.base.errors import KubereduceError, ProgramError
from kubereduce.base.progress import Failure, Progress, Traffic
from kubereduce.base.remarks import printable, say
from kubereduce.base.sizes import format_size
from kubereduce.base.wording import counted

__all__ = ["failed_attempt", "print_error", "printable", "say", "say_summary", "write_line"]


def print_error(error: Exception) -> None:
    """The task and the user's own traceback where there are any, then the message, then any advice added as notes."""
    failure = error.failure if isinstance(error, KubereduceError) else None
    if failure is None and isinstance(error, ProgramError):  # `main` itself broke a rule.
        failure = tracebacks.describe(error)
    if failure and failure.task:
        say(f"{failed_attempt(failure)}.")
    if failure and failure.traceback:
        say(failure.traceback.rstrip())
    notes = [note for note in getattr(error, "__notes__", ()) if not (failure and note == f"In {failure.task}.")]
    say("\n".join([f"error: {failure.message if failure else error}", *notes]))


def failed_attempt(failure: Failure) -> str:
    return f"{failure.task or 'a task'} failed on attempt {failure.attempt}"


def write_line(data: bytes) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.write(b"\n")  # Unbuffered, a write may stop short without an error. The next one raises it.


def traffic_facts(traffic: Traffic) -> list[str]:
    """For a summary's headline."""
    moved = f"{format_size(traffic.bytes_read)} read, {format_size(traffic.bytes_written)} written"
    throttled = f", {traffic.throttled:,} throttled" if traffic.throttled else ""
    return [f"{counted(traffic.requests, 'S3 request')} ({moved}{throttled})"] if traffic.requests else []


def say_summary(headline: str, progress: Progress) -> None:
    counters, reused = progress.counters, progress.reused
    if reused:
        lines = [f"Reused {reused.tasks:,} of {counted(reused.planned, 'task')}", *reused.changes]
        headline += "\n" + "\n  ".join(lines)
    values = {name: f"{value:,}" for name, value in sorted(counters.items())}
    name_width = max(map(len, values), default=0)
    value_width = max(map(len, values.values()), default=0)
    say("\n".join([headline, *(f"  {name:{name_width}}  {value:>{value_width}}" for name, value in values.items())]))
