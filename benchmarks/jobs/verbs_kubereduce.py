"""Each verb in one session of kubereduce."""

# ruff: noqa: E402 - the imports are timed.
import time

BEGAN = time.perf_counter()

import io
from collections.abc import Callable
from contextlib import redirect_stdout
from operator import add
from typing import Any

import verbs_timing as timing
from verbs_timing import FRACTION, mark

import kubereduce as kr


def total(pairs: kr.Dataset[str, int]) -> int:
    return pairs.map(lambda key, value: [(None, mark(key, value))]).fold(0, add)


def verbs(job: kr.Job, folder: str) -> dict[str, Callable[[], Any]]:
    pairs = job.read(folder).map(lambda path, row: [(row["key"], row["value"])]).cache()
    others = pairs.filter(lambda key, value: value % 20 == 0).cache()
    frame = others.to_pandas()

    def show() -> None:
        with redirect_stdout(io.StringIO()):
            pairs.show()

    return {
        "filter": lambda: total(pairs.filter(lambda key, value: value % 3 == 0)),
        "map_values": lambda: total(pairs.map_values(lambda value: value * 2 + 1)),
        "key_by": lambda: total(pairs.key_by(lambda value: f"k{value}")),
        "distinct": lambda: total(pairs.distinct()),
        "count_by_key": lambda: total(pairs.count_by_key()),
        "group_by_key": lambda: total(pairs.group_by_key().map_values(lambda values: len(values) + max(values))),
        "top": lambda: [value for _, value in pairs.top(10)],
        "sample": lambda: total(pairs.sample(FRACTION)),
        "semi join": lambda: total(pairs.join(others, how="semi")),
        "anti join": lambda: total(pairs.join(others, how="anti")),
        "repartition": lambda: total(pairs.repartition(8)),
        "show": show,
        "to_polars": lambda: pairs.to_polars()["value"].sum(),
        "to_pandas": lambda: int(pairs.to_pandas()["value"].sum()),
        "from a frame": lambda: total(job.pairs(frame)),
    }


def main() -> None:
    with kr.session() as job:
        numbers = job.pairs(enumerate(range(100)))
        timing.time_opening("kubereduce", BEGAN, lambda n: numbers.filter(lambda key, value: value > n).count())
        for size, folder in timing.inputs().items():
            timing.time_all("kubereduce", size, verbs(job, folder))
    timing.finish()


if __name__ == "__main__":
    main()
