"""The user's functions, which every engine runs unchanged, and the jobs made of them.

The scripts beside this file run as programs of their own, most in the peers' environment, and import it as a sibling.
"""

from __future__ import annotations

import csv
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

Pairs = Iterator[tuple[Any, Any]]

SESSION_GAP_SECONDS = 1800
PAGERANK_ROUNDS = 10
DAMPING = 0.85
REQUEST_COLUMNS = ["time", "user", "country", "page", "status", "bytes"]
ROLLUP_COLUMNS = ["page", "status", "bytes"]  # All that a peer which reads in columns has to hand to Python.


def words(path: object, line: str) -> Pairs:
    for word in line.split():
        yield word, 1


def words_counted(path: object, line: str) -> Pairs:
    """Updates an object, so it cannot run in columns."""
    seen: Counter[str] = Counter()
    seen.update(line.split())
    yield from seen.items()


def word_pairs(path: object, line: str) -> Pairs:
    for pair in pairwise(line.split()):
        yield pair, 1


def total(key: object, numbers: Iterable[int]) -> Pairs:
    yield key, sum(numbers)


def first_field(path: object, line: str) -> Pairs:
    key, _, rest = line.partition("\t")
    yield key, rest


def record_sizes(path: object, line: str) -> Pairs:
    yield line[:10], len(line)


def click_times(path: object, line: str) -> Pairs:
    user, moment, _ = line.split("\t")
    yield user, int(moment)


def click_pages(path: object, line: str) -> Pairs:
    user, _, page = line.split("\t")
    yield user, page


def count_sessions(user: str, moments: Iterable[int]) -> Pairs:
    sessions, previous = 0, 0
    for moment in sorted(moments):
        if moment - previous > SESSION_GAP_SECONDS:
            sessions += 1
        previous = moment
    yield user, sessions


def click_dicts(path: object, line: str) -> Pairs:
    user, moment, page = line.split("\t")
    yield user, {"time": int(moment), "page": page}


def last_page(user: str, clicks: Iterable[dict[str, Any]]) -> Pairs:
    yield user, max((click["time"], click["page"]) for click in clicks)[1]


def mixed_values(path: object, line: str) -> Pairs:
    user, text, page = line.split("\t")
    moment = int(text)
    yield user, (moment, page, None, moment / 4, (page, moment))[moment % 5]


def printed_length(key: str, values: Iterable[object]) -> Pairs:
    yield key, sum(len(str(value)) for value in values)


def mostly_anonymous(path: object, line: str) -> Pairs:
    """Nine clicks in ten go to one key."""
    user, moment, _ = line.split("\t")
    yield user if user[-1] == "0" else "anonymous", int(moment)


def bytes_served(path: object, request: Any) -> Pairs:
    if int(request["status"]) == 200:
        yield request["page"], int(request["bytes"])


class Request:
    def __init__(self, fields: Any) -> None:
        self.page, self.status, self.size = fields["page"], int(fields["status"]), int(fields["bytes"])

    def succeeded(self) -> bool:
        return self.status == 200


def bytes_served_by_class(path: object, fields: Any) -> Pairs:
    """Makes an object of the program's own class, so it cannot run in columns."""
    request = Request(fields)
    if request.succeeded():
        yield request.page, request.size


def link_list(page: str, targets: Iterable[str]) -> Pairs:
    yield page, list(targets)


def shares(page: str, links_and_rank: tuple[list[str], float]) -> Pairs:
    links, rank = links_and_rank
    share = rank / len(links)
    for target in links:
        yield target, share


def damped(pages: int, received: float) -> float:
    return (1 - DAMPING) / pages + DAMPING * received


class Job(NamedTuple):
    """One round. With `total` as its reducer it may be combined on the map side; without a reducer it is a sort."""

    mapper: Callable[[Any, Any], Pairs]
    reducer: Callable[[Any, Any], Pairs] | None
    format: str = "text"
    partitions: int | None = None


JOBS = {
    "wordcount": Job(words, total),
    "wordcount-counter": Job(words_counted, total),
    "sessions": Job(click_times, count_sessions),
    "sort": Job(first_field, None),
    "rollup-csv": Job(bytes_served, total, "csv"),
    "rollup-jsonl": Job(bytes_served, total, "jsonl"),
    "rollup-parquet": Job(bytes_served, total, "parquet"),
    "rollup-class": Job(bytes_served_by_class, total, "csv"),
    "tuple-keys": Job(word_pairs, total),
    "dict-values": Job(click_dicts, last_page),
    "mixed-values": Job(mixed_values, printed_length),
    "hot-key": Job(mostly_anonymous, count_sessions),
    "distinct-keys": Job(record_sizes, total),
    "large-records": Job(first_field, printed_length),
    "many-partitions": Job(click_times, count_sessions, partitions=2000),
}


def csv_rows(lines: Iterable[str]) -> Iterator[dict[str, str]]:
    """For the engines that read CSV as lines."""
    header = ",".join(REQUEST_COLUMNS)
    return csv.DictReader((line for line in lines if not line.startswith(header)), REQUEST_COLUMNS)


def as_line(pair: tuple[object, object]) -> str:
    return f"{pair[0]}\t{pair[1]}"


def median_seconds(action: Callable[[], object], repeats: int = 20) -> float:
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)
