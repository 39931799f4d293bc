"""Tells whether anything in a value has changed, however deep. It compares only within one process."""

import pickle
import random
import zlib
from types import FunctionType, ModuleType
from typing import Any

from kubereduce.capture.pickling import cell_contents


class _Sum:
    value = 0

    def write(self, data: Any) -> None:
        self.value = zlib.crc32(data, self.value)


class _LenientPickler(pickle.Pickler):
    """Takes everything, since nothing is loaded again."""

    def reducer_override(self, item: Any) -> Any:
        if item is list:
            return NotImplemented
        if isinstance(item, FunctionType):
            cells = [cell_contents(cell) for cell in item.__closure__ or ()]
            return list, (), None, iter([item.__defaults__, item.__kwdefaults__, vars(item), cells])
        if isinstance(item, (type, ModuleType, random.Random)):  # `randomness` judges the last.
            return list, ()
        try:
            parts = item.__reduce_ex__(5)
        except Exception:
            return list, ()
        return (list, ()) if isinstance(parts, str) else parts


def checksum(value: Any) -> object:
    """Equal to no other if it cannot be taken."""
    try:
        _LenientPickler(total := _Sum(), protocol=5).dump(value)
    except Exception:  # It is nested too deep, or another thread is changing it.
        return object()
    return total.value
