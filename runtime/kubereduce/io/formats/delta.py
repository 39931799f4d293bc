"""The current files of a Delta table, as `deltalake` reads them from its log.

The library gets a local copy of the log. So S3 is reached only through our own client, with its credentials,
certificates and retries, and the data files are read and divided like any other Parquet.
"""

import os
import re
import shlex
import shutil
import sys
import tempfile
from typing import Any, NamedTuple
from urllib.parse import unquote

import msgspec
import pyarrow as pa

from kubereduce.base.errors import InputError, UsageError
from kubereduce.io.formats.lakes import DELTA_LOG
from kubereduce.io.formats.partitions import Level, levels
from kubereduce.io.storage import Entry, Storage, concurrently, join

_READ_FEATURES = {"columnMapping", "deletionVectors", "timestampNtz", "v2Checkpoint", "vacuumProtocolCheck"}
_READ_FEATURES |= {"typeWidening", "typeWidening-preview"}
_PHYSICAL_NAME = b"delta.columnMapping.physicalName"
_PARTITION_TYPES = {"byte": "int8", "short": "int16", "integer": "int32", "long": "int64", "float": "float32"}
_PARTITION_TYPES |= {"double": "float64", "boolean": "bool", "timestamp": "timestamp[us, UTC]"}
_PARTITION_TYPES |= {"timestamp_ntz": "timestamp[us]"}
_VERSIONED = re.compile(r"[0-9]{20}(?=\.)")


class DataFile(NamedTuple):
    size: int
    levels: tuple[Level, ...]


class Snapshot(NamedTuple):
    files: dict[str, DataFile]  # By URL.
    schemas: tuple[bytes, bytes]  # The table's columns as the files name them, and as its users do.


def snapshot(storage: Storage, root: str) -> Snapshot:
    try:
        import deltalake
    except ModuleNotFoundError:
        raise UsageError(
            f"{root} is a Delta table, which takes the package deltalake: run `{shlex.quote(sys.executable)} -m pip "
            "install deltalake`, or on a cluster list it in the program's `# /// script` header"
        ) from None
    with tempfile.TemporaryDirectory(prefix="kubereduce-delta-") as copy:
        _copy_log(storage, join(root, DELTA_LOG), join(copy, DELTA_LOG))
        try:
            table = deltalake.DeltaTable(copy)
            _refuse_unread_features(root, table)
            return Snapshot(_files(root, table), _schemas(table))
        except InputError:
            raise
        except Exception as error:  # The library has no one class for a damaged log.
            cause = str(error).replace(f"file://{copy}", root).replace(copy, root).strip().partition("\n")[0]
            raise InputError(f"the log of the Delta table {root} cannot be read: {cause}") from None


def _copy_log(storage: Storage, log: str, target: str) -> None:
    """What comes before the last checkpoint is not needed."""
    try:
        first = int(msgspec.json.decode(storage.read(join(log, "_last_checkpoint")))["version"])
    except (FileNotFoundError, msgspec.DecodeError, KeyError, TypeError, ValueError):
        first = 0

    def is_needed(entry: Entry) -> bool:
        names = entry.url[len(log) + 1 :].split("/")
        version = _VERSIONED.match(names[0])
        return len(names) == 1 and int(version[0]) >= first if version else names[:-1] == ["_sidecars"]

    def fetch(entry: Entry) -> None:
        with storage.open(entry.url) as source, open(target + entry.url[len(log) :], "wb") as file:
            shutil.copyfileobj(source, file)

    os.makedirs(join(target, "_sidecars"))
    concurrently(fetch, filter(is_needed, storage.list(log, skip=lambda name: name.startswith("."))))


def _refuse_unread_features(root: str, table: Any) -> None:
    def refusal(feature: str, advice: str = "copy its rows to a table without that") -> InputError:
        return InputError(f"the Delta table {root} uses {feature}, which kubereduce does not read: {advice}")

    features = set(table.protocol().reader_features or ())
    if unread := features - _READ_FEATURES:
        raise refusal(f"the feature {min(unread)}")
    if table.metadata().configuration.get("delta.columnMapping.mode") == "id":
        raise refusal("column mapping by id")
    if "deletionVectors" in features and _has_deletion_vectors(table):
        raise refusal("deletion vectors", "remove the deleted rows from its files with REORG TABLE ... APPLY (PURGE)")


def _has_deletion_vectors(table: Any) -> bool:
    try:
        return any(batch.num_rows for batch in table.deletion_vectors())
    except Exception:  # It has looked for a vector's file, which the copy of the log lacks.
        return True


def _files(root: str, table: Any) -> dict[str, DataFile]:
    types = {field["name"]: field["type"] for field in msgspec.json.decode(table.schema().to_json())["fields"]}
    columns = {
        name: _PARTITION_TYPES.get(types[name], types[name].replace(",", ", "))
        for name in table.metadata().partition_columns
    }
    if binary := [name for name, kind in columns.items() if kind == "binary"]:
        raise InputError(f"the Delta table {root} is partitioned by the bytes in {binary[0]!r}, which is not read")
    actions = pa.table(table.get_add_actions())
    files = {}
    for action in actions.select(["path", "size_bytes", *["partition"] * bool(columns)]).to_pylist():
        path = unquote(action["path"])
        if re.match(r"/|[A-Za-z][-+.A-Za-z0-9]*:/", path) or ".." in path.split("/"):
            raise InputError(
                f"the Delta table {root} lists a file outside its folder, as a shallow clone does: "
                "read the table that it was cloned from, or make a deep clone"
            )
        values = action.get("partition", {})
        folders = {level.column: level.url for level in levels(root, join(root, path).rpartition("/")[0])}
        logged = (Level(folders.get(name, root), name, _text(values[name]), kind) for name, kind in columns.items())
        files[join(root, path)] = DataFile(action["size_bytes"], tuple(logged))
    return files


def _text(value: Any) -> str | None:
    return None if value is None else str(value)


def _schemas(table: Any) -> tuple[bytes, bytes]:
    fields = pa.schema(table.schema().to_arrow())
    is_mapped = table.metadata().configuration.get("delta.columnMapping.mode") == "name"
    stored, shown = (pa.schema([_plain(field, physical) for field in fields]) for physical in (is_mapped, False))
    return stored.serialize().to_pybytes(), shown.serialize().to_pybytes()


def _plain(field: pa.Field, physical: bool) -> pa.Field:
    """The field without its metadata and constraints."""
    kind = field.type
    if pa.types.is_struct(kind):
        kind = pa.struct([_plain(inner, physical) for inner in kind])
    elif pa.types.is_map(kind):
        kind = pa.map_(_plain(kind.key_field, physical).type, _plain(kind.item_field, physical).type)
    elif pa.types.is_list(kind):
        kind = pa.list_(_plain(kind.value_field, physical).type)
    name = (field.metadata or {}).get(_PHYSICAL_NAME) if physical else None
    return pa.field(name.decode() if name else field.name, kind)
