"""Tasks that are cut by chance, not by the clock."""

from contextlib import contextmanager
from random import Random
from unittest.mock import patch

PAIRS = [(number % 13, number) for number in range(60)]


class PacerByChance:
    def __init__(self, random, eagerness):
        self._random, self._eagerness = random, eagerness

    def has_read(self):
        pass

    def has_done(self, records):
        pass

    def next_slice(self, batch):
        return self._random.randint(1, max(batch // 3, 1))

    def portions(self, left, slots):
        return self._random.randint(2, 4) if self._random.random() < self._eagerness else 0


@contextmanager
def forced_cuts(seed, eagerness=0.6):
    """For tasks that run in this process. Two attempts at one task are cut at different records."""
    random = Random(f"cuts {seed}")
    with (
        patch("kubereduce.engine.worker.cutting.Pacer", lambda: PacerByChance(random, eagerness)),
        patch("kubereduce.engine.worker.pacing.key_ranges", lambda *_: random.choice([0, 2, 3]) * bool(eagerness)),
        patch("kubereduce.engine.actions.cuts.slots_for", lambda *_: 3),
    ):
        yield


def tasks_of(run):
    return [stage.tasks for stage in run.history.stages]


def with_and_without_cuts(run):
    with forced_cuts(0, eagerness=1):
        cut = run()
    return cut, run()
