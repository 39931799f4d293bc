"""The outputs that a job may not write to, found before it does any work."""

import os
from collections.abc import Callable, Iterable
from functools import cache, partial

from kubereduce.base.errors import OutputError
from kubereduce.io.commit.layout import SUCCESS, has_staging, is_hidden, run_of
from kubereduce.io.commit.manifest import decode_manifest
from kubereduce.io.storage import Storage, absolute, concurrently, is_remote, join


def replaceable_commit(storage: Storage, output: str, run: str, overwrite: bool) -> bytes | None:
    """The `_SUCCESS` that stands in `output`, if any, provided that this run may go on."""
    if overwrite and decode_manifest(data := storage.read_if_present(join(output, SUCCESS)), output) is not None:
        return data
    is_file, stranger = concurrently(lambda look: look(storage, output), [_as_file, _first_stranger])
    if is_file:
        raise OutputError(f"the output {output} is a file, and must be a folder")
    data = storage.read_if_present(join(output, SUCCESS))  # Last, in case the stranger is a rival's fresh commit.
    if (manifest := decode_manifest(data, output)) is not None:
        if not manifest.has_committed(run) and not overwrite:
            raise OutputError(
                f"the output {output} exists already: choose another, replace it with --overwrite, "
                "or add to it with --append"
            )
        return data
    if data is not None:
        stranger = join(output, SUCCESS)
    if stranger is not None:
        raise OutputError(
            f"the output {output} holds {stranger}, which no kubereduce job committed there and which not even "
            "--overwrite deletes: choose an empty or a new folder"
        )
    return None


def refuse_input_inside(storage: Storage, output: str, inputs: Iterable[str]) -> None:
    real = _real_names(storage)
    inside = join(real(output), "x").removesuffix("x")
    for path in inputs:
        if f"{real(absolute(path))}/".startswith(inside):
            raise OutputError(
                f"the output {output} holds the input {path}, so it cannot be overwritten: choose another"
            )


def refuse_replacing_input(storage: Storage, output: str, paths: Iterable[str], inputs: Iterable[str]) -> None:
    """A second run would read what the first had made of its input."""
    real = _real_names(storage)
    replaced = {real(join(output, path)) for path in paths}
    for path in inputs:
        if real(absolute(path)) in replaced:
            raise OutputError(
                f"the input {path} is in a partition that this job would replace: "
                "leave that partition out of the input, or choose another output"
            )


def _real_names(storage: Storage) -> Callable[[str], str]:
    """Links and buckets' other names are resolved, since the same file can go by many names."""
    real_folder = cache(os.path.realpath)

    def real(url: str) -> str:
        if is_remote(url):
            return storage.address(url)
        folder, name = os.path.split(url)
        return os.path.realpath(url) if os.path.islink(url) else join(real_folder(folder), name)

    return real


def _as_file(storage: Storage, output: str) -> str | None:
    return output if storage.stat(output) else None


def _first_stranger(storage: Storage, output: str) -> str | None:
    """A visible file other than an uncommitted part. The listing is lazy, so a huge folder is refused at once."""
    is_staged = cache(partial(has_staging, storage, output))
    for entry in storage.list(output, skip=is_hidden):
        run = run_of(entry.url[len(output) :])
        # A part with no staging folder may have been withdrawn since it was listed.
        if run is None or (not is_staged(run) and storage.stat(entry.url)):
            return entry.url
    return None
