"""Count each word, a frame of lines at a time. Words are what `str.split()` finds."""

from __future__ import annotations  # Or each worker would import the planner, to learn what `kr.Job` is.

from operator import add
from typing import TYPE_CHECKING

import kubereduce as kr

if TYPE_CHECKING:
    import polars as pl

OTHER_SPACES = r"[[\s\x1c-\x1f]--[ ]]"  # What Python takes for white space, except the space itself.


def split_words(frame: pl.DataFrame) -> pl.DataFrame:
    words = frame["line"].str.replace_all(OTHER_SPACES, " ").str.split(" ").explode()
    return words.filter(words != "").to_frame("key").with_columns(value=1)


def main(job: kr.Job) -> None:
    job.read(format="text").map_batches(split_words).reduce_by_key(add).write()
