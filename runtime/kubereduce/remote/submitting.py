"""`kr.submit`: creates a job with its files and input. All that can be checked here is, before the cluster is asked."""

import inspect
import os
from collections.abc import Callable
from functools import update_wrapper
from typing import Any, ParamSpec

from msgspec.structs import replace

from kubereduce.base.errors import KubereduceError, UsageError
from kubereduce.io.storage import is_remote
from kubereduce.kube import CONFIG_MAP, JOB
from kubereduce.launch.manifest import buckets_of
from kubereduce.remote import manifest_file, printed, upload
from kubereduce.remote.cluster import Cluster, decode_job
from kubereduce.remote.handle import SubmittedJob
from kubereduce.remote.job_store import JobStore, advice_on_reaching_it
from kubereduce.remote.manifest_file import JobWithFiles
from kubereduce.remote.request import SubmitRequest
from kubereduce.remote.resource import Stated, from_keywords, input_paths, name_stem
from kubereduce.spec import API_VERSION, MapReduceJob, shorten
from kubereduce.spec.base import Object
from kubereduce.spec.options import job_options

P = ParamSpec("P")


def _taking(request: Callable[P, object]) -> Callable[[Callable[[Stated], SubmittedJob]], Callable[P, SubmittedJob]]:
    """Gives a function the request's arguments, and tells it which of them were given."""
    signature = inspect.signature(request)

    def decorate(function: Callable[[Stated], SubmittedJob]) -> Callable[P, SubmittedJob]:
        def spread(*arguments: P.args, **keywords: P.kwargs) -> SubmittedJob:
            given = signature.bind(*arguments, **keywords).arguments
            return function({keyword: value for keyword, value in given.items() if value is not None})

        update_wrapper(spread, function, ("__name__", "__qualname__", "__doc__"))
        vars(spread)["__signature__"] = signature.replace(return_annotation=SubmittedJob)
        return spread

    return decorate


@_taking(SubmitRequest)
def submit(stated: Stated) -> SubmittedJob:
    """Start a program on the cluster, and return its handle at once. The cluster is found as kubectl finds it.

    `program` is a `.py` file or its module, a built-in's name, or a `Streaming`. The other arguments are the flags of
    `kubereduce submit`, where `manifest` is -f, `files` is --file and `params` is --param.
    """
    return Submission(stated).send()


class Submission:
    """A job that is ready to be sent, or printed. `earlier` stands in for a manifest."""

    def __init__(self, stated: Stated, earlier: JobWithFiles | None = None) -> None:
        self._stated = stated = {**stated, "input": input_paths(stated)} if "input" in stated else stated
        if "manifest" in stated:
            earlier = manifest_file.read(os.fspath(stated["manifest"]))
        job, self._helpers = from_keywords(stated, earlier)
        self._copies = _plan_upload(job, stated)
        if self._copies and job.spec.input:
            job = replace(job, spec=replace(job.spec, input=replace(job.spec.input, paths=self._copies.paths)))
        self.job = job

    def manifest(self) -> str:
        """For `kubectl apply`, so its names have no random ending."""
        job, metadata = self.job, self.job.metadata
        stem = metadata.name or metadata.generate_name.rstrip("-") or name_stem(job.spec)
        if not metadata.generate_name:
            job = replace(job, metadata=replace(metadata, name=stem))
        document, config_map = manifest_file.documents(JobWithFiles(job, self._helpers), f"{shorten(stem)}-files")
        return manifest_file.to_yaml([config_map, document] if config_map else [document])

    def send(self, cluster: Cluster | None = None) -> SubmittedJob:
        job, stated, ending = self.job, self._stated, os.urandom(3).hex()
        name = job.metadata.name or f"{job.metadata.generate_name or name_stem(job.spec) + '-'}{ending}"
        spec = replace(job.spec, output=job.spec.output or printed.output_for(job.spec, _output_options(stated)))
        job = replace(job, spec=spec, metadata=replace(job.metadata, name=name, generate_name=""))
        resources = manifest_file.documents(JobWithFiles(job, self._helpers), f"{shorten(name)}-files-{ending}")

        kubeconfig = os.fspath(stated["kubeconfig"]) if "kubeconfig" in stated else None
        cluster = cluster or Cluster(kubeconfig, stated.get("context"), job.metadata.namespace)
        if cluster.get(JOB, name):
            raise KubereduceError(
                f"the job {name} exists already: choose another --name, or kubectl delete mrj {name} {cluster.flags()}"
            )
        store = JobStore(stated.get("local_endpoint"))
        if self._copies:
            with advice_on_reaching_it():
                upload.send(self._copies, store.connect(spec.storage, buckets_of(spec)))
        return SubmittedJob(cluster, store, _create(cluster, *resources))


def _output_options(stated: Stated) -> dict[str, Any]:
    options = (option for option in job_options() if option.section == "output" and option.keyword in stated)
    return {option.attribute: stated[option.keyword] for option in options}


def _plan_upload(job: MapReduceJob, stated: Stated) -> upload.InputUpload | None:
    if (destination := stated.get("upload")) is None:
        # A manifest's absolute path may be a volume that its pods mount. An argument's is surely this machine's.
        if local := [path for path in input_paths(stated) if not is_remote(path)]:
            raise UsageError(f"pods cannot read {local[0]}: add --upload s3://BUCKET/FOLDER to copy it there first")
        return None
    if not is_remote(destination):
        raise UsageError(f"--upload takes the s3:// folder to copy local input to, not {destination}")
    return upload.plan(job.spec.input.paths if job.spec.input else [], destination)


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
