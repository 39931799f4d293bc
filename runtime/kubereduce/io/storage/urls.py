"""Locations: absolute local paths and `s3://bucket/key`. A key is taken literally, with no percent-decoding."""

import os
import re

from kubereduce.base.errors import UsageError

S3 = "s3://"

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://")
_BUCKET = re.compile(r"[A-Za-z0-9._-]{1,255}")
_DIRECTORY_BUCKETS = ("--x-s3", "--xa-s3")  # And their access points. AWS reserves both endings.


def is_remote(url: str) -> bool:
    return url.startswith(S3)


def join(url: str, *names: str) -> str:
    """The location of `names` below `url`. Empty names are left out."""
    for name in filter(None, names):
        url = f"{url.removesuffix('/')}/{name}"
    return url


def parent(url: str) -> str | None:
    """The folder that holds `url`, or None for a bucket or the root folder."""
    if is_remote(url):
        return url.rpartition("/")[0] if "/" in url[len(S3) :] else None
    return None if url == "/" else os.path.dirname(url)


def absolute(path: str | os.PathLike[str]) -> str:
    """The location that a user means by `path`, with no trailing slash."""
    path = os.fspath(path)
    if not path:
        raise UsageError("a path is empty")
    if is_remote(path):
        bucket_and_key(path)
        return path.rstrip("/")
    if scheme := _SCHEME.match(path):
        raise UsageError(f"{scheme[0]} locations are not supported: use a local path or s3://bucket/key")
    path = os.path.expanduser(path)
    # Dropping `link/..` as text would name another folder than the one the system opens.
    return os.path.realpath(path) if ".." in path.split("/") else os.path.abspath(path)


def bucket_and_key(url: str) -> tuple[str, str]:
    bucket, _, key = url[len(S3) :].partition("/")
    if not _BUCKET.fullmatch(bucket):
        # The text is not repeated, since `s3://key:secret@bucket` is a common way to get here.
        raise UsageError("an S3 location must look like s3://bucket/key, with no credentials, host or port in it")
    if bucket.endswith(_DIRECTORY_BUCKETS):
        raise UsageError(
            f"{bucket} is a directory bucket (S3 Express One Zone), which lists out of order and takes no Content-MD5: "
            "use a general purpose bucket"
        )
    return bucket, key
