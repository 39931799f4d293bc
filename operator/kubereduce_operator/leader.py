"""Leader election on a Lease.

Expiry is timed on this replica's own clock, from when it last saw the Lease change, so clocks need not agree. A late
renewal is no reason to stop: a restart would only add to a slow API server's load. The leader stops when it finds that
another has taken over, and hands the Lease back on a clean exit. Until it finds out two may overlap, which pods' fixed
names and the status's version check keep harmless.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from kubereduce.kube import Api, ApiError, Ref
from kubereduce.spec.base import Object

LEASE_SECONDS = 15
RENEW_DEADLINE_SECONDS = 120  # Several requests in a row have timed out by then.
RENEW_SECONDS = 2
STANDBY_SECONDS = 1

log = logging.getLogger(__name__)


class LeaseLost(Exception):
    pass


class Election:
    def __init__(self, api: Api, lease: Ref, identity: str, clock: Callable[[], float] = time.monotonic):
        self._api, self._lease, self._identity, self._clock = api, lease, identity, clock
        self._last_seen: Object | None = None
        self._changed_at = clock()
        self._held: Object | None = None  # As this replica last wrote it, so that a renewal is one request.
        self.reached_api = False

    async def try_to_lead(self) -> bool:
        """Take or renew the Lease, unless another replica holds it. Raises ApiError, as on losing a race for it."""
        if held := self._held:
            self._held = None
            with suppress(ApiError):  # A fresh look tells why.
                await self._claim(held)
                return True
        lease = await self._api.get(self._lease)
        self.reached_api = True
        spec = lease.get("spec", {}) if lease else {}
        if spec != self._last_seen:
            self._last_seen, self._changed_at = spec, self._clock()
        holder = spec.get("holderIdentity")
        expired = self._clock() - self._changed_at >= spec.get("leaseDurationSeconds", LEASE_SECONDS)
        if holder and holder != self._identity and not expired:
            return False
        await self._claim(lease)
        return True

    async def _claim(self, lease: Object | None) -> None:
        spec, now = lease.get("spec", {}) if lease else {}, datetime.now(UTC).isoformat(timespec="microseconds")
        if spec.get("holderIdentity") != self._identity:
            transitions = spec.get("leaseTransitions", -1) + 1
            spec = {"holderIdentity": self._identity, "acquireTime": now, "leaseTransitions": transitions}
        spec = spec | {"renewTime": now, "leaseDurationSeconds": LEASE_SECONDS}
        if lease:
            self._held = await self._api.replace(self._lease, lease | {"spec": spec})
        else:
            kind = self._lease.kind
            body = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": self._lease.name}}
            self._held = await self._api.create(kind, self._lease.namespace, body | {"spec": spec})

    async def acquire(self) -> None:
        while not await self._attempt():
            await asyncio.sleep(STANDBY_SECONDS)
        log.info("%s is the leader", self._identity)

    async def hold(self) -> None:
        """Ends only by raising LeaseLost."""
        try:
            async with asyncio.timeout(RENEW_DEADLINE_SECONDS) as deadline:
                while True:
                    await asyncio.sleep(RENEW_SECONDS)
                    if (renewed := await self._attempt()) is False:
                        raise LeaseLost("another replica has taken the lease")
                    if renewed:
                        deadline.reschedule(asyncio.get_running_loop().time() + RENEW_DEADLINE_SECONDS)
        except TimeoutError:
            raise LeaseLost(f"the lease could not be renewed for {RENEW_DEADLINE_SECONDS} s") from None

    async def release(self) -> None:
        with suppress(ApiError, TimeoutError):  # It will expire.
            async with asyncio.timeout(RENEW_SECONDS):
                lease = await self._api.get(self._lease)
                if lease and lease["spec"].get("holderIdentity") == self._identity:
                    await self._api.replace(self._lease, lease | {"spec": lease["spec"] | {"holderIdentity": None}})

    async def _attempt(self) -> bool | None:
        """None if there is no telling who leads."""
        try:
            return await self.try_to_lead()
        except ApiError as error:
            log.warning("cannot take or renew the lease: %s", error)
            return None
