"""What a worker keeps between tasks: fetched code, broadcasts, and the cached datasets that it has room for."""

import pickle
from collections.abc import Callable, Iterable
from typing import Any

from kubereduce.errors import ProgramError
from kubereduce.pairs.frame import Frame
from kubereduce.pairs.rows import MAX_PAIRS
from kubereduce.protocol.messages import Setup
from kubereduce.scratch import Scratch
from kubereduce.sizes import MIB
from kubereduce.storage import Storage

_INTERPRETER_BYTES = 120 * MIB  # With Polars, NumPy and boto3 loaded.
_MAX_BUFFER_BYTES = 256 * MIB


class WorkerState:
    def __init__(self, setup: Setup, key: bytes, memory: int, fetch: Callable[[str], bytes | None]) -> None:
        self.storage = Storage(setup.storage, known_reachable=True)
        self.scratch = Scratch(self.storage, setup.scratch, key)
        # Two buffers can be full at once, each is copied while it is sorted, and the program needs room too.
        room = max(memory - _INTERPRETER_BYTES, 32 * MIB)
        self.buffer_bytes = setup.buffer_bytes or min(room // 10, _MAX_BUFFER_BYTES)
        self.batch_pairs = setup.batch_pairs or MAX_PAIRS
        self.cache_room = room // 4
        self._fetch = fetch
        self._code: dict[str, bytes] = {}
        self._broadcasts: dict[str, Any] = {}
        self._frames: dict[str, list[Frame]] = {}

    def load(self, blob_id: str) -> Any:
        """A fresh copy, so that what one task does to a function's globals never reaches another."""
        if blob_id not in self._code:
            self._code[blob_id] = self._download(blob_id)
        return pickle.loads(self._code[blob_id])

    def broadcast_value(self, blob_id: str) -> Any:
        if blob_id not in self._broadcasts:
            self._broadcasts[blob_id] = pickle.loads(self._download(blob_id))
        return self._broadcasts[blob_id]

    def held(self, name: str) -> list[Frame] | None:
        return self._frames.get(name)

    def hold(self, name: str, frames: list[Frame]) -> None:
        """Nothing is evicted to make room: rounds scan everything in turn, which would defeat any such policy."""
        self._frames[name] = frames
        self.cache_room -= sum(frame.size for frame in frames)

    def forget(self, names: Iterable[str]) -> None:
        for name in names:
            self._code.pop(name, None)
            self._broadcasts.pop(name, None)
            self.cache_room += sum(frame.size for frame in self._frames.pop(name, ()))

    def _download(self, blob_id: str) -> bytes:
        data = self._fetch(blob_id)
        if data is None:
            raise ProgramError("a broadcast was read after main had let go of it")
        return data
