"""From what a user names as the program to a bundle for the workers and a `main` for the coordinator."""

import hashlib
import importlib
import importlib.util
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType

from kubereduce.base.errors import UsageError
from kubereduce.base.sizes import MIB, format_size
from kubereduce.capture.modules import PROGRAM_PREFIX, can_be_imported, imports_in
from kubereduce.engine.protocol.messages import Bundle
from kubereduce.launch.usercode.short_form import Main, main_of
from kubereduce.programs import NAMES

__all__ = ["FilePath", "Main", "Program", "attach_helpers", "gather_helpers", "resolve"]

MAX_HELPER_BYTES = 512 * MIB

FilePath = str | os.PathLike[str]


@dataclass
class Program:
    name: str
    bundle: Bundle
    target: str | ModuleType | Main  # A module, its name, or `main` itself.

    @staticmethod
    def from_source(source: str, filename: str) -> "Program":
        module = PROGRAM_PREFIX + hashlib.sha256(source.encode()).hexdigest()[:8]
        return Program(Path(filename).stem, Bundle(module, filename, source), module)

    @staticmethod
    def built_in(name: str) -> "Program":
        if name not in NAMES:
            raise UsageError(f"{name!r} is neither a .py file nor a built-in program ({', '.join(NAMES)})")
        return Program(name, Bundle(), "kubereduce.programs." + name.replace("-", "_"))

    def keep_its_name(self) -> None:
        """From one edit to the next, since kept pairs refer to its classes by their module."""
        if self.bundle.source:
            self.target = self.bundle.module = f"{PROGRAM_PREFIX}reused"

    def load(self) -> tuple[Main, str]:
        """Runs the program's top level. Returns its `main`, and the name of its module. The bundle must be active."""
        target = self.target
        if isinstance(target, str):
            if self.bundle.source:
                sys.modules.pop(self.bundle.module, None)
            target = importlib.import_module(target)
        if isinstance(target, ModuleType):
            return main_of(target, self.name, self.bundle.source), target.__name__
        return target, _module_of(target)


def _module_of(main: Main) -> str:
    return _module_of(main.func) if isinstance(main, partial) else getattr(main, "__module__", None) or ""


def resolve(program: FilePath | ModuleType | Main, files: Iterable[FilePath]) -> Program:
    """A program on this machine, with its helper files."""
    path = None
    if not isinstance(program, (str, os.PathLike)):
        resolved = Program(getattr(program, "__name__", type(program).__name__.lower()), Bundle(), program)
        resolved.bundle.path = [os.path.abspath(entry) for entry in sys.path]
        home = program if isinstance(program, ModuleType) else sys.modules.get(_module_of(program))
        resolved.bundle.module = home.__name__ if home and can_be_imported(home) else ""
    elif (name := os.fspath(program)).endswith(".py") or (name not in NAMES and os.path.isfile(name)):
        path = Path(name)
        resolved = Program.from_source(importlib.util.decode_source(_read(path, "program")), str(path.absolute()))
    else:
        resolved = Program.built_in(name)
    attach_helpers(resolved, path, files)
    return resolved


def attach_helpers(program: Program, path: FilePath | None, files: Iterable[FilePath]) -> None:
    """Helpers must be in the working folder. The user's own stays that, unless some are elsewhere or not runnable."""
    paths = [Path(file).absolute() for file in files]
    program.bundle.files = gather_helpers(path, paths)
    program.bundle.enter_files = any(
        file.parent != Path.cwd()
        or (program.bundle.files.get(file.name, b"")[:2] == b"#!" and not os.access(file, os.X_OK))
        for file in paths
    )


def gather_helpers(program: FilePath | None, files: Iterable[FilePath]) -> dict[str, bytes]:
    """The named files and folders, and the modules beside the program that it imports, directly or not."""
    paths: dict[str, Path] = {}
    for given in map(Path, files):
        for name, path in _files_of(given):
            if paths.setdefault(name, path).resolve() != path.resolve():
                raise UsageError(f"the helper files {paths[name]} and {path} would both be called {name}")
    if program is not None:
        paths = _imported_siblings(Path(program)) | paths
    if (size := sum(path.stat().st_size for path in paths.values() if path.exists())) > MAX_HELPER_BYTES:
        raise UsageError(
            f"the helper files hold {format_size(size)}, and the limit is {format_size(MAX_HELPER_BYTES)}: "
            "read large data with job.read instead"
        )
    return {name: _read(path, "helper file") for name, path in paths.items()}


def _imported_siblings(program: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    unread = [program]
    while unread:
        for module in imports_in(unread.pop().read_bytes()):
            for name, path in _files_of_module(program.parent, module):
                if name not in found and path != program:
                    found[name] = path
                    unread += [path] if path.suffix == ".py" else []
    return found


def _files_of_module(folder: Path, module: str) -> Iterable[tuple[str, Path]]:
    package, single = folder / module, folder / f"{module}.py"
    if module in sys.stdlib_module_names or module == "kubereduce":
        return ()
    if (package / "__init__.py").is_file():
        return _files_of(package)
    if single.is_file():
        return _files_of(single)
    if package.is_dir() and any(package.glob("*.py")):  # Without `__init__.py`, the folder may be full of data too.
        return [(name, path) for name, path in _files_of(package) if path.suffix == ".py"]
    return ()


def _files_of(path: Path) -> Iterator[tuple[str, Path]]:
    if not path.is_dir():
        yield path.name, path
        return
    for file in sorted(path.rglob("*")):
        relative = file.relative_to(path)
        if file.is_file() and not any(part == "__pycache__" or part.startswith(".") for part in relative.parts):
            yield f"{path.resolve().name}/{relative.as_posix()}", file


def _read(path: Path, what: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read the {what} {path}: {error.strerror}") from None
