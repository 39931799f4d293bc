"""The jobs in Daft, on its native runner: `python with_daft.py JOB INPUT OUTPUT`.

The user's functions are called inside batch functions, each in a process of its own so that they use every core.
"""

import os
import sys
from collections.abc import Callable
from typing import Any

# Read when Daft is imported, here and in its processes.
os.environ |= {"DO_NOT_TRACK": "1", "DAFT_ANALYTICS_ENABLED": "0", "DAFT_PROGRESS_BAR": "0"}
os.environ["PYTHONPATH"] = os.path.dirname(__file__)

import daft
import functions
import pyarrow
from batches import as_table, mapped, reduced, summed

TEXT, NUMBER = daft.DataType.string(), daft.DataType.int64()


def flat_map(frame: Any, pairs_of: Callable[[Any], Any], value_type: Any) -> Any:
    names = frame.column_names
    pair_type = daft.DataType.struct({"key": TEXT, "value": value_type})

    @daft.func.batch(return_dtype=daft.DataType.list(pair_type), use_process=True)
    def pairs(*columns: Any) -> Any:
        """It must return a row for each row, so the first holds all of the batch's pairs and the others are null."""
        table = as_table(pairs_of(pyarrow.table([column.to_arrow() for column in columns], names)))
        first = pyarrow.LargeListArray.from_arrays([0, len(table)], table.to_struct_array().combine_chunks())
        return pyarrow.concat_arrays([first, pyarrow.nulls(len(columns[0]) - 1, first.type)])

    lists = frame.select(pairs(*frame.columns).alias("pairs"))
    return lists.explode("pairs", ignore_empty_and_null=True).select(daft.col("pairs").unnest())


def read(path: str, mapper: Any, value_type: Any, format: str = "text", then: Any = iter) -> Any:
    records = getattr(daft, f"read_{format.replace('jsonl', 'json')}")(f"{path}/*")
    if format != "text":
        records = records.select(*functions.ROLLUP_COLUMNS)
    return flat_map(records, lambda batch: then(mapped(mapper, batch)), value_type)


def one_round(path: str, name: str) -> Any:
    mapper, reducer, format, _ = functions.JOBS[name]
    if reducer is None:
        return read(path, mapper, TEXT).sort("key")
    if reducer is functions.total:
        # Adding up within a batch is faster for words, which repeat, and slower for a table's pages.
        return read(path, mapper, NUMBER, format, summed if format == "text" else iter).groupby("key").sum("value")
    groups = read(path, mapper, NUMBER).groupby("key").agg(daft.col("value").list_agg().alias("values"))
    return flat_map(groups, lambda batch: reduced(reducer, batch), NUMBER)


def join(path: str) -> Any:
    clicks = read(f"{path}/clicks", functions.click_pages, TEXT)
    users = read(f"{path}/users", functions.first_field, TEXT).with_column_renamed("value", "country")
    return clicks.join(users, on="key")


if __name__ == "__main__":
    name, path, output = sys.argv[1:]
    daft.set_execution_config(csv_target_filesize=1 << 40)  # The names of several files would not keep a sort's order.
    result = one_round(path, name) if name in functions.JOBS else globals()[name](path)
    result.write_csv(output, header=False)
    os._exit(0)  # Daft sometimes aborts while the interpreter shuts down, after its output is whole.
