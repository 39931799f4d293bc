"""The benchmarks of file formats: a row for each reader and writer."""

import sys
from pathlib import Path

from benchmarks import format_data as data
from benchmarks import table_rows
from benchmarks.cache import Data
from benchmarks.local_rows import JOBS, WRITE_TEXT
from benchmarks.model import OURS, Engine, Row, kubereduce
from benchmarks.process import measure

TYPES = ("--option", "types=id:int,bytes:int,seconds:float")


def library(script: Path, *arguments: str) -> Engine:
    """`python SCRIPT ARGUMENTS INPUT OUTPUT` in the project's environment, so both sides have the same libraries."""
    return lambda trial: measure(
        [sys.executable, script, *arguments, trial.input, trial.output], trial.scratch, trial.cap
    )


def reader(name: str, title: str, input: Data, peers: dict[str, str], *flags: str) -> Row:
    """Every column is read, and summed up by country. `peers` names a function of jobs/format_peers.py for each."""
    ours = kubereduce("run", JOBS / "format_totals.py", "--input", "{input}", *WRITE_TEXT, *flags)
    theirs = {peer: library(JOBS / "format_peers.py", function) for peer, function in peers.items()}
    return Row(f"read-{name}", f"Read 1 GB, {title}", input, {OURS: ours, **theirs}, [list(peers)])


ROWS = [
    reader("tar", "CSV in tar", data.TAR, {"tarfile and pyarrow": "tar"}, *TYPES),
    reader("tar.gz", "CSV in tar.gz", data.TAR_GZ, {"tarfile and pyarrow": "tar"}, *TYPES),
    reader("zip", "CSV in zip", data.ZIP, {"zipfile and pyarrow": "zip"}, *TYPES),
    reader("orc", "ORC", data.ORC, {"pyarrow": "orc"}),
    reader("arrow", "Arrow IPC", data.ARROW, {"pyarrow": "arrow"}),
    reader("avro", "Avro", data.AVRO, {"Polars": "avro_by_polars", "fastavro": "avro"}),
    reader("parquet.gz", "Parquet in gzip", data.GZIPPED_PARQUET, {"pyarrow": "gzipped_parquet"}),
    reader("parquet-pages", "`.parquet.gz` with gzip pages", data.PARQUET_OF_GZIP_PAGES, {"DuckDB": "parquet"}),
    reader(
        "partitioned",
        "Parquet by day and country",
        data.PARTITIONED,
        {"DuckDB": "partitioned", "pyarrow": "partitioned_by_pyarrow"},
    ),
    reader("delta", "Delta by day", data.DELTA, {"deltalake and pyarrow": "delta"}),
    *table_rows.ROWS,
]
