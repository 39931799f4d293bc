"""The zone is set at the top, and changed by `main` with another variable."""

import os
import time
from datetime import datetime

apply_zone = getattr(time, "tzset", lambda: time.mktime(time.localtime()))  # Not every build has it.
os.environ["TZ"] = "JST-9"
apply_zone()


def stamp(key, seconds):
    yield key, (str(datetime.fromtimestamp(seconds)), os.environ.get("REGION_OF_TEST"))


def main(job):
    times = job.pairs(enumerate([0, 86400]))
    first = times.map(stamp).collect()
    os.environ |= {"TZ": "EST5", "REGION_OF_TEST": "east"}
    apply_zone()
    return first, times.map(stamp).collect()
