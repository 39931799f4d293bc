"""The jobs as one would write them with no engine: `python with_pool.py JOB INPUT OUTPUT`.

A `multiprocessing.Pool` maps a file at a time, and the parent merges. Everything must fit in memory.
"""

import csv
import gzip
import json
import multiprocessing
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, repeat
from operator import itemgetter
from pathlib import Path
from typing import Any

import functions

Pairs = Iterable[tuple[Any, Any]]

COUNTRIES: dict[str, str] = {}  # The join's small side, which forked workers inherit.


def records(path: Path, format: str) -> Iterator[Any]:
    if format == "parquet":
        import pyarrow.parquet

        for batch in pyarrow.parquet.ParquetFile(path).iter_batches(8192, columns=functions.ROLLUP_COLUMNS):
            yield from batch.to_pylist()
        return
    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as lines:
        if format == "csv":
            yield from csv.DictReader(lines)
        else:
            yield from map(json.loads if format == "jsonl" else str.rstrip, lines)


def mapped(mapper: Any, path: Path, format: str = "text") -> Pairs:
    return chain.from_iterable(map(mapper, repeat(None), records(path, format)))


def counted(job: functions.Job, path: Path) -> dict[Any, int]:
    counts: dict[Any, int] = defaultdict(int)  # `+=` on a Counter is slower.
    for key, number in mapped(job.mapper, path, job.format):
        counts[key] += number
    return counts


def grouped(job: functions.Job, path: Path) -> dict[Any, list[Any]]:
    groups = defaultdict(list)
    for key, value in mapped(job.mapper, path):
        groups[key].append(value)
    return groups


def in_order(job: functions.Job, path: Path) -> Pairs:
    return sorted(mapped(job.mapper, path), key=itemgetter(0))


def each_file(work: Callable[[Path], Any], folder: Path) -> Iterator[Any]:
    with multiprocessing.get_context("fork").Pool(int(os.environ["BENCH_CORES"])) as pool:
        yield from pool.imap(work, sorted(folder.iterdir()))


def write(pairs: Pairs, path: Path) -> None:
    with path.open("w") as file:
        file.writelines(f"{key}\t{value}\n" for key, value in pairs)


def one_round(folder: Path, job: functions.Job) -> Pairs:
    if job.reducer is None:
        return sorted(chain.from_iterable(each_file(partial(in_order, job), folder)), key=itemgetter(0))
    if job.reducer is functions.total:
        counts: Counter[Any] = Counter()
        for part in each_file(partial(counted, job), folder):
            counts.update(part)
        return counts.items()
    groups = defaultdict(list)
    for part in each_file(partial(grouped, job), folder):
        for key, values in part.items():
            groups[key] += values
    return chain.from_iterable(map(job.reducer, groups, groups.values()))


def join_file(output: Path, path: Path) -> None:
    clicks = mapped(functions.click_pages, path)
    write(((user, f"{page}\t{COUNTRIES[user]}") for user, page in clicks if user in COUNTRIES), output / path.name)


def join(folder: Path, output: Path) -> None:
    for path in (folder / "users").iterdir():
        COUNTRIES.update(mapped(functions.first_field, path))
    list(each_file(partial(join_file, output), folder / "clicks"))


if __name__ == "__main__":
    name, folder, output = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    output.mkdir()
    if name in functions.JOBS:
        write(one_round(folder, functions.JOBS[name]), output / "part.txt")
    else:
        globals()[name](folder, output)
