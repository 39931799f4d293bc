"""The MapReduceJob and ScheduledMapReduceJob resources as types. `make generate` writes the CRDs."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kubereduce.spec.base import (
        API_VERSION,
        GROUP,
        JOB_LABEL,
        MAIN_CONTAINER,
        ROLE_LABEL,
        SCHEDULE_LABEL,
        UID_LABEL,
        VERSION,
    )
    from kubereduce.spec.job import (
        BucketSpec,
        ConfigMapKey,
        InputSpec,
        JobSpec,
        LocalityRule,
        LocalitySpec,
        OutputSpec,
        ProgramSpec,
        StorageSpec,
        StreamingSpec,
        rule_of,
        scratch_path,
    )
    from kubereduce.spec.pods import CoordinatorSpec, PodTemplate, ReduceSpec, Resources, WorkerSpec
    from kubereduce.spec.resources import (
        MapReduceJob,
        Metadata,
        ScheduledMapReduceJob,
        load_manifest,
        shorten,
        to_manifest,
    )
    from kubereduce.spec.status import JobStatus

__all__ = [
    "API_VERSION",
    "GROUP",
    "JOB_LABEL",
    "MAIN_CONTAINER",
    "ROLE_LABEL",
    "SCHEDULE_LABEL",
    "UID_LABEL",
    "VERSION",
    "BucketSpec",
    "ConfigMapKey",
    "CoordinatorSpec",
    "InputSpec",
    "JobSpec",
    "JobStatus",
    "LocalityRule",
    "LocalitySpec",
    "MapReduceJob",
    "Metadata",
    "OutputSpec",
    "PodTemplate",
    "ProgramSpec",
    "ReduceSpec",
    "Resources",
    "ScheduledMapReduceJob",
    "StorageSpec",
    "StreamingSpec",
    "WorkerSpec",
    "load_manifest",
    "rule_of",
    "scratch_path",
    "shorten",
    "to_manifest",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """A local run needs only `options`, and should not wait for the resource's types to be built."""
        for part in ("base", "pods", "job", "status", "resources") if name in __all__ else ():
            if name in (names := vars(importlib.import_module(f"{__name__}.{part}"))):
                return names[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
