"""The benchmarks that run on one machine."""

import math
from dataclasses import replace
from pathlib import Path

from benchmarks import data, outputs
from benchmarks.cache import ENVIRONMENTS, Data
from benchmarks.model import LIMIT, OURS, Engine, Row, kubereduce, peer, python_script, self_timed

JOBS = Path(__file__).with_name("jobs")
SPARK, DASK, RAY, DAFT, SAIL = "PySpark", "Dask", "Ray Data", "Daft", "Sail"
POOL, DUCKDB = "multiprocessing.Pool", "DuckDB"
PEERS = (DAFT, SAIL, DASK, SPARK, RAY)
SAIL_FIRST = (SAIL, DAFT, DASK, SPARK, RAY)
FROM_PYTHON = f"{OURS}, `kr.run`"
WRITE_TEXT = ("--output", "{output}", "--output-format", "text")
SCRIPTS = {SPARK: "spark", DASK: "dask", RAY: "ray", DAFT: "daft", SAIL: "sail", POOL: "pool", DUCKDB: "duckdb"}


def ours(job: str, *flags: str, path: str = "{input}") -> Engine:
    return kubereduce(
        "run", JOBS / "with_kubereduce.py", "--param", f"name={job}", "--input", path, *WRITE_TEXT, *flags
    )


def from_python(job: str) -> dict[str, Engine]:
    return {FROM_PYTHON: python_script(JOBS / "from_python.py", job, "{input}", "{output}")}


def theirs(engine: str, job: str, *arguments: str) -> Engine:
    name = SCRIPTS[engine]
    environment = name if name in ENVIRONMENTS else "peers"
    return peer(JOBS / f"with_{name}.py", job, "{input}", "{output}", *arguments, environment=environment)


def beside(job: str, *peers: str) -> dict[str, Engine]:
    return {OURS: ours(job), **{name: theirs(name, job) for name in peers}}


def with_limit(job: str, *peers: str) -> dict[str, Engine]:
    return beside(job, *peers) | {LIMIT: self_timed(peer(JOBS / "alone.py", job, "{input}"))}


def translated(name: str, title: str, input: Data, job: str, peers: tuple[str, ...], **variants: Engine) -> Row:
    """Its functions run in columns, so their time in the interpreter is no limit."""
    return Row(name, title, input, beside(job, *peers, POOL, DUCKDB) | variants, [PEERS, [POOL], [DUCKDB]])


def interpreted(job: str, title: str, input: Data, peers: tuple[str, ...]) -> Row:
    return Row(job, f"{title}, not translated", input, beside(job, *peers, POOL), [PEERS, [POOL]])


def shuffled(job: str, title: str, input: Data, peers: tuple[str, ...], also: str) -> Row:
    """`also` is shown whether or not it is the fastest."""
    return Row(job, title, input, with_limit(job, *peers, POOL), [PEERS, [also], [POOL]])


def rollup(name: str, title: str, extension: str, peers: tuple[str, ...], **variants: Engine) -> Row:
    job, title = f"rollup-{extension.removesuffix('.gz')}", f"Roll-up of 6M rows, {title}"
    return translated(f"rollup-{name}", title, data.requests(extension), job, peers, **variants)


def shape(name: str, title: str, input: Data, job: str | None = None, first: str = DASK) -> Row:
    peers = list(dict.fromkeys([first, DASK, SPARK, RAY]))
    return Row(name, title, input, with_limit(job or name, *peers), [peers], group="shapes")


def ten_times(row: Row, title: str, enough: dict[str, float]) -> Row:
    """Beside each peer of `enough`. Of them, only PySpark can be held to the same memory."""
    assert row.data
    peers = {name: theirs(name, row.name, *["1024"] * (name == SPARK)) for name in enough}
    return Row(
        f"{row.name}-10x",
        f"{title}, 1 GiB a worker",
        data.resized(row.data, 10),
        {OURS: ours(row.name, "--memory", "1Gi"), **peers},
        [[name] for name in peers],
        row.summarise,
        group="large",
        enough=enough,
    )


def ten_times_translated(row: Row, title: str) -> Row:
    """Of the five peers it keeps the row's first. DuckDB always finishes, so that our output is compared."""
    first = next(name for name in row.engines if name in PEERS)
    return ten_times(row, title, {first: 6, POOL: 2.5, DUCKDB: math.inf})


FEWER_CLICKS = data.resized(data.CLICKS, 0.4)

WORDCOUNT = translated(
    "wordcount",
    "Word count, 200 MB, mapper and combiner",
    data.TEXT,
    "wordcount",
    PEERS,
    **{f"{OURS}, reduce_by_key": ours("wordcount-by-key")},
    **from_python("wordcount"),
)
CSV = rollup("csv", "CSV", "csv", PEERS, **from_python("rollup-csv"))
JSON_LINES = rollup("jsonl", "JSON Lines", "jsonl", SAIL_FIRST)
PARQUET = rollup("parquet", "Parquet", "parquet", PEERS)
SESSIONS = shuffled("sessions", "Sessions, 5M clicks by 1M users", data.CLICKS, SAIL_FIRST, SPARK)
SORT = replace(shuffled("sort", "Total sort, 400 MB", data.RECORDS, PEERS, SPARK), summarise=outputs.sorted_lines)

ROWS = [
    WORDCOUNT,
    interpreted("wordcount-counter", "Word count, 200 MB, with a `Counter`", data.TEXT, PEERS),
    CSV,
    interpreted("rollup-class", "Roll-up of 6M rows, CSV, with a class", data.requests("csv"), PEERS),
    JSON_LINES,
    PARQUET,
    rollup("gzip", "gzip JSON Lines", "jsonl.gz", SAIL_FIRST),
    SESSIONS,
    SORT,
    shuffled("join", "Join, 5M by 1M rows", data.CLICKS_AND_USERS, SAIL_FIRST, RAY),
    Row(
        "pagerank",
        "PageRank, 2M edges, 10 rounds",
        data.EDGES,
        with_limit("pagerank", SPARK)
        | {f"{OURS}, built-in": kubereduce("run", "pagerank", "--param=iterations=10", "--input={input}", *WRITE_TEXT)},
        [[SPARK]],
        outputs.numbers,
    ),
    Row(
        "wordcount-batches",
        "Word count, 200 MB, `map_batches`",
        data.TEXT,
        {
            OURS: ours("wordcount-batches"),
            "Spark SQL": theirs(SPARK, "wordcount-batches"),
            DUCKDB: theirs(DUCKDB, "wordcount-batches"),
        },
        [["Spark SQL"], [DUCKDB]],
    ),
    Row(
        "tiny",
        "Word count, 1 KB",
        data.ONE_KILOBYTE,
        beside("wordcount", DASK, SPARK),
        [[DASK]],
    ),
    Row(
        "empty-round",
        "One empty round of a running job",
        None,
        {
            OURS: self_timed(kubereduce("run", JOBS / "with_kubereduce.py", "--param", "name=empty-round")),
            SPARK: self_timed(theirs(SPARK, "empty-round")),
        },
        [[SPARK]],
    ),
    Row(
        "small-files",
        "Word count, 20,000 files of 1 KB",
        data.SMALL_FILES,
        {OURS: ours("wordcount", path="{input}/many"), f"{OURS}, one file": ours("wordcount", path="{input}/one")},
        [[f"{OURS}, one file"]],
    ),
    shape("tuple-keys", "Tuple keys: word pairs in 30 MB", data.resized(data.TEXT, 0.15), first=RAY),
    shape("dict-values", "Dict values: 2M clicks", FEWER_CLICKS, first=SPARK),
    shape("mixed-values", "Values of five types: 2M clicks", FEWER_CLICKS),
    shape("non-ascii", "Non-ASCII word count, 80 MB", data.NON_ASCII_TEXT, job="wordcount"),
    shape("hot-key", "One key with 90% of 2M clicks", FEWER_CLICKS),
    shape("distinct-keys", "2M distinct keys, with a combiner", data.resized(data.RECORDS, 0.5)),
    shape("large-records", "200 records of 1 MB", data.LARGE_RECORDS),
    shape("many-partitions", "2,000 partitions: 500,000 clicks", data.resized(data.CLICKS, 0.1)),
    ten_times_translated(WORDCOUNT, "Word count, 2 GB"),
    ten_times_translated(CSV, "Roll-up of 60M rows, CSV"),
    ten_times_translated(JSON_LINES, "Roll-up of 60M rows, JSON Lines"),
    ten_times_translated(PARQUET, "Roll-up of 60M rows, Parquet"),
    ten_times(SESSIONS, "Sessions, 50M clicks", {SPARK: 2}),
    ten_times(SORT, "Total sort, 4 GB", {SPARK: 2}),
]
