"""Results as tables in Markdown. A job's lines begin with its title, and name the version that was timed."""

from collections.abc import Iterator, Sequence

from benchmarks.comparison import agreement, fastest
from benchmarks.model import LIMIT, OURS, Row
from benchmarks.results import Cell, Results

Lines = list[list[str]]

JOBS = ["Job", "Version", "kubereduce", "Against", "Result", "From the limit"]
MACHINES = ["Version", "Measured on"]
ENGINES = ["Job", "Engine", "Median", "Runs", "Range", "Peak memory", "Output"]


def markdown(rows: Sequence[Row], results: Results) -> str:
    scale = "" if results.scale == 1 else f"The data is {results.scale:g} times the size that each job names.\n\n"
    return scale + layout(*lines(rows, results))


def lines(rows: Sequence[Row], results: Results) -> tuple[Lines, Lines, Lines]:
    """Those of the tables JOBS, MACHINES and ENGINES, for the rows that have been timed."""
    timed = [row for row in rows if results.cells(row.name)]
    runs = [results.cells(row.name)[0].runs[0] for row in timed]
    return (
        [line for row, run in zip(timed, runs, strict=True) for line in _job_lines(row, run.version, results)],
        [[run.version, run.machine] for run in runs],
        [line for row in timed for line in _engine_lines(row, results)],
    )


def layout(jobs: Lines, machines: Lines, engines: Lines) -> str:
    if not jobs:
        return "No figures yet."
    versions = {line[1] for line in jobs}
    used = sorted({(version, machine) for version, machine in machines if version in versions})
    every_engine = folded("Every engine", table(ENGINES, engines))
    return "\n\n".join([table(JOBS, jobs), table(MACHINES, used), every_engine])


def table(header: Sequence[str], lines: Sequence[Sequence[str]]) -> str:
    return "\n".join(map(table_line, [header, ["---"] * len(header), *lines]))


def table_line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def _job_lines(row: Row, version: str, results: Results) -> Iterator[list[str]]:
    ours, limit = results.cell(row.name, OURS), results.cell(row.name, LIMIT)
    distance = f"{ours.seconds / limit.seconds:.1f}x" if ours and limit and ours.finished and limit.finished else ""
    for index, engines in enumerate(row.rivals):
        against = result = ""
        if ours and ours.finished and (found := fastest(row, engines, results)):
            against, result = f"{found[0]}: {_median(found[1])}", _ratio(ours, found[1])
        yield (
            ["", "", "", against, result, ""]
            if index
            else [row.title, version, _median(ours), against, result, distance]
        )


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


def _ratio(ours: Cell, theirs: Cell) -> str:
    if theirs.seconds >= ours.seconds:
        return f"{'more than ' * theirs.stopped}{theirs.seconds / ours.seconds:.2f}x as fast"
    return f"{'less than ' * theirs.stopped}{ours.seconds / theirs.seconds:.2f}x as long"


def _median(cell: Cell | None) -> str:
    if not cell or cell.failed:
        return "failed" if cell else "not run"
    seconds = cell.seconds
    text = f"{seconds * 1000:.1f} ms" if seconds < 0.1 else f"{seconds:.2f} s" if seconds < 10 else f"{seconds:.1f} s"
    return f"more than {text}" if cell.stopped else text
