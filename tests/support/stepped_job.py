"""A word count for the cluster tests in which each input file is one task with a gate of its own."""

import json
from collections import Counter

from tests.e2e.harness import wait_for

FILE_BYTES = 100

PROGRAM = """
    def mapper(path, line):
        hold(line.split()[0])
        for word in line.split():
            yield word, 1

    def reducer(word, counts):
        if word == "all":
            hold("reduce")
        yield word, sum(counts)
"""


class SteppedJob:
    """The task for `in/NAME.txt` waits at the gate of the file's name, and a reduce task at the gate `reduce`."""

    def __init__(self, sandbox, files):
        self.sandbox, self.counts = sandbox, Counter()
        self.gates = {file: sandbox.gate(file.replace("/", "-")) for file in [*files, "reduce"]}
        for file in files:
            line = f"{self.gates[file].name} all"
            sandbox.bucket.put(f"in/{file}.txt", line.ljust(FILE_BYTES - 1) + "\n")
            self.counts.update(line.split())

    def submit(self, name="job", program=PROGRAM, **spec):
        return self.sandbox.submit(program, name, input={"splitSize": FILE_BYTES}, **spec)

    def open(self, *gates):
        """These gates, or all."""
        for name in gates or self.gates:
            self.gates[name].open()
        return self

    def runs(self, gate):
        return len(self.gates[gate].arrivals())

    def wait_journalled(self, job, map_tasks):
        """Wait until a replacement coordinator would know of that many finished map tasks."""
        key = f"_kubereduce/{job.uid}/history.json"  # It is saved after the journal.

        def saved():
            bucket = self.sandbox.bucket
            return bucket.keys(key) and json.loads(bucket.get(key))["progress"]["map"]["done"] >= map_tasks

        wait_for(saved, f"{map_tasks} map tasks in the journal")

    def assert_right(self, job):
        """Returns the final status."""
        status = job.wait_succeeded()
        assert sorted(job.output()) == sorted(self.counts.items())
        return status


def names(pods):
    return [pod["metadata"]["name"] for pod in pods]


def reasons(job):
    return {event["reason"] for event in job.events()}
