"""Reading JSON documents as a stream. A top-level array gives its elements, and any other value is one record.

Past a fault there is no telling where the next record starts, so none is skipped as merely bad.
"""

import codecs
import re
from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import chain
from json import JSONDecodeError

from kubereduce.base.errors import InputError
from kubereduce.base.sizes import KIB
from kubereduce.io.formats.blocks import (
    Block,
    block_encoding,
    encoded_chunks,
    line_blocks,
    require_text,
    too_large,
    undecodable,
)
from kubereduce.io.formats.options import ReadOptions
from kubereduce.io.formats.parsed import Reading, Run
from kubereduce.io.formats.readers import json_values, jsonl
from kubereduce.io.formats.rows import records_frame
from kubereduce.io.formats.source import Piece, Source

_SAMPLE_BYTES = 256 * KIB
_LONGEST_TOKEN = 16  # This near the end of the text so far, a value or a fault may be the work of the cut.
_FIRST_LINE = re.compile(r"\s*(\{.*\})[ \t\r]*(?:\n|\Z)")
_REST_OF_LINE = re.compile(r"[^\r\n]*")
_STRAY = re.compile("[\udc80-\udcff]")
_SPACE = re.compile(r"[ \t\r\n]*")

# Where the parser stands. Each state maps the punctuation that it allows to the next, and "" stands for a value.
_GRAMMAR = {
    "top": {"[": "first element", "": "top"},
    "first element": {"]": "top", "": "after an element"},
    "element": {"": "after an element"},
    "after an element": {",": "element", "]": "top"},
}


def read(source: Source, piece: Piece, reading: Reading) -> Iterator[Run]:
    options, size = reading.options, reading.batch_bytes
    top = Block(piece.file.name, 0, 1, b"")
    if _starts_with_a_line(source, options):
        return _lines(line_blocks(source, piece, options, size), reading)
    return _documents(top, encoded_chunks(source, options, size), options)


def _starts_with_a_line(source: Source, options: ReadOptions) -> bool:
    """Many tools write JSON Lines under the name .json. As lines, they parse faster and a bad one can be skipped."""
    start = next(encoded_chunks(source, options, _SAMPLE_BYTES), b"")
    require_text(source.file.name, start, options)
    line = _FIRST_LINE.match(start.decode(block_encoding(options), "replace").removeprefix("\ufeff"))
    return bool(line and _is_one_value(line[1].encode()))


def _is_one_value(line: bytes) -> bool:
    try:
        json_values.parse_line(line)
    except (ValueError, RecursionError):
        return False
    return True


def _lines(blocks: Iterator[Block], reading: Reading) -> Iterator[Run]:
    """Reads a value a line, up to the first one that is laid out otherwise."""
    ahead: deque[Block] = deque()
    while block := ahead.popleft() if ahead else next(blocks, None):
        if run := jsonl.parse_sound(block, reading):
            yield run
            continue
        missing = _SAMPLE_BYTES - sum(len(later.data) for later in ahead)
        while missing > 0 and (following := next(blocks, None)):
            ahead.append(following)
            missing -= len(following.data)
        data = b"".join(each.data for each in (block, *ahead))
        odd = (line.offset - block.offset for line in block.lines() if not _is_one_value(line.data))
        cut = next((at for at in odd if _starts_documents(data[at : at + _SAMPLE_BYTES])), None)
        yield json_values.parse_each(block.cut(0, cut), reading)
        if cut is not None:
            rest = block.cut(cut)
            yield from _documents(rest, (each.data for each in chain([rest], ahead, blocks)), reading.options)
            return


def _starts_documents(sample: bytes) -> bool:
    """Whether the first line starts a value that runs on, or holds several. If not, it is merely a bad line."""
    text = sample.decode("latin-1")  # JSON's own characters are all ASCII.
    line = text[: _REST_OF_LINE.match(text).end()].rstrip()  # type: ignore[union-attr]
    if line.strip() in ("{", "["):
        return True
    at = count = 0
    try:
        while (start := _SPACE.match(text, at).end()) < len(line):  # type: ignore[union-attr]
            if text[start] not in "{[":
                return False
            at, count = json_values.WITH_NAN.raw_decode(text, start)[1], count + 1
    except JSONDecodeError as error:
        is_cut_short = error.pos > len(text) - _LONGEST_TOKEN or error.msg.startswith("Unterminated")
        return is_cut_short and len(line) < len(sample) == _SAMPLE_BYTES
    except (ValueError, RecursionError):
        return False
    return count > 1 or at > len(line)


def _documents(start: Block, chunks: Iterator[bytes], options: ReadOptions) -> Iterator[Run]:
    parser = _Parser(Block(start.name, start.offset, start.line, b""), options)
    # Stray bytes are replaced only in the values, so that positions stay those of the file.
    errors = "surrogateescape" if options.errors == "replace" else "strict"
    decoder = codecs.getincrementaldecoder(block_encoding(options))(errors)
    offset = start.offset
    try:
        for chunk in chunks:
            offset += len(chunk)
            yield from parser.feed(decoder.decode(chunk))
        yield from parser.feed(decoder.decode(b"", final=True))
    except UnicodeDecodeError as error:
        rest = Block(start.name, offset - len(error.object), None, error.object)
        raise InputError(f"{rest.name}: {undecodable(rest, error, options)}") from None
    yield parser.finish()


class _Parser:
    def __init__(self, start: Block, options: ReadOptions) -> None:
        self._options = options
        self._start = start  # of the text that is still to be parsed
        self._text = ""
        self._state = "top"
        self._retry_length = 0

    def feed(self, text: str) -> Iterator[Run]:
        self._text += text
        if len(self._text) >= self._retry_length:
            yield self._parse(is_last=False)
            if len(self._text) > self._options.max_record_size + _LONGEST_TOKEN:
                raise too_large(self._start.where(), self._options.max_record_size)
            # Parsing a long record again at every chunk would take quadratic time.
            self._retry_length = min(2 * len(self._text), self._options.max_record_size)

    def finish(self) -> Run:
        run = self._parse(is_last=True)
        if self._state != "top":
            raise InputError(f"{self._start.where()}: the file ends inside an array, so it is truncated")
        return run

    def _parse(self, is_last: bool) -> Run:
        """Takes the records that the text holds in full."""
        text, limit = self._text, self._options.max_record_size
        sure = len(text) if is_last else len(text) - _LONGEST_TOKEN
        encoding, has_strays = block_encoding(self._options), self._options.errors == "replace"
        values, starts = [], []
        at = int(self._start.offset == 0 and text.startswith("\ufeff"))
        try:
            while (at := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
                moves = _GRAMMAR[self._state]
                if text[at] in moves:
                    self._state, at = moves[text[at]], at + 1
                    continue
                if "" not in moves:
                    raise JSONDecodeError("Expecting ',' or ']'", text, at)
                value, end = json_values.WITH_NAN.raw_decode(text, at)
                if end > sure:
                    break
                if self._state == "top" and text[end : end + 1] not in " \t\r\n{[":  # or 007 would be three records
                    raise JSONDecodeError("Extra data", text, end)
                if end - at > limit:
                    raise too_large(self._where(at), limit)
                if end - at > json_values.MAX_NESTING:
                    json_values.check_nesting(self._stored(text[at:end]))
                if has_strays and _STRAY.search(text, at, end):
                    value = json_values.WITH_NAN.decode(self._stored(text[at:end]).decode(encoding, "replace"))
                values.append(value)
                starts.append(at)
                self._state, at = moves[""], end
        except JSONDecodeError as error:
            if is_last or (error.pos < sure and not error.msg.startswith("Unterminated")):
                sample = text[error.pos : error.pos + 40] or "the end of the file"
                cause = error.msg.removesuffix(" at")
                raise InputError(f"{self._where(error.pos)}: not JSON ({cause}) at {sample!r}") from None
        except (ValueError, RecursionError) as error:
            cause = json_values.TOO_DEEP if isinstance(error, RecursionError) else str(error).partition(";")[0]
            raise InputError(f"{self._where(at)}: {cause}") from None
        places = partial(_places, self._start, text, starts, self._options)
        [self._start], self._text = _places(self._start, text, [at], self._options), text[at:]
        return Run(self._start.name, at, "jsonl", values, places, records_frame)

    def _stored(self, text: str) -> bytes:
        return text.encode(block_encoding(self._options), "surrogateescape")

    def _where(self, position: int) -> str:
        return next(_places(self._start, self._text, [position], self._options)).where()


def _places(start: Block, text: str, positions: list[int], options: ReadOptions) -> Iterator[Block]:
    """Where these rising positions of a text lie in its file."""
    previous = 0
    for position in positions:
        passed = text[previous:position].encode(block_encoding(options), "surrogateescape")
        start, previous = Block(start.name, start.offset, start.line, passed).cut(len(passed)), position
        yield start
