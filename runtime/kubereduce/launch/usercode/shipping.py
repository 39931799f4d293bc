"""The names of helper files as keys of a ConfigMap, which cannot hold a slash."""

import re

from kubereduce.base.errors import UsageError

_SLASH = "--.--"
_KEY = re.compile(r"(?!\.\.)[-._a-zA-Z0-9]{1,253}")


def to_key(name: str) -> str:
    key = name.replace("/", _SLASH)
    if not _KEY.fullmatch(key) or from_key(key) != name:
        raise UsageError(f"rename the helper file {name!r}: a ConfigMap takes only letters, digits, '-', '_' and '.'")
    return key


def from_key(key: str) -> str:
    """A relative path that stays inside the folder it is joined to."""
    segments = key.split(_SLASH)
    if "/" in key or {"", ".", ".."} & set(segments):
        raise UsageError(f"{key!r} is not the name of a helper file")
    return "/".join(segments)
