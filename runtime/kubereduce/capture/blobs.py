"""Functions and broadcasts, frozen as they stand at the call that takes them.

A function's blob holds the process's settings, the state that the function can reach, and then the function.
`scope.py` opens it.
"""

import hashlib
import io
import itertools
import linecache
import os
import pickle
import sys
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from types import CodeType, FunctionType
from typing import Any, TypeVar

from kubereduce.base.errors import ProgramError
from kubereduce.capture import scope
from kubereduce.capture.ambient import Start
from kubereduce.capture.broadcast import Blob, Broadcast
from kubereduce.capture.bytecode import uses_of
from kubereduce.capture.constants import Constants
from kubereduce.capture.fingerprint import Fingerprinter
from kubereduce.capture.modules import Modules
from kubereduce.capture.pickling import Pickler, cell_contents
from kubereduce.capture.reach import Binding, ProgramState, Reach
from kubereduce.capture.sources import Sources
from kubereduce.capture.survey import CodePickler, DataPickler

T = TypeVar("T")


class Blobs:
    """The coordinator's blobs. One lives as long as a dataset or the program refers to it."""

    def __init__(self) -> None:
        self._live: weakref.WeakValueDictionary[str, Blob] = weakref.WeakValueDictionary()
        self.released: deque[str] = deque()

    def add(self, data: bytes, uses: list[Blob]) -> Blob:
        blob_id = hashlib.sha256(data).hexdigest()[:32]
        blob = self._live.get(blob_id)
        if blob is None:
            blob = self._live[blob_id] = Blob(blob_id, data, uses)
            weakref.finalize(blob, self.released.append, blob_id)
        return blob

    def data(self, blob_id: str) -> bytes | None:
        blob = self._live.get(blob_id)
        return blob.data if blob else None

    @contextmanager
    def of_program(
        self, load: Callable[[], tuple[T, str]], module: str, is_fresh: bool
    ) -> Iterator[tuple[T, "Freezer"]]:
        """`load` runs the program's top level, and returns its `main` and the name of that one's module.

        Workers import `module`. `is_fresh` says that `load` imports the program, so that nothing has changed it yet.
        """
        start, known = Start(), set(sys.modules) - {module}
        main, home = load()
        modules = Modules(home, workers_import_home=home == module)
        state = ProgramState(modules, constants := Constants(modules))
        with modules.in_use(), constants.in_use():
            constants.find_globals()
            fresh = [each for each in modules.users if is_fresh and each.__name__ not in known]
            state.note_import(fresh, _callers(modules))
            yield main, Freezer(self, start, state)


class Freezer:
    """Makes the blobs of one run of `main`."""

    def __init__(self, blobs: Blobs, start: Start, state: ProgramState) -> None:
        self.blobs = blobs
        self._start = start
        self._state = state
        self._broadcasts = itertools.count()

    def capture(self, value: Any) -> Blob:
        """A function, or an object that holds some."""
        state = self._state
        state.constants.find_globals()
        found = state.survey(value)
        if found.problem:
            raise _unsendable(self._culprit(found.mentions), found.problem)
        reach = Reach(state, found.mentions)
        state.note_data(reach.classes)
        kept = reach.kept_by_workers()
        # An instance may need its class's globals as it is unpickled.
        carried = sorted(
            (each for each in reach.bindings if each.travels),
            key=lambda each: not callable(each.value) and bool(each.survey.mentions),
        )
        contents = scope.Contents(
            imports=reach.imports,
            bindings=[scope.Carried(each.owner, each.name, each.value) for each in carried]
            + [scope.Carried(each.owner, each.name, None) for each in reach.made_on_first_use()],
            value=value,
            kept=[_kept(each, reach) for each in kept],
            hashers=[state.modules.namespace(each.__globals__) for each in reach.functions if _calls_hash(each)],
            sources=_sources_in_no_file(reach.functions, state.modules),
        )
        stream = io.BytesIO()
        Pickler(stream).dump((self._start.changes(), scope.hash_of_text() if contents.hashers else None))
        pickler = CodePickler(stream, state.modules, state.constants, self.version_of)
        pickler.dump(contents)
        pickler.dump(([*pickler.generators], [*pickler.closures], [*(each.id for each in pickler.broadcasts)]))
        return self.blobs.add(stream.getvalue(), pickler.broadcasts)

    def fingerprinter(self, program: str, files: dict[str, bytes], copies: str) -> Fingerprinter:
        return Fingerprinter(self._start, self._state, Sources(self._state.modules, program, files), copies)

    def broadcast(self, value: Any) -> Broadcast[Any]:
        blob = self.blobs.add(*self._freeze(lambda pickler: (value, _Later(pickler.generators))))
        return Broadcast(blob.id, next(self._broadcasts), blob)

    def store(self, value: Any) -> Blob:
        """Data of our own."""
        return self.blobs.add(*self.freeze(value))

    def note_callers(self) -> None:
        """Again, since a session's caller has gone on."""
        self._state.note_callers(_callers(self._state.modules))

    def note_constants(self) -> None:
        """Before values are copied, so that the program's constants among them are not."""
        self._state.constants.find_globals()

    def freeze(self, value: Any) -> tuple[bytes, list[Blob]]:
        """The pickle of data, and the broadcasts that it mentions."""
        return self._freeze(lambda _: value)

    def _freeze(self, value: Callable[[DataPickler], Any]) -> tuple[bytes, list[Blob]]:
        pickler = DataPickler(stream := io.BytesIO(), self._state.modules, self._state.constants)
        try:
            pickler.dump(value(pickler))
        except (pickle.PicklingError, TypeError) as error:
            raise _unsendable("a value", str(error)) from None
        self._state.note_data(pickler.mentions)
        return stream.getvalue(), pickler.broadcasts

    def version_of(self, cached: Any) -> str:
        found = self._state.survey(cached)
        return hashlib.sha256(found.digest + Reach(self._state, found.mentions, with_data=False).digest).hexdigest()

    def _culprit(self, mentions: list[Any]) -> str:
        """The variable of an enclosing function that cannot be pickled."""
        for function in reversed([each for each in mentions if type(each) is FunctionType]):
            for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
                if self._state.survey(cell_contents(cell)).problem:
                    return f"`{name}`, which {function.__name__} uses,"
        return "a function or value"


class _Later:
    """A list that fills while what comes before it is pickled."""

    def __init__(self, items: list[Any]) -> None:
        self._items = items

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (tuple(self._items),)


def _kept(binding: Binding, reach: Reach) -> scope.Kept:
    only_in = os.getpid() if reach.was_set_by_caller(binding) else None
    kind, has_generator = type(binding.value).__name__, bool(binding.survey.generators)
    return scope.Kept(binding.owner, binding.name, binding.label, kind, only_in, has_generator)


def _calls_hash(function: FunctionType) -> bool:
    return "hash" in uses_of(function.__code__).globals and "hash" not in function.__globals__


def _sources_in_no_file(functions: list[FunctionType], modules: Modules) -> dict[str, list[str]]:
    """A worker has the source of what it imports, and shares the disk of a script that starts a job."""
    names = [each.__code__.co_filename for each in functions if modules.namespace(each.__globals__).stand_in]
    unread = [name for name in dict.fromkeys(names) if not (os.path.isabs(name) and os.path.isfile(name))]
    # Whatever `exec` compiles is called "<string>", so the lines under that name may be another function's.
    return {name: lines for name in unread if name != "<string>" and (lines := linecache.getlines(name))}


def _callers(modules: Modules) -> Iterator[tuple[Any, dict[str, Any]]]:
    """The script or the test that has started this job, or the cells that a notebook has run."""
    frame = sys._getframe()
    while frame := frame.f_back:  # type: ignore[assignment]
        if modules.is_users(sys.modules.get(frame.f_globals.get("__name__", ""))):
            yield frame.f_code, frame.f_globals
    names = vars(sys.modules["__main__"])
    for cell in dict.fromkeys(names.get("In", ())) if "get_ipython" in names else ():
        if code := _compiled_cell(cell):
            yield code, names


@cache
def _compiled_cell(cell: str) -> CodeType | None:
    with suppress(SyntaxError), warnings.catch_warnings(action="ignore"):
        return compile(cell, "<cell>", "exec")
    return None


def _unsendable(what: str, problem: str) -> ProgramError:
    return ProgramError(
        f"{what} cannot be sent to the workers: {problem}. "
        "Create connections, locks and open files inside the function, or in map_partitions"
    )
