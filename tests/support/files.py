"""Reading and writing through `kubereduce.io.formats` alone, without the engine."""

import pickle
from dataclasses import dataclass
from functools import reduce
from operator import or_
from pathlib import Path

from kubereduce.base.errors import InputError
from kubereduce.io import formats
from kubereduce.io.formats.column_types import typing_of
from kubereduce.io.formats.compression import library
from kubereduce.io.storage import Storage
from kubereduce.pairs.columns import Draft
from kubereduce.pairs.conforming import conformed
from kubereduce.pairs.survey import Survey

WHOLE = 1 << 30
LOCAL = Storage()
zstd = library("zst")


def on_workers(function, items, storage=LOCAL):
    return [function(storage, item) for item in pickle.loads(pickle.dumps(items))]


def refuse(message):
    raise InputError(message)


def _as_list(paths):
    return [str(path) for path in (paths if isinstance(paths, list) else [paths])]


def plan(paths, split_size=WHOLE, format=None, storage=LOCAL, rule_of=lambda url: None, **options):
    paths = _as_list(paths)
    checked = formats.read_options(format, options)
    files = formats.list_input(storage, paths, checked)
    return formats.plan_splits(
        storage, files, checked, split_size, rule_of, lambda function, items: on_workers(function, items, storage)
    )


def batches(
    paths,
    split_size=WHOLE,
    batch_bytes=1 << 18,
    format=None,
    on_bad=refuse,
    columnar=False,
    storage=LOCAL,
    skipped=None,
    fields=None,
    **options,
):
    """`skipped` is a Counter, for the lines that are no records."""
    checked = formats.read_options(format, options)
    on_skip = None if skipped is None else lambda kind, lines: skipped.update({kind: lines})
    for split in pickle.loads(pickle.dumps(plan(paths, split_size, format, storage, **options))):
        yield from formats.read_split(storage, split, checked, batch_bytes, on_bad, columnar, on_skip, fields=fields)


def pairs(paths, *args, **options):
    return [pair for batch in batches(paths, *args, **options) for pair in zip(batch.keys, batch.values, strict=True)]


def records(paths, *args, **options):
    return [value for _, value in pairs(paths, *args, **options)]


def frames(paths, *args, **options):
    """What `map_batches` gets."""
    drafts = [Draft.of_table(batch.frame()) for batch in batches(paths, *args, columnar=True, **options)]
    checked = formats.read_options(options.get("format"), {"types": options.get("types")})
    listed = formats.list_input(LOCAL, _as_list(paths), formats.ReadOptions(checked.format))
    by_types = typing_of(listed, checked) != "by value"
    schema = reduce(or_, (Survey.of(draft, by_types) for draft in drafts), Survey()).schema()
    return [frame for draft in drafts for frame in conformed(draft, schema)]


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)  # truncating a file makes ext4 flush it
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@dataclass
class ListBatch:
    keys: list
    values: list

    def __len__(self):
        return len(self.keys)


def write_parts(folder, format, parts, batch_length=2):
    """Writes each list of pairs as a part, as tasks would, and returns the finished parts' paths."""
    chosen = formats.output_format(format)
    staged = []
    for index, part in enumerate(parts):
        chunks = [part[start : start + batch_length] for start in range(0, len(part), batch_length)]
        url = f"{folder}/part-{index}.{chosen.extension}"
        made = (ListBatch(*map(list, zip(*chunk, strict=True))) for chunk in chunks)
        staged.append((url, formats.write_part(LOCAL, chosen, made, url)))
    for part in formats.finished_parts(chosen, "", staged, on_workers):
        assert Path(part.staged).stat().st_size == part.size
        Path(part.staged).replace(staged[part.index][0])
    return [Path(url) for url, _ in staged]
