"""Runs one attempt from source to sink, and turns any way it ends into a report."""

import contextlib
import gc
import pickle
from collections.abc import Iterable, Iterator

from kubereduce.base import context, tracebacks
from kubereduce.base.errors import KubereduceError
from kubereduce.capture.scope import Scopes
from kubereduce.engine.protocol import tasks
from kubereduce.engine.protocol.messages import Finished
from kubereduce.engine.worker import calling, cutting, frames, fusing, keeping, sinks, sources
from kubereduce.engine.worker.attempt import Attempt
from kubereduce.io.formats.line_numbers import with_line_numbers
from kubereduce.pairs.batch import Batch
from kubereduce.pairs.frame import coalesce
from kubereduce.pairs.values import dumps

# The cyclic collector would walk every batch again and again, and batches hold no cycles.
_GC_THRESHOLD = (200_000, 10, 10)


def execute(attempt: Attempt) -> Finished:
    usual = gc.get_threshold()
    gc.set_threshold(*_GC_THRESHOLD)
    pace = attempt.worker.storage.meter.pace
    try:
        with context.entered(attempt), _own_state(attempt), contextlib.closing(attempt.spill), attempt.cleanup:
            _drain(attempt)
        if attempt.error:  # The program caught what a step before it raised, and so saw only part of its input.
            raise attempt.error
        return Finished(attempt.name, _result(attempt), gap=pace.gap)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # Polars' panics and sys.exit() are no Exceptions.
        attempt.blame(error)
        return Finished(attempt.name, None, _error(error, attempt), pace.gap)
    finally:
        gc.set_threshold(*usual)


def _drain(attempt: Attempt) -> None:
    sink = attempt.task.sink
    with attempt.counting_for(getattr(sink, "counter", None)):
        batches = _pipeline(attempt)
        if attempt.may_cut and tasks.gathers(sink, bool(attempt.task.keeping)):
            batches = cutting.held_back(attempt, batches)
        sinks.drain(attempt, tasks.stand_in_sink(attempt.task) if attempt.result.rest else sink, batches)
    cutting.settle(attempt)
    attempt.has_drawn = bool(attempt.task.keeping) and attempt.scopes.has_drawn()


def _pipeline(attempt: Attempt) -> Iterable[Batch]:
    source, steps = attempt.task.source, attempt.task.steps
    readers = [*steps, attempt.task.sink]
    in_frames = isinstance(source, tasks.ReadSplit) and isinstance(readers[0], tasks.MapFrames | tasks.SurveyColumns)
    reducer = source.counter if isinstance(source, tasks.ReadGroups) else None  # No other source runs the program.
    reading = sources.Wish(in_frames)
    batches: Iterable[Batch] = attempt.step(reducer, sources.read(attempt, source, reading))
    if not (reducer or isinstance(readers[0], tasks.MapFrames)):  # Those choose their own records.
        batches = cutting.own_records(attempt, batches)
    for step, reader in zip(steps, readers[1:], strict=True):
        if isinstance(step, tasks.MapFrames):
            if not in_frames:
                batches = coalesce(batches, min(sources.FRAME_BYTES, attempt.spill.budget))
            in_frames = tasks.takes_tables(reader)
            batches = attempt.step(step.counter, frames.map_frames(attempt, step, batches, as_returned=in_frames))
            continue
        in_frames = False
        if isinstance(step, tasks.Lookup):
            batches = attempt.step("", sources.look_up(attempt, step, batches))
        elif isinstance(step, tasks.Maps) or step.how == "map":
            maps = step.steps if isinstance(step, tasks.Maps) else [step]
            files = reading if isinstance(source, tasks.ReadSplit) and step is steps[0] else None
            batches = attempt.step(None, fusing.map_all(attempt, maps, batches, files))
        else:
            batches = attempt.step(step.counter, _map_partition(attempt, step, batches))
    return batches


def _map_partition(attempt: Attempt, step: tasks.Apply, batches: Iterable[Batch]) -> Iterator[Batch]:
    yield from calling.map_partition(attempt, attempt.worker.load(step.code), batches)


@contextlib.contextmanager
def _own_state(attempt: Attempt) -> Iterator[None]:
    attempt.worker.scopes = attempt.scopes
    try:
        yield
        for name in attempt.scopes.changed():
            attempt.warn(
                f"a task changed `{name}`, which neither main nor another task sees: yield what must be kept, "
                "count with kr.count, or put a cache under functools.cache"
            )
    finally:
        attempt.scopes.close()
        attempt.worker.scopes = Scopes("", {})


def _result(attempt: Attempt) -> tasks.TaskResult:
    result = attempt.result
    counted = {
        step: tasks.packed(context.plain_counts(counts)) for step, counts in attempt.step_counts.items() if counts
    }
    result.counts = counted or None
    result.key_kinds = list(attempt.key_kinds) or None
    result.keys = {what: hot.counts() for what, hot in attempt.hot_keys.items()} or None
    result.spots = attempt.samples.spots() or None
    result.modes = dict(attempt.modes) or None
    result.spills = attempt.spill.count
    if attempt.task.keeping and not result.rest:
        result = keeping.keep(attempt, attempt.task.keeping, result)
    traffic = attempt.worker.storage.meter.take()
    result.traffic = traffic if traffic.requests else None
    return result


def _error(error: BaseException, attempt: Attempt) -> tasks.TaskError:
    retry = not isinstance(error, KubereduceError) or error.retried
    report = tasks.TaskError(tracebacks.describe(error, attempt.place), retry, step=attempt.failed_step or "")
    if isinstance(source := attempt.task.source, tasks.ReadSplit):
        split = pickle.loads(source.split)
        report.failure.message = with_line_numbers(
            report.failure.message, attempt.worker.storage, split, attempt.advance
        )
    with contextlib.suppress(Exception):
        report.exception = dumps(error)
    return report
