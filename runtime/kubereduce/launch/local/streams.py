"""Standard streams that were closed before the process began, as by `>&-`."""

import os

_LAST_STANDARD_STREAM = 2


def fill_closed() -> None:
    """Or the next file or socket to be opened would take a stream's number, and get what is printed."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= _LAST_STANDARD_STREAM:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
