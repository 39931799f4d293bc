"""What a file's name says of it: its format, its compression, and whether it is an archive of other files."""

import re

from kubereduce.base.errors import InputError
from kubereduce.io.formats.compression import split_compression
from kubereduce.io.formats.options import ReadOptions

ARCHIVES = ("tar", "zip")
TABLES = ("parquet", "orc", "arrow", "avro")  # These carry a schema, and compress their own pages.

_FORMATS = {name: name for name in ("csv", "json", "jsonl", *TABLES)}
_FORMATS |= {"tsv": "csv", "ndjson": "jsonl", "feather": "arrow", "arrows": "arrow", "ipc": "arrow"}
_COMPRESSED_TARS = {"tgz": "gz", "taz": "gz", "tbz": "bz2", "tbz2": "bz2", "tb2": "bz2", "txz": "xz", "tzst": "zst"}
# Data in these need not start with a signature, so the name is all there is to go by.
_UNREAD_CODECS = {"snappy": "Snappy", "deflate": "deflate", "zlib": "zlib", "lz4": "LZ4", "lzma": "LZMA"}
_UNREAD_CODECS |= {"lzo": "LZO", "lzo_deflate": "LZO", "brotli": "Brotli"}
_PAGE_CODECS = {*_UNREAD_CODECS, "gzip", "zstd", "br"}
_BELOW_TABLE = re.compile(r"(?:/[^/=]+=[^/]*)*/[^/]*\Z")


def kind_of(name: str, options: ReadOptions) -> tuple[str, str | None]:
    """The format and the compression. An archive's format is `tar` or `zip`, and the options apply to its members."""
    stem, compression = split_compression(name)
    before, extension = _split_extension(stem)
    if options.format != "files" if options.unpack is None else options.unpack:
        if extension in ARCHIVES:
            return extension, compression
        if extension in _COMPRESSED_TARS and not compression:
            return "tar", _COMPRESSED_TARS[extension]
    if extension in _PAGE_CODECS and (inner := _FORMATS.get(_split_extension(before)[1])) in TABLES:
        return options.format or str(inner), compression  # pandas' manual writes to df.parquet.gzip
    return options.format or _FORMATS.get(extension, "text"), compression


def table_folder(path: str) -> str:
    """The file's folder, where a table's partitions count as one."""
    return _BELOW_TABLE.sub("", path)


def require_known_codec(name: str, format: str) -> None:
    before, extension = _split_extension(name)
    if extension == "br" and _split_extension(before)[1] in (*_FORMATS, "txt", "log"):  # or it is a host in Brazil
        extension = "brotli"
    if extension in _UNREAD_CODECS and format not in (*TABLES, "files"):
        raise InputError(f"{name} is {unread_codec(_UNREAD_CODECS[extension])}")


def unread_codec(codec: str) -> str:
    return (
        f"{codec} data, which kubereduce does not decompress: "
        "decompress it first, or set format files to get the bytes of each file"
    )


def _split_extension(name: str) -> tuple[str, str]:
    stem, dot, extension = name.rpartition(".")
    return (stem, extension.lower()) if dot else (name, "")
