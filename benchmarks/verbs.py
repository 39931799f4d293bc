"""Times each verb beside PySpark's, on small and on large cached input, and checks that the answers agree."""

import argparse
import json
import math
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks import publishing, report
from benchmarks.arguments import positive
from benchmarks.cache import Data, peer_python
from benchmarks.jobs.verbs_timing import FRACTION
from benchmarks.process import RunFailed, measure
from benchmarks.session import MACHINE, measured_version

JOBS = Path(__file__).with_name("jobs")
ENGINES = OURS, *PEERS = "kubereduce", "RDD", "DataFrame"
HEADER = [OURS, "PySpark RDD", "PySpark DataFrame", "Against the faster", "Answers"]
SMALL, LARGE, FILES = 1000, 2_000_000, 4
SECOND_ACTION_SECONDS = 0.05

Findings = dict[str, tuple[float, Any]]  # The seconds and the answer of each engine.


def write_pairs(folder: Path, scale: float) -> None:
    """A tenth as many keys as pairs, a few of them hot."""
    random, count = np.random.default_rng(0), round(LARGE * scale)
    for index in range(FILES):
        keys = (random.random(count // FILES) ** 3 * count / 10).astype(int)
        pairs = pl.DataFrame({"key": keys, "value": random.integers(1000, size=len(keys))})
        pairs.with_columns(key=pl.format("u{}", "key")).write_parquet(folder / f"part-{index}.parquet")


PAIRS = Data("verb-pairs", write_pairs)


def findings(pythons: dict[str, Any], sizes: dict[str, int]) -> dict[str, dict[str, Findings]]:
    """By size, then verb."""
    inputs = [f"{name}={PAIRS.at(count / LARGE)}" for name, count in sizes.items()]
    found: dict[str, dict[str, Findings]] = {}
    for script, python in pythons.items():
        with tempfile.TemporaryDirectory() as scratch:
            command, environment = [python, JOBS / script, *inputs], {"PYSPARK_PYTHON": str(python)}
            printed = measure(command, Path(scratch), environment=environment).printed
        for size, verbs in json.loads(printed.splitlines()[-1]).items():
            for verb, engines in verbs.items():
                found.setdefault(size, {}).setdefault(verb, {}).update(engines)
    return found


def agree(verb: str, found: Findings, pairs: int) -> bool:
    """Each engine draws its own sample, so those need only be alike."""
    ours, *theirs = (answer for _, answer in found.values())
    if verb == "sample":
        return all(math.isclose(ours, each, rel_tol=8 / math.sqrt(FRACTION * pairs)) for each in theirs)
    return all(ours == each for each in theirs)


def line(verb: str, found: Findings, pairs: int) -> list[str]:
    times = [f"{found[engine][0] * 1000:,.0f} ms" if engine in found else "" for engine in ENGINES]
    if not (peers := [found[peer][0] for peer in PEERS if peer in found]):
        return [verb, *times, "", ""]
    ratio = min(peers) / found[OURS][0]
    verdict = "not compared" if found[OURS][1] is None else "alike" if verb == "sample" else "agree"
    against = f"{ratio:.1f}x as fast" if ratio >= 1 else f"{1 / ratio:.1f}x as long"
    return [verb, *times, against, verdict if agree(verb, found, pairs) else "**differ**"]


def main() -> int:
    """Exits with 1 if an answer differs, or a session's second action misses its target."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.verbs", description=__doc__)
    add = parser.add_argument
    add("--size", type=positive, default=1.0, help="multiplies the size of the large input (default: 1)")
    add("--alone", action="store_true", help="leave out PySpark")
    add("--publish", action="store_true", help="also write the figures into docs/performance.md")
    arguments = parser.parse_args()
    if arguments.publish and (arguments.size != 1 or arguments.alone):
        parser.error("only both engines at full size can be published")

    sizes = {"small": SMALL, "large": max(round(LARGE * arguments.size), SMALL)}
    pythons = {"verbs_kubereduce.py": sys.executable} | ({} if arguments.alone else {"verbs_spark.py": peer_python()})
    try:
        found = findings(pythons, sizes)
    except RunFailed as error:
        print(f"A run failed with {error}", file=sys.stderr)
        return 1
    tables = []
    for size, verbs in found.items():
        title = f"{sizes[size]:,} pairs" if size in sizes else "A session"
        tables.append(report.table([title, *HEADER], [line(*each, sizes.get(size, 0)) for each in verbs.items()]))
    print(body := "\n\n".join(tables))
    if "**differ**" in body:
        print(f"An answer differs{', so nothing is published' * arguments.publish}.", file=sys.stderr)
        return 1
    if arguments.publish:
        publishing.Section(publishing.PERFORMANCE, "verbs").write(
            f"Measured on {measured_version()}: {MACHINE}.\n\n{body}"
        )
    if found["session"]["second action"][OURS][0] >= SECOND_ACTION_SECONDS:
        print(f"The second action is not under {SECOND_ACTION_SECONDS * 1000:.0f} ms.", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
