"""From the paths a user gives to the files a job reads, ordered by argument and then by path.

Each file's version is noted here and pinned on every read, so input that changes mid-job fails by name.
"""

from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct

from kubereduce.base.errors import InputError, UsageError
from kubereduce.base.wording import counted, encodable
from kubereduce.io.formats.compression import EXPANSION
from kubereduce.io.formats.finding import Finder
from kubereduce.io.formats.kinds import ARCHIVES, kind_of
from kubereduce.io.formats.options import ReadOptions
from kubereduce.io.formats.partitions import Cell
from kubereduce.io.formats.where import Where
from kubereduce.io.storage import Storage

_CSV_OPTIONS = ("delimiter", "skip_lines", "trim", "columns", "types", "missing", "decimal_mark")
_PACKED_EXPANSION = dict.fromkeys(("parquet", "orc", "zip"), 4) | {"avro": 2}
WITHOUT_COLUMNS = ("text", "files")


class InputFile(Struct, frozen=True, gc=False):
    url: str
    size: int
    version: str
    name: str  # the path as the user would write it, and the key of its records
    format: str
    compression: str | None
    partition: tuple[Cell, ...] = ()
    schemas: tuple[bytes, bytes] | None = None  # of the Delta table that it is part of

    @property
    def expansion(self) -> int:
        """About how many bytes of records each stored byte holds."""
        if self.compression:
            return EXPANSION[self.compression]
        return _PACKED_EXPANSION.get(self.format, 1)


def list_input(
    storage: Storage,
    paths: Sequence[str],
    options: ReadOptions,
    where: Where | None = None,
    warn: Callable[[str], object] = lambda message: None,
) -> list[InputFile]:
    """The files that the paths name. Each path is a file, a folder or a glob, and must match something."""
    if not paths:
        raise InputError("the job reads its input, but none was given")
    finder = Finder(storage, dict(options.types), where, raw=options.format == "files")
    found = [(file, kind_of(file.name, options)) for file in finder.find(list(map(str, paths)))]
    finder.learn_types([file for file, (format, _) in found if format not in WITHOUT_COLUMNS])
    files = []
    for file, (format, compression) in found:
        entry = file.entry
        assert entry is not None
        cells = () if format in WITHOUT_COLUMNS else finder.cells(file.levels)
        files.append(
            InputFile(entry.url, entry.size, entry.version, file.name, format, compression, cells, file.schemas)
        )
    _refuse_idle_options(files, options, finder.columns)
    if unlisted := finder.commits.unlisted:
        warn(
            f"skipped {counted(len(unlisted), 'file')} that the output's _SUCCESS does not list, such as "
            f"{encodable(unlisted[0])}: to read every file, end the path with /**"
        )
    return files


def data_size(files: Iterable[InputFile]) -> int:
    """An estimate of the bytes once decompressed."""
    return sum(file.size * file.expansion for file in files)


def _refuse_idle_options(files: list[InputFile], options: ReadOptions, partition_columns: Iterable[str]) -> None:
    """An option that did nothing would pass for having worked."""
    given = [name for name in _CSV_OPTIONS if getattr(options, name)]
    if "types" in given and dict(options.types).keys() <= set(partition_columns):
        given.remove("types")
    if options.select and (other := next((f for f in files if f.format in (*WITHOUT_COLUMNS, "pairs")), None)):
        raise UsageError(
            f"the option select is for tables, but {other.name} is read as {other.format}: "
            "set its format, or leave select out"
        )
    if given and files and all(file.format not in ("csv", *ARCHIVES) for file in files):
        use = "CSV and for partition columns" if given[0] == "types" else "CSV"
        raise UsageError(
            f"the option {given[0]} is for {use}, but {files[0].name} is read as {files[0].format}: "
            "set format csv, or leave it out"
        )
    if (options.missing or options.decimal_mark) and not options.types:
        raise UsageError("missing and decimal_mark apply only to typed columns: also set types, such as price:float")
