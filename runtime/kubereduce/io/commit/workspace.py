"""Scratch folders, each marked with its owner so that gc can remove it after a crash and never before."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from kubereduce.base.errors import StorageError
from kubereduce.io.commit.commit import Output
from kubereduce.io.commit.layout import run_of_job, staging_folder
from kubereduce.io.commit.owner import (
    Claim,
    ClusterJob,
    LocalOwner,
    Owner,
    cluster_identity,
    remove_owned,
    this_host,
    write_owner,
)
from kubereduce.io.storage import Storage, absolute, concurrently, join

log = logging.getLogger(__name__)

WORKSPACE = "kubereduce-run-"
CLUSTER_CA = "/var/run/kubereduce/cluster/ca.crt"  # The ConfigMap kube-root-ca.crt, in a coordinator pod.


@contextmanager
def local_workspace(storage: Storage, run: str, output: Output | None, scratch: str | None = None) -> Iterator[str]:
    """A private folder under TMPDIR for a run on this machine. Stop the run's workers before leaving the block.

    The output's staging folder, and `job_folder(scratch, run)` if `scratch` is given, belong to the run too. On exit
    all of them are gone, with any part that was not committed.
    """
    if output is not None:
        output.check(())
    try:
        folder = tempfile.mkdtemp(prefix=f"{WORKSPACE}{run}-")
    except OSError as error:
        raise StorageError(f"cannot make a scratch folder: {error.strerror}; set TMPDIR to a disk with room") from None
    owner = Owner(
        run=run,
        by=LocalOwner(this_host(), folder, storage.config),
        output=output.url if output else None,
        scratch=job_folder(scratch, run) if scratch else None,
    )
    claims: list[Claim] = []
    try:
        claims.append(Claim(storage, folder, owner))
        if output is not None:
            output.claim(owner)
        if owner.scratch is not None:
            claims.append(Claim(storage, owner.scratch, owner))
        yield folder
    finally:
        clean = False
        try:
            clean = output is None or output.withdraw(alone=True)
            if owner.scratch is not None and len(claims) > 1:
                clean &= _tidy(storage, owner.scratch)
        finally:
            # While anything is left elsewhere, the record here is what lets gc prove the run dead.
            _tidy(storage, folder, keep_record=not clean)
            for claim in claims:
                claim.release()


def job_folder(scratch_path: str, uid: str) -> str:
    return join(absolute(scratch_path), uid)


def this_cluster() -> str | None:
    with suppress(OSError), open(CLUSTER_CA, "rb") as certificate:
        return cluster_identity(certificate.read())
    return None


def claim_job_folder(
    storage: Storage, folder: str, namespace: str, name: str, uid: str, output_url: str | None
) -> None:
    """Mark a cluster job's scratch folder, and its output's staging folder, as that job's."""
    owner = Owner(
        run=run_of_job(uid),
        by=ClusterJob(this_cluster(), namespace, name, uid),
        output=absolute(output_url) if output_url else None,
    )
    folders = [folder, staging_folder(owner.output, owner.run)] if owner.output else [folder]
    concurrently(lambda target: write_owner(storage, target, owner), folders)


def _tidy(storage: Storage, folder: str, keep_record: bool = False) -> bool:
    try:
        remove_owned(storage, folder, keep_record)
    except StorageError as error:
        log.warning("%s; `kubereduce gc` with no path removes what is left", error)
        return False
    return True
