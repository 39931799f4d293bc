"""What settles the column types of an input, which decides how much of it must be read to know them."""

from collections.abc import Sequence
from typing import Literal

from kubereduce.formats.listing import InputFile
from kubereduce.formats.options import ReadOptions

Typing = Literal["one", "by file", "by value"]

_ONE_COLUMN = ({"text"}, {"files"})
_TYPED = {"text", "files", "csv", "parquet", "orc", "arrow", "avro"}  # Any other format is typed by its values.
_OPEN_TYPES = {"decimal", "datetime"}  # The cells decide the scale, and whether there is a zone.


def typing_of(files: Sequence[InputFile], options: ReadOptions) -> Typing:
    formats = {file.format for file in files}
    if not formats <= _TYPED or ("csv" in formats and any(kind in _OPEN_TYPES for _, kind in options.types)):
        return "by value"
    return "one" if len(files) <= 1 or formats in _ONE_COLUMN else "by file"
