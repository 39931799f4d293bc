"""Makes a shipped program importable, in the same way in the coordinator and in every worker."""

import contextlib
import importlib.abc
import importlib.util
import linecache
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from kubereduce.engine.protocol.messages import Bundle
from kubereduce.launch.usercode import dependencies

_SPAWNED = ".program"


class _HelperLoader(SourceFileLoader):
    """Runs the shipped copy of a module under the name of its original, where tracebacks and breakpoints point."""

    def __init__(self, name: str, path: str, original: str) -> None:
        super().__init__(name, path)
        self._original = original

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.get_data(self.path), self._original, "exec", dont_inherit=True)


class _ProgramImporter(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, bundle: Bundle, folder: Path) -> None:
        self._bundle = bundle
        self._folder = folder
        self._roots = _top_level_names(bundle)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name == self._bundle.module and self._bundle.filename:
            return importlib.util.spec_from_loader(name, self)
        if name.partition(".")[0] not in self._roots or name in sys.builtin_module_names:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin and spec.origin.endswith(".py") and Path(spec.origin).is_relative_to(self._folder):
            shipped = Path(spec.origin).relative_to(self._folder)
            beside = Path(self._bundle.filename).parent / shipped
            spec.loader = _HelperLoader(name, spec.origin, str(beside if beside.is_file() else shipped))
        return spec

    def exec_module(self, module: ModuleType) -> None:
        module.__file__ = self._bundle.filename
        exec(compile(self._bundle.source, self._bundle.filename, "exec", dont_inherit=True), module.__dict__)


def unpack(bundle: Bundle, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in bundle.files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        path.chmod(0o755)  # A streaming job runs its helpers.
    if bundle.source:  # For a process that a task spawns, which gets `sys.path` and not our importer.
        (folder / _SPAWNED).mkdir(exist_ok=True)
        (folder / _SPAWNED / f"{bundle.module}.py").write_bytes(b"# coding: utf-8\n" + bundle.source.encode())


@contextlib.contextmanager
def activated(bundle: Bundle, folder: Path) -> Iterator[None]:
    """Within this, `bundle.module`, its helpers in `folder` and its declared packages can be imported."""
    packages = dependencies.install(bundle.source, bundle.package_index, bundle.pins)
    added = [*([str(folder)] if bundle.files else []), *([packages] if packages else [])]
    added += [str(folder / _SPAWNED)] if bundle.source else []
    added += [entry for entry in bundle.path if entry not in sys.path]
    importer = _ProgramImporter(bundle, folder)
    if bundle.source:
        linecache.cache[bundle.filename] = (len(bundle.source), None, bundle.source.splitlines(True), bundle.filename)
    sys.path[:0] = added
    sys.meta_path.insert(0, importer)
    try:
        with contextlib.chdir(folder) if bundle.enter_files else contextlib.nullcontext():
            yield
    finally:
        sys.meta_path.remove(importer)
        sys.path[:] = [entry for entry in sys.path if entry not in added]
        _forget_modules(bundle, folder)


def folder_of(bundle: Bundle) -> str:
    """Where it is active, if it is."""
    importers = (each for each in sys.meta_path if isinstance(each, _ProgramImporter))
    return next((str(each._folder) for each in importers if each._bundle is bundle), "")


def _top_level_names(bundle: Bundle) -> set[str]:
    return {name.split("/")[0].removesuffix(".py") for name in bundle.files}


def _forget_modules(bundle: Bundle, folder: Path) -> None:
    """So that the next run in this process sees edited helpers afresh."""
    roots = _top_level_names(bundle)
    for name in [name for name in sys.modules if name.partition(".")[0] in roots]:
        if (getattr(sys.modules[name], "__file__", None) or str(folder)).startswith(str(folder)):
            del sys.modules[name]
