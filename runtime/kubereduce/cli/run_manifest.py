"""`run -f`: a cluster's manifest on this machine, with flags over it."""

import argparse
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from kubereduce.cli import flags, job_flags, manifest
from kubereduce.cli.local import watch_run
from kubereduce.errors import UsageError
from kubereduce.runner import RunResult, run_spec


def run_manifest(args: argparse.Namespace, **overrides: Any) -> RunResult:
    job, helpers = manifest.read(args)
    spec = job.spec
    settings: dict[str, Any] = {"params": job_flags.params(args), "options": flags.read_options(args)}
    settings["storage"] = flags.storage_config(args, spec.storage)
    if spec.output is None:
        settings["output"] = "-"
    elif getattr(args, "output", None):
        settings["overwrite"] = False  # The manifest's leave to overwrite is for the manifest's output.

    if program := job_flags.chosen_program(args):
        settings["program"] = program
    elif spec.program.config_map:
        raise UsageError(
            f"the program is in the ConfigMap {spec.program.config_map.name}, which is not in {args.filename}: "
            "add it there, or give the program's file as PROGRAM"
        )
    if spec.files and not args.file:
        raise UsageError(
            f"the helper files are in the ConfigMap {spec.files}, which is not in {args.filename}: "
            "add it there, or give each with --file"
        )

    with tempfile.TemporaryDirectory(prefix="kubereduce-files-") as folder:
        for name, data in helpers.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(data)
        files = {Path(file).name: str(file) for file in [*Path(folder).iterdir(), *(args.file or ())]}
        return watch_run(partial(run_spec, spec, files=list(files.values()), **settings), args, **overrides)
