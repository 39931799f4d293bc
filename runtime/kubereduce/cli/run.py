"""Run a program on this machine, with no services.

Without --output, pairs go to standard output. What main returns is printed last, as one line of JSON.

examples:
  kubereduce run wordcount --input books/
  kubereduce run job.py --input 'logs/*.gz' s3://archive/logs/ --output counts/ --param k=3
  kubereduce run --mapper 'cut -f 2' --reducer 'uniq -c' --input visits.tsv
  kubereduce run -f job.yaml --input sample.txt --output -
"""

import argparse
from typing import Any

from kubereduce.cli import console, flags, job_flags
from kubereduce.cli.local import run_job
from kubereduce.launch.local.runner import RunResult


def configure(parser: argparse.ArgumentParser) -> None:
    job_flags.add_program(parser)
    flags.add_input(parser)
    flags.add_output(parser)
    flags.add_execution(parser)
    flags.add_storage(parser)


def execute(args: argparse.Namespace) -> None:
    console.print_result(run_chosen_program(args).result)


def run_chosen_program(args: argparse.Namespace, **keywords: Any) -> RunResult:
    job_flags.check_choice(args)
    params = job_flags.params(args)
    if not args.filename:
        return run_job(job_flags.chosen_program(args), args, params=params, files=args.file or (), **keywords)

    from kubereduce.cli.local_manifest import opened

    with opened(args) as (program, written):
        return run_job(program, args, **written | {"params": written["params"] | params} | keywords)
