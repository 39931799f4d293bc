"""Times decision tree training against the peers, and by rows and workers; prints Markdown, and plots the speed-up."""

import argparse
import json
import signal
import statistics
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from benchmarks import cache, publishing, report, tree_data
from benchmarks.comparison import went_wrong
from benchmarks.model import OURS
from benchmarks.process import CORES
from benchmarks.results import Results
from benchmarks.session import Session
from benchmarks.tree_rows import COMPARED, PEERS, SCALING, WORKERS

PAGE = publishing.PERFORMANCE.with_name("trees.md")
PLOT = PAGE.with_name("tree-speedup.svg")
PROJECTED = [workers for workers in (2, 4, 8, 16, 32) if workers > CORES]


def serial_fraction(seconds: Mapping[int, float]) -> float:
    """Amdahl's s in T(n) = T(1) (s + (1 - s) / n), by least squares over worker counts n."""
    parallel, serial = statistics.linear_regression([1 / workers for workers in seconds], list(seconds.values()))
    return min(1.0, max(0.0, serial / (serial + parallel)))


def amdahl(serial: float, workers: int) -> float:
    return 1 / (serial + (1 - serial) / workers)


def scaling_seconds(results: Results) -> dict[str, dict[int, float]]:
    """By size, then workers. A size that was not timed with every count is left out."""
    table = {}
    for size, row in SCALING.items():
        cells = [cell for engine in WORKERS.values() if (cell := results.cell(row.name, engine)) and cell.finished]
        if len(cells) == len(WORKERS) > 1:
            table[size] = {workers: cell.seconds for workers, cell in zip(WORKERS, cells, strict=True)}
    return table


def markdown(results: Results) -> str:
    accuracies = [
        [row.title if engine == OURS else "", engine, f"{cell.summary['accuracy']:.3%}"]
        for row in COMPARED
        for engine in (OURS, *PEERS)
        if (cell := results.cell(row.name, engine)) and cell.summary
    ]
    measured, projected = [], []
    for rows, seconds in scaling_seconds(results).items():
        serial = serial_fraction(seconds)
        speed_up = seconds[1] / seconds[CORES]
        measured.append([rows, *(f"{each:.2f} s" for each in seconds.values()), f"{speed_up:.2f}x", f"{serial:.2f}"])
        projected.append([rows, *(f"{seconds[1] / amdahl(serial, workers):.2f} s" for workers in PROJECTED)])
    return "\n\n".join(
        [
            report.markdown(COMPARED, results),
            f"Accuracy on {tree_data.FRESH_ROWS:,} fresh rows. With the label noise, the best possible is about 98%.",
            report.table(["Job", "Engine", "Accuracy"], accuracies),
            "The nominal table by rows and workers, with the serial fraction of Amdahl's law fitted to each line.",
            report.table(["Rows", *map(_workers, WORKERS), "Speed-up", "Serial fraction"], measured),
            f"![Speed-up by workers, measured and projected]({PLOT.name})",
            f"**A projection, not a measurement:** that fit, from only {len(WORKERS)} worker counts on one machine, "
            "extended to more. It leaves out the network, the object store and the start of pods.",
            report.table(["Rows", *map(_workers, PROJECTED)], projected),
        ]
    )


def draw(results: Results, path: Path) -> None:
    lines = [
        {
            "label": f"{rows} rows",
            "measured": [(workers, seconds[1] / each) for workers, each in seconds.items()],
            "projected": [(n, amdahl(serial_fraction(seconds), n)) for n in (CORES, *PROJECTED)],
        }
        for rows, seconds in scaling_seconds(results).items()
    ]
    command = [cache.peer_python(), Path(__file__).with_name("tree_plot.py"), path]
    subprocess.run(command, input=json.dumps(lines), text=True, check=True)


def _workers(count: int) -> str:
    return f"{count} worker{'s' * (count > 1)}"


def main() -> int:
    """Exits with 1 if a run failed or a peer was more accurate."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tree", description=__doc__)
    add = parser.add_argument
    add("--scale", type=float, default=1.0, help="multiplies the rows; 0.02 is a quick check (default: 1)")
    add("--runs", type=int, default=3, help="of kubereduce (default: 3)")
    add("--peer-runs", type=int, default=1, metavar="RUNS", help="of each peer (default: 1)")
    add("--cap", type=float, default=900.0, metavar="SECONDS", help="stop a peer after this long (default: 900)")
    add("--results", type=Path, default=cache.FOLDER / "results.jsonl", metavar="FILE", help="(default: %(default)s)")
    add("--publish", action="store_true", help="write the tables and the plot into docs/")
    arguments = parser.parse_args()

    results = Results(arguments.results, arguments.scale)
    session = Session(results, arguments.runs, arguments.peer_runs, arguments.cap, race=False)
    rows = {row.name: row for row in [*COMPARED, *SCALING.values()]}.values()
    for row in rows:
        session.time_row(row, list(row.engines))
    print(markdown(results))
    publishes = arguments.publish and all(publishing.is_publishable(row, results) for row in rows)
    plot = PLOT if publishes else arguments.results.with_name(PLOT.name)
    draw(results, plot)
    print(f"The plot is in {plot}", file=sys.stderr)
    if publishes:
        publishing.Section(PAGE, "trees").write(markdown(results))
    return int(any(went_wrong(row, results) for row in rows))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the engine that is running ends too.
    sys.exit(main())
