"""What a job was asked to do, however it was asked: by `kr.run`, by flags or by a resource."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, get_args

from kubereduce.base.errors import UsageError
from kubereduce.base.sizes import GIB, MIB
from kubereduce.engine.protocol.tasks import LawCheck
from kubereduce.io.commit.layout import Mode

MAX_PARTITIONS = 100_000
STANDARD_OUTPUT = "-"
NO_TABLE = "there is no table to add to: name its folder with --output"


@dataclass(frozen=True)
class Tuning:
    """Thresholds of the engine. Tests lower them to reach, with little data, what large jobs reach."""

    buffer_bytes: int | None = None  # By default, a share of the worker's memory.
    batch_pairs: int | None = None
    inline_bytes: int = MIB // 4  # A task's output up to this size rides in its report.
    merge_width: int = 64  # More partial results than this are merged by tasks first,
    merge_bytes: int = 32 * MIB  # and so are larger ones.
    broadcast_pairs: int = 200_000  # A join sends a side of at most this many pairs to every worker,
    broadcast_over_bytes: int = 16 * MIB  # if the other side has at least this size
    broadcast_ratio: int = 8  # and is this many times larger.


@dataclass(frozen=True)
class Settings:
    input: list[str]
    output: str | None
    params: Mapping[str, Any]
    format: str | None
    options: Mapping[str, Any]
    output_format: str | None
    overwrite: bool
    partitions: int | None
    split_size: int | None
    max_attempts: int
    speculation: bool
    task_timeout: float
    slots: int  # How many map tasks are expected to run at once.
    worker_memory: int = GIB  # Of the smallest worker process.
    csv_guard: bool = True
    append: bool = False
    replace_partitions: bool = False
    rule_of: Callable[[str], int | None] = lambda url: None
    locality_required: bool = False
    only_split: str | None = None
    laws: LawCheck = "fail"
    tuning: Tuning = field(default_factory=Tuning)
    base_folder: str = field(default_factory=os.getcwd)  # Of relative paths.

    def __post_init__(self) -> None:
        if self.overwrite + self.append + self.replace_partitions > 1:
            raise UsageError("choose one of overwrite, append and replace_partitions")
        if (self.append or self.replace_partitions) and self.output in (None, STANDARD_OUTPUT) and not self.is_trial:
            raise UsageError(NO_TABLE)
        if self.partitions is not None and not 0 <= self.partitions <= MAX_PARTITIONS:
            raise UsageError(f"partitions must be from 0 to {MAX_PARTITIONS}, not {self.partitions}")
        if self.laws not in get_args(LawCheck):
            raise UsageError(f"laws must be 'fail', 'warn', 'off' or 'full', not {self.laws!r}")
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
