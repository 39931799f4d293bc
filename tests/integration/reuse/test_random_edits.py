"""Random edits to a program, its helpers, its input and the folder. Each rerun must equal a fresh run.

Set KUBEREDUCE_TEST_HISTORIES to try more.
"""

import os
from random import Random

import pytest

from kubereduce.engine.settings import Tuning
from tests.support.cuts import forced_cuts
from tests.support.jobs import NEEDED_MERGES, SQUEEZED
from tests.support.reusing import RECOMBINING, Project, tasks_run

HISTORIES = int(os.environ.get("KUBEREDUCE_TEST_HISTORIES", 4))
EDITS = 10
TUNINGS = [Tuning(), Tuning(**RECOMBINING), SQUEEZED, Tuning(inline_bytes=0, **NEEDED_MERGES)]

PROGRAM = """{gap}
from collections import namedtuple
from operator import add
import kubereduce as kr
import weights

STOP = {stop}
Word = namedtuple("Word", "text size")

class Scale:
    factor = {factor}

    def of(self, word):
        return self.factor * {size}
{gap}
def mapper(path, line):
    kr.count("lines", {counted})
    for word in line.split():
        if word not in STOP:
            yield {key}, Scale().of(word) + weights.of(word)

def reducer(key, values):
    kr.count("keys")
    yield str(key), {reduction}

def main(job, shift=0):
    {extra}
    side = job.broadcast({side})
    totals = job.read().map_reduce(mapper, reducer, partitioner={partitioner}){cache}
    shifted = totals.map(lambda key, n: [(key[-3:], n + shift + side.value[0] + len(open("notes.txt").read()))])
    shifted.{second}.write()
    return totals.{action}
"""
CHOICES = {
    "gap": ["", "\n\n", "# A comment.\n"],
    "stop": ["{'a', 'b'}", "{'a', 'the'}", "()"],
    "factor": [1, 2],
    "size": ["len(word)", "ord(word[0])"],
    "counted": [1, 2],
    "key": ["word", "word[0]", "Word(word, len(word))"],
    "reduction": ["sum(values)", "sum(values) + 1", "max(values)", "next(values)", "len(list(values))"],
    "extra": ["pass", "job.read().map(mapper)", "job.read().map(mapper).take(1)"],
    "side": ["[0]", "[1]", "[job.read().count()]"],
    "partitioner": ["None", "None", "lambda key, count: len(key) % count"],
    "cache": ["", ".cache()"],
    "second": [
        "reduce_by_key(add)",
        "sort_by_key()",
        "join(job.pairs([('the', 1), ('ill', shift)]), 'left')",
        "union(totals).group_by_key()",
        "filter(lambda key, n: n % 2).distinct()",
        "map(lambda key, n: [(key, 1 / (n % 3))], max_errors=99)",
        "map_batches(lambda frame: frame).repartition(2)",
    ],
    "action": ["count()", "fold(0, add)", "top(2)"],
}
VOCABULARY = ["the", "a", "b", "mill", "river", "turns", "wheel"]


@pytest.mark.parametrize("seed", range(HISTORIES))
def test_a_history(tmp_path, seed):
    random, project = Random(seed), Project(tmp_path, files=8)
    chosen = {name: random.choice(choices) for name, choices in CHOICES.items()}
    project.options["files"] = [tmp_path / "notes.txt"]
    project.options["tuning"] = TUNINGS[seed % len(TUNINGS)]

    def program():
        name = random.choice(list(CHOICES))
        chosen[name] = random.choice(CHOICES[name])
        project.write("job.py", PROGRAM.format(**chosen))

    def helper():
        project.write("weights.py", f"BONUS = {random.randrange(3)}\ndef of(word): return BONUS")

    def notes():
        project.write("notes.txt", "x" * random.randrange(3))

    def new_or_changed_file():
        lines = (" ".join(random.choices(VOCABULARY, k=3)) + "\n" for _ in range(random.randrange(4)))
        project.write(f"in/{random.randrange(16) * 5:03}.txt", "".join(lines))

    def deleted_file():
        if len(paths := sorted((tmp_path / "in").iterdir())) > 2:
            random.choice(paths).unlink()

    def setting():
        name, values = random.choice(
            [("partitions", [1, 2, 3]), ("params", [{}, {"shift": 1}]), ("split_size", [None, 20])]
        )
        project.options[name] = random.choice(values)

    def damage():
        paths = sorted(path for path in project.kept.rglob("*") if path.is_file())
        for path in random.sample(paths, len(paths) // 4):
            path.unlink() if random.random() < 0.5 else path.write_bytes(path.read_bytes()[::-1])

    for start in (program, helper, notes):
        start()
    for _ in range(EDITS):
        with forced_cuts(random.random(), random.choice([0, 0, 0.3])):
            project.rerun()
        random.choice([*[program] * 4, helper, notes, *[new_or_changed_file] * 2, deleted_file, setting, damage])()
    project.rerun()
    assert tasks_run(project.run()) == 0
