"""Parses the input once, settles the schema over all of it, and leaves the encoded rows cached in the workers.

A batch cannot know the other batches' values, so it is first cached with a dictionary of its own. The dictionaries are
merged into the schema, and the batches recoded and joined into blocks, without going back to the text.
"""

from __future__ import annotations

import pickle
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import msgspec
import numpy as np

import kubereduce as kr
from kubereduce.programs.tree.arrays import Floats, sums
from kubereduce.programs.tree.precision import as_float32
from kubereduce.programs.tree.rows import MISSING, CodedRows, Column, Table, join_tables, merge_duplicates
from kubereduce.programs.tree.schema import Attribute, Schema
from kubereduce.programs.tree.spellings import Positions, distinct

if TYPE_CHECKING:
    import polars as pl

MAX_VALUES = 100_000
MAX_CLASSES = 1_000
CELL_BYTES = 4  # Once parsed: between the 1 of a word and the 10 of a number.

ColumnType = Literal["numeric", "nominal"] | tuple[str, ...]


def column_types(declared: Any) -> dict[str, ColumnType]:
    """Checks a schema given as JSON data. A declared value may be a JSON number, which stands for its text."""
    try:
        raw = msgspec.convert(declared, dict[str, Literal["numeric", "nominal"] | list[str | int | float]])
    except msgspec.ValidationError as error:
        raise kr.UsageError(f'a schema maps columns to "numeric", "nominal" or a list of values: {error}') from None
    types: dict[str, ColumnType] = {}
    for name, kind in raw.items():
        types[name] = kind if isinstance(kind, str) else tuple(str(value).strip() for value in kind)
        if not isinstance(kind, str) and not 0 < len(set(types[name])) == len(kind):
            raise kr.UsageError(f"the schema must list one or more values for column {name!r}, each of them once")
    return types


def not_among(wanted: str, columns: list[str]) -> str:
    listing = ", ".join(name or '""' for name in columns)
    hint = "; for a CSV or Parquet file under another name, give its format" if columns == ["line"] else ""
    return f"{wanted} is not in the input, which has: {listing}{hint}"


@dataclass(frozen=True)
class ColumnChoices:
    """What the user said about the columns. The types of the others are inferred."""

    label: str
    types: Mapping[str, ColumnType]
    ignored: Sequence[str] = ()
    missing: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.types.get(self.label) == "numeric":
            raise kr.UsageError(
                f"the schema calls the label {self.label!r} numeric; C4.5 predicts classes, so list them"
            )
        if self.label in self.ignored:
            raise kr.UsageError(f"the label {self.label!r} cannot be ignored")

    def attributes_among(self, columns: list[str]) -> list[str]:
        named = {"the label": [self.label], "the ignored column": self.ignored, "the schema's column": self.types}
        for role, names in named.items():
            if absent := [name for name in names if name not in columns]:
                raise kr.UsageError(not_among(f"{role} {absent[0]!r}", columns))
        return [name for name in columns if name != self.label and name not in self.ignored]


@dataclass
class ParsedBatch:
    """Columns by name, the label last. Those in `words` are nominal, with levels that point into their list."""

    columns: dict[str, Column]
    words: dict[str, list[str]]
    weight: Floats
    float32: set[str]


@dataclass
class Profile:
    """What some of the input holds."""

    names: list[str]
    words: dict[str, set[str]]
    with_numbers: set[str]
    classes: Counter[str]
    has_missing: bool
    float32: set[str]


@dataclass
class TrainingSet:
    schema: Schema
    blocks: kr.Dataset[None, CodedRows]
    class_weights: Floats
    has_missing: bool
    respelled: dict[str, tuple[str, str]]  # By column: a word of the input, and the value that it was taken as.


def load(job: kr.Job, layout: ColumnChoices, block_bytes: int) -> TrainingSet:
    parsed, profile = _parse_input(job, layout, block_bytes)
    if mixed := profile.with_numbers & profile.words.keys():
        # Batches that saw only numbers in these columns did not keep their spelling.
        layout = replace(layout, types={**layout.types, **dict.fromkeys(mixed, "nominal")})
        parsed, profile = _parse_input(job, layout, block_bytes)

    def values_of(name: str) -> tuple[str, ...] | None:
        declared = layout.types.get(name)
        if isinstance(declared, tuple):
            return declared
        return distinct(profile.words.get(name, ())) or None

    values = {name: values_of(name) for name in profile.names}
    attributes = tuple(Attribute(name, values[name], name in profile.float32) for name in profile.names[:-1])
    schema = Schema(attributes, layout.label, values[layout.label] or (), layout.missing)
    shared = job.broadcast(schema)
    blocks = parsed.map_partitions(lambda pairs: _encode(pairs, shared.value, block_bytes))
    classes = np.array(list(map(Positions(schema.classes).of, profile.classes)))
    class_weights = sums(classes, np.array(list(profile.classes.values())), len(schema.classes))
    respelled = {
        name: (min(others), known[Positions(known).of(min(others)) or 0])
        for name, known in values.items()
        if known and (others := profile.words.get(name, set()).difference(known))
    }
    return TrainingSet(schema, blocks.cache(), class_weights, profile.has_missing, respelled)


def _parse_input(job: kr.Job, layout: ColumnChoices, block_bytes: int) -> tuple[kr.Dataset[int, bytes], Profile]:
    def parse_slices(frame: pl.DataFrame) -> pl.DataFrame | None:
        slices = frame.iter_slices(max(1, block_bytes // (CELL_BYTES * frame.width)))
        return as_pairs([batch for rows in slices if (batch := parse(rows, layout))])

    # One schema for all files would lose how each spells its values, and which of them are float32.
    parsed = job.read().map_batches(parse_slices, schema="file").cache()
    profiles: kr.Dataset[None, Profile | None] = parsed.map(lambda _, batch: [(None, _profile(pickle.loads(batch)))])
    profile = profiles.fold(None, _merge_profiles)
    if profile is None:
        raise kr.InputError(f"there is nothing to learn from: the input has no row with a value for {layout.label!r}")
    return parsed, profile


def as_pairs(values: Sequence[object]) -> pl.DataFrame | None:
    """A result for `map_batches`, whose frames hold no Python objects: a pair for each value, pickled."""
    import polars as pl

    pickled = [pickle.dumps(value, pickle.HIGHEST_PROTOCOL) for value in values]
    return pl.DataFrame({"key": [0] * len(values), "value": pickled}) if values else None


def parse(frame: pl.DataFrame, layout: ColumnChoices) -> ParsedBatch | None:
    """Encodes the rows that have a label."""
    from kubereduce.programs.tree import cells

    names = layout.attributes_among(frame.columns)
    label, classes = cells.words(cells.column(frame, layout.label, layout.missing))
    if not classes:
        return None
    if not (labelled := label.levels >= 0).all():
        kept = labelled[label.codes]
        kr.count("rows without a label", int((~kept).sum()))
        frame, label = frame.filter(kept), Column(label.codes[kept], label.levels)

    columns, words = {}, {}
    for name in names:
        column, declared = cells.column(frame, name, layout.missing), layout.types.get(name)
        if declared == "numeric":
            columns[name] = Column.of_values(cells.numbers(column))
        elif declared is None and (numbers := cells.numbers_if_all(column)) is not None:
            columns[name] = Column.of_values(numbers)
        else:
            columns[name], words[name] = cells.words(column)
    columns[layout.label], words[layout.label] = label, classes
    for name, found in words.items():
        declared = layout.types.get(name)
        if isinstance(declared, tuple):
            positions = Positions(declared)
            if undeclared := [word for word in found if positions.of(word) is None]:
                raise kr.InputError(f"column {name!r} holds {min(undeclared)[:60]!r}, which the schema does not list")

    table = list(columns.values()), np.ones(len(frame))
    if len(words) == len(columns):  # Numbers have no dictionary yet, so their rows cannot be seen to repeat.
        table = merge_duplicates(*table)
    float32 = {name for name in names if name not in words and cells.is_float32(frame[name])}
    return ParsedBatch(dict(zip(columns, table[0], strict=True)), words, table[1], float32)


def _profile(batch: ParsedBatch) -> Profile:
    *attributes, label = batch.columns
    classes = batch.words[label]
    column = batch.columns[label]
    weights = sums(column.levels[column.codes].astype(np.int64), batch.weight, len(classes))
    profile = Profile(
        names=list(batch.columns),
        words={name: set(words) for name, words in batch.words.items()},
        with_numbers={n for n, c in batch.columns.items() if n not in batch.words and np.isfinite(c.levels).any()},
        classes=Counter(dict(zip(classes, map(int, weights), strict=True))),
        has_missing=any(MISSING in batch.columns[name].levels for name in attributes),
        float32=batch.float32,
    )
    return _within_limits(profile)


def _merge_profiles(first: Profile | None, second: Profile | None) -> Profile | None:
    if first is None or second is None:
        return first or second
    if odd := set(first.names).symmetric_difference(second.names):
        raise kr.InputError(f"the input files have different columns: {min(odd)!r} is in some of them only")
    words = {name: first.words.get(name, set()) | second.words.get(name, set()) for name in first.words | second.words}
    with_numbers = first.with_numbers | second.with_numbers
    has_missing = first.has_missing or second.has_missing
    classes, float32 = first.classes + second.classes, first.float32 | second.float32
    return _within_limits(Profile(first.names, words, with_numbers, classes, has_missing, float32))


def _within_limits(profile: Profile) -> Profile:
    if len(profile.classes) > MAX_CLASSES:
        raise kr.InputError(
            f"the label {profile.names[-1]!r} has over {MAX_CLASSES:,} classes; is it the right column?"
        )
    for name, words in profile.words.items():
        if len(words) > MAX_VALUES:
            raise kr.InputError(
                f"column {name!r} is not all numbers, and has over {MAX_VALUES:,} values, from {min(words)[:60]!r} to "
                f"{max(words)[:60]!r}; ignore it, or say which of its cells are missing values"
            )
    return profile


def recode(column: Column, words: Sequence[str], positions: Positions) -> Column:
    """Makes levels that point into `words` the positions of those words. A word that has none becomes missing."""
    known = column.levels >= 0
    levels = column.levels.copy()
    found = [MISSING if position is None else position for position in map(positions.of, words)]
    levels[known] = np.array(found)[column.levels[known].astype(np.int64)]
    return Column(column.codes, levels)


def _encode(parsed: Iterable[tuple[int, bytes]], schema: Schema, block_bytes: int) -> Iterator[tuple[None, CodedRows]]:
    positions = {attribute.name: Positions(attribute.values) for attribute in schema.attributes}
    positions[schema.label] = Positions(schema.classes)
    float32 = [attribute.name for attribute in schema.attributes if attribute.float32]
    held, size = [], 0
    for _, pickled in parsed:
        batch: ParsedBatch = pickle.loads(pickled)
        for name in float32:
            batch.columns[name].levels = as_float32(batch.columns[name].levels)
        columns = [
            recode(batch.columns[name], batch.words[name], known) if name in batch.words else batch.columns[name]
            for name, known in positions.items()
        ]
        held.append((columns, batch.weight))
        size += len(pickled)
        if size >= block_bytes:
            yield None, _block(held)
            held, size = [], 0
    if held:
        yield None, _block(held)


def _block(tables: list[Table]) -> CodedRows:
    columns, weight = join_tables(tables)
    return CodedRows(*merge_duplicates(columns, weight), first_seen=[column.first_rows() for column in columns])
