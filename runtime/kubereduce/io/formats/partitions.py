"""The columns that folders such as `day=2025-01-01` stand for, and their types.

A column has one type in a read, and no `where` changes it. The outermost folders are all listed, so they can decide
together. A deeper one may be ruled out unseen, so there each name decides alone, and names that disagree are refused.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from kubereduce.base.errors import InputError
from kubereduce.io.commit.partition_names import parse_folder, value_of
from kubereduce.io.commit.table import UNKNOWN, Table, partition_kind
from kubereduce.io.storage import parent

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")
# The zero of month=01 is padding. Any other, as in 007, may be part of a code.
_CALENDAR = re.compile(r"(?i)(.*_)?(month|mon|mo|mm|m|week|wk|day|dd|d|hour|hr|hh|h|minute|min|quarter)")
_PADDED = re.compile(r"0[0-9]")
_DECLARED = {"str": "string", "int": "int64", "float": "float64", "datetime": "timestamp"}


class Cell(NamedTuple):
    """A partition column, in the rows of one file."""

    name: str
    value: Any
    type: str  # As `_SUCCESS` spells it.
    is_in_path: bool = True  # Otherwise it is known from other files' folders, and its value is None.
    is_guess: bool = False  # Whether the type was inferred from `text`.
    text: str | None = None

    @property
    def is_open(self) -> bool:
        """Whether the value decides the scale, or the zone."""
        return self.type in ("decimal", "timestamp")


class Level(NamedTuple):
    """A partition folder."""

    url: str
    column: str
    text: str | None
    type: str | None = None  # Where a log has recorded it.


def levels(base: str, folder: str) -> tuple[Level, ...]:
    """The partition folders on the way from `base` down to `folder`."""
    found, url = [], base.rstrip("/")
    for name in folder[len(url) + 1 :].split("/") if folder.startswith(f"{url}/") else ():
        url = f"{url}/{name}"
        if parsed := parse_folder(name):
            found.append(Level(url, *parsed))
    return tuple(found)


def inner_cells(archive: str, member: str, declared: Mapping[str, str]) -> tuple[Cell, ...]:
    """For a member of an archive. No task sees all of the names in there, so nothing is inferred from them."""
    if not (path := levels(archive, member.rpartition("/")[0])):
        return ()
    partitions = Partitions({level.column: declared.get(level.column, "str") for level in path}, {})
    partitions.learn([path])
    return partitions.cells(path)


class Partitions:
    """Learns the columns from the folders that it is shown."""

    def __init__(self, declared: Mapping[str, str], tables: Mapping[str, Table]) -> None:
        """`tables` has what each `_SUCCESS` records, by folder. It may grow as the listing goes on."""
        self._declared = declared
        self._tables = tables
        self._seen: dict[str, dict[Level, bool]] = {}  # By column: its folders, and whether each is below another.
        self.types: dict[str, str] = {}
        self._guessed: set[str] = set()

    def learn(self, paths: Iterable[tuple[Level, ...]]) -> None:
        for path in paths:
            for depth, level in enumerate(path):
                self._seen.setdefault(level.column, {})[level] = depth > 0
        known = {column: self._known_type(column, folders) for column, folders in self._seen.items()}
        self._guessed = {column for column, kind in known.items() if kind is None}
        self.types = {column: kind or _inferred_type(column, self._seen[column]) for column, kind in known.items()}

    def values(self, path: tuple[Level, ...]) -> dict[str, Any]:
        """Raises InputError for a folder that is not of its column's type."""
        values: dict[str, Any] = {}
        for level in path:
            kind = partition_kind(self.types[level.column])
            try:
                value = value_of(level.text if level.text or kind == "str" else None, kind)
            except ValueError as error:
                raise InputError(f"{level.url}: {error}; to read it as text, set types {level.column}:str") from None
            if values.setdefault(level.column, value) is not value and values[level.column] != value:
                raise InputError(f"{level.url} gives {level.column!r} two values: read the inner folders by their path")
        return values

    def cells(self, path: tuple[Level, ...]) -> tuple[Cell, ...]:
        """Every column, with None for those that the path lacks."""
        values, texts = self.values(path), {level.column: level.text for level in path}
        return tuple(
            Cell(column, values.get(column), kind, column in texts, column in self._guessed, texts.get(column))
            for column, kind in self.types.items()
        )

    def _known_type(self, column: str, folders: Iterable[Level]) -> str | None:
        if declared := self._declared.get(column):
            return _DECLARED.get(declared, declared)
        recorded = {kind for level in folders if (kind := level.type or self._recorded(level))}
        if len(recorded) > 1:
            raise _undecided(column, f"is {' in one table and '.join(sorted(recorded)[:2])} in another")
        return min(recorded, default=None)

    def _recorded(self, level: Level) -> str | None:
        folder = parent(level.url) if self._tables else None
        while folder and folder not in self._tables and parse_folder(folder.rpartition("/")[2]):
            folder = parent(folder)
        kind = self._tables[folder].partition_by.get(level.column) if folder and folder in self._tables else None
        return kind if isinstance(kind, str) and kind != UNKNOWN else None


def _inferred_type(column: str, folders: dict[Level, bool]) -> str:
    examples = {_is_whole(column, level.text): level.url for level in folders if level.text is not None}
    if len(examples) > 1 and any(folders.values()):
        raise _undecided(column, f"is a number in {examples[True]} and text in {examples[False]}")
    return "int64" if list(examples) == [True] else "string"


def _is_whole(column: str, text: str) -> bool:
    return bool(_WHOLE.fullmatch(text) or (_PADDED.fullmatch(text) and _CALENDAR.fullmatch(column)))


def _undecided(column: str, cause: str) -> InputError:
    return InputError(f"the partition column {column!r} {cause}: choose its type with types, such as {column}:str")
