"""What the page and its advice both read from a history. Stages may overlap in time."""

from collections import defaultdict
from typing import NamedTuple

from msgspec.structs import replace

from kubereduce.base.progress import AS_COMBINER, History, KeyCounts, Mode, StageRecord
from kubereduce.base.wording import step_name

_LEAST_SAMPLED_SECONDS = 0.2
_LEAST_SAMPLED_SHARE = 0.05


class StepTime(NamedTuple):
    share: float  # Of the time of its stage's tasks.
    line: str  # Where most of that went.


def completed(history: History) -> History:
    """With what a history of 0.1.0 lacks, and what a coordinator that was ended could not write down."""
    has_failed, stages = history.progress.phase == "Failed", list[StageRecord]()
    for recorded in history.stages:
        stage = replace(recorded, steps=recorded.steps or [recorded.name])
        if stage.done is None:
            is_cut_short = stage.ended is None or (has_failed and recorded is history.stages[-1] and stage.attempts)
            stage.done = sum(each.outcome == "won" for each in stage.attempts) if is_cut_short else stage.tasks
        if stage.hot_keys and not (stages and stages[-1].combined):  # Or it counted the combiner's results.
            stage.keys = {"reduced": KeyCounts(stage.pairs_in, dict(stage.hot_keys))}
        if has_failed:
            stage.ended = history.seconds if stage.ended is None else stage.ended
            stage.attempts = [
                replace(each, outcome="interrupted", ended=stage.ended) if each.outcome == "running" else each
                for each in stage.attempts
            ]
        stages.append(stage)
    return replace(history, stages=stages)


def title(stage: StageRecord) -> str:
    return f"{step_name(stage.steps)} in round {stage.round}"


def state(stage: StageRecord) -> str:
    """Empty if it has finished."""
    return "running" if stage.ended is None else "interrupted" if (stage.done or 0) < stage.tasks else ""


def span(stage: StageRecord, history: History) -> tuple[float, float]:
    """From the start of its first task, since a wait for workers is no fault of its steps."""
    ended = history.seconds if stage.ended is None else stage.ended
    return min((attempt.started for attempt in stage.attempts), default=ended), ended


def duration(stage: StageRecord, history: History) -> float:
    started, ended = span(stage, history)
    return max(0, ended - started)


def start_up(history: History) -> float:
    """The time before the first task. A job that has none has only `main`."""
    return min((attempt.started for stage in history.stages for attempt in stage.attempts), default=0)


def outside_stages(history: History) -> float:
    """The time after start-up in which no stage ran."""
    seconds, reached = 0.0, start_up(history)
    for started, ended in sorted(span(stage, history) for stage in history.stages if stage.attempts):
        seconds, reached = seconds + max(0, started - reached), max(reached, ended)
    return seconds + max(0, history.seconds - reached)


def slowest(history: History) -> StageRecord | None:
    started = (stage for stage in history.stages if stage.attempts)
    return max(started, key=lambda stage: duration(stage, history), default=None)


def step_times(stage: StageRecord) -> dict[str, StepTime]:
    """The program's functions that were sampled often enough to tell, slowest first."""
    lines: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for spot in stage.spots:
        lines[spot.step][spot.line] = spot.seconds
    work = sum(attempt.ended - attempt.started for attempt in stage.attempts if attempt.outcome == "won")
    work = max(work, sum(spot.seconds for spot in stage.spots))
    times = {
        step: StepTime(seconds / work, max(at, key=at.__getitem__))
        for step, at in lines.items()
        if (seconds := sum(at.values())) >= max(_LEAST_SAMPLED_SECONDS, _LEAST_SAMPLED_SHARE * work)
    }
    return dict(sorted(times.items(), key=lambda entry: -entry[1].share))


def modes_of(stage: StageRecord, step: str) -> dict[str, Mode]:
    """How a function ran, by the name of each use of it. A map that follows an interpreted one has only a reason."""
    uses = ((name, stage.modes.get(name, Mode())) for name in (step, step + AS_COMBINER))
    return {name: mode for name, mode in uses if mode != Mode()}


def share_in_columns(mode: Mode) -> str:
    """Never rounded to all or none."""
    return f"{min(max(mode.in_columns / (mode.in_columns + mode.interpreted), 0.001), 0.999):.1%}"
