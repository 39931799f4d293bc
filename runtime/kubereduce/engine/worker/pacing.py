"""Times a task's records, to tell when other workers should share those that are left.

Whoever takes some of them reads the source again, so a task is cut only where its work far outweighs its reading.
"""

import time

_SLICE_SECONDS = 0.1  # The task can end only between two slices.
_PORTION_SECONDS = 0.25  # Less work is not worth a task.
_LEAST_GAIN = 4  # What is left must outweigh both that and the reading so many times.
_PROBED_RECORDS = 64
_SMALL_BATCH = 4096
_MOST_WAVES = 4  # Several portions a slot even out records that differ.
_SORTED_PAIR_SECONDS = 3e-7
_READ_BYTE_SECONDS = 3e-9


def key_ranges(pairs: int, size: int, slots: int) -> int:
    """How many to make of a partition, whatever its reducer costs. Each must outweigh reading all of it."""
    return min(slots, int(pairs * _SORTED_PAIR_SECONDS / max(_PORTION_SECONDS, size * _READ_BYTE_SECONDS)))


class Pacer:
    def __init__(self) -> None:
        self._since = time.monotonic()
        self._reading = 0.0
        self._done = 0
        self._longest = self._others = 0.0  # Seconds: of the longest slice, and of all the others.
        self._latest = self._steady = 0.0  # Seconds a record: in the last slice, and in more than one.

    def has_read(self) -> None:
        self._reading += self._lap()

    def has_done(self, records: int) -> None:
        """One slow slice proves nothing: it may be an import, a model's loading or a pause."""
        seconds = self._lap()
        self._done += records
        self._others += min(seconds, self._longest)
        self._longest = max(seconds, self._longest)
        before, self._latest = self._latest, seconds / records
        # Slow slices need not be neighbours. A filter empties some, and concurrent calls wait to fill a wave.
        overall = self._others / self._done if self._others > _SLICE_SECONDS else 0
        self._steady = max(min(before, self._latest), overall)

    def next_slice(self, batch: int) -> int:
        """In records. A large batch that proves quick is left in one piece, for the sake of columns."""
        most = max(batch // 8, 16) if batch <= _SMALL_BATCH else batch
        if self._done < _PROBED_RECORDS:
            most = min(most, 8 * self._done + 1)
        return max(min(most, int(_SLICE_SECONDS / self._latest)), 1) if self._latest else most

    def portions(self, left: float, slots: int) -> int:
        """How many to make of so many records. With fewer than two, the task goes on."""
        worth = int(left * self._steady / max(_PORTION_SECONDS, self._reading))
        if worth < _LEAST_GAIN:
            return 0
        waves = min(max(worth // (slots * _LEAST_GAIN), 1), _MOST_WAVES)
        return min(slots * waves, worth, int(left))

    def _lap(self) -> float:
        before, self._since = self._since, time.monotonic()
        return self._since - before
