"""The names inside an output folder.

    _staging-<run>/                                what tasks write, until the commit
    [folder/]part-00000-<run><publication>.<ext>   published parts
    _SUCCESS                                       the commit

A job's coordinators share its run, but each attempt to commit draws its own publication. So no name is ever written
twice, and a stale coordinator cannot replace a part that another has committed.
"""

import os
import re

from kubereduce.errors import UsageError
from kubereduce.storage import join

SUCCESS = "_SUCCESS"
STAGING = "_staging-"
RUN = re.compile(r"[0-9a-z]{1,32}")

_PART = re.compile(rf"part-[0-9]{{5,}}-({RUN.pattern})([0-9a-f]{{6}})(?:\.[0-9a-z]+)+")


def new_run() -> str:
    return os.urandom(6).hex()


def new_publication() -> str:
    return os.urandom(3).hex()


def staging_folder(output: str, run: str) -> str:
    return join(output, STAGING + run)


def run_of(path: str) -> str | None:
    """The run that published the part at `path`, or None if that is not the name of a part."""
    match = _PART.fullmatch(path.rpartition("/")[2])
    return match[1] if match else None


def publication_of(path: str) -> str | None:
    match = _PART.fullmatch(path.rpartition("/")[2])
    return match[2] if match else None


def is_hidden(name: str) -> bool:
    return name.startswith(("_", "."))


def is_part_path(path: str) -> bool:
    """Whether `path` stays inside the output folder and is named as a part. Nothing else there is ever deleted."""
    return run_of(path) is not None and all(map(_is_plain, path.split("/")))


def checked_folder_name(name: str) -> str:
    """The folder of `write(name)`, without a trailing slash."""
    if isinstance(name, str) and all(map(_is_plain, name.removesuffix("/").split("/"))):
        return name.removesuffix("/")
    raise UsageError(
        f"{name!r} cannot name a folder of the output: use a relative path such as 'counts' or 'day/1', "
        "with no name that starts with '_' or '.'"
    )


def _is_plain(name: str) -> bool:
    return name.isprintable() and 0 < len(name.encode()) <= 255 and not is_hidden(name)
