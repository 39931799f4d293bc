"""Rules for text. Polars may follow another version of Unicode, so case and classes are trusted only for ASCII."""

import operator
from typing import Any

import numpy as np
import polars as pl

from kubereduce.engine.vectorize.converting import as_lists
from kubereduce.engine.vectorize.rules.numbers import COMPARISONS
from kubereduce.engine.vectorize.rules.table import ANY_TEXT, INTS, TEXT, Guarded, rule
from kubereduce.engine.vectorize.values import (
    MOST_BYTES,
    Array,
    Compound,
    Const,
    Lists,
    Value,
    fits_column,
    kind_of,
    require_room,
    text_bytes,
)
from kubereduce.pairs.lists import lists as list_column

_SPACES = "\t\n\v\f\r\x1c\x1d\x1e\x1f \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000"
_SPACES += "".join(map(chr, range(0x2000, 0x200B)))
_OTHER_SPACES = "[" + "".join(f"\\x{{{ord(each):x}}}" for each in _SPACES if each != " ") + "]"
_CLASSES = {
    **dict.fromkeys([str.isdigit, str.isdecimal, str.isnumeric], r"\A[0-9]+\z"),
    str.isalpha: r"\A[A-Za-z]+\z",
    str.isalnum: r"\A[A-Za-z0-9]+\z",
    str.islower: r"\A[^A-Z]*[a-z][^A-Z]*\z",
    str.isupper: r"\A[^a-z]*[A-Z][^a-z]*\z",
}
_CASES = {str.lower: "to_lowercase", str.casefold: "to_lowercase", str.upper: "to_uppercase"}
_ENDS = {str.strip: "strip_chars", str.lstrip: "strip_chars_start", str.rstrip: "strip_chars_end"}
_AFFIXES = {str.startswith: "starts_with", str.endswith: "ends_with"}
_FEW = 1000
_FAR = 1 << 31
_TEXT_OR_NONE = (str, type(None))


def is_not_ascii(text: pl.Series) -> Array:
    return (text.str.len_bytes() != text.str.len_chars()).to_numpy()


def sliced(lengths: Array, part: slice | Compound) -> tuple[Array, Array] | None:
    """Where a slice starts in sequences of these lengths, and how long it is."""

    def clamped(index: Any) -> Array:
        return np.asarray(np.clip(np.where(index < 0, lengths + index, index), 0, lengths))

    if isinstance(part, Compound):
        if part.kind is not slice:
            return None
        part = slice(*(each.value if isinstance(each, Const) else each for each in part.items()))
    if not _is_plain(part):
        return None
    starts = clamped(0 if part.start is None else part.start)
    return starts, np.maximum((lengths if part.stop is None else clamped(part.stop)) - starts, 0)


def _is_plain(part: slice) -> bool:
    return part.step is None and all(
        each is None
        or (type(each) is int and abs(each) < _FAR)
        or (isinstance(each, np.ndarray) and kind_of(each) is int)
        for each in (part.start, part.stop)
    )


def _texts(items: Any) -> list[str] | None:
    """If they are a few constants."""
    if isinstance(items, Compound):
        items = items.names if items.kind is dict else [getattr(each, "value", None) for each in items.items()]
    is_fit = len(items) <= _FEW and all(type(each) is str and fits_column(each) for each in items)
    return list(items) if is_fit else None


@rule(len, TEXT)
def _length(text: pl.Series) -> Array:
    return text.str.len_chars().to_numpy().astype(np.int64)


@rule(bool, TEXT)
def _truth(text: pl.Series) -> Value:
    return (text != "").to_numpy()


@rule(COMPARISONS, ANY_TEXT, ANY_TEXT)
def _compare(operation: Any, left: Any, right: Any) -> Value:
    """UTF-8 sorts as code points do."""
    return np.asarray(operation(left, right).to_numpy())


@rule(operator.add, ANY_TEXT, ANY_TEXT)
def _concatenate(left: Any, right: Any) -> Value:
    return _joined("", [left, right])


@rule(str.join, str, Compound)
def _join_fields(separator: str, record: Compound) -> Value | None:
    fields = [each.value if isinstance(each, Const) else each for each in record.items()]
    constants = [each for each in fields if not isinstance(each, pl.Series)]
    is_fit = record.kind is not dict and len(constants) < len(fields) and _texts(constants) is not None
    return _joined(separator, fields) if is_fit else None


def _joined(separator: str, parts: list[Any]) -> pl.Series:
    columns = [each for each in parts if isinstance(each, pl.Series)]
    fixed = sum(len(separator) + (len(each) if isinstance(each, str) else 0) for each in parts)
    require_room(sum(map(text_bytes, columns)) + fixed * len(columns[0]), MOST_BYTES)
    return pl.select(pl.concat_str(map(pl.lit, parts), separator=separator)).to_series()


@rule(str.join, str, Lists)
def _join(separator: str, lists: Lists) -> Value | None:
    if lists.kind is set or not isinstance((lists := lists.packed()).items, pl.Series):
        return None
    require_room(text_bytes(lists.items) + len(separator) * lists.size, MOST_BYTES)
    return list_column(lists.items, pl.Series(lists.lengths)).list.join(separator)


@rule(operator.contains, TEXT, str)
def _contains(text: pl.Series, part: str) -> Value:
    return text.str.contains(part, literal=True).to_numpy()


@rule(operator.contains, (Compound, tuple, list, set, frozenset, dict), TEXT)
def _is_among(choices: Any, text: pl.Series) -> Value | None:
    if (texts := _texts(choices)) is None:
        return None
    return text.is_in(pl.Series(texts, dtype=pl.String).implode()).to_numpy()


@rule(list(_AFFIXES), TEXT, (str, tuple, Compound))
def _has_affix(method: Any, text: pl.Series, affix: Any) -> Value | None:
    affixes = [affix] if isinstance(affix, str) else _texts(affix)
    if not affixes or getattr(affix, "kind", tuple) is not tuple:
        return None
    return np.asarray(np.logical_or.reduce([getattr(text.str, _AFFIXES[method])(each).to_numpy() for each in affixes]))


@rule([str.removeprefix, str.removesuffix], TEXT, str)
def _without_affix(method: Any, text: pl.Series, affix: str) -> Value:
    return text.str.strip_prefix(affix) if method is str.removeprefix else text.str.strip_suffix(affix)


@rule(list(_CASES), TEXT)
def _change_case(method: Any, text: pl.Series) -> Guarded:
    return Guarded(getattr(text.str, _CASES[method])(), is_not_ascii(text))


@rule(list(_CLASSES), TEXT)
def _classify(method: Any, text: pl.Series) -> Guarded:
    return Guarded(text.str.contains(_CLASSES[method]).to_numpy(), is_not_ascii(text))


@rule(str.isascii, TEXT)
def _is_ascii(text: pl.Series) -> Value:
    return ~is_not_ascii(text)


@rule(list(_ENDS), TEXT, _TEXT_OR_NONE)
def _strip(method: Any, text: pl.Series, characters: str | None = None) -> pl.Series:
    return getattr(text.str, _ENDS[method])(characters or _SPACES) if characters != "" else text


@rule(str.replace, TEXT, str, str)
def _replace(text: pl.Series, old: str, new: str) -> Value | None:
    if not old or "$" in new:
        return None
    if len(new) > len(old):
        require_room(len(new) * int(text.str.count_matches(old, literal=True).sum()), MOST_BYTES)
    return text.str.replace_all(old, new, literal=True)


@rule(str.count, TEXT, str)
def _count(text: pl.Series, part: str) -> Value | None:
    return text.str.count_matches(part, literal=True).to_numpy().astype(np.int64) if part else None


@rule([str.find, str.index], TEXT, str)
def _find(method: Any, text: pl.Series, part: str) -> Guarded:
    """Polars counts bytes."""
    places = text.str.find(part, literal=True).cast(pl.Int64).fill_null(-1).to_numpy()
    return Guarded(places, is_not_ascii(text) | ((places < 0) & (method is str.index)))


@rule(str.split, TEXT, _TEXT_OR_NONE)
def _split(text: pl.Series, separator: str | None = None) -> Value | None:
    if separator is not None:
        return as_lists(text.str.split(separator)) if separator else None
    data = np.frombuffer(text.str.join("").cast(pl.Binary).item(), np.int8)
    if len(data) and data.min() < ord(" "):  # A control character, or one past ASCII.
        text = text.str.replace_all(_OTHER_SPACES, " ")
    pieces = as_lists(text.str.split(" "))
    assert isinstance(pieces.items, pl.Series)
    if not (is_empty := pieces.items == "").any():
        return pieces
    empties = np.add.reduceat(is_empty.to_numpy(), pieces.starts, dtype=np.int64)
    return Lists.of(list, pieces.lengths - empties, pieces.items.filter(~is_empty))


@rule(str.split, TEXT, str, int)
def _split_at_most(text: pl.Series, separator: str, most: int) -> Value | None:
    if not separator or not 0 <= most <= 16:
        return None
    columns = text.str.splitn(separator, most + 1).struct.unnest().get_columns()
    if not columns[-1].has_nulls():
        return Compound(list, tuple(columns))
    order = np.arange(len(columns) * len(text)).reshape(len(columns), -1).T.ravel()
    lengths = np.add.reduce([each.is_not_null().to_numpy() for each in columns], dtype=np.int64)
    return Lists.of(list, lengths, pl.concat(columns, rechunk=True)[order].drop_nulls())


@rule(str.partition, TEXT, str)
def _partition(text: pl.Series, separator: str) -> Value | None:
    if not separator:
        return None
    head, tail = text.str.splitn(separator, 2).struct.unnest().get_columns()
    if not tail.has_nulls():
        return Compound(tuple, (head, Const(separator), tail))
    middle = pl.Series(["", separator])[tail.is_not_null().to_numpy().astype(np.uint32)]
    return Compound(tuple, (head, middle, tail.fill_null("")))


@rule(operator.getitem, TEXT, int)
def _character(text: pl.Series, index: int) -> Guarded | None:
    return Guarded(text.str.slice(index, 1), _length(text) <= max(index, ~index)) if abs(index) < _FAR else None


@rule(operator.getitem, TEXT, (slice, Compound))
def _slice(text: pl.Series, part: slice | Compound) -> Value | None:
    if isinstance(part, slice) and _is_plain(part) and (start := part.start or 0) >= 0 and (part.stop or 0) >= 0:
        return text.str.slice(start, None if part.stop is None else max(part.stop - start, 0))
    found = sliced(_length(text), part)
    return pl.select(pl.lit(text).str.slice(pl.Series(found[0]), pl.Series(found[1]))).to_series() if found else None


@rule([int, float], TEXT)
def _parse(kind: Any, text: pl.Series) -> Guarded:
    """Polars reads fewer spellings than Python, and those alike. But Python refuses thousands of digits."""
    numbers = text.cast(pl.Int64 if kind is int else pl.Float64, strict=False)
    is_unsure = numbers.is_null() | (text.str.len_bytes() > 100 if kind is int else numbers.is_nan().fill_null(True))
    return Guarded(numbers.fill_null(0).to_numpy(), is_unsure.to_numpy())


@rule([str, format], (*TEXT, *INTS), str)
def _to_text(function: Any, value: Any, spec: str | None = None) -> pl.Series | None:
    return pl.Series(value).cast(pl.String) if spec is None or (function is format and not spec) else None
