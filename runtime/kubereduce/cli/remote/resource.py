"""Turns the flags of `submit`, over the manifest of `-f` if there is one, into a MapReduceJob."""

import os
import re
import tokenize
from pathlib import Path
from typing import Any

import msgspec

from kubereduce import programs
from kubereduce.base.errors import UsageError
from kubereduce.base.wording import encodable
from kubereduce.cli import flags, job_flags, manifest_file
from kubereduce.cli.manifest_file import JobWithFiles
from kubereduce.cli.parsing import Arguments
from kubereduce.engine.settings import NO_TABLE
from kubereduce.io import formats
from kubereduce.io.storage import is_remote
from kubereduce.launch.usercode.program import gather_helpers
from kubereduce.spec import JobSpec, MapReduceJob, Metadata, StreamingSpec
from kubereduce.spec.base import Object, camel

_NAME = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
_NAME_CHARACTERS = 40


def from_flags(args: Arguments) -> JobWithFiles:
    """Its input may still be local, and its name empty. Without an output, it has none."""
    job_flags.check_choice(args)
    if args.workers == 0:
        raise UsageError("--workers 0 runs in-process, which only `run` can do")
    if args.name is not None and not _NAME.fullmatch(args.name):
        raise UsageError(
            f"a job's name takes only lower-case letters, digits, and '-' or '.' inside: not {args.name!r}"
        )
    base, helpers = manifest_file.read(args.filename) if args.filename else (None, {})
    spec: Object = msgspec.to_builtins(base.spec) if base else {}

    script = _set_program(spec, args)
    helpers |= gather_helpers(script, args.file or ())
    if helpers and "files" in spec:
        raise UsageError(
            f"a job has one ConfigMap of helper files, and this one's is {spec['files']}: "
            f"add {', '.join(helpers)} to it, or put it in the manifest too"
        )
    _set_data(spec, args)
    for flag in args.command.params:
        if (value := getattr(args, flag.name)) is not None:
            for field in getattr(flag, "fields", ()):
                _set(spec, field, value)
    if "path" not in spec.get("output", {}):
        spec.pop("output", None)
    if "input" in spec and "paths" not in spec["input"]:
        raise UsageError("the flags say how to read the input, but there is no --input")
    _check_formats(spec.get("input", {}), args.output_format)
    try:
        job = MapReduceJob(msgspec.convert(spec, JobSpec), _metadata(base, args))
    except msgspec.ValidationError as error:
        raise UsageError(f"the job is invalid: {error}") from error
    return JobWithFiles(job, helpers)


def name_stem(spec: JobSpec, args: Arguments) -> str:
    """What the job's program is called, as a Kubernetes name."""
    called = Path(args.program).stem if args.program else spec.program.builtin or spec.program.module
    words = re.sub("[^a-z0-9]+", "-", (called or ("streaming" if spec.program.streaming else "")).lower())
    return words[:_NAME_CHARACTERS].strip("-") or "job"


def _set_program(spec: Object, args: Arguments) -> str | None:
    """Returns the program's path, if it is a file."""
    if streaming := job_flags.streaming_fields(args):
        job_flags.chosen_program(args)  # Refuses here what the coordinator would.
        spec["program"] = {"streaming": msgspec.to_builtins(StreamingSpec(**streaming))}
    elif args.program in programs.NAMES:
        spec["program"] = {"builtin": args.program}
    elif args.program:
        spec["program"] = {"inline": _source(args.program), "filename": encodable(Path(args.program).name)}
        return str(args.program)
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


def _set_data(spec: Object, args: Arguments) -> None:
    if args.input:
        _set(spec, "input.paths", args.input)
    _set(spec, "params", args.params or {})
    if args.output:
        if args.output != "-" and not is_remote(args.output):
            raise UsageError(f"pods cannot write to {args.output}: give an s3:// --output, or none to print the pairs")
        written = spec.pop("output", {})
        if args.output != "-":
            spec["output"] = written | {"path": args.output}
    if "output" in spec and args.given("output", *flags.OUTPUT_MODES):
        # The manifest's leave to change an output is for its own, and gives way to a flag.
        spec["output"] |= {"overwrite": False, "append": False, "replacePartitions": False}
    if "output" not in spec and (args.append or args.replace_partitions):
        raise UsageError(NO_TABLE)


def _check_formats(reading: Object, output_format: str | None) -> None:
    """A typo should not have to wait for a pod."""
    formats.read_options(reading.get("format"), {"encoding": reading.get("encoding")} | reading.get("options", {}))
    formats.output_format(output_format)


def _metadata(base: MapReduceJob | None, args: Arguments) -> Metadata:
    """Leaves behind what the cluster wrote, so that the output of `kubectl get -o yaml` can be submitted again."""
    written = base.metadata if base else Metadata()
    return Metadata(
        name=args.name or written.name,
        generate_name="" if args.name or written.name else written.generate_name,
        namespace=args.namespace or written.namespace,
        labels=written.labels,
        annotations={key: value for key, value in written.annotations.items() if not key.startswith("kubectl.")},
    )


def _set(document: Object, field: str, value: Any) -> None:
    *parents, name = camel(field).split(".")
    for parent in parents:
        document = document.setdefault(parent, {})
    document[name] = document.get(name, {}) | value if isinstance(value, dict) else value
