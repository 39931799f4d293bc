"""Writing each pair as a whole file: the key is its name, and the value its content."""

from collections.abc import Iterable
from typing import Any

from kubereduce.base.errors import OutputError
from kubereduce.io.commit.layout import is_plain_path
from kubereduce.io.formats.plain_values import plain_values
from kubereduce.io.formats.writers.json_text import not_unicode
from kubereduce.io.storage import Storage, concurrently, join, parent
from kubereduce.pairs.batch import Batch


def write(storage: Storage, batches: Iterable[Batch], folder: str) -> list[tuple[str, int]]:
    """Stages the files under their positions, since names may yet prove to clash. Returns each name and size."""
    written: list[tuple[str, int]] = []
    for batch in batches:
        names = list(map(_name, plain_values(batch.keys)))
        contents = list(map(_content, names, plain_values(batch.values)))
        concurrently(lambda file: storage.put(staged_url(folder, file[0]), file[1]), enumerate(contents, len(written)))
        written += zip(names, map(len, contents), strict=True)
    return written


def staged_url(folder: str, position: int) -> str:
    return join(folder, str(position))


def require_distinct(names: Iterable[str]) -> None:
    files: set[str] = set()
    for name in names:
        if name in files:
            raise OutputError(f"the file {name!r} is written twice: give each pair a key of its own")
        files.add(name)
    for name in files:
        folder = name
        while folder := parent(folder) or "":
            if folder in files:
                raise OutputError(f"{folder!r} is written as a file, and also as the folder of {name!r}")


def _name(key: Any) -> str:
    if isinstance(key, str) and is_plain_path(key):
        return str(key)
    raise OutputError(
        f"the key {key!r:.200} cannot name a file: use a relative path such as 'cats/a.jpg', "
        "with no name that starts with '_' or '.'"
    )


def _content(key: str, value: Any) -> bytes:
    if isinstance(value, bytes | bytearray):
        return bytes(value)
    if not isinstance(value, str):
        raise OutputError(
            f"the file {key!r} must be given as bytes or str, not {type(value).__name__}; "
            "the output format jsonl takes other values"
        )
    try:
        return value.encode()
    except UnicodeEncodeError as error:
        raise not_unicode(error) from None
