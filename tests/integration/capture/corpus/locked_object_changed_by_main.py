"""`main` changes a field of an object that also holds a lock."""

import threading

IS_REFUSED = "`limiter`"


class Limiter:
    def __init__(self):
        self.lock, self.rate = threading.Lock(), 1


limiter = Limiter()


def main(job):
    limiter.rate = 9
    return job.pairs([(0, 0)]).map(lambda key, _: [(key, limiter.rate)]).collect()
