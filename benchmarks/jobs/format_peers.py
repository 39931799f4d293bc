"""The totals of format_totals.py by other libraries: `python format_peers.py FUNCTION INPUT OUTPUT`.

Each function takes a file, or a table's folder, and gives rows of subtotals. Files are shared among the cores, by
threads where the library lets go of the interpreter and otherwise by processes.
"""

import os
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

CORES = int(os.environ["BENCH_CORES"])
NUMBERS, TEXTS = ("id", "bytes", "seconds"), ("day", "path", "title")


def subtotals(table):
    import pyarrow as pa
    import pyarrow.compute as pc

    columns = {name: table[name] for name in ("country", *NUMBERS)} | {
        name: pc.binary_length(table[name]) for name in TEXTS
    }
    sums = [([], "count_all"), *((name, "sum") for name in (*NUMBERS, *TEXTS))]
    return [list(row.values()) for row in pa.table(columns).group_by("country").aggregate(sums).to_pylist()]


def of_csv(members):
    import pyarrow as pa
    from pyarrow import csv

    options = csv.ConvertOptions(column_types={"day": pa.string()})
    return [row for member in members for row in subtotals(csv.read_csv(member, convert_options=options))]


def tar(path):
    import tarfile

    with tarfile.open(path) as archive:
        return of_csv(map(archive.extractfile, archive))


def zip_(path):
    import zipfile

    with zipfile.ZipFile(path) as archive:
        return of_csv(map(archive.open, archive.namelist()))


def orc(path):
    from pyarrow import orc

    return subtotals(orc.read_table(path))


def arrow(path):
    import pyarrow as pa

    return subtotals(pa.ipc.open_file(path).read_all())


def gzipped_parquet(path):
    import pyarrow as pa
    import pyarrow.parquet as pq

    return subtotals(pq.read_table(pa.BufferReader(pa.input_stream(path, "gzip").read())))


def parquet(path, threads=1):
    import duckdb

    sums = ", ".join([*(f"sum({name})" for name in NUMBERS), *(f"sum(strlen({name}::text))" for name in TEXTS)])
    database = duckdb.connect(config={"threads": threads, "autoinstall_known_extensions": False})
    return database.execute(f"SELECT country, count(*), {sums} FROM read_parquet(?) GROUP BY 1", [path]).fetchall()


def partitioned(folder):
    return parquet(f"{folder}/**/*.parquet", CORES)


def partitioned_by_pyarrow(folder):
    from pyarrow import dataset

    return subtotals(dataset.dataset(folder, partitioning="hive").to_table())


def delta(folder):
    from deltalake import DeltaTable

    return subtotals(DeltaTable(folder).to_pyarrow_dataset().to_table())


def avro_by_polars(path):
    import polars as pl

    lengths = pl.col(TEXTS).str.len_bytes().cast(pl.Int64)
    return pl.read_avro(path).group_by("country").agg(pl.len(), pl.col(NUMBERS).sum(), lengths.sum()).rows()


def avro(path):
    import fastavro

    totals = defaultdict(lambda: [0] * 7)
    with open(path, "rb") as file:
        for row in fastavro.reader(file):
            sums = totals[row["country"]]
            sums[0] += 1
            sums[1] += row["id"]
            sums[2] += row["bytes"]
            sums[3] += row["seconds"]
            sums[4] += len(row["day"])
            sums[5] += len(row["path"])
            sums[6] += len(row["title"])
    return [[country, *sums] for country, sums in totals.items()]


def write_totals(rows, output):
    totals = defaultdict(list)
    for country, *sums in rows:
        totals[country].append(sums)
    lines = ([country, *(str(int(sum(each))) for each in zip(*sums, strict=True))] for country, sums in totals.items())
    os.mkdir(output)
    Path(output, "totals.txt").write_text("".join("\t".join(line) + "\n" for line in lines))


if __name__ == "__main__":
    name, folder, output = sys.argv[1:]
    function = zip_ if name == "zip" else globals()[name]
    with (ProcessPoolExecutor if function is avro else ThreadPoolExecutor)(CORES) as pool:
        takes_folder = function in (partitioned, partitioned_by_pyarrow, delta)
        parts = [function(folder)] if takes_folder else pool.map(function, sorted(map(str, Path(folder).iterdir())))
        write_totals([row for part in parts for row in part], output)
