"""Parts that go straight to their public names in S3, as uploads that stay unfinished until the commit.

An upload's name is fixed when it begins, so each draws a publication of its own. All coordinators of a job then publish
the same part under the same name, and none may take it back while another could still commit it.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import BinaryIO

import msgspec

from kubereduce.io.commit import layout
from kubereduce.io.storage import UPLOAD_NOTE, Deferral, Storage, Upload, concurrently, join, parent


@dataclass
class Uploader:
    """Writes one attempt's files. A tiny one is staged and copied all the same, which takes fewer requests."""

    storage: Storage
    staging: str
    folder: str
    index: int
    tiny_bytes: int
    uploads: dict[str, Upload] = field(default_factory=dict)  # By the URL at which each would have been staged.

    @contextmanager
    def create(self, staged: str, partition: str, extension: str) -> Iterator[BinaryIO]:
        output, _, name = self.staging.rpartition("/")
        tag = f"{layout.staged_run(name)}{layout.new_publication()}"
        url = join(output, self.folder, partition, layout.numbered_part(self.index, tag, extension))
        with self.storage.create(staged, deferral := Deferral(url, self.tiny_bytes)) as target:
            yield target
        if deferral.upload:
            self.uploads[staged] = deferral.upload


def abort_noted(storage: Storage, staging: str, urls: Iterable[str]) -> None:
    """Abort the uploads of which there is a note among `urls`. A note counts only for the output that it lies in."""
    inside = f"{parent(staging)}/"

    def abort(note: str) -> None:
        with suppress(FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            upload = msgspec.json.decode(storage.read(note), type=Upload)
            if upload.id and upload.url.startswith(inside) and layout.is_part_path(upload.url.removeprefix(inside)):
                storage.abort(upload)

    concurrently(abort, [url for url in urls if url.endswith(UPLOAD_NOTE)])
