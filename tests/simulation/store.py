"""A bucket in memory, in the place of `S3Store`. Each request is atomic, as in S3, and a coordinator's can fail."""

import io
import zlib
from contextlib import contextmanager

import msgspec

from kubereduce.io.storage.model import UPLOAD_NOTE, Entry, Upload, changed, not_found


class Store:
    endpoint = "http://store.invalid"

    def __init__(self, request=lambda what, effect: effect()):
        """`request(what, effect)` carries a request out, or fails to."""
        self.objects = {}
        self.uploads = {}  # The content of each unfinished one, by its URL and id.
        self.writes = []  # The URL and content of every write that took effect.
        self._request = request

    def stat(self, url):
        return self._request(f"HEAD {url}", lambda: self._entry(url) if url in self.objects else None)

    def list(self, folder, skip=None):
        prefix = folder.removesuffix("/") + "/"

        def effect():
            return [self._entry(url) for url in sorted(self.objects) if url.startswith(prefix)]

        entries = self._request(f"LIST {folder}", effect)
        return (entry for entry in entries if not (skip and any(map(skip, entry.url[len(prefix) :].split("/")))))

    def read(self, url, start=0, end=None, version=None):
        data = self._request(f"GET {url}", lambda: self.objects.get(url))
        if version and (data is None or _etag(data) != version):
            raise changed(url)
        if data is None:
            raise not_found(url)
        return data[start:end]

    def open(self, url, start=0, end=None, version=None):
        return io.BufferedReader(io.BytesIO(self.read(url, start, end, version)))

    @contextmanager
    def create(self, url, deferral):
        yield (stream := io.BytesIO())
        data = stream.getvalue()
        if deferral and len(data) > deferral.tiny_bytes:
            deferral.upload = upload = Upload(deferral.url, str(len(self.writes)), size=len(data))
            self.uploads[upload.url, upload.id] = data
            url, data = url + UPLOAD_NOTE, msgspec.json.encode(upload)
        self._request(f"PUT {url}", lambda: self._write(url, data))

    def complete(self, upload):
        def effect():
            data = self.uploads.pop((upload.url, upload.id), None)
            return upload.url in self.objects if data is None else self._write(upload.url, data)

        if not self._request(f"COMPLETE {upload.url}", effect):
            raise not_found(upload.url)

    def abort(self, upload):
        self._request(f"ABORT {upload.url}", lambda: self.uploads.pop((upload.url, upload.id), None))

    def put_new(self, url, data):
        return self.put_if(url, data, None) is not None

    def swap(self, url, old, new):
        return self.put_if(url, new, _etag(old)) is not None

    def put_if(self, url, data, etag):
        done = self._request(f"PUT {url}", lambda: _etag(self.objects.get(url)) == etag and self._write(url, data))
        return _etag(data) if done else None

    def copy(self, source, target, size):
        def effect():
            return source in self.objects and self._write(target, self.objects[source])

        if not self._request(f"COPY {target}", effect):
            raise not_found(source)

    def delete(self, urls):
        """In two requests, since one for many keys is not atomic."""
        for some in filter(None, (urls[::2], urls[1::2])):
            self._request(f"DELETE {some[0]}", lambda some=some: [self.objects.pop(url, None) for url in some])

    def delete_tree(self, folder):
        self.delete([entry.url for entry in self.list(folder)])

    def abort_uploads(self, folder):
        """Like MinIO, it cannot list them by their folder."""

    def _entry(self, url):
        return Entry(url, len(self.objects[url]), _etag(self.objects[url]))

    def _write(self, url, data):
        self.objects[url] = bytes(data)
        self.writes.append((url, bytes(data)))
        return True


def _etag(data):
    return None if data is None else str(zlib.crc32(data))
