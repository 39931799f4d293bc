"""What a worker does for a shuffle with a merge level: stores wide sections, and brings their blocks together again."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from operator import itemgetter

from kubereduce.engine.protocol.tasks import FENCE_BYTES, Bound, Fence, ReadBand, Sections
from kubereduce.engine.shuffle.merge import sorted_frames
from kubereduce.engine.shuffle.runs import within
from kubereduce.engine.shuffle.spill import Span, Spill
from kubereduce.io.storage.scratch import HEADER_BYTES, Scratch
from kubereduce.pairs.batch import Batch
from kubereduce.pairs.frame import Frame

_LABEL_BYTES = 4

Numbered = Iterable[tuple[int, bytes]]  # Blocks, each with the number of its section or partition.


def widened(partitions: Iterable[Iterable[bytes]], width: int) -> Iterable[Iterable[bytes]]:
    """Sections of `width` partitions each. If that is several, each block starts with the number of its own."""
    if width == 1:
        return partitions
    return (
        (number.to_bytes(_LABEL_BYTES) + block for number, blocks in neighbours for block in blocks)
        for _, neighbours in groupby(enumerate(partitions), lambda numbered: numbered[0] // width)
    )


def sorted_sections(
    batches: Iterable[Batch], descending: bool, count: int, phase: float, spill: Spill, fences: list[Fence]
) -> Iterator[Iterable[bytes]]:
    """One sorted run in about `count` sections, however long it is. Adds each one's fence to `fences`.

    The first is short by the fraction `phase`, or else tasks with like data would all sample the same few keys.
    """
    total = step = 0

    def counted() -> Iterator[Frame]:
        nonlocal total
        for batch in batches:
            total += len(batch)
            yield Frame.of(batch)

    def pieces() -> Iterator[tuple[int, Frame]]:
        nonlocal step
        passed = 0
        for frame in sorted_frames(counted(), spill, descending):  # It has taken every batch before it yields.
            step, start = -(-total // count), 0
            while start < len(frame):
                section, offset = divmod(int(phase * step) + passed + start, step)
                stop = min(start + step - offset, len(frame))
                yield section, frame.slice(start, stop)
                start = stop
            passed += len(frame)

    def blocks(section: int, frames: Iterable[Frame]) -> Iterator[bytes]:
        for frame in frames:
            if len(fences) == section:  # A task's least key is no fair sample, so it stands only for itself.
                fences.append(Fence(frame.rank(0, descending)[:FENCE_BYTES], b"", step if section else 1))
            fences[-1].last = frame.rank(len(frame) - 1, descending)[: FENCE_BYTES + 1]
            yield from spill.blocks(frame)

    return (blocks(section, map(itemgetter(1), group)) for section, group in groupby(pieces(), itemgetter(0)))


def numbered_blocks(scratch: Scratch, stretches: list[Sections]) -> Numbered:
    def numbers() -> Iterator[tuple[int, int]]:
        for sections in stretches:
            yield from enumerate(sections.sizes, sections.number)

    sizes = numbers()
    number = left = 0
    for block in scratch.read(sections.extent for sections in stretches):
        while not left:
            number, left = next(sizes)
        left -= HEADER_BYTES + len(block)
        yield number, block


def merged(band: ReadBand, blocks: Numbered, spill: Spill) -> Iterator[Iterable[bytes]]:
    """The blocks of each of the band's partitions, in the order they came. Only a sort's are decoded."""
    if band.edges:
        blocks = _cut(band, blocks)
    elif band.is_labelled:
        blocks = ((int.from_bytes(block[:_LABEL_BYTES]), block[_LABEL_BYTES:]) for _, block in blocks)
    spilled: defaultdict[int, list[Span]] = defaultdict(list)
    held: defaultdict[int, list[bytes]] = defaultdict(list)
    size = 0
    for partition, block in blocks:
        held[partition].append(block)
        if (size := size + len(block)) >= spill.budget:
            size = 0  # It is no spill to report: a merge task is sized for few requests, not for its memory.
            for number in list(held):
                spilled[number] += spill.write(held.pop(number))
    for partition in range(band.first, band.first + band.partitions):
        yield chain(spill.read(spilled[partition]), held.pop(partition, ()))


def _cut(band: ReadBand, blocks: Numbered) -> Numbered:
    """Sorted blocks, divided among the band's ranges."""
    edges, descending = band.edges, band.descending
    inner = [edge for edge in edges[1:-1] if edge]
    for ordinal, block in blocks:
        frame = Frame.from_bytes(block)
        first, last = (bisect_right(inner, Bound(frame.rank(row, descending), ordinal)) for row in (0, len(frame) - 1))
        for at in range(first, last + 1):
            if share := within(frame, ordinal, edges[at], edges[at + 1], descending):
                yield band.first + at, block if len(share) == len(frame) else share.to_bytes()
