"""Finding and removing the files of an output folder that no commit lists.

Only files that are named as parts, and that really lie inside the folder, are ever deleted. A run's staging folder goes
last, because it is what marks that run's parts as uncommitted.
"""

import os
from collections.abc import Iterable
from contextlib import suppress

from msgspec import Struct

from kubereduce.io.commit.layout import STAGING, is_hidden, is_part_path, run_of, staged_run, staging_folder
from kubereduce.io.commit.manifest import read_manifest
from kubereduce.io.commit.owner import remove_owned
from kubereduce.io.storage import Storage, is_remote, join
from kubereduce.io.storage.local import DRAFT


class FolderSurvey(Struct):
    """One listing of an output folder. Paths are relative to it."""

    parts: dict[str, int] = {}  # With their sizes, committed or not.
    staged_runs: set[str] = set()
    drafts: list[str] = []  # Of `_SUCCESS`, by a writer that was killed or is about to rename it.

    def parts_of(self, run: str) -> list[str]:
        return [path for path in self.parts if run_of(path) == run]


def take_survey(storage: Storage, output: str) -> FolderSurvey:
    survey = FolderSurvey()
    below = len(join(output, "x")) - 1
    for entry in storage.list(output, skip=lambda name: is_hidden(name) and not name.startswith((STAGING, DRAFT))):
        path = entry.url[below:]
        if run := _staged_run(path):
            survey.staged_runs.add(run)
        elif "/" not in path and path.startswith(DRAFT):
            survey.drafts.append(path)
        elif is_part_path(path):
            survey.parts[path] = entry.size
    return survey


def staged_runs(storage: Storage, output: str) -> set[str]:
    """The runs that have a staging folder, found without listing the parts."""
    below = len(join(output, "x")) - 1
    return {run for entry in storage.list_starting(output, STAGING) if (run := _staged_run(entry.url[below:]))}


def _staged_run(path: str) -> str | None:
    top, slash, _ = path.partition("/")
    return staged_run(top) if slash else None


def leftover_paths(storage: Storage, output: str, run: str) -> list[str]:
    """What a run that can no longer commit has left outside its staging folder."""
    survey = take_survey(storage, output)
    if run not in survey.staged_runs:
        return []
    manifest = read_manifest(storage, output)  # After the listing, so that it knows of every commit the listing saw.
    paths = set(survey.parts_of(run))
    if manifest is not None:
        if manifest.run == run:
            paths.update(path for path in manifest.discards if path in survey.parts)
        paths.difference_update(manifest.paths())
    return sorted(paths) + (survey.drafts if survey.staged_runs == {run} else [])


def remove_dead_run(storage: Storage, output: str, run: str) -> None:
    remove_parts(storage, output, leftover_paths(storage, output, run))
    remove_owned(storage, staging_folder(output, run))


def remove_parts(storage: Storage, output: str, paths: Iterable[str]) -> None:
    """Also removes the sub-folders that this empties."""
    if is_remote(output):
        storage.delete(join(output, path) for path in paths)
        return
    paths = list(paths)
    root = os.path.realpath(output)
    folders = {os.path.dirname(path) for path in paths}
    unlinked = {folder for folder in folders if os.path.realpath(join(output, folder)) == join(root, folder)}
    storage.delete(join(output, path) for path in paths if os.path.dirname(path) in unlinked)
    for folder in unlinked:
        with suppress(OSError):
            while folder:
                os.rmdir(join(output, folder))
                folder = os.path.dirname(folder)
