"""Simulated workers: real connections and messages, and tasks that finish at once without reading or writing."""

import selectors
import time
from array import array
from collections.abc import Iterator
from contextlib import closing

from kubereduce.base.progress import Role
from kubereduce.engine.protocol import messages, tasks, tls
from kubereduce.engine.protocol.certificate import derive
from kubereduce.io.storage.scratch import Stored
from kubereduce.launch.host.channel import Channel

PROCESSES_A_POD = 4
RANGE_BYTES = 1 << 19


class Fleet:
    """`size` map workers, and as many reduce workers, which wait meanwhile."""

    def __init__(self, address: tuple[str, int], key: bytes, size: int) -> None:
        self._selector = selectors.DefaultSelector()
        self._hosts: list[Channel] = []
        roles: list[Role] = ["map", "reduce"]
        workers, connect = [], tls.Dialler(address, derive(key, "tasks"))
        for role in roles:
            for first in range(0, size, PROCESSES_A_POD):
                pod = f"load-0123ab-{role}-{first}"
                self._hosts.append(host := Channel(connect))
                host.send(messages.Enlist(pod, role, None, f"node-{first // 32}"))
                host.receive()
                self._selector.register(host.fileno(), selectors.EVENT_READ, host)
                for number in range(min(PROCESSES_A_POD, size - first)):
                    workers.append((Channel(connect), messages.Ready(pod, f"{pod}/{number}")))
        for channel, ready in workers:
            self._selector.register(channel.fileno(), selectors.EVENT_READ, channel)
            channel.send(ready)

    def work(self) -> Iterator[tasks.Task]:
        """Each task as it finishes, until the coordinator sends the pods home."""
        next_beat = 0.0
        while True:
            for key, _ in self._selector.select(messages.HEARTBEAT_SECONDS):
                if not isinstance(order := key.data.receive(), messages.Assign):
                    return
                key.data.send(messages.Finished(order.attempt, _result(order)))
                yield order.task
            if time.monotonic() >= next_beat:
                next_beat = time.monotonic() + messages.HEARTBEAT_SECONDS
                for host in self._hosts:
                    host.send(messages.Heartbeat())

    def close(self) -> None:
        for key in self._selector.get_map().values():
            key.data.close()
        self._selector.close()


def wait_for_a_task(address: tuple[str, int], key: bytes) -> None:
    """As the first pod to reach a coordinator would. It then leaves, which costs the task nothing."""
    connect = tls.Dialler(address, derive(key, "tasks"))
    with closing(Channel(connect)) as host, closing(Channel(connect)) as worker:
        host.send(messages.Enlist("first", "map"))
        host.receive()
        worker.send(messages.Ready("first", "first/0"))
        assert isinstance(worker.receive(), messages.Assign)
        host.send(messages.Leave())


def _result(order: messages.Assign) -> tasks.TaskResult:
    task = order.task
    result = tasks.TaskResult(pairs=1, pairs_in=1)
    if isinstance(task.sink, tasks.Partition):
        result.stored = _stored(
            order.attempt, -(-task.sink.partitions // task.sink.width), RANGE_BYTES * task.sink.width
        )
        result.counts = {"1.0": {"maps": 1}}
    elif isinstance(band := task.source, tasks.ReadBand):
        result.stored = _stored(order.attempt, band.partitions, RANGE_BYTES * len(band.sections))
    return result


def _stored(name: str, sections: int, size: int) -> Stored:
    return Stored(name, array("Q", range(0, size * (sections + 1), size)).tobytes())
