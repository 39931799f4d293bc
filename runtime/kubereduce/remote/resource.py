"""Turns the keywords of `kr.submit`, over a manifest or an earlier job if there is one, into a MapReduceJob."""

import dataclasses
import math
import os
import re
import tokenize
from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import Path
from types import ModuleType
from typing import Any

import msgspec

from kubereduce import programs
from kubereduce.base.errors import UsageError
from kubereduce.base.sizes import quantity
from kubereduce.base.wording import encodable
from kubereduce.engine.settings import NO_TABLE
from kubereduce.io import formats
from kubereduce.io.storage import BucketConfig, is_remote
from kubereduce.launch.usercode.program import gather_helpers
from kubereduce.programs.streaming import Streaming
from kubereduce.remote.manifest_file import JobWithFiles
from kubereduce.remote.request import FIELDS
from kubereduce.spec import JobSpec, MapReduceJob, Metadata, StreamingSpec
from kubereduce.spec.base import Object, camel
from kubereduce.spec.options import OUTPUT_MODES

_NAME = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
_NAME_CHARACTERS = 40

Stated = Mapping[str, Any]  # The keywords that were given. Only these override a manifest, whatever their value.


def from_keywords(stated: Stated, earlier: JobWithFiles | None) -> JobWithFiles:
    """Its input may still be local, and its name empty. Without an output, it has none."""
    if stated.get("workers") == 0:
        raise UsageError("--workers 0 runs in-process, which only `run` can do")
    if "name" in stated and not _NAME.fullmatch(name := stated["name"]):
        raise UsageError(f"a job's name takes only lower-case letters, digits, and '-' or '.' inside: not {name!r}")
    base, helpers = earlier or (None, {})
    spec: Object = msgspec.to_builtins(base.spec) if base else {}

    script = _set_program(spec, stated.get("program"))
    helpers = helpers | gather_helpers(script, stated.get("files", ()))
    if helpers and "files" in spec:
        raise UsageError(
            f"a job has one ConfigMap of helper files, and this one's is {spec['files']}: "
            f"add {', '.join(helpers)} to it, or put it in the manifest too"
        )
    _set_data(spec, stated)
    _add_buckets(spec, stated.get("buckets", ()))
    for keyword, fields in FIELDS.items():
        for field in fields if keyword in stated else ():
            _set(spec, field, _spelt(keyword, stated[keyword]))
    if "path" not in spec.get("output", {}):
        spec.pop("output", None)
    if "input" in spec and "paths" not in spec["input"]:
        raise UsageError("the flags say how to read the input, but there is no --input")
    _check_formats(spec.get("input", {}), stated.get("output_format"))
    try:
        job = MapReduceJob(msgspec.convert(spec, JobSpec), _metadata(base, stated))
    except msgspec.ValidationError as error:
        raise UsageError(f"the job is invalid: {error}") from error
    return JobWithFiles(job, helpers)


def name_stem(spec: JobSpec) -> str:
    """What the job's program is called, as a Kubernetes name."""
    program = spec.program
    called = Path(program.filename).stem if program.filename else program.builtin or program.module
    words = re.sub("[^a-z0-9]+", "-", (called or ("streaming" if program.streaming else "")).lower())
    return words[:_NAME_CHARACTERS].strip("-") or "job"


def input_paths(stated: Stated) -> list[str]:
    paths = stated.get("input", ())
    return [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def _set_program(spec: Object, program: object) -> str | None:
    """Returns the program's path, if it is a file."""
    if isinstance(program, ModuleType) and program.__file__:
        program = program.__file__
    if program is None:
        if "program" not in spec:
            raise UsageError("no program: give a .py file, a built-in's name, kr.Streaming(...), or a manifest")
    elif isinstance(program, Streaming):
        spec["program"] = {"streaming": msgspec.to_builtins(StreamingSpec(**dataclasses.asdict(program)))}
    elif program in programs.NAMES:
        spec["program"] = {"builtin": program}
    elif isinstance(program, str | os.PathLike):
        path: str = os.fspath(program)
        spec["program"] = {"inline": _source(path), "filename": encodable(Path(path).name)}
        return path
    else:
        raise UsageError("pods run a program from its source: put it in a .py file, and give that file or its module")
    return None


def _source(path: str) -> str:
    if not os.path.isfile(path):
        raise UsageError(f"{path} is neither a file nor a built-in program ({', '.join(programs.NAMES)})")
    try:
        with tokenize.open(path) as file:
            source = file.read()
        compile(source, path, "exec", dont_inherit=True)
    except (OSError, SyntaxError, ValueError) as error:
        raise UsageError(f"cannot load {path}: {error}") from error
    return source


def _set_data(spec: Object, stated: Stated) -> None:
    if "input" in stated:
        _set(spec, "input.paths", input_paths(stated))
    if (output := stated.get("output")) is not None:
        if output != "-" and not is_remote(os.fspath(output)):
            raise UsageError(f"pods cannot write to {output}: give an s3:// --output, or none to print the pairs")
        written = spec.pop("output", {})
        if output != "-":
            spec["output"] = written | {"path": output}
    if "output" in spec and stated.keys() & {"output", *OUTPUT_MODES}:
        # The manifest's leave to change an output is for its own, and gives way to a flag.
        spec["output"] |= dict.fromkeys(map(camel, OUTPUT_MODES), False)
    if "output" not in spec and (stated.get("append") or stated.get("replace_partitions")):
        raise UsageError(NO_TABLE)


def _add_buckets(spec: Object, buckets: Iterable[BucketConfig]) -> None:
    """Each takes the place of its namesake."""
    named = {bucket["name"]: bucket for bucket in spec.get("buckets", ())}
    for bucket in buckets:
        fields = msgspec.to_builtins(bucket).items()
        named[bucket.name] = {
            "secretName" if field == "credentials" else camel(field): value for field, value in fields
        }
    spec["buckets"] = list(named.values())


def _spelt(keyword: str, value: Any) -> Any:
    """As the resource holds it."""
    if keyword in ("memory", "split_size"):
        return quantity(value)
    if keyword == "task_timeout" and isinstance(value, float):
        return math.ceil(value)
    try:
        if keyword == "ca_bundle":
            return Path(value).read_text(encoding="utf-8")
        return msgspec.to_builtins(value, str_keys=True, enc_hook=_as_data)
    except (OSError, UnicodeError, TypeError) as error:
        raise UsageError(f"cannot send {keyword} to the cluster: {error}") from None


def _as_data(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, date):  # A subclass, such as Airflow's.
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, type):  # A column's type, in a reader's options.
        return value.__name__.lower()
    raise TypeError(f"{type(value).__name__} is not JSON data")


def _check_formats(reading: Object, output_format: str | None) -> None:
    """A typo should not have to wait for a pod."""
    formats.read_options(reading.get("format"), {"encoding": reading.get("encoding")} | reading.get("options", {}))
    formats.output_format(output_format)


def _metadata(base: MapReduceJob | None, stated: Stated) -> Metadata:
    """Leaves behind what the cluster wrote, so that the output of `kubectl get -o yaml` can be submitted again."""
    written = base.metadata if base else Metadata()
    return Metadata(
        name=stated.get("name", written.name),
        generate_name="" if "name" in stated or written.name else written.generate_name,
        namespace=stated.get("namespace") or written.namespace,
        labels=written.labels,
        annotations={key: value for key, value in written.annotations.items() if not key.startswith("kubectl.")},
    )


def _set(document: Object, field: str, value: Any) -> None:
    *parents, name = camel(field).split(".")
    for parent in parents:
        document = document.setdefault(parent, {})
    document[name] = document.get(name, {}) | value if isinstance(value, dict) else value
