"""Clears up after deleted jobs, with no finalizer, so that nothing can hold up a deletion.

Each job that starts gets a note: a ConfigMap in the operator's own namespace, which outlives the job and any outage of
the operator. Once the job and its pods have gone, the note becomes a Kubernetes Job in the job's namespace. A note can
start a pod anywhere, so it is sealed with the operator's key.
"""

import asyncio
import hmac
import logging
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from kubereduce.kube import BATCH_JOB, CONFIG_MAP, JOB, POD, Api, ApiError, Ref, ResourceKind
from kubereduce.spec import GROUP, UID_LABEL, MapReduceJob
from kubereduce.spec.base import Object
from kubereduce_operator.builders.cleanup import build_cleanup, remains_of
from kubereduce_operator.cache import ObjectCache
from kubereduce_operator.config import Config

NOTE_LABEL = f"{GROUP}/cleanup-by"
SWEEP_SECONDS, RETRY_SECONDS = 1, 60

log = logging.getLogger(__name__)


@dataclass
class Note:
    remains: MapReduceJob
    is_stored: bool = False
    gone_since: float | None = None
    retry_at: float = 0


class Sweeper:
    def __init__(self, api: Api, cache: ObjectCache, config: Config, clock: Callable[[], float]):
        self._api, self._cache, self._config, self._clock = api, cache, config, clock
        self._notes: dict[Ref, Note] = {}
        self._new: deque[Ref] = deque()
        self._is_loaded = False

    def notice(self, ref: Ref) -> None:
        """Called as the cache changes, since a job may be gone by the next sweep."""
        job = self._cache.get(ref)
        if ref in self._notes or not isinstance(job, MapReduceJob) or self._config.cleanup_seconds is None:
            return
        if job.status.resolved and (job.status.start_time or job.status.pods.incarnation):
            self._notes[ref] = Note(remains_of(job))
            self._new.append(ref)

    def overdue(self) -> int:
        """The jobs for which a step has failed or must wait."""
        return sum(note.retry_at > 0 for note in self._notes.values())

    async def run(self) -> None:
        while self._config.cleanup_seconds is not None:
            try:
                await self.sweep()
            except ApiError as error:
                log.warning("cannot list the notes of jobs to clean up: %s", error)
                await asyncio.sleep(RETRY_SECONDS)
            await asyncio.sleep(SWEEP_SECONDS)

    async def sweep(self) -> None:
        """One call at a time: nobody is waiting for these. New notes go first, since a restart would lose them."""
        if not self._is_loaded:
            await self._load()
        rest = deque(self._notes)
        while queue := self._new or rest:
            note = self._notes.get(ref := queue.popleft())
            if note and self._clock() >= note.retry_at:
                try:
                    note.retry_at = 0 if await self._advance(ref, note) else self._clock() + RETRY_SECONDS
                except Exception as error:  # One job's trouble must not stop the others.
                    log.warning("%s/%s: cannot arrange its clean-up: %s", ref.namespace, ref.name, error)
                    note.retry_at = self._clock() + RETRY_SECONDS

    async def _advance(self, ref: Ref, note: Note) -> bool:
        """False if the job proves to be less gone than the cache says."""
        if not note.is_stored:
            await self._create(CONFIG_MAP, self._config.lease_namespace, self._sealed(ref, note.remains))
            note.is_stored = True
        if self._cache.get(ref) or self._cache.children(ref):
            return True
        if note.gone_since is None:
            note.gone_since = self._clock()
        if self._clock() < note.gone_since + (self._config.cleanup_seconds or 0):
            return True
        if await self._may_still_run(ref):
            return False
        cleanup = build_cleanup(note.remains, self._config.defaults, self._cache.bounds(ref.namespace))
        try:
            await self._create(BATCH_JOB, ref.namespace, cleanup)
        except ApiError as error:
            if error.code != 404 and "is being terminated" not in str(error):
                raise
            log.warning("%s/%s went with its namespace: `kubereduce gc` removes what it left", ref.namespace, ref.name)
        await self._api.delete(Ref(CONFIG_MAP, self._config.lease_namespace, self._name_of(ref)))
        del self._notes[ref]
        return True

    async def _may_still_run(self, ref: Ref) -> bool:
        """Asked of the API server. The cache does not hold the pods that a deletion has orphaned."""
        if (job := await self._api.get(ref)) and job["metadata"]["uid"] == ref.uid:
            return True
        pages = self._api.pages(POD, ref.namespace, f"{UID_LABEL}={ref.uid}")
        phases = {pod.get("status", {}).get("phase") async for page in pages for pod in page["items"]}
        return not phases <= {"Succeeded", "Failed"}

    async def _load(self) -> None:
        home, watched = self._config.lease_namespace, self._config.namespaces
        async for page in self._api.pages(CONFIG_MAP, home, f"{NOTE_LABEL}={self._config.lease_name}"):
            for raw in page["items"]:
                if not (remains := self._opened(raw)):  # If its job exists, it gets a new one.
                    log.warning("the note %s is not sealed with this key, and is removed", raw["metadata"]["name"])
                    await self._api.delete(Ref(CONFIG_MAP, home, raw["metadata"]["name"]))
                elif not watched or remains.metadata.namespace in watched:
                    ref = Ref(JOB, remains.metadata.namespace, remains.metadata.name, remains.metadata.uid)
                    self._notes[ref] = Note(remains, is_stored=True)
        self._is_loaded = True

    async def _create(self, kind: ResourceKind, namespace: str, body: Object) -> None:
        try:
            await self._api.create(kind, namespace, body)
        except ApiError as error:
            if error.reason != "AlreadyExists":
                raise

    def _sealed(self, ref: Ref, remains: MapReduceJob) -> Object:
        text = msgspec.json.encode(remains).decode()
        metadata = {"name": self._name_of(ref), "labels": {NOTE_LABEL: self._config.lease_name}}
        data = {"job": text, "seal": self._seal(text)}
        return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}

    def _opened(self, raw: Object) -> MapReduceJob | None:
        text, seal = (raw.get("data", {}).get(field, "") for field in ("job", "seal"))
        if not hmac.compare_digest(seal.encode(), self._seal(text).encode()):
            return None
        try:
            return msgspec.json.decode(text, type=MapReduceJob)
        except msgspec.ValidationError:  # A newer operator wrote it.
            return None

    def _seal(self, text: str) -> str:
        return hmac.digest(self._config.key, b"cleanup " + text.encode(), "sha256").hex()

    def _name_of(self, ref: Ref) -> str:
        return f"{self._config.lease_name}-cleanup-{ref.uid}"
