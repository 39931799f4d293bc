"""What cannot be pickled is each worker's own: a lock, a connection, and one that is opened on first use."""

import sqlite3
import threading

import shop

SCRIPT_IS_REFUSED = "`lock`"
lock = threading.Lock()
DATABASE = sqlite3.connect(":memory:", check_same_thread=False)
BONUS = 0


def query(key, number):
    with lock:
        yield key, DATABASE.execute("select ? + ?", (number, BONUS)).fetchone()[0]
    yield key, shop.database().execute("select 7").fetchone()[0]


def main(job):
    global BONUS
    BONUS = DATABASE.execute("select 10").fetchone()[0] + shop.database().execute("select 1").fetchone()[0]
    return job.pairs(enumerate([1, 2])).map(query).collect()
