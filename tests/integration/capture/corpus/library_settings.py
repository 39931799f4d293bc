"""Settings that live in a library's own module."""

import calendar
import csv
import logging
import string
import sys

csv.register_dialect("piped", delimiter="|")
logging.basicConfig(level=logging.INFO)
string.punctuation = "!"


def describe(key, line):
    enabled = [logging.getLogger("job").isEnabledFor(level) for level in (logging.DEBUG, logging.INFO)]
    yield key, (next(csv.reader([line], "piped")), enabled, string.punctuation, string.digits)
    yield key, (calendar.monthcalendar(2024, 1)[0], sys.getrecursionlimit())


def main(job):
    calendar.setfirstweekday(calendar.SUNDAY)
    sys.setrecursionlimit(5000)
    string.digits = "01"
    return job.pairs(enumerate(["a|b", "c"])).map(describe).collect()
