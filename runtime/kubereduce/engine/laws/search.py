"""The search for the smallest run of neighbouring values on which two ways to compute an answer disagree.

A disagreement proves a law broken only once chance, rounding, ties and layout have been ruled out as its cause.
"""

import gc
import reprlib
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, cycle, islice, takewhile
from typing import Any

from kubereduce.capture import randomness
from kubereduce.engine.laws.comparison import Comparison
from kubereduce.engine.laws.habits import Habit, Watcher, rounding_suspended
from kubereduce.engine.laws.snapshot import FrozenValue, take_snapshots

_REPEATS = 12  # Of a disagreement, to tell a broken law from a function that is random on purpose.
_NUDGES = 24
_REPEAT_SECONDS = 20
_LONG_RUNS = 12, 48, 192  # Repeats, limits and thresholds show only among many values.
_REPEATED_RUNS = 768, 3072, 12_288


@dataclass(frozen=True)
class Effort:
    groups: int
    values: int  # Of each group.
    sample_bytes: int  # Of each group.
    longest_run: int
    runs: int  # Of each length, in each group.
    cpu_seconds: float  # The limits on time are met only by a slow function.
    seconds: float
    strict: bool  # Whether a difference that rounding or a heap explains is worth a mention.


CHEAP = Effort(
    groups=6, values=12, sample_bytes=64 << 10, longest_run=3, runs=2, cpu_seconds=0.05, seconds=1, strict=False
)
THOROUGH = Effort(
    groups=50, values=200, sample_bytes=16 << 20, longest_run=8, runs=200, cpu_seconds=10, seconds=30, strict=True
)


class Trial:
    """One computation, on its own copy of the values. The program's functions are called through `call`."""

    def __init__(self, run: Sequence[FrozenValue], observer: Comparison | None = None, nudge: int = 0) -> None:
        self.values = [snapshot.restore(nudge) for snapshot in run]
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
    # Whether a real difference between the sequential result and another must reach the job's answer.
    matters: Callable[[Comparison, Any, Any], bool] = lambda comparison, expected, actual: True
    # Whether such results can be no sketch that has filled up, and is allowed to forget.
    is_exact: Callable[[Comparison, Any, Any], bool] = Comparison.cannot_forget
    may_raise: bool = False  # Whether a regrouping asks more of the functions than the engine is sure to.
    may_filter: bool = False  # Whether the result is a list that may stay empty until there are enough values.


@dataclass(frozen=True)
class Counterexample:
    values: list[Any]
    regrouping: str  # May name values by position, as {0}, {1} and so on.
    outcome: str
    expected: Any
    proven: bool

    def __str__(self) -> str:
        shown = [show(value) for value in self.values]
        listed = f"{', '.join(shown[:-1])} and {shown[-1]}" if len(shown) > 1 else shown[0]
        if is_long(len(shown)):
            listed = f"the {len(shown):,} values {', '.join(shown[: _LONG_RUNS[0]])}"
            listed += "..." if len(shown) > _LONG_RUNS[0] else ""
        regrouping = self.regrouping.format(*shown)
        return f"on {listed}, {regrouping} {self.outcome} where the sequential answer is {show(self.expected)}"


def is_long(length: int) -> bool:
    return length > THOROUGH.longest_run


def cuts(length: int) -> Iterable[int]:
    """Where a run is cut in two."""
    return (2, length // 2, length - 2) if is_long(length) else range(1, length)


class _Unjudgeable(Exception):
    """The function gives different results for the same arguments."""


@contextmanager
def _without_collections() -> Iterator[None]:
    """One pass over a large heap would use up the budget, and whether a law is found broken would depend on that."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class LawSearch:
    """The budget of one check, which all of its laws share."""

    def __init__(self, thorough: bool) -> None:
        self.effort = THOROUGH if thorough else CHEAP
        self._cpu_deadline = time.thread_time() + self.effort.cpu_seconds
        self._deadline = time.monotonic() + self.effort.seconds

    def sample(self, values: Iterable[Any]) -> list[FrozenValue]:
        return take_snapshots(islice(values, self.effort.values), self.effort.sample_bytes)

    def refute(
        self, samples: Sequence[tuple[Law, list[FrozenValue]]], largest: Iterable[Any] = ()
    ) -> Counterexample | None:
        """The proof with the fewest values, or else the first doubt. Each law is tried on its own sample, and the first
        then on long runs of `largest`, the values that its sample came from.
        """
        doubt = None
        with randomness.shared_kept(), _without_collections(), suppress(_Unjudgeable):
            for law, run in chain(self._runs(samples), self._long_runs(samples[0][0], largest) if samples else ()):
                if doubt and is_long(len(run)):
                    break
                for found in self._try(law, run):
                    if found.proven:
                        return found
                    doubt = doubt or found
                # Shorter runs cannot refute associativity, so a slow first call must not end the search among them.
                has_had_its_share = len(run) >= CHEAP.longest_run and time.thread_time() > self._cpu_deadline
                if has_had_its_share or time.monotonic() > self._deadline:
                    break
            return doubt
        return None

    def _runs(self, samples: Sequence[tuple[Law, list[FrozenValue]]]) -> Iterator[tuple[Law, tuple[FrozenValue, ...]]]:
        most = max(CHEAP.runs, self.effort.runs // max(len(samples), 1))
        for length in range(1, self.effort.longest_run + 1):
            tried: set[tuple[FrozenValue, ...]] = set()
            for law, sample in samples:
                if law.shortest_run <= length <= law.longest_run:
                    runs = dict.fromkeys(tuple(sample[at : at + length]) for at in range(len(sample) - length + 1))
                    chosen = sorted((run for run in runs if run not in tried), key=_promise)[:most]
                    tried.update(chosen)
                    yield from ((law, run) for run in chosen)

    def _long_runs(self, law: Law, values: Iterable[Any]) -> Iterator[tuple[Law, tuple[FrozenValue, ...]]]:
        sample = tuple(take_snapshots(islice(values, _LONG_RUNS[-1]), self.effort.sample_bytes))
        runs = [sample[:length] for length in _LONG_RUNS]
        if law.may_filter and _outcome(law.sequential, Trial(sample)) == []:
            repeated = (tuple(islice(cycle(sample), length)) for length in _REPEATED_RUNS)
            in_time = takewhile(lambda _: time.monotonic() < self._deadline, repeated)
            runs = list(islice((run for run in in_time if _outcome(law.sequential, Trial(run)) != []), 1))
        yield from ((law, run) for run in dict.fromkeys(runs) if len(run) > CHEAP.longest_run)

    def _try(self, law: Law, run: Sequence[FrozenValue]) -> Iterator[Counterexample]:
        try:
            expected = law.sequential(Trial(run))
            for description, regrouped in law.regroupings(len(run)):
                if found := self._disagreement(law, regrouped, run, expected):
                    yield Counterexample(Trial(run).values, description, found[0], expected, proven=found[1])
        except _Unjudgeable:
            raise
        except (Exception, SystemExit):
            pass  # With no sequential answer, or none that can be compared, there is nothing to judge by.

    def _disagreement(
        self, law: Law, regrouped: Computation, run: Sequence[FrozenValue], expected: Any
    ) -> tuple[str, bool] | None:
        """What the regrouping does wrong, and whether that is proof."""
        actual = _outcome(regrouped, Trial(run))
        comparison = Comparison(len(run))
        if _agree(law, comparison, actual, expected):
            return None
        # Only now is it worth walking through every intermediate value to learn how much rounding to allow.
        watcher = Watcher()
        with watcher.watching():
            law.sequential(Trial(run))
            _outcome(regrouped, Trial(run))
        if Habit.DRAWS in watcher.habits:
            raise _Unjudgeable
        law.sequential(Trial(run, comparison))
        _outcome(regrouped, Trial(run, comparison))
        if _agree(law, comparison, actual, expected):
            return None
        lenient = comparison.allowing(watcher.habits, Trial(run).values)
        is_beyond = len(run) > self.effort.longest_run
        if is_beyond and Habit.CUTS_DIGITS in watcher.habits:
            return None  # What so many cuts may lose has no useful bound.
        harmless = _agree(law, lenient, actual, expected)
        if Habit.CALLS_ROUND in watcher.habits and not harmless:
            with rounding_suspended():
                harmless = _agree(law, lenient, _outcome(regrouped, Trial(run)), law.sequential(Trial(run)))
        if not harmless:  # At a threshold, or where an angle wraps, the last place of a float decides everything.
            nudged = (_outcome(law.sequential, Trial(run, nudge=nudge + 1)) for nudge in range(_NUDGES))
            harmless = any(_agree(law, lenient, each, actual) and not isinstance(each, _Raised) for each in nudged)
        if harmless and not self.effort.strict:
            return None
        _require_repeatable(law, comparison, run, [(law.sequential, expected), (regrouped, actual)])
        if isinstance(actual, _Raised):
            # A division by zero or an overflow comes of these very values, and the job would stop on it by itself.
            return f"raises {actual}", not (law.may_raise or isinstance(actual.error, ArithmeticError))
        trusting = comparison.allowing(watcher.habits, Trial(run).values, trusts_objects=True)
        unclear = harmless or law.same(trusting, actual, expected)
        unclear |= is_beyond and not law.is_exact(trusting, expected, actual)
        return f"gives {show(actual)}", not unclear and law.matters(trusting, expected, actual)


@dataclass
class _Raised:
    error: Exception

    def __str__(self) -> str:
        return f"{type(self.error).__name__} ({str(self.error)[:200]})"


def _outcome(computation: Computation, trial: Trial) -> Any:
    try:
        return computation(trial)
    except Exception as error:
        return _Raised(error)


def _agree(law: Law, comparison: Comparison, left: Any, right: Any) -> bool:
    if isinstance(left, _Raised) or isinstance(right, _Raised):
        return type(left) is type(right)
    return law.same(comparison, left, right)


def _require_repeatable(
    law: Law, comparison: Comparison, run: Sequence[FrozenValue], outcomes: list[tuple[Computation, Any]]
) -> None:
    deadline = time.monotonic() + _REPEAT_SECONDS
    for computation, first in outcomes * _REPEATS:
        if time.monotonic() > deadline or not _agree(law, comparison, _outcome(computation, Trial(run)), first):
            raise _Unjudgeable


def _promise(run: Sequence[FrozenValue]) -> tuple[int, int]:
    """Varied runs come first, since equal values hide most faults, and then small ones."""
    return -len(set(run)), sum(len(snapshot.data) for snapshot in run)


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
