"""Runs a job on this machine for a command: flags in, progress and a summary out."""

from typing import Any

from msgspec.structs import replace

from kubereduce.base import tracebacks
from kubereduce.base.errors import KubereduceError, UsageError
from kubereduce.base.wording import counted, format_duration
from kubereduce.cli import console, debugging
from kubereduce.cli.parsing import Arguments
from kubereduce.cli.progress.display import Display, choose_style
from kubereduce.cli.recent import Recorder
from kubereduce.cli.store import storage_config
from kubereduce.engine.settings import STANDARD_OUTPUT
from kubereduce.launch.local.launch import LocalRun, RunResult
from kubereduce.launch.local.request import RunRequest


def request_of(args: Arguments, **keywords: Any) -> RunRequest:
    """Whichever flags the command has that are named as keywords of `kr.run`, over `keywords`."""
    keywords = {"output": STANDARD_OUTPUT} | keywords
    for name, value in args.given(*RunRequest.__struct_fields__).items():
        if name != "program":
            keywords[name] = (keywords.get(name) or {}) | value if isinstance(value, dict) else value
    keywords["storage"] = storage_config(args, keywords.get("storage"))
    return RunRequest(**keywords)


def run_job(args: Arguments, **keywords: Any) -> RunResult:
    """The caller prints the result."""
    request = request_of(args, **keywords)
    if args.debug:
        if request.workers:
            raise UsageError("--debug runs in-process: leave out --workers, or make it 0")
        # One split's pairs are of no use, and not every format can be printed.
        request = replace(request, workers=0, max_attempts=1, output=None if args.split else request.output)
        request = replace(request, vectorize="off")  # So that a breakpoint sees every record.
    style = choose_style(args.quiet)
    if style == "bars" and request.workers == 0:
        style = "lines"  # The terminal may be wanted for a breakpoint.
    is_check = request.laws == "full"  # Its warnings are its verdict, which the command itself gives.

    try:
        with Display(style, warns=not is_check) as display:
            request = replace(request, watch=display.update, watch_history=Recorder(args.argv).save)
            outcome = LocalRun(request).run(args.host)
    except KubereduceError as error:
        if error.failure is None:
            raise
        tracebacks.present(error)
        if not args.debug:
            debugging.add_rerun_advice(error, error.failure, args.argv)
            raise
        console.print_error(error)
        debugging.post_mortem(error)
        raise SystemExit(1) from None

    if not outcome.history.stages and outcome.result is None and not outcome.files:
        console.say("warning: no task ran. Datasets are lazy: end with an action, such as write() or collect()")
    if not (args.quiet or is_check):
        console.say_summary(_headline(outcome, request.output), outcome.history.progress)
    return outcome


def _headline(outcome: RunResult, output: object) -> str:
    facts = [counted(outcome.history.progress.round, "round")]
    attempts = [attempt for stage in outcome.history.stages for attempt in stage.attempts]
    if retries := sum(attempt.outcome == "failed" for attempt in attempts):
        facts.append(counted(retries, "retry", "retries"))
    if outcome.files:
        facts.append(f"{counted(len(outcome.files), 'file')} written to {output}")
    facts += console.traffic_facts(outcome.history.progress.traffic)
    return f"Succeeded in {format_duration(outcome.seconds)}: {', '.join(facts)}"
