"""The job's own Secret: its key, and its spec with the defaults resolved.

The spec travels as a file because Kubernetes would expand `$$` and `$(X)` in a variable or an argument.
"""

import hmac
from base64 import b64encode

import msgspec
from msgspec.structs import asdict, replace

from kubereduce.engine.protocol.control import JOB_FILE, KEY_FILE, PROTOCOL, REUSE_KEY_FILE
from kubereduce.spec import JobSpec, MapReduceJob, Metadata, StorageSpec, scratch_path
from kubereduce.spec.base import Object
from kubereduce.spec.status import Resolved
from kubereduce_operator.builders.names import child_metadata, stem
from kubereduce_operator.config import Config, JobDefaults


def resolve(spec: JobSpec, defaults: JobDefaults) -> Resolved:
    """Raises UsageError if the job has nowhere to keep its journal."""
    storage = spec.storage
    if not storage.endpoint or _same_store(storage, defaults.storage):
        storage = replace(defaults.storage, **{field: value for field, value in asdict(storage).items() if value})
    scratch = scratch_path(replace(spec, storage=storage))
    return Resolved(spec.image or defaults.image, replace(storage, scratch_path=scratch, ca_bundle=None), PROTOCOL)


def job_key(operator_key: bytes, job: MapReduceJob) -> bytes:
    return hmac.digest(operator_key, job.metadata.uid.encode(), "sha256").hex().encode()


def reuse_key(operator_key: bytes, job: MapReduceJob) -> bytes:
    """Whoever may run a job in a namespace can read its Secrets anyway."""
    return hmac.digest(operator_key, f"reuse {job.metadata.namespace}".encode(), "sha256").hex().encode()


def job_for_pods(job: MapReduceJob, resolved: Resolved, defaults: JobDefaults) -> MapReduceJob:
    default_store = defaults.storage
    default_bundle = default_store.ca_bundle if _same_store(resolved.storage, default_store) else None
    storage = replace(resolved.storage, ca_bundle=job.spec.storage.ca_bundle or default_bundle)
    metadata = Metadata(job.metadata.name, namespace=job.metadata.namespace, uid=job.metadata.uid)
    return MapReduceJob(replace(job.spec, image=resolved.image, storage=storage), metadata)


def build_secret(job: MapReduceJob, resolved: Resolved, config: Config) -> Object:
    for_pods = job_for_pods(job, resolved, config.defaults)
    files = {KEY_FILE: job_key(config.key, job), JOB_FILE: msgspec.json.encode(for_pods)}
    if job.spec.options.reuse:
        files[REUSE_KEY_FILE] = reuse_key(config.key, job)
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": child_metadata(job, stem(job)),
        "immutable": True,  # Which also spares each kubelet a watch.
        "data": {name: b64encode(content).decode() for name, content in files.items()},
    }


def _same_store(one: StorageSpec, other: StorageSpec) -> bool:
    return (one.endpoint or "").rstrip("/") == (other.endpoint or "").rstrip("/")
