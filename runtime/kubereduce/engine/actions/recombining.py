"""Combines the kept results of a shuffle's first map tasks into one, so that later jobs need not merge them all again.

Its tasks are named and kept like any others, so the answer never rests on the note, which only tells how many results
an earlier job took. Reducers read the combined ones and then the newer ones, which keeps the values in input order.
"""

import hashlib
import math
from dataclasses import dataclass
from functools import partial

import msgspec

from kubereduce.engine.planning.binding import Product
from kubereduce.engine.planning.graph import Stage
from kubereduce.engine.planning.merging import even_cuts
from kubereduce.engine.planning.pieces import Branch, SourcePiece, section_sizes
from kubereduce.engine.protocol.tasks import Partition, ReadFrames, Recombine, TaskResult
from kubereduce.engine.recovery.reuse import Reuse
from kubereduce.engine.settings import Tuning
from kubereduce.io.storage.scratch import Stored
from kubereduce.io.storage.shelf import is_kept

_NEWER_SHARE = 1 / 16  # Of the bytes. Once the newer results have more, all are combined anew.


@dataclass
class Recombination:
    stage: Stage
    branches: list[Branch]
    newer: list[TaskResult]


def plan(reuse: Reuse | None, stage: Stage, product: Product, tuning: Tuning) -> Recombination | None:
    """None unless the map tasks' own combining has shown that keys repeat."""
    sink, objects = stage.sink, product.held.objects
    if not (reuse and reuse.takes_results) or type(sink) is not Partition or sink.width > 1:
        return None
    size = sum(stored.size for stored in objects)
    pays = len(objects) >= tuning.recombine_maps
    pays &= tuning.recombine_bytes <= size <= product.pairs * tuning.recombine_bytes_a_pair
    if not (pays and any(each.combined for each in product.results) and all(is_kept(each.name) for each in objects)):
        return None
    older = objects[: _how_many(reuse, objects)]
    sizes = section_sizes(older, sink.partitions)
    identity = hashlib.sha256(repr([stored.name for stored in older]).encode()).digest()[:12]
    pieces = [
        SourcePiece(partial(_band, older, first, stop), identity + b"%d" % first, sum(sizes[first:stop]), "reduce")
        for first, stop in even_cuts(sizes, 2 * math.ceil(sum(sizes) / tuning.merge_task_bytes))
    ]
    again = Recombine(sink.partitions, sink.code, f"again-{sink.counter}")
    level = Stage(stage.key, "merge", (), again, stage.label, stage.lasts_with)
    newer = [result for result in product.results if result.stored][len(older) :]
    return Recombination(level, [Branch(pieces, needs=(product.held,))], newer)


def _how_many(reuse: Reuse, objects: list[Stored]) -> int:
    """As many as last time, or as have stayed the same since: a file that has changed may well change again."""
    names, note = [stored.name for stored in objects], reuse.name("combined", objects[0].name)
    reuse.announce([note])
    content = reuse.read_note(note)
    before = msgspec.msgpack.decode(content, type=list[str]) if content else []
    count = next(at for at in range(len(names) + 1) if at == len(names) or names[at : at + 1] != before[at : at + 1])
    if sum(stored.size for stored in objects[count:]) > _NEWER_SHARE * sum(stored.size for stored in objects):
        count = len(names)
    if names[:count] != before:
        reuse.write_note(note, msgspec.msgpack.encode(names[:count]))
    return count


def _band(objects: list[Stored], first: int, stop: int) -> ReadFrames:
    extents = (stored.extent(first, stop) for stored in objects)
    return ReadFrames([extent for extent in extents if extent.start < extent.end])
