"""The jobs in Dask bag, on its default pool of processes: `python with_dask.py JOB INPUT OUTPUT`."""

import json
import os
import sys
from functools import partial
from operator import add, itemgetter
from typing import Any

import dask
import dask.bag
import functions

key_of, value_of = itemgetter(0), itemgetter(1)


def read(path: str, mapper: Any, format: str = "text") -> Any:
    if format == "parquet":
        from dask.dataframe import read_parquet  # Only the jobs that need pandas pay for its import.

        records = read_parquet(path, columns=functions.ROLLUP_COLUMNS).to_bag(format="dict")
    else:
        lines = dask.bag.read_text(f"{path}/*")
        if format == "csv":
            records = lines.map_partitions(functions.csv_rows)
        elif format == "jsonl":
            records = lines.map(json.loads)
        else:
            # Dask keeps a line's ending, which only a mapper that splits on white space can ignore.
            splits_words = mapper in (functions.words, functions.words_counted, functions.word_pairs)
            records = lines if splits_words else lines.map(str.rstrip)
    return records.map(partial(mapper, None)).flatten()


def write(pairs: Any, output: str) -> None:
    pairs.map(functions.as_line).to_textfiles(f"{output}/*.txt", last_endline=True)


def one_round(path: str, output: str, name: str) -> None:
    mapper, reducer, format, partitions = functions.JOBS[name]
    pairs = read(path, mapper, format)
    if reducer is None:
        # A bag cannot sort; Dask's way is to make it a data frame.
        table = pairs.to_dataframe(meta={"key": str, "value": str})
        table.sort_values("key").to_csv(f"{output}/*.csv", header=False, index=False)
    elif reducer is functions.total:
        write(pairs.foldby(key_of, lambda total, pair: total + pair[1], 0, add, 0), output)
    else:
        groups = pairs.groupby(key_of, npartitions=partitions)
        write(groups.starmap(lambda key, group: reducer(key, map(value_of, group))).flatten(), output)


def join(path: str, output: str) -> None:
    clicks = read(f"{path}/clicks", functions.click_pages)
    users = read(f"{path}/users", functions.first_field).repartition(npartitions=1)
    # Every partition of the clicks indexes all the users, so there are no more of them than cores.
    joined = clicks.repartition(npartitions=dask.config.get("num_workers")).join(users, key_of)
    write(joined.starmap(lambda user, click: (click[0], (click[1], user[1]))), output)


if __name__ == "__main__":
    name, path, output = sys.argv[1:]
    # Dask hands a process six tasks at a time by default, which would split eight files six to two.
    dask.config.set(scheduler="processes", num_workers=int(os.environ["BENCH_CORES"]), chunksize=1)
    if name in functions.JOBS:
        one_round(path, output, name)
    else:
        globals()[name](path, output)
