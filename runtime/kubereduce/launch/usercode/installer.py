"""Turns a PEP 723 header into a folder of packages, using pip.

pip runs in a throwaway virtual environment that can see this one. It therefore fetches only what is missing, and
can remove nothing. The packages that the engine runs on are held at their installed versions.
"""

import hashlib
import os
import platform
import re
import subprocess
import sys
import sysconfig
import tempfile
import time
import tomllib
import venv
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from kubereduce.base.errors import InstallInterrupted, ProgramError

_ENGINE_PACKAGES = ("boto3", "botocore", "cloudpickle", "isal", "msgspec", "numpy", "polars", "psutil", "pyarrow")
_PIP_LINES_SHOWN = 15
_RETRY_SECONDS = (1, 4, 10)
_INDEX_FAULT = re.compile(r"Could not fetch URL \S+ (?!40[134] )")


class _ScriptHeader(msgspec.Struct, rename="kebab"):
    dependencies: list[str] = []
    requires_python: str = ""


def provide(header: str, index: str | None, cache: Path, pins: Sequence[str] = ()) -> str | None:
    """The folder under `cache` that holds what `header` asks for and the environment lacks, if it lacks anything."""
    requirements = _requirements(header)
    # A notebook may have an earlier program's folder on its path, which the next run cannot count on.
    paths = [path for path in sys.path if os.path.isabs(path) and not Path(path).is_relative_to(cache)]
    installed = _installed_versions(paths)
    if all(_is_met(requirement, installed) for requirement in requirements):
        return None

    wanted = sorted(map(str, requirements))
    identity = [wanted, index, sorted(installed.items()), sysconfig.get_config_var("SOABI")]
    folder = cache / _digest(identity)
    if pins and pins_of(str(folder)) != list(pins):
        folder = cache / _digest([*identity, pins])
    if not folder.is_dir():
        print(f"Installing {', '.join(wanted)}", file=sys.stderr, flush=True)
        held = [f"{name}=={installed[name]}" for name in _ENGINE_PACKAGES if name in installed]
        try:
            _build(folder, wanted, [*held, *pins], paths, index)
        except OSError as error:
            if not folder.is_dir():  # Otherwise another run got there first.
                raise ProgramError(f"cannot install packages in {cache}: {error}; set KUBEREDUCE_CACHE") from error
    return str(folder)


def pins_of(folder: str | None) -> list[str]:
    return sorted(f"{name}=={version}" for name, version in _installed_versions([folder] if folder else []).items())


def _digest(identity: object) -> str:
    return hashlib.sha256(msgspec.json.encode(identity)).hexdigest()[:24]


def _requirements(header: str) -> list[Requirement]:
    try:
        declared = msgspec.convert(tomllib.loads(header), _ScriptHeader)
        pythons = SpecifierSet(declared.requires_python)
        requirements = [Requirement(text) for text in declared.dependencies]
    except ValueError as error:
        raise ProgramError(f"the program's '# /// script' header is not valid: {error}") from error
    if not pythons.contains(platform.python_version(), prereleases=True):
        raise ProgramError(f"the program requires Python {pythons}, and this is {platform.python_version()}")
    return [
        requirement
        for requirement in requirements
        # A script may name kubereduce for the sake of other tools. The one that runs it is the one it gets.
        if canonicalize_name(requirement.name) != "kubereduce"
        and (requirement.marker is None or requirement.marker.evaluate())
    ]


def _installed_versions(paths: list[str]) -> dict[str, str]:
    """By package name. Folder names are read rather than metadata, which would take a tenth of a second."""
    versions: dict[str, str] = {}
    for path in paths:
        for folder in Path(path).glob("*-*.dist-info"):
            name, _, version = folder.stem.rpartition("-")
            versions.setdefault(canonicalize_name(name), version)
    return versions


def _is_met(requirement: Requirement, installed: dict[str, str]) -> bool:
    version = installed.get(canonicalize_name(requirement.name))
    if version is None or requirement.extras or requirement.url:
        return False
    return requirement.specifier.contains(version, prereleases=True)


def _build(folder: Path, wanted: list[str], held: list[str], paths: list[str], index: str | None) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".installing-", dir=folder.parent) as root:
        venv.create(root, symlinks=True)
        packages = Path(sysconfig.get_path("purelib", "venv", {"base": root}))
        view = packages / "environment.pth"
        view.write_text("\n".join(paths), encoding="utf-8")
        constraints = Path(root, "constraints.txt")
        constraints.write_text("\n".join(held), encoding="utf-8")

        for pause in (*_RETRY_SECONDS, None):
            try:
                _run_pip(root, constraints, wanted, index)
                break
            except InstallInterrupted:
                if pause is None:
                    raise
                print(f"pip failed, and will try again in {pause} s", file=sys.stderr, flush=True)
                time.sleep(pause)
        view.unlink()
        packages.rename(folder)


def _run_pip(root: str, constraints: Path, wanted: list[str], index: str | None) -> None:
    log = Path(root, "pip.log")  # Only this tells an index that lacks a package from one that is down.
    log.write_bytes(b"")
    pip = [f"{root}/bin/python", "-m", "pip", "install", "--no-input", "--disable-pip-version-check"]
    done = subprocess.run(
        [*pip, "--progress-bar=off", "--log", log, "--constraint", constraints, *wanted],
        env=os.environ | _index_settings(index),
        cwd=root,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if done.returncode:
        unsatisfiable = "No matching distribution" in done.stdout or "ResolutionImpossible" in done.stdout
        is_final = unsatisfiable and not _INDEX_FAULT.search(log.read_text("utf-8", "replace"))
        raise (ProgramError if is_final else InstallInterrupted)(_explain(wanted, done.stdout))


def _index_settings(index: str | None) -> dict[str, str]:
    """Given to pip in its environment, where a password in the URL does not show in the process list."""
    if index is None:
        return {}
    address = urlsplit(index)
    if address.scheme == "http":  # pip would pass over it, though the user asked for it by name.
        return {"PIP_INDEX_URL": index, "PIP_TRUSTED_HOST": address.netloc.rpartition("@")[2]}
    return {"PIP_INDEX_URL": index}


def _explain(wanted: list[str], pip_output: str) -> str:
    lines = [f"cannot install {', '.join(wanted)}. pip said:"]
    lines += [f"  {line}" for line in pip_output.splitlines() if line.strip()][-_PIP_LINES_SHOWN:]
    if "(constraint)" in pip_output:
        lines.append("The packages that kubereduce itself runs on are held at their installed versions.")
    return "\n".join(lines)
