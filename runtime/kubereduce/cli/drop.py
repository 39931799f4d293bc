"""The command `drop`. Partitions are sought in `_SUCCESS`, so their files may be gone already."""

from collections.abc import Sequence

from kubereduce.base.errors import OutputError, UsageError
from kubereduce.cli.console import printable
from kubereduce.cli.parsing import Arguments
from kubereduce.cli.store import storage_config
from kubereduce.io.commit import local_workspace, new_run
from kubereduce.io.commit.growing import GrowingOutput
from kubereduce.io.commit.layout import SUCCESS, place_of
from kubereduce.io.commit.manifest import read_manifest
from kubereduce.io.formats.globs import Pattern, alternatives
from kubereduce.io.storage import Storage, absolute


def execute(args: Arguments) -> None:
    storage = Storage(storage_config(args))
    for folder in _drop(storage, args.output, args.partitions, bool(args.dry_run)):
        print(printable(f"{'would drop' if args.dry_run else 'dropped'} {folder}"))


def _drop(storage: Storage, url: str, names: Sequence[str], dry_run: bool) -> list[str]:
    """The folders that were dropped. A name is a folder inside the output, with all below it, or a glob of such."""
    if read_manifest(storage, absolute(url)) is None:
        raise OutputError(f"{url} has no {SUCCESS} of kubereduce's: give the folder that was a job's --output")
    output = GrowingOutput(storage, url, new_run(), replace_partitions=False)
    standing = output.kept()
    folders = sorted({place_of(path).folder for path in (standing.paths() if standing else ())} - {""})
    dropped = sorted({folder for name in names for folder in _matches(url, name, folders)})
    if not dry_run:
        with local_workspace(storage, output.run, output):
            output.drop(dropped)
    return dropped


def _matches(url: str, name: str, folders: list[str]) -> list[str]:
    """As with input, a name is tried literally first."""
    if found := [folder for folder in folders if f"{folder}/".startswith(name.rstrip("/") + "/")]:
        return found
    pattern = Pattern.of(tuple(glob.rstrip("/").split("/")) for glob in alternatives(name))
    if found := list(filter(pattern.takes, folders)):
        return found
    example = f"name it from inside that folder, such as {folders[0]}" if folders else "it has none"
    raise UsageError(f"no partition of {url} matches {name!r}: {example}")
