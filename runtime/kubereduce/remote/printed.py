"""Standard output for a cluster job: it writes to a folder of its own in scratch, which is printed and removed."""

import os
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any, BinaryIO

from msgspec.structs import replace

from kubereduce.base.errors import UsageError
from kubereduce.base.printing import PRINTED
from kubereduce.io import formats
from kubereduce.io.commit import committed_parts
from kubereduce.io.commit.layout import place_of
from kubereduce.io.formats.output_formats import format_of_extension
from kubereduce.io.storage import Entry, Storage, join, parent
from kubereduce.spec import JobSpec, OutputSpec, scratch_path


def output_for(spec: JobSpec, options: Mapping[str, Any]) -> OutputSpec:
    try:
        scratch = scratch_path(spec)
    except UsageError:
        raise UsageError("the job has no s3:// input or output to keep its journal beside: give --scratch") from None
    return replace(OutputSpec(join(scratch, "_printed", os.urandom(6).hex(), PRINTED)), **options)


def print_and_remove(storage: Storage, output: OutputSpec, target: BinaryIO) -> None:
    parts = committed_parts(storage, output.path)
    if parts is None:
        return
    for _, of_one_write in groupby(parts, key=lambda part: parent(part.url)):
        written = list(of_one_write)
        # The program may have chosen the format itself, as a streaming job does, and then only the names tell.
        format = format_of_extension(place_of(written[0].url).extension)
        formats.concatenate(format, _opened(storage, written), target)
    target.flush()
    storage.delete([join(output.path, "_SUCCESS"), *(part.url for part in parts)])


def _opened(storage: Storage, parts: list[Entry]) -> Iterator[BinaryIO]:
    for part in parts:
        with storage.open(part.url, version=part.version) as stream:
            yield stream
