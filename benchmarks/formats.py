"""Times each reader and writer of tables as a whole process, beside DuckDB, pyarrow or the format's own library."""

import argparse
import signal
import sys
from pathlib import Path

from benchmarks import cache, publishing, report
from benchmarks.comparison import went_wrong
from benchmarks.format_rows import ROWS
from benchmarks.results import Results
from benchmarks.session import Session
from kubereduce.base.sizes import parse_size

GIGABYTE = 10**9


def main() -> int:
    """Exits with 1 if a run failed or an answer differs."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.formats", description=__doc__)
    add = parser.add_argument
    names = [row.name for row in ROWS]
    add("--rows", nargs="+", choices=names, default=names, metavar="NAME", help=f"of {', '.join(names)} (default: all)")
    add("--size", type=parse_size, default=GIGABYTE, help="of the table as CSV; 50M is a quick check (default: 1G)")
    add("--runs", type=int, default=1, help="of each engine; 0 only prints the saved ones (default: 1)")
    add("--cap", type=float, default=120.0, metavar="SECONDS", help="stop a peer after this long (default: 120)")
    add("--results", type=Path, default=cache.FOLDER / "results.jsonl", metavar="FILE", help="(default: %(default)s)")
    add("--publish", action="store_true", help="write all saved results into docs/performance.md")
    arguments = parser.parse_args()

    results = Results(arguments.results, arguments.size / GIGABYTE)
    session = Session(results, arguments.runs, arguments.runs, arguments.cap, race=False)
    rows = [row for row in ROWS if row.name in arguments.rows]
    for row in rows if arguments.runs else ():
        session.time_row(row, list(row.engines))
    print(report.markdown(rows, results))
    if arguments.publish:
        publishing.publish(publishing.Section(publishing.PERFORMANCE, "formats"), ROWS, results)
    return int(any(went_wrong(row, results) for row in rows))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the engine that is running ends too.
    sys.exit(main())
