"""Well-formed messages in any order, from any connection, neither break the coordinator nor stop its stage."""

from collections import Counter, deque
from random import Random

import pytest

from kubereduce.base.progress import Failure
from kubereduce.engine.protocol import messages, tasks
from kubereduce.engine.protocol.control import PodLoss, Poll
from kubereduce.engine.scheduling.dispatcher import Dispatcher, Watchers
from kubereduce.engine.scheduling.scheduler import Scheduler
from kubereduce.engine.scheduling.tracker import Tracker
from kubereduce.engine.scheduling.transport import Polled
from kubereduce.engine.scheduling.work import TaskSet, TaskState
from kubereduce.engine.settings import Settings
from kubereduce.io.storage import StorageConfig

TASKS = 12
TURNS = 150
HOSTS = ["a", "b", "c"]


class Storm(Polled):
    """The transport and the observer: first nonsense, then one honest pod."""

    def __init__(self, seed):
        self.random, self.now, self.turns = Random(seed), 0.0, 0
        self.assigned = {}  # Each attempt's connection and task.
        self.wins = Counter()
        self.polls, self.replies = deque(), []
        self.peers = list(range(6))
        settings = Settings(max_attempts=10**6, task_timeout=20, slots=2)
        setup = messages.Setup(StorageConfig(), "", messages.Bundle())
        watchers = Watchers(on_report=lambda report: None, on_log=lambda pod, log: None, polls=self.polls)
        self.tracker, scheduler = Tracker("job", self.clock), Scheduler(settings, 0, self.send, self.clock)
        self.dispatcher = Dispatcher(scheduler, self.tracker, self, watchers, self.clock, setup, {}.get, [].append, 2)
        self.failed = self.tracker.failed

    def clock(self):
        return self.now

    def started(self, attempt):
        self.tracker.started(self.record, attempt)

    def run(self):
        states = [
            TaskState(index, ("map", self.random.choice([None, 0])), 1, f"cached-{index % 3}") for index in range(TASKS)
        ]
        stage = TaskSet(states, lambda index: tasks.Task(tasks.Call(bytes([index])), [], tasks.Count()), self)
        self.record = self.tracker.begin_stage("fuzz", ["fuzz"], states, feeds_reducers=False)
        self.dispatcher.start(stage)
        self.dispatcher.wait(lambda: stage.has_ended)
        self.dispatcher.stop(stage)
        return stage

    def describe(self, task, step):
        return f"task {task.index}", ""

    def ended(self, attempt, outcome, result):
        self.tracker.ended(attempt, outcome, result)
        if result:
            self.wins[attempt.task.index] += 1
            assert result.warnings == [attempt.name, repr(attempt.worker.peer)], "the result is another's"

    def send(self, peer, message):
        if isinstance(message, messages.Assign):
            assert message.attempt not in self.assigned
            self.assigned[message.attempt] = peer
            if peer == "honest worker":
                self.replies.append((peer, self._finished(peer, message.attempt)))

    def exchange(self, timeout):
        self.turns += 1
        if self.turns <= TURNS:
            self.now += self.random.choice([0, 0.01, 0.3, 1.5, 1.9, 5])
            return [self._nonsense() for _ in range(self.random.randrange(4))]
        assert self.turns < TURNS + 200, "the stage hangs"
        self.now += 1
        events, self.replies = self.replies, []
        greeting = [("honest", messages.Enlist("honest", "map")), ("honest worker", messages.Ready("honest", "0"))]
        return [*greeting * (self.turns == TURNS + 1), ("honest", messages.Heartbeat()), *events]

    def _finished(self, peer, attempt):
        return messages.Finished(attempt, tasks.TaskResult(warnings=[attempt, repr(peer)], held=("cached-0",)))

    def _nonsense(self):
        choice = self.random.choice
        host, worker, attempt = choice(HOSTS), choice("xyz"), choice(["?", *list(self.assigned)[-4:]])
        peer = choice(self.peers)
        if self.random.random() < 0.05:
            self.polls.append(Poll(losses=[PodLoss(host, choice(["Crashed", "Disrupted", "OutOfMemory"]))]))
        owner = choice([peer, self.assigned.get(attempt, peer)])
        error = tasks.TaskError(Failure(choice(["Exception", "OutOfMemory"]), "boom"), retry=True)
        peer, message = choice(
            [
                (peer, messages.Enlist(host, choice(["map", "map", "reduce"]), choice([None, 0, 7]))),
                *[(peer, messages.Ready(host, worker))] * 3,
                *[(peer, messages.Heartbeat(b"log"))] * 2,
                (peer, messages.Died(worker, choice(["Crashed", "OutOfMemory"]), "")),
                (peer, choice([None, messages.Leave(), messages.Advanced(), messages.Fetch("?")])),
                (owner, self._finished(owner, attempt)),
                (owner, messages.Finished(attempt, None, error)),
            ]
        )
        if peer not in self.peers:
            return choice(self.peers), messages.Advanced()
        if message is None:  # Nothing follows the end of a connection.
            self.peers[self.peers.index(peer)] = max(self.peers) + 1
        return peer, message


@pytest.mark.parametrize("first", range(0, 500, 100))
def test_every_task_gets_exactly_one_winner(first):
    by_nonsense = 0
    for seed in range(first, first + 100):
        stage = (storm := Storm(seed)).run()
        assert (stage.error, storm.wins) == (None, dict.fromkeys(range(TASKS), 1)), f"seed {seed}"
        assert storm.dispatcher.progress().map.running == 0 and not storm.dispatcher.scheduler.busy_hosts()
        by_nonsense += sum("honest" not in task.result.warnings[1] for task in stage.tasks)
    assert by_nonsense > 100  # The storm does reach the winner's path.


@pytest.mark.parametrize(("patience", "answers"), [(3, [("late", messages.Stop())]), (0, [])])
def test_a_pod_that_comes_after_the_end_is_sent_home_unless_a_successor_needs_it(patience, answers):
    storm, sent = Storm(0), []
    storm.send = lambda *sending: sent.append(sending)
    storm.dispatcher.close(patience)
    storm.dispatcher.hear([("late", messages.Enlist("late", "map"))])
    assert sent == answers
