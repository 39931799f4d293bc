"""The arguments of `kr.submit`, and the fields of the resource that they set."""

from collections.abc import Iterable, Mapping
from types import ModuleType
from typing import Any

from kubereduce.io.storage import BucketConfig
from kubereduce.launch.usercode.program import FilePath
from kubereduce.programs.streaming import Streaming
from kubereduce.spec.options import JobOptions, job_options

_WORKERS = ("map", "reduce")

FIELDS = {option.keyword: [option.field] for option in job_options()} | {
    "params": ["params"],
    "workers": [f"{role}.parallelism" for role in _WORKERS],
    "memory": [f"{role}.resources.{kind}.memory" for role in _WORKERS for kind in ("requests", "limits")],
    "image": ["image"],
    "service_account": ["service_account_name"],
    "endpoint": ["storage.endpoint"],
    "secret": ["storage.secret_name"],
    "region": ["storage.region"],
    "ca_bundle": ["storage.ca_bundle"],
    "scratch": ["storage.scratch_path"],
}


class ClusterOptions(JobOptions, frozen=True, kw_only=True):
    """What only a job on the cluster takes."""

    manifest: FilePath | None = None
    files: Iterable[FilePath] = ()
    workers: int | None = None
    memory: int | str | None = None
    name: str | None = None
    image: str | None = None
    service_account: str | None = None
    upload: str | None = None
    endpoint: str | None = None
    secret: str | None = None
    region: str | None = None
    ca_bundle: FilePath | None = None
    buckets: Iterable[BucketConfig] = ()
    scratch: str | None = None
    local_endpoint: str | None = None
    kubeconfig: FilePath | None = None
    context: str | None = None
    namespace: str | None = None


class SubmitRequest(ClusterOptions, frozen=True):
    program: FilePath | ModuleType | Streaming | None = None
    input: FilePath | Iterable[FilePath] | None = None
    output: str | None = None
    params: Mapping[str, Any] | None = None
