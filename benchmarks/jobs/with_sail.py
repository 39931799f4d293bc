"""The jobs in Sail, with its server in this process: `python with_sail.py JOB INPUT OUTPUT`.

The user's functions are called inside `mapInArrow`, which passes batches without a copy. They share one
interpreter, so sums are left to Sail, which was faster than adding up within a batch.
"""

import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

# Off by default, and kept so.
os.environ |= {f"SAIL_TELEMETRY__EXPORT_{kind}": "false" for kind in ("TRACES", "METRICS", "LOGS")}

import functions
import pyarrow.csv
from batches import as_table, mapped, reduced
from pysail.spark import SparkConnectServer
from pyspark.sql import SparkSession
from pyspark.sql.functions import collect_list

REQUESTS = "time long, user string, country string, page string, status long, bytes long"


def flat_map(frame: Any, pairs_of: Callable[[Any], Any], value_type: str) -> Any:
    def pairs(batches: Iterator[Any]) -> Iterator[Any]:
        for batch in batches:
            yield from as_table(pairs_of(batch)).to_batches()

    return frame.mapInArrow(pairs, f"key string, value {value_type}")


def read(spark: Any, path: str, mapper: Any, value_type: str, format: str = "text") -> Any:
    if format == "text":
        records = spark.read.text(path)
    else:
        reader = spark.read.format(format.replace("jsonl", "json")).schema(REQUESTS)
        records = (reader.option("header", True) if format == "csv" else reader).load(path)
        records = records.select(functions.ROLLUP_COLUMNS)
    return flat_map(records, lambda batch: mapped(mapper, batch), value_type)


def one_round(spark: Any, path: str, name: str) -> Any:
    mapper, reducer, format, _ = functions.JOBS[name]
    if reducer is None:
        return read(spark, path, mapper, "string").sort("key")
    if reducer is functions.total:
        return read(spark, path, mapper, "long", format).groupBy("key").sum("value")
    groups = read(spark, path, mapper, "long").groupBy("key").agg(collect_list("value").alias("values"))
    return flat_map(groups, lambda batch: reduced(reducer, batch), "long")


def join(spark: Any, path: str) -> Any:
    clicks = read(spark, f"{path}/clicks", functions.click_pages, "string")
    users = read(spark, f"{path}/users", functions.first_field, "string").withColumnRenamed("value", "country")
    return clicks.join(users, "key")


if __name__ == "__main__":
    name, path, output = sys.argv[1:]
    server = SparkConnectServer("127.0.0.1")
    server.start()
    spark = SparkSession.builder.remote("sc://{}:{}".format(*server.listening_address)).getOrCreate()
    result = one_round(spark, path, name) if name in functions.JOBS else globals()[name](spark, path)
    if name == "sort":
        # Sail's own writer deals the sorted batches out to several files, which loses the total order.
        os.mkdir(output)
        pyarrow.csv.write_csv(result.toArrow(), f"{output}/part.csv", pyarrow.csv.WriteOptions(include_header=False))
    else:
        result.write.csv(output, header=False)
    spark.stop()
    server.stop()
