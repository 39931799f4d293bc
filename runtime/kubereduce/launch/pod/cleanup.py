"""The pod that removes what a deleted job has left in its store. It runs no user code."""

import os

import msgspec

from kubereduce.base.errors import KubereduceError
from kubereduce.engine.protocol import control
from kubereduce.io.cleanup.garbage import collect_job
from kubereduce.io.commit import job_folder
from kubereduce.io.commit.owner import ClusterJob
from kubereduce.io.commit.workspace import this_cluster
from kubereduce.io.storage import Storage
from kubereduce.launch import manifest
from kubereduce.spec import MapReduceJob, scratch_path


def serve() -> int:
    """Returns the exit code. Kubernetes tries again after a failure."""
    job = msgspec.json.decode(os.environ[control.ENV_DELETED_JOB], type=MapReduceJob)
    arguments, metadata = manifest.run_arguments(job.spec, control.BUCKETS_DIR), job.metadata
    deleted = ClusterJob(this_cluster(), metadata.namespace, metadata.name, metadata.uid)
    folder = job_folder(scratch_path(job.spec), metadata.uid)
    try:
        findings = list(collect_job(Storage(arguments["storage"]), deleted, folder, arguments["output"]))
    except KubereduceError as error:
        print(f"kubereduce: {error}", flush=True)
        return 1
    for finding in findings:
        print(f"{finding.outcome}: {finding.folder}: {finding.reason}", flush=True)
    return int(any(finding.outcome != "removed" for finding in findings))
