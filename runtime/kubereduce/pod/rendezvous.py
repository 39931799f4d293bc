"""How a job's first workers find their coordinator, which had no address yet when they were created.

The first coordinator leaves its address in the job's scratch, sealed like any other block.
"""

import time

from kubereduce.scratch import Extent, Scratch

_NAME = "coordinator"
_LEAST_PAUSE, _MOST_PAUSE = 0.04, 2.0
_PAUSE_PER_SECOND_WAITED = 0.05


def publish_address(scratch: Scratch, address: str) -> None:
    scratch.write(_NAME, [[address.encode()]], inline_limit=0)


def await_address(scratch: Scratch) -> str:
    """Waits without limit: if the coordinator never starts, the operator removes this pod with it."""
    began = time.monotonic()
    while not (sealed := scratch.storage.read_if_present(scratch.url(_NAME))):
        time.sleep(min(_LEAST_PAUSE + _PAUSE_PER_SECOND_WAITED * (time.monotonic() - began), _MOST_PAUSE))
    return b"".join(scratch.read([Extent(_NAME, 0, len(sealed), sealed)])).decode()
