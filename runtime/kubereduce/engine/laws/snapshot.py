"""Frozen copies of a program's values, so that an operation may mutate its arguments without harming the job."""

import io
import math
import pickle
from collections.abc import Iterable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from kubereduce.pairs.values import weigh


@dataclass(frozen=True)
class FrozenValue:
    data: bytes
    code: tuple[Any, ...]  # Classes, functions and sentinels, kept by reference: they may not be importable.

    def restore(self, nudge: int = 0) -> Any:
        """Each `nudge` but 0 moves every fraction by a few units of its last place, in a way of its own."""
        return _Thawer(self, nudge).load()


def take_snapshots(values: Iterable[Any], max_bytes: int) -> list[FrozenValue]:
    """Snapshots of the leading values that fit in `max_bytes` together. None is skipped, so they stay neighbours."""
    snapshots = []
    for value in values:
        writer = _Freezer(buffer := io.BytesIO())
        try:
            if (max_bytes := max_bytes - weigh([value], max_bytes)) < 0:
                break
            writer.dump(value)
        except Exception:  # Not picklable. The engine reports that if it matters.
            break
        snapshots.append(FrozenValue(buffer.getvalue(), tuple(writer.code)))
    return snapshots


class _Freezer(pickle.Pickler):
    def __init__(self, buffer: io.BytesIO) -> None:
        super().__init__(buffer, protocol=5)
        self.code: list[Any] = []

    def persistent_id(self, obj: Any) -> int | float | None:
        if isinstance(obj, type | FunctionType) or type(obj) is object:
            self.code.append(obj)
            return len(self.code) - 1
        return obj if type(obj) is float and math.isfinite(obj) and not obj.is_integer() else None


class _Thawer(pickle.Unpickler):
    def __init__(self, snapshot: FrozenValue, nudge: int) -> None:
        super().__init__(io.BytesIO(snapshot.data))
        self.code = snapshot.code
        self.nudge = nudge

    def persistent_load(self, pid: int | float) -> Any:
        if isinstance(pid, int):
            return self.code[pid]
        return pid + math.ulp(pid) * (hash((self.nudge, pid)) % 9 - 4) if self.nudge else pid
