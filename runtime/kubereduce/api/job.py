"""The object that a program's `main` receives."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar, overload

from kubereduce.api import tables
from kubereduce.api.dataset import Dataset
from kubereduce.api.labels import label_here
from kubereduce.base.context import Counts
from kubereduce.base.errors import ProgramError
from kubereduce.capture.broadcast import Broadcast
from kubereduce.engine.planning.plan import Actions
from kubereduce.pairs.rows import NO_PAIR

K = TypeVar("K")
V = TypeVar("V")
Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


class Job:
    """Where datasets come from. It lives in the coordinator, so mappers and reducers cannot use it."""

    def __init__(
        self,
        engine: Actions,
        input: list[str],
        output: str | None,
        output_format: str | None,
        worker_memory: int,
        partitions: int | None = None,
    ) -> None:
        self._engine = engine
        self.input = input
        """The paths that the job was given."""
        self.output = output
        """The folder that the job writes to, if it has one."""
        self.output_format = output_format
        """The output format that the user chose, if any."""
        self.partitions = partitions
        """The number of reduce tasks that the user chose, if any."""
        self.worker_memory = worker_memory
        """The bytes that a worker process may use. Where map and reduce pods differ, the smaller amount."""

    def read(
        self,
        path: Paths | None = None,
        format: str | None = None,
        *,
        where: Callable[[dict[str, Any]], object] | None = None,
        errors_to: str | None = None,
        reuse: bool = True,
        **options: Any,
    ) -> Dataset[Any, Any]:
        """Pairs of `(path of the file, record)`, from the job's input or from `path`.

        The job's own format and options apply to its own input. Costs a listing now; files are read at each use.
        `where` is given the columns of folders such as `day=2025-01-01`, and what it rules out is not even listed.
        The records that `max_bad_records` skips are kept in the folder `errors_to` of the output.
        """
        options |= {"where": where, "errors_to": errors_to, "reuse": reuse}
        return Dataset(self._engine, self._engine.read(None if path is None else as_paths(path), format, options))

    @overload
    def pairs(self, pairs: Mapping[K, V]) -> Dataset[K, V]: ...

    @overload
    def pairs(self, pairs: Iterable[tuple[K, V]]) -> Dataset[K, V]: ...

    @overload
    def pairs(self, pairs: tables.AnyFrame) -> Dataset[Any, Any]: ...

    def pairs(self, pairs: Any) -> Dataset[Any, Any]:
        """A dataset of pairs from memory, or of a Polars or pandas frame with the columns `key` and `value`.

        Costs copying them to scratch storage now.
        """
        label = label_here("pairs")
        if tables.is_frame(pairs):
            frame = tables.pairs_in(pairs)
            if frame and frame.is_typed:
                return Dataset(self._engine, self._engine.columns(frame, label))
            pairs = zip(frame.keys, frame.values, strict=True)  # Their classes must travel as the program's do.
        try:
            return Dataset(self._engine, self._engine.pairs(pairs, label))
        except ProgramError as error:
            if not str(error).startswith(NO_PAIR):
                raise
            raise ProgramError(
                f"{error}: job.pairs takes pairs, such as enumerate(items), a dict, or a Polars or pandas DataFrame"
            ) from None

    def broadcast(self, value: V) -> Broadcast[V]:
        """Side data, as it stands now. Costs one transfer to each worker, and a copy a task unless it is immutable."""
        return self._engine.broadcast(value)

    @property
    def counters(self) -> Counts:
        """The totals of `kr.count` over finished actions. A step that was recomputed counts once."""
        return self._engine.counters

    def __reduce__(self) -> Any:
        raise TypeError("it refers to the job, which only main can use")


def as_paths(paths: Paths) -> list[str]:
    return [os.fspath(paths)] if isinstance(paths, (str, os.PathLike)) else [os.fspath(path) for path in paths]
