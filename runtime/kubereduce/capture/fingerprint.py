"""Names a function by all that decides what it does, in a way that holds from one job to the next.

A blob cannot serve: it has line numbers and sets in any order, and refers to classes and libraries by name alone.
Equal fingerprints must mean equal behaviour. The reverse only saves time, so what is in doubt is made to differ.
"""

import enum
import hashlib
import os
import sys
import weakref
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import PosixPath
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from kubereduce.base.callables import ShellCommand
from kubereduce.capture import constants
from kubereduce.capture.ambient import Start
from kubereduce.capture.broadcast import Broadcast
from kubereduce.capture.modules import Namespace
from kubereduce.capture.pickling import CachedFunction, is_importable
from kubereduce.capture.reach import Binding, ProgramState, Reach
from kubereduce.capture.scope import hash_of_text
from kubereduce.capture.sources import ENVIRONMENT_READERS, Sources, digest_of, named_by_command, variables_named
from kubereduce.capture.survey import CodePickler

_CODE_FIELDS = (
    *("co_code", "co_exceptiontable", "co_flags", "co_argcount", "co_posonlyargcount", "co_kwonlyargcount"),
    *("co_names", "co_varnames", "co_freevars", "co_cellvars", "co_qualname"),
)
_NOT_MEMBERS = ("__firstlineno__", "__slotnames__", "__annotat", "__classdict", "_abc_impl", "__dict__", "__weakref__")
_UNPICKLERS = {"pickle", "_pickle", "dill", "joblib", "torch", "shelve"}
_LOADERS_BY_NAME = {"read_pickle", "Unpickler", "cloudpickle", "resolve_name", "run_module", "run_path"}
_identities: weakref.WeakKeyDictionary[type, str] = weakref.WeakKeyDictionary()


@dataclass
class Fingerprint:
    parts: dict[str, str] = field(default_factory=dict)  # A digest of each, by its name in a message.
    constants: list[int] = field(default_factory=list)  # The tokens by which pairs would refer to those in reach.

    def add(self, what: str, content: object) -> None:
        self.parts[what] = digest_of(repr((self.parts.get(what), content)).encode())

    @cached_property
    def digest(self) -> str:
        return digest_of(repr(sorted(self.parts.items())).encode())


class Fingerprinter:
    """Of one run of `main`."""

    def __init__(self, start: Start, state: ProgramState, sources: Sources, copies: str) -> None:
        """`copies` is the folder that the helper files were unpacked to, which is another in each job."""
        self.state = state
        self.copies = copies
        self._start = start
        self._sources = sources
        self._definition = cache(sources.statements.definition)
        self.broadcasts: dict[str, Fingerprint] = {}

    def of(self, value: Any) -> Fingerprint:
        """As it stands now."""
        self.state.constants.find_globals()
        walk = self._walk(value)
        settings = self._start.changes()
        settings.pop("field size", None)  # Our own CSV reader lifts it, in a job that has a file to scan.
        walk.add("a setting of the process", settings)
        for what, digest in (self._top_levels | self._sources.not_imported()).items():
            walk.found.add(what, digest)
        return walk.found

    def of_data(self, value: Any) -> Fingerprint:
        return self._walk(value).found

    @cached_property
    def _top_levels(self) -> dict[str, str]:
        return {f"the top level of `{name}`": self._walk(each).found.digest for name, each in self._sources.set_ups()}

    def _walk(self, value: Any) -> "_Walk":
        walk, sources = _Walk(self), self._sources
        walk.add("a parameter or a closure", value)
        bound: dict[tuple[int, str], Binding] = {}
        defined: set[type | FunctionType] = set()
        bases: set[type] = set()
        while True:  # Pickling a class finds functions that `Reach` passes over, and those have globals too.
            reach = Reach(self.state, walk.mentions)
            new = [each for each in reach.bindings if (id(each.owner), each.name) not in bound]
            new_bases = [each for each in reach.classes if each not in bases and "__subclasses__" in walk.names]
            annotated: list[type | FunctionType] = [*reach.classes]
            annotated += reach.functions if "get_type_hints" in walk.names else []
            undefined = [each for each in annotated if each not in defined]
            if not (new or new_bases or undefined):
                break
            bases.update(new_bases)
            defined.update(undefined)
            for base in new_bases:
                walk.add(f"a subclass of `{base.__name__}`", type.__subclasses__(base))
            for item in undefined:
                walk.add(f"`{item.__name__}`", self._definition(item))
            for binding in new:
                bound[id(binding.owner), binding.name] = binding
                walk.add_binding(binding)
        reached = [*_modules_of(walk.mentions), *sources.exporters({each.name: each.value for each in bound.values()})]
        reached += sources.helpers if _loads_code_by_name(walk.names, reached) else []
        found = sources.of_modules(reached, whole=walk.is_opaque) | sources.imported_later(reach.functions, walk.words)
        if ENVIRONMENT_READERS & walk.names:
            found |= variables_named(walk.words)
        if "hash" in walk.names:
            found["the seed of hash()"] = str(hash_of_text())
        for what, digest in found.items():
            walk.found.add(what, digest)
        return walk


class _Walk:
    """What the parts of one fingerprint have shown."""

    def __init__(self, fingerprinter: Fingerprinter) -> None:
        self.fingerprinter = fingerprinter
        self.found = Fingerprint()
        self.mentions: list[Any] = []
        self.names: set[str] = set()
        self.variables = frozenset(os.environ)
        self.words: set[str] = set()  # Text that may name a variable or a module.
        self.is_opaque = False  # Something cannot be pickled, so only the source that made it tells what it is.
        self._first_names: dict[int, str] = {}

    def add(self, what: str, value: Any) -> None:
        self.found.add(what, self.digest(value))

    def add_binding(self, binding: Binding) -> None:
        self.add(binding.label, binding.value)
        if not constants.is_immutable([binding.value]):  # A change made by one name would show by the other.
            self.found.add(binding.label, self._first_names.setdefault(id(binding.value), binding.label))

    def digest(self, value: Any) -> str:
        digest = hashlib.sha256()
        pickler = _Canonical(SimpleNamespace(write=lambda data: digest.update(_raw(data))), self)
        try:
            pickler.dump(value)
        except Exception:  # A class's own __reduce__ may raise anything.
            digest.update(os.urandom(16))
        self.mentions += pickler.mentions
        return digest.hexdigest()

    def described(self, constant: Any) -> Any:
        """Code, without its place in the file."""
        if type(constant) is CodeType:
            self.names.update(constant.co_names)
            return [getattr(constant, name) for name in _CODE_FIELDS], self.described(constant.co_consts)
        if type(constant) is tuple:
            return tuple(map(self.described, constant))
        if type(constant) is frozenset:
            members = [repr(self.described(each)) for each in constant]
            return ["set", *(members if _has_lasting_order(set(map(type, constant))) else sorted(members))]
        if type(constant) is str:
            self.words.add(constant)
        return [hex(constant)] if type(constant) is int else constant  # `repr` refuses a long one.


class _Canonical(CodePickler):
    """What it writes is hashed, and never loaded."""

    def __init__(self, stream: Any, walk: _Walk) -> None:
        state = walk.fingerprinter.state
        super().__init__(stream, state.modules, state.constants)
        self._walk = walk
        self._variables = walk.variables
        self._copies = walk.fingerprinter.copies

    def persistent_id(self, item: Any) -> Any:
        """Unlike `reducer_override`, it is asked about sets."""
        kind = type(item)
        if kind is str:
            if item in self._variables or (len(item) < 200 and ("$" in item or item[-1:] == "_")):
                self._walk.words.add(item)
            if self._copies and self._copies in item:
                return item.split(self._copies)
        elif kind is PosixPath:  # It would be pickled part by part.
            return [kind, str(item)]
        elif (kind is set or kind is frozenset) and not _has_lasting_order(kinds := set(map(type, item))):
            return [kind, sorted(item if kinds == {str} else map(self._walk.digest, item))]
        return None

    def goes_by_name(self, function: Any) -> bool:
        return is_importable(function) and not self._modules.defines(function)

    def reducer_override(self, item: Any) -> Any:
        kind, walk = type(item), self._walk
        if kind is FunctionType and item.__name__ in ENVIRONMENT_READERS:  # It may go by another name.
            walk.names.add(item.__name__)
        if kind is CodeType:
            walk.found.add(f"`{item.co_name.strip('<>')}`", walk.described(item))
            return _standing_for(item.co_name)
        if kind is ShellCommand:
            for what, digest in named_by_command(item).items():
                walk.found.add(what, digest)
        if kind is Namespace:
            return _standing_for(item.name)
        if kind is ModuleType:
            self.mentions.append(item)
            return _standing_for(item.__name__)
        if kind is Broadcast:
            known = walk.fingerprinter.broadcasts.get(item._id)
            walk.found.add("a broadcast", (known.digest, known.constants) if known else os.urandom(16))
            return _standing_for()
        if issubclass(kind, type) and self._modules.defines(item):
            return self._users_class(item)
        if kind is object:
            self._constants.add_sentinel(item)
        if (token := constants.token_of(item)) is not None:
            if token not in walk.found.constants:
                walk.found.constants.append(token)
            return _standing_for(kind, walk.found.constants.index(token), state=getattr(item, "__dict__", None))
        if issubclass(kind, enum.Enum) and self._modules.defines(kind):
            return _standing_for(kind, state=vars(item))
        reduced = super().reducer_override(item)
        is_by_name = kind in (FunctionType, CachedFunction) or issubclass(kind, type)
        return reduced if reduced is not NotImplemented or is_by_name else self._reduced_or_opaque(item)

    def _users_class(self, kind: type) -> Any:
        self.mentions.append(kind)
        if not is_importable(kind) and not _is_draft(kind):
            # Pairs carry it along, and in another job it would unpickle as a second class.
            identity = _identities.setdefault(kind, os.urandom(16).hex())
            self._walk.found.add(f"the class `{kind.__name__}`, which cannot be imported,", identity)
        members = {name: value for name, value in vars(kind).items() if not name.startswith(_NOT_MEMBERS)}
        with suppress(NameError):
            members["__annotations__"] = kind.__annotations__
        return _standing_for(kind.__qualname__, type(kind), kind.__bases__, state=members)

    def _reduced_or_opaque(self, item: Any) -> Any:
        try:
            reducer = self.dispatch_table.get(type(item))
            reduced = reducer(item) if reducer else item.__reduce_ex__(5)
        except Exception:
            self._walk.is_opaque |= type(item).__name__ not in ("lock", "RLock")
            return _standing_for(type(item).__qualname__)
        if type(reduced) is str and (module := sys.modules.get(getattr(item, "__module__", None) or "")):
            self.mentions.append(module)  # It goes by its name, as a compiled function does.
        return reduced


def _is_draft(kind: type) -> bool:
    """`dataclass(slots=True)` makes a second class, whose methods still refer to the first. That has no instances."""
    final = getattr(sys.modules.get(kind.__module__), kind.__qualname__, None)
    fields = vars(kind).get("__dataclass_fields__")
    return fields is not None and getattr(final, "__dataclass_fields__", None) is fields


def _has_lasting_order(kinds: set[type]) -> bool:
    """Whether a set of these is looped over in the same order in every process."""
    return kinds <= {int, float, bool}


def _loads_code_by_name(names: set[str], reached: list[ModuleType]) -> bool:
    """A pickled model may name a class of any helper."""
    packages = {module.__name__.partition(".")[0] for module in reached} | names
    return bool(_LOADERS_BY_NAME & names or (_UNPICKLERS & packages and {"load", "loads", "shelve"} & names))


def _standing_for(*facts: Any, state: Any = None) -> tuple[Any, ...]:
    """Unlike the facts, the state may refer back to the object."""
    return tuple, facts, state


def _raw(data: Any) -> Any:
    return data.raw() if hasattr(data, "raw") else data


def _modules_of(mentions: list[Any]) -> Iterator[ModuleType]:
    for item in mentions:
        if type(item) is ModuleType:
            yield item
            continue
        name = item.__globals__.get("__name__") if type(item) is FunctionType else item.__module__
        if module := sys.modules.get(name or ""):
            yield module
