"""The variables that a worker process starts with."""

import os

# There is a process for each core, so libraries must not start a thread for each core in every process.
ONE_THREAD = {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


def hash_seed() -> dict[str, str]:
    """The one that pods get, unless the user has fixed another."""
    seed = os.environ.get("PYTHONHASHSEED", "")
    return {"PYTHONHASHSEED": seed if seed.isdecimal() else "0"}
