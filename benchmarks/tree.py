"""Times decision tree training against the peers, and by rows and workers; prints Markdown, and plots the speed-up."""

import argparse
import json
import signal
import statistics
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from benchmarks import cache, report, tree_data, tree_rows
from benchmarks.model import OURS, Row
from benchmarks.process import CORES
from benchmarks.results import Results
from benchmarks.session import Session
from benchmarks.verdicts import agreement

PLOT = report.PAGE.with_name("tree-speedup.svg")
BEGIN, END = "<!-- trees: written by python -m benchmarks.tree --publish -->", "<!-- end of trees -->"
WORKERS = [workers for workers in (1, 2, 4, 8) if workers <= CORES]
PROJECTED = [workers for workers in (2, 4, 8, 16, 32) if workers > CORES]

# The sizes and worker counts of Yang and Ngu's table, as far as this machine's cores go.
SCALING = [
    Row(
        f"tree-scaling-{millions}",
        f"{millions}M",
        replace(tree_data.NOMINAL, times=millions / 8),
        {f"{OURS}, {workers}": tree_rows.train("--workers", str(workers)) for workers in WORKERS},
        targets=[],
        summarise=lambda _: {},
    )
    for millions in (1, 2, 4, 8)
]


def serial_fraction(seconds: Mapping[int, float]) -> float:
    """Amdahl's s in T(n) = T(1) (s + (1 - s) / n), by least squares over worker counts n."""
    parallel, serial = statistics.linear_regression([1 / workers for workers in seconds], list(seconds.values()))
    return min(1.0, max(0.0, serial / (serial + parallel)))


def amdahl(serial: float, workers: int) -> float:
    return 1 / (serial + (1 - serial) / workers)


def scaling_seconds(results: Results) -> dict[str, dict[int, float]]:
    """By size, then workers. A size that was not timed with every count is left out."""
    table = {}
    for row in SCALING:
        cells = [cell for engine in row.engines if (cell := results.cell(row.name, engine)) and cell.finished]
        if len(cells) == len(WORKERS) > 1:
            table[row.title] = {workers: cell.seconds for workers, cell in zip(WORKERS, cells, strict=True)}
    return table


def markdown(results: Results) -> str:
    accuracies = [
        [row.title if engine == OURS else "", engine, f"{cell.summary['accuracy']:.3%}"]
        for row in tree_rows.ROWS
        for engine in (OURS, *tree_rows.PEERS)
        if (cell := results.cell(row.name, engine)) and cell.summary
    ]
    measured, projected = [], []
    for rows, seconds in scaling_seconds(results).items():
        serial = serial_fraction(seconds)
        speed_up = seconds[1] / seconds[WORKERS[-1]]
        measured.append([rows, *(f"{each:.2f} s" for each in seconds.values()), f"{speed_up:.2f}x", f"{serial:.2f}"])
        projected.append([rows, *(f"{seconds[1] / amdahl(serial, workers):.2f} s" for workers in PROJECTED)])
    return "\n\n".join(
        [
            f"Accuracy on {tree_data.FRESH_ROWS:,} fresh rows. With the label noise, the best possible is about 98%.",
            _table(["Job", "Engine", "Accuracy"], accuracies),
            "The nominal table by rows and workers, with the serial fraction of Amdahl's law fitted to each line.",
            _table(["Rows", *map(_workers, WORKERS), "Speed-up", "Serial fraction"], measured),
            f"![Speed-up by workers, measured and projected]({PLOT.name})",
            f"**A projection, not a measurement:** that fit, from only {len(WORKERS)} worker counts on one machine, "
            "extended to more. It leaves out the network, the object store and the start of pods.",
            _table(["Rows", *map(_workers, PROJECTED)], projected),
        ]
    )


def draw(results: Results, path: Path) -> None:
    lines = [
        {
            "label": f"{rows} rows",
            "measured": [(workers, seconds[1] / each) for workers, each in seconds.items()],
            "projected": [(n, amdahl(serial_fraction(seconds), n)) for n in (WORKERS[-1], *PROJECTED)],
        }
        for rows, seconds in scaling_seconds(results).items()
    ]
    command = [cache.peer_python(), Path(__file__).with_name("tree_plot.py"), path]
    subprocess.run(command, input=json.dumps(lines), text=True, check=True)


def _workers(count: int) -> str:
    return f"{count} worker{'s' * (count > 1)}"


def _table(header: list[str], lines: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *lines])


def main() -> int:
    """Exits with 1 if a run failed or a peer was more accurate."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tree", description=__doc__)
    add = parser.add_argument
    add("--scale", type=float, default=1.0, help="multiplies the rows; 0.02 is a quick check (default: 1)")
    add("--runs", type=int, default=3, help="of kubereduce (default: 3)")
    add("--peer-runs", type=int, default=1, metavar="RUNS", help="0 keeps the saved ones (default: 1)")
    add("--cap", type=float, default=150.0, metavar="SECONDS", help="stop a peer after this long (default: 150)")
    add("--results", type=Path, default=cache.FOLDER / "results.jsonl", metavar="FILE", help="(default: %(default)s)")
    add("--publish", action="store_true", help="write the tables and the plot into docs/")
    arguments = parser.parse_args()

    results = Results(arguments.results, arguments.scale)
    session = Session(results, arguments.runs, arguments.peer_runs, arguments.cap, race=False)
    rows = [*tree_rows.ROWS, *SCALING]
    for row in rows:
        session.time_row(row, list(row.engines))
    print(report.markdown(tree_rows.ROWS, results), markdown(results), sep="\n\n")
    plot = PLOT if arguments.publish else arguments.results.with_name(PLOT.name)
    draw(results, plot)
    print(f"The plot is in {plot}", file=sys.stderr)
    if arguments.publish:
        before, _, rest = report.PAGE.read_text().partition(BEGIN)
        report.PAGE.write_text(f"{before}{BEGIN}\n\n{markdown(results)}\n\n{END}{rest.partition(END)[2]}")
    failed = any(cell.failed for row in rows for engine in row.engines if (cell := results.cell(row.name, engine)))
    return int(failed or any(False in agreement(row, results).values() for row in tree_rows.ROWS))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the engine that is running ends too.
    sys.exit(main())
