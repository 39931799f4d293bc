"""Lays out the page: the verdict and advice first, then the evidence. A section with nothing to say is left out."""

import json
import math
import shlex
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.resources import files
from xml.etree.ElementTree import Element, tostring

from kubereduce.base.excerpts import told_apart
from kubereduce.base.progress import Failure, History, KeyCounts, StageRecord
from kubereduce.base.sizes import format_size
from kubereduce.base.wording import counted, encodable, format_duration, step_name
from kubereduce.report import facts, stages, timeline
from kubereduce.report.advice import advise
from kubereduce.report.markup import section, table, tag

_STAGES_CHARTED = 6
_COLUMNS_IN_A_CHART = 200
_SHARE_WORTH_LISTING = 0.001
_RESULT_CHARACTERS = 4000
_KEYS_LISTED = 5
_KEY_WIDTH = 110
_COUNTED = {
    "yielded": "as they were yielded, before any were combined",
    "reduced": "that were reduced",
    "left": "on the left of the join",
    "right": "on the right of the join",
    "joined": "on the larger side of the join",
}


def render(history: History) -> str:
    history = facts.completed(history)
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
    figures = {
        "Duration" if progress.phase in ("Succeeded", "Failed") else "So far": format_duration(history.seconds),
        "Start-up": format_duration(facts.start_up(history)),
        "Rounds": f"{progress.round:,}",
        "Tasks": f"{sum(stage.tasks for stage in history.stages):,}",
        "Workers": f"{len({attempt.worker for attempt in attempts}):,}",
        "Shuffled": format_size(sum(sum(stage.partition_bytes) for stage in history.stages)),
        "Failed attempts": f"{sum(attempt.outcome == 'failed' for attempt in attempts):,}",
        "Speculative": f"{sum(attempt.speculative for attempt in attempts):,}",
        "Spills": f"{sum(attempt.spills for attempt in attempts):,}",
    }
    if (traffic := progress.traffic).requests:
        figures["S3 requests"] = f"{traffic.requests:,}"
        figures["Read from S3"] = format_size(traffic.bytes_read)
        figures["Written to S3"] = format_size(traffic.bytes_written)
        if traffic.throttled:
            figures["Throttled"] = f"{traffic.throttled:,}"
    if progress.reused:
        figures["Reused"] = counted(progress.reused.tasks, "task")
    if progress.ruled_bytes:
        figures["Read locally"] = f"{progress.local_bytes / progress.ruled_bytes:.0%}"
    return tag(
        "header",
        tag("h1", history.name, " ", tag("span", progress.phase, class_=f"phase {progress.phase}")),
        tag("p", f"Started {datetime.fromtimestamp(history.started, UTC):%Y-%m-%d %H:%M:%S} UTC", class_="aside"),
        tag("dl", *(tag("div", tag("dt", name), tag("dd", value)) for name, value in figures.items())),
        *stages.verdict(history),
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
        yield section("Stages", *stages.draw(history))
    if shuffles := stages.largest(history, lambda stage: sum(stage.partition_bytes), _STAGES_CHARTED):
        yield section("Partition sizes", tag("div", *map(_partition_chart, shuffles), class_="cards"))
    if reductions := stages.largest(history, _hottest, _STAGES_CHARTED):
        yield section(
            "Hottest keys", tag("div", *(card for stage in reductions for card in _hot_keys(stage)), class_="cards")
        )
    if earlier := [failure for failure in progress.failures if failure != progress.error]:
        yield section("Latest failures", *map(_failure, earlier))
    if progress.counters:
        rows = [(name, f"{value:,}") for name, value in sorted(progress.counters.items())]
        yield section("Counters", table(("Counter", "Value"), rows))
    if progress.result is not None:
        text = encodable(json.dumps(progress.result, ensure_ascii=False, separators=(",", ":")))
        yield section("Result", tag("pre", text[:_RESULT_CHARACTERS] + "…" * (len(text) > _RESULT_CHARACTERS)))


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


def _listed_keys(stage: StageRecord) -> dict[str, KeyCounts]:
    """Those of its counts in which a key stands out."""
    return {
        what: counts
        for what, counts in stage.keys.items()
        if max(counts.hottest.values(), default=0) >= max(2, _SHARE_WORTH_LISTING * counts.pairs)
    }


def _hottest(stage: StageRecord) -> int:
    return max((max(counts.hottest.values()) for counts in _listed_keys(stage).values()), default=0)


def _hot_keys(stage: StageRecord) -> Iterator[Element]:
    for what, counts in _listed_keys(stage).items():
        hottest = dict(Counter(counts.hottest).most_common(_KEYS_LISTED))
        rows = [
            (tag("code", shown, title=key), f"{pairs:,}", f"{pairs / max(counts.pairs, pairs):.1%}")
            for shown, (key, pairs) in zip(told_apart(list(hottest), _KEY_WIDTH), hottest.items(), strict=True)
        ]
        caption = f"Of {counted(counts.pairs, 'pair')} {_COUNTED.get(what.partition(' ')[0], '')}"
        yield tag("div", _card_title(stage), table(("Key", "Pairs", "Share"), rows), tag("p", caption, class_="aside"))


def _card_title(stage: StageRecord) -> Element:
    return tag("h3", f"Round {stage.round}: {step_name(stage.steps)}")


def _failure(failure: Failure) -> Element:
    where = [failure.reason, failure.task, f"attempt {failure.attempt}" if failure.attempt else "", failure.worker]
    parts = [tag("p", ", ".join(filter(None, where)), class_="aside"), tag("p", failure.message)]
    if failure.traceback:
        parts.append(tag("pre", failure.traceback))
    if failure.command:
        parts += [tag("p", "To repeat it under a debugger:"), tag("pre", failure.command)]
    elif failure.split and failure.traceback:
        parts += [tag("p", "To repeat it under a debugger, add this to its ", tag("code", "kubereduce run"), ":")]
        parts += [tag("pre", shlex.join([f"--split={failure.split}", "--debug"]))]
    return tag("div", *parts, class_="failure")
