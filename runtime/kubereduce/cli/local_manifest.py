"""`run -f`: a cluster's manifest in the terms of the local runner."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kubereduce.base.errors import UsageError
from kubereduce.cli import job_flags
from kubereduce.cli.parsing import Arguments
from kubereduce.engine.protocol.messages import Bundle
from kubereduce.engine.settings import STANDARD_OUTPUT
from kubereduce.launch import manifest
from kubereduce.launch.usercode.bundle import unpack
from kubereduce.launch.usercode.program import Program, attach_helpers
from kubereduce.remote import manifest_file
from kubereduce.spec import JobSpec
from kubereduce.spec.options import OUTPUT_MODES


@contextmanager
def opened(args: Arguments) -> Iterator[dict[str, Any]]:
    """The keywords for `kr.run`. PROGRAM and --file come before the manifest's own."""
    job, helpers = manifest_file.read(args.filename)
    spec, keywords = job.spec, manifest.run_arguments(job.spec)
    if spec.output is None or getattr(args, "output", None):
        keywords["output"] = STANDARD_OUTPUT
    if args.given("output", *OUTPUT_MODES):
        # The manifest's leave to change an output is for its own, and gives way to a flag.
        keywords |= dict.fromkeys(OUTPUT_MODES, False)
    if "encoding" in (args.options or ()):
        del keywords["encoding"]
    if spec.files and not args.file:
        raise UsageError(
            f"the helper files are in the ConfigMap {spec.files}, which is not in {args.filename}: "
            "add it there, or give each with --file"
        )
    with tempfile.TemporaryDirectory(prefix="kubereduce-files-") as folder:
        unpack(Bundle(files=helpers), Path(folder))
        files = list({path.name: path for path in [*Path(folder).iterdir(), *map(Path, args.file or ())]}.values())
        program = job_flags.chosen_program(args) or _own_program(spec, files, args.filename)
        yield keywords | {"program": program, "files": files}


def _own_program(spec: JobSpec, files: list[Path], filename: str) -> Program:
    if spec.program.config_map:
        raise UsageError(
            f"the program is in the ConfigMap {spec.program.config_map.name}, which is not in {filename}: "
            "add it there, or give the program's file as PROGRAM"
        )
    program = manifest.program_of(spec)
    attach_helpers(program, None, files)
    if spec.program.module:
        program.bundle.path = [os.getcwd()]
    return program
