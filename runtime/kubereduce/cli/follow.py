"""Follow a job on the cluster as submit does: show its progress, print its result, and exit as it does."""

import shlex
import sys

from kubereduce.base.errors import JobFailed, KubereduceError
from kubereduce.base.printing import is_for_printing
from kubereduce.base.wording import counted
from kubereduce.cli import console, debugging
from kubereduce.cli.parsing import Arguments, invocation
from kubereduce.cli.progress.display import Display, choose_style
from kubereduce.cli.results import print_result
from kubereduce.remote.cluster import Cluster, Unreachable
from kubereduce.remote.handle import SubmittedJob
from kubereduce.remote.job_store import advice_on_reaching_it
from kubereduce.spec import MapReduceJob


def execute(args: Arguments) -> None:
    follow(named_job(args), args)


def named_job(args: Arguments) -> SubmittedJob:
    return SubmittedJob.find(args.job, **args.given("kubeconfig", "context", "namespace", "local_endpoint"))


def follow(job: SubmittedJob, args: Arguments, local_argv: list[str] | None = None) -> None:
    """`local_argv` runs the same job on this machine, for the advice that comes with a failure."""
    try:
        with Display(choose_style(args.quiet)) as display:
            job.follow(display.update)
    except (KeyboardInterrupt, Unreachable) as interruption:
        interruption.add_note(advice_on_leaving(job))
        raise
    except JobFailed as error:
        _advise(error, job, args, local_argv)
        raise
    try:
        _conclude(job, args)
    except KubereduceError as error:
        error.add_note(f"The job itself succeeded. To try again: {_command('follow', job)}")
        raise


def advice_on_leaving(job: SubmittedJob) -> str:
    return (
        f"The job {job.name} goes on in the cluster.\n"
        f"  To follow it: {_command('follow', job)}\n"
        f"  To cancel it: kubectl delete mrj {job.name} {job.cluster.flags()}"
    )


def _command(name: str, job: SubmittedJob) -> str:
    store = f" --local-endpoint {shlex.quote(job.store.local_endpoint)}" if job.store.local_endpoint else ""
    return f"{invocation()} {name} {job.name} {job.cluster.flags()}{store}"


def _conclude(job: SubmittedJob, args: Arguments) -> None:
    with advice_on_reaching_it():
        progress = job.store.final_progress(job.resource)
    status, output = job.resource.status, job.resource.spec.output
    facts = [counted(progress.round, "round")]
    try:
        if output and is_for_printing(output.path):
            job.save_pairs(sys.stdout.buffer)
        elif output:
            facts.append(f"output in {output.path}")
    finally:  # A program that only returns a result should not lose it for want of a way to the store.
        print_result(progress.result)
    facts += console.traffic_facts(progress.traffic)
    if status.locality:
        facts.append(f"{status.locality.percent}% of the input read locally")
    if not args.quiet:
        console.say_summary(f"Succeeded in {status.duration}: {', '.join(facts)}", progress)


def _advise(error: JobFailed, job: SubmittedJob, args: Arguments, local_argv: list[str] | None) -> None:
    failure, filename = error.failure, job.resource.spec.program.filename
    error.add_note(f"\nTo read its logs:\n  {_command('logs', job)}")
    if local_argv is not None and args.program:  # Pods know the file by its name alone.
        failure.traceback = failure.traceback.replace(f'File "{filename}"', f'File "{args.program}"')
    debugging.add_rerun_advice(error, failure, *run_here(job, local_argv))


def run_here(job: SubmittedJob, local_argv: list[str] | None = None) -> tuple[list[str], str]:
    """The words that run the job on this machine, and an ending for the shell that must not be quoted."""
    resolved = job.resource.status.resolved
    endpoint = job.store.connect(resolved.storage).config.endpoint if resolved else None
    store = ["--endpoint", endpoint] if endpoint else []
    if local_argv is None:
        return ["run", "--output", "-", *store], f" -f {_manifest(job.cluster, job.resource)}"
    return [*local_argv, *store], ""


def _manifest(cluster: Cluster, job: MapReduceJob) -> str:
    """A word of bash or zsh that names a file with the job and its ConfigMaps. A pipe would take pdb's input."""
    source = job.spec.program.config_map
    config_maps = sorted({name for name in (job.spec.files, source.name if source else None) if name})
    resources = [f"mrj/{job.metadata.name}", *(f"configmap/{name}" for name in config_maps)]
    commands = [f"kubectl get {shlex.quote(resource)} {cluster.flags()} -o yaml" for resource in resources]
    return f"<({'; echo ---; '.join(commands)})"
