"""Waiting on a condition. The limit only ends a test that is already lost, so it is generous."""

import time

LIMIT_SECONDS = 240
FIRST_PAUSE, LONGEST_PAUSE = 0.2, 1  # Asking costs the cluster the cores that it needs to get there.


def wait_for(condition, what, limit=LIMIT_SECONDS):
    """Return the first true value of `condition()`."""
    __tracebackhide__ = True
    deadline, pause = time.monotonic() + limit, FIRST_PAUSE
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {limit} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.25, LONGEST_PAUSE)
    return value
