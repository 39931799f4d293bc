"""A coordinator pod: the real `Tenure`, launched as `pod/coordinator.py` does, with a fault possible at each step."""

from collections import deque
from contextlib import nullcontext, suppress
from functools import partial

import msgspec
from msgspec.structs import replace

from kubereduce.base.errors import JobFailed, StorageError, Superseded, TransientStorageError
from kubereduce.base.progress import Failure, Progress
from kubereduce.engine.protocol.control import ENV_VERDICT, Report, helpers_in
from kubereduce.engine.protocol.messages import Bundle, Heartbeat, Stop
from kubereduce.engine.scheduling.dispatcher import Watchers
from kubereduce.engine.scheduling.transport import Polled
from kubereduce.io.commit import claim_job_folder
from kubereduce.io.storage import Storage
from kubereduce.launch.pod.invitations import line_of
from kubereduce.launch.pod.tenure import Tenure
from kubereduce.launch.usercode.program import Program
from tests.simulation.clock import Killed
from tests.simulation.pods import Pod

_NAP_SECONDS = 1.0  # The real loop looks up more often, which would only cost time here.


class _Network(Polled):
    def __init__(self, pod):
        self.send, self.exchange = pod.send, pod.exchange


class CoordinatorPod(Pod):
    def start(self):
        world, storage = self.world, Storage()
        self.report = Report(0, Progress())
        self.polls = deque()
        self._inbox = []
        self._invitations = []
        self._listening = self._main_ended = self._terminating = False
        self._flush_at = 0
        self._tenure = Tenure(
            name="job",
            run=world.run,
            folder=world.folder,
            key=world.key,
            settings=replace(world.settings, helpers=helpers_in(self.environment)),
            storage=storage,
            transport=_Network(self),
            watchers=Watchers(self._publish, polls=self.polls),
            clock=lambda: world.clock.now,
            claim=partial(claim_job_folder, storage, world.folder, "team", "job", world.uid, world.settings.output),
            program=self._program,
        )
        self.process = world.clock.spawn(self._serve)
        self.process.pod = self

    def blob(self, blob_id):
        return self._tenure.coordinator.blobs.data(blob_id)

    def invite(self, invitation):
        self._invitations.append(invitation)
        self._call(invitation)

    def _call(self, invitation):
        line = line_of(self.world.key, invitation.incarnation, invitation.address)
        for worker in map(self.world.cluster.by_ip.get, invitation.workers):
            self.world.clock.after(self.world.random.uniform(0.001, 0.1), worker.do, worker.allegiance.consider, line)

    def terminate(self):
        """The flush runs in the next turn. If there is none, it has come too late."""
        self._terminating = True
        self.later(self.world.random.uniform(0, 0.5), self.exit, 143)
        if self._listening:
            self.process.wake()

    def exit(self, code):
        super().exit(code)
        self.process.kill()
        self.world.cluster.operator.links.changed(self)

    def lose_node(self, freeze):
        super().lose_node(freeze)
        self.process.frozen |= freeze

    def regain_node(self):
        super().regain_node()
        for invitation in self._invitations[-1:]:  # It may have been deposed since.
            self._call(invitation)
        if self.process.frozen:
            self.process.frozen = False
            self.process.wake()

    def receive(self, wire, message):
        self._inbox.append((wire, message))
        if self._listening and not isinstance(message, Heartbeat):
            self.process.wake()

    def send(self, peer, message):
        self._main_ended |= isinstance(message, Stop)
        peer.send(self, message)

    def exchange(self, timeout):
        self._suffer(self.world.faults.at("turn", self.name))
        if self._terminating or self.world.clock.now >= self._flush_at:
            self._flush()
        self._listening = True
        self.process.sleep(0 if self._inbox else _NAP_SECONDS)
        self._listening = False
        events, self._inbox = self._inbox, []
        return events

    def request(self, what, effect):
        """To the store."""
        world = self.world
        journal = self._tenure.journal
        is_ending = self._main_ended or self.environment.get(ENV_VERDICT) or (journal and journal.past.concluded)
        moment = "late request" if is_ending else "request"
        self._step(moment, f"{self.name}, before {what}", effect)
        world.note(f"{self.name}: {what}")
        answer = effect()
        self._step(moment, f"{self.name}, after {what}", lambda: None)
        return answer

    def _step(self, moment, where, effect):
        if not self.alive:
            raise Killed
        world = self.world
        if world.cluster.wake_zombies(self, where):
            self.process.sleep(world.random.choice([0, 1]))  # They either race it or overtake it.
        fault = world.faults.at(moment, where)
        self._suffer(fault)
        self.process.sleep(world.random.uniform(0.001, 0.02))
        if fault == "answer is lost":
            effect()
        elif fault == "request lands late":
            world.land_late(where, effect)
        elif fault != "request fails":
            return
        raise TransientStorageError(f"the store kept failing at {where}")

    def _suffer(self, fault):
        cluster = self.world.cluster
        match fault:
            case "coordinator crashes":
                self.exit(1)
            case "coordinator is evicted":
                cluster.evict(self.name)
            case "coordinator freezes" | "coordinator is cut off":
                own = [pod for pod in cluster.pods.values() if pod.alive and getattr(pod, "coordinator", None) is self]
                cluster.lose_nodes([self, *self.world.random.choice([[], own])], fault == "coordinator freezes")
            case "job is suspended":
                cluster.suspend()
            case "uploads expire":
                self.world.store.uploads.clear()
            case "an upload expires" if uploads := self.world.store.uploads:
                del uploads[self.world.random.choice(list(uploads))]
            case "operator restarts":
                self.world.clock.after(0, cluster.operator.restart)
            case "poll is repeated":
                self.polls.extend(cluster.operator.links.sent)

    def _program(self):
        if verdict := self.environment.get(ENV_VERDICT):
            raise JobFailed(Failure(*verdict.split(": ", 1)))
        return nullcontext(Program("job", Bundle(), self.world.program))

    def _serve(self):
        try:
            self._publish(Report(0, self._tenure.serve()))
        except Superseded:
            self.exit(143)
        except StorageError:
            self.exit(1)

    def _flush(self):
        journal = self._tenure.journal
        self._flush_at = self.world.clock.now + journal.flush_seconds
        try:
            with suppress(StorageError):
                journal.flush(is_last=self._terminating)
        except Superseded:
            self.exit(143)

    def _publish(self, report):
        if report != self.report and self.alive:
            self.report = msgspec.json.decode(msgspec.json.encode(report), type=Report)
            self.world.cluster.operator.links.changed(self)
