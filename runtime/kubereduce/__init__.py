"""MapReduce for Kubernetes. This module is the whole public API."""

TYPE_CHECKING = False  # The command line starts Python a second time, and would import `typing` twice.

if TYPE_CHECKING:
    from kubereduce.api.dataset import Dataset as Dataset
    from kubereduce.api.job import Job as Job
    from kubereduce.base.context import count as count
    from kubereduce.base.errors import InputError as InputError
    from kubereduce.base.errors import JobFailed as JobFailed
    from kubereduce.base.errors import KubereduceError as KubereduceError
    from kubereduce.base.errors import OutputError as OutputError
    from kubereduce.base.errors import ProgramError as ProgramError
    from kubereduce.base.errors import StorageError as StorageError
    from kubereduce.base.errors import UsageError as UsageError
    from kubereduce.capture.broadcast import Broadcast as Broadcast
    from kubereduce.io.storage import BucketConfig as BucketConfig
    from kubereduce.io.storage import StorageConfig as StorageConfig
    from kubereduce.launch.local.launch import RunResult as RunResult
    from kubereduce.launch.local.runner import run as run
    from kubereduce.launch.local.runner import session as session
    from kubereduce.launch.local.session import Session as Session
    from kubereduce.programs.streaming import Streaming as Streaming
    from kubereduce.remote.handle import SubmittedJob as SubmittedJob
    from kubereduce.remote.submitting import submit as submit

# Loaded on first use: the operator, the workers and each command need different parts, and start-up time counts.
_NAMES = {
    "base.context": ["count"],
    "api.dataset": ["Dataset"],
    "base.errors": [
        "InputError",
        "JobFailed",
        "KubereduceError",
        "OutputError",
        "ProgramError",
        "StorageError",
        "UsageError",
    ],
    "api.job": ["Job"],
    "launch.local.launch": ["RunResult"],
    "launch.local.runner": ["run", "session"],
    "launch.local.session": ["Session"],
    "remote.handle": ["SubmittedJob"],
    "remote.submitting": ["submit"],
    "io.storage": ["BucketConfig", "StorageConfig"],
    "programs.streaming": ["Streaming"],
    "capture.broadcast": ["Broadcast"],
}

if not TYPE_CHECKING:
    __all__ = [name for names in _NAMES.values() for name in names]

    def __getattr__(name: str) -> object:
        import importlib

        for module, names in _NAMES.items():
            if name in names:
                return globals().setdefault(name, getattr(importlib.import_module(f"kubereduce.{module}"), name))
        raise AttributeError(f"module 'kubereduce' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted(__all__)
