"""The line of a record in the middle of a file. That takes reading all that lies before, so only a failure asks."""

import re
import time
from collections.abc import Callable
from contextlib import suppress

from kubereduce.base.errors import KubereduceError
from kubereduce.base.sizes import MIB
from kubereduce.base.wording import encodable
from kubereduce.io.formats.blocks import count_line_ends, without_split_crlf
from kubereduce.io.formats.source import Source
from kubereduce.io.formats.splits import Split
from kubereduce.io.storage import Storage

_PATIENCE_SECONDS = 30  # Past this, the failure is worth more than its line.


def with_line_numbers(message: str, storage: Storage, split: Split, advance: Callable[[], None] = lambda: None) -> str:
    """`message`, with a line beside each byte that it names in the split's files. `advance` is called as it reads."""
    deadline = time.monotonic() + _PATIENCE_SECONDS

    def go_on() -> None:
        advance()
        if time.monotonic() > deadline:
            raise TimeoutError

    for file in {piece.file.name: piece.file for piece in split.pieces if piece.start}.values():
        name, source = encodable(file.name), Source(storage, file)
        offsets = re.findall(rf"{re.escape(name)}, byte (\d{{1,18}})", message)
        line, start = 1, 0
        with suppress(KubereduceError, OSError):  # Nothing may take the place of the failure itself.
            for offset in sorted({int(each) for each in offsets if int(each) <= file.size}):
                line, start = line + _lines_between(source, start, offset, go_on), offset
                message = re.sub(rf"(?<={re.escape(name)}, )(?=byte {offset}\b)", f"line {line}, ", message)
    return message


def without_line_number(place: str) -> str:
    """Only a file's first split knows its lines, so this is what is the same at any split size."""
    return re.sub(r", line \d+(?=, byte \d+$)", "", place)


def _lines_between(source: Source, start: int, end: int, go_on: Callable[[], None]) -> int:
    lines, left = 0, end - start
    for chunk in without_split_crlf(source.chunks(4 * MIB, start, end)):
        lines += count_line_ends(chunk[:left])
        if (left := left - len(chunk)) <= 0:
            break
        go_on()
    return lines
