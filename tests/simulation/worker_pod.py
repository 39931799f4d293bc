"""A map or reduce pod. Its host is a model of `worker/host.py`, and its tasks run in the real `execute`."""

import itertools

from kubereduce.base.progress import Failure
from kubereduce.base.sizes import GIB
from kubereduce.engine.protocol import control, messages
from kubereduce.engine.protocol.tasks import TaskError
from kubereduce.engine.worker.attempt import Attempt
from kubereduce.engine.worker.execute import execute
from kubereduce.engine.worker.state import WorkerState
from kubereduce.launch.pod.invitations import Allegiance
from tests.simulation.pods import Pod, Wire
from tests.simulation.programs import KillsItsPod

PATIENCE_SECONDS = 120
SLOW_SECONDS = 50  # Over the task time-out, which must not apply to a task that advances.


class WorkerPod(Pod):
    def start(self):
        environment = self.environment
        self.coordinator = self.setup = self._wire = None
        self.served = []  # The number of each coordinator that it has followed.
        self.allegiance = Allegiance(self.world.key, int(environment[control.ENV_INCARNATION]), self._follow)
        self._processes = {}
        self._serial = itertools.count()
        self._follow(environment[control.ENV_COORDINATOR])

    def terminate(self):
        self._say(messages.Leave())
        self.exit(143)

    def _follow(self, address):
        self.coordinator = self.world.cluster.by_ip.get(address)
        self.served += [int(self.coordinator.environment[control.ENV_INCARNATION])] if self.coordinator else []
        self._dial()

    def _dial(self):
        if self._wire:
            self._wire.close(self)
        for process in self._processes.values():
            process.end()
        self._wire, self._dialled = None, (dialled := object())
        if self.coordinator and self.coordinator.alive:
            environment = self.environment
            rule = int(environment[control.ENV_RULE]) if environment.get(control.ENV_RULE) else None
            self._wire = Wire(self, self.coordinator, lambda order: self._dialled is dialled and self._obey(order))
            self._is_welcome = False
            self._say(messages.Enlist(self.name, environment[control.ENV_ROLE], rule, self.name))
        else:
            self.later(PATIENCE_SECONDS, lambda: self._dialled is dialled and self.exit(75))

    def _say(self, message):
        if self._wire:
            self._wire.send(self, message)

    def suffer(self, fault, wire):
        match fault:
            case "pod crashes":
                self.exit(1)
            case "pod runs out of memory":
                self.exit(137)
            case "pod is evicted":
                self.world.cluster.evict(self.name)
            case "pod freezes":
                self.world.cluster.lose_nodes([self], freeze=True)
            case "process crashes":
                for process in [process for process in self._processes.values() if process.wire is wire]:
                    self.bury(process)

    def bury(self, process):
        if process.is_connected and self._replace(process.name):
            self._say(messages.Died(process.name, "Crashed", "its worker was killed by signal 11"))

    def _obey(self, order):
        match order:
            case messages.Welcome() if not self._is_welcome:
                if self.setup is None:
                    self.later(0.1, self._beat)
                self.setup, self._is_welcome = order.setup, True
                for process in self._processes.values():
                    process.connect()
                while len(self._processes) < int(self.environment[control.ENV_PROCESSES]):
                    self._spawn()
            case messages.Kill():
                self._replace(order.worker)
            case None:
                self._dial()
            case _:
                self.exit(0)

    def _beat(self):
        self._say(messages.Heartbeat())
        self.later(messages.HEARTBEAT_SECONDS, self._beat)

    def _spawn(self):
        process = _Process(self, f"{self.name}/{next(self._serial)}")
        self._processes[process.name] = process

    def _replace(self, name):
        if process := self._processes.pop(name, None):
            process.end()
            self._spawn()
        return process


class _Process:
    def __init__(self, pod, name):
        self.name, self._pod, self._world = name, pod, pod.world
        self._state = WorkerState(pod.setup, self._world.key, GIB, lambda blob_id: pod.coordinator.blob(blob_id))
        self.connect()

    def connect(self):
        pod = self._pod
        self._attempt = self._last = None
        self.wire = wire = Wire(pod, pod.coordinator, lambda message: self._receive(wire, message))
        self.is_connected = True
        wire.send(pod, messages.Ready(pod.name, self.name, self._state.keep_only_datasets()))

    def end(self):
        self._attempt, self.is_connected = None, False
        self.wire.close(self._pod)

    def _receive(self, wire, assignment):
        if wire is not self.wire or not self.is_connected:
            return
        if assignment is None:
            self._pod.later(2, lambda: wire is self.wire and self._pod.bury(self))
            return
        if self._last and int(assignment.attempt.split("-")[1]) <= int(self._last.split("-")[1]):
            return  # A repeat.
        fault = self._world.faults.at("task", f"{self.name}, attempt {assignment.attempt}")
        self._attempt = self._last = assignment.attempt
        seconds = SLOW_SECONDS if fault == "task is slow" else self._world.random.uniform(0.2, 1) * self._world.pace
        if fault == "assignment is lost":
            return
        self._state.forget(assignment.forget)
        for moment in range(0, int(seconds) + 1, 5):
            self._pod.later(moment, self._say, assignment, messages.Advanced())
        if fault == "task raises":
            error = TaskError(Failure("Exception", "the task raised"), retry=True)
            self._pod.later(seconds, self._say, assignment, messages.Finished(assignment.attempt, None, error))
        elif fault != "task hangs":
            self._pod.later(seconds / 2, self._execute, assignment, seconds / 2)
        if fault:
            self._pod.later(self._world.random.uniform(0, seconds), self._pod.suffer, fault, self.wire)

    def _execute(self, assignment, rest):
        if self._attempt == assignment.attempt:
            report = execute(attempt := Attempt(assignment, self._state))
            if isinstance(attempt.error, KillsItsPod):
                self._pod.exit(1)
            self._pod.later(rest, self._say, assignment, report)

    def _say(self, assignment, message):
        if self._attempt == assignment.attempt:
            self.wire.send(self._pod, message)
