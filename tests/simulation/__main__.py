"""Runs seeded schedules of faults against the real coordinator and reconciler. Exits with 1 if any goes wrong."""

import argparse
import os
import sys
import time
import traceback
from collections import Counter

from kubereduce.launch.host.environment import ONE_THREAD


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("--schedules", type=int, default=10_000, help="how many (default: %(default)s)")
    parser.add_argument("--first", type=int, default=0, metavar="SEED", help="(default: %(default)s)")
    parser.add_argument("--seed", type=int, help="run this one alone, and print all that happens in it")
    arguments = parser.parse_args()
    os.environ.update(ONE_THREAD)  # Polars reads it when it is imported.
    from tests.simulation.verdict import run_and_judge

    if arguments.seed is not None:
        print(run_and_judge(arguments.seed).story())
        return 0
    struck, outcomes, seconds = Counter(), Counter(), 0
    for seed in range(arguments.first, arguments.first + arguments.schedules):
        try:
            world = run_and_judge(seed)
        except Exception as error:
            outcomes["WRONG"] += 1
            print(f"--seed {seed}: {traceback.format_exception_only(error)[0].strip()[:300]}", flush=True)
        else:
            struck.update(world.faults.struck)
            outcomes[world.cluster.status["phase"]] += 1
            seconds += world.log[-1][0]
    for kind, count in struck.most_common():
        print(f"{count:8,} {kind}")
    print(f"{outcomes.total():,} schedules, {struck.total():,} faults, {seconds / 3600:.1f} simulated hours")
    print(f"{outcomes['Succeeded']:,} jobs succeeded and {outcomes['Failed']:,} failed, as they should")
    print(f"{outcomes['WRONG']:,} went wrong, in {time.process_time():.0f} CPU-seconds")
    return int(outcomes["WRONG"] > 0)


if __name__ == "__main__":
    sys.exit(main())
