"""Results as Markdown, and as the marked section of docs/performance.md with its chart."""

import json
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.cache import peer_python
from benchmarks.model import LIMIT, OURS, Row, Target
from benchmarks.results import Cell, Results
from benchmarks.verdicts import Verdict, agreement, judge

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
CHART = PAGE.with_suffix(".svg")
BEGIN, END = "<!-- results: written by python -m benchmarks --publish -->", "<!-- end of results -->"


def markdown(rows: Sequence[Row], results: Results) -> str:
    scale = "" if results.scale == 1 else f" The data is {results.scale:g} times the size that each job names."
    measured = [row for row in rows if any(results.cell(row.name, engine) for engine in row.engines)]
    sections = [f"Measured on {'; '.join(results.machines()) or 'no machine yet'}.{scale}"]
    if measured:
        targets = ["Job", "kubereduce", "Against", "Result", "Target", "Verdict", "From the limit"]
        sections.append(table(targets, [line for row in measured for line in _target_lines(row, results)]))
        engines = ["Job", "Engine", "Median", "Runs", "Range", "Peak memory", "Output"]
        every_engine = table(engines, [line for row in measured for line in _engine_lines(row, results)])
        sections.append(f"<details><summary>Every engine</summary>\n\n{every_engine}\n\n</details>")
    if unmeasured := [row.title for row in rows if row not in measured]:
        sections.append(f"Not measured: {'; '.join(unmeasured)}.")
    return "\n\n".join(sections)


def publish(rows: Sequence[Row], results: Results) -> None:
    before, _, rest = PAGE.read_text().partition(BEGIN)
    _, _, after = rest.partition(END)
    body = markdown(rows, results)
    if draw(rows, results, CHART):
        body = f"![Speed of kubereduce against the fastest peer on each job]({CHART.name})\n\n{body}"
    PAGE.write_text(f"{before}{BEGIN}\n\n{body}\n\n{END}{after}")


def draw(rows: Sequence[Row], results: Results, path: Path) -> bool:
    """Chart each row's first target, where that is a speed-up. False if there is nothing to chart."""
    bars = [
        (row.title.replace("`", ""), verdict.figure, target.bound, f"{_figure(target, verdict)} {verdict.engine}")
        for row in rows
        for target in row.targets[:1]
        if target.kind == "faster" and (verdict := judge(row, target, results))
    ]
    if bars:
        command = [peer_python(), Path(__file__).with_name("chart.py"), path]
        subprocess.run(command, input=json.dumps(bars), text=True, check=True)
    return bool(bars)


def _target_lines(row: Row, results: Results) -> Iterator[list[str]]:
    ours, limit = results.cell(row.name, OURS), results.cell(row.name, LIMIT)
    distance = f"{ours.seconds / limit.seconds:.1f}x" if ours and limit and ours.finished and limit.finished else ""
    for index, target in enumerate(row.targets):
        bound = {"faster": "at least {:g}x", "times": "at most {:g}x", "seconds": "at most {:+g} s"}[target.kind]
        against = figure = ""
        if verdict := judge(row, target, results):
            note = " less start-up" if target.start_up else f" ({target.row})" if target.row else ""
            against = f"{verdict.engine}{note}: {_seconds(verdict.seconds, verdict.stopped)}"
            figure = _figure(target, verdict) + {"faster": " as fast", "times": " as long", "seconds": ""}[target.kind]
        outcome = (verdict.outcome if verdict else "open").replace("missed", "**missed**")
        title, median, from_limit = ("", "", "") if index else (row.title, _median(ours), distance)
        yield [title, median, against, figure, bound.format(target.bound), outcome, from_limit]


def _engine_lines(row: Row, results: Results) -> Iterator[list[str]]:
    agrees = agreement(row, results)
    for index, engine in enumerate(row.engines):
        cell = results.cell(row.name, engine)
        times = [run.seconds for run in cell.runs] if cell and cell.finished else []
        yield [
            "" if index else row.title,
            engine,
            _median(cell),
            str(len(cell.runs)) if cell else "",
            f"{min(times):.3g} to {max(times):.3g}" if len(times) > 1 else "",
            f"{cell.peak_bytes / 2**20:,.0f} MiB" if cell and cell.finished and cell.peak_bytes else "",
            {True: "agrees", False: "**differs**", None: ""}[agrees.get(engine)],
        ]


def _figure(target: Target, verdict: Verdict) -> str:
    figure = f"{verdict.figure:+.1f} s" if target.kind == "seconds" else f"{verdict.figure:.2f}x"
    return f"{'more' if target.kind == 'faster' else 'less'} than {figure}" if verdict.stopped else figure


def _median(cell: Cell | None) -> str:
    return "not run" if not cell else "failed" if cell.failed else _seconds(cell.seconds, cell.stopped)


def _seconds(seconds: float, stopped: bool) -> str:
    text = f"{seconds * 1000:.1f} ms" if seconds < 0.1 else f"{seconds:.2f} s" if seconds < 10 else f"{seconds:.1f} s"
    return f"more than {text}" if stopped else text


def table(header: list[str], lines: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *lines])
