"""Sizes and values at which a coordinator would otherwise run out of something, or lose its voice."""

import math
import resource
import socket
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial

import pytest

from kubereduce.base.errors import UsageError
from kubereduce.base.sizes import GIB, MIB
from kubereduce.engine.planning import sizing
from kubereduce.engine.protocol import door, messages, tls
from kubereduce.engine.protocol.certificate import derive
from kubereduce.engine.protocol.tasks import TaskResult
from kubereduce.engine.scheduling.counters import Ledger
from kubereduce.launch.host.channel import Channel
from tests.support.network import Tapped


@pytest.fixture(params=["tls", "door"])
def connect(request):
    """Gives the network, the workers' ends and the coordinator's ends of that many connections."""
    if request.param == "tls":
        entrance = tls.TlsEntrance(socket.create_server(("127.0.0.1", 0)), derive(b"key", "tasks"))
        dial = tls.Dialler(entrance.listener.getsockname(), derive(b"key", "tasks"))
    else:
        entrance = door.Door()
        dial = partial(door.knock, entrance.outside)
    with ThreadPoolExecutor(1) as pool, ExitStack() as stack:
        network = stack.enter_context(closing(Tapped(entrance)))

        def join(name):
            channel = stack.enter_context(closing(Channel(dial)))
            channel.send(messages.Enlist(name, "map"))
            return channel

        def connect(count):
            joining, peers = [], []
            while len(peers) < count:
                if len(joining) == len(peers):
                    joining.append(pool.submit(join, str(len(peers))))
                peers += [peer for peer, _ in network.exchange(0.01)]
            return network, [future.result() for future in joining], peers

        yield connect


def test_one_thread_sends_while_another_receives(connect):
    network, (channel,), (peer,) = connect(1)
    logs = [bytes([number]) * size for number, size in enumerate([0, 1, 16_371, 16_372, 16_384, 5 * MIB] * 5)]
    with ThreadPoolExecutor(2) as pool:
        echoes = pool.submit(lambda: [channel.receive().data for _ in logs])
        pool.submit(lambda: [channel.send(messages.Heartbeat(log)) for log in logs])
        while not echoes.done():
            for _, message in network.exchange(0.01):
                network.send(peer, messages.Fetched(message.log))
    assert echoes.result() == logs


def test_a_broadcast_is_held_once_however_many_workers_are_fetching_it(connect):
    network, channels, peers = connect(8)
    data = bytes(range(256)) * (MIB // 16)
    tracemalloc.start()
    for peer in peers:
        network.send(peer, messages.Fetched(data))
        network.send(peer, messages.Stop())
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 2 * len(data)
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(lambda: {(each.receive().data == data, type(each.receive())) for each in channels})
        while not reading.done():
            network.exchange(0.01)
    assert reading.result() == {(True, messages.Stop)}


@pytest.mark.parametrize("counts", [{"large": 2**70}, {"\udcff": 1}])
def test_a_report_that_cannot_be_encoded_fails_its_task_by_name(connect, counts):
    network, (channel,), _ = connect(1)
    channel.send(messages.Finished("1-0", TaskResult(counts={"0.0": counts})))
    ((_, report),) = network.exchange(60)
    assert (report.attempt, report.error.retry) == ("1-0", False)
    assert "report cannot be sent" in report.error.failure.message


@pytest.fixture
def file_limits(monkeypatch):
    limits = [70, 1000]
    monkeypatch.setattr(resource, "getrlimit", lambda _: tuple(limits))
    monkeypatch.setattr(resource, "setrlimit", lambda _, new: limits.__setitem__(slice(None), new))
    return limits


def test_the_limit_on_open_files_rises_with_the_workers(connect, file_limits):
    connect(40)
    assert file_limits[0] > 40 + 70


def test_a_hard_limit_on_open_files_is_named(connect, file_limits):
    file_limits[1] = 70
    with pytest.raises(UsageError, match="may open only 70 files"):
        connect(40)


@pytest.mark.parametrize("slots", [1, 7, 1000, 4096])
@pytest.mark.parametrize("size", [GIB, 10**12, 10**13, 10**15])
def test_the_default_number_of_splits_is_bounded_and_fills_every_slot(size, slots):
    assert slots <= -(-size // sizing.split_size(size, slots)) <= 4096


def test_a_count_that_is_not_finite_can_be_repeated_and_taken_back():
    ledger = Ledger()
    for piece, count in [(0, 2), (1, math.inf), (1, math.inf)]:
        ledger.record(piece, {"step": {"n": count}}, partial=False)
        ledger.settle(finished=True)
    assert ledger.totals({}) == {"n": math.inf}
    ledger.record(0, {"step": {"n": math.nan}}, partial=False)
    assert math.isnan(ledger.totals({})["n"])
    ledger.settle(finished=False)
    ledger.record(1, {"step": {"n": 3}}, partial=False)
    assert ledger.totals({"n": 1}) == {"n": 6}
