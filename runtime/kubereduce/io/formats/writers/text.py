"""Writing Hadoop's `key<TAB>value` lines. Each pair must make one line, whose first tab ends the key."""

from collections.abc import Iterable
from typing import Any, BinaryIO

from kubereduce.base.errors import OutputError
from kubereduce.io.formats.plain_values import plain, plain_values
from kubereduce.io.formats.writers.columns import text_lines
from kubereduce.io.formats.writers.json_text import not_unicode
from kubereduce.io.formats.writers.table import spelled
from kubereduce.pairs.batch import Batch


def write(batches: Iterable[Batch], target: BinaryIO) -> bytes:
    for batch in batches:
        try:
            target.write(text_lines(batch) or _lines(batch.keys, batch.values).encode(errors="surrogateescape"))
        except UnicodeEncodeError as error:
            raise not_unicode(error) from None
    return b""


def _lines(keys: list[Any], values: list[Any]) -> str:
    key_texts, value_texts = spelled(keys, raw_bytes=True), spelled(values, raw_bytes=True)
    all_keys, all_values = "".join(key_texts), "".join(value_texts)
    if any(end in texts for texts in (all_keys, all_values) for end in "\r\n"):
        raise _cannot_hold("a line break", next(x for x in key_texts + value_texts if "\n" in x or "\r" in x))
    if "\t" in all_keys:
        for text, value in zip(key_texts, values, strict=True):
            if "\t" in text and plain(value) is not None:
                raise _cannot_hold("a tab in a key", text)
    pieces = ["", "\t", "", "\n"] * len(keys)  # joined at once, so that no line is ever an object
    pieces[0::4], pieces[2::4] = key_texts, value_texts
    if not (all(key_texts) and all(value_texts)):  # None is spelled as nothing, and takes no tab
        pairs = zip(plain_values(keys), plain_values(values), strict=True)
        pieces[1::4] = ["" if key is None or value is None else "\t" for key, value in pairs]
    return "".join(pieces)


def _cannot_hold(what: str, text: str) -> OutputError:
    return OutputError(f"text output cannot hold {what}, as in {text[:120]!r}; the output formats jsonl and csv can")
