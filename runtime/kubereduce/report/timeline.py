"""Draws every attempt on its worker's lane. Attempts too short to see are merged, so the page stays small."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from kubereduce.base.progress import AttemptRecord, History, StageRecord
from kubereduce.base.wording import counted, format_duration
from kubereduce.report import facts
from kubereduce.report.markup import tag

_BARS_ON_THE_PAGE = 20_000
_BARS_ON_A_LANE = 500
_TICKS = 6
_LEGEND = {
    "map": "map",
    "reduce": "reduce",
    "running": "running",
    "failed": "failed",
    "lost": "outrun by a copy",
    "interrupted": "interrupted",
    "speculative": "speculative copy",
}


@dataclass
class _Bar:
    started: float
    ended: float
    kinds: tuple[str, ...]
    stage: StageRecord
    first: AttemptRecord
    attempts: int = 1


def draw(history: History) -> list[Element]:
    lanes: dict[str, list[_Bar]] = defaultdict(list)
    for stage in history.stages:
        for attempt in stage.attempts:
            lanes[attempt.worker].append(_bar(stage, attempt, history.seconds))
    if not lanes:
        return [tag("p", "No task has started.")]

    span = max(history.seconds, *(bar.ended for bars in lanes.values() for bar in bars), 0.001)
    shortest = span / max(1, min(_BARS_ON_A_LANE, _BARS_ON_THE_PAGE // len(lanes)))
    rows = [
        _lane(worker, [_element(bar, span) for bar in _merged(lanes[worker], shortest)])
        for worker in sorted(lanes, key=_natural_order)
    ]
    kinds = {kind for bars in lanes.values() for bar in bars for kind in bar.kinds}
    keys = [tag("span", tag("i", class_=kind), label) for kind, label in _LEGEND.items() if kind in kinds]
    periods = [_period("start-up", 0, facts.start_up(history), span, "start-up")]
    if slowest := facts.slowest(history):
        periods.append(_period("slowest", *facts.span(slowest, history), span, facts.title(slowest)))
    return [tag("div", *periods, *rows, _axis(span), class_="timeline"), tag("p", *keys, class_="legend")]


def _period(name: str, started: float, ended: float, span: float, title: str) -> Element:
    style = f"left:{started / span:.3%};width:{(ended - started) / span:.3%}"
    return _lane(name, [tag("b", class_=name, style=style, title=f"{title}: {format_duration(ended - started)}")])


def _bar(stage: StageRecord, attempt: AttemptRecord, now: float) -> _Bar:
    kind = stage.role if attempt.outcome == "won" else attempt.outcome
    ended = now if attempt.outcome == "running" else attempt.ended
    return _Bar(attempt.started, ended, (kind, "speculative") if attempt.speculative else (kind,), stage, attempt)


def _merged(bars: list[_Bar], shortest: float) -> Iterator[_Bar]:
    """Joins bars of one kind that together span less than `shortest`. A failure never hides among successes."""
    growing: dict[tuple[str, ...], _Bar] = {}
    for bar in sorted(bars, key=lambda bar: bar.started):
        earlier = growing.get(bar.kinds)
        if earlier and bar.ended - earlier.started < shortest:
            earlier.ended = max(earlier.ended, bar.ended)
            earlier.attempts += 1
            continue
        if earlier:
            yield earlier
        growing[bar.kinds] = bar
    yield from growing.values()


def _element(bar: _Bar, span: float) -> Element:
    seconds = max(0, bar.ended - bar.started)
    what = f"task {bar.first.task}" + (f" and {counted(bar.attempts - 1, 'other')}" if bar.attempts > 1 else "")
    notes = [format_duration(seconds), *(_LEGEND[kind] for kind in bar.kinds)]
    if bar.first.spills:
        notes.append(counted(bar.first.spills, "spill"))
    return tag(
        "i",
        class_=" ".join(bar.kinds),
        style=f"left:{bar.started / span:.3%};width:{seconds / span:.3%}",
        title=f"{facts.title(bar.stage)}, {what}: {', '.join(notes)}",
    )


def _lane(worker: str, bars: list[Element]) -> Element:
    # Pod names differ at the end, so the style sheet cuts a long one at the start.
    name = tag("span", tag("bdi", worker), class_="worker", title=worker)
    return tag("div", name, tag("div", *bars, class_="track"), class_="lane")


def _axis(span: float) -> Element:
    magnitude = 10 ** math.floor(math.log10(span / _TICKS))
    step = next(factor * magnitude for factor in (1, 2, 5, 10) if factor * magnitude >= span / _TICKS)
    times = [step * index for index in range(math.ceil(0.95 * span / step))]
    ticks = [tag("span", f"{time:,g} s", style=f"left:{time / span:.3%}") for time in times]
    return tag("div", tag("span"), tag("div", *ticks, class_="ticks"), class_="lane")


def _natural_order(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)
