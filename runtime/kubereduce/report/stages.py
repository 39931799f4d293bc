"""The table of stages: where the job's time went, in the program's own names."""

from collections.abc import Callable, Iterator
from functools import partial
from xml.etree.ElementTree import Element

from kubereduce.base.progress import AS_COMBINER, History, Mode, StageRecord
from kubereduce.base.sizes import format_size
from kubereduce.base.wording import format_duration
from kubereduce.report import facts
from kubereduce.report.markup import Content, table, tag

_STAGES_LISTED = 200
_STEPS_LISTED = 8
_HEADINGS = ("Round", "Role", "Steps", "Tasks", "Time", "Pairs in", "Pairs out", "Shuffled", "Failed", "Spills")


def largest(history: History, size: Callable[[StageRecord], float], count: int) -> list[StageRecord]:
    """The `count` largest stages that have any size, in the order they ran."""
    ranked = sorted(enumerate(history.stages), key=lambda entry: size(entry[1]), reverse=True)[:count]
    return [stage for _, stage in sorted(ranked, key=lambda entry: entry[0]) if size(stage)]


def verdict(history: History) -> Iterator[Element]:
    if not (stage := facts.slowest(history)):
        return
    seconds = facts.duration(stage, history)
    words: list[Content] = ["The slowest stage is ", tag("b", facts.title(stage)), f": {format_duration(seconds)}"]
    words.append(f", {seconds / max(history.seconds, seconds, 0.001):.0%} of the job.")
    for step, time in list(facts.step_times(stage).items())[:1]:
        words += [" Its slowest step is ", tag("mark", step), f", with {time.share:.0%} of its tasks' time, most of"]
        words += [" all at ", tag("b", time.line), "."]
    yield tag("p", *words, id="slowest")


def draw(history: History) -> Iterator[Element]:
    stages, slowest = history.stages, facts.slowest(history)
    if len(stages) > _STAGES_LISTED:
        duration = partial(facts.duration, history=history)
        stages = largest(history, lambda stage: duration(stage) + bool(facts.state(stage)) * 1e9, _STAGES_LISTED)
        yield tag("p", f"The {len(stages)} slowest of {len(history.stages):,}.", class_="aside")
    rows = [
        _other_time("Start-up", "listing the input, starting workers", facts.start_up(history)),
        *(_row(stage, history, stage is slowest) for stage in stages),
        _other_time("Outside stages", "main, waiting for workers, the commit", facts.outside_stages(history)),
    ]
    yield table(_HEADINGS, rows, text_columns=3)


def _other_time(name: str, meaning: str, seconds: float) -> list[Content]:
    return [
        "",
        "",
        tag("div", name, tag("span", f" {meaning}", class_="aside")),
        "",
        format_duration(seconds),
        *[""] * 5,
    ]


def _row(stage: StageRecord, history: History, is_slowest: bool) -> list[Content]:
    state, time = facts.state(stage), format_duration(facts.duration(stage, history))
    unfinished = tag("div", f"{stage.done:,} of {stage.tasks:,} ", tag("span", state, class_=f"badge {state}"))
    return [
        str(stage.round),
        stage.role,
        tag("div", *_steps(stage, is_slowest), *_reuse(stage)),
        unfinished if state else f"{stage.tasks:,}",
        tag("div", tag("mark", "slowest"), f" {time}") if is_slowest else time,
        f"{stage.pairs_in:,}" if stage.pairs_in else "",  # Records that are read from files are not counted.
        f"{stage.pairs_out:,}",
        format_size(sum(stage.partition_bytes)) if stage.partition_bytes else "",
        f"{sum(attempt.outcome == 'failed' for attempt in stage.attempts):,}",
        f"{sum(attempt.spills for attempt in stage.attempts):,}",
    ]


def _steps(stage: StageRecord, is_slowest: bool) -> Iterator[Element]:
    times = facts.step_times(stage)
    marked = next(iter(times), None) if is_slowest else None
    lifted = [step for name in stage.modes if (step := name.removesuffix(AS_COMBINER)) not in stage.steps]
    for step in dict.fromkeys([*stage.steps[:_STEPS_LISTED], *lifted, *times]):
        share = f" {times[step].share:.0%}, most at {times[step].line}" if step in times else ""
        yield tag("div", tag("mark", step) if step == marked else step, tag("span", share, class_="aside"))
        for name, mode in facts.modes_of(stage, step).items():
            yield tag("div", "combined " * (name != step), _how_it_ran(mode), class_="aside mode")
    if unlisted := len(set(stage.steps[_STEPS_LISTED:]) - set(times)):
        yield tag("div", f"and {unlisted:,} more", class_="aside")


def _reuse(stage: StageRecord) -> Iterator[Element]:
    if stage.reused or stage.changed:
        words = [f"{stage.reused:,} of {stage.tasks:,} reused", stage.changed]
        yield tag("div", "; ".join(filter(None, words)), class_="aside reuse")


def _how_it_ran(mode: Mode) -> str:
    if mode.in_columns and not mode.interpreted:
        return "in columns"
    some = f"{facts.share_in_columns(mode)} in columns, the rest " if mode.in_columns else ""
    return f"{some}in the interpreter{': ' * bool(mode.reason)}{mode.reason}"
