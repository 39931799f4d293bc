"""The jobs in Ray Data: `python with_ray.py JOB INPUT OUTPUT`.

The user's functions are called inside `map_batches`, which Ray recommends over its row-by-row operations for speed.
"""

import os
import pickle
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

# Read when Ray is imported.
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Use loopback, rather than find an address by dialling out.

import functions
import pyarrow.csv
import ray
from batches import as_table, mapped, summed
from ray._private.accelerators import get_all_accelerator_resource_names
from ray.data.aggregate import AsList

CORES = int(os.environ["BENCH_CORES"])
PARTITIONS = 4 * CORES  # Ray's default of 200 is meant for a cluster.


def start() -> None:
    # Even with usage reports off, Ray asks the clouds' metadata addresses where it is, unless this file tells it.
    # The harness makes the home folder a scratch one.
    with (Path.home() / "ray_bootstrap_config.yaml").open("x") as cluster:
        cluster.write("provider: {type: local}\n")
    # Stated counts turn off the detection of accelerators, which can ask those addresses too.
    accelerators = dict.fromkeys(get_all_accelerator_resource_names() - {"GPU"}, 0)
    ray.init("local", num_cpus=CORES, num_gpus=0, resources=accelerators, include_dashboard=False)
    ray.data.DataContext.get_current().enable_progress_bars = False


def pickled(pairs: Iterable[tuple[Any, Any]]) -> Iterable[tuple[Any, bytes]]:
    """An Arrow column holds one type."""
    return ((key, pickle.dumps(value)) for key, value in pairs)


def read(path: str, mapper: Any, format: str = "text", then: Any = iter, value: str = "value") -> Any:
    def map_batch(batch: Any) -> Any:
        return as_table(then(mapped(mapper, batch)), value)

    records = getattr(ray.data, f"read_{format.replace('jsonl', 'json')}")(path)
    return records.map_batches(map_batch, batch_format="pyarrow", batch_size=None)


def write(table: Any, output: str) -> None:
    table.write_csv(output, arrow_csv_args_fn=lambda: {"write_options": pyarrow.csv.WriteOptions(include_header=False)})


def one_round(path: str, output: str, name: str) -> None:
    mapper, reducer, format, partitions = functions.JOBS[name]
    if reducer is None:
        ray.data.DataContext.get_current().execution_options.preserve_order = True
        write(read(path, mapper).sort("key"), output)
    elif reducer is functions.total:
        keys = ["key", "second"] if mapper is functions.word_pairs else "key"
        write(read(path, mapper, format, summed).groupby(keys, PARTITIONS).sum("value"), output)
    else:
        mixed = mapper is functions.mixed_values

        def reduce_batch(batch: Any) -> Any:
            groups = zip(batch["key"].to_pylist(), batch["values"].to_pylist(), strict=True)
            return as_table(
                pair for key, values in groups for pair in reducer(key, map(pickle.loads, values) if mixed else values)
            )

        # Lists by aggregation, because `map_groups` builds a table for every key.
        groups = read(path, mapper, then=pickled if mixed else iter).groupby("key", partitions or PARTITIONS)
        lists = groups.aggregate(AsList("value", alias_name="values"))
        write(lists.map_batches(reduce_batch, batch_format="pyarrow", batch_size=None), output)


def join(path: str, output: str) -> None:
    clicks = read(f"{path}/clicks", functions.click_pages, value="page")
    users = read(f"{path}/users", functions.first_field, value="country")
    write(clicks.join(users, "inner", num_partitions=PARTITIONS, on=("key",)), output)


if __name__ == "__main__":
    name, path, output = sys.argv[1:]
    start()
    if name in functions.JOBS:
        one_round(path, output, name)
    else:
        globals()[name](path, output)
