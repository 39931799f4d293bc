"""What a worker keeps between tasks: fetched code, broadcasts, and the cached datasets that it has room for."""

import importlib
import pickle
import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Any

from kubereduce.base import context
from kubereduce.base.callables import Constructor
from kubereduce.base.errors import ProgramError
from kubereduce.base.sizes import MIB
from kubereduce.capture.broadcast import Copier
from kubereduce.capture.scope import Scopes
from kubereduce.engine.protocol.messages import Setup
from kubereduce.engine.worker.residents import Residents
from kubereduce.io.storage import Storage
from kubereduce.io.storage.scratch import Scratch
from kubereduce.pairs.frame import Frame
from kubereduce.pairs.rows import MAX_PAIRS

_INTERPRETER_BYTES = 120 * MIB  # With Polars, NumPy and boto3 loaded.
_MAX_BUFFER_BYTES = 256 * MIB


class WorkerState:
    def __init__(self, setup: Setup, key: bytes, memory: int, fetch: Callable[[str], bytes | None]) -> None:
        self.storage = Storage(setup.storage, known_reachable=True)
        self.scratch = Scratch(self.storage, setup.scratch, key, setup.shelf)
        # Two buffers can be full at once, each is copied while it is sorted, and the program needs room too.
        room = max(memory - _INTERPRETER_BYTES, 32 * MIB)
        self.buffer_bytes = setup.buffer_bytes or min(room // 10, _MAX_BUFFER_BYTES)
        self.batch_pairs = setup.batch_pairs or MAX_PAIRS
        self.vectorize_bytes = setup.vectorize_bytes
        self.cache_room = room // 4
        self.scopes = Scopes("", {})  # Of the task at hand.
        self.cached_functions: dict[Any, tuple[str, Any]] = {}
        self.residents = Residents()
        self.reductions: dict[str, Any] = {}  # By a reducer's blob: the operation that may combine for it, if any.
        self._program = setup.bundle.module
        self._fetch = fetch
        self._code: dict[str, bytes] = {}
        self._broadcasts: dict[str, Copier] = {}
        self._frames: dict[str, list[Frame]] = {}

    def load(self, blob_id: str) -> Any:
        """A fresh copy of a captured function, with its state in place for the step at hand."""
        function = self.scopes.open(self._captured(blob_id))
        for broadcast in self.scopes.broadcasts:  # Now, since a process that the task forks cannot fetch them.
            self.broadcast(broadcast)
        return function

    def mapper(self, blob_id: str) -> Any:
        """As `load`, but a class gives the instance that this process keeps."""
        loaded = self.load(blob_id)
        return self.residents.instance(blob_id, loaded) if isinstance(loaded, Constructor) else loaded

    def trial(self, blob_id: str) -> AbstractContextManager[Any]:
        """A copy of a captured function whose calls leave no trace."""
        return self.scopes.trial(self._captured(blob_id))

    def data(self, blob_id: str) -> Any:
        return pickle.loads(self._blob(blob_id))

    def broadcast(self, blob_id: str) -> Copier:
        if blob_id not in self._broadcasts:
            self._broadcasts[blob_id] = Copier(self._download(blob_id))
        return self._broadcasts[blob_id]

    def _captured(self, blob_id: str) -> bytes:
        if self._program and self._program not in sys.modules:  # For what its top level sets up.
            with context.entered(context.Context()):
                importlib.import_module(self._program)
        return self._blob(blob_id)

    def _blob(self, blob_id: str) -> bytes:
        if blob_id not in self._code:
            self._code[blob_id] = self._download(blob_id)
        return self._code[blob_id]

    def held(self, name: str) -> list[Frame] | None:
        return self._frames.get(name)

    def hold(self, name: str, frames: list[Frame]) -> None:
        """Nothing is evicted to make room: rounds scan everything in turn, which would defeat any such policy."""
        self._frames[name] = frames
        self.cache_room -= sum(frame.size for frame in frames)

    def forget(self, names: Iterable[str]) -> None:
        for name in names:
            self.residents.forget(name)
            self._code.pop(name, None)
            self.reductions.pop(name, None)
            self._broadcasts.pop(name, None)
            self.cache_room += sum(frame.size for frame in self._frames.pop(name, ()))

    def keep_only_datasets(self) -> list[str]:
        """Returns their names, for a new coordinator. It could not tell us when to forget its predecessor's blobs."""
        self.forget([*self._code, *self._broadcasts])
        return list(self._frames)

    def _download(self, blob_id: str) -> bytes:
        data = self._fetch(blob_id)
        if data is None:
            raise ProgramError("a broadcast was read after main had let go of it")
        return data
