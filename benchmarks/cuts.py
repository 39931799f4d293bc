"""Times jobs whose input says nothing of their work, on one worker and on more: `python -m benchmarks.cuts`."""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import kubereduce as kr
from benchmarks import report
from benchmarks.publishing import PERFORMANCE, Section
from benchmarks.session import MACHINE, measured_version

URLS = 400
PAIRS_A_URL = 15_000


def fetch(path: str, url: str) -> Iterator[tuple[str, int]]:
    time.sleep(0.05)
    yield url, len(url)


def readings(path: str, url: str) -> Iterator[tuple[str, float]]:
    page = int(url.rpartition("/")[2])
    for number in range(PAIRS_A_URL):
        yield f"sensor {(number * 7919 + page * 104_729) % 200_000}", number / 2


def median(sensor: str, values: Iterator[float]) -> Iterator[tuple[str, float]]:
    ordered = sorted(values)
    yield sensor, ordered[len(ordered) // 2]


JOBS: dict[str, tuple[Callable[[kr.Job], None], int]] = {
    f"{URLS} URLs, at 50 ms each": (lambda job: job.read().map(fetch).write(), 8),
    f"Medians of the {URLS * PAIRS_A_URL:,} pairs that they stand for": (
        lambda job: job.read().map_reduce(readings, median).write(),
        2,
    ),
}


def measure(main: Callable[[kr.Job], None], workers: int, runs: int, urls: Path) -> tuple[float, list[bytes]]:
    """The median seconds, and the part files."""
    output = urls.with_name("out")
    done = [kr.run(main, input=urls, output=output, overwrite=True, workers=workers) for _ in range(runs)]
    return statistics.median(each.seconds for each in done), [Path(file).read_bytes() for file in done[-1].files]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cuts", description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="(default: 3)")
    parser.add_argument("--publish", action="store_true", help="write the table into docs/performance.md")
    arguments = parser.parse_args()
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        urls = Path(folder, "urls.txt")
        urls.write_text("".join(f"https://example.invalid/some/long/path/to/page/{page}\n" for page in range(URLS)))
        for name, (job, workers) in JOBS.items():
            (alone, expected), (shared, parts) = (measure(job, each, arguments.runs, urls) for each in (1, workers))
            if parts != expected:
                raise SystemExit(f"{name}: the output of {workers} workers differs from that of one")
            lines.append([name, measured_version(), f"{alone:.2f} s", str(workers), f"{shared:.2f} s"])
    print(table := report.table(["Job", "Version", "One worker", "Workers", "With those"], lines))
    if arguments.publish:
        Section(PERFORMANCE, "cuts").write(f"{table}\n\nMedians of {arguments.runs} runs, on {MACHINE}.")


if __name__ == "__main__":
    main()
