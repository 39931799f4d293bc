"""Gives each task a stream of its own from every random generator, and the same stream when it is retried.

A stream follows from the generator's state in `main`, so a program that seeds its generators repeats itself.
"""

import hashlib
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple


class _Shared(NamedTuple):
    """The generator behind a module's functions."""

    module: str
    get_state: str
    set_state: str
    seed: str


_SHARED = (
    _Shared("random", "getstate", "setstate", "seed"),
    _Shared("numpy.random", "get_state", "set_state", "seed"),
    _Shared("torch.random", "get_rng_state", "set_rng_state", "manual_seed"),
)
_unseeded: list[Any] = []  # The state of `random` before the program was loaded, where that is known.


def is_generator(item: Any) -> bool:
    """NumPy's `Generator` and `RandomState` each keep their state in a `BitGenerator`."""
    numpy = sys.modules.get("numpy.random.bit_generator")
    return issubclass(type(item), (random.Random, numpy.BitGenerator) if numpy else random.Random)


def reseed(generator: Any, stream: str) -> None:
    if isinstance(generator, random.SystemRandom):
        return
    if isinstance(generator, random.Random):
        generator.seed(_number(generator.getstate(), stream))
    else:
        generator.__init__(_number(generator.state, stream))  # Its `spawn` must differ too.


def mark(generators: list[Any]) -> Callable[[], bool]:
    """Tells later whether any of them has been used since."""
    getters = [
        each.getstate if isinstance(each, random.Random) else partial(getattr, each, "state")
        for each in generators
        if not isinstance(each, random.SystemRandom)
    ]
    return _marked(getters)


def mark_shared() -> dict[str, Callable[[], bool]]:
    return {each.module: _marked([getattr(module, each.get_state)]) for each, module in _loaded()}


def note_unseeded() -> None:
    """Only a process that has yet to run any of its user's code can say so."""
    _unseeded[:] = [random.getstate()]


def is_unseeded() -> bool:
    return _unseeded == [random.getstate()]


def _marked(getters: list[Callable[[], Any]]) -> Callable[[], bool]:
    states = [get() for get in getters]
    return lambda: any(_plain(get()) != _plain(state) for get, state in zip(getters, states, strict=True))


def shared_states() -> dict[str, str]:
    """In `main`: a digest of each module's generator."""
    return {each.module: f"{_number(getattr(module, each.get_state)(), ''):x}" for each, module in _loaded()}


def reseed_shared(states: dict[str, str], stream: str) -> None:
    """One that `main` has not loaded cannot have been seeded, and takes after `random`."""
    for each, module in _loaded():
        seed = _number((each.module, states.get(each.module, states.get("random"))), stream)
        words = [seed >> shift & 0xFFFFFFFF for shift in range(0, 128, 32)]
        getattr(module, each.seed)(words if each.module == "numpy.random" else seed >> 65)


@contextmanager
def shared_kept() -> Iterator[None]:
    """A task in the process of `main` must not use up its numbers."""
    with ExitStack() as stack:
        for each, module in _loaded():
            stack.callback(getattr(module, each.set_state), getattr(module, each.get_state)())
        yield


def _loaded() -> list[tuple[_Shared, Any]]:
    return [(each, module) for each in _SHARED if (module := sys.modules.get(each.module))]


def _number(state: Any, stream: str) -> int:
    return int.from_bytes(hashlib.sha256(f"{_plain(state)} {stream}".encode()).digest()[:16])


def _plain(state: Any) -> Any:
    """Arrays are printed in part."""
    if isinstance(state, dict):
        return _plain(tuple(state.values()))
    if isinstance(state, tuple) and len(state) < 16:
        return [_plain(item) for item in state]
    return state.tolist() if hasattr(state, "tolist") else state
