"""Lays out the page: the verdict and advice first, then the evidence. A section with nothing to say is left out."""

import json
import math
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from importlib.resources import files
from xml.etree.ElementTree import Element, tostring

from kubereduce.base.progress import Failure, History, StageRecord
from kubereduce.base.sizes import format_size
from kubereduce.base.wording import counted, encodable, format_duration
from kubereduce.report import timeline
from kubereduce.report.advice import advise, duration
from kubereduce.report.markup import section, table, tag

_STAGES_LISTED = 200
_STAGES_CHARTED = 6
_COLUMNS_IN_A_CHART = 200
_SHARE_WORTH_LISTING = 0.001
_RESULT_CHARACTERS = 4000


def render(history: History) -> str:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content="default-src 'none'; style-src 'unsafe-inline'"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{history.name}: kubereduce report"),
        tag("style", (files("kubereduce.report") / "style.css").read_text(encoding="utf-8")),
    )
    body = tag("body", _header(history), *_sections(history))
    return f"<!doctype html>\n{tostring(tag('html', head, body, lang='en'), encoding='unicode', method='html')}\n"


def _header(history: History) -> Element:
    progress = history.progress
    attempts = [attempt for stage in history.stages for attempt in stage.attempts]
    facts = {
        "Duration" if progress.phase in ("Succeeded", "Failed") else "So far": format_duration(history.seconds),
        "Rounds": f"{progress.round:,}",
        "Tasks": f"{sum(stage.tasks for stage in history.stages):,}",
        "Workers": f"{len({attempt.worker for attempt in attempts}):,}",
        "Shuffled": format_size(sum(sum(stage.partition_bytes) for stage in history.stages)),
        "Failed attempts": f"{sum(attempt.outcome == 'failed' for attempt in attempts):,}",
        "Speculative": f"{sum(attempt.speculative for attempt in attempts):,}",
        "Spills": f"{sum(attempt.spills for attempt in attempts):,}",
    }
    if progress.ruled_bytes:
        facts["Read locally"] = f"{progress.local_bytes / progress.ruled_bytes:.0%}"
    return tag(
        "header",
        tag("h1", history.name, " ", tag("span", progress.phase, class_=f"phase {progress.phase}")),
        tag("p", f"Started {datetime.fromtimestamp(history.started, UTC):%Y-%m-%d %H:%M:%S} UTC", class_="aside"),
        tag("dl", *(tag("div", tag("dt", name), tag("dd", value)) for name, value in facts.items())),
    )


def _sections(history: History) -> Iterator[Element]:
    progress = history.progress
    if progress.error:
        yield section("Error", _failure(progress.error))
    if progress.warnings:
        yield section("Warnings", tag("ul", *(tag("li", warning) for warning in progress.warnings)))
    advice = [tag("li", piece) for piece in advise(history)]
    yield section("Advice", tag("ul", *advice) if advice else tag("p", "Nothing stands out."))
    yield section("Timeline", *timeline.draw(history))
    if history.stages:
        yield section("Stages", *_stage_table(history))
    if shuffles := _largest(history, lambda stage: sum(stage.partition_bytes), _STAGES_CHARTED):
        yield section("Partition sizes", tag("div", *map(_partition_chart, shuffles), class_="cards"))
    if reductions := _largest(history, _hottest, _STAGES_CHARTED):
        yield section("Hottest keys", tag("div", *map(_hot_keys, reductions), class_="cards"))
    if progress.failures:
        yield section("Latest failures", *map(_failure, progress.failures))
    if progress.counters:
        rows = [(name, f"{value:,}") for name, value in sorted(progress.counters.items())]
        yield section("Counters", table(("Counter", "Value"), rows))
    if progress.result is not None:
        text = encodable(json.dumps(progress.result, ensure_ascii=False, separators=(",", ":")))
        yield section("Result", tag("pre", text[:_RESULT_CHARACTERS] + "…" * (len(text) > _RESULT_CHARACTERS)))


def _largest(history: History, size: Callable[[StageRecord], float], count: int) -> list[StageRecord]:
    """The `count` largest stages that have any size, in the order they ran."""
    ranked = sorted(enumerate(history.stages), key=lambda entry: size(entry[1]), reverse=True)[:count]
    return [stage for _, stage in sorted(ranked, key=lambda entry: entry[0]) if size(stage)]


def _stage_table(history: History) -> Iterator[Element]:
    stages = history.stages
    if len(stages) > _STAGES_LISTED:
        stages = _largest(history, lambda stage: duration(stage, history), _STAGES_LISTED)
        yield tag("p", f"The {len(stages)} slowest of {len(history.stages):,}.", class_="aside")
    headings = ("Round", "Role", "Stage", "Tasks", "Time", "Pairs in", "Pairs out", "Shuffled", "Failed", "Spills")
    yield table(headings, (_stage_row(stage, history) for stage in stages), text_columns=3)


def _stage_row(stage: StageRecord, history: History) -> list[str]:
    done = len({attempt.task for attempt in stage.attempts if attempt.outcome == "won"})
    return [
        str(stage.round),
        stage.role,
        stage.name,
        f"{stage.tasks:,}" if stage.ended is not None else f"{done:,} of {stage.tasks:,}",
        format_duration(duration(stage, history)),
        f"{stage.pairs_in:,}" if stage.pairs_in else "",  # Records that are read from files are not counted.
        f"{stage.pairs_out:,}",
        format_size(sum(stage.partition_bytes)) if stage.partition_bytes else "",
        f"{sum(attempt.outcome == 'failed' for attempt in stage.attempts):,}",
        f"{sum(attempt.spills for attempt in stage.attempts):,}",
    ]


def _partition_chart(stage: StageRecord) -> Element:
    sizes, largest = stage.partition_bytes, max(stage.partition_bytes)
    group = math.ceil(len(sizes) / _COLUMNS_IN_A_CHART)
    # A column that stands for several partitions shows their largest, since an average would hide the skew.
    shown = [
        max(range(start, min(start + group, len(sizes))), key=sizes.__getitem__)
        for start in range(0, len(sizes), group)
    ]
    columns = [
        tag("i", style=f"height:{sizes[index] / largest:.1%}", title=f"partition {index}: {format_size(sizes[index])}")
        for index in shown
    ]
    caption = (
        f"{counted(len(sizes), 'partition')}; the largest is {format_size(largest)}, "
        f"{largest * len(sizes) / sum(sizes):.1f} times the mean"
    )
    return tag("div", _card_title(stage), tag("div", *columns, class_="chart"), tag("p", caption, class_="aside"))


def _hottest(stage: StageRecord) -> int:
    """Its largest group, unless that is as small as the rest, as when the map side has combined."""
    pairs = max((pairs for _, pairs in stage.hot_keys), default=0)
    return pairs if pairs >= _SHARE_WORTH_LISTING * stage.pairs_in else 0


def _hot_keys(stage: StageRecord) -> Element:
    hottest = sorted(stage.hot_keys, key=lambda hot: hot[1], reverse=True)
    rows = [(tag("code", key), f"{pairs:,}", f"{pairs / stage.pairs_in:.1%}") for key, pairs in hottest]
    return tag("div", _card_title(stage), table(("Key", "Pairs", "Share"), rows))


def _card_title(stage: StageRecord) -> Element:
    return tag("h3", f"Round {stage.round}: {stage.name}")


def _failure(failure: Failure) -> Element:
    where = [failure.reason, failure.task, f"attempt {failure.attempt}" if failure.attempt else "", failure.worker]
    parts = [tag("p", ", ".join(filter(None, where)), class_="aside"), tag("p", failure.message)]
    if failure.traceback:
        parts.append(tag("pre", failure.traceback))
    return tag("div", *parts, class_="failure")
