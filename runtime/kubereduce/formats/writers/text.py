"""Writing Hadoop's `key<TAB>value` lines. Each pair must make one line, whose first tab ends the key."""

from collections.abc import Iterable
from typing import Any, BinaryIO

from kubereduce.errors import OutputError
from kubereduce.formats.writers.jsonl import not_unicode
from kubereduce.formats.writers.table import spelled
from kubereduce.pairs.batch import Batch


def write(batches: Iterable[Batch], target: BinaryIO) -> bytes:
    for batch in batches:
        if lines := _lines(batch.keys, batch.values):
            text = "\n".join(lines) + "\n"
            if "\r" in text or text.count("\n") > len(lines):
                raise _cannot_hold("a line break", next(line for line in lines if "\n" in line or "\r" in line))
            try:
                target.write(text.encode(errors="surrogateescape"))
            except UnicodeEncodeError as error:
                raise not_unicode(error) from None
    return b""


def _lines(keys: list[Any], values: list[Any]) -> list[str]:
    key_texts, value_texts = _texts(keys), _texts(values)
    if "\t" in "".join(key_texts):
        for text, value in zip(key_texts, values, strict=True):
            if "\t" in text and value is not None:
                raise _cannot_hold("a tab in a key", text)
    # Only None and the empty string are spelled as nothing.
    if all(key_texts) and all(value_texts):
        return list(map("\t".join, zip(key_texts, value_texts, strict=True)))
    return [
        value_text if key is None else key_text if value is None else f"{key_text}\t{value_text}"
        for key, value, key_text, value_text in zip(keys, values, key_texts, value_texts, strict=True)
    ]


def _texts(values: list[Any]) -> list[str]:
    """Bytes are written as they are."""
    if bytes in set(map(type, values)):
        values = [value.decode(errors="surrogateescape") if type(value) is bytes else value for value in values]
    return spelled(values)


def _cannot_hold(what: str, text: str) -> OutputError:
    return OutputError(f"text output cannot hold {what}, as in {text[:120]!r}; the output formats jsonl and csv can")
