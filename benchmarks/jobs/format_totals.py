"""Totals by country over every column of the events, so that a reader can skip none."""


def subtotals(frame):
    import polars as pl

    totals = frame.group_by(key="country").agg(
        pl.len(),
        pl.col("id", "bytes", "seconds").sum(),
        pl.col("day", "path", "title").str.len_bytes().cast(pl.Int64).sum(),
    )
    return totals.select("key", value=pl.concat_list(pl.exclude("key").cast(pl.Float64)))


def add(left, right):
    return [a + b for a, b in zip(left, right, strict=True)]


def main(job):
    totals = job.read().map_batches(subtotals).reduce_by_key(add)
    totals.map(lambda country, sums: [(country, [int(each) for each in sums])]).write()
