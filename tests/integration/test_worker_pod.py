"""A worker pod's own code as a process of this machine: behind a mesh's proxy, and from one coordinator to the next."""

import os
import select
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, closing, suppress

import cloudpickle
import pytest

from kubereduce.engine.protocol import control, messages, tasks, tls
from kubereduce.engine.protocol.certificate import derive
from kubereduce.io.storage import Storage, StorageConfig
from kubereduce.io.storage.scratch import Scratch
from kubereduce.launch.host.channel import Channel
from kubereduce.launch.pod.invitations import Allegiance, Inviter, line_of
from tests.support.network import Tapped

pytestmark = pytest.mark.timeout(120)

KEY = b"key"
IDENTITY = derive(KEY, "tasks")
WORKER = """
import os, socket, sys
from kubereduce.launch.pod import worker
from kubereduce.engine.protocol import control
control.JOB_DIR = control.WORK_DIR = sys.argv[1]
control.TASK_PORT = int(sys.argv[2])
os._exit(worker.serve(socket.socket(fileno=int(sys.argv[3]))))
"""


class Coordinator:
    """The test speaks for it."""

    def __init__(self, address):
        listener = socket.create_server(address)
        self.address, self.network = listener.getsockname(), Tapped(tls.TlsEntrance(listener, IDENTITY))
        self.send, self.close, self._heard = self.network.send, self.network.close, []

    def expect(self, kind):
        while True:
            for event in self._heard:
                if isinstance(event[1], kind):
                    self._heard.remove(event)
                    return event
            self._heard += self.network.exchange(1)

    def welcome(self, setup):
        self.send(self.expect(messages.Enlist)[0], messages.Welcome(setup))
        return self.expect(messages.Ready)


def sidecar(listener, target, drops):
    """While it starts, it drops connections. Then it waits for a client's first bytes, as Linkerd does."""
    for _ in range(drops):
        listener.accept()[0].close()
    with listener.accept()[0] as client, suppress(OSError):
        first = client.recv(1 << 16)
        with socket.create_connection(target) as server:
            server.sendall(first)
            while data := (ready := select.select([client, server], [], [])[0][0]).recv(1 << 16):
                (server if ready is client else client).sendall(data)


def test_a_worker_speaks_first_and_waits_for_a_sidecar_that_starts_late(monkeypatch):
    with closing(Coordinator(("127.0.0.1", 0))) as coordinator, socket.socket() as proxy:
        proxy.bind(("127.0.0.1", 0))
        pauses = []

        def start_after_two_refusals(seconds):
            pauses.append(seconds)
            if len(pauses) == 2:
                proxy.listen()
                threading.Thread(target=sidecar, args=(proxy, coordinator.address, 2), daemon=True).start()

        monkeypatch.setattr(tls.time, "sleep", start_after_two_refusals)
        with closing(Channel(tls.Dialler(proxy.getsockname(), IDENTITY, patience=60))) as channel:
            channel.send(messages.Enlist("pod", "map"))
            coordinator.send(coordinator.expect(messages.Enlist)[0], messages.Stop())
            assert (channel.receive(), len(pauses)) == (messages.Stop(), 4)


def test_a_worker_follows_only_a_sealed_and_higher_number():
    followed = []
    allegiance = Allegiance(KEY, 2, followed.append)
    damaged = line_of(KEY, 3, "fd00::3").replace(b"3 ", b"9 ", 1)
    lines = [b"", b"\xff \n", line_of(b"other", 9, "fd00::9"), damaged]
    for line in lines + [line_of(KEY, number, f"fd00::{number}") for number in (1, 2, 4, 4, 3, 5)]:
        allegiance.consider(line)
    assert followed == ["fd00::4", "fd00::5"]


def test_a_worker_leaves_a_coordinator_that_still_runs_and_keeps_its_cache_unless_a_task_will_not_stop(
    tmp_path, monkeypatch
):
    (tmp_path / control.KEY_FILE).write_bytes(KEY)
    setup = messages.Setup(StorageConfig(), str(tmp_path / "data"), messages.Bundle())
    with ExitStack() as stack:
        first = stack.enter_context(closing(Coordinator(("127.0.0.1", 0))))
        port = first.address[1]
        second, third = (stack.enter_context(closing(Coordinator((f"127.0.0.{n}", port)))) for n in (2, 3))
        calls = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        monkeypatch.setattr(control, "INVITATION_PORT", calls.getsockname()[1])
        place = {control.ENV_POD: "pod", control.ENV_ROLE: "map", control.ENV_NODE: "", control.ENV_COORDINATOR: ""}
        sizes = {control.ENV_PROCESSES: "1", control.ENV_MEMORY: str(1 << 30)}
        command = [sys.executable, "-c", WORKER, str(tmp_path), str(port), str(calls.fileno())]
        pod = stack.enter_context(subprocess.Popen(command, env=os.environ | place | sizes, pass_fds=[calls.fileno()]))
        stack.callback(pod.terminate)

        def take_over(coordinator, number):
            Inviter(KEY).invite(control.Invitation(coordinator.address[0], number, ["127.0.0.1"]))
            return coordinator.welcome(setup)

        def assign(coordinator, worker, name, source, sink):
            coordinator.send(worker, messages.Assign(name, tasks.Task(source, [], sink), []))

        worker, _ = take_over(first, 1)
        assign(first, worker, "cached", tasks.Call(cloudpickle.dumps((lambda *_: "pairs", None))), tasks.Cache())
        assert first.expect(messages.Finished)[1].result.held == ("cached",)
        scratch = Scratch(Storage(), setup.scratch, KEY)
        one_batch = scratch.write("batch", [[cloudpickle.dumps(([0], [Nap(0.05)]))]], 1000).extent()
        assign(first, worker, "long", tasks.ReadPairs([one_batch] * 10_000), tasks.Count())
        first.expect(messages.Advanced)

        worker, ready = take_over(second, 2)
        assert ready == messages.Ready("pod", "pod/0", ["cached"])
        stuck = scratch.write("stuck", [[cloudpickle.dumps(([0], [Nap(999)]))]], 1000).extent()
        assign(second, worker, "stuck", tasks.ReadPairs([stuck]), tasks.Count())
        second.expect(messages.Advanced)

        assert take_over(third, 3)[1] == messages.Ready("pod", "pod/1", [])


class Nap:
    """Takes this long to unpickle."""

    def __init__(self, seconds):
        self.seconds = seconds

    def __reduce__(self):
        return select.select, ([], [], [], self.seconds)
