"""Reads and writes a job together with its helper files, which a manifest holds in ConfigMaps beside the job."""

import base64
import sys
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import yaml
from msgspec.structs import replace

from kubereduce.base.errors import UsageError
from kubereduce.base.remarks import say
from kubereduce.base.sizes import MIB, format_size
from kubereduce.launch.usercode.shipping import from_key, to_key
from kubereduce.spec import MapReduceJob, ProgramSpec, load_manifest, to_manifest
from kubereduce.spec.base import Object

_CONFIG_MAP_BYTES = MIB


class JobWithFiles(NamedTuple):
    job: MapReduceJob
    helpers: dict[str, bytes]  # With any, `spec.files` is unset: their ConfigMap is named when it is written.


class _ConfigMap(msgspec.Struct, rename="camel"):
    metadata: Object
    data: dict[str, str] = {}
    binary_data: dict[str, bytes] = {}


def read(filename: str) -> JobWithFiles:
    """The job of `-f`. The ConfigMaps that it names are taken in, if they stand in the same file."""
    try:
        text = sys.stdin.buffer.read() if filename == "-" else Path(filename).read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read the manifest {filename}: {error.strerror}") from error
    job = load_manifest(text)
    spec, helpers = job.spec, {}
    source = spec.program.config_map
    for document in yaml.load_all(text, yaml.BaseLoader):
        if not isinstance(document, dict) or document.get("kind") == "MapReduceJob":
            continue
        name, entries = _entries(document) if document.get("kind") == "ConfigMap" else (None, {})
        if source and name == source.name:
            if source.key not in entries:
                raise UsageError(f"the ConfigMap {name} has no entry {source.key}")
            spec = replace(spec, program=ProgramSpec(inline=entries[source.key].decode()))
        if name and name == job.spec.files:
            spec, helpers = replace(spec, files=None), helpers_in(document)
        if name is None or name not in (job.spec.files, source and source.name):
            say(f"warning: the {document.get('kind')} in {filename} is passed over; kubectl apply would create it")
    return JobWithFiles(replace(job, spec=spec), helpers)


def helpers_in(config_map: Object) -> dict[str, bytes]:
    return {from_key(key): data for key, data in _entries(config_map)[1].items()}


def _entries(document: Object) -> tuple[str | None, dict[str, bytes]]:
    try:
        config_map = msgspec.convert(document, _ConfigMap)
    except msgspec.ValidationError as error:
        raise UsageError(f"a ConfigMap in the manifest is invalid: {error}") from error
    entries = {key: text.encode() for key, text in config_map.data.items()} | config_map.binary_data
    return config_map.metadata.get("name"), entries


def documents(shipped: JobWithFiles, config_map_name: str) -> tuple[Object, Object | None]:
    """The job, and the ConfigMap of its helpers if it has any."""
    job = to_manifest(shipped.job)
    if not shipped.helpers:
        return job, None
    if (size := sum(map(len, shipped.helpers.values()))) > _CONFIG_MAP_BYTES:
        raise UsageError(
            f"the helper files come to {format_size(size)}, and a ConfigMap holds {format_size(_CONFIG_MAP_BYTES)}: "
            "put large ones in S3 and read them with job.read, or build them into an image"
        )
    job["spec"]["files"] = config_map_name
    metadata = {"name": config_map_name}
    if shipped.job.metadata.namespace:
        metadata["namespace"] = shipped.job.metadata.namespace
    config_map: Object = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}
    for name, data in sorted(shipped.helpers.items()):
        try:
            field, value = "data", data.decode()
        except UnicodeDecodeError:
            field, value = "binaryData", base64.b64encode(data).decode()
        config_map.setdefault(field, {})[to_key(name)] = value
    return job, config_map


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # kubectl's YAML takes more bare words for numbers and booleans than this library does: 1e3, 0o7, y and n.
        ambiguous = text[:1] in "+-.0123456789" or text.lower() in ("y", "n")
        return self.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else '"' * ambiguous)


_Dumper.add_representer(str, _Dumper.represent_text)


def to_yaml(resources: list[Object]) -> str:
    """As a person would write it: fields in their usual order, and programs as blocks."""
    return yaml.dump_all(resources, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)
