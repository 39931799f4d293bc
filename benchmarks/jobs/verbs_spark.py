"""Each verb in one session of PySpark: with Python's functions on an RDD, and with expressions on a DataFrame."""

# ruff: noqa: E402 - the imports are timed.
import time

BEGAN = time.perf_counter()

import io
from collections.abc import Callable
from contextlib import redirect_stdout
from operator import add, itemgetter
from typing import Any

import verbs_timing as timing
import with_spark
from verbs_timing import FRACTION, MODULUS, mark


def cached(data: Any) -> Any:
    data.cache().count()
    return data


def of_rdd(table: Any) -> dict[str, Callable[[], Any]]:
    def total(pairs: Any) -> int:
        return pairs.map(lambda pair: mark(*pair)).sum()

    def joined(has_match: bool) -> int:
        both = pairs.cogroup(others)
        return total(both.flatMapValues(lambda sides: sides[0] if bool(len(sides[1])) == has_match else ()))

    pairs = cached(table.rdd.map(tuple))
    others = cached(pairs.filter(lambda pair: pair[1] % 20 == 0))
    return {
        "filter": lambda: total(pairs.filter(lambda pair: pair[1] % 3 == 0)),
        "map_values": lambda: total(pairs.mapValues(lambda value: value * 2 + 1)),
        "key_by": lambda: total(pairs.values().keyBy(lambda value: f"k{value}")),
        "distinct": lambda: total(pairs.distinct()),
        "count_by_key": lambda: total(pairs.mapValues(lambda _: 1).reduceByKey(add)),
        "group_by_key": lambda: total(pairs.groupByKey().mapValues(lambda values: len(values) + max(values))),
        "top": lambda: [value for _, value in pairs.top(10, key=itemgetter(1))],
        "sample": lambda: total(pairs.sample(False, FRACTION, 0)),
        "semi join": lambda: joined(has_match=True),
        "anti join": lambda: joined(has_match=False),
        "repartition": lambda: total(pairs.repartition(8)),
    }


def of_frame(spark: Any, table: Any) -> dict[str, Callable[[], Any]]:
    import polars as pl

    def total(frame: Any) -> int:
        return frame.selectExpr(f"sum((bigint(substr(key, 2)) * 7 + value) % {MODULUS} + 1)").collect()[0][0]

    def show() -> None:
        with redirect_stdout(io.StringIO()):
            pairs.show(10)

    pairs = cached(table)
    others = cached(pairs.filter("value % 20 = 0"))
    frame = others.toPandas()
    groups = "key", "size(`collect_list(value)`) + array_max(`collect_list(value)`) as value"
    return {
        "filter": lambda: total(pairs.filter("value % 3 = 0")),
        "map_values": lambda: total(pairs.selectExpr("key", "value * 2 + 1 as value")),
        "key_by": lambda: total(pairs.selectExpr("concat('k', value) as key", "value")),
        "distinct": lambda: total(pairs.distinct()),
        "count_by_key": lambda: total(pairs.groupBy("key").count().toDF("key", "value")),
        "group_by_key": lambda: total(pairs.groupBy("key").agg({"value": "collect_list"}).selectExpr(*groups)),
        "top": lambda: [row.value for row in pairs.orderBy("value", ascending=False).take(10)],
        "sample": lambda: total(pairs.sample(fraction=FRACTION, seed=0)),
        "semi join": lambda: total(pairs.join(others, "key", "semi")),
        "anti join": lambda: total(pairs.join(others, "key", "anti")),
        "repartition": lambda: total(pairs.repartition(8)),
        "show": show,
        "to_polars": lambda: pl.from_arrow(pairs.toArrow())["value"].sum(),
        "to_pandas": lambda: int(pairs.toPandas()["value"].sum()),
        "from a frame": lambda: total(spark.createDataFrame(frame)),
    }


def main() -> None:
    context = with_spark.start()
    context.addPyFile(timing.__file__)
    numbers = context.parallelize(list(enumerate(range(100))))
    timing.time_opening("RDD", BEGAN, lambda n: numbers.filter(lambda pair: pair[1] > n).count())
    spark = with_spark.sql(context)
    spark.conf.set("spark.sql.shuffle.partitions", 2 * with_spark.CORES)  # Its 200 are for a cluster.
    spark.conf.set("spark.sql.execution.arrow.pyspark.enabled", "true")
    for size, folder in timing.inputs().items():
        table = spark.read.parquet(folder)
        timing.time_all("DataFrame", size, of_frame(spark, table))
        timing.time_all("RDD", size, of_rdd(table))
    context.stop()
    timing.finish()


if __name__ == "__main__":
    main()
