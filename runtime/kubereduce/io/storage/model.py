"""What local and S3 storage have in common."""

import errno
import os
from typing import NamedTuple

from msgspec import Struct

from kubereduce.base.errors import InputError


class StorageConfig(Struct, frozen=True):
    """How to reach S3. It holds no secret: credentials come from the AWS default chain."""

    endpoint: str | None = None
    region: str | None = None
    ca_bundle: str | None = None  # PEM text.


class Entry(Struct, frozen=True, gc=False):
    """A file or object as it stood when it was listed."""

    url: str
    size: int
    version: str  # An ETag, or modification time, size and inode.


class Children(NamedTuple):
    files: list[Entry]
    folders: list[str]  # Their names.


def changed(url: str) -> InputError:
    return InputError(f"{url} was changed or removed while the job was running")


def not_found(url: str) -> FileNotFoundError:
    return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), url)
