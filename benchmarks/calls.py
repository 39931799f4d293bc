"""Slow calls on two workers, from start to finish: `python -m benchmarks.calls [--publish]`."""

import argparse
import asyncio
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import kubereduce as kr
from benchmarks import report
from benchmarks.arguments import count
from benchmarks.publishing import ROOT, Section
from benchmarks.session import MACHINE, measured_version

CALLS, CALL_SECONDS, CONCURRENCY, WORKERS = 5000, 0.15, 200, 2
TARGET_SECONDS = 10


def on_a_thread(path: str, line: str) -> list[tuple[int, None]]:
    time.sleep(CALL_SECONDS)
    return [(int(line), None)]


async def on_the_loop(path: str, line: str) -> list[tuple[int, None]]:
    await asyncio.sleep(CALL_SECONDS)
    return [(int(line), None)]


def seconds(call: Callable[[str, str], Any], path: Path) -> float:
    def main(job: kr.Job) -> list[int]:
        return [key for key, _ in job.read().map(call, concurrency=CONCURRENCY, retries=3).collect()]

    began = time.monotonic()
    if kr.run(main, input=path, workers=WORKERS).result != list(range(CALLS)):
        raise SystemExit("records were lost or out of order")
    return time.monotonic() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=count, default=3)
    parser.add_argument("--publish", action="store_true", help="write the table into docs/calls.md")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "numbers.txt")
        path.write_text("".join(f"{number}\n" for number in range(CALLS)))
        medians = {
            name: statistics.median(seconds(call, path) for _ in range(arguments.runs))
            for name, call in (("`async def`", on_the_loop), ("plain", on_a_thread))
        }
    least = f"{CALLS * CALL_SECONDS / CONCURRENCY / WORKERS:.2f} s"
    lines = [[name, measured_version(), f"{median:.2f} s", least] for name, median in medians.items()]
    print(table := report.table(["Function", "Version", f"Median of {arguments.runs}", "The waiting alone"], lines))
    if arguments.publish:
        Section(ROOT / "docs" / "calls.md", "calls").write(f"{table}\n\nOn {MACHINE}.")
    if max(medians.values()) >= TARGET_SECONDS:
        raise SystemExit(f"that is not under {TARGET_SECONDS} s")


if __name__ == "__main__":
    main()
