"""What a path asks for. A glob means what it does in bash, with `**` for any depth, and names no file twice."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache, reduce

from msgspec import Struct

from kubereduce.base.errors import UsageError
from kubereduce.io.commit.partition_names import is_skipped
from kubereduce.io.storage import Storage, absolute

ANY_DEPTH = "**"
_MOST_ALTERNATIVES = 10_000
_SPECIAL = re.compile(r"[*?\[{\\]")
_OTHER_EXTENSION = re.compile(r"\.(?!parquet\Z)[a-z]+\Z")


class Pattern(Struct, frozen=True):
    """What the rest of a path must look like: any of some lists of segments. A folder that matches is taken whole."""

    rests: frozenset[tuple[str, ...]]

    @classmethod
    def of(cls, rests: Iterable[tuple[str, ...]]) -> "Pattern":
        found = set()
        for rest in rests:
            found.add(rest)
            while rest[:1] == (ANY_DEPTH,):
                found.add(rest := rest[1:])
        return cls(frozenset(found))

    def __bool__(self) -> bool:
        return bool(self.rests)

    @property
    def is_met(self) -> bool:
        return () in self.rests

    @property
    def has_any_depth(self) -> bool:
        return any(not rest or rest[0] == ANY_DEPTH for rest in self.rests)

    @property
    def could_take_parquet(self) -> bool:
        """False where it asks for another extension, as `*.csv` does."""
        return any(not rest or not _OTHER_EXTENSION.search(rest[-1]) for rest in self.rests)

    def after(self, name: str) -> "Pattern":
        rests = []
        for rest in self.rests:
            if rest and rest[0] != ANY_DEPTH:
                rests += [rest[1:]] if _fits(rest[0], name) else []
            elif not is_skipped(name):
                rests.append(rest)
        return Pattern.of(rests)

    def below(self, path: str) -> "Pattern":
        return reduce(Pattern.after, path.split("/") if path else (), self)

    def takes(self, path: str) -> bool:
        return self.below(path).is_met

    def may_take(self, name: str) -> bool:
        """Whether the name could be part of a match, at any depth."""
        return not is_skipped(name) or any(_fits(segment, name) for rest in self.rests for segment in rest)


EVERYTHING = Pattern.of([()])


class Search(Struct, frozen=True):
    """One folder to look in."""

    folder: str
    spelling: str  # Of that folder by the user, with its slash.
    base: str  # The folders below this one may be partitions.
    pattern: Pattern = EVERYTHING

    def below(self, url: str) -> str | None:
        """The path of `url` inside the folder."""
        return url[len(start) :] if url.startswith(start := self.folder.rstrip("/") + "/") else None


def is_glob(path: str) -> bool:
    return bool(_SPECIAL.search(path))


def searches(storage: Storage, path: str) -> list[Search]:
    """For a path that names no file. A folder such as `odd [1]` is tried literally first."""
    start = 0
    while special := _SPECIAL.search(path, start):
        end = (path + "/").index("/", special.start())
        if not _holds_files(storage, path[:end]):
            prefix = path[: path.rfind("/", 0, special.start()) + 1]
            return _glob_searches(prefix, path[len(prefix) :])
        start = end
    return [Search(absolute(path), path.rstrip("/") + "/", absolute(path))]


def _holds_files(storage: Storage, folder: str) -> bool:
    return any(storage.list(absolute(folder)))


def alternatives(glob: str) -> list[str]:
    """The globs without braces that it stands for."""
    import bracex

    try:
        return bracex.expand(glob, keep_escapes=True, limit=_MOST_ALTERNATIVES)
    except bracex.ExpansionLimitException:
        raise UsageError(f"the braces in {glob} stand for over {_MOST_ALTERNATIVES:,} paths: use *") from None


def _glob_searches(prefix: str, glob: str) -> list[Search]:
    rests = defaultdict(list)
    for each in alternatives(glob):
        special = _SPECIAL.search(each)
        cut = each.rstrip("/").rfind("/", 0, special.start() if special else None) + 1
        segments = [segment for segment in each[cut:].split("/") if segment not in ("", ".")]
        is_for_folders = each.endswith("/") or segments[-1:] == [ANY_DEPTH]
        rests[prefix + each[:cut]].append((*segments, "*") if is_for_folders else tuple(segments))
    return [
        Search(absolute(spelling or "."), spelling, absolute(prefix or spelling or "."), Pattern.of(found))
        for spelling, found in rests.items()
    ]


def _fits(segment: str, name: str) -> bool:
    """Only a literal _ or . matches a hidden name."""
    return _matcher(segment)(name) and (not is_skipped(name) or segment.removeprefix("\\")[0] == name[0])


@lru_cache(maxsize=_MOST_ALTERNATIVES)
def _matcher(segment: str) -> Callable[[str], bool]:
    if not is_glob(segment):
        return lambda name: name == segment
    from wcmatch import fnmatch

    return fnmatch.compile(segment, flags=fnmatch.DOTMATCH | fnmatch.CASE).match
