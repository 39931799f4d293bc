"""What a replacement coordinator needs in order to redo only unfinished work.

The journal is a series of numbered, create-only objects. A replacement takes the next number, so its predecessor's next
write fails: that is the fence. Entries are written in batches, so a crash forgets the last moments, which are redone.
"""

from __future__ import annotations

import hmac
import threading
import zlib
from collections.abc import Callable, Iterable

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from kubereduce.base.errors import StorageError, Superseded
from kubereduce.base.progress import Failure
from kubereduce.base.sizes import MIB
from kubereduce.engine.protocol.tasks import TaskResult
from kubereduce.engine.recovery.relay import Relay
from kubereduce.io.commit import Part
from kubereduce.io.commit.table import Table
from kubereduce.io.storage import concurrently, join
from kubereduce.io.storage.scratch import HEADER_BYTES, Scratch

FORMAT_VERSION = 1
PACKAGES = "packages"  # The one question whose answer outlasts a fresh start, since the pods keep what they installed.
_BATCH_BYTES = 2 * MIB  # Writing and reading one takes several copies of it.
_LEAST_FLUSH_SECONDS = 0.5
_SHARE_AT_RISK = 0.01  # Of the time that a coordinator has run, which is what its crash may cost.


class _Entry(Struct, tag=True):
    pass


class Remembered(_Entry):
    """An answer from the outside world, such as a listing, that a replay must be given again."""

    question: str
    answer: bytes  # Compressed: the listing of a large input is tens of megabytes, and repeats itself.


class Won(_Entry):
    stage: str
    task: int
    node: str
    result: TaskResult


class Failed(_Entry):
    stage: str
    task: int
    failure: Failure


class Freed(_Entry):
    names: list[str]


class Placed(_Entry):
    node_rules: dict[str, list[int]]


class Restarted(_Entry):
    """Everything before this is void."""


class Concluded(_Entry):
    """`main` has returned, or the job has failed. All that remains is to commit these parts, and to say so."""

    parts: list[Part] | None  # None if there is nothing to commit.
    outcome: bytes  # A Progress as JSON, which unlike MessagePack holds an integer of any size.
    tables: dict[str, Table] = {}


class Uploading(_Entry):
    """Whether parts may wait as unfinished uploads. Once one is lost, the writes are done again without."""

    allowed: bool


Entry = Remembered | Won | Failed | Freed | Placed | Restarted | Concluded | Uploading


class _Version(Struct):
    version: int


class _Batch(_Version):
    entries: list[Entry]


class Past:
    """What earlier coordinators of this job recorded."""

    def __init__(self) -> None:
        self.answers: dict[str, bytes] = {}
        self.stages: dict[str, list[Won | Failed]] = {}
        self.freed: set[str] = set()
        self.node_rules: dict[str, list[int]] = {}
        self.concluded: Concluded | None = None
        self.allows_uploads = False
        self.tasks_done = 0

    def cached(self) -> set[str]:
        """The objects that workers may still have in memory, and that a replay may read."""
        results = (entry.result for entries in self.stages.values() for entry in entries if isinstance(entry, Won))
        return {name for result in results for name in result.held} - self.freed

    def add(self, entry: Entry) -> None:
        match entry:
            case Remembered():
                self.answers[entry.question] = entry.answer
            case Won() | Failed():
                self.stages.setdefault(entry.stage, []).append(entry)
                self.tasks_done += isinstance(entry, Won)
            case Freed():
                self.freed.update(entry.names)
            case Placed():
                self.node_rules |= entry.node_rules
            case Restarted():
                self.answers = {PACKAGES: self.answers[PACKAGES]} if PACKAGES in self.answers else {}
                self.stages, self.freed = {}, set()
            case Concluded():
                self.concluded = entry
            case Uploading():
                self.allows_uploads, self.concluded = entry.allowed, None


class Journal:
    """A local run has no successor, so this one keeps nothing."""

    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self.allows_uploads = True
        self.past = Past()
        self.incarnation = 0

    def record(self, entry: Entry) -> None:
        pass

    def relay(self, won: Won) -> None:
        """Record a task whose output rode in its report, and is too large to ride in the journal."""

    def remember(self, question: str, ask: Callable[[], bytes]) -> bytes:
        return ask()

    def keep(self, names: Iterable[str]) -> None:
        """`main` has read these scratch objects, so a replay of it will too."""

    def free(self, names: list[str]) -> None:
        """Delete scratch objects that nothing refers to."""
        self._scratch.storage.delete(map(self._scratch.url, names))

    def fence(self) -> None:
        """Make all entries durable. Raises Superseded unless this is still the job's coordinator."""


class DurableJournal(Journal):
    def __init__(
        self,
        scratch: Scratch,
        folder: str,
        is_over: Callable[[], bool],
        claim: Callable[[], None] = lambda: None,
        seems_new: bool = False,
    ) -> None:
        """Takes the job over. `is_over` tells whether it has ended, after which the journal is removed.

        `claim` comes before the first object, so that gc can tell whose the journal is. `seems_new` spares a listing.
        """
        super().__init__(scratch)
        self._folder = folder
        self._is_over = is_over
        self._pending: list[Entry] = []
        self._kept: set[str] = set()
        self._relay = Relay(scratch)
        self._writing = threading.Lock()
        self._superseded = False
        self._next = 0
        self._age = 0.0  # The sum of the pauses before its batches.
        if not seems_new:
            self._catch_up()
        if not self._next:
            claim()
        while not self._put([] if self._next else [msgspec.Raw(msgspec.msgpack.encode(Uploading(True)))]):
            self._catch_up()
        # A job that was begun without uploads goes on so, or its writes would not be found here.
        self.allows_uploads = self._next == 1 or self.past.allows_uploads
        self.incarnation = self._next
        self._require_unfinished()

    @property
    def flush_seconds(self) -> float:
        """The pause between batches. It grows, so that the journal of a long job stays quick to read."""
        return max(_LEAST_FLUSH_SECONDS, self._age * _SHARE_AT_RISK)

    def record(self, entry: Entry) -> None:
        self._pending.append(entry)
        if isinstance(entry, Concluded):
            self._relay.drop()

    def relay(self, won: Won) -> None:
        stored = won.result.stored
        assert stored and stored.inline
        self._relay.add(stored.name, stored.inline)
        self.record(replace(won, result=replace(won.result, stored=replace(stored, inline=None))))

    def remember(self, question: str, ask: Callable[[], bytes]) -> bytes:
        if (known := self.past.answers.pop(question, None)) is not None:
            return zlib.decompress(known)
        answer = ask()
        self.record(Remembered(question, zlib.compress(answer, 1)))
        return answer

    def keep(self, names: Iterable[str]) -> None:
        self._kept.update(names)

    def free(self, names: list[str]) -> None:
        """They go once the journal says so, and with it the results that were made from them."""
        if names := [name for name in names if name not in self._kept]:
            self.record(Freed(names))
            self._relay.drop(names)

    def flush(self, is_last: bool = False) -> None:
        """Another thread may call this, every `flush_seconds`."""
        if self._pending and (is_last or not self._relay.holds_back(self.flush_seconds)):
            self._age += self.flush_seconds
            self._write()

    def fence(self) -> None:
        self._write()
        self._require_unfinished()

    def glance(self) -> None:
        """A fence in half the time. It misses a replacement that ends the job between its two requests.

        The next glance does not, so after two the entries that were pending at the first are durable.
        """
        concurrently(lambda step: step(), [self._require_unfinished, self._write])

    def _require_unfinished(self) -> None:
        if self._is_over():  # Then the number was free only because the journal is gone.
            self._superseded = True
            raise Superseded("another coordinator has finished this job")

    def _write(self) -> None:
        """All that is pending now, in one object at the least."""
        with self._writing:
            left = self._relay.settle(self._lead_with)
            while True:
                encoded = _first_batch(self._pending[:left])
                self._superseded = self._superseded or not self._put(encoded)
                if self._superseded:
                    raise Superseded("a newer coordinator has taken this job over")
                entries, self._pending[: len(encoded)] = self._pending[: len(encoded)], []
                super().free([name for entry in entries if isinstance(entry, Freed) for name in entry.names])
                if not (left := left - len(entries)):
                    return

    def _lead_with(self, never_stored: list[str]) -> int:
        """Returns how many entries are pending. The write may stop halfway, and must not then name what is missing."""
        if never_stored:
            self._pending.insert(0, Freed(never_stored))
        return len(self._pending)

    def _put(self, entries: list[msgspec.Raw]) -> bool:
        body = msgspec.msgpack.encode({"version": FORMAT_VERSION, "entries": entries})
        sealed = self._scratch.seal("journal", self._next, body) + body
        created = self._scratch.storage.put_new(self._url(self._next), sealed)
        self._next += created
        return created

    def _catch_up(self) -> None:
        count = sum(1 for _ in self._scratch.storage.list(self._folder))
        for entries in concurrently(self._read, range(self._next, count)):
            self._next += 1
            for entry in entries:
                self.past.add(entry)

    def _read(self, number: int) -> list[Entry]:
        sealed = self._scratch.storage.read_if_present(self._url(number)) or b""
        header, body = sealed[:HEADER_BYTES], sealed[HEADER_BYTES:]
        if not hmac.compare_digest(header, self._scratch.seal("journal", number, body)):
            raise StorageError(
                f"the journal object {self._url(number)} failed verification: "
                "it is missing, damaged or was tampered with, and was not loaded"
            )
        try:
            if (version := msgspec.msgpack.decode(body, type=_Version).version) == FORMAT_VERSION:
                return msgspec.msgpack.decode(body, type=_Batch).entries
            problem = f"it is in format {version}, not {FORMAT_VERSION}"
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            problem = str(error)
        raise StorageError(
            f"the journal object {self._url(number)} was written by another version of kubereduce ({problem}): "
            "give the job an image whose tag does not move, and run it again"
        )

    def _url(self, number: int) -> str:
        return join(self._folder, f"{number:08}")


def _first_batch(entries: list[Entry]) -> list[msgspec.Raw]:
    batch, size = [], 0
    for entry in entries:
        batch.append(msgspec.Raw(msgspec.msgpack.encode(entry)))
        if (size := size + len(batch[-1])) >= _BATCH_BYTES:
            break
    return batch
