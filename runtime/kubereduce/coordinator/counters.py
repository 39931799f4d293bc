"""Counters that count each step of the program once, however often it is recomputed."""

from collections import Counter

from kubereduce.context import Counts

Slot = tuple[str, int]  # A step, and the piece of its dataset.


class Ledger:
    def __init__(self) -> None:
        self._slots: dict[Slot, Counts] = {}
        self._undo: list[tuple[Slot, Counts]] = []
        self._totals: Counts = {}
        self._by_step: Counter[tuple[str, str]] = Counter()

    def record(self, piece: int, counts: dict[str, Counts], partial: bool) -> None:
        """A winning attempt's counts. Those of a task that stopped early never replace others."""
        for step, new in counts.items():
            old = self._slots.get((step, piece), {})
            if not (partial and old):
                self._undo.append(((step, piece), old))
                self._set((step, piece), new)

    def settle(self, finished: bool) -> None:
        """The action has ended. If it failed, its counts are taken back."""
        for slot, old in () if finished else reversed(self._undo):
            self._set(slot, old)
        self._undo.clear()

    def totals(self, of_main: Counts) -> Counts:
        return {name: self._totals.get(name, 0) + of_main.get(name, 0) for name in sorted({*self._totals, *of_main})}

    def of_step(self, step: str, name: str) -> int:
        return self._by_step[step, name]

    def _set(self, slot: Slot, new: Counts) -> None:
        old = self._slots.get(slot, {})
        self._slots[slot] = new
        for name in {*old, *new}:
            change = new.get(name, 0) - old.get(name, 0)
            self._totals[name] = self._totals.get(name, 0) + change
            self._by_step[slot[0], name] += change  # type: ignore[assignment]
