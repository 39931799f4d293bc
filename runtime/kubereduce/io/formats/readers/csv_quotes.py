"""A CSV file's dialect, and telling which line ends end a record without parsing it.

A quote opens a cell only at the cell's start; elsewhere, as in `5" nail`, it is an ordinary character. Look at each
maximal run of quotes. An even run changes nothing. An odd run at a cell's start toggles between quoted and unquoted.
Any other odd run either closes a cell or is ordinary, so after it we are unquoted whatever came before. The state at
a line's end therefore follows from the last few quotes alone, and is exact for any input, well-formed or not.
"""

import csv
import re
from collections.abc import Iterator
from io import StringIO
from typing import Any

from msgspec import Struct

from kubereduce.base.errors import InputError
from kubereduce.io.formats.blocks import LINE_END, Block, too_large, without_lone_cr

_TAIL_BYTES = 4096  # nearly always enough to settle the state
_MERGED_HINT = "If quotes are ordinary characters, set quoting=false. If this is one cell, set quoting=true"
QUOTES_HINT = 'if quotes are ordinary characters, set quoting=false; if they are escaped as \\", set backslashes=true'

csv.field_size_limit(2**31 - 1)  # max_record_size is the limit; the module's own is 128 KiB


class Dialect(Struct, frozen=True):
    delimiter: str
    quoting: bool = True
    trim: bool = False
    backslashes: bool = False  # In a quoted cell, they escape quotes and themselves.
    wary: bool = False  # Files with tabs or pipes often have no quoting, and nobody has said that this one has.

    @property
    def ordinary_bytes(self) -> bytes:
        """All but the delimiter, LF and the quote. Deleting these from a block leaves its skeleton."""
        return bytes(range(256)).translate(None, self.delimiter.encode() + (b'\n"' if self.quoting else b"\n"))

    def is_blank(self, lines: bytes) -> bool:
        return not lines.lstrip(b" \t\r\n" + self.delimiter.encode())

    def standard(self, records: bytes) -> bytes:
        """With doubled quotes in place of backslashes. The csv module would also drop those of unquoted cells."""
        if not self.backslashes or b"\\" not in records:
            return records
        cell = rf'(?<![^\r\n{re.escape(self.delimiter)}]){" *+" * self.trim}"(?:[^"\\]++|\\[\s\S]|"")*+"'.encode()
        return re.sub(cell, lambda m: b"\\".join([p.replace(b'\\"', b'""') for p in m[0].split(b"\\\\")]), records)

    def parse(self, text: str | list[str], strict: bool = True) -> Any:
        """A reader of the csv module, for text or lines in the standard form."""
        lines, quote = StringIO(text, newline="") if isinstance(text, str) else text, '"' if self.quoting else None
        return csv.reader(lines, delimiter=self.delimiter, quotechar=quote, skipinitialspace=self.trim, strict=strict)

    def cells(self, record: bytes, encoding: str, errors: str, strict: bool = True) -> list[str]:
        return next(self.parse(self.standard(record).decode(encoding, errors), strict), None) or [""]

    def may_merge_rows(self, records: bytes, width: int) -> bool:
        """Whether a quoted cell may hold both a line break and what parts the cells of a row."""
        if not (self.wary and b'"' in records):
            return False
        skeleton = without_lone_cr(records).translate(None, self.ordinary_bytes)
        mark = re.escape(self.delimiter) if width > 1 else r"\s"
        cell = rf'"(?<![^\r\n {mark}]")(?=(?:[^"\r\n]++|"")*+[\r\n])(?=(?:[^"{mark}]++|"")*+[{mark}])'
        return b'"' in skeleton.replace(b'""', b"") and bool(re.search(cell.encode(), self.standard(records)))

    def require_unmerged(self, record: Block, width: int) -> None:
        """Not a bad record, since skipping it would drop several rows as one."""
        is_wary = self.wary and LINE_END.search(record.data.rstrip(b"\r\n"))
        cells = self.cells(record.data, "latin-1", "strict", strict=False) if is_wary else ()
        if any(re.search("[\r\n]", cell) and (self.delimiter in cell or width == 1) for cell in cells):
            raise InputError(f"{record.where()}: quotes join lines that could be rows. {_MERGED_HINT}")

    def ends_quoted(self, lines: bytes, starts_quoted: bool) -> bool:
        """Whether the end of these whole lines lies inside a quoted cell."""
        if not self.quoting or b'"' not in lines:
            return starts_quoted
        if self.backslashes:
            lines = lines.replace(b"\\\\", b"__").replace(b'\\"', b"__")
        settling = rf'"(?<!"")(?:"")*+(?!"){" *+" * self.trim}[^\r\n{re.escape(self.delimiter)}]'.encode()  # backwards
        for start in lines.rfind(b"\n", 0, -_TAIL_BYTES) + 1, 0:
            odd_runs = lines[start:].replace(b'""', b"").count(b'"')
            if odd_runs and (last := re.search(settling, backwards := lines[start:][::-1])):
                return backwards.count(b'"', 0, last.start()) % 2 == 1
        return starts_quoted != odd_runs % 2

    def end_of_open_record(self, lines: bytes) -> int | None:
        """Where a record ends that is inside a quoted cell at the start of these lines; None if it goes on."""
        end = 0
        while (quote := lines.find(b'"', end)) >= 0:
            line_end = LINE_END.search(lines, quote)
            start, end = end, line_end.end() if line_end else len(lines)
            if not self.ends_quoted(lines[start:end], starts_quoted=True):
                return end
        return None

    def whole_records(self, blocks: Iterator[Block], limit: int) -> Iterator[Block]:
        """Moves the blocks' edges forward to the ends of records. The first block must start with a record."""
        for block in blocks:
            while self.ends_quoted(block.data, starts_quoted=False):
                whole, block = self._complete(block, blocks, limit)
                yield whole
            if block.data:
                yield block

    def records(self, block: Block) -> Iterator[Block]:
        """Each record as a block of its own: the slow way, for finding a fault or a position."""
        lines: list[Block] = []
        for line in block.lines():
            quoted = self.ends_quoted(line.data, starts_quoted=bool(lines))
            lines.append(line)
            if not quoted:
                yield joined(lines)
                lines = []
        if lines:
            yield joined(lines)

    def _complete(self, first: Block, following: Iterator[Block], limit: int) -> tuple[Block, Block]:
        """The block with the rest of its last record, and what is left of the block in which that ended."""
        taken, added = [first], 0
        for block in following:
            if (end := self.end_of_open_record(block.data)) is not None:
                return joined([*taken, block.cut(0, end)]), block.cut(end)
            taken.append(block)
            added += len(block.data)
            if added > limit + 2:  # the limit leaves out a line's ending
                break
        *_, unclosed = self.records(first)
        if added + len(unclosed.data) > limit:
            raise too_large(unclosed.where(), limit, ", or a quote in it is never closed")
        # Skipping this as one bad record would drop the rest of the file.
        raise InputError(f"{unclosed.where()}: a quote is never closed, or the file is truncated ({QUOTES_HINT})")


def joined(blocks: list[Block]) -> Block:
    first = blocks[0]
    return first if len(blocks) == 1 else Block(first.name, first.offset, first.line, b"".join(b.data for b in blocks))
