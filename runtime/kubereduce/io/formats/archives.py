"""The members of tar and zip archives, each as a file of its own, one at a time.

An archive is read like a folder: hidden names are passed over, and a member's path continues the archive's. A member
belongs to the piece in which its header starts, so several tasks can share a .zip or a plain .tar.
"""

import lzma
import stat
import tarfile
import zipfile
import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import groupby, pairwise
from operator import attrgetter
from typing import IO, Any, NamedTuple

from msgspec.structs import replace

from kubereduce.base.errors import InputError
from kubereduce.base.sizes import KIB
from kubereduce.io.commit.partition_names import is_skipped
from kubereduce.io.formats.kinds import ARCHIVES, kind_of, require_known_codec, table_folder
from kubereduce.io.formats.listing import InputFile
from kubereduce.io.formats.options import ReadOptions
from kubereduce.io.formats.partitions import inner_cells
from kubereduce.io.formats.readers.csv_layout import read_layout
from kubereduce.io.formats.seeking import SequentialFile, spooled_file
from kubereduce.io.formats.source import SMALL_FILE, OnWorkers, Piece, Source
from kubereduce.io.storage import Storage

MAX_DEPTH = 8  # An archive can be made to contain itself.
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, ValueError)
_ZIP_METHODS = {9: "Deflate64", 93: "Zstandard", 95: "XZ", 98: "PPMd"}
_READ_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_TAR_NOTES = (b"V", b"D")  # GNU's label, and its listing of a folder
_TABLE_LOGS = {"_delta_log": "a Delta", ".hoodie": "a Hudi"}


class _ArchiveEntry(NamedTuple):
    path: str
    offset: int  # of its header
    size: int
    open: Callable[[], Any]
    obstacle: str = ""  # what keeps it from being read


class Member(Source):
    """A file in an archive. It can be read until the next member is asked for."""

    __slots__ = ("_open",)

    def __init__(self, archive: Source, file: InputFile, open: Callable[[], IO[bytes]]) -> None:
        super().__init__(archive._storage, file)
        self._open = open
        if file.size <= SMALL_FILE:
            self._content = self.read(0, file.size)

    @property
    def is_addressable(self) -> bool:
        return self._content is not None and not self.file.compression

    def _read_stored(self, start: int, end: int) -> bytes:
        with self._open_stored(start, end) as stream:
            return bytes(stream.read(end - start))

    def _open_stored(self, start: int, end: int) -> Any:
        return _MemberStream(self.file.name, self._open, start, end)


class _MemberStream:
    """Names the member when the archive proves damaged, which no reader above could tell from a fault of its own."""

    def __init__(self, name: str, open: Callable[[], IO[bytes]], start: int, end: int) -> None:
        self._name, self._left = name, end - start
        with _reporting_damage(name):
            self._stream = open()
            self._stream.seek(start)
        # zipfile decompresses all that it reads of bzip2 and LZMA, however large that gets.
        is_unbounded = getattr(self._stream, "_compress_type", None) in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
        self._step = 4 * KIB if is_unbounded else self._left

    def __enter__(self) -> "_MemberStream":
        return self

    def __exit__(self, *_: object) -> None:
        self._stream.close()

    def read(self, size: int) -> bytes:
        parts, goal = [], max(self._left - size, 0)
        with _reporting_damage(self._name):
            while self._left > goal:
                parts.append(self._stream.read(min(self._step, self._left - goal)))
                if not parts[-1]:
                    raise EOFError("the archive ends inside it")
                self._left -= len(parts[-1])
        return b"".join(parts)

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def members(source: Source, piece: Piece, options: ReadOptions, depth: int = 1) -> Iterator[tuple[Source, Piece]]:
    """Each member of the piece, whole. An archive among them gives its own members."""
    archive = source.file
    if depth > MAX_DEPTH:
        raise InputError(f"{archive.name}: archives are nested more than {MAX_DEPTH} deep")
    sibling: Piece | None = None
    for entry in _entries(source, piece):
        name = f"{archive.name}/{entry.path}"
        format, compression = kind_of(entry.path, options)
        if format != "csv" or (sibling and table_folder(sibling.file.name) != table_folder(name)):
            sibling = None
        is_beyond = piece.end < archive.size and entry.offset >= piece.end
        if is_beyond and not sibling:
            return
        require_known_codec(name, format)
        cells = archive.partition + inner_cells(archive.name, name, dict(options.types))
        file = replace(archive, name=name, size=entry.size, format=format, compression=compression, partition=cells)
        member, whole = Member(source, file, entry.open), Piece(file, 0, file.size)
        if format == "csv":
            # Its first row is compared with that of the member before, by the piece that holds the earlier one.
            whole = replace(whole, layout=read_layout(member, options, sibling))
            sibling = whole if whole.layout.names else sibling
        if is_beyond:
            if sibling is whole:
                return
        elif format in ARCHIVES:
            yield from members(member, whole, options, depth + 1)
        else:
            yield member, whole


def align(pieces: list[Piece], on_workers: OnWorkers) -> list[Piece | None]:
    """Moves the cuts in tar archives to headers, which only a walk from the top can find. None for an empty piece."""
    archives = [list(group) for _, group in groupby(pieces, attrgetter("file"))]
    items = [(group[0].file, sorted({piece.end for piece in group})) for group in archives]
    aligned: list[Piece | None] = []
    for group, moved in zip(archives, on_workers(next_headers, items), strict=True):
        ranges = [(moved.get(piece.start, 0), moved[piece.end]) for piece in group]
        aligned += [Piece(group[0].file, start, end) if start < end else None for start, end in ranges]
    return aligned


def next_headers(storage: Storage, item: tuple[InputFile, list[int]]) -> dict[int, int]:
    """For each cut, where the first member at or after it starts."""
    file, cuts = item
    moved = dict.fromkeys(cuts, file.size)
    done = 0
    entries = _entries(Source(storage, file), Piece(file, 0, file.size))
    for _, entry in pairwise(entries):  # The first member stays with the first piece.
        reached = bisect_left(cuts, entry.offset + 1, done)
        moved.update(dict.fromkeys(cuts[done:reached], entry.offset))
        done = reached
    return moved


def _entries(source: Source, piece: Piece) -> Iterator[_ArchiveEntry]:
    """The members to read, from the piece's start on. What an unpacked copy would hold differently is refused."""
    name = source.file.name
    seen: set[str] = set()
    hidden = None
    for entry in _listed(source, piece):
        names = [each for each in entry.path.split("/") if each not in ("", ".")]
        path = "/".join(names)
        if table := _table_kind(names):
            raise InputError(f"{name} holds {table} table, not all of whose files are current: unpack it first")
        if any(is_skipped(each) and each != ".." for each in names):
            hidden = path
            continue
        if entry.obstacle:
            raise InputError(f"{name}/{path} {entry.obstacle}")
        if path in seen:
            raise InputError(
                f"{name} holds {path} twice, and unpacking keeps only the last: unpack it, or pack it anew"
            )
        seen.add(path)
        if entry.offset >= piece.start:
            yield entry._replace(path=path)
    if hidden and not seen:
        raise InputError(f"{name} holds only names that start with _ or ., such as {hidden}: unpack it and name them")


def _table_kind(names: list[str]) -> str | None:
    if names[-2:-1] == ["metadata"] and names[-1].endswith(".metadata.json"):
        return "an Iceberg"
    return next(filter(None, map(_TABLE_LOGS.get, names)), None)


def _listed(source: Source, piece: Piece) -> Iterator[_ArchiveEntry]:
    if source.file.size:
        with _reporting_damage(source.file.name, f" or not a {source.file.format} archive"):
            yield from _tar_entries(source, piece.start) if source.file.format == "tar" else _zip_entries(source)


def _tar_entries(source: Source, start: int | None) -> Iterator[_ArchiveEntry]:
    stream: Any = SequentialFile(source)
    while start is not None:  # `cat a.tar b.tar` makes one file of several archives.
        stream.seek(start)
        archive = tarfile.TarFile(fileobj=stream, encoding="utf-8")
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]
            if not (member.isdir() or member.isdev() or member.type in _TAR_NOTES):
                open = partial(archive.extractfile, member)
                yield _ArchiveEntry(member.name, member.offset, member.size, open, _tar_obstacle(member))
        start = _after_end_mark(stream, archive.offset)


def _tar_obstacle(member: tarfile.TarInfo) -> str:
    if member.islnk() or member.issym():
        return f"is a link to {member.linkname}: pack the archive with tar --dereference --hard-dereference"
    return "" if member.isreg() else "is not a whole file, as in an archive of several volumes: unpack it first"


def _after_end_mark(stream: IO[bytes], offset: int) -> int | None:
    """Where more data starts. tarfile takes a damaged or missing header for the end, without a word."""
    stream.seek(offset)
    if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise tarfile.ReadError(f"byte {offset} starts neither a member nor the mark of the end")
    while data := stream.read(64 * tarfile.BLOCKSIZE):
        if rest := data.lstrip(b"\0"):
            return stream.tell() - len(rest)
    return None


def _zip_entries(source: Source) -> Iterator[_ArchiveEntry]:
    opened = nullcontext(SequentialFile(source)) if source.is_addressable else spooled_file(source)
    with opened as stream:
        archive = zipfile.ZipFile(stream)
        listed = sorted(archive.infolist(), key=attrgetter("header_offset"))
        if listed and listed[0].header_offset > 0 and stream.seek(0) == 0 and stream.read(4) == b"PK\3\4":
            raise zipfile.BadZipFile("its directory lacks its first member, as when archives are joined end to end")
        for member in listed:
            path = member.filename.replace("\\", "/")  # as some tools of Windows write it
            # A damaged length makes zipfile take the next entry of the directory for a comment.
            if not 0 <= member.header_offset < archive.start_dir or b"PK\1\2" in member.extra + member.comment:
                raise zipfile.BadZipFile(f"its directory is wrong about {path}")
            if not path.endswith("/"):
                open = partial(archive.open, member)
                yield _ArchiveEntry(path, member.header_offset, member.file_size, open, _zip_obstacle(member))


def _zip_obstacle(member: zipfile.ZipInfo) -> str:
    if member.flag_bits & 1:
        return "is encrypted: unpack the archive with its password first"
    if member.compress_type not in _READ_ZIP_METHODS:
        method = _ZIP_METHODS.get(member.compress_type, f"method {member.compress_type}")
        return f"is compressed with {method}, which kubereduce does not read: unpack the archive first"
    return "is a link: pack the archive without --symlinks" if stat.S_ISLNK(member.external_attr >> 16) else ""


@contextmanager
def _reporting_damage(name: str, alternative: str = "") -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, NotImplementedError) as error:
        raise InputError(f"{name} is truncated or damaged{alternative}: {error or 'it ends too soon'}") from None
