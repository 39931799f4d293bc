"""Which waiting task an idle worker should take, and which running task deserves a second copy."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from statistics import median

from kubereduce.engine.scheduling.work import Host, RunningAttempt, TaskSet, TaskState, Worker

STEAL_AFTER_SECONDS = 10.0  # Long enough for the pods of another locality rule to start.
_STRAGGLER_SECONDS = 5.0
_STRAGGLER_FACTOR = 3.0
_RECENT = 200


def offers(
    stage: TaskSet, idle: list[Worker], node_rules: Mapping[str, Sequence[int]], required: bool, now: float
) -> Iterator[tuple[Worker, TaskState]]:
    """Each is chosen once the one before it has been taken or refused.

    Holders of cached input choose first, and pods that would only be helping the other role last.
    """
    for worker in idle:
        if not worker.attempt and (task := _own_task(stage, worker)):
            yield worker, task
    roles = {role for role, _ in stage.waiting}
    for worker in sorted(idle, key=lambda worker: (worker.host.identity.role not in roles, len(worker.host.attempts))):
        if not worker.attempt and (
            task := _next_task(stage, worker, node_rules, required, now) or _straggler_for(stage, worker, required)
        ):
            yield worker, task


def _own_task(stage: TaskSet, worker: Worker) -> TaskState | None:
    """A task whose cached input this worker holds."""
    own = stage.own.get(worker)
    while own and not (stage.is_waiting(own[0]) and worker.host.can_run(own[0].pool)):
        own.popleft()
    return own[0] if own else None


def _next_task(
    stage: TaskSet, worker: Worker, node_rules: Mapping[str, Sequence[int]], required: bool, now: float
) -> TaskState | None:
    identity = worker.host.identity
    pools = [pool for pool in stage.waiting if worker.host.can_run(pool)]
    rules = [identity.rule] if required else [identity.rule, *node_rules.get(identity.node, ()), None]
    suitable = [pool for rule in rules for pool in pools if pool[1] == rule or pool[0] == "reduce"]
    if not suitable and not required and now - max(stage.started, worker.free_since) >= STEAL_AFTER_SECONDS:
        suitable = sorted(pools, key=lambda pool: -len(stage.waiting[pool]))
    return _first_for(worker.host, chain.from_iterable(stage.waiting[pool] for pool in suitable))


def _first_for(host: Host, queue: Iterable[TaskState]) -> TaskState | None:
    """One busy pod is left to run empty for a task that must run alone. The others take what is queued behind it."""
    for task in queue:
        if not (task.alone and host.attempts):
            return task
        if not (task.awaits and task.awaits.workers):
            task.awaits = host
        if task.awaits is host:
            break
    return None


def _straggler_for(stage: TaskSet, worker: Worker, required: bool) -> TaskState | None:
    identity = worker.host.identity
    for task in stage.stragglers:
        role, rule = task.pool
        elsewhere = len(task.running) == 1 and task.running[0].worker.host is not worker.host
        if elsewhere and worker.host.can_run(task.pool) and (rule == identity.rule or role == "reduce" or not required):
            return task
    return None


def stragglers(stage: TaskSet, attempts: Iterable[RunningAttempt], now: float) -> list[TaskState]:
    """Tasks that have run far longer than their size suggests, once at least half of the stage is done."""
    if stage.waiting or not stage.durations or 2 * stage.unfinished > len(stage.tasks):
        return []
    seconds, size = map(median, zip(*stage.durations[-_RECENT:], strict=True))
    return [
        attempt.task
        for attempt in attempts
        if attempt.stage is stage
        and len(attempt.task.running) == 1
        and now - attempt.started
        > max(_STRAGGLER_SECONDS, _STRAGGLER_FACTOR * seconds * max(1, attempt.task.size / max(size, 1)))
    ]
