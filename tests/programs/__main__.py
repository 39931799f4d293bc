"""Runs random mappers, reducers and fold operations in columns and in plain Python. Exits with 1 if any differs."""

import argparse
import multiprocessing
import os
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from kubereduce.launch.host.environment import ONE_THREAD

_MOST_DIFFERENCES = 20  # Then it stops.


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.programs", description=__doc__)
    parser.add_argument("--count", type=int, default=100_000, help="how many (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="of the first (default: %(default)s)")
    parser.add_argument("--processes", type=int, default=1, help="0 is one a core (default: %(default)s)")
    arguments = parser.parse_args()
    os.environ.update(ONE_THREAD)  # Polars reads it when it is imported.
    from tests.programs.judging import verdict_of
    from tests.programs.shrinking import story

    seeds = range(arguments.seed, arguments.seed + arguments.count)
    totals = Counter()
    with ProcessPoolExecutor(arguments.processes or None, multiprocessing.get_context("spawn")) as pool:
        for seed, (difference, mode) in zip(seeds, pool.map(verdict_of, seeds, chunksize=50), strict=True):
            totals.update(programs=1, translated=int(mode.in_columns > 0), differing=int(bool(difference)))
            totals.update(records=mode.in_columns + mode.interpreted, in_columns=mode.in_columns)
            if difference:
                print(story(seed), flush=True)
            if totals["differing"] == _MOST_DIFFERENCES:
                pool.shutdown(cancel_futures=True)
                break
    print("{translated:,} of {programs:,} programs ran in columns".format_map(totals))
    print("{in_columns:,} of {records:,} records did".format_map(totals))
    print("{differing:,} programs differed from Python".format_map(totals))
    return int(totals["differing"] > 0)


if __name__ == "__main__":
    sys.exit(main())
