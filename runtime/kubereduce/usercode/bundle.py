"""Makes a shipped program importable, in the same way in the coordinator and in every worker."""

import contextlib
import importlib.abc
import importlib.util
import linecache
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from kubereduce.protocol.messages import Bundle
from kubereduce.usercode import dependencies


class _ProgramImporter(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return (
            importlib.util.spec_from_loader(name, self)
            if name == self._bundle.module and self._bundle.filename
            else None
        )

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


@contextlib.contextmanager
def activated(bundle: Bundle, folder: Path) -> Iterator[None]:
    """Within this, `bundle.module`, its helpers in `folder` and its declared packages can be imported."""
    packages = dependencies.install(bundle.source, bundle.package_index)
    added = [*([str(folder)] if bundle.files else []), *([packages] if packages else [])]
    added += [entry for entry in bundle.path if entry not in sys.path]
    importer = _ProgramImporter(bundle)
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


def _forget_modules(bundle: Bundle, folder: Path) -> None:
    """So that the next run in this process sees edited helpers afresh."""
    roots = {name.split("/")[0].removesuffix(".py") for name in bundle.files}
    for name in [name for name in sys.modules if name.partition(".")[0] in roots]:
        if (getattr(sys.modules[name], "__file__", None) or str(folder)).startswith(str(folder)):
            del sys.modules[name]
