"""The commits that keep what stands: `--append` and `--replace-partitions`.

The commit is still one conditional write of `_SUCCESS`, but a job that loses the race reads what won, and tries again
on top of that. Three things follow:

- Another job's uncommitted parts may yet be committed, so they are never touched. Only a commit of the whole output
  discards them. That changes `origin`, and a job that sees a new origin publishes its parts afresh.
- `_SUCCESS` names every run that has added to it, so a replay finds that it has committed, whatever came after.
- The folder is listed only after a crash, so adding to a table costs the same requests however large it is.
"""

from collections.abc import Iterable

from kubereduce.base.errors import OutputError, StorageError
from kubereduce.io.commit import layout
from kubereduce.io.commit.commit import Fence, Output
from kubereduce.io.commit.leftovers import FolderSurvey, take_survey
from kubereduce.io.commit.manifest import Manifest, decode_manifest
from kubereduce.io.commit.parts import Part, public_names
from kubereduce.io.commit.refusal import refuse_replacing_input
from kubereduce.io.commit.table import Table
from kubereduce.io.commit.versions import Change, next_indexes, origin_of
from kubereduce.io.storage import Storage, join

_PUBLISHING = "publishing-"  # In the staging folder, a mark for each attempt that may have left parts outside it.


class GrowingOutput(Output):
    def __init__(self, storage: Storage, url: str, run: str, replace_partitions: bool) -> None:
        super().__init__(storage, url, run, overwrite=True)
        self.takes_uploads = False  # Only the commit can number the parts, and it may have to name them again.
        self._replace_partitions = replace_partitions
        self._inputs: list[str] = []
        self._marks: set[str] = set()
        self._dropped: set[str] = set()

    def check(self, inputs: Iterable[str]) -> None:
        """A job may read the table that it adds to."""
        super().check(())
        if self._replace_partitions:
            self._inputs += inputs

    def kept(self) -> Manifest | None:
        self.check(())
        return self._earlier

    def check_parts(self, parts: list[Part], tables: dict[str, Table]) -> None:
        if self._replace_partitions and (earlier := self.kept()):
            replaced = self._change(parts, tables, layout.new_publication(), earlier).replaced_in(earlier)
            refuse_replacing_input(self._storage, self.url, replaced, self._inputs)

    def drop(self, folders: Iterable[str]) -> None:
        """Commit the removal of these folders' parts. It races and crashes as their replacement by nothing would."""
        self._dropped = set(folders)
        self.commit([], lambda: None)

    def _try_commit(self, parts: list[Part], tables: dict[str, Table], fence: Fence) -> Manifest | None:
        while True:
            data, standing = self._standing()
            if standing is not None and standing.has_committed(self.run):
                return standing
            publication = layout.new_publication()
            change = self._change(parts, tables, publication, standing)
            change.applied_to(standing)  # A conflict is refused before any part can be seen.
            with self._publishing(publication, change.named):
                self._marks.add(mark := join(self.staging, _PUBLISHING + publication))
                self._storage.put(mark, b"")
                self._publish(change.named)
                self._flush(change.named)
                is_whole = not self._damaged(change)
                if is_whole and (manifest := self._swap_in(change, publication, data, standing, fence)):
                    return manifest
            self._unpublish(publication, change.named)
            if origin_of(self._standing()[1]) == origin_of(standing):
                return None

    def _swap_in(
        self, change: Change, publication: str, data: bytes | None, standing: Manifest | None, fence: Fence
    ) -> Manifest | None:
        """None if these parts cannot be committed any more. Each turn that is lost is another job's commit."""
        origin = origin_of(standing)
        while origin_of(standing) == origin and not (standing and standing.has_committed(self.run)):
            manifest = change.applied_to(standing)
            if standing and standing.discards and layout.has_staging(self._storage, self.url, standing.run):
                manifest.discards += standing.discards  # Its job has not finished removing them.
            fence()
            if self._write_success(data, manifest, publication):
                self._take_back_if_damaged(change, manifest, data)
                return manifest
            expected, (data, standing) = data, self._standing()
            if data == expected:
                raise self._disturbed()
        return None

    def _take_back_if_damaged(self, change: Change, manifest: Manifest, before: bytes | None) -> None:
        """Parts can go between the last look and the commit, if gc is told that this job is over."""
        try:
            damaged = self._damaged(change)
        except StorageError:  # The commit stands, and tidying up will report the fault.
            return
        while damaged:
            data, standing = self._standing()
            if standing is None or damaged.isdisjoint(standing.paths()):  # A later commit has replaced them.
                return
            if standing != manifest:
                restored = change.taken_from(standing).encode()
            else:
                restored = before or Manifest(run=layout.new_run(), parts=[], origin=manifest.origin).encode()
            if self._storage.swap(self._success, data, restored):
                raise self._disturbed()

    def _survey_after(self, manifest: Manifest, fence: Fence) -> FolderSurvey:
        marks = {entry.url for entry in self._storage.list(self.staging) if f"/{_PUBLISHING}" in entry.url}
        if marks - self._marks:
            return take_survey(self._storage, self.url)
        return FolderSurvey(dict.fromkeys(manifest.discards, 0))

    def _change(
        self, parts: list[Part], tables: dict[str, Table], publication: str, standing: Manifest | None
    ) -> Change:
        named = public_names(self.url, parts, self.run + publication, next_indexes(standing))
        replaced = {part.folder for part in parts if not part.stands_for} if self._replace_partitions else set()
        if self._replace_partitions:  # A named write without partitions is one itself, even if it has no files.
            replaced.update(folder for folder, table in tables.items() if not table.partition_by)
            replaced -= {folder for folder, table in tables.items() if table.of_errors}
        seen = frozenset(self._earlier.paths() if self._earlier else ())
        return Change(self.url, self.run, named, tables, frozenset(replaced | self._dropped), seen, bool(self._dropped))

    def _damaged(self, change: Change) -> set[str]:
        def is_damaged(path: str) -> bool:
            entry = self._storage.stat(join(self.url, path))
            return entry is None or entry.size != change.named[path].size

        return {path for path, bad in zip(change.named, self._each(is_damaged, change.named), strict=True) if bad}

    def _standing(self) -> tuple[bytes | None, Manifest | None]:
        data = self._storage.read_if_present(self._success)
        if (manifest := decode_manifest(data, self.url)) is None and data is not None:
            raise self._disturbed()
        return data, manifest

    def _lost_race(self) -> OutputError:
        return self._disturbed()


def open_output(storage: Storage, url: str, run: str, mode: layout.Mode) -> Output:
    if mode in ("append", "replace_partitions"):
        return GrowingOutput(storage, url, run, replace_partitions=mode == "replace_partitions")
    return Output(storage, url, run, overwrite=mode == "overwrite")
