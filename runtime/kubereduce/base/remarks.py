"""Remarks to the user, on standard error. Whatever a job put in them cannot steer the terminal."""

import re
import sys
from contextlib import suppress

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(text: str) -> None:
    with suppress(OSError):  # A job should not fail because nobody is reading its remarks.
        print(printable(text), file=sys.stderr, flush=True)


def printable(text: str) -> str:
    return _CONTROL_CHARACTERS.sub(lambda match: repr(match[0])[1:-1], text)
