"""Keeps a finished task's result for later jobs. The entry comes last, so a task that is killed leaves none."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from kubereduce.base.sizes import MIB
from kubereduce.capture import constants
from kubereduce.engine.protocol import tasks
from kubereduce.engine.protocol.tasks import TaskResult
from kubereduce.engine.recovery import kept
from kubereduce.engine.worker.attempt import Attempt
from kubereduce.io.storage.shelf import new_object

_NEVER = "what no job expects"  # The entry then only tells why its task runs again.


def keep(attempt: Attempt, keeping: tasks.Keeping, result: TaskResult) -> TaskResult:
    """Returns the result to report."""
    task, scratch, earlier = attempt.task, attempt.worker.scratch, keeping.earlier
    assert scratch.shelf
    if earlier and keeping.divides_anew:
        whole = result = replace(earlier, stored=result.stored)
        conditions = keeping.conditions
    else:
        whole, conditions = _after(earlier, result) if earlier else result, _conditions_met(attempt, keeping)
        conditions |= {kept.SET_ASIDE: _NEVER} if kept.has_set_aside(whole) else {}
    if (lasting := kept.lasting(whole, keeping.labels)) is None:
        return result
    if part := lasting.part:
        files = (_blocks(attempt, url) for url in kept.files_of(task.sink, part.url, part))
        lasting.part = replace(part, url="", copy=scratch.write(new_object(keeping.name), files, task.inline_limit))
    entry = kept.KeptResult(lasting, keeping.labels, conditions)
    scratch.shelf.put(scratch.storage, keeping.name, entry.encode(), [stored.name for stored in entry.objects])
    return result


def _conditions_met(attempt: Attempt, keeping: tasks.Keeping) -> dict[str, str]:
    is_met = {
        kept.RANDOM: attempt.has_drawn,
        kept.CONSTANTS: constants.times_pickled != attempt.constants_pickled,
        kept.LIFTED: attempt.result.combined,
    }
    return {name: value or _NEVER for name, value in keeping.conditions.items() if is_met[name]}


def _after(earlier: TaskResult, result: TaskResult) -> TaskResult:
    """As if one task had done the work of both."""
    counts = {step: Counter(tasks.unpacked(each)) for step, each in (earlier.counts or {}).items()}
    for step, each in (result.counts or {}).items():
        counts.setdefault(step, Counter()).update(tasks.unpacked(each))
    return replace(
        result,
        counts={step: tasks.packed(dict(each)) for step, each in counts.items()},
        warnings=[*(earlier.warnings or ()), *(result.warnings or ())],
        key_kinds=earlier.key_kinds,
        set_aside=earlier.set_aside,
    )


def _blocks(attempt: Attempt, url: str) -> Iterator[bytes]:
    with attempt.worker.storage.open(url) as stream:
        while block := stream.read(MIB):
            attempt.advance()
            yield block
