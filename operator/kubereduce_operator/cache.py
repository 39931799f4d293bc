"""The operator's picture of the cluster.

It is fed by watches, by listings and by the answers to the operator's own writes, in any order. An object never goes
back to an older version and never returns from deletion, so a pass always sees the effect of the one before it, however
far the watches lag. That is what keeps pods from being created twice.
"""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import msgspec

from kubereduce.kube import JOB, LIMIT_RANGE, NAMESPACE, POD, QUOTA, SCHEDULE, Api, Ref, ResourceKind
from kubereduce.spec import UID_LABEL, MapReduceJob, ScheduledMapReduceJob
from kubereduce.spec.base import Object
from kubereduce_operator.bounds import Allowance, read_limit_range, read_quota
from kubereduce_operator.pods import Obstacle, Pod, read_pod

REMEMBERED = 20_000  # Deleted objects and warnings. Far more than can pass while one answer is on its way.
OWNER_KINDS = {POD: JOB, JOB: SCHEDULE}
BOUNDING_KINDS = {LIMIT_RANGE: read_limit_range, QUOTA: read_quota}
CACHED_KINDS = (*BOUNDING_KINDS, JOB, SCHEDULE, POD)


class Unreadable(NamedTuple):
    """A resource that the API server accepted and this operator cannot read, as when the CRD is the newer."""

    problem: str
    version: str
    message: str  # In its status now.
    started: bool


class CacheEntry(NamedTuple):
    version: int
    owner: Ref | None
    value: Any


class ObjectCache:
    def __init__(self, on_change: Callable[[Ref], None]):
        """`on_change` is given each job or schedule that has changed, or whose child has."""
        self._on_change = on_change
        self._entries: dict[Ref, CacheEntry] = {}
        self._children: defaultdict[Ref, set[Ref]] = defaultdict(set)
        self._deleted: OrderedDict[str, None] = OrderedDict()
        self._warnings: OrderedDict[str, Obstacle] = OrderedDict()

    def get(self, ref: Ref) -> Any:
        return entry.value if (entry := self._entries.get(ref)) else None

    def all(self, kind: ResourceKind) -> Iterator[Any]:
        return (entry.value for ref, entry in self._entries.items() if ref.kind == kind)

    def children(self, owner: Ref) -> list[Any]:
        return [self._entries[ref].value for ref in sorted(self._children.get(owner, ()))]

    def pods(self, job: Ref) -> list[Pod]:
        return [self._with_warning(pod) for pod in self.children(job)]

    def bounds(self, namespace: str) -> list[Allowance]:
        return [bound for each in self.children(Ref(NAMESPACE, "", namespace)) for bound in each]

    def put(self, kind: ResourceKind, raw: Object) -> Any:
        """Returns what was read from `raw`, even if the cache knows better."""
        ref, owner, value = ref_of(kind, raw), _owner_of(kind, raw), _read(kind, raw)
        version, known = int(raw["metadata"]["resourceVersion"]), self._entries.get(ref)
        if ref.uid in self._deleted or (known and known.version >= version):
            return value
        self._forget(ref)
        if value is not None and (owner or kind != POD):
            self._entries[ref] = CacheEntry(version, owner, value)
            if owner:
                self._children[owner].add(ref)
            self._announce(ref, owner)
        return value

    def drop(self, ref: Ref) -> None:
        _remember(self._deleted, ref.uid, None)
        self._forget(ref)

    def warn(self, event: Object) -> None:
        """Take note of a pod's Warning event. A volume that cannot be mounted shows nowhere else."""
        if "failed to sync" in event.get("message", ""):  # A slow API server, not a missing object.
            return
        about = event["involvedObject"]
        pod = Ref(POD, about.get("namespace", ""), about.get("name", ""), about.get("uid", ""))
        _remember(self._warnings, pod.uid, Obstacle(event.get("reason", "")[:64], event.get("message", "")[:600]))
        if entry := self._entries.get(pod):
            self._announce(pod, entry.owner)

    async def relist(self, api: Api, kind: ResourceKind, namespace: str, job: Ref | None = None) -> None:
        """Catch up with what a watch has missed: when one reconnects, it says nothing of what vanished meanwhile."""
        labels = f"{UID_LABEL}={job.uid}" if job else UID_LABEL if kind == POD else ""
        # Only what was known before the listing began can be missing from it by having been deleted.
        candidates = self._children.get(job, ()) if job else self._entries
        unseen = {ref for ref in candidates if ref.kind == kind and namespace in ("", ref.namespace)}
        async for page in api.pages(kind, namespace, labels):
            for raw in page["items"]:
                self.put(kind, raw)
                unseen.discard(ref_of(kind, raw))
        for ref in unseen:
            self.drop(ref)

    async def refetch(self, api: Api, ref: Ref) -> None:
        raw = await api.get(ref)
        if raw and raw["metadata"]["uid"] == ref.uid:
            self.put(ref.kind, raw)
        else:
            self.drop(ref)

    async def delete(self, api: Api, ref: Ref, *, force: bool = False, version: str = "") -> None:
        if lingering := await api.delete(ref, force=force, version=version):
            self.put(ref.kind, lingering)
        else:
            self.drop(ref)

    def _forget(self, ref: Ref) -> None:
        if entry := self._entries.pop(ref, None):
            if entry.owner:
                self._children[entry.owner].remove(ref)
                if not self._children[entry.owner]:
                    del self._children[entry.owner]
            self._announce(ref, entry.owner)

    def _announce(self, ref: Ref, owner: Ref | None) -> None:
        for changed in (ref, owner):
            if changed and changed.kind in (JOB, SCHEDULE):
                self._on_change(changed)

    def _with_warning(self, pod: Pod) -> Pod:
        # A pod gets its address only once its volumes are mounted, so by then the warning is out of date.
        if pod.running or pod.ip or pod.obstacle or pod.uid not in self._warnings:
            return pod
        return msgspec.structs.replace(pod, obstacle=self._warnings[pod.uid])


def ref_of(kind: ResourceKind, raw: Object) -> Ref:
    metadata = raw["metadata"]
    return Ref(kind, metadata["namespace"], metadata["name"], metadata["uid"])


def _owner_of(kind: ResourceKind, raw: Object) -> Ref | None:
    if kind in BOUNDING_KINDS:
        return Ref(NAMESPACE, "", raw["metadata"]["namespace"])
    owner_kind = OWNER_KINDS.get(kind)
    for owner in raw["metadata"].get("ownerReferences", []):
        if owner_kind and owner["kind"] == owner_kind.name and owner.get("controller"):
            return Ref(owner_kind, raw["metadata"]["namespace"], owner["name"], owner["uid"])
    return None


def _read(
    kind: ResourceKind, raw: Object
) -> Pod | MapReduceJob | ScheduledMapReduceJob | Unreadable | list[Allowance] | None:
    if kind in BOUNDING_KINDS:
        return BOUNDING_KINDS[kind](raw)
    if kind == POD:
        try:
            return read_pod(raw)
        except (KeyError, StopIteration, ValueError):
            return None
    # Annotations are left out because kubectl keeps a whole copy of the manifest in one.
    slim = raw | {"metadata": raw["metadata"] | {"annotations": {}}}
    try:
        return msgspec.convert(slim, MapReduceJob) if kind == JOB else msgspec.convert(slim, ScheduledMapReduceJob)
    except msgspec.ValidationError as error:
        status = raw.get("status", {})
        started = bool(status.keys() - {"message"})
        return Unreadable(str(error), raw["metadata"]["resourceVersion"], status.get("message", ""), started)


def _remember(recent: OrderedDict[str, Any], key: str, value: Any) -> None:
    recent[key] = value
    if len(recent) > REMEMBERED:
        recent.popitem(last=False)
