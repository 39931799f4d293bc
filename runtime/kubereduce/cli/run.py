"""The commands that take a program on this machine: `run`, `explain` and `check`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kubereduce.base.errors import UsageError
from kubereduce.capture import randomness
from kubereduce.cli import console, job_flags
from kubereduce.cli.local import request_of, run_job
from kubereduce.cli.parsing import Arguments
from kubereduce.cli.results import print_result
from kubereduce.engine.protocol.tasks import SKIPPED
from kubereduce.launch.local.launch import LocalRun


def execute(args: Arguments) -> None:
    randomness.note_unseeded()
    with _chosen(args) as keywords:
        print_result(run_job(args, **keywords).result)


def explain(args: Arguments) -> None:
    with _chosen(args) as keywords:
        print(console.printable(LocalRun(request_of(args, **keywords)).explain().rstrip()))


def check(args: Arguments) -> int:
    if args.laws:
        raise UsageError("check always tests the laws: leave out --laws")
    with _chosen(args) as keywords:
        warnings = run_job(args, **keywords | {"laws": "full", "output": None}).warnings
    findings = []
    for warning in warnings:
        if warning.startswith(SKIPPED):
            console.say(f"warning: {warning}")
        else:
            findings.append(console.printable(warning))
    print("\n".join(findings) or "No law is broken on this sample.")
    return 1 if findings else 0


@contextmanager
def _chosen(args: Arguments) -> Iterator[dict[str, Any]]:
    """The program, and what comes with it, as keywords of `kr.run`."""
    job_flags.check_choice(args)
    if not args.filename:
        yield {"program": job_flags.chosen_program(args), "files": args.file or ()}
        return
    from kubereduce.cli.local_manifest import opened  # With YAML and the resource's types.

    with opened(args) as keywords:
        yield keywords
