"""A resource's spec in the engine's terms, the same for `run -f` and for a coordinator pod."""

import os
from typing import Any

import msgspec
from msgspec.structs import replace

from kubereduce.base.errors import UsageError
from kubereduce.engine.protocol.messages import Bundle
from kubereduce.io.storage import BucketConfig, StorageConfig
from kubereduce.launch.usercode.program import Program
from kubereduce.programs.streaming import Streaming
from kubereduce.spec import JobSpec
from kubereduce.spec.options import keywords_of

SOURCE_NAME = "program.py"


def buckets_of(spec: JobSpec, secrets: str = "") -> tuple[BucketConfig, ...]:
    """A pod has the Secrets in the folder `secrets`. Anywhere else, the AWS profiles of their names stand in."""
    return tuple(
        replace(
            msgspec.convert(bucket, BucketConfig, from_attributes=True),
            credentials=bucket.secret_name and os.path.join(secrets, bucket.secret_name),
        )
        for bucket in spec.buckets
    )


def run_arguments(spec: JobSpec, secrets: str = "") -> dict[str, Any]:
    """Keyword arguments of `kr.run`. All but `storage` are fields of `Settings` too."""
    return keywords_of(spec.options) | {
        "input": list(spec.input.paths) if spec.input else [],
        "output": spec.output and spec.output.path,
        "params": dict(spec.params),
        "storage": StorageConfig(
            spec.storage.endpoint, spec.storage.region, spec.storage.ca_bundle, buckets_of(spec, secrets)
        ),
    }


def program_of(spec: JobSpec, config_map_source: str | None = None) -> Program:
    chosen = spec.program
    if source := chosen.inline or config_map_source:
        return Program.from_source(source, chosen.filename or SOURCE_NAME)
    if chosen.builtin:
        return Program.built_in(chosen.builtin)
    if chosen.module:
        return Program(chosen.module, Bundle(module=chosen.module), chosen.module)
    if commands := chosen.streaming:
        main = Streaming(
            commands.mapper, commands.reducer, commands.combiner, commands.key_fields, commands.partition_fields
        )
        return Program("streaming", Bundle(), main)
    raise UsageError("the program's entry in its ConfigMap is empty")
