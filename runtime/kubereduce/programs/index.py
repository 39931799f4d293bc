"""An inverted index: for each word, the sorted list of the files that hold it."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter

import kubereduce as kr

MAX_WORDS_HELD = 200_000


def words_by_file(pairs: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Drop most repeats here, where it is cheap. The reducer drops the rest."""
    for path, lines in groupby(pairs, key=itemgetter(0)):
        words: set[str] = set()
        for _path, line in lines:
            words.update(line.split())
            if len(words) > MAX_WORDS_HELD:
                yield from ((word, path) for word in words)
                words.clear()
        yield from ((word, path) for word in words)


def list_files(word: str, paths: Iterable[str]) -> Iterator[tuple[str, list[str]]]:
    yield word, sorted(set(paths))


def main(job: kr.Job) -> None:
    job.read(format="text").map_partitions(words_by_file).map_reduce(None, list_files).write()
