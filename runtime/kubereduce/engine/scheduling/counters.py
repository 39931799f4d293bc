"""Counters that count each step of the program once, however often it is recomputed."""

import math
from collections import Counter, defaultdict

from kubereduce.base.context import Counts
from kubereduce.engine.protocol.tasks import PackedCounts, unpacked

_NOTHING: Counts = {}


class Ledger:
    def __init__(self) -> None:
        # Both are by step, then by the piece of its dataset.
        self._counts: defaultdict[str, dict[int, Counts]] = defaultdict(dict)
        self._before_action: defaultdict[str, dict[int, Counts]] = defaultdict(dict)
        self._totals: Counts = {}
        # NaN and the infinities cannot be taken back out of a sum, so they are kept apart: by name, step and piece.
        self._not_finite: dict[tuple[str, str, int], float] = {}
        self._by_step: Counter[tuple[str, str]] = Counter()

    def record(self, piece: int, counts: dict[str, PackedCounts], partial: bool) -> None:
        """A winning attempt's counts. Those of a task that stopped early never replace others."""
        for step, new in counts.items():
            old = self._counts[step].get(piece, _NOTHING)
            if not (partial and old):
                self._before_action[step].setdefault(piece, old)
                self._set(step, piece, unpacked(new))

    def settle(self, finished: bool) -> None:
        """The action has ended. If it failed, its counts are taken back."""
        for step, pieces in () if finished else self._before_action.items():
            for piece, old in pieces.items():
                self._set(step, piece, old)
        self._before_action.clear()

    def totals(self, of_main: Counts) -> Counts:
        totals = {name: self._totals.get(name, 0) + of_main.get(name, 0) for name in sorted({*self._totals, *of_main})}
        for (name, _, _), count in self._not_finite.items():
            totals[name] += count
        return totals

    def of_step(self, step: str, name: str) -> int:
        return self._by_step[step, name]

    def _set(self, step: str, piece: int, new: Counts) -> None:
        old = self._counts[step].get(piece, _NOTHING)
        self._counts[step][piece] = new
        for name in {*old, *new}:
            before, after = self._not_finite.pop((name, step, piece), None), new.get(name, 0)
            if not -math.inf < after < math.inf:
                self._not_finite[name, step, piece], after = after, 0
            change = after - (old.get(name, 0) if before is None else 0)
            self._totals[name] = self._totals.get(name, 0) + change
            self._by_step[step, name] += change  # type: ignore[assignment]
