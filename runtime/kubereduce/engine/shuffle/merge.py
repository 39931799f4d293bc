"""The stable external sort: sorted runs spill, and merge a frame at a time."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from kubereduce.engine.shuffle.order import sort
from kubereduce.engine.shuffle.spill import Span, Spill
from kubereduce.pairs.frame import Frame, buffers, coalesce, concat


def rows_before(frame: Frame, rank: bytes, descending: bool, inclusive: bool = False) -> int:
    """How many rows of a sorted frame rank below `rank`, or at it too."""
    if frame.rank(0, descending) > rank:
        return 0
    if frame.rank(len(frame) - 1, descending) < rank:
        return len(frame)
    bisect = bisect_right if inclusive else bisect_left
    return bisect(range(len(frame)), rank, key=lambda row: frame.rank(row, descending))


class Cursor:
    """A position in a sorted stream of frames."""

    def __init__(self, frames: Iterable[Frame], descending: bool = False) -> None:
        self._frames = iter(frames)
        self._descending = descending
        self.head = next(self._frames, None)
        self._full = len(self.head or ())
        self._ranks: dict[int, bytes] = {}  # Of the head's ends. Most cursors stand still through most steps.

    def has_all(self) -> bool:
        """Whether the head is all that is left."""
        more = list(islice(self._frames, 1))
        self._frames = chain(iter(more), self._frames)
        return not more

    def top_up(self) -> None:
        """Keep a good supply in hand, so that each step of a merge moves many rows."""
        if self.head and 2 * len(self.head) < self._full and (more := next(self._frames, None)):
            self.head, self._full = concat([self.head, more]), len(more)
            self._ranks.clear()

    def last_rank(self) -> bytes:
        assert self.head
        return self._rank(len(self.head) - 1)

    def take_below(self, rank: bytes) -> Frame | None:
        """`rank` must not pass `last_rank`."""
        if not self.head or self._rank(0) >= rank:
            return None
        return self._take(rows_before(self.head, rank, self._descending))

    def take_equal(self, rank: bytes) -> Iterator[Frame]:
        while self.head and self._rank(0) == rank:
            yield self._take(rows_before(self.head, rank, self._descending, inclusive=True))

    def _rank(self, row: int) -> bytes:
        assert self.head
        if row not in self._ranks:
            self._ranks[row] = self.head.rank(row, self._descending)
        return self._ranks[row]

    def _take(self, rows: int) -> Frame:
        assert self.head
        taken = self.head.slice(0, rows)
        self._ranks.clear()
        self.head = self.head.slice(rows) if rows < len(self.head) else next(self._frames, None)
        return taken


def frontiers(cursors: Sequence[Cursor]) -> Iterator[bytes]:
    """Ranks below which every cursor has all its rows in hand. The caller takes those, then the rows at that rank."""
    while live := [cursor for cursor in cursors if cursor.head]:
        for cursor in live:
            cursor.top_up()
        yield min(cursor.last_rank() for cursor in live)


def merge(runs: Iterable[Iterable[Frame]], descending: bool) -> Iterator[Frame]:
    cursors = [Cursor(run, descending) for run in runs]
    for rank in frontiers(cursors):
        if below := [frame for cursor in cursors if (frame := cursor.take_below(rank))]:
            yield sort(concat(below), descending)
        for cursor in cursors:  # One key may have any number of rows, so these stream.
            yield from cursor.take_equal(rank)


def sorted_frames(frames: Iterable[Frame], spill: Spill, descending: bool = False) -> Iterator[Frame]:
    runs: list[list[Span]] = []
    for run, is_last in buffers(frames, spill.budget):
        run = sort(run, descending)
        if is_last and not runs:
            yield run
            return
        runs.append(spill.write_frames([run]))
        del run
    while len(runs) > (width := spill.merge_width):
        groups = [runs[start : start + width] for start in range(0, len(runs), width)]
        runs = [spill.write_frames(merge(map(spill.read_frames, group), descending)) for group in groups]
    yield from coalesce(merge(map(spill.read_frames, runs), descending), spill.block_bytes)
