"""One seeded table of events, in each format. At scale 1 it is 1 GB as CSV, whatever a format makes of that."""

import gzip
import io
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq
from pyarrow import feather, orc

from benchmarks.cache import Data
from benchmarks.data import COUNTRIES, FILES
from benchmarks.process import CORES

ROWS = 7_000_000  # of 143 bytes
DAYS = 30
MEMBER_ROWS = 50_000
_AVRO_BLOCK_ROWS = 500  # About 64 KB, as Avro's own library makes them.
_WORDS = 5000


def events(scale: float, part: int) -> pl.DataFrame:
    """One of the table's `FILES` parts."""
    count = round(ROWS * scale / FILES)
    random = np.random.default_rng([ROWS, part])
    letters = np.random.default_rng(0).integers(ord("a"), ord("z") + 1, (_WORDS, 8), np.uint8)
    words = pl.Series(letters.view("S8").ravel()).cast(pl.String)

    def phrase(length: int, gap: str) -> pl.Expr:
        chosen = (words.gather((random.random(count) ** 3 * _WORDS).astype(int)) for _ in range(length))
        return pl.concat_str([pl.lit(each) for each in chosen], separator=gap)

    return pl.select(
        id=pl.int_range(part * count, (part + 1) * count),
        day=pl.Series([f"2025-01-{day + 1:02}" for day in range(DAYS)]).gather(np.arange(count) * DAYS // count),
        country=COUNTRIES.gather(random.integers(len(COUNTRIES), size=count)),
        bytes=pl.Series(random.integers(1_000_000, size=count)),
        seconds=pl.Series(random.integers(40_000, size=count) / 4),  # Quarters add up exactly, in any order.
        path=phrase(3, "/"),
        title=phrase(9, " "),
    )


def table(extension: str, write: Callable[[pl.DataFrame, Path], object], name: str | None = None) -> Data:
    def fill(folder: Path, scale: float) -> None:
        with ThreadPoolExecutor(CORES) as pool:
            list(pool.map(lambda part: write(events(scale, part), folder / f"part-{part}.{extension}"), range(FILES)))

    return Data(f"events-{name or extension}", fill)


def _members(frame: pl.DataFrame) -> Iterator[tuple[str, bytes]]:
    for number, rows in enumerate(frame.iter_slices(MEMBER_ROWS)):
        yield f"events/{number}.csv", rows.write_csv().encode()


def _write_tar(frame: pl.DataFrame, path: Path) -> None:
    with tarfile.open(path, "w:gz", compresslevel=1) if path.suffix == ".gz" else tarfile.open(path, "w") as archive:
        for name, content in _members(frame):
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def _write_zip(frame: pl.DataFrame, path: Path) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in _members(frame):
            archive.writestr(name, content)


def _write_avro(frame: pl.DataFrame, path: Path) -> None:
    """Polars writes a block for each chunk."""
    blocks = pl.concat(frame.rechunk().iter_slices(_AVRO_BLOCK_ROWS), rechunk=False)
    blocks.write_avro(path, compression="snappy", name="Event")


def _write_gzipped_parquet(frame: pl.DataFrame, path: Path) -> None:
    with gzip.open(path, "wb", compresslevel=1) as target:
        pq.write_table(frame.to_arrow(), target, compression="none", row_group_size=MEMBER_ROWS)


def _write_parquet(frame: pl.DataFrame, path: Path) -> None:
    pq.write_table(frame.to_arrow(), path, compression="gzip", compression_level=1, row_group_size=MEMBER_ROWS)


def _fill_partitioned(folder: Path, scale: float) -> None:
    for part in range(FILES):
        pq.write_to_dataset(
            events(scale, part).to_arrow(), folder, ["day", "country"], basename_template=f"{part}-{{i}}.parquet"
        )


def _fill_delta(folder: Path, scale: float) -> None:
    """A commit for each part, and then a delete that leaves stale files behind."""
    from deltalake import DeltaTable, write_deltalake

    for part in range(FILES):
        write_deltalake(folder, events(scale, part).to_arrow(), partition_by=["day"], mode="append")
    DeltaTable(folder).delete("day = '2025-01-01' and bytes < 1000")


PARTITIONED = Data("events-partitioned", _fill_partitioned)
DELTA = Data("events-delta", _fill_delta)
TAR = table("tar", _write_tar)
TAR_GZ = table("tar.gz", _write_tar)
ZIP = table("zip", _write_zip)
ORC = table("orc", lambda frame, path: orc.write_table(frame.to_arrow(), path, compression="snappy"))
ARROW = table("arrow", lambda frame, path: feather.write_feather(frame.to_arrow(), path, compression="lz4"))
AVRO = table("avro", _write_avro)
GZIPPED_PARQUET = table("parquet.gz", _write_gzipped_parquet, "gzipped-parquet")
PARQUET_OF_GZIP_PAGES = table("parquet.gz", _write_parquet)
