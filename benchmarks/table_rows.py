"""The benchmarks of writing partitioned tables, and of adding a night to one."""

import shutil
import sys
from collections.abc import Sequence
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import duckdb
import pyarrow.parquet as pq

import kubereduce as kr
from benchmarks import format_data as data
from benchmarks.cache import Data
from benchmarks.local_rows import JOBS
from benchmarks.model import OURS, Engine, Row, Trial, kubereduce
from benchmarks.outputs import Summary
from benchmarks.process import Measurement, measure

NIGHTS = 1000
PARQUET = data.table(
    "parquet", lambda rows, path: pq.write_table(rows.to_arrow(), path, row_group_size=data.MEMBER_ROWS)
)

_READERS = {"parquet": "read_parquet", "csv": "read_csv", "jsonl": "read_json"}


def _fill_nights(folder: Path, scale: float) -> None:
    row = data.events(0.001, 0).row(0, named=True)
    rows = [(None, row | {"day": str(date(2020, 1, 1) + timedelta(night))}) for night in range(NIGHTS)]
    kr.run(lambda job: job.pairs(rows).write(format="parquet", partition_by="day"), output=folder / "table", workers=0)


_EARLIER_NIGHTS = Data("events-nights", _fill_nights)


def _summary(format: str, folder: Path) -> Summary:
    """The same for the same rows in the same partitions."""
    hashes = "hash(id, day::text, country, bytes, seconds::double, path, title) % 4294967296"
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        source = f"{_READERS[format]}(?, hive_partitioning = true)"
        [(rows, checksum)] = database.execute(
            f"SELECT count(*), sum({hashes}) FROM {source}", [f"{folder}/*/*"]
        ).fetchall()
    return {"rows": rows, "checksum": checksum}


def _peer(*arguments: str) -> Engine:
    command = [sys.executable, JOBS / "table_peers.py", *arguments]
    return lambda trial: measure([*command, trial.input, trial.output], trial.scratch, trial.cap)


def _after_many_nights(engine: Engine) -> Engine:
    def run(trial: Trial) -> Measurement:
        shutil.copytree(_EARLIER_NIGHTS.at(trial.scale) / "table", trial.output)
        return engine(trial)

    return run


def _row(name: str, title: str, format: str, peers: Sequence[str], day: str = "") -> Row:
    flags = ("--output-format", format, *(("--append", "--param", f"day={day}") if day else ()))
    engines = {OURS: kubereduce("run", JOBS / "table_write.py", "--input", "{input}", "--output", "{output}", *flags)}
    engines |= {peer: _peer(peer.lower(), format, day) for peer in peers}
    if day:
        engines = {who: _after_many_nights(engine) for who, engine in engines.items()}
    return Row(name, title, PARQUET, engines, [peers], partial(_summary, format))


ROWS = [
    _row("write-partitioned", "Write 1 GB, Parquet by day", "parquet", ["DuckDB", "pyarrow"]),
    _row("write-partitioned-csv", "Write 1 GB, CSV by day", "csv", ["DuckDB"]),
    _row("write-partitioned-jsonl", "Write 1 GB, JSON Lines by day", "jsonl", ["DuckDB"]),
    _row(
        "append", f"Add one day of 1 GB to a table of {NIGHTS:,} nights", "parquet", ["DuckDB", "pyarrow"], "2025-01-15"
    ),
]
