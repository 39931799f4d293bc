"""Count each word. Words are what `str.split()` finds."""

from collections import Counter
from collections.abc import Iterable, Iterator
from operator import add

import kubereduce as kr

MAX_WORDS_HELD = 200_000


def count_words(lines: Iterable[tuple[str, str]]) -> Iterator[tuple[str, int]]:
    """Count inside the task, which is cheaper than yielding a pair for every word."""
    counts: Counter[str] = Counter()
    for _path, line in lines:
        counts.update(line.split())
        if len(counts) > MAX_WORDS_HELD:
            yield from counts.items()
            counts.clear()
    yield from counts.items()


def main(job: kr.Job) -> None:
    job.read(format="text").map_partitions(count_words).reduce_by_key(add).write()
