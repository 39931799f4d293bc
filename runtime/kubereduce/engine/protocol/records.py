"""An outcome or a history as it is stored.

It is JSON as `jsonl` output spells it, with NaN and the infinities, which msgspec would write as null and cannot read.
"""

import hashlib
import json
from typing import TypeVar

import msgspec

from kubereduce.base.progress import History, Progress

Record = TypeVar("Record", Progress, History)

FINAL = "final.json"


def encode(record: Progress | History) -> bytes:
    if isinstance(record, History):  # Nearly all of it is attempts, which msgspec writes much faster.
        return msgspec.json.encode(msgspec.structs.replace(record, progress=msgspec.Raw(encode(record.progress))))
    return json.dumps(msgspec.to_builtins(record), separators=(",", ":")).encode()


def decode(data: bytes, kind: type[Record]) -> Record:
    """Raises ValueError."""
    try:
        return msgspec.convert(json.loads(data), kind)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def digest(final: bytes) -> str:
    """The job's status holds this, so that a reader without the job's key can verify the record too."""
    return hashlib.sha256(final).hexdigest()
