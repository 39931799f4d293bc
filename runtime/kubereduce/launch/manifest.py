"""A resource's spec in the engine's terms, the same for `run -f` and for a coordinator pod."""

from typing import Any

from kubereduce.base.errors import UsageError
from kubereduce.base.sizes import parse_size
from kubereduce.engine.protocol.messages import Bundle
from kubereduce.io.storage import StorageConfig
from kubereduce.launch.usercode.program import Program
from kubereduce.programs.streaming import Streaming
from kubereduce.spec import JobSpec

SOURCE_NAME = "program.py"


def run_arguments(spec: JobSpec) -> dict[str, Any]:
    """Keyword arguments of `kr.run`. All but `storage` and `package_index` are fields of `Settings` too."""
    source, target = spec.input, spec.output
    encoding = {"encoding": source.encoding} if source and source.encoding else {}
    return {
        "input": list(source.paths) if source else [],
        "format": source and source.format,
        "options": {**source.options, **encoding} if source else {},
        "split_size": parse_size(source.split_size) if source and source.split_size else None,
        "output": target and target.path,
        "output_format": target and target.format,
        "csv_guard": not target or target.csv_guard,
        "overwrite": bool(target and target.overwrite),
        "append": bool(target and target.append),
        "replace_partitions": bool(target and target.replace_partitions),
        "params": dict(spec.params),
        "partitions": spec.reduce.partitions,
        "max_attempts": spec.max_attempts,
        "speculation": spec.speculation,
        "laws": spec.laws,
        "task_timeout": spec.task_timeout_seconds,
        "storage": StorageConfig(spec.storage.endpoint, spec.storage.region, spec.storage.ca_bundle),
        "package_index": spec.package_index,
    }


def program_of(spec: JobSpec, config_map_source: str | None = None) -> Program:
    chosen = spec.program
    if source := chosen.inline or config_map_source:
        return Program.from_source(source, SOURCE_NAME)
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
