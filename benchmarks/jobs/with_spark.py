"""The jobs in PySpark, in local mode: `python with_spark.py JOB INPUT OUTPUT [MIB_A_WORKER]`."""

import json
import os
import sys
from functools import partial
from operator import add
from typing import Any

import functions
from pyspark import SparkConf, SparkContext

CORES = int(os.environ["BENCH_CORES"])


def start(mib_a_worker: int = 4096) -> Any:
    """Half of each worker's memory goes to the JVM's heap, and half to its Python process."""
    settings = {
        "spark.master": f"local[{CORES}]",
        "spark.app.name": "benchmark",
        "spark.driver.memory": f"{CORES * mib_a_worker // 2}m",
        "spark.python.worker.memory": f"{mib_a_worker // 2}m",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": f"-Djava.io.tmpdir={os.getcwd()}",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    return SparkContext(conf=SparkConf().setAll(list(settings.items())), pyFiles=[functions.__file__])


def sql(context: Any) -> Any:
    from pyspark.sql import SparkSession  # Only the jobs that need it pay for its start.

    return SparkSession(context)


def read(context: Any, path: str, mapper: Any, format: str = "text") -> Any:
    if format == "parquet":
        records = sql(context).read.parquet(path).select(functions.ROLLUP_COLUMNS).rdd
    elif format == "csv":
        records = context.textFile(path).mapPartitions(functions.csv_rows)
    elif format == "jsonl":
        records = context.textFile(path).map(json.loads)
    else:
        records = context.textFile(path)
    return records.flatMap(partial(mapper, None))


def write(pairs: Any, output: str) -> None:
    pairs.map(functions.as_line).saveAsTextFile(output)


def one_round(context: Any, path: str, output: str, name: str) -> None:
    mapper, reducer, format, partitions = functions.JOBS[name]
    pairs = read(context, path, mapper, format)
    if reducer is None:
        write(pairs.sortByKey(), output)
    elif reducer is functions.total:
        write(pairs.reduceByKey(add, partitions), output)
    else:
        write(pairs.groupByKey(partitions).flatMap(lambda group: reducer(*group)), output)


def wordcount_batches(context: Any, path: str, output: str) -> None:
    words = sql(context).read.text(path).selectExpr("explode(split(value, ' ')) AS word")
    words.groupBy("word").count().write.csv(output)


def join(context: Any, path: str, output: str) -> None:
    clicks = read(context, f"{path}/clicks", functions.click_pages)
    users = read(context, f"{path}/users", functions.first_field)
    write(clicks.join(users), output)


def pagerank(context: Any, path: str, output: str) -> None:
    # One partitioning throughout, so that no join shuffles the links again.
    links = read(context, path, functions.first_field).groupByKey(CORES).mapValues(list).cache()
    pages = links.count()
    ranks = links.mapValues(lambda _: 1 / pages)
    for _ in range(functions.PAGERANK_ROUNDS):
        received = links.join(ranks, CORES).flatMap(lambda pair: functions.shares(*pair)).reduceByKey(add, CORES)
        ranks = received.mapValues(partial(functions.damped, pages))
    write(ranks, output)


def empty_round(context: Any, path: str, output: str) -> None:
    words = partial(functions.words, None)
    print(functions.median_seconds(lambda: context.parallelize(["word"], 1).flatMap(words).reduceByKey(add).count()))


if __name__ == "__main__":
    name, path, output, *memory = sys.argv[1:]
    with start(*map(int, memory)) as context:
        if name in functions.JOBS:
            one_round(context, path, output, name)
        else:
            globals()[name.replace("-", "_")](context, path, output)
