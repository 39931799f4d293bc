"""Writes the events as a table with a partition for each day, or adds one day of them to such a table."""


def main(job, day: str = ""):
    def rows(frame):
        import polars as pl

        return (frame.filter(day=day) if day else frame).select(key=None, value=pl.struct(pl.all()))

    job.read().map_batches(rows).write(partition_by=["day"])
