"""Removing what crashed and deleted jobs leave behind.

Nothing is removed on a guess. A folder goes only once its owner is proven dead, and committed output never does.
Given paths, nothing outside them is changed, wherever a record inside them points.
"""

import os
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Literal

from msgspec import Struct

from kubereduce.base.errors import KubereduceError, UsageError
from kubereduce.base.printing import is_for_printing
from kubereduce.io.commit.layout import STAGING, SUCCESS, run_of_job, staged_run, staging_folder
from kubereduce.io.commit.leftovers import remove_dead_run, remove_parts
from kubereduce.io.commit.manifest import read_manifest
from kubereduce.io.commit.owner import OWNER, ClusterJob, LocalOwner, Owner, local_liveness, read_owner, remove_owned
from kubereduce.io.commit.workspace import WORKSPACE
from kubereduce.io.storage import Storage, absolute, is_remote, join, parent

WORKING_FOLDERS = ("data", "journal")  # Of a job folder. The rest serves `logs` and `report` while the job exists.


class GarbageVerdict(Struct, frozen=True):
    state: Literal["live", "finished", "dead", "unknown"]  # A finished job's resource still exists.
    reason: str


class Finding(Struct, frozen=True):
    folder: str
    run: str
    outcome: Literal["removed", "live", "unknown", "outside", "failed"]
    reason: str


def collect_garbage(
    storage: Storage,
    paths: Iterable[str],
    ask_cluster: Callable[[ClusterJob], GarbageVerdict],
    assume_dead: Collection[str] = (),
    dry_run: bool = False,
) -> Iterator[Finding]:
    """Judge every run that has left something below `paths`, and remove the dead ones'.

    With no paths, these are the runs in this user's TMPDIR, with what they have left anywhere else.
    `assume_dead` names runs to remove although their death cannot be proven. It has no effect on a live run.
    """
    roots = list(map(absolute, paths))
    collector = _Collector(roots, ask_cluster, assume_dead, dry_run)
    folders = [folder for root in roots for folder in _folders_below(storage, root)] if roots else _workspaces()
    # Staging folders come last: one that has lost its own record is judged by the scratch folder that points to it.
    for folder in sorted(folders, key=lambda folder: _staged_run(folder) is not None):
        yield from collector.visit(storage, folder)


def collect_job(storage: Storage, deleted: ClusterJob, folder: str, output: str | None) -> Iterator[Finding]:
    """Remove what one deleted job has left, without looking at any other's."""

    def judge(owner: ClusterJob) -> GarbageVerdict:
        if owner == deleted:
            return GarbageVerdict("dead", "its job was deleted")
        return GarbageVerdict("live", "it is another job's, or another cluster's")

    collector = _Collector([absolute(path) for path in (folder, output) if path], judge, (), dry_run=False)
    yield from collector.visit(storage, folder)
    if output:  # A job that was deleted as it began may have marked only this.
        yield from collector.visit(storage, staging_folder(absolute(output), run_of_job(deleted.uid)))


class _Collector:
    def __init__(
        self,
        roots: list[str],
        ask_cluster: Callable[[ClusterJob], GarbageVerdict],
        assume_dead: Collection[str],
        dry_run: bool,
    ) -> None:
        self._roots = list(map(_real, roots))
        self._ask_cluster, self._assume_dead, self._dry_run = ask_cluster, assume_dead, dry_run
        self._visited: set[str] = set()
        self._unfinished_runs: set[str] = set()

    def visit(
        self, storage: Storage, folder: str, referrer: tuple[str, GarbageVerdict] | None = None
    ) -> Iterator[Finding]:
        """`referrer` is the run, with its verdict, whose record led here."""
        if folder in self._visited:
            return
        self._visited.add(folder)
        run = _staged_run(folder) or (referrer[0] if referrer else "")
        try:
            owner = _owner_of(storage, folder)
            if owner is None and not (_staged_run(folder) and _exists(storage, folder)):
                return
            run = owner.run if owner else run
            # A run's uncommitted parts lie beside its staging folder, and must go before it.
            if not self._may_change(needed := (parent(folder) or "/") if _staged_run(folder) else folder):
                if owner is None or isinstance(owner.by, LocalOwner):
                    self._unfinished_runs.add(run)
                yield Finding(needed, run, "outside", "it has leftovers too, but is outside the given paths")
                return
            verdict = self._judge(storage, folder, run, owner, referrer)
            if verdict.state == "live" or verdict.state == "unknown":
                yield Finding(folder, run, verdict.state, verdict.reason)
                return
            if _staged_run(folder):
                if not self._dry_run:
                    remove_dead_run(storage, parent(folder) or "/", run)
            else:
                assert owner is not None
                yield from self._follow(storage, folder, owner, verdict)
                if not self._remove_scratch(storage, folder, owner, verdict):
                    return
            yield Finding(folder, run, "removed", verdict.reason)
        except KubereduceError as error:
            self._unfinished_runs.add(run)
            yield Finding(folder, run, "failed", str(error))

    def _may_change(self, folder: str) -> bool:
        return not self._roots or any(_real(folder).startswith(root) for root in self._roots)

    def _judge(
        self, storage: Storage, folder: str, run: str, owner: Owner | None, referrer: tuple[str, GarbageVerdict] | None
    ) -> GarbageVerdict:
        if owner is None:
            verdict = GarbageVerdict("unknown", "nothing says whose it is")
        elif isinstance(owner.by, ClusterJob):
            verdict = self._ask_cluster(owner.by)
        else:
            verdict = _judge_local(owner.by, folder)
        if verdict.state != "unknown":
            return verdict
        if referrer is not None and referrer[0] == run:
            return referrer[1]
        manifest = read_manifest(storage, parent(folder) or "/") if _staged_run(folder) else None
        if manifest is not None and manifest.has_committed(run):
            return GarbageVerdict("dead", "its job has committed")
        return GarbageVerdict("dead", "assumed dead") if run in self._assume_dead else verdict

    def _follow(self, storage: Storage, folder: str, owner: Owner, verdict: GarbageVerdict) -> Iterator[Finding]:
        """Visit the run's other folders. A record that another user could have written never leads to local files."""
        trusted = not is_remote(folder) and _is_mine(folder)
        if trusted and isinstance(owner.by, LocalOwner) and (owner.by.storage.endpoint or owner.by.storage.buckets):
            storage = Storage(owner.by.storage)
        for other in (owner.output and staging_folder(owner.output, owner.run), owner.scratch):
            if other and (trusted or (is_remote(folder) and is_remote(other))):
                yield from self.visit(storage, other, (owner.run, verdict))

    def _remove_scratch(self, storage: Storage, folder: str, owner: Owner, verdict: GarbageVerdict) -> bool:
        """False if there was nothing to remove."""
        if verdict.state == "finished":
            working = [join(folder, name) for name in WORKING_FOLDERS if _exists(storage, join(folder, name))]
            for below in () if self._dry_run else working:
                remove_owned(storage, below)
            return bool(working)
        if not self._dry_run:
            if is_remote(folder) and owner.output and is_remote(owner.output) and self._may_change(owner.output):
                _remove_printed_output(storage, owner.output, owner.run)
            # While another of the run's folders is still there, this record is what proves it dead.
            unfinished = owner.run in self._unfinished_runs and owner.run not in self._assume_dead
            remove_owned(storage, folder, keep_record=unfinished and folder != owner.scratch)
        return True


def _judge_local(run: LocalOwner, folder: str) -> GarbageVerdict:
    match local_liveness(run, folder):
        case "live":
            return GarbageVerdict("live", "its run is still going")
        case "dead":
            return GarbageVerdict("dead", "its run has ended")
        case _:
            return GarbageVerdict("unknown", f"only its lock on {run.host} can tell whether its run has ended")


def _owner_of(storage: Storage, folder: str) -> Owner | None:
    """A record counts only in a folder that is named after it, so a stray copy condemns nothing."""
    if (owner := read_owner(storage, folder)) is None:
        return None
    name = folder.rpartition("/")[2]
    own_name = owner.by.uid if isinstance(owner.by, ClusterJob) else owner.run
    return owner if name in (own_name, STAGING + owner.run) or name.startswith(f"{WORKSPACE}{owner.run}-") else None


def _staged_run(folder: str) -> str | None:
    return staged_run(folder.rpartition("/")[2])


def _folders_below(storage: Storage, root: str) -> list[str]:
    """The folders that may be a run's."""
    if not is_remote(root):
        if not os.path.isdir(root):
            raise UsageError(f"{root} is not a folder")
        return sorted(folder for folder, _, names in os.walk(root) if OWNER in names or _staged_run(folder))
    folders = set()
    for entry in storage.list(root):
        folder, _, name = entry.url.rpartition("/")
        if name == OWNER:
            folders.add(folder)
        output, staged, rest = folder.partition(f"/{STAGING}")
        if staged:
            folders.add(output + staged + rest.partition("/")[0])
    return sorted(folder for folder in folders if parent(folder))


def _workspaces() -> list[str]:
    root = tempfile.gettempdir()
    folders = [join(root, name) for name in os.listdir(root) if name.startswith(WORKSPACE)]
    return sorted(filter(_is_mine, folders))


def _remove_printed_output(storage: Storage, output: str, run: str) -> None:
    manifest = read_manifest(storage, output) if is_for_printing(output) else None
    if manifest is not None and manifest.run == run:
        remove_parts(storage, output, manifest.paths())
        storage.delete([join(output, SUCCESS)])


def _real(folder: str) -> str:
    return (folder if is_remote(folder) else os.path.realpath(folder)).rstrip("/") + "/"


def _exists(storage: Storage, folder: str) -> bool:
    return any(storage.list(folder)) if is_remote(folder) else os.path.isdir(folder)


def _is_mine(folder: str) -> bool:
    try:
        return os.lstat(folder).st_uid == os.geteuid()
    except FileNotFoundError:
        return False
