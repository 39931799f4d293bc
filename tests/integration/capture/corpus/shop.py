"""The helper module of the programs beside it."""

import random
import sqlite3
import threading
import time

FACTOR = 1
PRICES = {"tea": 3}
MISSING = object()
STARTED = time.time_ns()
SQUARES = {number: number * number for number in range(200_001)}
REPORTS = sqlite3.connect(":memory:")
DICE = random.Random(5)
_database = None


class Settings:
    currency = "USD"


class Sampler:
    def __init__(self):
        self.lock, self.dice = threading.Lock(), random.Random(6)


SAMPLER = Sampler()


def price(item):
    return PRICES.get(item, 0) * FACTOR


def priced(key, item):
    yield label(item), price(item)


def label(item):
    return item


def lookup(item, default=MISSING):
    return PRICES.get(item, default)


def database():
    global _database
    if _database is None:
        _database = sqlite3.connect(":memory:", check_same_thread=False)
    return _database
