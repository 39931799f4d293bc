"""A task's result, as it is kept for later jobs."""

import pickle
from collections.abc import Mapping
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from kubereduce.engine.protocol.tasks import Sink, StagedPart, TaskResult, WritePart
from kubereduce.io.formats.writing import staged_files
from kubereduce.io.storage.scratch import Stored

T = TypeVar("T")

# What a result may turn out to depend on, once its task has run.
RANDOM, CONSTANTS, LIFTED, SET_ASIDE = "random numbers", "constants", "lifted", "set aside"

_OF_THE_ATTEMPT = ("spots", "spills", "held", "traffic", "cpu_seconds", "has_state")
_LASTING = (
    *("pairs", "stored", "part", "fences", "counts", "key_kinds", "warnings", "keys", "modes", "pairs_in", "weight"),
    *("combined", "laws_tried", "survey", "lengths", "set_aside"),
)
_NOTHING = TaskResult()


class KeptResult(Struct):
    result: TaskResult
    labels: list[str]  # What its job called the steps.
    conditions: dict[str, str]  # It holds only in a job where these are the same.

    @property
    def objects(self) -> list[Stored]:
        return [each for each in (self.result.stored, self.result.part and self.result.part.copy) if each]

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)

    def under(self, labels: list[str]) -> TaskResult:
        """The result, for a job that calls the steps by these labels."""
        new, result = dict(zip(self.labels, labels, strict=True)), self.result
        new |= {f"joined {old}": f"joined {label}" for old, label in new.items()}

        def renamed(by_step: Mapping[str, T] | None) -> dict[str, T] | None:
            return {new.get(step, step): value for step, value in by_step.items()} if by_step else None

        kinds = result.key_kinds and [(new[join], is_left, kind) for join, is_left, kind in result.key_kinds]
        counts, modes, keys = renamed(result.counts), renamed(result.modes), renamed(result.keys)
        return replace(
            result, counts=counts, modes=modes, keys=keys, key_kinds=kinds, set_aside=renamed(result.set_aside)
        )


def files_of(sink: Sink, url: str, part: StagedPart) -> list[str]:
    """Those of the part, were it staged at `url`."""
    assert isinstance(sink, WritePart)
    format, shape = pickle.loads(sink.format)
    return staged_files(format, shape, url, pickle.loads(part.written))


def has_set_aside(result: TaskResult) -> bool:
    """Such a task runs again, since a call that failed may succeed now, and its traceback has line numbers."""
    return any(each.count for each in (result.set_aside or {}).values())


def lasting(result: TaskResult, labels: list[str]) -> TaskResult | None:
    """What of it holds for a later job. None if it has anything that such a job might misread."""
    others = (name for name in result.__struct_fields__ if name not in (*_LASTING, *_OF_THE_ATTEMPT))
    steps = {*(result.counts or ()), *(result.set_aside or ()), *(join for join, _, _ in result.key_kinds or ())}
    if any(getattr(result, name) != getattr(_NOTHING, name) for name in others) or not steps <= set(labels):
        return None
    return TaskResult(**{name: getattr(result, name) for name in _LASTING})
