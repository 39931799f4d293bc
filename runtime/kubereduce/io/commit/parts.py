"""Staged files, and the names that they take in the output."""

from collections.abc import Mapping

from msgspec import Struct

from kubereduce.io.commit import layout
from kubereduce.io.commit.manifest import ListedPart
from kubereduce.io.storage import Upload, join


class Part(Struct, omit_defaults=True):
    """A winning attempt's file in the staging folder, and the place it takes in the output."""

    staged: str
    folder: str  # "" is the output's root.
    index: int
    extension: str
    size: int
    name: str = ""  # Its path, if the program chose one. It then stands in for the index and the extension.
    stands_for: str = ""  # The committed part, if this is a copy of one with types that were not known then.
    blank: bool = False  # See `ListedPart`.
    upload: Upload | None = None  # Then it holds the bytes, and `staged` is only where its note is.


def listed(named: dict[str, Part]) -> list[ListedPart]:
    return [ListedPart(path, part.size, part.blank) for path, part in named.items()]


def public_names(output: str, parts: list[Part], tag: str, first_indexes: Mapping[str, int]) -> dict[str, Part]:
    """In order. New parts are numbered from their folder's entry in `first_indexes`, to follow those that it has."""
    indexes = [part.index + (0 if part.stands_for else first_indexes.get(part.folder, 0)) for part in parts]
    digits = max(5, len(str(max(indexes, default=0))))  # Names must sort as indexes do.
    named = {}
    for position, (part, index) in enumerate(zip(parts, indexes, strict=True)):
        folder = f"{layout.checked_folder_name(part.folder)}/" if part.folder else ""
        if part.name:
            path = f"{folder}{layout.NAMED_PARTS}{tag}/{part.name}"
        else:
            # Jobs that added to a folder at the same time have used the same numbers.
            copy = f".{position}" if part.stands_for else ""
            path = folder + layout.numbered_part(index, tag + copy, part.extension, digits)
        if part.upload:  # It keeps its name, unless its task could not know its number.
            name = part.upload.url.rpartition("/")[2]
            own_tag = f"{layout.run_of(name)}{layout.publication_of(name)}"
            own = folder + layout.numbered_part(index, own_tag, part.extension, digits)
            path = own if join(output, own) == part.upload.url else path
        if path in named or not layout.is_part_path(path):
            raise ValueError(f"{path} is not a new, valid name for a part")
        named[path] = part
    return dict(sorted(named.items()))
