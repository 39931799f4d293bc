"""A helper's connection is replaced by `main`."""

import sqlite3

import shop

IS_REFUSED = "`shop.REPORTS`"


def main(job):
    shop.REPORTS = sqlite3.connect(":memory:")
    shop.REPORTS.execute("pragma user_version = 3")
    return (
        job.pairs([(0, 0)])
        .map(lambda key, _: [(key, shop.REPORTS.execute("pragma user_version").fetchone())])
        .collect()
    )
