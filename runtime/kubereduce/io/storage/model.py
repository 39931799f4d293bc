"""What local and S3 storage have in common."""

import errno
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec import Struct

from kubereduce.base.errors import InputError

UPLOAD_NOTE = ".upload"  # Ends the name of a file that holds an `Upload`, since not every store can list those.


class BucketConfig(Struct, frozen=True, omit_defaults=True):
    """A bucket that is reached in its own way. Without an endpoint it is on AWS, wherever the other buckets are."""

    name: str
    endpoint: str | None = None
    region: str | None = None
    ca_bundle: str | None = None  # PEM text.
    credentials: str | None = None  # An AWS profile, or on a cluster a Secret.
    anonymous: bool = False
    requester_pays: bool = False
    real_name: str | None = None  # In its store, where two stores have a bucket of one name.


class StorageConfig(Struct, frozen=True, omit_defaults=True):
    """How to reach S3. It holds no secret: credentials come from the AWS default chain, except for `buckets`."""

    endpoint: str | None = None
    region: str | None = None
    ca_bundle: str | None = None  # PEM text.
    buckets: Sequence[BucketConfig] = ()


class Entry(Struct, frozen=True, gc=False):
    """A file or object as it stood when it was listed."""

    url: str
    size: int
    version: str  # An ETag, or modification time, size and inode.


class Upload(Struct, frozen=True, array_like=True):
    """An object whose bytes are in the store, and which nobody sees until it is completed."""

    url: str
    id: str
    etags: list[str] = []
    size: int = 0


@dataclass
class Deferral:
    """Asks that a file go to `url` instead, as an unfinished upload, unless it is tiny. `upload` is the answer."""

    url: str
    tiny_bytes: int
    upload: Upload | None = None


class Children(NamedTuple):
    files: list[Entry]
    folders: list[str]  # Their names.


def changed(url: str) -> InputError:
    return InputError(f"{url} was changed or removed while the job was running")


def not_found(url: str) -> FileNotFoundError:
    return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), url)
