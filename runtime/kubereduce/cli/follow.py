"""Follow a job on the cluster as submit does: show its progress, print its result, and exit as it does."""

import argparse
from contextlib import suppress

import msgspec

from kubereduce.cli import console, debugging, flags, job_store, printed
from kubereduce.cli.cluster import Cluster, Unreachable
from kubereduce.cli.display import Display, choose_style
from kubereduce.cli.parsing import invocation
from kubereduce.cli.watching import progress_of, watch
from kubereduce.errors import JobFailed, KubereduceError, StorageError
from kubereduce.protocol.progress import Failure, Progress
from kubereduce.spec import MapReduceJob
from kubereduce.storage import join
from kubereduce.wording import counted


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", metavar="JOB", help="the MapReduceJob's name")
    flags.add_quiet(parser.add_argument)
    job_store.add_flags(parser)


def execute(args: argparse.Namespace) -> None:
    cluster = Cluster(args)
    follow(cluster, cluster.existing_job(args.job), args)


def follow(cluster: Cluster, job: MapReduceJob, args: argparse.Namespace, local_argv: list[str] | None = None) -> None:
    """`local_argv` runs the same job on this machine, for the advice that comes with a failure."""
    try:
        with Display(choose_style(args.quiet)) as display:
            for latest, remark in watch(cluster, job):
                display.update(progress_of(latest.status), remark)
    except (KeyboardInterrupt, Unreachable) as interruption:
        interruption.add_note(advice_on_leaving(cluster, job))
        raise
    if latest.status.phase == "Failed":
        raise _failure(cluster, latest, args, local_argv)
    try:
        with job_store.advice_on_reaching_it():
            _conclude(latest, args)
    except KubereduceError as error:
        error.add_note(f"The job itself succeeded. To try again: {_command('follow', cluster, job)}")
        raise


def advice_on_leaving(cluster: Cluster, job: MapReduceJob) -> str:
    return (
        f"The job {job.metadata.name} goes on in the cluster.\n"
        f"  To follow it: {_command('follow', cluster, job)}\n"
        f"  To cancel it: kubectl delete mrj {job.metadata.name} {cluster.flags()}"
    )


def _command(name: str, cluster: Cluster, job: MapReduceJob) -> str:
    return f"{invocation()} {name} {job.metadata.name} {cluster.flags()}"


def _conclude(job: MapReduceJob, args: argparse.Namespace) -> None:
    progress, output = _final_progress(job, args), job.spec.output
    facts = [counted(progress.round, "round")]
    try:
        if output and printed.is_for_printing(output):
            printed.print_and_remove(job_store.open_folder(args, job)[0], output)
        elif output:
            facts.append(f"output in {output.path}")
    finally:  # A program that only returns a result should not lose it for want of a way to the store.
        console.print_result(progress.result)
    if job.status.locality:
        facts.append(f"{job.status.locality.percent}% of the input read locally")
    if not args.quiet:
        console.say_summary(f"Succeeded in {job.status.duration}: {', '.join(facts)}", progress.counters)


def _final_progress(job: MapReduceJob, args: argparse.Namespace) -> Progress:
    if job.status.omitted:
        return _final_record(job, args)
    # The API server sorts keys and respells numbers, so the record is closer to what `run` would print.
    if isinstance(job.status.result, dict | list):
        with suppress(StorageError):
            return _final_record(job, args)
    return progress_of(job.status)


def _final_record(job: MapReduceJob, args: argparse.Namespace) -> Progress:
    storage, folder = job_store.open_folder(args, job)
    if (final := storage.read_if_present(join(folder, "final.json"))) is None:
        raise StorageError(f"the job's status cannot hold its whole result, and there is no final.json in {folder}")
    return msgspec.json.decode(final, type=Progress)


def _failure(cluster: Cluster, job: MapReduceJob, args: argparse.Namespace, local_argv: list[str] | None) -> JobFailed:
    failure = progress_of(job.status).error or Failure("Failed", job.status.message)
    error = JobFailed(failure)
    error.add_note(f"\nTo read its logs:\n  {_command('logs', cluster, job)}")
    if local_argv:
        resolved = job.status.resolved
        endpoint = job_store.connect(args, resolved.storage).config.endpoint if resolved else None
        debugging.add_rerun_advice(error, failure, [*local_argv, *(["--endpoint", endpoint] if endpoint else [])])
    elif failure.split:
        error.add_note(f"\nTo debug it, give `run` the same program and input, and: {debugging.flags_for(failure)}")
    return error
