"""The jobs in kubereduce: `kubereduce run with_kubereduce.py --param name=JOB --input ... --output ...`."""

from __future__ import annotations

from operator import add
from typing import TYPE_CHECKING

import functions

import kubereduce as kr

if TYPE_CHECKING:
    import polars as pl


def one_round(job: kr.Job, name: str) -> None:
    mapper, reducer, _, partitions = functions.JOBS[name]
    if reducer is None:
        job.read().map(mapper).sort_by_key().write()
    else:
        combiner = reducer if reducer is functions.total else None
        job.read().map_reduce(mapper, reducer, combiner, partitions=partitions).write()


def wordcount_by_key(job: kr.Job) -> None:
    job.read().map(functions.words).reduce_by_key(add).write()


def wordcount_batches(job: kr.Job) -> None:
    def words(lines: pl.DataFrame) -> pl.DataFrame:
        return lines["line"].str.split(" ").explode().to_frame("key").with_columns(value=1)

    job.read().map_batches(words).reduce_by_key(add).write()


def join(job: kr.Job) -> None:
    clicks = job.read(f"{job.input[0]}/clicks").map(functions.click_pages)
    users = job.read(f"{job.input[0]}/users").map(functions.first_field)
    clicks.join(users).write()


def pagerank(job: kr.Job) -> None:
    links = job.read().map_reduce(functions.first_field, functions.link_list).cache()
    pages = links.count()
    ranks = links.map(lambda page, _: [(page, 1 / pages)])
    for _ in range(functions.PAGERANK_ROUNDS):
        received = links.join(ranks).map(functions.shares).reduce_by_key(add)
        ranks = received.map(lambda page, share: [(page, functions.damped(pages, share))])
    ranks.write()


def empty_round(job: kr.Job) -> float:
    return functions.median_seconds(lambda: job.pairs([("", "word")]).map(functions.words).reduce_by_key(add).count())


def main(job: kr.Job, name: str) -> object:
    return one_round(job, name) if name in functions.JOBS else globals()[name.replace("-", "_")](job)
