"""A program in a file, its input and a reuse folder. Each run with reuse is compared with a fresh one."""

import os
import textwrap
from pathlib import Path

import kubereduce as kr

RECOMBINING = {"recombine_maps": 2, "recombine_bytes": 0, "recombine_bytes_a_pair": 10**6}  # Of `Tuning`.
WORDS = """
import kubereduce as kr

def mapper(path, line):
    kr.count("lines")
    for word in line.split():
        yield word, line

def reducer(word, lines):
    kr.count("words")
    yield word, "|".join(lines)
"""


class Project:
    def __init__(self, folder, files=6):
        self.folder = Path(folder)
        self.kept = self.folder / "kept"
        self.options = {"workers": 0, "max_attempts": 1, "input": str(self.folder / "in"), "partitions": 2}
        self.write("job.py", WORDS)
        for number in range(files):
            self.write(f"in/{number:02}0.txt", f"the mill {number}\nthe river {number % 3}\n")

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))

    def run(self, **options):
        return kr.run(self.folder / "job.py", **{**self.options, "reuse": self.kept, **options})

    def rerun(self, **options):
        outcome, fresh = self.run(**options), self.run(**options | {"reuse": None})
        assert (outcome.writes, outcome.result, outcome.counters) == (fresh.writes, fresh.result, fresh.counters)
        return outcome

    def stored(self, part):
        return sorted((self.kept / "_reuse-1" / part).iterdir())


def tasks_run(outcome, role=None):
    stages = [stage for stage in outcome.history.stages if role in (None, stage.role)]
    return sum(attempt.outcome == "won" for stage in stages for attempt in stage.attempts)


def changes(outcome):
    return outcome.history.progress.reused.changes


def rewrite_unnoticed(path, text):
    """With the same size, inode and time of modification."""
    before = os.stat(path)
    while os.stat(path).st_ctime_ns == before.st_ctime_ns:
        with open(path, "r+") as file:
            file.write(text)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
