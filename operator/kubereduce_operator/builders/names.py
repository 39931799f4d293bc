"""How a job's objects are named, labelled and tied to it."""

from kubereduce.spec import API_VERSION, JOB_LABEL, UID_LABEL, MapReduceJob, ScheduledMapReduceJob, shorten
from kubereduce.spec.base import Object

NAME_ROOM = 36  # What a host name's 63 characters leave beside the UID, the role and a number of seven digits.


def stem(job: MapReduceJob) -> str:
    """The start of each object's name. The UID keeps it apart from what a deleted namesake has left."""
    return f"{shorten(job.metadata.name, NAME_ROOM).replace('.', '-')}-{job.metadata.uid[:6]}"


def child_metadata(job: MapReduceJob, name: str, labels: dict[str, str] | None = None) -> Object:
    return {
        "name": name,
        "namespace": job.metadata.namespace,
        "labels": {JOB_LABEL: shorten(job.metadata.name), UID_LABEL: job.metadata.uid} | (labels or {}),
        "ownerReferences": [owner_reference(job)],
    }


def owner_reference(owner: MapReduceJob | ScheduledMapReduceJob) -> Object:
    """Without blockOwnerDeletion, which on some clusters needs the right to update the owner's finalizers."""
    name, uid = owner.metadata.name, owner.metadata.uid
    return {"apiVersion": API_VERSION, "kind": type(owner).__name__, "name": name, "uid": uid, "controller": True}
