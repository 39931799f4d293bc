"""A real `Network`, whose events a test takes in its own thread."""

import queue
import threading

from kubereduce.engine.scheduling.network import Network


class Tapped:
    is_busy = False

    def __init__(self, entrance):
        self.news, self._heard, self._network = threading.Event(), queue.SimpleQueue(), Network(entrance)
        self.send, self.close = self._network.send, self._network.close
        self._network.start(self)

    def hear(self, events):
        if events:
            self._heard.put(events)

    def fail(self, error):
        self._heard.put(error)

    def exchange(self, timeout):
        try:
            heard = self._heard.get(timeout=timeout)
        except queue.Empty:
            return []
        if isinstance(heard, BaseException):
            raise heard
        return heard
