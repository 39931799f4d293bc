"""Writes to the user. Remarks go to standard error, and whatever a job put in them cannot steer the terminal."""

import re
import sys
from collections.abc import Mapping
from contextlib import suppress

from kubereduce.base import tracebacks
from kubereduce.base.errors import KubereduceError, ProgramError
from kubereduce.base.progress import Failure, Traffic
from kubereduce.base.sizes import format_size
from kubereduce.base.wording import counted

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(text: str) -> None:
    with suppress(OSError):  # A job should not fail because nobody is reading its remarks.
        print(printable(text), file=sys.stderr, flush=True)


def printable(text: str) -> str:
    return _CONTROL_CHARACTERS.sub(lambda match: repr(match[0])[1:-1], text)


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


def say_summary(headline: str, counters: Mapping[str, int | float]) -> None:
    values = {name: f"{value:,}" for name, value in sorted(counters.items())}
    name_width = max(map(len, values), default=0)
    value_width = max(map(len, values.values()), default=0)
    say("\n".join([headline, *(f"  {name:{name_width}}  {value:>{value_width}}" for name, value in values.items())]))
