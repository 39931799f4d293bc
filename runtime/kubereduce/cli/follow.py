"""Follow a job on the cluster as submit does: show its progress, print its result, and exit as it does."""

import shlex
from contextlib import suppress

from kubereduce.base.errors import JobFailed, KubereduceError, StorageError
from kubereduce.base.progress import Failure, Progress
from kubereduce.base.wording import counted
from kubereduce.cli import console, debugging
from kubereduce.cli.cluster import Cluster, Unreachable
from kubereduce.cli.parsing import Arguments, invocation
from kubereduce.cli.progress.display import Display, choose_style
from kubereduce.cli.remote import job_store, printed
from kubereduce.cli.remote.watching import progress_of, watch
from kubereduce.cli.results import print_result
from kubereduce.engine.protocol import records
from kubereduce.io.commit import is_for_printing
from kubereduce.io.storage import join
from kubereduce.spec import MapReduceJob


def execute(args: Arguments) -> None:
    cluster = Cluster(args)
    follow(cluster, cluster.existing_job(args.job), args)


def follow(cluster: Cluster, job: MapReduceJob, args: Arguments, local_argv: list[str] | None = None) -> None:
    """`local_argv` runs the same job on this machine, for the advice that comes with a failure."""
    try:
        with Display(choose_style(args.quiet)) as display:
            for latest, remark in watch(cluster, job):
                display.update(progress_of(latest.status), remark)
    except (KeyboardInterrupt, Unreachable) as interruption:
        interruption.add_note(advice_on_leaving(cluster, job, args))
        raise
    if latest.status.phase == "Failed":
        raise _failure(cluster, latest, args, local_argv)
    try:
        with job_store.advice_on_reaching_it():
            _conclude(latest, args)
    except KubereduceError as error:
        error.add_note(f"The job itself succeeded. To try again: {_command('follow', cluster, job, args)}")
        raise


def advice_on_leaving(cluster: Cluster, job: MapReduceJob, args: Arguments) -> str:
    return (
        f"The job {job.metadata.name} goes on in the cluster.\n"
        f"  To follow it: {_command('follow', cluster, job, args)}\n"
        f"  To cancel it: kubectl delete mrj {job.metadata.name} {cluster.flags()}"
    )


def _command(name: str, cluster: Cluster, job: MapReduceJob, args: Arguments) -> str:
    store = f" --local-endpoint {shlex.quote(args.local_endpoint)}" if args.local_endpoint else ""
    return f"{invocation()} {name} {job.metadata.name} {cluster.flags()}{store}"


def _conclude(job: MapReduceJob, args: Arguments) -> None:
    progress, output = _final_progress(job, args), job.spec.output
    facts = [counted(progress.round, "round")]
    try:
        if output and is_for_printing(output.path):
            printed.print_and_remove(job_store.open_folder(args, job)[0], output)
        elif output:
            facts.append(f"output in {output.path}")
    finally:  # A program that only returns a result should not lose it for want of a way to the store.
        print_result(progress.result)
    if job.status.locality:
        facts.append(f"{job.status.locality.percent}% of the input read locally")
    facts += console.traffic_facts(progress.traffic)
    if not args.quiet:
        console.say_summary(f"Succeeded in {job.status.duration}: {', '.join(facts)}", progress.counters)


def _final_progress(job: MapReduceJob, args: Arguments) -> Progress:
    if job.status.omitted:
        return _final_record(job, args)
    # The API server sorts keys and respells numbers, so the record is closer to what `run` would print.
    if isinstance(job.status.result, dict | list):
        with suppress(StorageError):
            return _final_record(job, args)
    return progress_of(job.status)


def _final_record(job: MapReduceJob, args: Arguments) -> Progress:
    storage, folder = job_store.open_folder(args, job)
    url = join(folder, records.FINAL)
    if (final := storage.read_if_present(url)) is None:
        raise StorageError(f"the job's status cannot hold its whole result, and there is no final.json in {folder}")
    try:
        if job.status.final_digest not in ("", records.digest(final)):  # A job that 0.1.0 ran has none.
            raise ValueError("it is not the one that the job wrote")
        return records.decode(final, Progress)
    except ValueError as error:
        raise StorageError(f"{url} is damaged or was tampered with: {error}") from None


def _failure(cluster: Cluster, job: MapReduceJob, args: Arguments, local_argv: list[str] | None) -> JobFailed:
    failure = progress_of(job.status).error or Failure("Failed", job.status.message)
    error = JobFailed(failure)
    error.add_note(f"\nTo read its logs:\n  {_command('logs', cluster, job, args)}")
    if local_argv is not None and args.program:  # Pods know the file by its name alone.
        failure.traceback = failure.traceback.replace(f'File "{job.spec.program.filename}"', f'File "{args.program}"')
    debugging.add_rerun_advice(error, failure, *run_here(cluster, job, args, local_argv))
    return error


def run_here(
    cluster: Cluster, job: MapReduceJob, args: Arguments, local_argv: list[str] | None = None
) -> tuple[list[str], str]:
    """The words that run the job on this machine, and an ending for the shell that must not be quoted."""
    resolved = job.status.resolved
    endpoint = job_store.connect(args, resolved.storage).config.endpoint if resolved else None
    store = ["--endpoint", endpoint] if endpoint else []
    if local_argv is None:
        return ["run", "--output", "-", *store], f" -f {_manifest(cluster, job)}"
    return [*local_argv, *store], ""


def _manifest(cluster: Cluster, job: MapReduceJob) -> str:
    """A word of bash or zsh that names a file with the job and its ConfigMaps. A pipe would take pdb's input."""
    source = job.spec.program.config_map
    config_maps = sorted({name for name in (job.spec.files, source.name if source else None) if name})
    resources = [f"mrj/{job.metadata.name}", *(f"configmap/{name}" for name in config_maps)]
    commands = [f"kubectl get {shlex.quote(resource)} {cluster.flags()} -o yaml" for resource in resources]
    return f"<({'; echo ---; '.join(commands)})"
