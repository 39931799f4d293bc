"""Reaches a cluster job's store from this machine, with the user's own credentials.

The job's endpoint is often a name that only pods can resolve, so an address given for this machine comes first.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from kubereduce.base.errors import KubereduceError, StorageError
from kubereduce.cli.parsing import Arguments
from kubereduce.io.commit import job_folder
from kubereduce.io.storage import Storage, StorageConfig
from kubereduce.spec import MapReduceJob, StorageSpec


def connect(args: Arguments, spec: StorageSpec) -> Storage:
    ambient = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    return Storage(StorageConfig(args.local_endpoint or ambient or spec.endpoint, spec.region, spec.ca_bundle))


def open_folder(args: Arguments, job: MapReduceJob) -> tuple[Storage, str]:
    """The job's store, and its own folder there."""
    resolved = job.status.resolved
    if resolved is None or resolved.storage.scratch_path is None:
        raise KubereduceError(f"{job.metadata.name} has not started: {job.status.message or 'it has no status yet'}")
    storage = connect(args, replace(resolved.storage, ca_bundle=job.spec.storage.ca_bundle))
    return storage, job_folder(resolved.storage.scratch_path, job.metadata.uid)


@contextmanager
def advice_on_reaching_it() -> Iterator[None]:
    try:
        yield
    except StorageError as error:
        error.add_note(
            "This machine needs credentials of its own for the job's store, in the usual AWS variables or files. "
            "If the store has another address here, as behind `kubectl port-forward`, give --local-endpoint."
        )
        raise
