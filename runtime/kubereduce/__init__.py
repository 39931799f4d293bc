"""MapReduce for Kubernetes. This module is the whole public API."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kubereduce.context import count as count
    from kubereduce.dataset import Dataset as Dataset
    from kubereduce.errors import InputError as InputError
    from kubereduce.errors import JobFailed as JobFailed
    from kubereduce.errors import KubereduceError as KubereduceError
    from kubereduce.errors import OutputError as OutputError
    from kubereduce.errors import ProgramError as ProgramError
    from kubereduce.errors import StorageError as StorageError
    from kubereduce.errors import UsageError as UsageError
    from kubereduce.job import Job as Job
    from kubereduce.runner import RunResult as RunResult
    from kubereduce.runner import run as run
    from kubereduce.storage import StorageConfig as StorageConfig
    from kubereduce.streaming import Streaming as Streaming
    from kubereduce.usercode.broadcast import Broadcast as Broadcast

# Loaded on first use: the operator, the workers and each command need different parts, and start-up time counts.
_NAMES = {
    "context": ["count"],
    "dataset": ["Dataset"],
    "errors": [
        "InputError",
        "JobFailed",
        "KubereduceError",
        "OutputError",
        "ProgramError",
        "StorageError",
        "UsageError",
    ],
    "job": ["Job"],
    "runner": ["RunResult", "run"],
    "storage": ["StorageConfig"],
    "streaming": ["Streaming"],
    "usercode.broadcast": ["Broadcast"],
}

if not TYPE_CHECKING:
    __all__ = [name for names in _NAMES.values() for name in names]

    def __getattr__(name: str) -> Any:
        for module, names in _NAMES.items():
            if name in names:
                return globals().setdefault(name, getattr(importlib.import_module(f"kubereduce.{module}"), name))
        raise AttributeError(f"module 'kubereduce' has no attribute {name!r}")
