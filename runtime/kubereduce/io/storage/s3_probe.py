"""Refuses a store that would let two writers both win, or none, since commits and fencing rest on conditional PUT."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from kubereduce.base.errors import StorageError
from kubereduce.io.storage.threads import concurrently
from kubereduce.io.storage.urls import join

if TYPE_CHECKING:
    from kubereduce.io.storage.s3 import S3Store

_WRONG_ETAG = f'"{"0" * 32}"'


def probe(store: S3Store, folder: str) -> None:
    """It also tells the store how to spell an ETag. Each spelling is trusted only if a wrong ETag is refused in it."""
    url = join(folder, f"_probe-{os.urandom(6).hex()}")

    def accepted(etag: str | None) -> bool:
        return store.put_if(url, b"second", etag) is not None

    current = store.put_if(url, b"first", etag=None)
    *wrong, right = concurrently(accepted, [None, _WRONG_ETAG, current])
    is_refused = not (right or any(wrong)) and store.stat(url) is not None  # It may have been tidied away meanwhile.
    if is_refused:
        store.wants_bare_etags = True
        *wrong, right = concurrently(accepted, [_WRONG_ETAG, current])
    store.delete([url])
    if any(wrong) or (is_refused and not right):
        store.wants_bare_etags = False
        fault = "ignores conditional PUT" if any(wrong) else "refuses a conditional PUT with the right ETag"
        raise StorageError(
            f"the store that holds {folder} {fault}, so output cannot be committed safely: "
            "use AWS S3, MinIO from 2025 or later, or another store that honours If-None-Match and If-Match"
        )
