"""Telling from its first bytes that a file is not text. Parts of such a file could otherwise pass for lines."""

import re
import zlib

from kubereduce.io.formats.kinds import unread_codec

_COMPRESSIONS = {
    rb"\x1f\x8b": "gzip data: give it the extension .gz",
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": "Zstandard data: give it the extension .zst",
    rb"BZh[1-9]1AY&SY": "bzip2 data: give it the extension .bz2",
    rb"\xfd7zXZ\0": "xz data: give it the extension .xz",
}
_SIGNATURES = _COMPRESSIONS | {
    rb"PAR1\x15": "Parquet: set format parquet",
    rb"ORC[\0-\x08\x0b-\x1f\x7f-\xbf]|ORC..?\0|ORC\n.{1,4}[\0-\x08\x10-\x1a]": "ORC: set format orc",
    rb"ARROW1\0\0|\xff\xff\xff\xff..\0\0": "Arrow: set format arrow",
    rb"Obj\x01": "Avro: set format avro",
    rb".{257}ustar(?:\x0000|  \0)": (
        "a tar archive: give it the extension .tar (or .tar.gz and so on, if it is compressed), and leave out unpack"
    ),
    rb"PK(?:\x03\x04|\x05\x06)": (
        "a zip archive or a workbook: give an archive the extension .zip and leave out unpack; "
        "for a workbook, save it as CSV or set format files"
    ),
    rb"\xd0\xcf\x11\xe0": "a workbook or another Office file: save it as CSV, or set format files",
    rb"7z\xbc\xaf\x27\x1c": "a 7z archive: unpack it, or pack its files as .zip or .tar.gz",
    rb"Rar!\x1a\x07": "a RAR archive: unpack it, or pack its files as .zip or .tar.gz",
    rb"SEQ[\x04-\x06]": "a Hadoop SequenceFile: convert it to Parquet or text, or set format files",
    rb"SQLite format 3\0": "an SQLite database: export its tables as CSV or Parquet",
    rb"\x04\x22\x4d\x18|\x02\x21\x4c\x18": unread_codec("LZ4"),
    rb"\xff\x06\0\0sNaPpY|\x82SNAPPY\0": unread_codec("Snappy"),
    # A block's two lengths. In UTF-32, the next character would start with two zeros as well.
    rb"\0[\0-\x04](?!\0\0\0\0)..\0[\0-\x05]..(?!\0)": unread_codec("Hadoop's Snappy, LZ4 or LZO"),
    rb"\x89LZO\0": unread_codec("LZO"),
    rb"LZIP\x01": unread_codec("lzip"),
    rb"\x1f\x9d": unread_codec("Unix compress (LZW)"),
}
_ANY_SIGNATURE = re.compile(b"|".join(b"(%s)" % signature for signature in _SIGNATURES), re.DOTALL)
_ZLIB_HEADERS = (b"x\x01", b"x\x9c", b"x\xda")


def other_than_text(start: bytes, was_decompressed: bool) -> str | None:
    """What the data is instead, and what to do about it."""
    if (found := _ANY_SIGNATURE.match(start)) and found.lastindex:
        if was_decompressed and found.lastindex <= len(_COMPRESSIONS):
            return "data that was compressed twice: decompress it once, and keep an extension for what is left"
        return list(_SIGNATURES.values())[found.lastindex - 1]
    return unread_codec("zlib (deflate)") if start.startswith(_ZLIB_HEADERS) and _inflates(start) else None


def _inflates(start: bytes) -> bool:
    try:
        return bool(zlib.decompressobj().decompress(start[:1024], 1024))
    except zlib.error:
        return False
