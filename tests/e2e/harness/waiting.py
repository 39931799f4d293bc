"""Waiting on a condition. The limit only ends a test that is already lost, so it is generous."""

import time

LIMIT_SECONDS = 240
POLL_SECONDS = 0.25


def wait_for(condition, what, limit=LIMIT_SECONDS):
    """Return the first true value of `condition()`."""
    __tracebackhide__ = True
    deadline = time.monotonic() + limit
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {limit} s for {what}")
        time.sleep(POLL_SECONDS)
    return value
