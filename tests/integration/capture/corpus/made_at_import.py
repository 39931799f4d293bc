"""Values that differ at each import are those of `main`."""

import os
import uuid

import shop

RUN = uuid.uuid4()


class Stamp:
    process = os.getpid()


def main(job):
    stamps = job.pairs(enumerate("ab")).map(lambda key, _: [(key, (RUN, Stamp.process, shop.STARTED))])
    return [stamp == (RUN, Stamp.process, shop.STARTED) for _, stamp in stamps.collect()]
