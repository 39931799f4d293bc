"""A second event loop, in a thread, for work that must not wait behind what the main loop has queued."""

import asyncio
import threading
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any, Self, TypeVar

from kubernetes.aio.client import ApiClient

Result = TypeVar("Result")


class OwnLoop:
    async def __aenter__(self) -> Self:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def run(self, work: Coroutine[Any, Any, Result]) -> Result:
        """Cancelling the caller cancels the work."""
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))

    @asynccontextmanager
    async def closing(self, connecting: Coroutine[Any, Any, ApiClient]) -> AsyncIterator[ApiClient]:
        """A client that lives in this loop, as its connections must."""
        client = await self.run(connecting)
        try:
            yield client
        finally:
            await self.run(client.close())  # type: ignore[no-untyped-call]
