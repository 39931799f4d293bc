"""The command `submit`: creates a job with its files and input, and hands it to `follow`."""

import os

from msgspec.structs import replace

from kubereduce.base.errors import KubereduceError, UsageError
from kubereduce.cli import flags, manifest_file
from kubereduce.cli.cluster import Cluster, decode_job
from kubereduce.cli.console import say
from kubereduce.cli.follow import advice_on_leaving, follow
from kubereduce.cli.manifest_file import JobWithFiles
from kubereduce.cli.parsing import Arguments, without
from kubereduce.cli.remote import job_store, printed, upload
from kubereduce.cli.remote.resource import from_flags, name_stem
from kubereduce.io.storage import is_remote
from kubereduce.kube import CONFIG_MAP, JOB
from kubereduce.spec import API_VERSION, JobSpec, MapReduceJob, shorten
from kubereduce.spec.base import Object
from kubereduce.spec.options import job_options


def execute(args: Arguments) -> None:
    job, helpers = from_flags(args)
    copies = _plan_upload(job.spec, args)
    if copies and job.spec.input:
        job = replace(job, spec=replace(job.spec, input=replace(job.spec.input, paths=copies.paths)))
    if args.dry_run:
        _print_manifest(JobWithFiles(job, helpers), args)
        return

    ending = os.urandom(3).hex()
    name = job.metadata.name or f"{job.metadata.generate_name or name_stem(job.spec, args) + '-'}{ending}"
    args.namespace = job.metadata.namespace
    output = job.spec.output or printed.output_for(job.spec, _output_options(args))
    spec = replace(job.spec, output=output)
    job = replace(job, spec=spec, metadata=replace(job.metadata, name=name, generate_name=""))
    resources = manifest_file.documents(JobWithFiles(job, helpers), f"{shorten(name)}-files-{ending}")

    cluster = Cluster(args)
    if cluster.get(JOB, name):
        raise KubereduceError(
            f"the job {name} exists already: choose another --name, or kubectl delete mrj {name} {cluster.flags()}"
        )
    if copies:
        with job_store.advice_on_reaching_it():
            upload.send(copies, job_store.connect(args, spec.storage))
    job = _create(cluster, *resources)
    if args.detach:
        print(name)
        if not args.quiet:
            say(advice_on_leaving(cluster, job, args))
        return
    if not args.quiet:
        say(f"Submitted {name} to the namespace {cluster.namespace}")
    follow(cluster, job, args, local_argv=_as_run(args, spec))


def _output_options(args: Arguments) -> dict[str, object]:
    given = ((option, getattr(args, option.keyword)) for option in job_options() if option.section == "output")
    return {option.attribute: value for option, value in given if value is not None}


def _plan_upload(spec: JobSpec, args: Arguments) -> upload.InputUpload | None:
    if args.upload is None:
        # A manifest's absolute path may be a volume that its pods mount. A flag's is surely this machine's.
        if local := [path for path in args.input or () if not is_remote(path)]:
            raise UsageError(f"pods cannot read {local[0]}: add --upload s3://BUCKET/FOLDER to copy it there first")
        return None
    if not is_remote(args.upload):
        raise UsageError(f"--upload takes the s3:// folder to copy local input to, not {args.upload}")
    return upload.plan(spec.input.paths if spec.input else [], args.upload)


def _print_manifest(shipped: JobWithFiles, args: Arguments) -> None:
    job, metadata = shipped.job, shipped.job.metadata
    stem = metadata.name or metadata.generate_name.rstrip("-") or name_stem(job.spec, args)
    if not metadata.generate_name:
        job = replace(job, metadata=replace(metadata, name=stem))
    document, config_map = manifest_file.documents(JobWithFiles(job, shipped.helpers), f"{shorten(stem)}-files")
    print(manifest_file.to_yaml([config_map, document] if config_map else [document]), end="")
    if args.upload:
        say("warning: the manifest names the input's copy, which a dry run does not upload")
    if job.spec.output is None and not args.quiet:
        say("The manifest has no output. If the program writes pairs, add --output before you kubectl apply it.")


def _create(cluster: Cluster, document: Object, config_map: Object | None) -> MapReduceJob:
    """The job comes first, so that its ConfigMap is owned from birth and goes when the job does."""
    job = decode_job(cluster.create(JOB, document))
    if config_map:
        owner = {
            "apiVersion": API_VERSION,
            "kind": document["kind"],
            "name": job.metadata.name,
            "uid": job.metadata.uid,
        }
        config_map["metadata"]["ownerReferences"] = [owner]
        try:
            cluster.create(CONFIG_MAP, config_map | {"immutable": True})
        except BaseException:
            cluster.delete_job(job)
            raise
    return job


def _as_run(args: Arguments, spec: JobSpec) -> list[str]:
    """The same job's arguments for `run`, reading the same objects."""
    dropped = ["--output", "-o", *(name for flag in flags.SUBMISSION if not flag.is_flag for name in flag.opts)]
    added = ["--output", "-"] if args.filename else []
    if args.upload and spec.input:
        dropped += ["-i", "--input"]
        added += ["--input", *spec.input.paths]
    return ["run", *without(args.argv[1:], *dropped), *added]
