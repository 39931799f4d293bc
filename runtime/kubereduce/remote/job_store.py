"""Reaches a cluster job's store from this machine, with the user's own credentials.

The job's endpoint is often a name that only pods can resolve, so an address given for this machine comes first.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from msgspec.structs import replace

from kubereduce.base.errors import KubereduceError, StorageError
from kubereduce.base.progress import Progress
from kubereduce.engine.protocol import records
from kubereduce.io.commit import job_folder
from kubereduce.io.storage import BucketConfig, Storage, StorageConfig, join
from kubereduce.launch.manifest import buckets_of
from kubereduce.remote.watching import progress_of
from kubereduce.spec import MapReduceJob, StorageSpec


class JobStore(NamedTuple):
    """What this machine knows better than the job does."""

    local_endpoint: str | None = None

    def connect(self, spec: StorageSpec, buckets: Sequence[BucketConfig] = ()) -> Storage:
        ambient = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        return Storage(
            StorageConfig(self.local_endpoint or ambient or spec.endpoint, spec.region, spec.ca_bundle, buckets)
        )

    def open_folder(self, job: MapReduceJob) -> tuple[Storage, str]:
        """The job's store, and its own folder there."""
        resolved = job.status.resolved
        if resolved is None or resolved.storage.scratch_path is None:
            raise KubereduceError(
                f"{job.metadata.name} has not started: {job.status.message or 'it has no status yet'}"
            )
        storage = self.connect(replace(resolved.storage, ca_bundle=job.spec.storage.ca_bundle), buckets_of(job.spec))
        return storage, job_folder(resolved.storage.scratch_path, job.metadata.uid)

    def final_progress(self, job: MapReduceJob) -> Progress:
        """With the whole result and every counter, which the status may have no room for."""
        if job.status.omitted:
            return self.final_record(job)
        # The API server sorts keys and respells numbers, so the record is closer to what `run` would give.
        if isinstance(job.status.result, dict | list):
            with suppress(StorageError):
                return self.final_record(job)
        return progress_of(job.status)

    def final_record(self, job: MapReduceJob) -> Progress:
        storage, folder = self.open_folder(job)
        url = join(folder, records.FINAL)
        if (final := storage.read_if_present(url)) is None:
            raise StorageError(f"the job's status cannot hold its whole result, and there is no final.json in {folder}")
        try:
            if job.status.final_digest not in ("", records.digest(final)):  # A job that 0.1.0 ran has none.
                raise ValueError("it is not the one that the job wrote")
            return records.decode(final, Progress)
        except ValueError as error:
            raise StorageError(f"{url} is damaged or was tampered with: {error}") from None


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
