"""Faults at random, from a seed.

Pods, hosts and the store each have a thread, so their faults overlap. A thread deals its kinds of fault from a shuffled
deck, so every kind occurs. The seed fixes the order and the pauses, but not what a pod is doing when it is hit.
"""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from tests.e2e.harness import ApiError
from tests.e2e.harness.job import ROLE_LABEL
from tests.e2e.harness.kube import name_of


class Faults:
    def __init__(self, seed, sandbox, nodes, store):
        self._seed, self._kube, self._operator = seed, sandbox.kube, sandbox.cluster.operator
        self._nodes, self._store = nodes, store
        self._over = threading.Event()
        self._began = time.monotonic()
        self.log = []  # When each fault began, and its kind.

    def tally(self):
        return Counter(kind for _, kind in self.log)

    def kinds(self):
        return {kind for _, deck in self._decks().values() for kind in deck}

    @contextmanager
    def raging(self):
        """Whatever is down at the end is brought back."""
        with ThreadPoolExecutor() as pool:
            threads = [pool.submit(self._deal, name, *deck) for name, deck in self._decks().items()]
            try:
                yield
            finally:
                self._over.set()
        for thread in threads:
            thread.result()

    def _decks(self):
        """For each thread, the range of seconds between its faults, and its faults by name."""
        nodes, store = self._nodes, self._store
        bring_back = partial(nodes.bring_back, nodes.second)
        pods = {
            f"{role} pod {how}": partial(self._lose_pod, role, lose)
            for role in ("coordinator", "map", "reduce")
            for how, lose in {"killed": self._kill, "evicted": self._kube.evict}.items()
        }
        hosts = {
            "operator killed": self._kill_operator,
            "node stopped": partial(self._outage, partial(nodes.stop, nodes.second), bring_back, 25),
            "node cut off": partial(self._outage, partial(nodes.cut_off, nodes.second), bring_back, 25),
        }
        storage = {
            "MinIO killed": partial(self._outage, store.kill, store.start, 5),
            "MinIO frozen": partial(self._outage, store.freeze, store.thaw, 20),
        }
        return {"pods": ((2, 10), pods), "hosts": ((15, 45), hosts), "store": ((30, 90), storage)}

    def _deal(self, name, pauses, deck):
        chance = random.Random(f"{self._seed} {name}")
        while True:
            for kind in chance.sample(sorted(deck), len(deck)):
                if self._over.wait(chance.uniform(*pauses)):
                    return
                luck, began = chance.random(), time.monotonic()
                while not deck[kind](luck):  # A reduce pod lives for only a few seconds.
                    if self._over.wait(1):
                        return
                    began = time.monotonic()
                self.log.append((round(began - self._began), kind))

    # A fault takes a random number below 1, and returns whether it struck.

    def _lose_pod(self, role, lose, luck):
        running = self._kube.list("Pod", labels=f"{ROLE_LABEL}={role}", fields="status.phase=Running")
        names = [name_of(pod) for pod in running if "deletionTimestamp" not in pod["metadata"]]
        try:
            if names:
                lose(names[int(luck * len(names))])
        except ApiError as error:
            if error.status != 404:
                raise
            return False
        return bool(names)

    def _kill(self, pod):
        self._kube.delete("Pod", pod, force=True)

    def _kill_operator(self, luck):
        self._operator.kill()
        return True

    def _outage(self, begin, end, longest, luck):
        begin()
        self._over.wait(longest * (0.2 + 0.8 * luck))
        end()
        return True
