"""Jobs whose mapper, combiner and reducer are shell commands that speak Hadoop Streaming's protocol.

A line's key is its first `key_fields` tab-separated fields, or the whole line if it has no more. Lines travel as
`(key, rest)`, where `rest` keeps its leading tab, so a reducer reads exactly the lines that the mappers wrote.
"""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from kubereduce.base.callables import ShellCommand
from kubereduce.base.errors import ProgramError, UsageError
from kubereduce.base.wording import encodable
from kubereduce.pairs.rows import Collector
from kubereduce.programs.streaming.commands import pipe_lines

if TYPE_CHECKING:
    from kubereduce.api.job import Job

Line = tuple[str, str]

_COMBINER_BYTES = 4 << 20  # Sorted in memory for each run of the combiner, where they take a few times as much.
_COMMAND_SHOWN = 30
_key_of, _value_of = itemgetter(0), itemgetter(1)


@dataclass(frozen=True)
class Streaming:
    """A program for `kr.run`. As in Hadoop, one reducer reads all lines unless the job sets its partitions.

    With no reducer, the reducer `NONE` or 0 partitions, the job is map-only and keeps the order of its input.
    """

    mapper: str
    reducer: str | None = None
    combiner: str | None = None
    key_fields: int = 1
    partition_fields: int | None = None  # Lines that agree in this many fields meet in one reducer. Default: the key.

    def __post_init__(self) -> None:
        for role, command in (("mapper", self.mapper), ("reducer", self.reducer), ("combiner", self.combiner)):
            if command is not None and not command.strip():
                raise UsageError(f"The streaming {role} is empty. To pass lines through, use `cat`.")
        if self.combiner and not self.reducer:
            raise UsageError("A streaming combiner needs a reducer.")
        if self.key_fields < 1:
            raise UsageError(f"A key needs at least 1 field, not {self.key_fields}.")
        if self.partition_fields is not None and not 1 <= self.partition_fields <= self.key_fields:
            raise UsageError(
                f"The partition fields ({self.partition_fields}) must be from 1 to the key fields ({self.key_fields})."
            )

    def __call__(self, job: Job) -> None:
        reduces = self.reducer not in (None, "NONE") and job.partitions != 0
        lines = job.read(format="text", offsets=False).map_partitions(self._named("mapper", Streaming._map, reduces))
        if reduces:
            if self.combiner:
                lines = lines.map_partitions(self._named("combiner", Streaming._combine))
            partitioner = self._with_only("mapper")._partition if self.partition_fields else None
            lines = lines.map_reduce(None, None, partitions=job.partitions or 1, partitioner=partitioner)
            lines = lines.map_partitions(self._named("reducer", Streaming._reduce))
        lines.write(format=job.output_format or "text")

    def _named(self, role: str, method: Callable[..., Any], *arguments: object) -> Callable[..., Any]:
        """A step that progress, errors and the report call by its command."""
        step, command = (
            partial(method, self._with_only(role), *arguments),
            encodable(" ".join(getattr(self, role).split())),
        )
        shown = command if len(command) <= _COMMAND_SHOWN else f"{command[:_COMMAND_SHOWN]}..."
        vars(step)["__name__"] = f"{role} `{shown}`"
        return step

    def _with_only(self, role: str) -> Streaming:
        """So that a change to one command leaves the kept results of the others."""
        commands: dict[str, Any] = {"mapper": "cat", "reducer": "cat", "combiner": None}
        commands[role] = ShellCommand(getattr(self, role))
        return replace(self, **commands)

    def _map(self, reduces: bool, records: Iterable[tuple[str, str]]) -> Iterator[tuple[str, Any]]:
        # A task may hold several small files, and each needs its own name in the environment.
        for path, lines in groupby(records, key=_key_of):
            settings = {"mapreduce_map_input_file": path, "map_input_file": path, "mapreduce_task_ismap": "true"}
            with closing(pipe_lines(self.mapper, map(_value_of, lines), settings)) as output:
                for chunk in output:
                    yield from _split(chunk, self.key_fields) if reduces else _as_output(chunk)

    def _combine(self, lines: Iterable[Line]) -> Iterator[Line]:
        assert self.combiner
        for run in _sorted_runs(lines):
            keys = set(map(_key_of, run))
            with closing(pipe_lines(self.combiner, map("".join, run), {"mapreduce_task_ismap": "true"})) as output:
                for chunk in output:
                    combined = _split(chunk, self.key_fields)
                    if strangers := set(map(_key_of, combined)) - keys:
                        raise ProgramError(
                            f"A combiner may not change its key, but `{self.combiner}` wrote {min(strangers)[:80]!r}."
                        )
                    yield from combined

    def _partition(self, key: str, partitions: int) -> int:
        assert self.partition_fields
        prefix = "\t".join(key.split("\t")[: self.partition_fields])
        return zlib.crc32(prefix.encode()) % partitions

    def _reduce(self, lines: Iterable[Line]) -> Iterator[tuple[str, str | None]]:
        assert self.reducer
        with closing(pipe_lines(self.reducer, map("".join, lines), {"mapreduce_task_ismap": "false"})) as output:
            for chunk in output:
                yield from _as_output(chunk)


def _split(lines: list[str], key_fields: int) -> list[Line]:
    if key_fields == 1:
        keys = [line.partition("\t")[0] for line in lines]
    else:
        keys = ["\t".join(line.split("\t", key_fields)[:key_fields]) for line in lines]
    return [(key, line[len(key) :]) for key, line in zip(keys, lines, strict=True)]


def _as_output(lines: list[str]) -> list[tuple[str, str | None]]:
    """Pairs that text output writes as these very lines."""
    return [(key, value if tab else None) for key, tab, value in (line.partition("\t") for line in lines)]


def _sorted_runs(lines: Iterable[Line]) -> Iterator[list[Line]]:
    run: list[Line] = []
    size = 0
    for rows in Collector().batches(iter(lines)):
        run += zip(rows.keys, rows.values, strict=True)
        size += rows.weight
        if size >= _COMBINER_BYTES:
            yield sorted(run, key=_key_of)
            run, size = [], 0
    if run:
        yield sorted(run, key=_key_of)
