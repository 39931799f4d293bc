"""The few Kubernetes calls that the operator and the command line make. Nothing that runs a job imports this.

Bodies are plain JSON, because the client's typed models refuse values that Kubernetes accepts and drop fields that they
do not know. No call is retried here: the caller takes a fresh look at the cluster.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol
from urllib.parse import quote

import aiohttp
import msgspec

from kubereduce.spec import API_VERSION, MapReduceJob, ScheduledMapReduceJob
from kubereduce.spec.base import Object

if TYPE_CHECKING:
    from kubernetes.aio.client import ApiClient, Configuration

PAGE_SIZE = 200
MOST_PAUSE_SECONDS = 10
TIMEOUT = aiohttp.ClientTimeout(total=35, sock_connect=5)  # An admission webhook may take 30 s.


class ResourceKind(NamedTuple):
    name: str
    api_version: str
    plural: str


JOB = ResourceKind("MapReduceJob", API_VERSION, MapReduceJob.plural)
SCHEDULE = ResourceKind("ScheduledMapReduceJob", API_VERSION, ScheduledMapReduceJob.plural)
POD = ResourceKind("Pod", "v1", "pods")
SECRET = ResourceKind("Secret", "v1", "secrets")
CONFIG_MAP = ResourceKind("ConfigMap", "v1", "configmaps")
EVENT = ResourceKind("Event", "v1", "events")
LIMIT_RANGE = ResourceKind("LimitRange", "v1", "limitranges")
QUOTA = ResourceKind("ResourceQuota", "v1", "resourcequotas")
NAMESPACE = ResourceKind("Namespace", "v1", "namespaces")
NODE = ResourceKind("Node", "v1", "nodes")
BATCH_JOB = ResourceKind("Job", "batch/v1", "jobs")
LEASE = ResourceKind("Lease", "coordination.k8s.io/v1", "leases")


class Ref(NamedTuple):
    """One object. With the UID, a namesake that replaces it is another."""

    kind: ResourceKind
    namespace: str
    name: str
    uid: str = ""


class ApiError(Exception):
    def __init__(self, code: int, reason: str, message: str):
        super().__init__(message)
        self.code, self.reason = code, reason

    @property
    def refused(self) -> bool:
        """The request was understood and turned down. After any other error it may have taken effect."""
        return self.code in (400, 403, 404, 413, 422)


class Api(Protocol):
    """Every method raises ApiError. An empty namespace is the whole cluster."""

    async def get(self, ref: Ref) -> Object | None: ...

    def pages(self, kind: ResourceKind, namespace: str, labels: str = "") -> AsyncIterator[Object]:
        """A consistent listing, as List objects."""

    async def create(self, kind: ResourceKind, namespace: str, body: Object) -> Object: ...

    async def replace(self, ref: Ref, body: Object) -> Object: ...

    async def write_status(self, ref: Ref, version: str, status: Object) -> Object:
        """Fails with a 409 unless the object is still at that resource version."""

    async def delete(self, ref: Ref, *, force: bool = False, version: str = "") -> Object | None:
        """The object if it lingers, marked as deleted. None if it is gone."""


def new_configuration() -> "Configuration":
    """It verifies a certificate's chain, dates and name, as kubectl does.

    From 3.13 Python also wants an Authority Key Identifier, which the certificates of older EKS and GKE clusters lack.
    """
    from kubernetes.aio.client import Configuration  # It is slow to import.

    configuration = Configuration()
    configuration.disable_strict_ssl_verification = True
    return configuration


class KubernetesApi:
    def __init__(self, client: "ApiClient", count: Callable[[str, int], None] = lambda method, code: None):
        """`count` hears of every request but the streams. Code 0 is no answer."""
        self._client, self._count = client, count

    async def read(self, ref: Ref) -> Object:
        return await self._request("GET", _path(ref))

    async def lines(self, ref: Ref, part: str, query: dict[str, str], patience: float | None) -> AsyncIterator[bytes]:
        """A watch or a log, as it arrives. It may be silent for `patience` seconds."""
        timeout = aiohttp.ClientTimeout(sock_connect=TIMEOUT.sock_connect, sock_read=patience)
        try:
            async with await self._send("GET", _path(ref) + part, None, query, timeout) as response:
                if response.status >= 300:
                    _decode(response.status, await response.read())
                unfinished = b""
                async for chunk in response.content.iter_any():
                    *whole, unfinished = (unfinished + chunk).split(b"\n")
                    for line in whole:
                        yield line
                if unfinished:
                    yield unfinished
        except (aiohttp.ClientError, OSError) as error:
            raise _no_answer(error) from None

    async def get(self, ref: Ref) -> Object | None:
        return await self._unless_absent("GET", _path(ref))

    async def pages(self, kind: ResourceKind, namespace: str, labels: str = "") -> AsyncIterator[Object]:
        query = {"limit": str(PAGE_SIZE), "labelSelector": labels}
        while True:
            page = await self._request("GET", _path(Ref(kind, namespace, "")), query=query)
            yield page
            if not page["metadata"].get("continue"):
                return
            query["continue"] = page["metadata"]["continue"]

    async def create(self, kind: ResourceKind, namespace: str, body: Object) -> Object:
        # Strict, so that a misspelt field deep in a pod template is reported and not ignored.
        return await self._request("POST", _path(Ref(kind, namespace, "")), body, {"fieldValidation": "Strict"})

    async def replace(self, ref: Ref, body: Object) -> Object:
        return await self._request("PUT", _path(ref), body)

    async def write_status(self, ref: Ref, version: str, status: Object) -> Object:
        patch = [
            {"op": "replace", "path": "/metadata/resourceVersion", "value": version},
            {"op": "add", "path": "/status", "value": status},
        ]
        return await self._request("PATCH", f"{_path(ref)}/status", patch)

    async def delete(self, ref: Ref, *, force: bool = False, version: str = "") -> Object | None:
        options = {
            "preconditions": {"uid": ref.uid or None, "resourceVersion": version or None},
            "propagationPolicy": "Background",
            "gracePeriodSeconds": 0 if force else None,
        }
        answer = await self._unless_absent("DELETE", _path(ref), options)
        metadata = answer.get("metadata", {}) if answer else {}
        return answer if metadata.get("deletionGracePeriodSeconds") or metadata.get("finalizers") else None

    async def _unless_absent(self, method: str, path: str, body: Any = None) -> Object | None:
        try:
            return await self._request(method, path, body)
        except ApiError as error:
            if error.code != 404:
                raise
            return None

    async def _request(self, method: str, path: str, body: Any = None, query: dict[str, str] | None = None) -> Object:
        try:
            response = await self._send(method, path, body, query or {}, TIMEOUT)
            data = await response.read()
        except (aiohttp.ClientError, OSError) as error:
            self._count(method, 0)
            raise _no_answer(error) from None
        self._count(method, response.status)
        if response.status >= 429 and (pause := response.headers.get("Retry-After", "")).isdecimal():
            await asyncio.sleep(min(int(pause), MOST_PAUSE_SECONDS))  # Here, since any event would repeat the pass.
        return _decode(response.status, data)

    async def _send(
        self, method: str, path: str, body: Any, query: dict[str, str], timeout: aiohttp.ClientTimeout
    ) -> aiohttp.ClientResponse:
        content_type = "application/json-patch+json" if method == "PATCH" else "application/json"
        _, url, headers, *_ = await self._client.param_serialize(
            method,
            path,
            query_params=list(query.items()),
            header_params={"Content-Type": content_type, "Accept": "application/json, */*"},
            auth_settings=["BearerToken"],
        )
        answer = await self._client.call_api(method, url, headers, body, _request_timeout=timeout)
        response: aiohttp.ClientResponse = answer.response
        return response


def _no_answer(error: Exception) -> ApiError:
    return ApiError(0, "NoAnswer", f"the API server did not answer: {type(error).__name__}: {error}")


def _decode(code: int, data: bytes) -> Object:
    try:
        answer = msgspec.json.decode(data, type=Object)
    except msgspec.DecodeError:  # A proxy or the rate limiter spoke.
        raise ApiError(code, "", f"{code} {data[:200].decode(errors='replace')}") from None
    if code >= 300:
        raise ApiError(code, answer.get("reason", ""), answer.get("message", ""))
    return answer


def _path(ref: Ref) -> str:
    root = "/api" if ref.kind.api_version == "v1" else "/apis"
    scope = f"namespaces/{quote(ref.namespace, safe='')}" if ref.namespace else ""
    return "/".join(filter(None, (root, ref.kind.api_version, scope, ref.kind.plural, quote(ref.name, safe=""))))
