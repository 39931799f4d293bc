"""Objects that look constant at import, and that `main` then changes."""

import functools


class Empty:
    pass


class Options:
    def __init__(self):
        self.step = 0

    def update(self, **fields):
        for name, value in fields.items():
            setattr(self, name, value)


BAG, OPTIONS = Empty(), Options()


@functools.cache
def settings():
    return {"rate": 1}


def main(job):
    rounds = [job.pairs([(0, 0)]).map(lambda key, _: [(key, OPTIONS.step)])]
    for step in (1, 2, 0):
        BAG.step = settings()["rate"] = step
        OPTIONS.update(step=step)
        rounds.append(job.pairs(enumerate("ab")).map(lambda key, _: [(key, f"{BAG.step} {OPTIONS.step} {settings()}")]))
    OPTIONS.update(step=9)
    return [each.collect() for each in rounds]
