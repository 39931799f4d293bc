"""Where datasets start: files, which are listed once and for all, and pairs from the program's memory."""

import contextlib
import hashlib
import math
import pickle
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import pairwise, starmap
from typing import TYPE_CHECKING, Any

import msgspec

from kubereduce.base.errors import UsageError
from kubereduce.base.sizes import MIB
from kubereduce.base.wording import counted, step_name
from kubereduce.capture.blobs import Freezer
from kubereduce.capture.broadcast import Blob
from kubereduce.engine.planning import sizing
from kubereduce.engine.planning.pieces import Branch, Held, SourcePiece
from kubereduce.engine.planning.plan import Input
from kubereduce.engine.protocol import tasks
from kubereduce.engine.recovery import pickles
from kubereduce.engine.recovery.journal import Journal
from kubereduce.engine.recovery.reuse import Reuse
from kubereduce.engine.settings import Settings
from kubereduce.io import formats
from kubereduce.io.formats import lasting_splits
from kubereduce.io.formats.column_types import Typing, typing_of
from kubereduce.io.storage.scratch import Scratch, Stored
from kubereduce.pairs.rows import Collector

if TYPE_CHECKING:
    from kubereduce.pairs.frame import Frame

_SAMPLE_SPLITS = 4
_BLOCK_BYTES = 2 * MIB


@dataclass
class Inputs:
    _freezer: Freezer
    _journal: Journal
    _scratch: Scratch
    _settings: Settings
    _hold: Callable[[Iterable[Stored]], Held]
    _warn: Callable[[str], None]
    _on_workers: formats.OnWorkers
    _reuse: Reuse | None

    def read(
        self, node_id: int, paths: list[str] | None, format: str | None, given: Mapping[str, Any]
    ) -> tuple[Input, list[str]]:
        """The dataset, and the URLs of its files."""
        settings = self._settings
        given = dict(given)
        function, keeps_bad = given.pop("where", None), given.pop("errors_to", None) is not None
        is_lasting = bool(given.pop("reuse", True) and self._reuse)
        if paths is None and not settings.input:
            raise UsageError("the program reads the job's input, but there is none: pass --input, or set spec.input")
        if paths is None or set(paths) <= set(settings.input):
            format, given = format or settings.format, {**settings.options, **given}
        paths = settings.input if paths is None else paths
        options = formats.read_options(format, given)

        def listing(where: formats.Where | None = None) -> bytes:
            with contextlib.chdir(settings.base_folder):
                return pickle.dumps(formats.list_input(self._scratch.storage, paths, options, where, self._warn))

        question = f"{node_id} {hashlib.sha256(repr((paths, options)).encode()).hexdigest()}"
        if function is None:
            listed = self._journal.remember(f"list {question}", listing)  # Kept as it is, at a third of the size.
        else:
            question, listed = self._list_where(question, listing, function)
        files = pickles.loads(listed)
        size = formats.data_size(files)
        split_size = self._split_size(node_id, size, options)
        typing = typing_of(files, options)
        topics = self._reuse.topics_of_read(paths, options) if self._reuse and is_lasting else None
        branch = cache(partial(self._splits, node_id, question, listed, split_size, options, typing, keeps_bad, topics))
        count = formats.count_splits(files, options, split_size)
        count = max(count, math.ceil(len(files) / lasting_splits.most_files(files))) if topics else count
        label = step_name(list(paths)) + f", {counted(len(files), 'file')}"
        return Input(node_id, (), size, branch, count, typing, label=label), [file.url for file in files]

    def pairs(self, node_id: int, pairs: Iterable[Any], label: str) -> Input:
        self._freezer.note_constants()
        keys: list[Any] = []
        values: list[Any] = []
        size = 0
        cuts = []  # Where batches end. Blocks end there too, which keeps them small however uneven the pairs.
        for rows in Collector().batches(iter(pairs.items() if isinstance(pairs, Mapping) else pairs)):
            keys += rows.keys
            values += rows.values
            size += rows.weight
            cuts.append(len(keys))

        edges = self._edges(len(keys), size)
        count = len(edges) - 1
        broadcasts: list[Blob] = []
        digest = hashlib.sha256()

        def block(start: int, stop: int) -> bytes:
            data, uses = self._freezer.freeze((keys[start:stop], values[start:stop]))
            broadcasts.extend(uses)
            digest.update(data)
            return data

        def blocks(start: int, stop: int) -> list[bytes]:
            inside = cuts[bisect_right(cuts, start) : bisect_left(cuts, stop)]
            return [block(*span) for span in pairwise([start, *inside, stop])] if start < stop else []

        sections = [blocks(start, stop) for start, stop in pairwise(edges)]
        name = f"pairs-{node_id}-{count}-{digest.hexdigest()[:24]}"
        # A replay writes its own copy, which no stale coordinator can delete.
        copy = f"{name}-{self._journal.incarnation}"
        stored = self._scratch.write(copy, sections, self._settings.tuning.inline_bytes)
        pieces = [
            SourcePiece(
                partial(tasks.ReadPairs, [stored.extent(index, index + 1)]), f"{name} {index}".encode(), size // count
            )
            for index in range(count)
        ]
        if self._reuse:
            for piece, (start, stop) in zip(pieces, pairwise(edges), strict=True):
                piece.lasting = self._reuse.name_of_pairs((keys[start:stop], values[start:stop]))
        branch = Branch(pieces, needs=(self._hold([stored]), *broadcasts))
        return Input(node_id, (), size, lambda: branch, count, is_from_memory=True, label=label)

    def columns(self, node_id: int, frame: "Frame", label: str) -> Input:
        """Like `pairs`, for typed columns, which stay as they are."""
        size, slices = frame.size, starmap(frame.slice, pairwise(self._edges(len(frame), frame.size)))
        sections = [[block.to_bytes() for block in each.pieces(_BLOCK_BYTES)] for each in slices]
        digests = [hashlib.sha256(b"".join(blocks)).digest() for blocks in sections]
        name = f"columns-{node_id}-{hashlib.sha256(b''.join(digests)).hexdigest()[:24]}"
        copy, share = f"{name}-{self._journal.incarnation}", size // len(sections)
        stored = self._scratch.write(copy, sections, self._settings.tuning.inline_bytes)
        pieces = [
            SourcePiece(partial(tasks.ReadFrames, [stored.extent(at, at + 1)]), f"{name} {at}".encode(), share)
            for at in range(len(sections))
        ]
        for piece, digest in zip(pieces, digests, strict=True):
            piece.lasting = digest
        branch = Branch(pieces, needs=(self._hold([stored]),))
        return Input(node_id, (), size, lambda: branch, len(pieces), label=label)

    def _edges(self, length: int, size: int) -> list[int]:
        """Even a few pairs get a task for each slot, since each may stand for a lot of work."""
        split_size = self._settings.split_size or min(sizing.split_size(size, 1), size / self._settings.slots)
        count = max(min(math.ceil(size / split_size - 1e-9), length), 1) if length else 1
        sizing.require_few_enough(count)
        return [length * index // count for index in range(count + 1)]

    def _list_where(self, question: str, listing: Callable[[formats.Where], bytes], function: Any) -> tuple[str, bytes]:
        """The question and its listing. A replay takes a recorded one only if the function would have chosen it too."""
        where = formats.Where(function)
        while True:
            question += " where"
            answer = self._journal.remember(question, lambda: pickle.dumps((listing(where), where.verdicts)))
            listed, verdicts = pickles.loads(answer)
            if where.verdicts or where.agrees_with(verdicts):
                break
        if verdicts and not any(verdict.is_wanted for verdict in verdicts):
            self._warn(f"where rules out every partition, such as {verdicts[-1].columns}")
        return question, listed

    def _split_size(self, node_id: int, data_size: int, options: formats.ReadOptions) -> int:
        settings, only = self._settings, self._only_split(node_id)
        chosen = (only and only[1]) or options.split_size or settings.split_size
        return chosen or sizing.split_size(data_size, _SAMPLE_SPLITS if settings.laws == "full" else settings.slots)

    def _splits(
        self,
        node_id: int,
        question: str,
        listed: bytes,
        split_size: int,
        options: formats.ReadOptions,
        typing: Typing,
        keeps_bad: bool,
        topics: list[object] | None,
    ) -> Branch:
        """With `topics`, the splits are to last from job to job."""
        settings = self._settings
        only = self._only_split(node_id)
        sampled = settings.laws == "full"

        def planned() -> bytes:
            storage, files = self._scratch.storage, pickles.loads(listed)
            facts = storage, files, options, split_size, settings.rule_of, self._on_workers
            if self._reuse and topics:
                packs = self._reuse.packs(topics, partial(lasting_splits.plan_packs, *facts))
                splits = [split for pack in packs for split in pack.splits]
            else:
                splits = formats.plan_splits(*facts)
            return msgspec.msgpack.encode(
                (split_size, [(pickle.dumps(each), each.size, each.rule, each.describe()) for each in splits])
            )

        used_size, splits = msgspec.msgpack.decode(self._journal.remember(f"splits {question}", planned))
        blob = self._freezer.store(options)
        counter = read_counter(node_id)
        pieces = [
            SourcePiece(
                partial(tasks.ReadSplit, data, blob.id, counter, sampled, keeps_bad=keeps_bad),
                hashlib.sha256(question.encode() + data).digest()[:12],
                size,
                rule=rule,
                label=label,
                split=f"{node_id}:{index}:{used_size}",
                lasting=lasting_splits.lasting_name(pickles.loads(data)) if topics else b"",
            )
            for index, (data, size, rule, label) in enumerate(splits)
        ]
        for_survey = partial(_for_survey, pieces, blob, heads_only=typing != "by value")
        branch = Branch(pieces, (), (blob,), (counter, options.max_bad_records), for_survey)
        if only:
            if only[0] >= len(pieces):
                raise UsageError(f"the input has no split {settings.only_split}: it has changed since that run")
            return replace(branch, pieces=[pieces[only[0]]])
        return replace(branch, pieces=pieces[:: math.ceil(len(pieces) / _SAMPLE_SPLITS) or 1]) if sampled else branch

    def _only_split(self, node_id: int) -> tuple[int, int] | None:
        """The index and split size that `--split` names, if it names this input."""
        if self._settings.only_split is None:
            return None
        try:
            wanted, index, split_size = map(int, self._settings.only_split.split(":"))
        except ValueError:
            raise UsageError(f"{self._settings.only_split!r} is not a split: copy it from a failure") from None
        return (index, split_size) if wanted == node_id else None


def read_counter(node_id: int) -> str:
    return f"read-{node_id}"


def _for_survey(pieces: list[SourcePiece], options: Blob, heads_only: bool) -> Branch:
    """It counts nothing, and takes in every split even in a trial, which must see the schema that the job will."""

    def source(piece: SourcePiece) -> tasks.Source:
        return msgspec.structs.replace(piece.source(), counter="", first_batch_only=False, heads_only=heads_only)

    return Branch([replace(piece, source=partial(source, piece)) for piece in pieces], needs=(options,))
