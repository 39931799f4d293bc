"""The benchmarks that run on one machine."""

from pathlib import Path

from benchmarks import data, outputs
from benchmarks.cache import Data
from benchmarks.model import LIMIT, OURS, Engine, Row, kubereduce, peer, self_timed

JOBS = Path(__file__).with_name("jobs")
SPARK, DASK, RAY = "PySpark", "Dask", "Ray Data"
PEERS = (DASK, SPARK, RAY)
WRITE_TEXT = ("--output", "{output}", "--output-format", "text")
SCRIPTS = {SPARK: "with_spark.py", DASK: "with_dask.py", RAY: "with_ray.py"}


def ours(job: str, *flags: str, path: str = "{input}") -> Engine:
    return kubereduce(
        "run", JOBS / "with_kubereduce.py", "--param", f"name={job}", "--input", path, *WRITE_TEXT, *flags
    )


def theirs(script: str, job: str, *arguments: str) -> Engine:
    return peer(JOBS / script, job, "{input}", "{output}", *arguments)


def everyone(job: str, peers: tuple[str, ...] = PEERS) -> dict[str, Engine]:
    limit = self_timed(peer(JOBS / "alone.py", job, "{input}"))
    return {OURS: ours(job), **{name: theirs(SCRIPTS[name], job) for name in peers}, LIMIT: limit}


def rollup(name: str, title: str, extension: str) -> Row:
    engines = everyone(f"rollup-{extension.removesuffix('.gz')}")
    return Row(f"rollup-{name}", f"Roll-up of 2M rows, {title}", data.requests(extension), engines, [PEERS])


def shape(name: str, title: str, input: Data, job: str | None = None, peers: tuple[str, ...] = PEERS) -> Row:
    return Row(name, title, input, everyone(job or name, peers), [PEERS], group="shapes")


def ten_times(row: Row, title: str) -> Row:
    assert row.data
    return Row(
        f"{row.name}-10x",
        f"{title}, 1 GiB a worker",
        data.resized(row.data, 10),
        {OURS: ours(row.name, "--memory", "1Gi"), SPARK: theirs(SCRIPTS[SPARK], row.name, "1024")},
        [[SPARK]],
        row.summarise,
        group="large",
    )


SPARK_FIRST, RAY_FIRST = (SPARK, DASK, RAY), (RAY, SPARK, DASK)
FEWER_CLICKS = data.resized(data.CLICKS, 0.4)

WORDCOUNT = Row(
    "wordcount",
    "Word count, 200 MB, mapper and combiner",
    data.TEXT,
    everyone("wordcount") | {f"{OURS}, reduce_by_key": ours("wordcount-by-key")},
    [PEERS],
)
SESSIONS = Row("sessions", "Sessions, 5M clicks by 1M users", data.CLICKS, everyone("sessions", SPARK_FIRST), [PEERS])
SORT = Row("sort", "Total sort, 400 MB", data.RECORDS, everyone("sort", RAY_FIRST), [PEERS], outputs.sorted_lines)

ROWS = [
    WORDCOUNT,
    SESSIONS,
    SORT,
    Row("join", "Join, 5M by 1M rows", data.CLICKS_AND_USERS, everyone("join", RAY_FIRST), [PEERS]),
    Row(
        "pagerank",
        "PageRank, 2M edges, 10 rounds",
        data.EDGES,
        everyone("pagerank", (SPARK,))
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
            "Spark SQL": theirs(SCRIPTS[SPARK], "wordcount-batches"),
            "DuckDB": theirs("with_duckdb.py", "wordcount-batches"),
        },
        [["Spark SQL"], ["DuckDB"]],
    ),
    rollup("csv", "CSV", "csv"),
    rollup("jsonl", "JSON Lines", "jsonl"),
    rollup("parquet", "Parquet", "parquet"),
    rollup("gzip", "gzip JSON Lines", "jsonl.gz"),
    Row(
        "tiny",
        "Word count, 1 KB",
        data.ONE_KILOBYTE,
        {OURS: ours("wordcount"), **{name: theirs(SCRIPTS[name], "wordcount") for name in (DASK, SPARK)}},
        [[DASK]],
    ),
    Row(
        "empty-round",
        "One empty round of a running job",
        None,
        {
            OURS: self_timed(kubereduce("run", JOBS / "with_kubereduce.py", "--param", "name=empty-round")),
            SPARK: self_timed(theirs(SCRIPTS[SPARK], "empty-round")),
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
    shape("tuple-keys", "Tuple keys: word pairs in 30 MB", data.resized(data.TEXT, 0.15)),
    shape("dict-values", "Dict values: 2M clicks", FEWER_CLICKS, peers=SPARK_FIRST),
    shape("mixed-values", "Values of five types: 2M clicks", FEWER_CLICKS, peers=SPARK_FIRST),
    shape("non-ascii", "Non-ASCII word count, 80 MB", data.NON_ASCII_TEXT, job="wordcount"),
    shape("hot-key", "One key with 90% of 2M clicks", FEWER_CLICKS, peers=SPARK_FIRST),
    shape("distinct-keys", "2M distinct keys, with a combiner", data.resized(data.RECORDS, 0.5)),
    shape("large-records", "200 records of 1 MB", data.LARGE_RECORDS),
    shape("many-partitions", "2,000 partitions: 500,000 clicks", data.resized(data.CLICKS, 0.1)),
    ten_times(WORDCOUNT, "Word count, 2 GB"),
    ten_times(SESSIONS, "Sessions, 50M clicks"),
    ten_times(SORT, "Total sort, 4 GB"),
]
