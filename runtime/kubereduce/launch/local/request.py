"""The arguments of a local run. The workers' host waits for this module, so it imports little."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from types import ModuleType
from typing import TYPE_CHECKING, Any

from kubereduce.base.progress import History, Progress
from kubereduce.engine.settings import Tuning
from kubereduce.spec.options import JobOptions

if TYPE_CHECKING:
    from kubereduce.api.job import Paths
    from kubereduce.io.storage import StorageConfig
    from kubereduce.launch.usercode.program import FilePath, Main, Program


class LocalOptions(JobOptions, frozen=True, kw_only=True):
    """What only a run on this machine takes."""

    files: Iterable[FilePath] = ()
    workers: int | None = None
    memory: int | str | None = None
    storage: StorageConfig | None = None
    scratch: str | None = None
    split: str | None = None
    tuning: Tuning | None = None
    watch: Callable[[Progress], None] | None = None
    watch_history: Callable[[History], None] | None = None


class RunRequest(LocalOptions, frozen=True):
    """The arguments of `kr.run`."""

    program: FilePath | ModuleType | Main | Program
    input: Paths | None = None
    output: FilePath | None = None
    params: Mapping[str, Any] | None = None


class SessionRequest(LocalOptions, frozen=True):
    """The arguments of `kr.session`."""

    input: Paths | None = None
    output: FilePath | None = None
