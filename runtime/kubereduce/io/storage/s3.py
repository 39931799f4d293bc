"""Objects in S3 or a store that speaks its protocol."""

from __future__ import annotations

import io
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, BinaryIO, cast

from kubereduce.base.sizes import GIB, MIB
from kubereduce.io.storage.model import BucketConfig, Children, Deferral, Entry, StorageConfig, Upload, not_found
from kubereduce.io.storage.s3_access import StoreAccess
from kubereduce.io.storage.s3_client import Connection, content_md5
from kubereduce.io.storage.s3_errors import ConditionFailed, plain_code
from kubereduce.io.storage.s3_streams import Arguments, Download, Multipart, ObjectUpload, address, head
from kubereduce.io.storage.threads import concurrently
from kubereduce.io.storage.traffic import TrafficMeter
from kubereduce.io.storage.urls import S3, bucket_and_key

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client
    from mypy_boto3_s3.type_defs import ListObjectsV2OutputTypeDef

PAGE_KEYS = 1000
COPY_PART_BYTES = GIB
WRITER = "kubereduce-writer"  # The metadata by which a repeated PUT knows its own object.


class S3Store:
    def __init__(
        self, config: StorageConfig, bucket: BucketConfig | None, known_reachable: bool, meter: TrafficMeter
    ) -> None:
        access = StoreAccess(config, bucket)
        self.endpoint = access.endpoint.rstrip("/")
        self._connection = Connection(access, known_reachable, meter)
        self.wants_bare_etags = False  # On a PUT, as Ceph may. The probe finds out.

    def stat(self, url: str) -> Entry | None:
        if url.endswith("/") or not bucket_and_key(url)[1]:
            return None
        found = head(self._connection, url)
        return None if found is None else Entry(url, found["ContentLength"], found["ETag"])

    def list(self, folder: str, skip: Callable[[str], bool] | None) -> Iterator[Entry]:
        below = len(folder.removesuffix("/")) + 1
        for entry in self._objects(folder):
            if _is_file(entry) and not (skip and any(map(skip, entry.url[below:].split("/")))):
                yield entry

    def children(self, folder: str, skip: Callable[[str], bool]) -> Children:
        scope = _scope(folder)
        below = len(scope["Prefix"])
        found = Children([], [])
        for page in self._pages(folder, scope | {"Delimiter": "/"}):
            files = filter(_is_file, _entries(scope["Bucket"], page))
            found.files.extend(file for file in files if not skip(file.url.rpartition("/")[2]))
            names = (item["Prefix"][below:-1] for item in page.get("CommonPrefixes", ()))
            found.folders.extend(name for name in names if not skip(name))
        return found

    def list_starting(self, folder: str, prefix: str) -> Iterator[Entry]:
        return self._objects(folder, prefix)

    def read(self, url: str, start: int, end: int | None, version: str | None) -> bytes:
        with Download(self._connection, url, start, end, version) as download:
            return download.readall()

    def open(self, url: str, start: int, end: int | None, version: str | None) -> BinaryIO:
        return io.BufferedReader(Download(self._connection, url, start, end, version), MIB // 4)

    @contextmanager
    def create(self, url: str, deferral: Deferral | None) -> Iterator[BinaryIO]:
        upload = ObjectUpload(self._connection, url, deferral)
        try:
            yield cast(BinaryIO, upload)
            upload.finish()
        except BaseException:
            upload.abandon()
            raise

    def complete(self, upload: Upload) -> None:
        if not Multipart(self._connection, upload.url, upload.id).try_complete(upload.etags, upload.size, shared=True):
            raise not_found(upload.url)

    def abort(self, upload: Upload) -> None:
        Multipart(self._connection, upload.url, upload.id).abort()

    def put_new(self, url: str, data: bytes) -> bool:
        return self.put_if(url, data, etag=None) is not None

    def swap(self, url: str, old: bytes, new: bytes) -> bool:
        try:
            with Download(self._connection, url, 0, None, None) as current:
                return current.readall() == old and self.put_if(url, new, current.version) is not None
        except FileNotFoundError:
            return False

    def put_if(self, url: str, data: bytes, etag: str | None) -> str | None:
        """Write only over the version `etag`, where None stands for no object. Gives the new version, if it did."""
        writer = os.urandom(8).hex()
        request: Arguments = address(url) | {
            "Body": data,
            "ContentMD5": content_md5(data),
            "Metadata": {WRITER: writer},
        }
        request |= (
            {"IfNoneMatch": "*"} if etag is None else {"IfMatch": etag.strip('"') if self.wants_bare_etags else etag}
        )
        try:
            return self._connection.call("write", url, lambda client: client.put_object(**request)).get("ETag", "")
        except ConditionFailed as refusal:
            # When the answer to a successful PUT is lost, its repeat is refused because of that very object.
            found = head(self._connection, url) if refusal.repeated else None
            return found["ETag"] if found is not None and writer in found["Metadata"].values() else None

    def copy(self, source: str, target: str, size: int) -> None:
        request: Arguments = address(target) | {"CopySource": address(source)}
        try:
            if size <= COPY_PART_BYTES:
                self._connection.call("write", target, lambda client: client.copy_object(**request))
            else:
                self._copy_in_parts(source, target, size)
        except ConditionFailed:
            raise not_found(source) from None

    def delete(self, urls: Sequence[str]) -> None:
        keys = defaultdict(list)
        for bucket, key in map(bucket_and_key, urls):
            keys[bucket].append(key)
        pages = [(b, names[at : at + PAGE_KEYS]) for b, names in keys.items() for at in range(0, len(names), PAGE_KEYS)]
        concurrently(lambda page: self._delete_page(*page), pages)

    def delete_tree(self, folder: str) -> None:
        if not bucket_and_key(folder)[1].strip("/"):
            raise ValueError(f"{folder} is a whole bucket")
        self.delete([entry.url for entry in self._objects(folder)])

    def abort_uploads(self, folder: str) -> None:
        """MinIO does not list uploads by prefix, but drops them itself after a day."""

        def abort_all(client: S3Client) -> None:
            scope = _scope(folder)
            for page in client.get_paginator("list_multipart_uploads").paginate(**scope):
                for upload in page.get("Uploads", ()):
                    with suppress(client.exceptions.NoSuchUpload):  # It has ended since it was listed.
                        client.abort_multipart_upload(
                            Bucket=scope["Bucket"], Key=upload["Key"], UploadId=upload["UploadId"]
                        )

        with suppress(ConditionFailed):
            self._connection.call("remove unfinished uploads in", folder, abort_all)

    def _objects(self, folder: str, prefix: str = "") -> Iterator[Entry]:
        scope = _scope(folder)
        scope["Prefix"] += prefix
        for page in self._pages(folder, scope):
            yield from _entries(scope["Bucket"], page)

    def _pages(self, folder: str, scope: Arguments) -> Iterator[ListObjectsV2OutputTypeDef]:
        request: Arguments = scope | {"MaxKeys": PAGE_KEYS}
        while True:
            try:
                page = self._connection.call("list", folder, lambda client: client.list_objects_v2(**request))
            except ConditionFailed:
                raise self._connection.not_s3("list", folder) from None
            if "IsTruncated" not in page:
                raise self._connection.not_s3("list", folder)
            yield page
            if not page["IsTruncated"]:
                return
            request["ContinuationToken"] = page["NextContinuationToken"]

    def _copy_in_parts(self, source: str, target: str, size: int) -> None:
        spans = [range(start, min(start + COPY_PART_BYTES, size)) for start in range(0, size, COPY_PART_BYTES)]
        multipart = Multipart.begin(self._connection, target)
        try:
            etags = concurrently(lambda index: multipart.copy(index + 1, source, spans[index]), range(len(spans)))
            multipart.complete(etags, size)
        except BaseException:
            multipart.abandon()
            raise

    def _delete_page(self, bucket: str, keys: Sequence[str]) -> None:
        def delete(client: S3Client) -> None:
            response = client.delete_objects(
                Bucket=bucket, Delete={"Objects": [{"Key": k} for k in keys], "Quiet": True}
            )
            # Keys fail one by one inside a successful answer. Singly, they get the usual retries and sentences.
            for failure in response.get("Errors", ()):
                if plain_code(failure.get("Code")) != "NoSuchKey":
                    client.delete_object(Bucket=bucket, Key=failure["Key"])

        with suppress(ConditionFailed):
            self._connection.call("remove", f"{S3}{bucket}/{keys[0]}", delete)


def _entries(bucket: str, page: ListObjectsV2OutputTypeDef) -> Iterator[Entry]:
    return (Entry(f"{S3}{bucket}/{item['Key']}", item["Size"], item["ETag"]) for item in page.get("Contents", ()))


def _is_file(entry: Entry) -> bool:
    """Consoles and Hadoop mark a folder with an empty object."""
    return entry.size > 0 or not entry.url.endswith(("/", "_$folder$"))


def _scope(folder: str) -> Arguments:
    """The slash keeps `in` from matching `input2/`."""
    bucket, key = bucket_and_key(folder)
    return {"Bucket": bucket, "Prefix": f"{key.removesuffix('/')}/" if key else ""}
