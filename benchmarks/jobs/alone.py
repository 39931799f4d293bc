"""The limit for a job in Python: `python alone.py JOB INPUT` prints the CPU seconds of the user's functions, a core.

Reading, parsing, grouping, adding up and writing are the engine's work, so none of them is timed.
"""

import gc
import gzip
import json
import os
import sys
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import functions


def seconds_to_call(function: Any, keys: Iterable[Any], values: Iterable[Any]) -> float:
    started = time.process_time()
    deque(chain.from_iterable(map(function, keys, values)), maxlen=0)
    return time.process_time() - started


def files(folder: Path, format: str) -> Iterator[list[Any]]:
    for path in sorted(folder.iterdir()):
        if format == "parquet":
            import pyarrow.parquet

            yield pyarrow.parquet.read_table(path).to_pylist()
            continue
        lines = (gzip.decompress(path.read_bytes()).decode() if path.suffix == ".gz" else path.read_text()).splitlines()
        if format == "jsonl":
            yield json.loads(f"[{','.join(lines)}]")
        else:
            yield list(functions.csv_rows(lines)) if format == "csv" else lines


def mapping(folder: Path, mapper: Any, format: str = "text") -> float:
    return sum(seconds_to_call(mapper, repeat(None), records) for records in files(folder, format))


def grouped(folder: Path, mapper: Any) -> dict[Any, list[Any]]:
    groups = defaultdict(list)
    for records in files(folder, "text"):
        for key, value in chain.from_iterable(map(mapper, repeat(None), records)):
            groups[key].append(value)
    return groups


def one_round(folder: Path, name: str) -> float:
    mapper, reducer, format, _ = functions.JOBS[name]
    seconds = mapping(folder, mapper, format)
    if reducer not in (None, functions.total):
        groups = grouped(folder, mapper)
        seconds += seconds_to_call(reducer, groups, groups.values())
    return seconds


def join(folder: Path) -> float:
    return mapping(folder / "clicks", functions.click_pages) + mapping(folder / "users", functions.first_field)


def pagerank(folder: Path) -> float:
    links = grouped(folder, functions.first_field)
    a_round = seconds_to_call(functions.shares, links, zip(links.values(), repeat(1 / len(links))))
    return mapping(folder, functions.first_field) + functions.PAGERANK_ROUNDS * a_round


if __name__ == "__main__":
    gc.disable()
    name, folder = sys.argv[1], Path(sys.argv[2])
    seconds = one_round(folder, name) if name in functions.JOBS else globals()[name](folder)
    print(seconds / int(os.environ["BENCH_CORES"]))
