"""Reading an earlier job's `jsonl` output as the pairs that were written."""

from collections.abc import Iterator
from contextlib import suppress
from operator import itemgetter
from typing import Any

from msgspec.structs import replace

from kubereduce.io.formats.key_types import restore_key
from kubereduce.io.formats.parsed import BadRecord, Place, Reading, Run
from kubereduce.io.formats.partitions import Cell
from kubereduce.io.formats.readers import jsonl
from kubereduce.io.formats.source import Piece, Source

_PLAIN_FIELDS = {"key", "value"}
_TYPED_FIELDS = {"key", "value", "key_type"}


def read(source: Source, piece: Piece, reading: Reading) -> Iterator[Run]:
    runs = jsonl.read(source, piece, replace(reading, fields=None))
    return (_as_pairs(run, reading, piece.file.partition) for run in runs)


def _as_pairs(run: Run, reading: Reading, partition: tuple[Cell, ...]) -> Run:
    if set(map(type, run.records)) == {dict} and set(map(len, run.records)) == {len(_PLAIN_FIELDS)}:
        with suppress(KeyError):
            keys, values = (list(map(itemgetter(field), run.records)) for field in ("key", "value"))
            if list in set(map(type, keys)):
                keys = [restore_key(key, None) for key in keys]
            return Run(run.name, run.size, "pairs", values, run.places, run.to_frame, keys)
    return _each_as_pair(run, reading, {cell.name: cell.value for cell in partition if cell.is_in_path})


def _each_as_pair(run: Run, reading: Reading, partition: dict[str, Any]) -> Run:
    keys, values = [], []
    faults: dict[int, tuple[Any, str]] = {}
    for index, record in enumerate(run.records):
        try:
            key, value = _pair(record, partition)
        except ValueError as error:
            faults[index] = record, str(error)
        else:
            keys.append(key)
            values.append(value)

    def places() -> Iterator[Place]:
        return (place for index, place in enumerate(run.places()) if index not in faults)

    for index, place in enumerate(run.places() if faults else ()):
        if index in faults:
            record, cause = faults[index]
            reading.on_bad(BadRecord.of(place, run.name, record, cause, f"{record!r:.120}"))
    return Run(run.name, run.size, "pairs", values, places, run.to_frame, keys)


def _pair(record: Any, partition: dict[str, Any]) -> tuple[Any, Any]:
    if type(record) is not dict:
        raise ValueError("not a pair or a row of a job's jsonl output (format jsonl reads any value)")
    fields = record.keys()
    if fields == _PLAIN_FIELDS or fields == _TYPED_FIELDS:  # noqa: SIM109 (a view is no set member)
        return restore_key(record["key"], record.get("key_type")), record["value"]
    return _pair(record | partition, {}) if partition else (None, record)
