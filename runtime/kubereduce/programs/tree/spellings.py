"""Which words are one value. Files and formats spell the same cell as `0` or `0.0`, and as `True` or `true`."""

import re
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import cached_property

import numpy as np

from kubereduce.programs.tree.precision import looks_widened

# No program writes a number as 007 or 2E3: those are codes.
NUMBER = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+][0-9]{1,3})?"
_NUMBER = re.compile(NUMBER)
_MOMENT = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9:]{8}(?:\.[0-9]{1,6}0*)?(?:Z|[-+][0-9:]+)?)?")


def meaning(word: str) -> Hashable:
    """Equal for the spellings of one value."""
    if _NUMBER.fullmatch(word):
        return Decimal(str(np.float32(word)) if "." in word and looks_widened(np.array(float(word))) else word)
    if _MOMENT.fullmatch(word):
        with suppress(ValueError):
            return datetime.fromisoformat(word)
    return word.lower() if word.lower() in ("true", "false") else word


def distinct(words: Iterable[str]) -> tuple[str, ...]:
    """The shortest spelling of each value, sorted."""
    longest_first = sorted(words, key=lambda word: (len(word), word), reverse=True)
    return tuple(sorted({meaning(word): word for word in longest_first}.values()))


class Positions:
    """Finds words among a column's values. The same spelling comes first, so a list may keep 3.1 and 3.10 apart."""

    def __init__(self, values: Sequence[str] | None) -> None:
        self._spelled = {value: position for position, value in enumerate(values or ())}

    def of(self, word: str) -> int | None:
        return self._spelled[word] if word in self._spelled else self._meant.get(meaning(word))

    @cached_property
    def _meant(self) -> dict[Hashable, int]:
        return {meaning(value): position for value, position in reversed(self._spelled.items())}
