"""The two resources whole, and the reading of a manifest."""

import hashlib
from datetime import datetime
from typing import ClassVar

import msgspec

from kubereduce.base.errors import UsageError
from kubereduce.spec.base import API_VERSION, Object, Reported, Section
from kubereduce.spec.job import JobSpec
from kubereduce.spec.schedule import ScheduleSpec, ScheduleStatus
from kubereduce.spec.status import JobStatus


class Metadata(Reported, frozen=True):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    uid: str = ""
    generation: int = 0
    resource_version: str = ""
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    owner_references: list[Object] = []


class MapReduceJob(Section, frozen=True, tag_field="kind", tag=True):
    """Runs one MapReduce program over data in S3, on a coordinator pod and batches of map and reduce pods."""

    spec: JobSpec
    """What to run. Only suspend, the parallelism, the deadlines and the TTL may change afterwards."""
    metadata: Metadata = Metadata()
    status: JobStatus = JobStatus()
    """How the job is going."""
    api_version: str = API_VERSION

    plural: ClassVar = "mapreducejobs"
    short_name: ClassVar = "mrj"


class ScheduledMapReduceJob(Section, frozen=True, tag_field="kind", tag=True):
    """Creates a MapReduceJob on a cron schedule."""

    spec: ScheduleSpec
    """What to run, and when."""
    metadata: Metadata = Metadata()
    status: ScheduleStatus = ScheduleStatus()
    """Its runs."""
    api_version: str = API_VERSION

    plural: ClassVar = "scheduledmapreducejobs"
    short_name: ClassVar = "smrj"


def load_manifest(text: str | bytes) -> MapReduceJob:
    """The one MapReduceJob in YAML or JSON text. Documents of other kinds may stand beside it."""
    import yaml  # Job pods read JSON and need not pay for this import.

    class Loader(yaml.SafeLoader):
        """Leaves `2027-01-01` a string, as kubectl does, so that params are the same here and on a cluster."""

    Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
    try:
        documents = list(yaml.load_all(text, Loader))
    except yaml.YAMLError as error:
        raise UsageError(f"the manifest is not valid YAML: {error}") from None
    jobs = [each for each in documents if isinstance(each, dict) and each.get("kind") == MapReduceJob.__name__]
    if len(jobs) != 1:
        raise UsageError(f"the manifest must hold one document of kind MapReduceJob, and it holds {len(jobs)}")
    if jobs[0].get("apiVersion") != API_VERSION:
        raise UsageError(f"set the manifest's apiVersion to {API_VERSION}")
    try:
        return msgspec.convert(jobs[0], MapReduceJob)
    except msgspec.ValidationError as error:
        if "`str`, got `bool`" in str(error) or "`str | null`, got `bool`" in str(error):
            raise UsageError(f"the manifest is invalid: {error}. Put a word such as off or no in quotes") from None
        raise UsageError(f"the manifest is invalid: {error}") from None


def to_manifest(resource: MapReduceJob | ScheduledMapReduceJob) -> Object:
    """The resource as JSON data, without the fields that are at their defaults."""
    fields: Object = msgspec.to_builtins(resource)
    return {"apiVersion": API_VERSION, "kind": fields["kind"], "metadata": {}} | fields


def shorten(name: str, limit: int = 63) -> str:
    """`name` if it fits, else its start and a hash. At the default limit this is a job's `kubereduce.dev/job` label."""
    if len(name) <= limit:
        return name
    return f"{name[: limit - 9].rstrip('-.')}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def owner_reference(owner: MapReduceJob | ScheduledMapReduceJob) -> Object:
    """Without blockOwnerDeletion, which on some clusters needs the right to update the owner's finalizers."""
    name, uid = owner.metadata.name, owner.metadata.uid
    return {"apiVersion": API_VERSION, "kind": type(owner).__name__, "name": name, "uid": uid, "controller": True}
