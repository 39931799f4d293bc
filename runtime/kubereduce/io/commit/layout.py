"""The names inside an output folder.

    _staging-<run>/                                what tasks write, until the commit
    [folder/]part-00000-<run><publication>.<ext>   published parts
    [folder/]part-files-<run><publication>/<name>  published parts that the program has named
    _SUCCESS                                       the commit

The folder is that of `write(name)`, followed by those of the partition, such as `day=2025-01-01`.

A job's coordinators share its run, but each attempt to commit draws its own publication, as does each upload (see
`uploads`). So no name is ever written twice, and a stale coordinator cannot replace a committed part.
"""

import os
import re
from typing import Literal, NamedTuple

from kubereduce.base.errors import UsageError
from kubereduce.io.storage import Storage, join

SUCCESS = "_SUCCESS"
STAGING = "_staging-"
NAMED_PARTS = "part-files-"
RUN = re.compile(r"[0-9a-z]{1,32}")

Mode = Literal["create", "overwrite", "append", "replace_partitions"]

_TAG = rf"({RUN.pattern})([0-9a-f]{{6}})"
_NUMBERED_PART = re.compile(rf"(?:\A|/)part-[0-9]{{5,}}-{_TAG}(?:\.[0-9a-z]+)+\Z")
_NAMED_PART = re.compile(rf"(?:\A|/){NAMED_PARTS}{_TAG}/")
_UNWRITABLE = re.compile("[\0-\x1f\x7f-\x9f\ud800-\udfff]")


class PartPlace(NamedTuple):
    folder: str
    number: int
    extension: str


def new_run() -> str:
    return os.urandom(6).hex()


def run_of_job(uid: str) -> str:
    """The run that all coordinators of a cluster job share."""
    return uid.replace("-", "")[:12]


def new_publication() -> str:
    return os.urandom(3).hex()


def numbered_part(index: int, tag: str, extension: str, digits: int = 5) -> str:
    return f"part-{index:0{digits}}-{tag}.{extension}"


def staging_folder(output: str, run: str) -> str:
    return join(output, STAGING + run)


def staged_run(name: str) -> str | None:
    """The run whose staging folder has this name."""
    run = name.removeprefix(STAGING)
    return run if name.startswith(STAGING) and RUN.fullmatch(run) else None


def has_staging(storage: Storage, output: str, run: str) -> bool:
    return any(storage.list(staging_folder(output, run)))


def run_of(path: str) -> str | None:
    """The run that published the part at `path` in an output, or None if that is not the name of a part."""
    match = _match(path)
    return match[1] if match else None


def publication_of(path: str) -> str | None:
    match = _match(path)
    return match[2] if match else None


def place_of(path: str) -> PartPlace:
    """What the name of a part says."""
    if named := _NAMED_PART.search(path):
        return PartPlace(path[: named.start()], 0, "files")
    folder, _, name = path.rpartition("/")
    return PartPlace(folder, int(name.split("-")[1][:18]), name.partition(".")[2].lstrip("0123456789."))


def is_hidden(name: str) -> bool:
    return name.startswith(("_", "."))


def is_part_path(path: str) -> bool:
    """Whether `path` stays inside the output folder and is named as a part. Nothing else there is ever deleted."""
    return run_of(path) is not None and is_plain_path(path)


def checked_folder_name(name: str) -> str:
    """The folder of `write(name)`, without a trailing slash."""
    if isinstance(name, str) and is_plain_path(name.removesuffix("/")) and f"/{NAMED_PARTS}" not in f"/{name}":
        return name.removesuffix("/")
    raise UsageError(
        f"{name!r} cannot name a folder of the output: use a relative path such as 'counts' or 'day/1', "
        "with no name that starts with '_', '.' or 'part-files-'"
    )


def is_plain_path(path: str) -> bool:
    """Whether `path` is relative, stays below its folder, and is not skipped by readers."""
    return not _UNWRITABLE.search(path) and all(
        0 < len(name.encode()) <= 255 and not is_hidden(name) for name in path.split("/")
    )


def _match(path: str) -> re.Match[str] | None:
    return _NAMED_PART.search(path) or _NUMBERED_PART.search(path)
