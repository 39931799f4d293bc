"""Messages as frames of a byte stream.

The length has a checksum of its own, so a damaged stream is refused at once: nobody waits for a body that never comes.
"""

import struct
from typing import TypeVar
from zlib import crc32

import msgspec

T = TypeVar("T")

_FIELDS = struct.Struct(">QI")  # The body's length and checksum.
_HEADER = struct.Struct(f">{_FIELDS.size}sI")
HEADER_BYTES = _HEADER.size

_encode = msgspec.msgpack.Encoder().encode


class BadFrame(Exception):
    """Nothing more can be read from the stream."""


def framed(message: object) -> bytes:
    body = _encode(message)
    fields = _FIELDS.pack(len(body), crc32(body))
    return _HEADER.pack(fields, crc32(fields)) + body


def read_header(header: bytes | bytearray) -> tuple[int, int]:
    """The length and the checksum of the body."""
    fields, checksum = _HEADER.unpack_from(header)
    if crc32(fields) != checksum:
        raise BadFrame("a message has a damaged header")
    return _FIELDS.unpack(fields)


def read_body(body: bytes | bytearray, checksum: int, decoder: "msgspec.msgpack.Decoder[T]") -> T:
    if crc32(body) != checksum:
        raise BadFrame("a message is damaged")
    try:
        return decoder.decode(body)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise BadFrame(f"a message is malformed, as if from another version of kubereduce: {error}") from None
