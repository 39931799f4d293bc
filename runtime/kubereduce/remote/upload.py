"""Copies local input to S3, where pods can read it.

The copy's folder is named by the files' paths and versions. Submitting again therefore sends only what is missing,
and a changed input never mixes with an earlier copy.
"""

import hashlib
import shutil
from collections import defaultdict
from itertools import groupby
from typing import NamedTuple

import msgspec

from kubereduce.base.errors import UsageError
from kubereduce.base.remarks import say
from kubereduce.base.sizes import MIB, format_size
from kubereduce.base.wording import counted
from kubereduce.io.formats.finding import Finder, Found
from kubereduce.io.storage import Entry, Storage, concurrently, is_remote, join, parent


class InputUpload(NamedTuple):
    paths: list[str]  # The job's input, with each run of local paths replaced by its copy.
    folders: dict[str, dict[str, Entry]]  # For each copy, the files by their URL in it.


def plan(paths: list[str], destination: str) -> InputUpload:
    upload = InputUpload([], {})
    for remote, run in groupby(paths, key=is_remote):
        if remote:
            upload.paths.extend(run)
            continue
        listings = [_files(path) for path in run]
        folder = join(destination, hashlib.sha256(msgspec.json.encode(listings)).hexdigest()[:12])
        # A numbered folder for each argument keeps their order, which is the order of the job's records.
        digits = len(str(len(listings)))
        upload.folders[folder] = {
            join(folder, f"{position:0{digits}}", key): file
            for position, listing in enumerate(listings, 1)
            for key, file in listing.items()
        }
        upload.paths.append(f"{folder}/")
    return upload


def send(upload: InputUpload, storage: Storage) -> None:
    def copy(item: tuple[str, Entry]) -> None:
        url, file = item
        with storage.open(file.url, version=file.version) as source, storage.create(url) as target:
            shutil.copyfileobj(source, target, MIB)

    for folder, files in upload.folders.items():
        present = {entry.url for entry in storage.list(folder)}
        if missing := [(url, file) for url, file in files.items() if url not in present]:
            size = format_size(sum(file.size for _, file in missing))
            say(f"Uploading {counted(len(missing), 'file')} ({size}) to {folder}/")
            concurrently(copy, missing)


def _files(path: str) -> dict[str, Entry]:
    """By their keys in the copy, which has the same partition columns, and the logs that give those their types."""
    storage = Storage()
    finder = Finder(storage, {}, where=None)
    found = finder.find([path])
    logs = finder.logs(found)
    files = {}
    tables = defaultdict(list)
    for file in found:
        assert file.entry
        files[key := _key(file)] = file.entry
        if file.url in logs:
            tables[logs[file.url]].append((key, file.url))
    for (log, count), members in tables.items():
        root, (key, url) = parent(log) or "", members[0]
        if len(members) < count or not all(f"/{key}".endswith(url[len(root) :]) for key, url in members):
            raise UsageError(
                f"{path} is a part of the table {root}, which can only be uploaded whole: give that folder"
            )
        entries = [entry] if (entry := storage.stat(log)) else storage.list(log)
        files |= {(f"/{key}".removesuffix(url[len(root) :]) + each.url[len(root) :])[1:]: each for each in entries}
    return files


def _key(file: Found) -> str:
    """The path, such that a job skips none of its names, and takes no other folder for a partition."""
    segments = [segment for segment in file.name.split("/") if segment not in ("", ".", "..")]
    partitions = {level.url for level in file.levels}
    url = file.url
    for index in reversed(range(len(segments))):
        if url not in partitions:
            name = segments[index]
            name = f"%{ord(name[0]):X}{name[1:]}" if name[0] in "_.%" else name
            segments[index] = name if url == file.url else name.replace("=", "%3D")
        url = parent(url) or ""
    return "/".join(segments)
