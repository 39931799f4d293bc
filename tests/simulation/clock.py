"""Simulated time, and blocking code that runs in it.

A coordinator is ordinary blocking code, so each has a thread. Only one thread runs at a time, and the order of events
alone decides which, so a seed always gives the same run.
"""

import heapq
import itertools
import threading


class Killed(BaseException):
    """Unwinds a process that has died. Whatever it tries on the way raises this again."""


class Clock:
    def __init__(self, now):
        self.now = now
        self.running = None  # The process that has the turn, or None during an event.
        self._events = []
        self._serial = itertools.count()
        self._processes = []
        self._main = _closed_gate()
        self._next = None
        self._error = None
        self._is_over = False

    def after(self, delay, action, *arguments):
        self.at(self.now + delay, action, *arguments)

    def at(self, moment, action, *arguments):
        heapq.heappush(self._events, (moment, next(self._serial), action, arguments))

    def run(self):
        """Until `stop`. Raises what an event or a process raised."""
        self.yield_turn(self._main)
        self._is_over = True  # A process that is killed below may still set off events, which would never end.
        for process in self._processes:
            process.dead = True
            if not process.ended:
                self.hand_to(process.gate)
                self.yield_turn(self._main)
            process.thread.join()
        if self._error:
            raise self._error

    def stop(self, error=None):
        self._error = self._error or error
        self.hand_to(self._main)

    def spawn(self, target):
        self._processes.append(process := Process(self, target))
        return process

    def hand_to(self, gate):
        self._next = gate

    def yield_turn(self, own_gate):
        """Run events on this thread until one gives a thread the turn. That saves most switches between threads."""
        self.running = None
        while self._next is None and self._events and not self._is_over:
            self.now, _, action, arguments = heapq.heappop(self._events)
            try:
                action(*arguments)
            except Exception as error:
                self.stop(error)
        gate, self._next = self._next or self._main, None
        if gate is not own_gate:
            gate.release()
            if own_gate:
                own_gate.acquire()


class Process:
    def __init__(self, clock, target):
        self.gate = _closed_gate()
        self.dead = self.ended = self.frozen = False
        self._clock = clock
        self._nap = 0  # So that an alarm ends only the sleep that it was set for.
        self.thread = threading.Thread(target=self._live, args=(target,), daemon=True)
        self.thread.start()
        self.wake()

    def sleep(self, seconds):
        """Until then, or until `wake`."""
        self._require_life()
        self.wake(seconds)
        self._clock.yield_turn(self.gate)
        self._clock.running = self
        self._require_life()

    def wake(self, delay=0):
        self._clock.after(delay, self._resume, self._nap)

    def kill(self):
        self.dead, self.frozen = True, False
        self.wake()

    def _resume(self, nap):
        if nap == self._nap and not (self.frozen or self.ended):
            self._nap += 1
            self._clock.hand_to(self.gate)

    def _require_life(self):
        if self.dead:
            raise Killed

    def _live(self, target):
        self.gate.acquire()
        self._clock.running = self
        try:
            self._require_life()
            target()
        except Killed:
            pass
        except BaseException as error:  # Or else this thread would end with the turn, and all others wait for ever.
            self._clock.stop(error)
        self.ended = True
        self._clock.yield_turn(None)


def _closed_gate():
    gate = threading.Lock()
    gate.acquire()
    return gate
