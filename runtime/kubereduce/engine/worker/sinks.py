"""Where a task's pairs go. Whatever is stored is named after the attempt, so attempts never collide."""

import pickle
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from random import Random
from typing import cast

from kubereduce.engine.protocol import tasks
from kubereduce.engine.shuffle import levels, picking
from kubereduce.engine.shuffle.runs import partitioned, sorted_runs
from kubereduce.engine.shuffle.spill import Span
from kubereduce.engine.worker import combining, reducing
from kubereduce.engine.worker.attempt import Attempt
from kubereduce.engine.worker.calling import small
from kubereduce.engine.worker.checking import check_laws
from kubereduce.engine.worker.frames import Surveyor
from kubereduce.engine.worker.sources import holding
from kubereduce.io import formats
from kubereduce.io.commit.uploads import Uploader
from kubereduce.io.storage import join
from kubereduce.pairs.batch import Batch
from kubereduce.pairs.frame import Frame, coalesce
from kubereduce.pairs.returned import Returned, encoded
from kubereduce.pairs.values import dumps, weigh


def drain(attempt: Attempt, sink: tasks.Sink, batches: Iterable[Batch]) -> None:
    batches = _tallied(attempt, batches)
    spill = attempt.spill
    match sink:
        case tasks.Partition():
            operation = None
            if sink.code:
                operation = attempt.worker.load(sink.code)
                batches = check_laws(attempt, sink.code, operation, batches, by_key=True)
            batches = combining.combine(attempt, operation, sink, batches)
            partitions = partitioned(batches, sink.partitions, combining.assigner(operation, sink.partitions), spill)
            _store(attempt, levels.widened(partitions, sink.width))
        case tasks.SortRuns():
            _store(attempt, _sorted(attempt, sink, batches))
        case tasks.CountedBlocks():
            _store(attempt, _counted(attempt, coalesce(batches, spill.block_bytes // 2)))
        case tasks.Merge():
            band = attempt.task.source
            assert isinstance(band, tasks.ReadBand)
            blocks = attempt.step(None, levels.numbered_blocks(attempt.worker.scratch, band.sections))
            _store(attempt, attempt.step(None, levels.merged(band, blocks, spill)))
        case tasks.Cache():
            _store(attempt, [_cached(attempt, coalesce(batches, spill.block_bytes // 2))])
        case tasks.StoreFrames():
            _store(attempt, [chain.from_iterable(map(spill.blocks, coalesce(batches, spill.block_bytes // 2)))])
        case tasks.StoreTables():
            _store(attempt, [map(Returned.to_bytes, cast(Iterable[Returned], batches))])
        case tasks.SurveyColumns():
            _store(attempt, _surveyed(attempt, sink, batches))
        case tasks.Collect():
            _store(attempt, [_pickled(batches, sink.limit)])
        case tasks.Count():
            deque(batches, 0)
        case tasks.Weigh():
            _weigh(attempt.result, batches)
        case tasks.Fold():
            _store(attempt, [_folded(attempt, sink, batches)])
        case tasks.WritePart():
            _write(attempt, sink, batches)


def _sorted(attempt: Attempt, sink: tasks.SortRuns, batches: Iterable[Batch]) -> Iterable[Iterable[bytes]]:
    fences = attempt.result.fences = []
    if sink.limit:
        frames = coalesce(batches, attempt.spill.budget)
        batches = (picking.largest(frame, sink.limit).apart_from(frame.size) for frame in frames)
    if not sink.sections:
        return sorted_runs(batches, sink.descending, sink.min_blocks, attempt.spill, fences)
    phase = Random(attempt.task.stream).random()
    sections = levels.sorted_sections(batches, sink.descending, sink.sections, phase, attempt.spill, fences)
    return attempt.step(None, sections)


def _counted(attempt: Attempt, frames: Iterable[Frame]) -> Iterator[Iterable[bytes]]:
    lengths = attempt.result.lengths = []
    for frame in frames:
        for piece in frame.pieces(attempt.spill.block_bytes):
            lengths.append(len(piece))
            yield attempt.spill.blocks(piece)


def _write(attempt: Attempt, sink: tasks.WritePart, batches: Iterable[Batch]) -> None:
    kept: list[Span] = []

    def keeping(batch: Batch) -> Batch:
        kept.extend(attempt.spill.write(_pickled([encoded(batch)], None)))
        return batch

    url = join(sink.staging, attempt.name)
    format, shape = pickle.loads(sink.format)
    batches = small(map(keeping, batches) if sink.keep_pairs else batches)
    storage, uploader = attempt.worker.storage, None
    if isinstance(sink, tasks.UploadPart):
        uploader = Uploader(storage, sink.staging, sink.folder, sink.index, attempt.task.inline_limit)
    written = formats.write_part(storage, format, batches, url, shape, uploader)
    attempt.result.part = tasks.StagedPart(
        url, written.size, pickle.dumps(written), uploader.uploads if uploader else {}
    )
    if sink.keep_pairs:
        _store(attempt, [attempt.spill.read(kept)])


def _weigh(result: tasks.TaskResult, batches: Iterable[Batch]) -> None:
    for batch in small(batches):
        result.weight += weigh(batch.keys, tasks.MAX_BROADCAST_BYTES) + weigh(batch.values, tasks.MAX_BROADCAST_BYTES)
        if result.weight > tasks.MAX_BROADCAST_BYTES:
            return


def _tallied(attempt: Attempt, batches: Iterable[Batch]) -> Iterator[Batch]:
    for batch in batches:
        attempt.result.pairs += len(batch)
        yield batch


def _store(attempt: Attempt, sections: Iterable[Iterable[bytes]]) -> None:
    attempt.result.stored = attempt.worker.scratch.write(attempt.object_name, sections, attempt.task.inline_limit)


def _cached(attempt: Attempt, batches: Iterable[Batch]) -> Iterator[bytes]:
    blocks = chain.from_iterable(map(attempt.spill.blocks, map(Frame.of, batches)))
    return (block for block, _ in holding(attempt, attempt.object_name, blocks))


def _surveyed(attempt: Attempt, sink: tasks.SurveyColumns, batches: Iterable[Batch]) -> Iterator[Iterable[bytes]]:
    surveyor = Surveyor(attempt, sink.by_file)
    if sink.pairs == "keep":
        blocks = partial(coalesce, min_bytes=attempt.spill.block_bytes // 2)
        kept = blocks(surveyor.watch_returned(batches)) if sink.of_frames else surveyor.watch(blocks(batches))
        yield _cached(attempt, kept)
    else:
        if sink.pairs == "merge":
            for surveys in chain.from_iterable(batch.values for batch in batches):
                surveyor.add(surveys)
        else:
            deque(surveyor.watch(batches), 0)
        attempt.result.warnings = None  # The pass that follows will give them.
        yield ()
    yield surveyor.findings()


def _pickled(batches: Iterable[Batch], limit: int | None) -> Iterator[bytes]:
    for batch in small(batches):
        yield dumps((batch.keys[:limit], batch.values[:limit]))
        if limit is not None and (limit := limit - len(batch)) <= 0:
            return


def _folded(attempt: Attempt, sink: tasks.Fold, batches: Iterable[Batch]) -> Iterator[bytes]:
    folding = attempt.worker.load(sink.code)
    batches = check_laws(attempt, sink.code, folding, batches, by_key=False, of_partials=sink.of_partials)
    partials = reducing.fold(attempt, folding, sink, batches)
    for first in partials:  # Once, unless there are no values.
        yield dumps(([None], [folding.combine(chain([first], partials))]))
