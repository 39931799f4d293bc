"""One job's use of the folder that keeps results across jobs."""

import pickle
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import msgspec

from kubereduce.base.callables import Constructor
from kubereduce.base.errors import KeptResultLost, ProgramError
from kubereduce.capture.broadcast import Blob, Broadcast
from kubereduce.capture.fingerprint import Fingerprint, Fingerprinter
from kubereduce.capture.sources import digest_of, installation
from kubereduce.engine.recovery.kept import KeptResult
from kubereduce.engine.recovery.recipes import KnownCode
from kubereduce.engine.settings import Settings
from kubereduce.io.formats import ReadOptions
from kubereduce.io.formats.lasting_splits import Pack
from kubereduce.io.storage import concurrently, is_remote
from kubereduce.io.storage.scratch import Scratch
from kubereduce.pairs.operations import Grouping

T = TypeVar("T")
R = TypeVar("R")

_MOST_LOSSES = 2  # After the first, objects are verified as they are taken. After this one, the folder is left alone.


class Reuse:
    """Of one run of `main`."""

    def __init__(
        self,
        scratch: Scratch,
        fingerprinter: Fingerprinter,
        program: str,
        settings: Settings,
        losses: int,
        looks_only: bool,
    ) -> None:
        """`losses` counts the runs that were given up for a damaged object."""
        assert scratch.shelf
        self.shelf, self.scratch = scratch.shelf, scratch
        self.program = program
        self.looks_only = looks_only or settings.is_trial
        # A trial needs the folder only for its splits.
        self.takes_results = losses < _MOST_LOSSES and not settings.is_trial
        self.code: dict[str, KnownCode] = {}  # By blob.
        self._fingerprinter = fingerprinter
        self._settings = {"the setting laws": settings.laws, "the setting vectorize": str(settings.vectorize)}
        self._split_size = settings.split_size
        self._verifies = losses > 0 or settings.is_session  # A session cannot start over.
        self._occurrences: Counter[str] = Counter()

    @cached_property
    def surroundings(self) -> Fingerprint:
        return Fingerprint(installation() | self._settings)

    def capture(self, value: Any, capture: Callable[[Any], Blob], is_wanted: bool) -> Blob:
        """The fingerprint comes first, since a capture brings a reducer's classes into the reach of what follows."""
        from kubereduce.engine import vectorize  # Other coordinators do without.

        if not isinstance(is_wanted, bool):
            raise ProgramError(f"reuse must be True or False here, not {is_wanted!r}: the job names the folder")
        fingerprint = self._fingerprinter.of
        if isinstance(value, Grouping):
            early = fingerprint(replace(value, reducer=None, sort_values=bool(value.combiner) and value.sort_values))
            code = KnownCode(fingerprint(value), early, partitions_itself=bool(value.partitioner))
            if not value.combiner:
                op = value.reducer and not value.sort_values and vectorize.lifted(value.reducer)
                code.lifted = op.__name__ if op else ""
        else:
            whole = fingerprint([value.build] if isinstance(value, Constructor) else value)  # Less its line numbers.
            code = KnownCode(whole, whole)
        blob = capture(value)
        if blob.id not in self.code:
            self.code[blob.id] = code
            weakref.finalize(blob, self.code.pop, blob.id, None)
        self.code[blob.id].is_opted_out |= not is_wanted
        return blob

    def note_broadcast(self, broadcast: Broadcast[Any], value: Any) -> None:
        self._fingerprinter.broadcasts[broadcast._id] = Fingerprint(
            {"value": (found := self._fingerprinter.of_data(value)).digest}, found.constants
        )

    def name_of_pairs(self, pairs: object) -> bytes:
        found = self._fingerprinter.of_data(pairs)
        return digest_of(f"{found.digest} {found.constants}".encode()).encode()

    def name(self, *recipe: object) -> str:
        return self.shelf.name((self.surroundings.digest, recipe))

    def occurrence(self, topic: str) -> int:
        """Tells the rounds of a loop apart."""
        self._occurrences[topic] += 1
        return self._occurrences[topic]

    def announce(self, names: Iterable[str]) -> None:
        if not self.looks_only:
            self.shelf.announce(self.scratch.storage, names)

    def results(self, names: Sequence[str]) -> list[KeptResult | None]:
        return self.each(self._result, names)

    def each(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Threads only slow a local disk down."""
        return concurrently(function, items) if is_remote(self.shelf.folder) else list(map(function, items))

    def read_note(self, name: str) -> bytes | None:
        return self.shelf.get(self.scratch.storage, name)

    def write_note(self, name: str, content: bytes) -> None:
        if not self.looks_only:
            self.shelf.put(self.scratch.storage, name, content)

    def topics_of_read(self, paths: list[str], options: ReadOptions) -> list[object]:
        """Its packs are noted twice, to be found by another program, and by this one with other paths."""
        how = options, self._split_size
        return [(paths, how), (self.program, self.occurrence("read"), how)]

    def packs(self, topics: list[object], plan: Callable[[list[Pack]], list[Pack]]) -> list[Pack]:
        """What `plan` makes of the packs that earlier jobs noted under these topics. The last topic has precedence."""
        own = self.surroundings.parts["kubereduce"]
        names = [self.shelf.name(("packs", own, repr(topic))) for topic in topics]
        self.announce(names)
        notes: list[list[Pack]] = [pickle.loads(note) if note else [] for note in self.each(self.read_note, names)]
        packs = plan([pack for note in notes for pack in note])
        outdated = [name for name, note in zip(names, notes, strict=True) if _stamps(note) != _stamps(packs)]
        self.each(lambda name: self.write_note(name, pickle.dumps(packs)), outdated)
        return packs

    def _result(self, name: str) -> KeptResult | None:
        if (content := self.shelf.get(self.scratch.storage, name)) is None:
            return None
        kept = msgspec.msgpack.decode(content, type=KeptResult)
        try:
            for _ in self.scratch.read(stored.extent() for stored in kept.objects) if self._verifies else ():
                pass
        except KeptResultLost:
            return None
        return kept


def _stamps(packs: list[Pack]) -> list[list[bytes]]:
    return [pack.stamps for pack in packs]
