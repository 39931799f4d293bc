"""Standard output for a cluster job: it writes to a folder of its own in scratch, which is printed and removed."""

import os
import sys
from collections.abc import Iterator
from typing import BinaryIO

from kubereduce import formats
from kubereduce.errors import UsageError
from kubereduce.output import committed_parts
from kubereduce.spec import JobSpec, OutputSpec, scratch_path
from kubereduce.storage import Entry, Storage, join

_FOLDER = "_stdout"  # The coordinator lets an output of this name go unwritten, and `gc` removes it with its job.


def output_for(spec: JobSpec, format: str | None) -> OutputSpec:
    try:
        scratch = scratch_path(spec)
    except UsageError:
        raise UsageError("the job has no s3:// input or output to keep its journal beside: give --scratch") from None
    return OutputSpec(join(scratch, "_printed", os.urandom(6).hex(), _FOLDER), format)


def is_for_printing(output: OutputSpec) -> bool:
    return output.path.endswith(f"/{_FOLDER}")


def print_and_remove(storage: Storage, output: OutputSpec) -> None:
    parts = committed_parts(storage, output.path)
    if parts:
        # The program may have chosen the format itself, as a streaming job does, and then only the names tell.
        extension = parts[0].url.rpartition("/")[2].partition(".")[2]
        format = formats.output_format(extension.replace("txt", "text"))
        formats.concatenate(format, _opened(storage, parts), sys.stdout.buffer)
        sys.stdout.flush()
    if parts is not None:
        storage.delete([join(output.path, "_SUCCESS"), *(part.url for part in parts)])


def _opened(storage: Storage, parts: list[Entry]) -> Iterator[BinaryIO]:
    for part in parts:
        with storage.open(part.url, version=part.version) as stream:
            yield stream
