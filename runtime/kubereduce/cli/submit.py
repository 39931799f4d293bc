"""The commands `submit` and `rerun`: flags in, and the job on to `follow`."""

from typing import Any

from kubereduce.cli import flags, job_flags
from kubereduce.cli.console import say
from kubereduce.cli.follow import advice_on_leaving, follow, named_job
from kubereduce.cli.parsing import Arguments, without
from kubereduce.remote.handle import SubmittedJob
from kubereduce.remote.request import SubmitRequest
from kubereduce.remote.rerunning import again
from kubereduce.remote.submitting import Submission
from kubereduce.spec import JobSpec


def execute(args: Arguments) -> None:
    job_flags.check_choice(args)
    chosen = {"program": job_flags.chosen_program(args), "manifest": args.filename, "files": args.file}
    submission = Submission(_stated_by(args) | {keyword: value for keyword, value in chosen.items() if value})
    if args.dry_run:
        _print_manifest(submission, args)
    else:
        job = submission.send()
        _hand_over(job, args, _as_run(args, job.resource.spec))


def rerun(args: Arguments) -> None:
    finished = named_job(args)
    submission = again(finished, _stated_by(args))
    if args.dry_run:
        _print_manifest(submission, args)
    else:
        _hand_over(submission.send(finished.cluster), args)


def _stated_by(args: Arguments) -> dict[str, Any]:
    """Whichever flags the command has that are named as keywords of `kr.submit`."""
    return args.given(*SubmitRequest.__struct_fields__)


def _hand_over(job: SubmittedJob, args: Arguments, local_argv: list[str] | None = None) -> None:
    if args.detach:
        print(job.name, flush=True)
        if not args.quiet:
            say(advice_on_leaving(job))
        return
    if not args.quiet:
        say(f"Submitted {job.name} to the namespace {job.namespace}")
    follow(job, args, local_argv)


def _print_manifest(submission: Submission, args: Arguments) -> None:
    print(submission.manifest(), end="")
    if args.upload:
        say("warning: the manifest names the input's copy, which a dry run does not upload")
    if submission.job.spec.output is None and not args.quiet:
        say("The manifest has no output. If the program writes pairs, add --output before you kubectl apply it.")


def _as_run(args: Arguments, spec: JobSpec) -> list[str]:
    """The same job's arguments for `run`, reading the same objects."""
    dropped = ["--output", "-o", *(name for flag in flags.SUBMISSION if not flag.is_flag for name in flag.opts)]
    added = ["--output", "-"] if args.filename else []
    if args.upload and spec.input:
        dropped += ["-i", "--input"]
        added += ["--input", *spec.input.paths]
    return ["run", *without(args.argv[1:], *dropped), *added]
