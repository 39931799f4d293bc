"""Cutting a stream of bytes into blocks of whole lines.

A line ends with LF, CRLF or CR, and belongs to the piece in which it starts. So the pieces of a file share out its
lines exactly, wherever they were cut.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Generator, Iterator

from msgspec import Struct

from kubereduce.base.errors import InputError
from kubereduce.base.sizes import KIB, MIB, format_size
from kubereduce.io.formats.compression import split_compression
from kubereduce.io.formats.options import ReadOptions
from kubereduce.io.formats.signatures import other_than_text
from kubereduce.io.formats.source import Piece, Source, as_utf8, is_line_addressable

LINE_END = re.compile(rb"\r\n?|\n")
_LONE_CR = re.compile(rb"\r(?!\n)")
_LARGE = 2 * MIB  # Such blocks are read for columns, by a process that has NumPy loaded.
# Python's utf-16 and utf-32 need a byte order mark, so a file without one must be told by its order.
_ENCODING_STARTS = {
    "utf-8": re.compile(BOM_UTF8),
    "utf-32": re.compile(rb"\xff\xfe\0\0|\0\0\xfe\xff"),
    "utf-16": re.compile(rb"\xff\xfe(?:.\0|\0.)|\xfe\xff\0", re.DOTALL),
    "utf-16-le": re.compile(rb"(?:[^\0]\0){3}"),
    "utf-16-be": re.compile(rb"(?:\0[^\0]){3}"),
    "utf-32-le": re.compile(rb"(?:[^\0]\0\0\0){3}"),
    "utf-32-be": re.compile(rb"(?:\0\0\0[^\0]){3}"),
}


class Block(Struct, gc=False):
    """Whole lines of one file, with their endings. Only the file's last line can lack one."""

    name: str
    offset: int
    line: int | None  # the first line's number, unless reading began mid-file
    data: bytes

    def where(self) -> str:
        line = "" if self.line is None else f"line {self.line}, "
        return f"{self.name}, {line}byte {self.offset}"

    def cut(self, start: int, end: int | None = None) -> "Block":
        line = None if self.line is None else self.line + count_line_ends(self.data[:start])
        return Block(self.name, self.offset + start, line, self.data[start:end])

    def lines(self) -> Iterator["Block"]:
        """Each line as a block of its own: the slow way, for finding a fault or a position."""
        offset, line = self.offset, self.line
        for data in self.data.splitlines(keepends=True):
            yield Block(self.name, offset, line, data)
            offset += len(data)
            line = line and line + 1


def count_line_ends(data: bytes) -> int:
    if len(data) < _LARGE:
        return data.count(b"\n") + (len(_LONE_CR.findall(data)) if b"\r" in data else 0)
    import numpy as np

    return int(np.count_nonzero(np.frombuffer(without_lone_cr(data), np.uint8) == ord("\n")))


def without_lone_cr(data: bytes) -> bytes:
    """The same lines, each ended by LF or CRLF."""
    return _LONE_CR.sub(b"\n", data) if b"\r" in data else data


def with_plain_line_ends(data: bytes) -> bytes:
    """The same lines, each ended by LF."""
    return without_lone_cr(data).replace(b"\r", b"")


def block_encoding(options: ReadOptions) -> str:
    """The encoding of the blocks' data."""
    return options.encoding if is_line_addressable(options.encoding) else "utf-8"


def encoded_chunks(
    source: Source, options: ReadOptions, size: int, start: int = 0, end: int | None = None
) -> Iterator[bytes]:
    """Like `Source.chunks`, in `block_encoding`."""
    chunks = source.chunks(size, start, end)
    return chunks if is_line_addressable(options.encoding) else as_utf8(chunks, options.encoding, source.file.name)


def line_blocks(source: Source, piece: Piece, options: ReadOptions, size: int) -> Generator[Block, None, None]:
    """The lines that start in the piece, in blocks of about `size` bytes."""
    name, limit = piece.file.name, options.max_record_size
    size = min(size, limit)  # so a line that is too long always spans chunks
    offset = max(piece.start - 1, 0)  # the byte before shows whether a line starts at the piece's start
    end = piece.end if piece.end < piece.file.size else None
    line = None if piece.start else 1
    skipping = piece.start > 0
    held: list[bytes] = []  # a line whose end is yet to come
    held_size = 0

    for chunk in without_split_crlf(encoded_chunks(source, options, size, offset, end)):
        if skipping:
            first_end = LINE_END.search(chunk)
            skipped = first_end.end() if first_end else len(chunk)
            chunk, offset, skipping = chunk[skipped:], offset + skipped, not first_end
            if end is not None and offset >= end:
                return
        if held_size + len(chunk) > limit:
            first_end = LINE_END.search(chunk)
            if held_size + (first_end.start() if first_end else len(chunk)) > limit:
                raise too_large(Block(name, offset, line, b"").where(), limit)
        whole = chunk.rfind(b"\n") + 1
        whole = chunk.rfind(b"\r", whole) + 1 or whole
        if whole:
            data = b"".join((*held, memoryview(chunk)[:whole])) if held or whole < len(chunk) else chunk
            held, held_size = [], 0
            if end is not None and offset + len(data) >= end:
                last_end = LINE_END.search(data, end - offset - 1)
                assert last_end
                yield _block(name, offset, line, data[: last_end.end()], options)
                return
            yield _block(name, offset, line, data, options)
            offset += len(data)
            line = line and line + count_line_ends(data)
        if whole < len(chunk):
            held.append(chunk[whole:])
            held_size += len(chunk) - whole
    if held:
        yield _block(name, offset, line, b"".join(held), options)


def require_text(name: str, start: bytes, options: ReadOptions) -> None:
    """Refuses a file whose first bytes show another kind of data, which could otherwise pass for text in part."""
    if other := other_than_text(start, was_decompressed=bool(split_compression(name)[1])):
        raise InputError(f"{name} is not text but {other}")
    shown = next((encoding for encoding, pattern in _ENCODING_STARTS.items() if pattern.match(start)), options.encoding)
    if shown != options.encoding and is_line_addressable(options.encoding):
        raise InputError(
            f"{name}, line 1, byte 0: not {options.encoding}; set encoding to the file's own, which looks like {shown}"
        )


def too_large(where: str, limit: int, hint: str = "") -> InputError:
    return InputError(
        f"{where}: a record is larger than {format_size(limit)}{hint}; if it is meant to be, raise max_record_size"
    )


def undecodable(record: Block, error: UnicodeDecodeError, options: ReadOptions) -> str:
    return (
        f"not valid {options.encoding} at byte {record.offset + error.start} "
        "(set encoding to the file's own, such as cp1252 or utf-16, or set errors=replace to keep the rest of it)"
    )


def undecodable_lines(lines: bytes, options: ReadOptions) -> Iterator[tuple[int, int]]:
    """The start and end of each. An error copies what was being decoded, so little is decoded at a time."""
    lines, start = without_lone_cr(lines), 0
    while start < len(lines):
        end = lines.find(b"\n", start + 16 * KIB) + 1 or len(lines)
        try:
            lines[start:end].decode(block_encoding(options), options.errors)
        except UnicodeDecodeError as error:
            at = start + error.start
            end = lines.find(b"\n", at) + 1 or len(lines)
            yield lines.rfind(b"\n", 0, at) + 1, end
        start = end


def without_split_crlf(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Holds back a chunk's last CR until the next byte shows whether it is half of a CRLF."""
    held = b""
    for chunk in chunks:
        chunk, held = held + chunk, b""
        if chunk.endswith(b"\r"):
            chunk, held = chunk[:-1], b"\r"
        yield chunk
    if held:
        yield held


def _block(name: str, offset: int, line: int | None, data: bytes, options: ReadOptions) -> Block:
    if offset == 0:
        require_text(name, data, options)
    if offset == 0 and data.startswith(BOM_UTF8):
        return Block(name, len(BOM_UTF8), line, data[len(BOM_UTF8) :])
    return Block(name, offset, line, data)
