"""The files and versions behind a function, as digests by the name that a message would give each.

Only the program's own file is taken function by function. A helper that a function reaches counts as a whole, and a
file that nothing has imported counts for every function, since any of them may open it.
"""

import hashlib
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import kubereduce.base
from kubereduce.capture.bytecode import uses_of
from kubereduce.capture.modules import Modules, imports_in, is_installed, is_program
from kubereduce.capture.statements import CODE, Statements

Digests = dict[str, str]

_NOT_PACKAGES = sys.stdlib_module_names | {"kubereduce"}
_QUOTED_WORD = re.compile(r"""(?<=["'}])\w+(?=["'{])|\$\{?\w+""")

ENVIRONMENT_READERS = frozenset({"environ", "getenv", "expandvars"})


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def installation() -> Digests:
    """Every package counts, since one may import another at any time."""
    found = {
        "Python": f"{sys.implementation.name} {sys.version_info[:]} {os.uname().machine}",
        "kubereduce": _own_source(),
        "the time zone": os.environ.get("TZ", ""),
        "the variable PYTHONHASHSEED": seed if (seed := os.environ.get("PYTHONHASHSEED", "")).isdecimal() else "0",
    }
    for entry in sys.path:
        with suppress(OSError):
            for name in sorted(os.listdir(entry or ".")):
                if name.endswith((".dist-info", ".egg-info")):
                    package, _, version = name.rpartition(".")[0].partition("-")
                    found.setdefault(f"the package {package}", version + _build_of(os.path.join(entry, name)))
    return found


def _build_of(metadata: str) -> str:
    """A package from a folder or a repository may change and keep its version."""
    is_from_index = not os.path.exists(os.path.join(metadata, "direct_url.json"))
    return "" if is_from_index else digest_of(_read(Path(metadata, "RECORD")))


def named_by_command(command: str) -> Digests:
    """The files, programs and variables that a shell command seems to use."""
    found = {f"the variable {name}": repr(os.environ.get(name)) for name in re.findall(r"\$\{?(\w+)", command)}
    found |= variables_named(["LANG", "LC_"])  # As `sort` and `tr` do, many follow the locale.
    for word in {*re.findall(r"[^\s|&;<>()='\"`]+", command), *re.findall(r"['\"]([^'\"]+)['\"]", command)}:
        path = os.path.expanduser(os.path.expandvars(word))
        if file := path if os.path.isfile(path) else shutil.which(path):
            found[f"`{word}`"] = digest_of(content := _read(Path(file)))
            found |= {} if b"\0" in content else _used_by_script(Path(file), content)
    return found


def _used_by_script(script: Path, content: bytes) -> Digests:
    """The variables that it names and, if it is Python, the modules that it imports from its own folder."""
    found = variables_named(_QUOTED_WORD.findall(content.decode(errors="replace")))
    is_python = script.suffix == ".py" or b"python" in content.partition(b"\n")[0]

    def beside(name: str) -> list[Path]:
        return [place for place in (script.parent / name, script.parent / f"{name}.py") if place.exists()]

    for name, places, variables in _imported(imports_in(content) if is_python else (), beside):
        found |= variables | {f"`{name}`": _tree(file for place in places for file in _code_in(place))}
    return found


def _imported(
    names: Iterable[str], places_of: Callable[[str], list[Path]]
) -> Iterator[tuple[str, list[Path], Digests]]:
    """These modules and all that they import, each with its places and the variables that it names."""
    unseen, seen = set(names), set(_NOT_PACKAGES)
    while unseen := unseen - seen:
        seen.add(name := unseen.pop())
        if places := places_of(name):
            variables: Digests = {}
            for source in (_read(file) for place in places for file in _code_in(place) if file.suffix == ".py"):
                unseen.update(imports_in(source))
                variables |= _variables_in(source)
            yield name, places, variables


def variables_named(words: Iterable[str]) -> Digests:
    """A word may be a name, hold `$NAME`, or be the fixed end of names that are put together, such as `APP_`."""
    names = {name for word in words for name in (word, *re.findall(r"\$\{?(\w+)", word))}
    starts = tuple(name for name in names if name.endswith("_") and name.isupper())
    ends = tuple(name for name in names if name.startswith("_") and name.isupper())
    return {
        f"the variable {name}": value
        for name, value in os.environ.items()
        if name in names or name.startswith(starts) or name.endswith(ends)
    }


def _variables_in(source: bytes) -> Digests:
    text = source.decode(errors="replace")
    return variables_named(_QUOTED_WORD.findall(text)) if any(each in text for each in ENVIRONMENT_READERS) else {}


@cache
def _own_source() -> str:
    """Its version would not tell two builds between releases apart."""
    return _tree(Path(kubereduce.base.__file__).parents[1].rglob("*.py"))


class Sources:
    def __init__(self, modules: Modules, program: str, files: Mapping[str, bytes]) -> None:
        """`program` is the source of the program, if it was shipped, and `files` are its helpers."""
        self._modules = modules
        self._program = program.encode()
        self._files = files
        self._read = cache(self._content)
        self._first_seen: Digests = {}
        self.statements = Statements(modules, self._read)

    def not_imported(self) -> Digests:
        imported = {self._file_of(module) for module in self._users}
        return {f"`{name}`": digest for name, digest in self._shipped.items() if name not in imported}

    def of_modules(self, reached: Iterable[ModuleType], whole: bool) -> Digests:
        """With `whole`, all of the user's source counts."""
        found = {}
        for module in {*reached, *(self._users if whole else ())}:
            if not self._modules.is_users(module):
                package = module.__name__.partition(".")[0]
                if type(version := getattr(sys.modules.get(package), "__dict__", {}).get("__version__")) is str:
                    found[f"the package {package}"] = version
                elif package not in _NOT_PACKAGES:  # It may have been copied into an image.
                    found[f"the module {module.__name__}"] = digest_of(self._read(module))
            elif whole or self._is_helper(module):
                found[f"`{self._file_of(module)}`"] = digest_of(self._read(module))
                found |= _variables_in(self._read(module)) if whole else {}
        return found

    @property
    def helpers(self) -> list[ModuleType]:
        return [each for each in self._users if self._is_helper(each)]

    def exporters(self, values: Mapping[str, Any]) -> list[ModuleType]:
        """The helpers from which these globals seem to have been imported. Code names its own module."""
        data = [(name, value) for name, value in values.items() if not issubclass(type(value), CODE)]
        helpers = [each for each in self.helpers if not self._program or self._file_of(each) in self._files]
        return [each for each in helpers if any(vars(each).get(name, self) is value for name, value in data)]

    def imported_later(self, functions: list[FunctionType], words: set[str]) -> Digests:
        """What a function may import as it runs cannot be looked into, so all that it imports or lies beside counts."""
        names: set[str] = set()
        for uses in (uses_of(function.__code__) for function in functions):
            names |= uses.names if uses.imports else set()
            names |= words if {"import_module", "__import__"} & uses.names else set()
        found: Digests = {}
        home = getattr(sys.modules.get(self._modules.home), "__file__", None)
        for name, places, variables in _imported({name.partition(".")[0] for name in names}, _places_of):
            files = {file for place in places for file in (*_code_in(place), *place.parent.glob("*.py"))}
            what = f"`{name}`, or a module beside it,"
            found |= variables | {what: self._unless_edited(what, _tree(file for file in files if str(file) != home))}
        return found

    def _unless_edited(self, what: str, digest: str) -> str:
        """After an edit during a session, nothing tells which version a worker has imported."""
        if self._first_seen.setdefault(what, digest) != digest:
            self._first_seen[what] = os.urandom(16).hex()
        return self._first_seen[what]

    def set_ups(self) -> Iterator[tuple[str, FunctionType]]:
        """For each file, the statements of its top level that may change a library."""
        for module in sorted(self._users, key=self._file_of):
            is_home = module.__name__ == self._modules.home and not self._modules.namespace(vars(module)).stand_in
            if (is_home or self._file_of(module) in self._files) and (set_up := self.statements.set_up(module)):
                yield self._file_of(module), set_up

    @property
    def _users(self) -> list[ModuleType]:
        """Less the programs of earlier jobs in this process."""
        modules = self._modules
        return [each for each in modules.users if each.__name__ == modules.home or not is_program(each.__name__)]

    @cached_property
    def _shipped(self) -> Digests:
        return {name: digest_of(data) for name, data in self._files.items()}

    def _is_helper(self, module: ModuleType) -> bool:
        return module.__name__ not in (self._modules.home, "__main__")

    def _file_of(self, module: ModuleType) -> str:
        """Its path from the folder that it was imported from."""
        path = Path(vars(module).get("__file__") or module.__name__)
        return "/".join(path.parts[-1 - module.__name__.count(".") - (path.name == "__init__.py") :])

    def _content(self, module: ModuleType) -> bytes:
        if self._program and module.__name__ == self._modules.home:
            return self._program
        if file := vars(module).get("__file__"):
            return _read(Path(file))
        return os.urandom(16) if module.__name__ == self._modules.home else b""  # A notebook has no source to compare.


def _places_of(name: str) -> list[Path]:
    """The file or folders of a module of the user's. An editable install may have a finder of its own."""
    try:
        spec = find_spec(name) if name.isidentifier() else None
    except (ImportError, ValueError):
        return []
    places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
    return [Path(place) for place in places if os.path.exists(place) and not is_installed(place)]


def _code_in(place: Path) -> list[Path]:
    return [*place.rglob("*.py"), *place.rglob("*.so")] if place.is_dir() else [place]


def _tree(files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for file in sorted(files, key=str):
        digest.update(os.fsencode(file.name) + hashlib.sha256(_read(file)).digest())
    return digest.hexdigest()[:32]


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError:
        return os.urandom(16)
