"""How a job's objects are named, labelled and tied to it."""

from kubereduce.spec import JOB_LABEL, UID_LABEL, MapReduceJob, shorten
from kubereduce.spec.base import Object
from kubereduce.spec.resources import owner_reference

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
