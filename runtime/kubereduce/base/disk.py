"""Files for what does not fit in memory.

Locally they have no name, so nothing is left behind however a process ends. In a pod they have one, because the kubelet
measures a volume by walking it, and would miss them until the node's disk was full.
"""

import os
import tempfile
from pathlib import Path
from typing import IO

_named = False


def name_spill_files() -> None:
    """From now on, in this process and those that it forks."""
    global _named
    _named = True


def spill_file(folder: str | None = None) -> IO[bytes]:
    """It goes when it is closed."""
    if _named:
        return tempfile.NamedTemporaryFile(prefix=_prefix(os.getpid()), dir=folder)
    return tempfile.TemporaryFile(dir=folder)


def remove_spill_files(pid: int) -> None:
    """Those of a process that has ended without closing them."""
    for path in Path(tempfile.gettempdir()).glob(f"{_prefix(pid)}*") if _named else ():
        path.unlink(missing_ok=True)


def _prefix(pid: int) -> str:
    return f"kubereduce-spill-{pid}-"
