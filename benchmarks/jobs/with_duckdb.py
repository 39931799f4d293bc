"""Word count in DuckDB, the limit for a columnar job: `python with_duckdb.py wordcount-batches INPUT OUTPUT`."""

import os
import sys

import duckdb

if __name__ == "__main__":
    _, path, output = sys.argv[1:]
    database = duckdb.connect(config={"threads": os.environ["BENCH_CORES"], "autoinstall_known_extensions": False})
    lines = database.read_csv(f"{path}/*", columns={"line": "VARCHAR"}, header=False, sep="\t", auto_detect=False)
    words = lines.select("unnest(string_split(line, ' ')) AS word")
    os.mkdir(output)
    words.aggregate("word, count(*)").write_csv(f"{output}/counts.csv", header=False)
