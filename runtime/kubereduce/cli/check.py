"""Run a program on a sample of its input, and test the laws that make its answer independent of how data is split.

Operations must be associative, a zero neutral, merge must agree with add, and a combiner must change nothing.
A broken law is printed with its smallest counterexample, and the exit status is 1. Nothing is written.

example:
  kubereduce check mean.py --input sales.csv
"""

import argparse

from kubereduce.base.errors import UsageError
from kubereduce.cli import flags, job_flags
from kubereduce.cli.console import printable, say
from kubereduce.cli.run import run_chosen_program
from kubereduce.engine.protocol.tasks import SKIPPED


def configure(parser: argparse.ArgumentParser) -> None:
    job_flags.add_program(parser)
    flags.add_input(parser)
    flags.add_execution(parser)
    flags.add_storage(parser)


def execute(args: argparse.Namespace) -> int:
    if args.laws:
        raise UsageError("check always tests the laws: leave out --laws")
    findings = []
    for warning in run_chosen_program(args, laws="full", output=None).warnings:
        if warning.startswith(SKIPPED):
            say(f"warning: {warning}")
        else:
            findings.append(printable(warning))
    print("\n".join(findings) or "No law is broken on this sample.")
    return 1 if findings else 0
