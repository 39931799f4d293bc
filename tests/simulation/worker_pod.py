"""A map or reduce pod. Its host is a model of `worker/host.py`, and its tasks run in the real `execute`."""

import itertools

from kubereduce.base.progress import Failure
from kubereduce.base.sizes import GIB
from kubereduce.engine.protocol import control, messages
from kubereduce.engine.protocol.tasks import TaskError
from kubereduce.engine.worker.attempt import Attempt
from kubereduce.engine.worker.execute import execute
from kubereduce.engine.worker.state import WorkerState
from tests.simulation.pods import Pod, Wire
from tests.simulation.programs import KillsItsPod

SLOW_SECONDS = 50  # Over the task time-out, which must not apply to a task that advances.


class WorkerPod(Pod):
    def start(self):
        environment = self.environment
        self.coordinator = self.world.cluster.by_ip[environment[control.ENV_COORDINATOR]]
        self.setup = None
        self._processes = {}
        self._serial = itertools.count()
        self._wire = Wire(self, self.coordinator, self._obey)
        rule = int(environment[control.ENV_RULE]) if environment.get(control.ENV_RULE) else None
        self._wire.send(self, messages.Enlist(self.name, environment[control.ENV_ROLE], rule, self.name))

    def terminate(self):
        self._wire.send(self, messages.Leave())
        self.exit(143)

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
        if self._replace(process.name):
            self._wire.send(self, messages.Died(process.name, "Crashed", "its worker was killed by signal 11"))

    def _obey(self, order):
        match order:
            case messages.Welcome() if self.setup is None:
                self.setup = order.setup
                for _ in range(int(self.environment[control.ENV_PROCESSES])):
                    self._spawn()
                self.later(0.1, self._beat)
            case messages.Kill():
                self._replace(order.worker)
            case None:
                self.exit(75)
            case _:
                self.exit(0)

    def _beat(self):
        self._wire.send(self, messages.Heartbeat())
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
        self._state = WorkerState(pod.setup, self._world.key, GIB, pod.coordinator.blob)
        self._attempt = self._last = None
        self.wire = Wire(pod, pod.coordinator, self._receive)
        self.wire.send(pod, messages.Ready(pod.name, name))

    def end(self):
        self._attempt = None
        self.wire.close(self._pod)

    def _receive(self, assignment):
        if assignment is None:
            self._pod.later(0.25, self._pod.bury, self)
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
