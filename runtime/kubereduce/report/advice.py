"""Reads a history for what cost time, and says what to try. Nothing is said about work too small to matter."""

from collections import Counter
from collections.abc import Iterator
from statistics import median

from kubereduce.base.excerpts import excerpt
from kubereduce.base.progress import History, Mode, StageRecord
from kubereduce.base.sizes import MIB, format_size
from kubereduce.base.wording import counted, format_duration
from kubereduce.report import facts
from kubereduce.report.facts import duration, title

_PAIRS_THAT_MATTER = 10_000
_BYTES_THAT_MATTER = MIB
_SECONDS_THAT_MATTER = 5
_HOT_KEY_SHARE = 0.2
_SKEWED = 3  # Times the typical size or duration.
_COMBINABLE = 10  # Pairs in for each pair out.
_GOOD_LOCALITY = 0.8
_MANY_TASKS = 500
_BRIEF_SECONDS = 0.25
_FEW_PAIRS = 100
_INTERPRETED_SHARE = 0.1


def advise(history: History) -> list[str]:
    """At most one piece of each kind, about the slowest stage that it applies to: a loop repeats its faults."""
    history = facts.completed(history)
    stages = sorted(history.stages, key=lambda stage: duration(stage, history), reverse=True)
    advice = list(_about_the_end(history))
    for check in (_hot_key, _no_combiner, _uneven_partitions, _spills, _idle_workers, _straggler):
        if found := next(filter(None, (check(stage, history) for stage in stages)), None):
            advice.append(found)
    return [*advice, *_about_columns(history), *_about_the_job(history)]


def _hot_key(stage: StageRecord, _history: History) -> str | None:
    """A key that was combined, or looked up where it was read, burdens no one task."""
    shuffled = {what: counts for what, counts in stage.keys.items() if what in ("reduced", "left", "right")}
    total = sum(counts.pairs for counts in shuffled.values())
    key, pairs = max(
        sum((Counter(counts.hottest) for counts in shuffled.values()), Counter[str]()).items(),
        key=lambda hot: hot[1],
        default=("", 0),
    )
    if total < _PAIRS_THAT_MATTER or pairs < _HOT_KEY_SHARE * total:
        return None
    remedy = "combine on the map side, " if "reduced" in shuffled else "join it apart from the rest, "
    return (
        f"The key {excerpt(key, ())} is {pairs / total:.0%} of the pairs that reach {title(stage)}, and one task "
        f"gets them all. More partitions cannot help: {remedy}filter the key out, or make it finer."
    )


def _no_combiner(stage: StageRecord, history: History) -> str | None:
    if stage.role != "reduce" or stage.pairs_in < max(_PAIRS_THAT_MATTER, _COMBINABLE * stage.pairs_out):
        return None
    feeders = [other for other in history.stages if other.round == stage.round and other.role == "map"]
    is_uncombined = "reduced" in stage.keys if stage.keys else len(feeders) == 1 and not feeders[0].combined
    if facts.state(stage) or not stage.pairs_out or not feeders or not is_uncombined:
        return None
    return (
        f"Round {stage.round} shuffles {counted(stage.pairs_in, 'pair')} to produce {stage.pairs_out:,}. If the "
        f"work of {stage.steps[0]} can be done in parts, add a combiner, or use reduce_by_key or aggregate_by_key."
    )


def _uneven_partitions(stage: StageRecord, _history: History) -> str | None:
    sizes = stage.partition_bytes
    if not sizes or max(sizes) < max(_BYTES_THAT_MATTER, _SKEWED * sum(sizes) / len(sizes)):
        return None
    return (
        f"For {title(stage)}, one of {len(sizes):,} partitions holds {max(sizes) / sum(sizes):.0%} of the "
        f"shuffle ({format_size(max(sizes))}), and the round waits for it. Look at the hottest keys, and at the "
        "partitioner if you gave one."
    )


def _spills(stage: StageRecord, _history: History) -> str | None:
    spills = sum(attempt.spills for attempt in stage.attempts)
    if not spills:
        return None
    remedy = "a smaller --split-size" if stage.role == "map" else "more --partitions"
    return (
        f"The {stage.role} tasks of {title(stage)} spilled to disk {counted(spills, 'time')}. "
        f"More --memory, or {remedy}, would spare them that."
    )


def _idle_workers(stage: StageRecord, history: History) -> str | None:
    if duration(stage, history) < _SECONDS_THAT_MATTER or stage.tasks > 1:
        return None
    remedy = (
        "Try a smaller --split-size. A compressed file cannot be split, so store the input as several."
        if stage.role == "map"
        else "Try more --partitions."
    )
    return (
        f"The stage of {title(stage)} is a single task of {format_duration(duration(stage, history))}, "
        f"so only one worker can be busy. {remedy}"
    )


def _straggler(stage: StageRecord, _history: History) -> str | None:
    winners = [attempt for attempt in stage.attempts if attempt.outcome == "won"]
    if len(winners) < 3:
        return None
    slowest = max(winners, key=lambda attempt: attempt.ended - attempt.started)
    seconds, typical = slowest.ended - slowest.started, median(won.ended - won.started for won in winners)
    if seconds < max(_SECONDS_THAT_MATTER, _SKEWED * typical):
        return None
    return (
        f"For {title(stage)}, {stage.role} task {slowest.task} took {format_duration(seconds)} on "
        f"{slowest.worker}, where the median is {format_duration(typical)}. Its data is heavier, or its node slower."
    )


def _tiny_tasks(history: History) -> str | None:
    stages = list(filter(_has_tiny_tasks, history.stages))
    if (tasks := sum(stage.tasks for stage in stages)) < _MANY_TASKS:
        return None
    widest = max(stages, key=lambda stage: stage.tasks)
    remedy = "a larger --split-size, or fewer partitions" if widest.role == "map" else "fewer --partitions"
    return (
        f"{tasks:,} tasks did so little that starting them is much of their cost, {widest.tasks:,} of them for "
        f"{title(widest)}. Try {remedy}{', or fewer rounds' * (2 * widest.tasks < tasks)}."
    )


def _has_tiny_tasks(stage: StageRecord) -> bool:
    seconds = [attempt.ended - attempt.started for attempt in stage.attempts if attempt.outcome == "won"]
    has_few_pairs = max(stage.pairs_in, stage.pairs_out) < _FEW_PAIRS * len(seconds)
    return bool(seconds) and median(seconds) < _BRIEF_SECONDS * (4 if has_few_pairs else 1)


def _about_the_end(history: History) -> Iterator[str]:
    unfinished = [stage for stage in history.stages if facts.state(stage) == "interrupted"]
    stopped = [f"{title(stage)} stopped after {stage.done:,} of {counted(stage.tasks, 'task')}" for stage in unfinished]
    if history.progress.phase == "Failed":
        yield f"The job failed{': ' * bool(stopped)}{'; '.join(stopped[-3:])}. Start with the error above."
    elif stopped:
        yield f"The program went on although {stopped[-1]}."


def _about_columns(history: History) -> Iterator[str]:
    """Of the slowest step. Without samples, that is the one of the slowest stage that was called most."""
    if not (stage := facts.slowest(history)):
        return
    sampled = next(iter(facts.step_times(stage)), None)
    modes = facts.modes_of(stage, sampled) if sampled else stage.modes
    step, mode = max(modes.items(), key=lambda entry: entry[1].interpreted, default=("", Mode()))
    matters = mode.interpreted >= _PAIRS_THAT_MATTER or duration(stage, history) >= _SECONDS_THAT_MATTER
    if not (matters and mode.reason and mode.interpreted >= _INTERPRETED_SHARE * (mode.in_columns + mode.interpreted)):
        return
    extent = f"ran only {facts.share_in_columns(mode)} of its records" if mode.in_columns else "did not run"
    yield (
        f"In round {stage.round}, {step} {extent} in columns, which is usually several times faster. "
        f"What prevented it: {mode.reason}."
    )


def _about_the_job(history: History) -> Iterator[str]:
    progress = history.progress
    attempts = [attempt for stage in history.stages for attempt in stage.attempts]
    failed = [attempt for attempt in attempts if attempt.outcome == "failed"]
    if failed and progress.phase != "Failed":
        lost = format_duration(sum(attempt.ended - attempt.started for attempt in failed))
        yield f"{counted(len(failed), 'attempt')} failed, at a cost of {lost} of work. See the failures below."
    if tiny := _tiny_tasks(history):
        yield tiny
    if (outside := facts.outside_stages(history)) >= max(_SECONDS_THAT_MATTER, history.seconds / 2):
        yield (
            f"No task ran for {format_duration(outside)}. That time goes to main itself, to waiting for workers, and "
            "to committing the output."
        )
    wait = facts.start_up(history)
    if wait >= max(_SECONDS_THAT_MATTER, history.seconds / 2):
        yield (
            f"The first task started after {format_duration(wait)}. That time goes to listing the input, installing "
            "packages, and scheduling pods and pulling their image."
        )
    if progress.local_bytes < _GOOD_LOCALITY * progress.ruled_bytes:
        yield (
            f"Only {progress.local_bytes / progress.ruled_bytes:.0%} of the input that a locality rule covers was "
            "read where the rule asks. Make room on those nodes, or set the policy to Required."
        )
