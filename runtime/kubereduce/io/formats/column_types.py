"""What settles the column types of an input, which decides how much of it must be read to know them."""

from collections.abc import Sequence
from typing import Literal

from kubereduce.io.formats.kinds import ARCHIVES
from kubereduce.io.formats.listing import InputFile
from kubereduce.io.formats.options import ReadOptions

Typing = Literal["one", "by file", "by member", "by value"]

_ONE_COLUMN = ({"text"}, {"files"})
_TYPED = {"text", "files", "csv", "parquet", "orc", "arrow", "avro"}  # Any other format is typed by its values.
_OPEN_TYPES = {"decimal", "datetime"}  # The cells decide the scale, and whether there is a zone.


def is_typed(format: str, options: ReadOptions) -> bool:
    """Whether a file's first rows show the types of all its rows."""
    return format in _TYPED and not (format == "csv" and any(kind in _OPEN_TYPES for _, kind in options.types))


def typing_of(files: Sequence[InputFile], options: ReadOptions) -> Typing:
    formats = {file.format for file in files}
    if formats and formats <= set(ARCHIVES):
        return "by member"  # Only reading an archive shows which formats it holds.
    if not all(is_typed(format, options) for format in formats):
        return "by value"
    if len({file.schemas for file in files}) == 1 and files[0].schemas and not options.types:
        return "one"  # A Delta table has one schema.
    return "one" if len(files) <= 1 or formats in _ONE_COLUMN else "by file"
