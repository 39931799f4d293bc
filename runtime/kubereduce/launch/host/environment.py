"""The variables that a worker process starts with."""

import os

# There is a process for each core, so libraries must not start a thread for each core in every process.
ONE_THREAD = {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"  # AMD's HIP reads it too.


def hash_seed() -> dict[str, str]:
    """The one that pods get, unless the user has fixed another."""
    seed = os.environ.get("PYTHONHASHSEED", "")
    return {"PYTHONHASHSEED": seed if seed.isdecimal() else "0"}


def gpus(count: int) -> list[str]:
    """The device of each process. A container's are numbered from 0, unless its device plugin has named them."""
    named = list(filter(None, os.environ.get(VISIBLE_GPUS, "").split(",")))
    return [named[index % len(named)] if named else str(index) for index in range(count)]
