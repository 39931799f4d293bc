"""Keeps the history of the last few local runs, so that `kubereduce report` needs no forethought."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from kubereduce.base.cache import cache_folder
from kubereduce.base.progress import History
from kubereduce.cli.debugging import with_commands
from kubereduce.engine.protocol import records

_RUNS_KEPT = 20


class Recorder:
    """Saves one run's history. A cache that cannot be written costs the report, never the job."""

    def __init__(self, argv: Sequence[str]) -> None:
        self._argv = argv
        self._file = _folder() / f"{time.time_ns()}-{os.getpid()}.json"

    def save(self, history: History) -> None:
        with suppress(OSError):
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # Keys and errors quote the data.
            draft = self._file.with_suffix(".draft")
            draft.write_bytes(records.encode(with_commands(history, self._argv)))
            draft.replace(self._file)
            for old in newest_first()[_RUNS_KEPT:]:
                old.unlink()


def newest_first() -> list[Path]:
    return sorted(_folder().glob("*.json"), reverse=True)


def _folder() -> Path:
    return cache_folder() / "runs"
