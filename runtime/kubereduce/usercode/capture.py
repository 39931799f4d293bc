"""Functions and broadcasts, frozen as they stand at the call that takes them.

Each becomes a blob named by its content, which a worker fetches at most once.
"""

from __future__ import annotations

import hashlib
import io
import marshal
import pickle
import pkgutil
import sys
import weakref
from collections import deque
from dataclasses import dataclass
from functools import cached_property
from types import CodeType, FunctionType
from typing import Any, Generic, TypeVar

import cloudpickle

from kubereduce import context
from kubereduce.errors import ProgramError

T = TypeVar("T")

_MARSHAL_VERSION = 2  # Later versions depend on reference counts, and a replay must give the same bytes.


@dataclass(eq=False)
class Blob:
    id: str
    data: bytes
    uses: list[Blob]  # The broadcasts that it mentions, kept alive.


class Broadcast(Generic[T]):
    """Read-only side data. Made by `Job.broadcast`."""

    def __init__(self, blob_id: str, blob: Blob | None = None) -> None:
        self._id = blob_id
        self._blob = blob

    @cached_property
    def value(self) -> T:
        """The data. A worker's tasks share one copy, so do not change it."""
        value: T = pickle.loads(self._blob.data) if self._blob else context.current().broadcast_value(self._id)
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        return Broadcast, (self._id,)


class Blobs:
    """The coordinator's blobs. One lives as long as a dataset or the program refers to it."""

    def __init__(self, shipped_module: str | None = None) -> None:
        self._shipped_module = shipped_module
        self._live: weakref.WeakValueDictionary[str, Blob] = weakref.WeakValueDictionary()
        self.released: deque[str] = deque()

    def capture(self, value: Any) -> Blob:
        data, uses = self.freeze(value)
        blob_id = hashlib.sha256(data).hexdigest()[:32]
        blob = self._live.get(blob_id)
        if blob is None:
            blob = self._live[blob_id] = Blob(blob_id, data, uses)
            weakref.finalize(blob, self.released.append, blob_id)
        return blob

    def data(self, blob_id: str) -> bytes | None:
        blob = self._live.get(blob_id)
        return blob.data if blob else None

    def freeze(self, value: Any) -> tuple[bytes, list[Blob]]:
        """The pickle of a value, and the broadcasts that it mentions."""
        stream = io.BytesIO()
        pickler = _Pickler(stream, self._shipped_module)
        try:
            pickler.dump(value)
        except (pickle.PicklingError, TypeError) as error:
            raise ProgramError(
                f"a function or value cannot be sent to the workers: {error}. "
                "Create connections, locks and open files inside the function, or in map_partitions"
            ) from None
        return stream.getvalue(), pickler.uses


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Sends the program's functions by value, so that they carry their globals as they stand now.

    Its classes go by name, which keeps their instances cheap to pickle, and so do functions whose globals cannot be
    pickled. For those a worker imports the program itself.
    """

    def __init__(self, stream: io.BytesIO, shipped_module: str | None) -> None:
        super().__init__(stream, 5)
        self._shipped_module = shipped_module
        self.uses: list[Blob] = []

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Broadcast) and value._blob:
            self.uses.append(value._blob)
        elif isinstance(value, CodeType):  # cloudpickle drops the file name, which tracebacks and debuggers need.
            return marshal.loads, (marshal.dumps(value, _MARSHAL_VERSION),)
        elif type(value).__name__ in ("Random", "RandomState") and (name := _hidden_generator(value)):
            return pkgutil.resolve_name, (name,)
        elif self._importable(value) and (isinstance(value, type) or not _globals_can_travel(value)):
            return NotImplemented
        return super().reducer_override(value)

    def _importable(self, value: Any) -> bool:
        if not isinstance(value, (type, FunctionType)) or value.__module__ != self._shipped_module:
            return False
        owner = sys.modules[value.__module__]
        for name in value.__qualname__.split("."):
            owner = getattr(owner, name, None)  # type: ignore[assignment]
        return owner is value


def _hidden_generator(value: Any) -> str | None:
    """`from random import choice` gives a method of one. Were it copied, every task would draw the same numbers."""
    for module, name in (("random", "_inst"), ("numpy.random.mtrand", "_rand")):
        if value is getattr(sys.modules.get(module), name, None):
            return f"{module}:{name}"
    return None


def _globals_can_travel(function: FunctionType) -> bool:
    try:
        cloudpickle.dumps(function)
    except (pickle.PicklingError, TypeError):
        return False
    return True
