"""One coordinator's time in charge of a job that can outlive it.

The job ends when `final.json` is created. That record is create-only and survives the clean-up, so a job has one
outcome, and a coordinator that finds the record only finishes tidying up and repeats it. An outcome
enters the journal first, so a stale coordinator that writes the record late says what its replacement would have said.
The record is sealed with the job's key, in a last field, so that it stays JSON for anyone to read.
"""

import hmac
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from shlex import quote
from typing import Any

from kubereduce.base.errors import KubereduceError, StorageError, Superseded, TransientStorageError, UploadLost
from kubereduce.base.progress import Progress
from kubereduce.engine.protocol import records
from kubereduce.engine.recovery.journal import Concluded, DurableJournal, Uploading
from kubereduce.engine.scheduling.dispatcher import Watchers
from kubereduce.engine.scheduling.transport import Transport
from kubereduce.engine.settings import Settings
from kubereduce.io.commit import Output, open_output
from kubereduce.io.storage import Storage, concurrently, join
from kubereduce.io.storage.scratch import Scratch
from kubereduce.launch import driver
from kubereduce.launch.usercode.program import Program

_DISMISSAL_SECONDS = 3.0
_SEAL_FIELD = b',"seal":'


@dataclass
class Tenure:
    name: str
    run: str
    folder: str  # The job's own, under the scratch path.
    key: bytes
    settings: Settings
    storage: Storage
    transport: Transport
    watchers: Watchers
    clock: Callable[[], float]
    claim: Callable[[], None]  # Marks the job's folders as its own.
    program: Callable[[], AbstractContextManager[Program]]
    last_words: Callable[[], dict[str, bytes]] = dict  # More files to leave in the folder.
    cpu_seconds: Callable[[], float] = float  # The coordinator's own.
    may_be_unsealed: bool = False  # The job was begun by a version that did not seal its outcome.
    final_digest: str = ""
    journal: DurableJournal | None = None
    coordinator: driver.Coordinator | None = None

    def serve(self) -> Progress:
        """The job's outcome. Raises Superseded, or TransientStorageError if another coordinator should try again."""
        url = self.settings.output
        output = open_output(self.storage, url, self.run, self.settings.mode) if url else None
        final: Progress | None
        final, has_journal = _together(self._final, lambda: any(self.storage.list(join(self.folder, "journal"))))
        alone = False
        if final is None:
            try:
                final = self._announce(self._conclude(output, seems_new=not has_journal))
                alone = self.journal is not None and self.journal.past.concluded is None
            except Superseded:
                if (final := self._final()) is None:
                    raise
        self._tidy_up(output, alone)
        return final

    def _tidy_up(self, output: Output | None, alone: bool) -> None:
        """The outcome stands, so a store that refuses to delete costs only a warning."""
        if output:
            output.withdraw(alone=alone)
            if not (self.journal and self.journal.incarnation == 1):
                output.sweep()
        try:
            concurrently(self.storage.delete_tree, [join(self.folder, name) for name in ("data", "journal")])
        except TransientStorageError:
            raise
        except StorageError as error:
            print(f"kubereduce: {error}; `kubereduce gc {quote(self.folder)}` removes what is left", flush=True)

    def _take_over(self, scratch: Scratch, output: Output | None, seems_new: bool) -> DurableJournal:
        def open_journal() -> DurableJournal:
            folder = join(self.folder, "journal")
            self.journal = DurableJournal(scratch, folder, lambda: self._final() is not None, self.claim, seems_new)
            return self.journal

        ahead = [output.look_ahead] if output and seems_new else []
        probe = partial(self.storage.require_conditional_put, self.folder)
        journal: DurableJournal = _together(open_journal, probe, *ahead)[0]
        return journal

    def _conclude(self, output: Output | None, seems_new: bool) -> Progress:
        scratch = self._scratch()
        try:
            self.journal = self._take_over(scratch, output, seems_new)
            ending = self.journal.past.concluded or self._compute(self.journal, scratch, output)
            if output and ending.parts is not None:
                output.commit(ending.parts, self.journal.fence, ending.tables, self.journal.glance)
            else:
                self.journal.fence()
            return records.decode(ending.outcome, Progress)
        except KubereduceError as error:
            if driver.is_for_a_successor(error):
                raise
            if isinstance(error, UploadLost) and self.journal and self.journal.allows_uploads:
                self.journal.record(Uploading(False))
                self.journal.fence()
                print("kubereduce: the store has dropped an upload, so the output is written again", flush=True)
                raise Superseded("the workers have gone, so a new coordinator must write the output") from None
            outcome = driver.failed(self.coordinator.progress() if self.coordinator else Progress(), error)
            if self.journal:
                self.journal.record(Concluded(None, records.encode(outcome)))
                self.journal.fence()  # A stale coordinator's failures are not the job's.
            print(f"kubereduce: the job failed: {error}", flush=True)
            return outcome

    def _compute(self, journal: DurableJournal, scratch: Scratch, output: Output | None) -> Concluded:
        with self.program() as program:
            coordinator = self.coordinator = driver.Coordinator(
                self.name, program, self.settings, scratch, journal, self.transport, self.watchers, self.clock
            )
            if output:
                output.check(())
            ending = coordinator.run_main(output, patience=_DISMISSAL_SECONDS)
            outcome = coordinator.succeeded(ending.result, needs_json=True)
        entry = Concluded(ending.parts if ending.written else None, records.encode(outcome), ending.tables)
        journal.record(entry)
        return entry

    def _announce(self, outcome: Progress) -> Progress:
        """Returns the outcome that stands."""
        files = self.last_words()
        outcome.traffic += self.storage.meter.take()
        outcome.cpu_seconds += self.cpu_seconds()
        if self.coordinator:
            files["history.json"] = records.encode(self.coordinator.history(outcome))
        concurrently(lambda name: self.storage.put(join(self.folder, name), files[name]), files)
        sealed = self._sealed(records.encode(outcome))
        if self.storage.put_new(join(self.folder, records.FINAL), sealed):
            self.final_digest = records.digest(sealed)
            return outcome
        return self._final() or outcome

    def _final(self) -> Progress | None:
        url = join(self.folder, records.FINAL)
        if (data := self.storage.read_if_present(url)) is None:
            return None
        record = data.rpartition(_SEAL_FIELD)[0] + b"}"
        try:
            if not (hmac.compare_digest(data, self._sealed(record)) or self.may_be_unsealed):
                raise ValueError("it is damaged or was tampered with, and was not loaded")
            final = records.decode(data, Progress)
        except ValueError as error:
            raise StorageError(f"{url}, the record of the job's outcome, failed verification: {error}") from None
        self.final_digest = records.digest(data)
        return final

    def _sealed(self, record: bytes) -> bytes:
        return b'%s%s"%s"}' % (record[:-1], _SEAL_FIELD, self._scratch().seal("final", 0, record).hex().encode())

    def _scratch(self) -> Scratch:
        return Scratch(self.storage, join(self.folder, "data"), self.key, driver.shelf_of(self.settings))


def _together(*steps: Callable[[], Any]) -> list[Any]:
    """A small job's time goes to requests that wait for one another."""
    return concurrently(lambda step: step(), steps)
