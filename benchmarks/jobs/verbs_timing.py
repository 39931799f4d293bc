"""What the two engines' scripts for the verbs share. Each takes `NAME=FOLDER...`, and prints its findings as JSON."""

import json
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

MODULUS = 1_000_003
FRACTION = 0.1
SECONDS_TO_REPEAT_FOR, MOST_RUNS = 0.7, 5

_found: dict[str, Any] = {}


def inputs() -> dict[str, str]:
    return dict(argument.split("=", 1) for argument in sys.argv[1:])


def mark(key: str, value: int) -> int:
    """Each timed dataset ends in the sum of these, so that no engine can skip a pair or a column."""
    return (int(key[1:]) * 7 + value) % MODULUS + 1


def time_all(engine: str, size: str, verbs: Mapping[str, Callable[[], Any]]) -> None:
    """Keeps the best time of each, and its answer."""
    for name, verb in verbs.items():
        times: list[float] = []
        while sum(times) < SECONDS_TO_REPEAT_FOR and len(times) < MOST_RUNS:
            started = time.perf_counter()
            answer = verb()
            times.append(time.perf_counter() - started)
        note(engine, size, name, min(times), answer)


def note(engine: str, size: str, name: str, seconds: float, answer: Any) -> None:
    _found.setdefault(size, {}).setdefault(name, {})[engine] = seconds, answer


def time_opening(engine: str, began: float, action: Callable[[int], Any]) -> None:
    """From before the imports to the first answer, and then one more action, with a function that is new."""
    for number, name in enumerate(["start and first action", "second action"]):
        answer = action(number)
        note(engine, "session", name, (ended := time.perf_counter()) - began, answer)
        began = ended


def finish() -> None:
    print(json.dumps(_found))
