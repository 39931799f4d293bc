"""Named situations for the scheduler, with a clock that the test moves."""

import pytest

from kubereduce.base.progress import Failure
from kubereduce.engine.protocol import messages, tasks
from kubereduce.engine.protocol.control import Demand, PodLoss
from kubereduce.engine.scheduling.scheduler import Scheduler
from kubereduce.engine.scheduling.work import TaskSet, TaskState
from kubereduce.engine.settings import Settings


class Bench:
    """A scheduler, and the hosts and observer around it. Worker `a/0` belongs to host `a`."""

    def __init__(self, **settings):
        defaults = {"max_attempts": 2, "speculation": True, "task_timeout": 600}
        self.now = 0.0
        self.hosts = []
        self.holding = {}
        self.killed = []
        self.failures = []
        self.scheduler = Scheduler(Settings(**defaults | settings), 1, self.send, lambda: self.now)

    def send(self, peer, message):
        if isinstance(message, messages.Assign):
            self.holding[peer] = message
        elif isinstance(message, messages.Kill):
            self.killed.append(message.worker)

    def describe(self, task, step):
        return f"task {task.index}", ""

    def started(self, attempt):
        pass

    def ended(self, attempt, outcome, result):
        pass

    def failed(self, task, failure):
        self.failures.append(failure)

    def start(self, count=1, rules=None, cached=None, role="map"):
        states = [TaskState(i, (role, rules and rules[i]), 100, cached and cached[i]) for i in range(count)]
        self.stage = TaskSet(states, lambda i: tasks.Task(tasks.Call(b"%d" % i), [], tasks.Count()), self)
        self.scheduler.start(self.stage)
        self.scheduler.dispatch()

    def say(self, peer, message):
        self.scheduler.receive(peer, message)
        self.scheduler.dispatch()

    def join(self, host, workers=1, role="map", rule=None):
        self.hosts.append(host)
        self.say(host, messages.Enlist(host, role, rule))
        self.say(host, messages.Heartbeat())
        for number in range(workers):
            self.say(f"{host}/{number}", messages.Ready(host, f"{host}/{number}"))

    def task_of(self, worker):
        return int(self.holding[worker].task.source.function) if worker in self.holding else None

    def finish(self, worker, **result):
        self.say(worker, messages.Finished(self.holding.pop(worker).attempt, tasks.TaskResult(**result)))

    def fail(self, worker, retry=True):
        error = tasks.TaskError(Failure("Exception", "boom", traceback="trace"), retry)
        self.say(worker, messages.Finished(self.holding.pop(worker).attempt, None, error))

    def wait(self, seconds, silent=()):
        for _ in range(seconds):
            self.now += 1
            for host in set(self.hosts) - set(silent):
                self.scheduler.receive(host, messages.Heartbeat())
            self.scheduler.tick()


@pytest.fixture
def bench():
    return Bench()


def test_a_task_fails_for_good_after_max_attempts(bench):
    bench.join("a")
    bench.start()
    bench.fail("a/0")
    assert bench.stage.error is None
    bench.fail("a/0")
    assert bench.stage.error.failure.attempt == 2
    assert bench.task_of("a/0") is None


def test_one_throttled_worker_slows_the_others_until_the_store_keeps_up(bench):
    bench.join("a", workers=2)
    bench.start(40)
    assert bench.holding["a/1"].gap == 0
    bench.say("a/0", messages.Finished(bench.holding.pop("a/0").attempt, tasks.TaskResult(), gap=0.2))
    bench.finish("a/1")
    assert bench.holding["a/1"].gap > 0.03
    for _ in range(30):
        bench.finish("a/1")
    assert bench.holding["a/1"].gap < 0.0001


def test_a_fault_that_would_recur_is_not_retried(bench):
    bench.join("a")
    bench.start()
    bench.fail("a/0", retry=False)
    assert bench.stage.error.failure.attempt == 1


def test_a_pod_takes_only_tasks_of_its_role(bench):
    bench.join("r", role="reduce")
    bench.start(3)
    assert bench.holding == {}
    assert bench.scheduler.demand() == [Demand("map", None, 3)]


def test_a_helper_takes_what_the_other_role_leaves_and_no_rule_covers():
    bench = Bench(helpers=("reduce",))
    bench.join("r", role="reduce")
    bench.join("m")
    bench.start(1)
    assert list(bench.holding) == ["m/0"]
    bench.start(2, rules=[0, None])
    assert bench.task_of("r/0") == 1
    bench.finish("r/0")
    bench.wait(11)
    assert bench.task_of("r/0") is None


def test_a_pod_with_a_required_rule_helps_to_reduce():
    bench = Bench(helpers=("map",), locality_required=True)
    bench.join("m", rule=1)
    bench.start(1, role="reduce")
    assert bench.task_of("m/0") == 0


def test_what_a_reduce_pod_has_cached_is_mapped_there():
    bench = Bench(helpers=("map", "reduce"))
    bench.join("m")
    bench.join("r", role="reduce")
    bench.start(1, role="reduce")
    bench.finish("r/0", held=("x",))
    bench.start(1, cached=["x"])
    assert list(bench.holding) == ["r/0"]


def test_after_an_out_of_memory_kill_a_task_waits_for_a_pod_of_its_own_role():
    bench = Bench(helpers=("map", "reduce"))
    bench.join("m", workers=2)
    bench.start(1, role="reduce")
    del bench.holding["m/0"]
    bench.say("m", messages.Died("m/0", "OutOfMemory", "it was killed"))
    assert (bench.holding, bench.scheduler.helpers, bench.scheduler.out_of_memory) == ({}, (), {"reduce": 1})


@pytest.mark.parametrize("farewell", [messages.Leave(), None])
def test_an_eviction_costs_no_attempt(bench, farewell):
    bench.start()
    for host in "abc":
        bench.join(host)
        assert bench.task_of(f"{host}/0") == 0
        bench.say(host, farewell)
        bench.scheduler.explain(PodLoss(host, "Disrupted"))
    assert bench.failures == []


def test_a_pod_that_is_evicted_for_its_disk_says_farewell_and_still_costs_an_attempt(bench):
    bench.start()
    for host in "ab":
        bench.join(host)
        bench.say(host, messages.Leave())
        bench.scheduler.explain(PodLoss(host, "Crashed", "it passed the limit of 10Mi"))
    assert len(bench.failures) == 2 and "10Mi" in bench.stage.error.failure.message


def test_after_a_pod_crash_its_tasks_pay_once_and_retry_singly(bench):
    bench.join("a", workers=2)
    bench.start(2)
    bench.say("a", None)
    for _ in range(2):
        bench.scheduler.explain(PodLoss("a", "OutOfMemory", "at its limit of 1 GiB"))
    bench.join("b", workers=2)
    assert [failure.reason for failure in bench.failures] == ["OutOfMemory"] * 2
    assert "1 GiB" in bench.failures[0].message
    assert bench.scheduler.out_of_memory == {"map": 1}
    assert bench.holding["b/0"].shrink == 1
    assert bench.task_of("b/1") is None
    bench.finish("b/0")
    assert len({"b/0", "b/1"} & set(bench.holding)) == 1


def test_a_silent_pod_loses_its_tasks_and_its_late_result_changes_nothing(bench):
    bench.join("a")
    bench.start()
    bench.join("b")
    bench.wait(11, silent=["a"])
    assert bench.scheduler.silent == ["a"]
    bench.finish("a/0", pairs=1)
    assert bench.stage.unfinished == 1
    bench.finish("b/0", pairs=2)
    assert (bench.stage.unfinished, bench.stage.tasks[0].result.pairs, bench.failures) == (0, 2, [])


def test_a_pause_of_the_coordinator_is_not_blamed_on_the_pods(bench):
    bench.join("a")
    bench.start()
    bench.now += 3600
    bench.scheduler.tick()
    assert (bench.scheduler.silent, bench.failures) == ([], [])


def test_only_a_task_without_progress_times_out():
    bench = Bench(task_timeout=5)
    bench.join("a", workers=2)
    bench.start(2)
    for _ in range(8):
        bench.say("a/0", messages.Advanced())
        bench.wait(1)
    assert bench.killed == ["a/1"]
    assert [failure.reason for failure in bench.failures] == ["Stalled"]


@pytest.mark.parametrize("winner, loser", [("a/0", "b/0"), ("b/0", "a/0")])
def test_a_straggler_gets_a_copy_and_one_of_them_wins(bench, winner, loser):
    bench.join("a")
    bench.join("b")
    bench.start(2)
    bench.finish("b/0")
    bench.wait(6)
    assert bench.task_of("a/0") == bench.task_of("b/0") == 0
    bench.finish(winner, pairs=1)
    bench.finish(loser, pairs=2)
    assert (bench.killed, bench.stage.unfinished, bench.stage.tasks[0].result.pairs) == ([loser], 0, 1)


def test_speculation_can_be_turned_off():
    bench = Bench(speculation=False)
    bench.join("a")
    bench.join("b")
    bench.start(2)
    bench.finish("b/0")
    bench.wait(60)
    assert bench.task_of("b/0") is None


def test_tasks_return_to_the_worker_that_holds_their_input(bench):
    bench.join("a", workers=2)
    bench.start(2)
    bench.finish("a/0", held=("x",))
    bench.finish("a/1", held=("y",))
    bench.scheduler.stop(bench.stage)
    bench.start(2, cached=["y", "x"])
    assert (bench.task_of("a/0"), bench.task_of("a/1")) == (1, 0)


def test_a_worker_of_an_earlier_coordinator_gets_the_task_that_it_holds_and_forgets_what_no_longer_counts(bench):
    bench.scheduler.inherit(["x", "y", "freed"])
    bench.scheduler.release_objects(["freed"])
    bench.start(2, cached=["x", "y"])
    bench.join("a", workers=0)
    bench.say("a/0", messages.Ready("a", "a/0", ["freed", "x", "never journalled"]))
    assert (bench.task_of("a/0"), bench.holding["a/0"].forget) == (0, ["freed", "never journalled"])


@pytest.mark.parametrize("required, stolen", [(True, None), (False, 0)])
def test_a_pod_steals_another_rules_task_only_under_preferred_and_only_when_idle(required, stolen):
    bench = Bench(locality_required=required)
    bench.join("a", rule=1)
    bench.start(2, rules=[0, 1])
    assert bench.task_of("a/0") == 1
    bench.finish("a/0")
    bench.wait(9)
    assert bench.task_of("a/0") is None
    bench.wait(2)
    assert bench.task_of("a/0") == stolen


def test_a_pod_that_is_lost_before_its_first_heartbeat_falls_silent(bench):
    bench.start()
    bench.say("a", messages.Enlist("a", "map"))
    bench.say("a/0", messages.Ready("a", "a/0"))
    assert bench.task_of("a/0") == 0
    bench.wait(11)
    assert (bench.scheduler.silent, bench.failures) == (["a"], [])


def test_a_worker_whose_death_was_told_before_it_was_known_does_not_keep_its_task(bench):
    bench.join("a", workers=0)
    bench.start()
    bench.say("a", messages.Died("a/0", "Crashed", "signal 9"))
    bench.say("a/0", messages.Ready("a", "a/0"))
    bench.say("a/0", None)
    bench.say("a/1", messages.Ready("a", "a/1"))
    bench.wait(4)
    assert bench.task_of("a/1") == 0


def test_an_idle_worker_that_loses_its_connection_is_replaced(bench):
    bench.join("a")
    bench.say("a/0", None)
    assert bench.killed == ["a/0"]


def test_a_local_run_fails_if_no_worker_lives_to_take_a_task(bench):
    bench.join("local", workers=0, role=None)
    bench.start()
    for number in range(100):
        bench.say("local", messages.Died(f"local/{number}", "Crashed", "its worker exited with code 1"))
    assert bench.stage.error.failure.message.endswith("before they take a task: its worker exited with code 1")


def test_every_worker_forgets_a_blob_and_only_its_holder_a_cached_object(bench):
    bench.join("a", workers=2)
    bench.start(2)
    bench.finish("a/0", held=("x",))
    bench.finish("a/1")
    bench.scheduler.stop(bench.stage)
    bench.scheduler.release_blobs(["code"])
    bench.scheduler.release_objects(["x", "y"])
    bench.start(2)
    assert [bench.holding[worker].forget for worker in ("a/0", "a/1")] == [["code", "x"], ["code"]]


def test_tasks_that_are_slow_to_build_go_out_over_several_turns(bench):
    def take_a_second(attempt):
        bench.now += 1

    bench.join("a", workers=2)
    bench.started = take_a_second
    bench.start(2)
    assert (len(bench.holding), bench.scheduler.has_offers) == (1, True)
    bench.scheduler.dispatch()
    assert len(bench.holding) == 2


def kill_the_first_task_for_its_memory(bench):
    bench.join("a", workers=2)
    bench.join("b", workers=2)
    bench.start(20)
    victim = next(worker for worker in bench.holding if bench.task_of(worker) == 0)
    assert victim == "a/0"
    del bench.holding[victim]
    bench.say("a", messages.Died(victim, "OutOfMemory", "it was killed"))
    bench.say("a/2", messages.Ready("a", "a/2"))


def test_one_pod_runs_empty_for_a_task_that_must_run_alone_and_the_others_go_on(bench):
    kill_the_first_task_for_its_memory(bench)
    for expected in (4, 5, 6):
        bench.finish("b/0")
        assert bench.task_of("b/0") == expected
    assert bench.task_of("a/2") is None
    bench.finish("a/1")
    bench.wait(1)
    assert [bench.task_of(worker) for worker in bench.holding if worker.startswith("a")] == [0]


def test_another_pod_runs_empty_for_it_if_that_one_goes(bench):
    kill_the_first_task_for_its_memory(bench)
    bench.say("a", messages.Leave())
    bench.finish("b/0")  # It takes the task that was interrupted.
    bench.finish("b/0")
    assert bench.task_of("b/0") is None
    bench.finish("b/1")
    assert bench.task_of("b/1") == 0
