"""Times kubereduce and its peers on the same jobs, compares their outputs, and prints a table in Markdown."""

import argparse
import itertools
import math
import signal
import sys
from pathlib import Path

from benchmarks import cache, cluster_rows, local_rows, publishing, report, store_rows
from benchmarks.arguments import count, positive
from benchmarks.comparison import went_wrong
from benchmarks.model import LIMIT, Row, Skipped, is_ours
from benchmarks.process import isolation
from benchmarks.results import Results
from benchmarks.session import Session

ROWS = [*local_rows.ROWS, *store_rows.ROWS, *cluster_rows.ROWS]
# The README repeats these.
HEADLINES = (
    "wordcount",
    "wordcount-counter",
    "rollup-csv",
    "rollup-class",
    "sessions",
    "sort",
    "join",
    "tiny",
    "cluster-small",
)
ENGINE_NAMES = ("ours", "peers", "limit", "kubereduce", "spark", "dask", "ray", "daft", "sail", "pool", "duckdb")


def parser() -> argparse.ArgumentParser:
    groups = {row.group: [other.name for other in ROWS if other.group == row.group] for row in ROWS}
    listing = " ".join(f"Group {group}: {', '.join(names)}." for group, names in groups.items())
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__, epilog=listing)
    add = parser.add_argument
    names = [*groups, *(row.name for row in ROWS)]
    add("--rows", nargs="+", choices=names, default=list(groups), metavar="NAME", help="rows or groups (default: all)")
    add("--engines", nargs="+", choices=ENGINE_NAMES, help="ours is kubereduce with its variants (default: all)")
    add("--scale", type=positive, default=1.0, help="multiplies the size of the data (default: 1)")
    add("--runs", type=count, default=3, help="of each engine (default: 3)")
    add("--peer-runs", type=count, metavar="RUNS", help="of each peer (default: as --runs)")
    add("--cap", type=positive, default=900.0, metavar="SECONDS", help="stop a peer after this long (default: 900)")
    add("--race", action="store_true", help="stop a peer once it cannot be the fastest, or our lead is clear")
    add("--repeat-under", type=positive, default=math.inf, metavar="SECONDS", help="run a slower engine only once")
    add("--results", type=Path, default=cache.FOLDER / "results.jsonl", metavar="FILE", help="(default: %(default)s)")
    instead = parser.add_mutually_exclusive_group().add_argument
    instead("--prepare", action="store_true", help="only generate the data and install the peers")
    instead("--report", action="store_true", help="only print the saved results")
    instead("--publish", action="store_true", help="only write the saved results into docs/ and the README")
    return parser


def chosen_engines(row: Row, wanted: list[str] | None) -> list[str]:
    def names(engine: str) -> list[str]:
        if is_ours(engine):
            return ["ours", engine]
        own = [name for name in ENGINE_NAMES if name in engine.lower()]
        return ["limit"] if engine == LIMIT else ["peers", *own]

    return [engine for engine in row.engines if not wanted or set(wanted) & set(names(engine))]


def time_rows(session: Session, rows: list[Row], wanted: list[str] | None) -> None:
    chosen = [row for row in rows if chosen_engines(row, wanted)]
    for setting, group in itertools.groupby(chosen, lambda row: row.setting):
        neighbours = list(group)
        try:
            with setting():
                for row in neighbours:
                    session.time_row(row, chosen_engines(row, wanted))
        except Skipped as reason:
            print(f"Skipped {', '.join(row.name for row in neighbours)}: {reason}", file=sys.stderr)


def publish(results: Results) -> None:
    section, readme = publishing.Section(publishing.PERFORMANCE, "results"), publishing.ROOT / "README.md"
    publishing.publish(section, ROWS, results)
    publishing.repeat(section, [row for row in ROWS if row.name in HEADLINES], publishing.Section(readme, "results"))
    publishing.draw(section, publishing.PERFORMANCE.with_suffix(".svg"))


def main() -> int:
    """Exits with 1 if a run failed or an output differs."""
    arguments = parser().parse_args()
    rows = [row for name in arguments.rows for row in ROWS if name in (row.name, row.group)]
    results = Results(arguments.results, arguments.scale)
    if arguments.publish:
        publish(results)
        return 0
    if arguments.prepare:
        for environment in cache.ENVIRONMENTS:
            cache.peer_python(environment)
        for row in rows:
            if row.data:
                print(row.name, row.data.at(arguments.scale))
        return 0
    if not arguments.report:
        if not isolation():
            print("No network namespace is available: only their settings keep peers on loopback.", file=sys.stderr)
        peer_runs = arguments.peer_runs or arguments.runs
        session = Session(results, arguments.runs, peer_runs, arguments.cap, arguments.race, arguments.repeat_under)
        time_rows(session, rows, arguments.engines)
    print(report.markdown(rows, results))
    return int(any(went_wrong(row, results) for row in rows))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the engine that is running ends too.
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit("Interrupted. The runs that ended are saved; --report prints them.")
