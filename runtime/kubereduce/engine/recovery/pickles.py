"""Opens the pickles in a journal, which name classes by the modules that they were in at the time."""

import io
import pickle
from typing import Any

_MOVED = {"kubereduce.formats": "kubereduce.io.formats", "kubereduce.storage": "kubereduce.io.storage"}  # Since 0.1.0.


class _ReleasedUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        package = ".".join(module.split(".")[:2])
        return super().find_class(_MOVED.get(package, package) + module.removeprefix(package), name)


def loads(data: bytes) -> Any:
    return _ReleasedUnpickler(io.BytesIO(data)).load()
