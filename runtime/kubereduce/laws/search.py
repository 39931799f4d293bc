"""The search for the smallest run of neighbouring values on which two ways to compute an answer disagree."""

import random
import reprlib
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from kubereduce.laws.comparison import Comparison
from kubereduce.laws.snapshot import Snapshot, take_snapshots

_REPEATS = 12  # Of a disagreement, to tell a broken law from a function that is random on purpose.


@dataclass(frozen=True)
class Effort:
    groups: int
    values: int  # Of each group.
    sample_bytes: int  # Of each group.
    longest_run: int
    runs: int  # Of each length.
    cpu_seconds: float  # The limits on time are met only by a slow function.
    seconds: float
    ordered: bool  # Heaps and `list(set(...))` reorder lists, mostly harmlessly, so only a thorough check objects.


CHEAP = Effort(
    groups=2, values=12, sample_bytes=64 << 10, longest_run=3, runs=3, cpu_seconds=0.02, seconds=1, ordered=False
)
THOROUGH = Effort(
    groups=50, values=200, sample_bytes=16 << 20, longest_run=8, runs=200, cpu_seconds=10, seconds=30, ordered=True
)


class Trial:
    """One computation, on its own copy of the values. The program's functions are called through `call`."""

    def __init__(self, run: Sequence[Snapshot], observer: Comparison | None = None) -> None:
        self.values = [snapshot.restore() for snapshot in run]
        self._observer = observer
        self.observe(self.values)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        result = function(*arguments)
        self.observe(result)
        return result

    def observe(self, value: Any) -> None:
        if self._observer is not None:
            self._observer.observe(value)


Computation = Callable[[Trial], Any]


@dataclass(frozen=True)
class Law:
    """Each of `regroupings(length)`, a description and a computation, must agree with `sequential`."""

    sequential: Computation
    regroupings: Callable[[int], Iterable[tuple[str, Computation]]]
    shortest_run: int
    longest_run: int = THOROUGH.longest_run
    same: Callable[[Comparison, Any, Any], bool] = Comparison.same


@dataclass(frozen=True)
class Counterexample:
    values: list[Any]
    regrouping: str  # May name values by position, as {0}, {1} and so on.
    outcome: str
    expected: Any

    def __str__(self) -> str:
        shown = [show(value) for value in self.values]
        listed = f"{', '.join(shown[:-1])} and {shown[-1]}" if len(shown) > 1 else shown[0]
        regrouping = self.regrouping.format(*shown)
        return f"on {listed}, {regrouping} {self.outcome} where the sequential answer is {show(self.expected)}"


class _Unjudgeable(Exception):
    """The function gives different results for the same arguments."""


class Search:
    """The budget of one check, which all of its laws share."""

    def __init__(self, thorough: bool) -> None:
        self.effort = THOROUGH if thorough else CHEAP
        self._cpu_deadline = time.thread_time() + self.effort.cpu_seconds
        self._deadline = time.monotonic() + self.effort.seconds

    def sample(self, values: Iterable[Any]) -> list[Snapshot]:
        return take_snapshots(islice(values, self.effort.values), self.effort.sample_bytes)

    def refute(self, samples: Sequence[tuple[Law, list[Snapshot]]]) -> Counterexample | None:
        """The counterexample with the fewest values, each law being tried on its own sample."""
        with _random_state_kept(), suppress(_Unjudgeable):
            for length in range(1, self.effort.longest_run + 1):
                for law, run in self._runs(samples, length):
                    if time.thread_time() > self._cpu_deadline or time.monotonic() > self._deadline:
                        return None
                    if found := self._try(law, run):
                        return found
        return None

    def _runs(
        self, samples: Sequence[tuple[Law, list[Snapshot]]], length: int
    ) -> Iterator[tuple[Law, tuple[Snapshot, ...]]]:
        for law, sample in samples:
            if law.shortest_run <= length <= law.longest_run:
                runs = dict.fromkeys(tuple(sample[start : start + length]) for start in range(len(sample) - length + 1))
                chosen = sorted(runs, key=_promise)[: max(1, self.effort.runs // len(samples))]
                yield from ((law, run) for run in chosen)

    def _try(self, law: Law, run: Sequence[Snapshot]) -> Counterexample | None:
        try:
            expected = law.sequential(Trial(run))
            for description, regrouped in law.regroupings(len(run)):
                if outcome := self._disagreement(law, regrouped, run, expected):
                    return Counterexample(Trial(run).values, description, outcome, expected)
        except _Unjudgeable:
            raise
        except (Exception, SystemExit):
            pass  # With no sequential answer, or none that can be compared, there is nothing to judge by.
        return None

    def _disagreement(self, law: Law, regrouped: Computation, run: Sequence[Snapshot], expected: Any) -> str | None:
        trial = Trial(run)
        try:
            actual = regrouped(trial)
        except Exception as error:
            return f"raises {type(error).__name__} ({str(error)[:200]})"
        comparison = Comparison(ordered=self.effort.ordered)
        if law.same(comparison, actual, expected):
            return None
        # Only now is it worth walking through every intermediate value to learn how much rounding to allow.
        law.sequential(Trial(run, comparison))
        regrouped(Trial(run, comparison))
        if law.same(comparison, actual, expected):
            return None
        for _ in range(_REPEATS):
            for computation, first in ((law.sequential, expected), (regrouped, actual)):
                if not law.same(comparison, computation(Trial(run)), first):
                    raise _Unjudgeable
            if time.monotonic() > self._deadline:
                break
        return f"gives {show(actual)}"


def _promise(run: Sequence[Snapshot]) -> tuple[int, int]:
    """Varied runs come first, since equal values hide most faults, and then small ones."""
    return -len(set(run)), sum(len(snapshot.data) for snapshot in run)


@contextmanager
def _random_state_kept() -> Iterator[None]:
    """A seeded program must draw the same numbers whether or not its task ran a check."""
    state = random.getstate()
    try:
        yield
    finally:
        random.setstate(state)


class _Shortener(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxstring = self.maxother = 80
        self.maxlist = self.maxtuple = self.maxset = self.maxdict = 8

    def repr_int(self, x: int, level: int) -> str:
        return super().repr_int(x, level) if x.bit_length() < 2000 else f"<an int of {x.bit_length()} bits>"

    def repr_instance(self, x: Any, level: int) -> str:
        kind: Any = type(x)
        if kind.__repr__ is object.__repr__:  # An address says nothing, and differs from task to task.
            return type(x).__name__ + self.repr1(getattr(x, "__dict__", {}), level - 1)
        return " ".join(super().repr_instance(x, level).split())


def show(value: Any) -> str:
    return _Shortener().repr(value)
