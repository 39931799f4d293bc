"""Messages as frames of a byte stream: a length, then MessagePack. The stream itself is private and tamper-proof."""

import struct
from typing import TypeVar

import msgspec

T = TypeVar("T")

_HEADER = struct.Struct(">Q")
HEADER_BYTES = _HEADER.size

_encode = msgspec.msgpack.Encoder().encode


class BadFrame(Exception):
    """Nothing more can be read from the stream."""


def framed(message: object) -> bytes:
    body = _encode(message)
    return _HEADER.pack(len(body)) + body


def read_length(header: bytes | bytearray) -> int:
    length: int = _HEADER.unpack_from(header)[0]
    return length


def read_body(body: bytes | bytearray, decoder: "msgspec.msgpack.Decoder[T]") -> T:
    try:
        return decoder.decode(body)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise BadFrame(f"a message is malformed, as if from another version of kubereduce: {error}") from None
