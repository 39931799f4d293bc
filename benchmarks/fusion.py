"""The CPU time of one map against that of six, where five pass nested dicts through: `python -m benchmarks.fusion`."""

import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import kubereduce as kr

RECORDS = 200_000
RUNS = 5


def pass_on(key: Any, row: Any) -> Iterator[tuple[Any, Any]]:
    yield key, row


def cpu_seconds(path: Path, maps: int) -> float:
    """The job runs in this process, so that no start-up is counted."""

    def main(job: kr.Job) -> int:
        rows = job.read()
        for _ in range(maps):
            rows = rows.map(pass_on)
        return rows.count()

    start = time.process_time()
    if kr.run(main, input=str(path), workers=0).result != RECORDS:
        raise SystemExit("records were lost")
    return time.process_time() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.jsonl")
        rows = ({"id": n, "user": {"name": f"user {n}", "tags": ["a", "b"]}, "score": n / 7} for n in range(RECORDS))
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        runs = [(cpu_seconds(path, 1), cpu_seconds(path, 6)) for _ in range(RUNS)]
    one, six = map(min, zip(*runs, strict=True))
    print(f"{RECORDS:,} nested dicts, best of {RUNS}: one map {one:.2f} s, six {six:.2f} s of CPU, {six / one:.2f}x")


if __name__ == "__main__":
    main()
