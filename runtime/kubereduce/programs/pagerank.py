"""PageRank of a graph given as lines of `source target`. A repeated edge counts once, and `#` starts a comment line.

The edges are read once and stay cached on the workers, as arrays. Each iteration broadcasts the ranks and adds up what
every page receives. So the edges may be any number, while the pages' names must fit in one process's memory.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import count, islice
from operator import add, ior

import numpy as np
from numpy.typing import NDArray

import kubereduce as kr

TOLERANCE = 1e-10  # Of the total change in rank over one iteration.
PAGES_PER_BLOCK = 50_000

Ranks = NDArray[np.float64]
Links = Iterable[tuple[str, list[str]]]
Block = tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.intp]]  # Sources, their degrees, and their targets.


def parse_edge(_path: str, line: str) -> Iterator[tuple[str, str]]:
    fields = line.split()
    if fields and not fields[0].startswith("#"):
        if len(fields) != 2:
            raise kr.InputError(f"an edge is two names with spaces or tabs between them, not {line[:80]!r}")
        yield fields[0], fields[1]


def list_targets(source: str, targets: Iterable[str]) -> Links:
    yield source, list(dict.fromkeys(targets))


def page_names(links: Links) -> Iterator[tuple[None, set[str]]]:
    names: set[str] = set()
    for source, targets in links:
        names.add(source)
        names.update(targets)
    yield None, names


def to_blocks(numbers: kr.Broadcast[dict[str, int]], links: Links) -> Iterator[tuple[None, Block]]:
    number, links = numbers.value, iter(links)
    while chunk := list(islice(links, PAGES_PER_BLOCK)):
        sources = np.array([number[source] for source, _ in chunk])
        degrees = np.array([len(targets) for _, targets in chunk])
        yield None, (sources, degrees, np.array([number[target] for _, targets in chunk for target in targets]))


def spread(ranks: kr.Broadcast[Ranks], blocks: Iterable[tuple[None, Block]]) -> Iterator[tuple[None, Ranks]]:
    received = np.zeros(len(ranks.value))
    for _, (sources, degrees, targets) in blocks:
        np.add.at(received, targets, np.repeat(ranks.value[sources] / degrees, degrees))
    yield None, received


def main(job: kr.Job, iterations: int | None = None, damping: float = 0.85) -> None:
    if not 0 <= damping < 1 or (iterations or 0) < 0:
        raise kr.UsageError("damping must be at least 0 and below 1, and iterations cannot be negative")
    links = job.read(format="text").map_reduce(parse_edge, list_targets).cache()
    pages = sorted(links.map_partitions(page_names).fold(set(), ior))
    numbers = job.broadcast({page: number for number, page in enumerate(pages)})
    blocks = links.map_partitions(partial(to_blocks, numbers)).cache()
    del links, numbers  # Frees them on the workers.

    even = np.ones(len(pages)) / len(pages)
    ranks = even
    for _ in count() if iterations is None else range(iterations):
        received = blocks.map_partitions(partial(spread, job.broadcast(ranks))).fold(0.0 * even, add)
        dangling = 1 - received.sum()  # The rank of the pages that link to nothing.
        previous, ranks = ranks, damping * (received + dangling * even) + (1 - damping) * even
        if iterations is None and np.abs(ranks - previous).sum() < TOLERANCE:
            break
    job.pairs(zip(pages, ranks.tolist(), strict=True)).write()
