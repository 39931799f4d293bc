"""Local files and S3 behind one interface.

A location is a string: an absolute local path, or `s3://bucket/key`. On either side a file appears whole or not at
all, a read can be pinned to the version that was listed, and a failure is one sentence that holds no secret.
"""

from kubereduce.io.storage.facade import Storage
from kubereduce.io.storage.model import UPLOAD_NOTE, BucketConfig, Deferral, Entry, StorageConfig, Upload
from kubereduce.io.storage.threads import concurrently, fetch_ahead
from kubereduce.io.storage.urls import absolute, is_remote, join, parent

__all__ = [
    "UPLOAD_NOTE",
    "BucketConfig",
    "Deferral",
    "Entry",
    "Storage",
    "StorageConfig",
    "Upload",
    "absolute",
    "concurrently",
    "fetch_ahead",
    "is_remote",
    "join",
    "parent",
]
