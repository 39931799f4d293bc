"""Where a task's pairs come from."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from kubereduce.base.errors import InputError
from kubereduce.base.sizes import KIB, MIB
from kubereduce.engine.protocol import tasks
from kubereduce.engine.shuffle import picking
from kubereduce.engine.shuffle.join import key_kinds, match, merge_join
from kubereduce.engine.shuffle.levels import numbered_blocks
from kubereduce.engine.shuffle.merge import sorted_frames
from kubereduce.engine.shuffle.order import sort
from kubereduce.engine.shuffle.runs import within
from kubereduce.engine.worker import dividing, reducing
from kubereduce.engine.worker.attempt import Attempt
from kubereduce.engine.worker.cutting import rereads
from kubereduce.engine.worker.setting_aside import Rejects
from kubereduce.engine.worker.translating import is_worthwhile
from kubereduce.io import formats
from kubereduce.io.formats.parsed import BadRecord, Wanted
from kubereduce.io.storage.scratch import Extent
from kubereduce.pairs.batch import Batch
from kubereduce.pairs.frame import Frame, coalesce, concat
from kubereduce.pairs.returned import Returned
from kubereduce.pairs.rows import Rows

FRAME_BYTES = 4 * MIB  # Of input, for a function of frames.
_RECORD_BATCH_BYTES = 256 * KIB
_BAD_SAMPLES = 3


@dataclass
class Wish:
    """How the first step would like its files read. It may say so until it asks for the first batch."""

    in_frames: bool
    fields: Callable[[], Wanted | None] = lambda: None  # Asked only if there is enough to read.


def read(attempt: Attempt, source: tasks.Source, wish: Wish) -> Iterator[Batch]:
    match source:
        case tasks.ReadSplit():
            yield from _read_split(attempt, source, wish)
        case tasks.ReadPairs():
            yield from (Rows(*pickle.loads(block)) for block in attempt.worker.scratch.read(source.extents))
        case tasks.ReadCache():
            yield from _read_cache(attempt, source.extent)
        case tasks.ReadSample():
            whole = attempt.step(None, read(attempt, source.whole, Wish(in_frames=False)))
            picked = picking.sampled(whole, source.first, source.fraction, source.seed)
            yield from coalesce(picked, min(FRAME_BYTES, attempt.spill.budget))
        case tasks.ReadSlice():
            yield from picking.sliced(_frames(attempt, source.extents), source.skip, source.length)
        case tasks.ReadFrames():
            yield from _frames(attempt, source.extents)
        case tasks.ReadTables():
            yield from map(Returned.from_bytes, attempt.worker.scratch.read(source.extents))
        case tasks.ReadGroups():
            frames = attempt.step(None, dividing.own_frames(attempt, source.extents))
            yield from reducing.reduce(attempt, attempt.worker.load(source.code), frames)
        case tasks.ReadRange():
            blocks = attempt.step(None, numbered_blocks(attempt.worker.scratch, source.sections))
            limits = source.low, source.high, source.descending
            trimmed = (within(Frame.from_bytes(block), ordinal, *limits) for ordinal, block in blocks)
            yield from sorted_frames(filter(None, trimmed), attempt.spill, source.descending)
        case tasks.ReadJoin():
            left, right = (
                sorted_frames(_noting_kinds(attempt, source.join, is_left, _frames(attempt, extents)), attempt.spill)
                for is_left, extents in ((True, source.left), (False, source.right))
            )
            left, right = attempt.hot_keys["left"].watch_sorted(left), attempt.hot_keys["right"].watch_sorted(right)
            yield from merge_join(left, right, source.keep_left, source.keep_right, attempt.spill)
        case tasks.Call():
            function, argument = pickle.loads(source.function)
            yield Rows([None], [function(attempt.worker.storage, argument)])


def look_up(attempt: Attempt, step: tasks.Lookup, batches: Iterable[Batch]) -> Iterator[Batch]:
    """Join with a side that is small enough to hold. The large side keeps its order."""
    parts = list(_noting_kinds(attempt, step.join, step.small_is_left, _frames(attempt, step.small)))
    small = sort(concat(parts))
    del parts
    large = coalesce(batches, min(max(2 * small.size, FRAME_BYTES), attempt.spill.budget))
    hot = attempt.hot_keys[f"joined {step.join}"]
    for frame in _noting_kinds(attempt, step.join, not step.small_is_left, large):
        yield from match(frame, small, step.keep_large, keep_right=False, swap=step.small_is_left, hot=hot)


def holding(attempt: Attempt, name: str, blocks: Iterable[bytes]) -> Iterator[tuple[bytes, Frame]]:
    """Decode the blocks of a cached piece, and keep them in the worker if they all fit."""
    frames: list[Frame] = []
    room = attempt.worker.cache_room
    for block in blocks:
        frames.append(frame := Frame.from_bytes(block))
        room -= frame.size
        if room < 0:
            frames.clear()
        yield block, frame
    if room >= 0:
        attempt.worker.hold(name, frames)
        attempt.result.held += (name,)


def _read_cache(attempt: Attempt, extent: Extent) -> Iterable[Frame]:
    frames = attempt.worker.held(extent.name)
    if frames is not None:
        attempt.result.held += (extent.name,)
        return frames
    return (frame for _, frame in holding(attempt, extent.name, attempt.worker.scratch.read([extent])))


def _read_split(attempt: Attempt, source: tasks.ReadSplit, wish: Wish) -> Iterator[Batch]:
    options = attempt.worker.data(source.options)
    counter = "" if rereads(attempt) else source.counter  # A survey has none either.
    counts = attempt.step_counts[counter] if counter else defaultdict(int)
    rejects = Rejects(attempt, counter) if source.keeps_bad and counter else None

    def on_bad(message: BadRecord) -> None:
        counts[tasks.BAD_RECORDS] += 1
        if counts[tasks.BAD_RECORDS] > options.max_bad_records:
            raise InputError(f"{message} ({tasks.bad_record_advice(options.max_bad_records)})")
        if counts[tasks.BAD_RECORDS] <= _BAD_SAMPLES:
            attempt.warn(tasks.SKIPPED + message)
        if rejects:
            rejects.count += 1
            rejects.keep(message.source, message.file, message.record, message.cause)

    def on_skip(kind: str, lines: int) -> None:
        counts[f"kubereduce.skipped_lines.{kind}"] += lines

    split = pickle.loads(source.split)
    fields = wish.fields() if is_worthwhile(attempt, split.size) else None
    in_columns = wish.in_frames or fields is not None
    size = FRAME_BYTES if in_columns and not source.first_batch_only else _RECORD_BATCH_BYTES
    batches = formats.read_split(
        attempt.worker.storage,
        split,
        options,
        size,
        on_bad,
        wish.in_frames,
        on_skip,
        _is_copy(attempt.task),
        source.heads_only,
        fields,
    )
    return islice(batches, 1) if source.first_batch_only else batches


def _is_copy(task: tasks.Task) -> bool:
    """Whether the input goes straight to a format that can keep its types."""
    return (
        not task.steps
        and isinstance(task.sink, tasks.WritePart)
        and pickle.loads(task.sink.format)[0].name == "parquet"
    )


def _frames(attempt: Attempt, extents: list[Extent]) -> Iterator[Frame]:
    return attempt.step(None, map(Frame.from_bytes, attempt.worker.scratch.read(extents)))


def _noting_kinds(attempt: Attempt, join: str, is_left: bool, frames: Iterable[Frame]) -> Iterator[Frame]:
    for frame in frames:
        attempt.key_kinds.update((join, is_left, kind) for kind in key_kinds(frame))
        yield frame
