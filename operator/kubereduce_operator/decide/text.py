"""Text from pods and from Kubernetes, cut to a known size in the stored object."""

import json
from typing import Any

from kubereduce.spec.status import FailureStatus


def stored_size(value: Any) -> int:
    """No less than the bytes of `value` in the API server's JSON, which spells <, > and & in six."""
    text = json.dumps(value)
    return len(text) + 5 * sum(map(text.count, "<>&"))


def clip(text: str, size: int, *, keep_end: bool = False) -> str:
    if len(text) <= size and stored_size(text) <= size:
        return text
    length = size
    while stored_size(part := f"...{text[-length:]}" if keep_end else f"{text[:length]}...") > size:
        length = length * 9 // 10
    return part


def one_line(text: str, size: int = 600) -> str:
    """Characters that a terminal would obey, such as escapes and overrides of direction, are spelled out."""
    line = " ".join(text[: 4 * size].split())
    return clip("".join(each if each.isprintable() else repr(each)[1:-1] for each in line), size)


def with_task(failure: FailureStatus) -> str:
    return failure.message if failure.task in failure.message else f"{failure.task}: {failure.message}"


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
