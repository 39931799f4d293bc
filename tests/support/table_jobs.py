"""Writing rows as a table, and reading it back as other programs do."""

import duckdb
import pyarrow.parquet as pq

import kubereduce as kr

QUICK = {"workers": 0, "max_attempts": 1}


def write_rows(rows, output, format="parquet", partition_by=None, schema=None, name=None, **settings):
    def main(job):
        job.pairs([(None, row) for row in rows]).write(name, format, partition_by=partition_by, schema=schema)

    return kr.run(main, output=output and str(output), **QUICK | settings)


def write_frame(make, output, format="parquet", partition_by=None, schema=None, **settings):
    """`make()` gives a Polars frame, whose rows a `map_batches` function returns."""

    def rows(frame):
        import polars as pl

        return make().select(key=None, value=pl.struct(pl.all()))

    def main(job):
        job.pairs([(0, 0)]).map_batches(rows).write(format=format, partition_by=partition_by, schema=schema)

    return kr.run(main, output=output and str(output), **QUICK | settings)


def read_rows(folder, **options):
    pairs = kr.run(lambda job: job.read(str(folder), **options).write(), **QUICK).pairs
    return [row for _, row in pairs]


def query(sql, *parameters):
    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as connection:
        return connection.execute(sql, parameters).fetchall()


def parts(folder):
    return sorted(folder.rglob("part-*"))


def file_schema(folder):
    """That of every Parquet part."""
    [schema] = {pq.read_schema(part) for part in parts(folder)}
    return schema


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
