"""The same answers in DuckDB's SQL, with no Python for each record: `python with_duckdb.py JOB INPUT OUTPUT`."""

import os
import sys
from typing import Any

import duckdb


def wordcount(database: Any, path: str) -> Any:
    lines = database.read_csv(f"{path}/*", columns={"line": "VARCHAR"}, header=False, sep="\t", auto_detect=False)
    return lines.select("unnest(string_split(line, ' ')) AS word").aggregate("word, count(*)")


def rollup(database: Any, path: str) -> Any:
    extension = os.listdir(path)[0].partition(".")[2]  # DuckDB chooses its reader by it.
    return database.sql(f"SELECT page, sum(bytes) FROM '{path}/*.{extension}' WHERE status = 200 GROUP BY page")


if __name__ == "__main__":
    name, path, output = sys.argv[1:]
    database = duckdb.connect(config={"threads": os.environ["BENCH_CORES"], "autoinstall_known_extensions": False})
    os.mkdir(output)
    globals()[name.partition("-")[0]](database, path).write_csv(f"{output}/part.csv", header=False)
