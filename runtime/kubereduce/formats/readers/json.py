"""Reading JSON documents as a stream. A top-level array gives its elements, and any other value is one record.

Past a fault there is no telling where the next record starts, so none is skipped as merely bad.
"""

import codecs
import re
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from json import JSONDecodeError

from kubereduce.errors import InputError
from kubereduce.formats.blocks import Block, block_encoding, encoded_chunks, require_text, too_large, undecodable
from kubereduce.formats.options import ReadOptions
from kubereduce.formats.parsed import Reading, Run
from kubereduce.formats.readers import jsonl
from kubereduce.formats.rows import records_frame
from kubereduce.formats.source import Piece, Source
from kubereduce.sizes import KIB

_SAMPLE_BYTES = 256 * KIB
_LONGEST_TOKEN = 16  # This near the end of the text so far, a value or a fault may be the work of the cut.
_FIRST_LINE = re.compile(r"\s*(\{.*\})[ \t\r]*(?:\n|\Z)")
_SPACE = re.compile(r"[ \t\r\n]*")

# Where the parser stands. Each state maps the punctuation that it allows to the next, and "" stands for a value.
_GRAMMAR = {
    "top": {"[": "first element", "": "top"},
    "first element": {"]": "top", "": "after an element"},
    "element": {"": "after an element"},
    "after an element": {",": "element", "]": "top"},
}


def read(source: Source, piece: Piece, reading: Reading) -> Iterator[Run]:
    if _holds_lines(source, reading.options):
        yield from jsonl.read(source, piece, reading)
        return
    parser = _Parser(piece.file.name, reading.options)
    for text in _texts(source, reading.options, reading.batch_bytes):
        yield from parser.feed(text)
    yield parser.finish()


def _holds_lines(source: Source, options: ReadOptions) -> bool:
    """Many tools write JSON Lines under the name .json. As lines, they parse faster and a bad one can be skipped."""
    with closing(_texts(source, options, _SAMPLE_BYTES, errors="replace")) as texts:
        line = _FIRST_LINE.match(next(texts, "").removeprefix("\ufeff"))
    try:
        return bool(line and jsonl.parse_line(line[1].encode()) is not None)
    except (ValueError, RecursionError):
        return False


def _texts(source: Source, options: ReadOptions, size: int, errors: str = "strict") -> Generator[str, None, None]:
    decoder = codecs.getincrementaldecoder(block_encoding(options))(errors)
    offset = 0
    try:
        for chunk in encoded_chunks(source, options, size):
            if not offset:
                require_text(source.file.name, chunk, options)
            offset += len(chunk)
            yield decoder.decode(chunk)
        yield decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        rest = Block(source.file.name, offset - len(error.object), None, error.object)
        raise InputError(f"{rest.name}: {undecodable(rest, error, options)}") from None


class _Parser:
    def __init__(self, name: str, options: ReadOptions) -> None:
        self._options = options
        self._start = Block(name, 0, 1, b"")  # of the text that is still to be parsed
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
                value, end = jsonl.WITH_NAN.raw_decode(text, at)
                if end > sure:
                    break
                if self._state == "top" and text[end : end + 1] not in " \t\r\n{[":  # or 007 would be three records
                    raise JSONDecodeError("Extra data", text, end)
                if end - at > limit:
                    raise too_large(self._where(at), limit)
                if end - at > jsonl.MAX_NESTING:
                    jsonl.check_nesting(text[at:end].encode())
                values.append(value)
                starts.append(at)
                self._state, at = moves[""], end
        except JSONDecodeError as error:
            if is_last or (error.pos < sure and not error.msg.startswith("Unterminated")):
                sample = text[error.pos : error.pos + 40] or "the end of the file"
                cause = error.msg.removesuffix(" at")
                raise InputError(f"{self._where(error.pos)}: not JSON ({cause}) at {sample!r}") from None
        except (ValueError, RecursionError) as error:
            cause = jsonl.TOO_DEEP if isinstance(error, RecursionError) else str(error).partition(";")[0]
            raise InputError(f"{self._where(at)}: {cause}") from None
        places = partial(_places, self._start, text, starts, self._options)
        [self._start], self._text = _places(self._start, text, [at], self._options), text[at:]
        return Run(self._start.name, at, "jsonl", values, places, records_frame)

    def _where(self, position: int) -> str:
        return next(_places(self._start, self._text, [position], self._options)).where()


def _places(start: Block, text: str, positions: list[int], options: ReadOptions) -> Iterator[Block]:
    """Where these rising positions of a text lie in its file."""
    previous = 0
    for position in positions:
        passed = text[previous:position].encode(block_encoding(options))
        start, previous = Block(start.name, start.offset, start.line, passed).cut(len(passed)), position
        yield start
