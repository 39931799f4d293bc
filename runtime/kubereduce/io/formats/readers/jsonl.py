"""Reading JSON Lines: whole records, or only the fields that are wanted."""

from collections.abc import Iterator
from functools import partial

from kubereduce.io.formats.blocks import Block, line_blocks
from kubereduce.io.formats.parsed import Reading, Run
from kubereduce.io.formats.readers.json_values import line_places, parse_each, parse_whole
from kubereduce.io.formats.readers.text import SMALLEST_FRAME
from kubereduce.io.formats.rows import records_frame
from kubereduce.io.formats.source import Piece, Source


def read(source: Source, piece: Piece, reading: Reading) -> Iterator[Run]:
    for block in line_blocks(source, piece, reading.options, reading.batch_bytes):
        yield parse_sound(block, reading, rejects=True) or parse_each(block, reading)


def parse_sound(block: Block, reading: Reading, rejects: bool = False) -> Run | None:
    """None if a line is bad, unless it `rejects` such lines and finds them quickly."""
    if reading.fields is not None and len(block.data) >= SMALLEST_FRAME:
        from kubereduce.io.formats.readers import jsonl_fields

        if (found := jsonl_fields.parse(block, reading)) and (rejects or not found.bad):
            for line in found.bad:
                parse_each(line, reading)
            places = partial(line_places, block, {line.offset for line in found.bad})
            return Run(block.name, len(block.data), "jsonl", found.records, places, records_frame)
    return parse_whole(block, reading)
