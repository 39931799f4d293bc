"""What the program keeps in a worker process from task to task: instances of its classes, and their event loop."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from kubereduce.base.callables import Constructor, class_of, is_async

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop


@dataclass
class _Instance:
    name: tuple[str, str, bool]  # Of its class, and whether that came without arguments.
    value: Any
    blobs: set[str] = field(default_factory=set)  # That `main` still has. With none, it stays until a namesake comes.


class Residents:
    def __init__(self) -> None:
        self._instances: dict[str, _Instance] = {}  # By version.

    def instance(self, blob_id: str, constructor: Constructor) -> Any:
        build, version = constructor
        if version not in self._instances:
            kind = class_of(build)
            assert kind
            name = kind.__module__, kind.__qualname__, kind is build
            # First, since there may be no room for two.
            self._instances = {key: each for key, each in self._instances.items() if each.blobs or each.name != name}
            self._instances[version] = _Instance(name, self.awaited(_built(build)) if is_async(build) else build())
        self._instances[version].blobs.add(blob_id)
        return self._instances[version].value

    def forget(self, blob_id: str) -> None:
        for instance in self._instances.values():
            instance.blobs.discard(blob_id)

    def awaited(self, work: Coroutine[Any, Any, Any]) -> Any:
        """The loop runs only meanwhile, and in a thread of its own, since a notebook's already has a loop."""
        loop, thread = self._loop
        task = loop.create_task(work)
        running = thread.submit(loop.run_until_complete, task)
        try:
            return running.result()
        finally:
            if not running.done():  # We were interrupted.
                loop.call_soon_threadsafe(task.cancel)
                running.exception()

    @cached_property
    def _loop(self) -> tuple[AbstractEventLoop, ThreadPoolExecutor]:
        """One for all tasks, since a client's connections belong to the loop that opened them."""
        import asyncio

        loop = asyncio.new_event_loop()
        weakref.finalize(self, loop.close)
        return loop, ThreadPoolExecutor(1)


async def _built(constructor: Callable[[], Any]) -> Any:
    """Some clients can be made only on a running loop."""
    return constructor()
