"""What a job was asked to do, however it was asked: by `kr.run`, by flags or by a resource."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from msgspec import Struct, field
from msgspec.structs import force_setattr

from kubereduce.base.errors import UsageError
from kubereduce.base.progress import Role
from kubereduce.base.sizes import GIB, MIB, parse_size
from kubereduce.spec.options import JobOptions

if TYPE_CHECKING:
    from kubereduce.engine.protocol.tasks import LawCheck
    from kubereduce.io.commit.layout import Mode

MAX_PARTITIONS = 100_000
STANDARD_OUTPUT = "-"
NO_TABLE = "there is no table to add to: name its folder with --output"


class Tuning(Struct, frozen=True):
    """Thresholds of the engine. Tests lower them to reach, with little data, what large jobs reach."""

    buffer_bytes: int | None = None  # By default, a share of the worker's memory.
    batch_pairs: int | None = None
    vectorize_bytes: int = MIB // 4  # A smaller batch is not worth translating into columns.
    inline_bytes: int = MIB // 4  # A task's output up to this size rides in its report.
    relay_bytes: int = 8 * MIB  # On a cluster so does a shuffle's up to this size, unless the stage reads files.
    merge_width: int = 64  # More partial results than this are merged by tasks first,
    merge_bytes: int = 32 * MIB  # and so are larger ones.
    merge_saves_reads: int = 2048  # A shuffle in a bucket gets a merge level if that saves this many requests,
    merge_task_bytes: int = 64 * MIB  # with tasks of about this size.
    most_fences: int = 1 << 18  # A sort always gets one if its tasks would report more fences than this,
    most_offsets: int = 1 << 21  # and so does a shuffle with more maps times partitions.
    wide_sections: int = 128  # Its tasks then store at most this many sections each.
    recombine_maps: int = 8  # With reuse, the results of at least this many maps are combined once more,
    recombine_bytes: int = 16 * MIB  # if they have this size in all,
    recombine_bytes_a_pair: int = 4  # and combining has left no more than this of each pair.
    broadcast_pairs: int = 200_000  # A join sends a side of at most this many pairs to every worker,
    broadcast_over_bytes: int = 16 * MIB  # if the other side has at least this size
    broadcast_ratio: int = 8  # and is this many times larger.


class Settings(JobOptions, frozen=True, kw_only=True):
    """The job's options, and what its launcher knows."""

    input: list[str] = []
    output: str | None = None
    params: Mapping[str, Any] = {}
    slots: int = 1  # How many map tasks are expected to run at once.
    reduce_slots: int = 0  # Where reduce tasks have pods of their own.
    worker_memory: int = GIB  # Of the smallest worker process.
    rule_of: Callable[[str], int | None] = lambda url: None
    locality_required: bool = False
    helpers: tuple[Role, ...] = ()  # The roles whose pods can run the other's tasks.
    only_split: str | None = None
    is_session: bool = False  # Whether a notebook takes the place of `main`.
    tuning: Tuning = Tuning()
    base_folder: str = field(default_factory=os.getcwd)  # Of relative paths.
    reuse_key: bytes = b""  # Seals what is kept in the reuse folder.
    # Options that have several spellings, and one from here on.
    options: Mapping[str, Any] = {}
    split_size: int | None = None
    laws: LawCheck = "fail"
    vectorize: bool = True

    def __post_init__(self) -> None:
        encoding = {"encoding": self.encoding} if self.encoding else {}
        force_setattr(self, "options", {**(self.options or {}), **encoding})
        force_setattr(self, "split_size", None if self.split_size is None else parse_size(self.split_size))
        if self.overwrite + self.append + self.replace_partitions > 1:
            raise UsageError("choose one of overwrite, append and replace_partitions")
        if (self.append or self.replace_partitions) and self.output in (None, STANDARD_OUTPUT) and not self.is_trial:
            raise UsageError(NO_TABLE)
        if self.partitions is not None and not 0 <= self.partitions <= MAX_PARTITIONS:
            raise UsageError(f"partitions must be from 0 to {MAX_PARTITIONS}, not {self.partitions}")
        if self.laws not in ("fail", "warn", "off", "full"):
            raise UsageError(f"laws must be 'fail', 'warn', 'off' or 'full', not {self.laws!r}")
        if self.vectorize not in ("on", "off", True, False):
            raise UsageError(f"vectorize must be 'on' or 'off', not {self.vectorize!r}")
        force_setattr(self, "vectorize", self.vectorize in ("on", True))
        if self.max_attempts < 1:
            raise UsageError(f"max_attempts must be at least 1, not {self.max_attempts}")

    @property
    def mode(self) -> Mode:
        if self.append or self.replace_partitions:
            return "append" if self.append else "replace_partitions"
        return "overwrite" if self.overwrite else "create"

    @property
    def is_trial(self) -> bool:
        """Whether only part of the input is read, so that no output may be committed."""
        return self.laws == "full" or self.only_split is not None
