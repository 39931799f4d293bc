"""Runs a job on this machine for a command: flags in, progress and a summary out."""

import argparse
from typing import Any

from kubereduce.base.errors import KubereduceError, UsageError
from kubereduce.base.wording import counted, format_duration
from kubereduce.cli import console, flags
from kubereduce.cli.progress.display import Display, choose_style
from kubereduce.cli.recent import Recorder
from kubereduce.engine.settings import STANDARD_OUTPUT
from kubereduce.launch.local.runner import RunResult, run

_FLAGS_NAMED_AS_KEYWORDS = (
    "input",
    "format",
    "output",
    "output_format",
    "csv_guard",
    *flags.OUTPUT_MODES,
    "workers",
    "partitions",
    "split_size",
    "memory",
    "max_attempts",
    "task_timeout",
    "speculation",
    "laws",
    "split",
    "package_index",
)


def run_job(program: Any, args: argparse.Namespace, **keywords: Any) -> RunResult:
    """`kr.run` with whichever shared flags the command has, over `keywords`. The caller prints the result."""
    settings: dict[str, Any] = {"output": STANDARD_OUTPUT} | keywords | flags.given(args, *_FLAGS_NAMED_AS_KEYWORDS)
    settings["options"] = settings.get("options", {}) | flags.read_options(args)
    settings["storage"] = flags.storage_config(args, settings.get("storage"))
    if args.debug:
        if settings.get("workers"):
            raise UsageError("--debug runs in-process: leave out --workers, or make it 0")
        settings |= {"workers": 0, "max_attempts": 1}
        if args.split:
            settings["output"] = None  # One split's pairs are of no use, and not every format can be printed.
    style = choose_style(args.quiet)
    if style == "bars" and settings.get("workers") == 0:
        style = "lines"  # The terminal may be wanted for a breakpoint.
    is_check = settings.get("laws") == "full"  # Its warnings are its verdict, which the command itself gives.

    try:
        with Display(style, warns=not is_check) as display:
            outcome = run(program, **settings, watch=display.update, watch_history=Recorder().save)
    except KubereduceError as error:
        if error.failure is None:
            raise
        from kubereduce.cli import debugging

        if not args.debug:
            debugging.add_rerun_advice(error, error.failure, args.argv)
            raise
        console.print_error(error)
        debugging.post_mortem(error)
        raise SystemExit(1) from None

    if not outcome.history.stages and outcome.result is None and not outcome.files:
        console.say("warning: no task ran. Datasets are lazy: end with an action, such as write() or collect()")
    if not (args.quiet or is_check):
        console.say_summary(_headline(outcome, settings["output"]), outcome.counters)
    return outcome


def _headline(outcome: RunResult, output: str | None) -> str:
    facts = [counted(outcome.history.progress.round, "round")]
    attempts = [attempt for stage in outcome.history.stages for attempt in stage.attempts]
    if retries := sum(attempt.outcome == "failed" for attempt in attempts):
        facts.append(counted(retries, "retry", "retries"))
    if outcome.files:
        facts.append(f"{counted(len(outcome.files), 'file')} written to {output}")
    return f"Succeeded in {format_duration(outcome.seconds)}: {', '.join(facts)}"
