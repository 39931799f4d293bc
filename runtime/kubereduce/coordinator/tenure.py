"""One coordinator's time in charge of a job that can outlive it.

The job ends when `final.json` is created. That record is create-only and survives the clean-up, so a job has one
outcome, and a coordinator that finds the record only finishes tidying up and repeats it. An outcome
enters the journal first, so a stale coordinator that writes the record late says what its replacement would have said.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

import msgspec

from kubereduce.coordinator import driver
from kubereduce.coordinator.hub import Hub, Watchers
from kubereduce.coordinator.journal import Concluded, DurableJournal
from kubereduce.coordinator.network import Transport
from kubereduce.errors import KubereduceError, StorageError, Superseded, TransientStorageError
from kubereduce.output import Output
from kubereduce.protocol.messages import Setup
from kubereduce.protocol.progress import Progress
from kubereduce.scratch import Scratch
from kubereduce.settings import Settings
from kubereduce.storage import Storage, concurrently, join
from kubereduce.usercode.program import Program

_DISMISSAL_SECONDS = 3.0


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
    journal: DurableJournal | None = None
    hub: Hub | None = None

    def serve(self) -> Progress:
        """The job's outcome. Raises Superseded, or TransientStorageError if another coordinator should try again."""
        url = self.settings.output
        output = Output(self.storage, url, self.run, self.settings.overwrite) if url else None
        final = self._final()
        if final is None:
            self.storage.require_conditional_put(self.folder)
            try:
                final = self._announce(self._conclude(output))
            except Superseded:
                if (final := self._final()) is None:
                    raise
        self._tidy_up(output)
        return final

    def _tidy_up(self, output: Output | None) -> None:
        """The outcome stands, so a store that refuses to delete costs only a warning."""
        if output:
            output.withdraw()
            if not (self.journal and self.journal.incarnation == 1):
                output.sweep()
        try:
            concurrently(self.storage.delete_tree, [join(self.folder, name) for name in ("data", "journal")])
        except TransientStorageError:
            raise
        except StorageError as error:
            print(f"kubereduce: {error}; `kubereduce gc` removes what is left in {self.folder}", flush=True)

    def _conclude(self, output: Output | None) -> Progress:
        scratch = Scratch(self.storage, join(self.folder, "data"), self.key)
        try:
            folder = join(self.folder, "journal")
            self.journal = DurableJournal(scratch, folder, lambda: self._final() is not None, self.claim)
            ending = self.journal.past.concluded or self._compute(self.journal, scratch, output)
            if output and ending.parts is not None:
                output.commit(ending.parts, self.journal.fence)
            else:
                self.journal.fence()
            return msgspec.json.decode(ending.outcome, type=Progress)
        except KubereduceError as error:
            if isinstance(error, Superseded | TransientStorageError) and not error.failure:
                raise
            outcome = driver.failed(self.hub.progress() if self.hub else Progress(), error)
            if self.journal:
                self.journal.record(Concluded(None, msgspec.json.encode(outcome)))
                self.journal.fence()  # A stale coordinator's failures are not the job's.
            print(f"kubereduce: the job failed: {error}", flush=True)
            return outcome

    def _compute(self, journal: DurableJournal, scratch: Scratch, output: Output | None) -> Concluded:
        with self.program() as program:
            tuning = self.settings.tuning
            setup = Setup(self.storage.config, scratch.folder, program.bundle, tuning.buffer_bytes, tuning.batch_pairs)
            hub = self.hub = Hub(self.name, self.settings, setup, self.transport, journal, self.watchers, self.clock)
            try:
                if output:
                    output.check(())
                ending = driver.run_main(program, hub, scratch, self.settings, output, is_local=False)
            finally:
                hub.dismiss_hosts(_DISMISSAL_SECONDS)
            outcome = driver.succeeded(hub, ending.result, needs_json=True)
        entry = Concluded(ending.parts if ending.written else None, msgspec.json.encode(outcome))
        journal.record(entry)
        return entry

    def _announce(self, outcome: Progress) -> Progress:
        """Returns the outcome that stands."""
        files = self.last_words()
        if self.hub:
            files["history.json"] = msgspec.json.encode(self.hub.tracker.history(outcome))
        concurrently(lambda name: self.storage.put(join(self.folder, name), files[name]), files)
        if self.storage.put_new(join(self.folder, "final.json"), msgspec.json.encode(outcome)):
            return outcome
        return self._final() or outcome

    def _final(self) -> Progress | None:
        url = join(self.folder, "final.json")
        data = self.storage.read_if_present(url)
        try:
            return None if data is None else msgspec.json.decode(data, type=Progress)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise StorageError(f"{url}, the record of the job's outcome, is damaged: {error}") from None
