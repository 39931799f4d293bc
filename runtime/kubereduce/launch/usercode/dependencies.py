"""Provides the packages that a program declares in a PEP 723 header, with no image build.

What the environment lacks is installed into a cached folder, and the environment itself is never changed. The
folder appears whole or not at all, so runs may share the cache. A program without a header costs one substring
search, which is why the installer is imported late.
"""

import os
import re
from collections.abc import Callable, Sequence

from kubereduce.base.cache import packages_folder
from kubereduce.base.errors import ProgramError

_OPENING = "# /// script"
_HEADER = re.compile(r"^# /// script\n((?:#(?: .*)?\n)*)# ///$", re.MULTILINE)


def install(source: str, index: str | None, pins: Sequence[str] = ()) -> str | None:
    """A folder to put first on `sys.path` before `source` runs, or None if it needs nothing more.

    Without `index`, packages come from $KUBEREDUCE_PACKAGE_INDEX, or else from where pip is configured to look.
    """
    header = _header(source)
    if header is None:
        return None
    from kubereduce.launch.usercode.installer import provide

    return provide(header, index or os.environ.get("KUBEREDUCE_PACKAGE_INDEX"), packages_folder(), pins)


def resolve(source: str, index: str | None, remember: Callable[[Callable[[], bytes]], bytes]) -> list[str]:
    """The versions for every pod of a job. `remember` gives an earlier coordinator's answer, or else asks."""
    if _header(source) is None:
        return []
    from kubereduce.launch.usercode.installer import pins_of

    return remember(lambda: "\n".join(pins_of(install(source, index))).encode()).decode().split()


def _header(source: str) -> str | None:
    """The TOML in the program's header."""
    if _OPENING not in source:
        return None
    lines = source.removeprefix("\ufeff").splitlines()
    blocks = _HEADER.findall("\n".join(line.rstrip() for line in lines))
    if len(blocks) > 1:
        raise ProgramError(f"the program has more than one '{_OPENING}' header")
    if blocks:
        return "\n".join(line[2:] for line in blocks[0].splitlines())
    if _OPENING in lines:
        raise ProgramError(f"the program's '{_OPENING}' header must be all comments, and end with the line '# ///'")
    return None
