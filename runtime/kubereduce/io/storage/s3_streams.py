"""Streams to and from S3, in bounded memory."""

from __future__ import annotations

import io
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import msgspec
from botocore.exceptions import ClientError

from kubereduce.base.errors import KubereduceError, TransientStorageError
from kubereduce.base.sizes import MIB
from kubereduce.io.storage.model import UPLOAD_NOTE, Deferral, Upload, changed, not_found
from kubereduce.io.storage.s3_client import Connection, content_md5
from kubereduce.io.storage.s3_errors import ConditionFailed, status_of
from kubereduce.io.storage.urls import bucket_and_key

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer
    from botocore.response import StreamingBody
    from mypy_boto3_s3 import S3Client

PART_BYTES = 8 * MIB
PARTS_IN_FLIGHT = 2
EQUAL_PARTS = 5000  # Some stores take only parts of one size.
PARTS_PER_SIZE = 550  # But S3 allows 10,000 parts. Doubling the size of the others this often reaches 4 TiB.


Arguments = dict[str, Any]


def address(url: str) -> Arguments:
    bucket, key = bucket_and_key(url)
    return {"Bucket": bucket, "Key": key}


def head(connection: Connection, url: str) -> dict[str, Any] | None:
    def request(client: S3Client) -> dict[str, Any]:
        try:
            return dict(client.head_object(**address(url)))
        except ClientError as error:
            if status_of(error) in (400, 403):  # The answer to a HEAD has no body to name the cause in.
                client.get_object(**address(url))["Body"].close()
            raise

    try:
        found = connection.call("read", url, request)
    except ConditionFailed:
        return None
    if "ETag" not in found:
        raise connection.not_s3("read", url)
    return found


class Download(io.RawIOBase):
    """A range of one version of an object. After a cut it asks for the rest of that same version."""

    def __init__(self, connection: Connection, url: str, start: int, end: int | None, version: str | None) -> None:
        self._connection, self._url = connection, url
        self._position, self._end, self.version = start, end, version
        self._body: StreamingBody | None = None
        if not self._finished():
            self._read(0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        view = memoryview(buffer)
        chunk = b"" if self._finished() else self._read(len(view))
        view[: len(chunk)] = chunk
        return len(chunk)

    def readall(self) -> bytes:
        chunks = []
        while not self._finished():
            chunks.append(self._read(MIB))
        return b"".join(chunks)

    def close(self) -> None:
        if self._body is not None and not self._finished():
            self._body.close()
        super().close()

    def _finished(self) -> bool:
        return self._end is not None and self._position >= self._end

    def _read(self, count: int) -> bytes:
        try:
            return self._connection.call("read", self._url, lambda client: self._try_read(client, count))
        except ConditionFailed as refusal:
            # The range starts at or past the end. Stores say that before they look at the version.
            if refusal.status == 416 and self._is_unchanged():
                self._end = self._position
                return b""
            raise (not_found(self._url) if self.version is None else changed(self._url)) from None

    def _is_unchanged(self) -> bool:
        return self.version is None or self._is_version((head(self._connection, self._url) or {}).get("ETag", ""))

    def _is_version(self, etag: str) -> bool:
        """Some stores quote an ETag in one answer and not in another."""
        return self.version is None or etag.strip('"') == self.version.strip('"')

    def _try_read(self, client: S3Client, count: int) -> bytes:
        body, self._body = self._body or self._request(client), None  # A body that fails is not read again.
        chunk = body.read(count) if count else b""
        self._body = body
        self._position += len(chunk)
        return chunk

    def _request(self, client: S3Client) -> StreamingBody:
        request = address(self._url)
        if self._position or self._end is not None:
            request["Range"] = f"bytes={self._position}-{'' if self._end is None else self._end - 1}"
        if self.version is not None:
            request["IfMatch"] = self.version
        response = client.get_object(**request)
        if "ETag" not in response or (self._position and "ContentRange" not in response):
            raise self._connection.not_s3("read", self._url)
        if not self._is_version(response["ETag"]):
            raise changed(self._url)
        self.version = response["ETag"]
        self._end = self._position + response["ContentLength"]
        return response["Body"]


class Multipart:
    """An object that is assembled from parts, and appears when it is completed."""

    def __init__(self, connection: Connection, url: str, upload_id: str) -> None:
        self._connection, self._url, self.id = connection, url, upload_id
        self._upload: Arguments = address(url) | {"UploadId": upload_id}

    @staticmethod
    def begin(connection: Connection, url: str) -> Multipart:
        try:
            response = connection.call("write", url, lambda client: client.create_multipart_upload(**address(url)))
        except ConditionFailed:
            raise connection.not_s3("write", url) from None
        return Multipart(connection, url, response["UploadId"])

    def send(self, number: int, data: bytearray) -> str:
        part: Arguments = self._upload | {"PartNumber": number, "Body": data, "ContentMD5": content_md5(data)}
        try:
            return self._connection.call("write", self._url, lambda client: client.upload_part(**part))["ETag"]
        except ConditionFailed:
            raise self._dropped() from None

    def copy(self, number: int, source: str, span: range) -> str:
        part: Arguments = self._upload | {"PartNumber": number, "CopySource": address(source)}
        part["CopySourceRange"] = f"bytes={span.start}-{span.stop - 1}"
        response = self._connection.call("write", self._url, lambda client: client.upload_part_copy(**part))
        return response["CopyPartResult"]["ETag"]

    def complete(self, etags: list[str], size: int) -> None:
        if not self.try_complete(etags, size, shared=False):
            raise self._dropped()

    def try_complete(self, etags: list[str], size: int, shared: bool) -> bool:
        """An earlier try may have done it, or another process if the upload is `shared`."""
        parts = [{"PartNumber": number, "ETag": etag} for number, etag in enumerate(etags, 1)]
        request: Arguments = self._upload | {"MultipartUpload": {"Parts": parts}}
        try:
            self._connection.call("write", self._url, lambda client: client.complete_multipart_upload(**request))
        except ConditionFailed as refusal:
            stored = head(self._connection, self._url) if shared or refusal.repeated else None
            return stored is not None and stored["ContentLength"] == size
        return True

    def abort(self) -> None:
        with suppress(ConditionFailed):
            self._connection.call("remove", self._url, lambda client: client.abort_multipart_upload(**self._upload))

    def abandon(self) -> None:
        with suppress(KubereduceError):  # The failure that led here is the one to report.
            self.abort()

    def _dropped(self) -> TransientStorageError:
        return TransientStorageError(f"cannot write {self._url}: the store dropped the unfinished upload")


class ObjectUpload(io.BufferedIOBase):
    """One PUT for a small object. A large one goes in parts, which are sent while the caller writes the next."""

    def __init__(self, connection: Connection, url: str, deferral: Deferral | None) -> None:
        self._connection, self._url, self._deferral = connection, url, deferral
        self._buffer = bytearray()
        self._size = 0
        self._multipart: Multipart | None = None
        self._pool = ThreadPoolExecutor(PARTS_IN_FLIGHT)
        self._sending: deque[Future[str]] = deque()
        self._etags: list[str] = []

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._size

    def write(self, data: ReadableBuffer) -> int:
        rest = memoryview(data).cast("B")
        count = len(rest)
        while len(rest) > (room := self._part_bytes() - len(self._buffer)):
            self._buffer += rest[:room]
            rest = rest[room:]
            self._send_buffer()
        self._buffer += rest
        self._size += count
        return count

    def finish(self) -> None:
        deferral = self._deferral
        if self._multipart is None and (deferral is None or self._size <= deferral.tiny_bytes):
            self._put(self._url, self._buffer)
            return
        multipart = self._send_buffer()
        self._etags += [part.result() for part in self._sending]
        self._pool.shutdown()
        if deferral:
            deferral.upload = Upload(deferral.url, multipart.id, self._etags, self._size)
        else:
            multipart.complete(self._etags, self._size)

    def abandon(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        if self._multipart is not None:
            self._multipart.abandon()

    def _put(self, url: str, data: bytes | bytearray) -> None:
        request: Arguments = address(url) | {"Body": data, "ContentMD5": content_md5(data)}
        try:
            self._connection.call("write", url, lambda client: client.put_object(**request))
        except ConditionFailed:
            raise self._connection.not_s3("write", url) from None

    def _part_bytes(self) -> int:
        beyond = len(self._etags) + len(self._sending) - EQUAL_PARTS
        return PART_BYTES << max(0, min(beyond // PARTS_PER_SIZE + 1, 9))

    def _send_buffer(self) -> Multipart:
        if self._multipart is None:
            self._multipart = Multipart.begin(self._connection, self._deferral.url if self._deferral else self._url)
            if self._deferral:  # Before the first part, so that no bytes are billed for without a note.
                self._put(self._url + UPLOAD_NOTE, msgspec.json.encode(Upload(self._deferral.url, self._multipart.id)))
        if len(self._sending) == PARTS_IN_FLIGHT:
            self._etags.append(self._sending[0].result())
            self._sending.popleft()
        number = len(self._etags) + len(self._sending) + 1
        self._sending.append(self._pool.submit(self._multipart.send, number, self._buffer))
        self._buffer = bytearray()
        return self._multipart
