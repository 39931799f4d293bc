"""Copies local input to S3, where pods can read it.

The copy's folder is named by the files' paths and versions. Submitting again therefore sends only what is missing,
and a changed input never mixes with an earlier copy.
"""

import hashlib
import shutil
from itertools import groupby
from typing import NamedTuple

import msgspec

from kubereduce.cli.console import say
from kubereduce.formats import InputFile, ReadOptions, list_input
from kubereduce.sizes import MIB, format_size
from kubereduce.storage import Storage, concurrently, is_remote, join
from kubereduce.wording import counted


class Upload(NamedTuple):
    paths: list[str]  # The job's input, with each run of local paths replaced by its copy.
    folders: dict[str, dict[str, InputFile]]  # For each copy, the files by their URL in it.


def plan(paths: list[str], destination: str) -> Upload:
    upload = Upload([], {})
    for remote, run in groupby(paths, key=is_remote):
        if remote:
            upload.paths.extend(run)
            continue
        listings = [list_input(Storage(), [path], ReadOptions()) for path in run]
        folder = join(destination, hashlib.sha256(msgspec.json.encode(listings)).hexdigest()[:12])
        # A numbered folder for each argument keeps their order, which is the order of the job's records.
        digits = len(str(len(listings)))
        upload.folders[folder] = {
            join(folder, f"{position:0{digits}}", _visible(file.name)): file
            for position, listing in enumerate(listings, 1)
            for file in listing
        }
        upload.paths.append(f"{folder}/")
    return upload


def send(upload: Upload, storage: Storage) -> None:
    def copy(item: tuple[str, InputFile]) -> None:
        url, file = item
        with storage.open(file.url, version=file.version) as source, storage.create(url) as target:
            shutil.copyfileobj(source, target, MIB)

    for folder, files in upload.folders.items():
        present = {entry.url for entry in storage.list(folder)}
        if missing := [(url, file) for url, file in files.items() if url not in present]:
            size = format_size(sum(file.size for _, file in missing))
            say(f"Uploading {counted(len(missing), 'file')} ({size}) to {folder}/")
            concurrently(copy, missing)


def _visible(name: str) -> str:
    """The path as a key that a job will read: a folder's listing skips names that start with `_` or `.`."""
    segments = [segment for segment in name.split("/") if segment not in ("", ".", "..")]
    return "/".join(f"%{ord(segment[0]):X}{segment[1:]}" if segment[0] in "_.%" else segment for segment in segments)
