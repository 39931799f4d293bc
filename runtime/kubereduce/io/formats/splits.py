"""Dividing the input into splits of even size: large files are cut, and small neighbours are packed together."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import compress, groupby, pairwise
from operator import attrgetter

from msgspec import Struct

from kubereduce.base.wording import encodable
from kubereduce.io.formats.kinds import ARCHIVES, TABLES, require_known_codec, table_folder
from kubereduce.io.formats.listing import InputFile
from kubereduce.io.formats.options import ReadOptions
from kubereduce.io.formats.source import OnWorkers, Piece, Source, is_line_addressable
from kubereduce.io.storage import Storage, concurrently


class Split(Struct, frozen=True):
    """One task's input. The splits of a plan, read in order, give each record once, in order."""

    pieces: tuple[Piece, ...]
    rule: int | None = None

    @property
    def size(self) -> int:
        """Stored bytes."""
        return sum(piece.end - piece.start for piece in self.pieces)

    def describe(self) -> str:
        first = self.pieces[0]
        name = first.file.name if first.is_whole else f"{first.file.name}, bytes {first.start}-{first.end}"
        others = len(self.pieces) - 1
        return encodable(f"{name} and {others} more file{'s' * (others > 1)}" if others else name)


def plan_splits(
    storage: Storage,
    files: Sequence[InputFile],
    options: ReadOptions,
    split_size: int,
    rule_of: Callable[[str], int | None],
    on_workers: OnWorkers,
) -> list[Split]:
    """Splits of about `split_size` decompressed bytes. Files of different locality rules never share one."""
    groups = [(rule, list(neighbours)) for rule, neighbours in groupby(files, lambda file: rule_of(file.url))]
    return plan_groups(storage, groups, options, split_size, csv_siblings(files), on_workers)


def plan_groups(
    storage: Storage,
    groups: Sequence[tuple[int | None, list[InputFile]]],
    options: ReadOptions,
    split_size: int,
    siblings: dict[str, InputFile],
    on_workers: OnWorkers,
) -> list[Split]:
    """Each group is divided for itself, and its splits have its number as their rule."""
    files = [file for _, members in groups for file in members]
    for file in files:
        require_known_codec(file.name, file.format)
    can_cut = partial(_can_cut, options, _indexed_tables(storage, files, split_size))
    splits = [
        Split(tuple(pieces), rule)
        for rule, members in groups
        for pieces in _divide(members, can_cut, siblings, split_size)
    ]
    if cut := _cut_pieces(splits, "csv"):
        from kubereduce.io.formats.readers import csv_cuts

        splits = _with_moved_cuts(splits, "csv", csv_cuts.align(storage, cut, options, on_workers))
    if cut := _cut_pieces(splits, "tar"):
        from kubereduce.io.formats import archives

        splits = _with_moved_cuts(splits, "tar", archives.align(cut, on_workers))
    return splits


def csv_siblings(files: Sequence[InputFile]) -> dict[str, InputFile]:
    """By URL, the largest other CSV file of the same folder."""
    folders = {file.url: table_folder(file.url) for file in files if file.format == "csv"}
    largest = {folders[file.url]: file for file in sorted(files, key=attrgetter("size")) if file.url in folders}
    return {url: largest[folder] for url, folder in folders.items() if largest[folder].url != url}


def count_splits(files: Sequence[InputFile], options: ReadOptions, split_size: int) -> int:
    """About how many `plan_splits` would give, in time that does not grow with their number."""

    def share(file: InputFile) -> int:
        if (weight := _weight(file)) <= split_size:
            return weight
        return min(weight, file.size * split_size) if _can_cut(options, {file}, file) else split_size

    return -(-sum(map(share, files)) // split_size)


def _cut_pieces(splits: list[Split], format: str) -> list[Piece]:
    return [piece for split in splits for piece in split.pieces if _is_cut(piece, format)]


def _with_moved_cuts(splits: list[Split], format: str, pieces: list[Piece | None]) -> list[Split]:
    aligned = iter(pieces)
    moved = ([next(aligned) if _is_cut(piece, format) else piece for piece in split.pieces] for split in splits)
    return [
        Split(tuple(filter(None, pieces)), split.rule)
        for split, pieces in zip(splits, moved, strict=True)
        if any(pieces)
    ]


def _is_cut(piece: Piece, format: str) -> bool:
    return piece.file.format == format and not piece.is_whole


def _divide(
    files: list[InputFile], can_cut: Callable[[InputFile], bool], siblings: dict[str, InputFile], split_size: int
) -> Iterator[list[Piece]]:
    """Lays the files end to end and cuts at equal steps, or at a file's edge where that is close or forced."""
    total = sum(map(_weight, files))
    count = -(-total // split_size)
    slack = total // count // 16 if count else 0

    def split_at(position: int) -> int:
        return position * count // total

    pieces: list[tuple[int, Piece]] = []
    position = 0
    for file in files:
        weight = _weight(file)
        edges = [0, weight]
        if weight > 2 * slack and file.size and can_cut(file):
            crossed = range(split_at(position + slack) + 1, split_at(position + weight - slack - 1) + 1)
            edges[1:1] = [-(-index * total // count) - position for index in crossed]
        for start, end in pairwise(edges):
            piece = Piece(
                file, start // file.expansion, min(end // file.expansion, file.size), sibling=siblings.get(file.url)
            )
            if piece.start < piece.end or not file.size:
                pieces.append((split_at(position + (start + end) // 2), piece))
        position += weight
    for _, members in groupby(pieces, lambda member: member[0]):
        yield [piece for _, piece in members]


def _weight(file: InputFile) -> int:
    return file.size * file.expansion or 1


def _can_cut(options: ReadOptions, indexed: set[InputFile], file: InputFile) -> bool:
    if file.format in TABLES:
        # Only Parquet lists how many rows each part has. In the others, each task would count all rows before its own.
        return (file.format == "parquet" or not options.offsets) and (file in indexed or not _is_doubtful(file))
    if file.compression or file.format in ("files", "json"):
        return False
    return file.format in ARCHIVES or is_line_addressable(options.encoding)


def _is_doubtful(file: InputFile) -> bool:
    """a.parquet.gz may or may not be compressed as a whole, and a.arrow may be a file or a stream."""
    return file.format == "arrow" or (file.format in TABLES and bool(file.compression))


def _indexed_tables(storage: Storage, files: Sequence[InputFile], split_size: int) -> set[InputFile]:
    """The doubtful files that are worth cutting, and can be."""
    large = [file for file in files if _is_doubtful(file) and 4 * _weight(file) > split_size]
    return set(compress(large, concurrently(lambda file: Source(storage, file).is_indexed_table(), large)))
