"""The commit. Readers see the old output or the new one, whoever crashes, races or wakes up late.

1. Parts get their public names, which belong to this one attempt (see `layout`) or to their upload (see `uploads`).
2. `_SUCCESS` is written on condition that it is still what `check` saw. That is the commit.
3. What it made obsolete is removed.

A fence can pass just before a coordinator is replaced, so safety does not rest on it. It rests on one rule: a part is
deleted only by the attempt that published it, or once `_SUCCESS` has changed so that its condition must fail. An upload
is every attempt's, so the first holds only for a coordinator that is known to be alone, and after the second no attempt
may count on it.
"""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from kubereduce.base.errors import KubereduceError, OutputError, StorageError, TransientStorageError, UploadLost
from kubereduce.io.commit import layout
from kubereduce.io.commit.leftovers import FolderSurvey, remove_dead_run, remove_parts, staged_runs, take_survey
from kubereduce.io.commit.manifest import Manifest, decode_manifest, read_manifest
from kubereduce.io.commit.owner import Claim, LocalOwner, Owner, local_liveness, read_owner, remove_owned
from kubereduce.io.commit.parts import Part, listed, public_names
from kubereduce.io.commit.refusal import refuse_input_inside, replaceable_commit
from kubereduce.io.commit.table import Table
from kubereduce.io.storage import UPLOAD_NOTE, Storage, absolute, concurrently, is_remote, join

log = logging.getLogger(__name__)

Fence = Callable[[], None]
Item = TypeVar("Item")
Result = TypeVar("Result")


class Output:
    """One coordinator's handle on a job's output folder. A replacement coordinator has the same `run`."""

    def __init__(self, storage: Storage, url: str, run: str, overwrite: bool) -> None:
        if not layout.RUN.fullmatch(run):
            raise ValueError(f"{run!r} is not a run id")
        self.url = absolute(url)
        self.run = run
        self.staging = layout.staging_folder(self.url, run)
        self.takes_uploads = is_remote(self.url)
        self._storage = storage
        self._overwrite = overwrite
        self._success = join(self.url, layout.SUCCESS)
        self._missing_folders = _missing_folders(self.url)
        self._has_looked = self._accepted = False
        self._earlier_data: bytes | None = None
        self._earlier: Manifest | None = None
        self._claim: Claim | None = None
        self._withdrawable: set[str] = set()  # Our publications of which no `_SUCCESS` can still be on its way.
        self._is_in_doubt = False  # A `_SUCCESS` of ours may be.
        self._spent_notes: set[str] = set()

    def check(self, inputs: Iterable[str]) -> None:
        """Refuse an output that is taken, or whose overwriting would delete one of `inputs`.

        The first call settles which `_SUCCESS`, if any, the commit may replace. Later calls make no request.
        """
        if not self._accepted:
            self._look()
            self._storage.require_conditional_put(self.staging)
            self._accepted = True
        if self._earlier is not None and not self._earlier.has_committed(self.run):
            refuse_input_inside(self._storage, self.url, inputs)

    def look_ahead(self) -> None:
        """Make the requests of `check` now, beside others. A fault is left for it to meet again."""
        with suppress(KubereduceError):
            self._look()

    def kept(self) -> Manifest | None:
        """The commit that this job adds to, as it stood at the start."""
        return None

    def check_parts(self, parts: list[Part], tables: dict[str, Table]) -> None:
        """Refuse what the job has staged, if committing it would delete an input that `check` was given."""

    def claim(self, owner: Owner) -> None:
        """Mark the staging folder as `owner`'s, and clear away the runs that are known to have died here."""
        self.check(())
        for run in staged_runs(self._storage, self.url) - {self.run}:
            folder = layout.staging_folder(self.url, run)
            with suppress(StorageError):  # Another user's leftovers do no harm.
                rival = read_owner(self._storage, folder)
                if rival and isinstance(rival.by, LocalOwner) and local_liveness(rival.by, folder) == "dead":
                    remove_dead_run(self._storage, self.url, run)
        self._claim = Claim(self._storage, self.staging, owner)

    def commit(
        self, parts: list[Part], fence: Fence, tables: dict[str, Table] | None = None, glance: Fence | None = None
    ) -> list[str]:
        """Publish and commit `parts`, and return their URLs. `fence` raises in a stale coordinator.

        If another coordinator of this run has committed, before or meanwhile, its parts stand and are returned.
        After UploadLost, the run may commit other parts. `glance` is a quicker fence, for before the commit.
        """
        self.check(())
        glance = glance or fence
        glance()
        if self._earlier is not None and self._earlier.has_committed(self.run):
            manifest = self._earlier
        else:
            manifest = self._try_commit(parts, tables or {}, glance) or self._commit_of_this_run(parts, fence)
        self._finish(manifest, fence)
        return [join(self.url, path) for path in manifest.paths_of(self.run)]

    def withdraw(self, fence: Fence = lambda: None, alone: bool = False) -> bool:
        """Remove what this run has written, unless it is committed. Stop its tasks first.

        `alone` says that no other coordinator has tried to commit this run, or will.
        Returns False if something had to be left for gc. It raises only what `fence` raises, so that the failure which
        led here is the one reported.
        """
        try:
            clean = self._withdraw(fence, alone)
        except (StorageError, OutputError) as error:
            if self._accepted:  # Otherwise the check has just reported the same fault.
                log.warning("%s; `kubereduce gc %s` removes what is left", error, self.url)
            clean = False
        finally:
            self._release()
        with suppress(OSError):
            for folder in self._missing_folders:
                if os.path.lexists(folder):
                    os.rmdir(folder)
        return clean

    def sweep(self) -> None:
        """Remove the parts that a stale coordinator published while the commit was tidying up. The job must be over."""
        try:
            parts = take_survey(self._storage, self.url).parts_of(self.run)
            standing = read_manifest(self._storage, self.url)
            if standing is not None and standing.has_committed(self.run):
                remove_parts(self._storage, self.url, set(parts).difference(standing.paths()))
        except TransientStorageError:
            raise
        except (StorageError, OutputError) as error:
            log.warning("cannot look for stray parts: %s", error)

    def _look(self) -> None:
        if not self._has_looked:
            self._earlier_data = replaceable_commit(self._storage, self.url, self.run, self._overwrite)
            self._earlier = decode_manifest(self._earlier_data, self.url)
            self._has_looked = True

    def _try_commit(self, parts: list[Part], tables: dict[str, Table], fence: Fence) -> Manifest | None:
        """None if a rival came first, or took the parts away."""
        publication = layout.new_publication()
        named = public_names(self.url, parts, self.run + publication, {})
        if self._earlier and not named.keys().isdisjoint(self._earlier.discards):
            return None  # A predecessor completed these uploads, and the job that committed since may yet delete them.
        with self._publishing(publication, named):
            self._publish(named)
            self._flush(named)
            survey = self._fenced_survey(fence)
            manifest = Manifest(
                run=self.run,
                parts=listed(named),
                discards=self._obsolete(survey, named),
                tables=tables,
                origin=self.run + publication,
                settled=self._earlier.settled if self._earlier else [],
            )
            if _is_whole(manifest, survey) and self._write_success(self._earlier_data, manifest, publication):
                return manifest
        self._unpublish(publication, named)
        return None

    def _fenced_survey(self, fence: Fence) -> FolderSurvey:
        steps: list[Callable[[], FolderSurvey | None]] = [lambda: take_survey(self._storage, self.url), fence]
        survey, _ = self._each(lambda step: step(), steps)
        assert survey is not None
        return survey

    @contextmanager
    def _publishing(self, publication: str, paths: Iterable[str]) -> Iterator[None]:
        """A failure takes the parts back. One that has vanished only ends the block."""
        self._withdrawable.add(publication)
        try:
            with suppress(FileNotFoundError):
                yield
        except KubereduceError:
            with suppress(StorageError, OutputError):
                self._unpublish(publication, paths)
            raise

    def _publish(self, named: dict[str, Part]) -> None:
        def publish(path: str) -> None:
            part, url = named[path], join(self.url, path)
            if part.upload:
                self._storage.complete(part.upload)
                self._spent_notes.add(part.staged + UPLOAD_NOTE)
            if (source := part.upload.url if part.upload else part.staged) != url:
                self._storage.copy(source, url, part.size)

        self._each(publish, named)

    def _each(self, request: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return concurrently(request, items) if is_remote(self.url) else list(map(request, items))

    def _flush(self, paths: Iterable[str]) -> None:
        """After a power cut, `_SUCCESS` must not stand without the parts, or without the folders that lead to them."""
        below = {""}
        for path in paths:
            while path not in below:
                below.add(path)
                path = os.path.dirname(path)
        self._storage.sync([*(join(self.url, path) for path in below), *map(os.path.dirname, self._missing_folders)])

    def _obsolete(self, survey: FolderSurvey, ours: dict[str, Part]) -> list[str]:
        """The earlier output, and the parts of every attempt that began before our commit and so cannot follow it."""
        earlier = set(self._earlier.paths() + self._earlier.discards) if self._earlier else set()
        doomed = [path for path in survey.parts if path in earlier or layout.run_of(path) in survey.staged_runs]
        return [path for path in doomed if path not in ours]

    def _write_success(self, earlier: bytes | None, manifest: Manifest, publication: str) -> bool:
        if is_remote(self.url):  # A PUT that we give up on may still land.
            self._withdrawable.remove(publication)
            self._is_in_doubt = True
        try:
            written = self._storage.swap(self._success, earlier, manifest.encode())
        except StorageError as error:
            if not isinstance(error, TransientStorageError):  # The store has answered, with a refusal.
                self._withdrawable.add(publication)
                self._is_in_doubt = False
            raise
        self._withdrawable.add(publication)
        self._is_in_doubt = False
        return written

    def _unpublish(self, publication: str, paths: Iterable[str]) -> None:
        if publication in self._withdrawable:
            standing = read_manifest(self._storage, self.url)
            ours = {path for path in paths if layout.publication_of(path) == publication}
            remove_parts(self._storage, self.url, ours.difference(standing.paths() if standing else ()))

    def _commit_of_this_run(self, parts: list[Part], fence: Fence) -> Manifest:
        fence()
        data = self._storage.read_if_present(self._success)
        standing = decode_manifest(data, self.url)
        if standing is not None and standing.has_committed(self.run):
            return standing
        if standing is not None and data != self._earlier_data:
            raise self._lost_race()
        if any(part.upload for part in parts):
            raise UploadLost(f"parts in {self.url} expired or were removed while the job was running: run it again")
        raise self._disturbed()

    def _finish(self, manifest: Manifest, fence: Fence) -> None:
        """The job has succeeded, so a failure to tidy up is only a warning."""
        try:
            self._remove_all_but(manifest, self._survey_after(manifest, fence))
        except StorageError as error:
            log.warning("the output is committed, but %s; `kubereduce gc %s` removes what is left", error, self.url)

    def _survey_after(self, manifest: Manifest, fence: Fence) -> FolderSurvey:
        """What there may be to remove. A commit whose parts have gone at the last moment is taken back."""
        survey = take_survey(self._storage, self.url)
        is_damaged = manifest.run == self.run and not _is_whole(manifest, survey)
        if is_damaged or set(survey.parts_of(self.run)).difference(manifest.paths()):
            if read_manifest(self._storage, self.url) != manifest:
                fence()  # We have been overwritten already, so a successor may be committing afresh.
            elif is_damaged:
                self._storage.delete([self._success])
                raise self._disturbed()
        return survey

    def _withdraw(self, fence: Fence, alone: bool) -> bool:
        if not any(self._storage.list(self.staging)) and not self._withdrawable:
            if not is_remote(self.url):  # A listing does not show empty folders.
                self._storage.delete_tree(self.staging)
            return True
        survey = take_survey(self._storage, self.url)
        standing = read_manifest(self._storage, self.url)
        if standing is not None and standing.has_committed(self.run):
            self._remove_all_but(standing, survey)
            return True
        fence()
        cannot_commit = (standing is not None and not self._overwrite) or (alone and not self._is_in_doubt)
        parts = survey.parts_of(self.run)
        harmless = [path for path in parts if cannot_commit or layout.publication_of(path) in self._withdrawable]
        remove_parts(self._storage, self.url, harmless)
        if len(harmless) < len(parts):  # Whoever published the others may be about to commit them.
            if self._is_in_doubt:
                log.warning("%s may have been committed: see its _SUCCESS, and run `kubereduce gc` on it", self.url)
            return False
        self._release()
        remove_owned(self._storage, self.staging, spent=self._spent_notes)
        return True

    def _remove_all_but(self, manifest: Manifest, survey: FolderSurvey) -> None:
        """Once this run has committed, none of its other attempts can."""
        obsolete = {path for path in manifest.discards if path in survey.parts}.union(survey.parts_of(self.run))
        remove_parts(self._storage, self.url, obsolete.difference(manifest.paths()))
        self._release()
        remove_owned(self._storage, self.staging, spent=self._spent_notes)
        self._withdrawable.clear()

    def _release(self) -> None:
        if self._claim is not None:
            self._claim.release()

    def _lost_race(self) -> OutputError:
        return OutputError(f"another job committed to {self.url} first, so this job's parts were withdrawn")

    def _disturbed(self) -> OutputError:
        return OutputError(f"files in {self.url} were changed or removed while the job was running: run it again")


def _is_whole(manifest: Manifest, survey: FolderSurvey) -> bool:
    return all(survey.parts.get(part.path) == part.size for part in manifest.parts)


def _missing_folders(url: str) -> list[str]:
    """The folders, innermost first, that writing to `url` will create and a failure should take away again."""
    missing = []
    while not is_remote(url) and not os.path.lexists(url):
        missing.append(url)
        url = os.path.dirname(url)
    return missing
