"""The work of table_write.py by other libraries: `python table_peers.py FUNCTION FORMAT DAY INPUT OUTPUT`.

DAY is the one day to add to the table, or empty for all of them. Parquet is compressed as kubereduce's is.
"""

import os
import sys

CORES = int(os.environ["BENCH_CORES"])


def duckdb(format, day, folder, output):
    import duckdb

    options = {"parquet": "parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1", "csv": "csv", "jsonl": "json"}[format]
    database = duckdb.connect(config={"threads": CORES, "autoinstall_known_extensions": False})
    rows = f"SELECT * FROM '{folder}/*.parquet'" + (f" WHERE day = '{day}'" if day else "")
    database.execute(f"COPY ({rows}) TO '{output}' (FORMAT {options}, PARTITION_BY (day), APPEND)")


def pyarrow(format, day, folder, output):
    from pyarrow import dataset

    dataset.write_dataset(
        dataset.dataset(folder).scanner(filter=dataset.field("day") == day if day else None),
        output,
        format=format,
        partitioning=["day"],
        partitioning_flavor="hive",
        file_options=dataset.ParquetFileFormat().make_write_options(compression="zstd"),
        existing_data_behavior="overwrite_or_ignore",
    )


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
