"""Seeded tables for the decision tree benchmarks. A fixed rule gives each row its class, and 2% get a wrong one."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchmarks.cache import Data

FILES = 8
FRESH_ROWS = 200_000
NOISE = 0.02
CLASSES = pl.Series(["no", "fair", "good", "top"])
VALUES = {
    "price": ["lo", "mid", "hi", "top"],
    "upkeep": ["lo", "mid", "hi", "top"],
    "doors": ["two", "3d", "4d", "5d"],
    "seats": ["few", "avg", "lot"],
    "boot": ["s", "m", "l", "xl", "xxl"],
    "safety": ["lo", "mid", "hi"],
    "region": ["na", "sa", "eu", "af", "as", "oc"],
}
RULE_DEPTH = 5
NUMERIC_COLUMNS = 8

Random = np.random.Generator
Columns = dict[str, pl.Series]


@functools.cache
def _rule() -> NDArray[np.int64]:
    """The class of every combination of values, from a random tree that tests each attribute somewhere."""
    random = np.random.default_rng(0)
    classes = np.zeros([len(values) for values in VALUES.values()], np.int64)

    def fill(region: NDArray[np.int64], untested: list[int]) -> None:
        if len(VALUES) - len(untested) == RULE_DEPTH:
            region[...] = random.integers(len(CLASSES), size=1) if random.random() < 0.6 else 0
            return
        axis = untested[random.integers(len(untested))]
        for part in np.split(region, region.shape[axis], axis):
            fill(part, [other for other in untested if other != axis])

    fill(classes, list(range(len(VALUES))))
    return classes


def _nominal(random: Random, rows: int) -> tuple[Columns, NDArray[np.int64]]:
    codes = {name: random.integers(len(values), size=rows) for name, values in VALUES.items()}
    return {name: pl.Series(VALUES[name]).gather(code) for name, code in codes.items()}, _rule()[*codes.values()]


def _numeric(random: Random, rows: int) -> tuple[Columns, NDArray[np.int64]]:
    """Curved and slanting borders, which take a deep tree. Three columns say nothing."""
    x = (random.random((NUMERIC_COLUMNS, rows)) * 100).round(4)
    classes = (x[0] * x[1] > 2000) + 2 * ((x[2] + x[3] > 90) & (x[4] < 70))
    return {f"x{index}": pl.Series(column) for index, column in enumerate(x)}, classes


def _data(name: str, make: Callable[[Random, int], tuple[Columns, NDArray[np.int64]]], rows: int, seed: int) -> Data:
    def write(folder: Path, scale: float) -> None:
        for index in range(FILES):
            random, count = np.random.default_rng([seed, index]), round(rows * scale / FILES)
            columns, classes = make(random, count)
            wrong = (random.random(count) < NOISE) * random.integers(1, len(CLASSES), size=count)
            columns["class"] = CLASSES.gather((classes + wrong) % len(CLASSES))
            pl.DataFrame(columns).write_csv(folder / f"part-{index}.csv")

    return Data(name, write)


NOMINAL = _data("tree-nominal", _nominal, 8_000_000, seed=1)
NOMINAL_FRESH = _data("tree-nominal-fresh", _nominal, FRESH_ROWS, seed=2)
NUMERIC = _data("tree-numeric", _numeric, 1_000_000, seed=3)
NUMERIC_FRESH = _data("tree-numeric-fresh", _numeric, FRESH_ROWS, seed=4)
