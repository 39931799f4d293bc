"""Commits without a job around them, and a way to stop one at any step."""

import threading
from contextlib import contextmanager
from dataclasses import dataclass

from kubereduce.base.errors import Superseded
from kubereduce.io.commit import Output, Part, list_folder, new_run
from kubereduce.io.storage import Storage, join


@dataclass
class Place:
    """A folder on disk, or a bucket."""

    storage: Storage
    root: str
    names_parts: bool = False  # As the output format `files` does.

    def url(self, path):
        return join(self.root, path)

    def put(self, path, data):
        self.storage.put(self.url(path), data)
        return self.url(path)

    def files(self, folder=""):
        """Everything there, hidden or not, by relative path."""
        base = self.url(folder)
        return {entry.url[len(base) + 1 :]: self.storage.read(entry.url) for entry in self.storage.list(base)}

    def read(self, folder):
        """What a job would get from `folder`, file by file."""
        return [self.storage.read(entry.url) for entry in list_folder(self.storage, self.url(folder))]

    def output(self, folder, run=None, overwrite=False, storage=None):
        output = Output(storage or self.storage, self.url(folder), run or new_run(), overwrite)
        output.check([])
        return output

    def stage(self, output, *contents, folder=""):
        parts = []
        for index, data in enumerate(contents):
            staged = join(output.staging, f"attempt-{new_run()}")
            self.storage.put(staged, data)
            parts.append(Part(staged, folder, index, "txt", len(data), f"deep/{index}.jpg" * self.names_parts))
        return parts

    def commit(self, folder, *contents, overwrite=False):
        output = self.output(folder, overwrite=overwrite)
        return output.commit(self.stage(output, *contents), no_fence)

    def assert_tidy(self, folder, contents):
        """`folder` holds a commit of `contents` and nothing else, even for a reader that ignores `_SUCCESS`."""
        files = self.files(folder)
        assert files.pop("_SUCCESS", None), "nothing is committed"
        assert list(files.values()) == contents == self.read(folder), files


def no_fence():
    pass


class Fence:
    def __init__(self):
        self.superseded = False

    def __call__(self):
        if self.superseded:
            raise Superseded("replaced")


class Killed(BaseException):
    """Passes every handler, as the end of a process would."""


class Interrupted:
    """A Storage that calls `event` just before its `step`th operation. Deletions count file by file."""

    def __init__(self, storage, step, event):
        self._storage, self._step, self._event = storage, step, event
        self._lock = threading.Lock()
        self._killed = False
        self.armed = False
        self.struck = False

    @contextmanager
    def during(self):
        self.armed = True
        yield
        self.armed = False

    def delete(self, urls):
        for url in urls:
            self.__getattr__("delete")([url])

    def __getattr__(self, name):
        operation = getattr(self._storage, name)
        if not callable(operation) or name == "address":  # That one asks nothing of the store.
            return operation

        def counted(*args, **kwargs):
            with self._lock:
                self._count()
                return operation(*args, **kwargs)

        return counted

    def _count(self):
        if self._killed:
            raise Killed
        if self.armed:
            self._step -= 1
            if self._step == -1:
                self.struck = True
                try:
                    self._event()
                except Killed:
                    self._killed = True
                    raise


def kill():
    raise Killed
