"""Seeded input for the benchmarks. Sizes are those at scale 1; a larger scale adds files of the same size."""

import functools
import gzip
import itertools
import string
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchmarks.cache import Data

FILES = 8  # So that every engine reads in parallel with its default settings, compressed input included.
DAYS = 365 + 3  # A year, and the days that are added to it one by one.
LEXICON = 3_000_000
LATIN = "eeeeeeeeeeeetttttttttaaaaaaaaoooooooiiiiiiinnnnnnnsssssshhhhhhrrrrrrddddllllcccuuummwwffggyyppbvkjxqz"
OTHER_SCRIPTS = "".join(chr(first + n) for first in (0xE0, 0x3B1, 0x430, 0x4E00) for n in range(23))
ALPHANUMERIC = string.digits + string.ascii_letters
COUNTRIES = pl.Series(["us", "in", "de", "br", "jp", "gb", "fr", "ng", "id", "mx", "ca", "kr"])

Random = np.random.Generator


def _files(folder: Path, scale: float, total: int, extension: str = "txt") -> Iterator[tuple[Path, range, Random]]:
    """Each file's path, its share of `total * scale` items, and a generator seeded for it alone."""
    count, items = max(FILES, round(FILES * scale)), round(total * scale)
    for index in range(count):
        share = range(items * index // count, items * (index + 1) // count)
        yield folder / f"part-{index:03}.{extension}", share, np.random.default_rng([total, index])


def _write(path: Path, **columns: pl.Series | NDArray[np.int64]) -> None:
    pl.DataFrame(columns).write_csv(path, separator="\t", include_header=False, quote_style="never")


def _strings(random: Random, count: int, length: int, alphabet: str = ALPHANUMERIC) -> pl.Series:
    letters = np.frombuffer(alphabet.encode(), np.uint8)[
        random.integers(len(alphabet), size=(count, length), dtype="B")
    ]
    return pl.Series(letters.view(f"S{length}").ravel()).cast(pl.String)


def _named(prefix: str, numbers: NDArray[np.int64]) -> pl.Series:
    return prefix + pl.Series(numbers).cast(pl.String)


def _skewed(random: Random, count: int, choices: int, power: int = 2) -> NDArray[np.int64]:
    """Numbers below `choices`, of which the low ones are popular."""
    return (random.random(count) ** power * choices).astype(np.int64)


@functools.cache
def _lexicon(alphabet: str) -> tuple[pl.Series, NDArray[np.float64]]:
    """Words by rank, and their cumulative frequency.

    As in natural language, common words are short, and frequency falls as 1/rank over a core vocabulary and faster
    beyond it, so that new words keep appearing as the text grows.
    """
    random, ranks, core = np.random.default_rng(0), np.arange(1, LEXICON + 1), 8000
    lengths = np.clip(2.2 + 0.55 * np.log(ranks) + random.normal(0, 1.2, LEXICON), 1, 16).astype(np.int64)
    stand_ins = "".join(map(chr, range(1, len(alphabet) + 1)))  # One byte each, unlike the letters.
    words = pl.select(pl.lit(_strings(random, LEXICON, 16, stand_ins)).str.head(pl.Series(lengths))).to_series()
    weights = np.where(ranks <= core, 1 / ranks, (ranks / core) ** -1.77 / core)
    return words.str.replace_many(list(stand_ins), list(alphabet)), np.cumsum(weights) / weights.sum()


def _prose(random: Random, size: int, alphabet: str = LATIN) -> bytes:
    """Whole lines of 4 to 20 words, just under `size` bytes in all."""
    words, cumulative = _lexicon(alphabet)
    count = size // 5 + 20
    line = np.repeat(np.arange(count // 4), random.integers(4, 21, count // 4 + 1)[:-1])[:count]
    drawn = pl.DataFrame({"line": line, "word": words.gather(np.searchsorted(cumulative, random.random(count)))})
    lines = drawn.set_sorted("line").group_by("line", maintain_order=True).agg("word")["word"].list.join(" ")
    text: bytes = lines.str.join("\n").item().encode()
    return text[: text.rfind(b"\n", 0, size) + 1]


def _text(folder: Path, scale: float, alphabet: str = LATIN) -> None:
    for path, share, random in _files(folder, scale, 200_000_000):
        path.write_bytes(_prose(random, len(share), alphabet))


def _one_kilobyte(folder: Path, scale: float) -> None:
    (folder / "part-000.txt").write_bytes(_prose(np.random.default_rng(1), 1000))


def _small_files(folder: Path, scale: float) -> None:
    """The same bytes twice: under many/ as 20,000 files, and under one/."""
    count = round(20_000 * scale)
    text = _prose(np.random.default_rng(2), count * 1000)
    for name in ("one", "many"):
        (folder / name).mkdir()
    (folder / "one" / "all.txt").write_bytes(text)
    cuts = [text.rfind(b"\n", 0, index * 1000) + 1 for index in range(count + 1)]
    for index, (start, end) in enumerate(itertools.pairwise(cuts)):
        (folder / "many" / f"{index:06}.txt").write_bytes(text[start:end])


def _clicks(folder: Path, scale: float) -> None:
    """User, time and page, over about a day. Every user clicks, and some far more than others."""
    users = round(1_000_000 * scale)
    for path, share, random in _files(folder, scale, 5_000_000):
        positions = np.arange(share.start, share.stop)
        user = np.where(positions % 5, _skewed(random, len(share), users), positions // 5)
        _write(
            path,
            user=_named("u", random.permutation(user) * 7_919 % users),
            time=1_700_000_000 + positions * 86_400 // (5 * users) + random.integers(600, size=len(share)),
            page=_named("/item/", _skewed(random, len(share), 50_000, power=4)),
        )


def _clicks_and_users(folder: Path, scale: float) -> None:
    for name in ("clicks", "users"):
        (folder / name).mkdir()
    _clicks(folder / "clicks", scale)
    for path, share, random in _files(folder / "users", scale, 1_000_000):
        country = COUNTRIES.gather(_skewed(random, len(share), len(COUNTRIES)))
        _write(path, user=_named("u", np.arange(share.start, share.stop)), country=country)


def _records(folder: Path, scale: float) -> None:
    """Lines of 100 bytes with a random 10-byte key."""
    for path, share, random in _files(folder, scale, 4_000_000):
        _write(path, key=_strings(random, len(share), 10), rest=_strings(random, len(share), 88, "0123456789abcdef"))


def _large_records(folder: Path, scale: float) -> None:
    for path, share, random in _files(folder, max(scale, FILES / 200), 200):
        key = _named("k", random.integers(50, size=len(share)))
        _write(path, key=key, rest=_strings(random, len(share), 1_000_000))


def _edges(folder: Path, scale: float) -> None:
    """Ten links a page on average, most to popular pages. A ring gives every page a link in and a link out."""
    random, pages = np.random.default_rng(3), round(200_000 * scale)
    ring = np.arange(pages)
    source = np.concatenate([ring, _skewed(random, 9 * pages, pages)])
    target = np.concatenate([(ring + 1) % pages, random.permutation(pages)[_skewed(random, 9 * pages, pages, power=3)]])
    edges = pl.DataFrame({"source": source, "target": target}).unique().sort("source", "target")
    for path, share, _ in _files(folder, scale, 2_000_000):
        _write(path, **edges[share.start : share.stop].to_dict())


def _log(random: Random, share: range) -> pl.DataFrame:
    count = len(share)
    return pl.DataFrame(
        {
            "time": 1_700_000_000 + np.arange(share.start, share.stop) // 25,
            "user": _named("u", _skewed(random, count, 400_000)),
            "country": COUNTRIES.gather(_skewed(random, count, len(COUNTRIES))),
            "page": _named("/item/", _skewed(random, count, 50_000, power=4)),
            "status": random.choice([200, 304, 404, 500], count, p=[0.9, 0.06, 0.03, 0.01]),
            "bytes": random.lognormal(9, 1, count).astype(np.int64),
        }
    )


def _requests(folder: Path, scale: float, extension: str) -> None:
    """A web server's log as a table. The rows are the same in every format."""
    for path, share, random in _files(folder, scale, 6_000_000, extension):
        table = _log(random, share)
        if extension == "parquet":
            table.write_parquet(path)
        else:
            text = (table.write_csv() if extension == "csv" else table.write_ndjson()).encode()
            path.write_bytes(gzip.compress(text, 6, mtime=0) if extension.endswith(".gz") else text)


def _daily_text(folder: Path, scale: float) -> None:
    for day in range(DAYS):
        (folder / f"{day:03}.txt").write_bytes(_prose(np.random.default_rng([4, day]), round(8_000_000 * scale)))


def _daily_requests(folder: Path, scale: float) -> None:
    rows = round(400_000 * scale)
    for day in range(DAYS):
        _log(np.random.default_rng([5, day]), range(day * rows, (day + 1) * rows)).write_csv(folder / f"{day:03}.csv")


DAILY_TEXT = Data("daily-text", _daily_text)
DAILY_REQUESTS = Data("daily-requests", _daily_requests)
TEXT = Data("text", _text)
NON_ASCII_TEXT = Data("non-ascii", functools.partial(_text, alphabet=OTHER_SCRIPTS), times=0.4)
ONE_KILOBYTE = Data("kilobyte", _one_kilobyte)
SMALL_FILES = Data("small-files", _small_files)
CLICKS = Data("clicks", _clicks)
CLICKS_AND_USERS = Data("clicks-and-users", _clicks_and_users)
RECORDS = Data("records", _records)
LARGE_RECORDS = Data("large-records", _large_records)
EDGES = Data("edges", _edges)


def requests(extension: str) -> Data:
    return Data(f"requests-6m-{extension}", functools.partial(_requests, extension=extension))


def resized(data: Data, times: float) -> Data:
    return replace(data, times=times)
