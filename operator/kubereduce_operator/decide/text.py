"""Text from pods and from Kubernetes, cut to a known size in the stored object."""

import json
from typing import Any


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
    return clip(" ".join(text[: 4 * size].split()), size)


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
