"""Gates hold a program at a known point until the test lets it go, so that a fault always lands mid-task.

A program calls `hold("NAME")`, or `hold("NAME", label)`. That leaves a note in the bucket, and returns once the gate
is open. An open gate still takes notes, and so counts how often a step ran.
"""

import itertools
from typing import NamedTuple

from tests.e2e.harness.waiting import wait_for

PREFIX = "gates/"

# Appended to a program, which keeps its line numbers.
HOLD_SOURCE = """

def hold(gate, label=""):
    import os, time, urllib.request

    def insist(name, **request):
        while True:
            try:
                urllib.request.urlopen(urllib.request.Request(GATES_URL + gate + name, **request), timeout=30).close()
                return
            except OSError:
                time.sleep(0.5)

    where = [os.environ.get("KUBEREDUCE_" + name, "") for name in ("POD", "NODE", "ROLE")]
    note = "~".join([str(time.time_ns()), *where, str(label).encode().hex()])
    insist("/arrived/" + note, method="PUT", data=b"")
    insist("/open")
"""


def hold_source(endpoint, bucket):
    return HOLD_SOURCE.replace("GATES_URL", repr(f"{endpoint}/{bucket.name}/{PREFIX}"))


class Arrival(NamedTuple):
    pod: str
    node: str
    role: str
    label: str
    time: float  # Unix time in the pod.


class Gate:
    def __init__(self, sandbox, name):
        self.sandbox, self.name = sandbox, name

    def arrivals(self):
        """Every call of `hold` so far, oldest first."""
        keys = self.sandbox.bucket.keys(f"{PREFIX}{self.name}/arrived/")
        notes = [key.rpartition("/")[2].split("~") for key in keys]
        return [Arrival(*where, bytes.fromhex(label).decode(), int(time) / 1e9) for time, *where, label in notes]

    def wait(self, count=1):
        """The `count`-th arrival."""
        __tracebackhide__ = True

        looks = itertools.count(1)

        def arrived():
            if next(looks) % 10 == 0:
                self.sandbox.refuse_failed_jobs()
            return self.arrivals()[count - 1 :]

        return wait_for(arrived, f"arrival {count} at gate {self.name!r}")[0]

    def open(self):
        self.sandbox.bucket.put(f"{PREFIX}{self.name}/open", b"")
        return self

    def close(self):
        self.sandbox.bucket.client.delete_object(Bucket=self.sandbox.bucket.name, Key=f"{PREFIX}{self.name}/open")
