"""The cluster, reached by the user's own kubeconfig, with calls that wait and errors that advise."""

# The client's configuration loaders have no annotations.
# mypy: disable-error-code="no-untyped-call"

import asyncio
import os
import shlex
import threading
import weakref
from collections.abc import AsyncIterator, Coroutine, Iterator
from concurrent.futures import Future
from pathlib import Path
from queue import SimpleQueue
from typing import Any, TypeVar

import msgspec
import yaml

from kubereduce.base.errors import KubereduceError, UsageError
from kubereduce.kube import JOB, POD, ApiError, KubernetesApi, Ref, ResourceKind, new_configuration
from kubereduce.spec import MAIN_CONTAINER, UID_LABEL, MapReduceJob
from kubereduce.spec.base import Object

T = TypeVar("T")
_ANSWER_SECONDS = 30
_CLOSING_SECONDS = 1
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


class Unreachable(KubereduceError):
    """The API server did not answer, or was too busy to. Asking again may help."""


class Refused(KubereduceError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Cluster:
    """Any thread may call it."""

    def __init__(self, kubeconfig: str | None = None, context: str | None = None, namespace: str | None = None) -> None:
        client, own_namespace = _log_in(kubeconfig, context)
        self.namespace: str = namespace or own_namespace
        self._chosen = {"--kubeconfig": kubeconfig, "--context": context, "-n": self.namespace}
        self._host, self._api = client.configuration.host, KubernetesApi(client)
        self._loop = asyncio.new_event_loop()
        thread = threading.Thread(target=_serve, args=[self._loop, client], name="kubernetes", daemon=True)
        thread.start()
        weakref.finalize(self, _stop, self._loop, thread)  # A scheduler may submit jobs for months.

    def flags(self) -> str:
        """The flags that reach this cluster and namespace again, with kubectl or with us."""
        return shlex.join(word for flag, value in self._chosen.items() if value for word in (flag, value))

    def get(self, kind: ResourceKind, name: str, namespace: str | None = None) -> Object | None:
        try:
            return self._call(self._api.read(Ref(kind, namespace or self.namespace, name)))
        except Refused as refusal:
            if refusal.status == 404:
                return None
            raise

    def existing_job(self, name: str) -> MapReduceJob:
        """`name` may be written as kubectl prints it, such as `mrj/wordcount`."""
        name = name.rpartition("/")[2]
        found = self.get(JOB, name) if name else None
        if found is None:
            raise KubereduceError(f"there is no job {name} in the namespace {self.namespace}")
        return decode_job(found)

    def changes(self, job: MapReduceJob, seconds: int) -> Iterator[tuple[str, MapReduceJob | None]]:
        """What happens to `job` from its version on, for `seconds`. A version too old to go on from gives None."""
        query = {"watch": "true", "timeoutSeconds": str(seconds), "fieldSelector": f"metadata.name={job.metadata.name}"}
        query["resourceVersion"] = job.metadata.resource_version
        for line in self._each(self._api.lines(Ref(JOB, self.namespace, ""), "", query, seconds + _ANSWER_SECONDS)):
            try:
                event = msgspec.json.decode(line)
            except msgspec.DecodeError as error:
                raise Unreachable(f"cannot reach the cluster at {self._host}: {error}") from error
            yield event["type"], None if event["type"] == "ERROR" else decode_job(event["object"])

    def create(self, kind: ResourceKind, manifest: Object) -> Object:
        return self._call(self._api.create(kind, self.namespace, manifest))

    def delete_job(self, job: MapReduceJob) -> None:
        self._call(self._api.delete(Ref(JOB, self.namespace, job.metadata.name, job.metadata.uid)))

    def pods(self, job_uid: str, namespace: str | None = None) -> list[Object]:
        pages = self._api.pages(POD, namespace or self.namespace, f"{UID_LABEL}={job_uid}")
        return [pod for page in self._each(pages) for pod in page["items"]]

    def log_lines(self, pod: str, follow: bool) -> Iterator[bytes]:
        """Each starts with its time. A pod that has not started, or has just gone, has none."""
        query = {"container": MAIN_CONTAINER, "timestamps": "true", "follow": str(follow).lower()}
        patience = None if follow else _ANSWER_SECONDS
        try:
            yield from self._each(self._api.lines(Ref(POD, self.namespace, pod), "/log", query, patience))
        except Refused as refusal:
            if refusal.status not in (400, 404):
                raise

    def _call(self, call: Coroutine[Any, Any, T]) -> T:
        return self._outcome(asyncio.run_coroutine_threadsafe(call, self._loop))

    def _each(self, items: AsyncIterator[T]) -> Iterator[T]:
        arrived: SimpleQueue[T | None] = SimpleQueue()

        async def relay() -> None:
            async for item in items:
                arrived.put(item)

        relaying = asyncio.run_coroutine_threadsafe(relay(), self._loop)
        relaying.add_done_callback(lambda _: arrived.put(None))
        try:
            while (item := arrived.get()) is not None:
                yield item
            self._outcome(relaying)
        finally:
            relaying.cancel()

    def _outcome(self, call: Future[T]) -> T:
        try:
            return call.result()
        except ApiError as error:
            code = error.code
            if code == 404 and not error.reason:  # A missing object gets a proper answer, and a missing kind does not.
                raise KubereduceError(
                    "this cluster does not know MapReduceJobs: install the kubereduce chart"
                ) from None
            if code < 400 or code == 429 or code >= 500:
                raise Unreachable(f"cannot reach the cluster at {self._host}: {error}") from None
            if code == 422:
                raise UsageError(str(error)) from None
            raise Refused(code, "the cluster does not accept your credentials" if code == 401 else str(error)) from None


def _serve(loop: asyncio.AbstractEventLoop, client: Any) -> None:
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.get_loop().run_forever()
        runner.run(client.close())


def _stop(loop: asyncio.AbstractEventLoop, thread: threading.Thread) -> None:
    if thread.is_alive():  # It is not in a forked child.
        loop.call_soon_threadsafe(loop.stop)
        if thread is not threading.current_thread():
            thread.join(_CLOSING_SECONDS)


def _log_in(kubeconfig: str | None, context: str | None) -> tuple[Any, str]:
    """A client, from where kubectl would look, and the default namespace."""
    # These take longer to import than all the rest, and a dry run or a mistake need not wait for them. The loaders are
    # the blocking client's, which alone let a credential plugin talk to the user, and renew its token.
    from kubernetes import config
    from kubernetes.aio.client import ApiClient
    from kubernetes.config import kube_config

    configuration = new_configuration()
    named = kubeconfig or os.environ.get("KUBECONFIG")
    paths = named or os.path.expanduser("~/.kube/config")
    try:
        if not named and not os.path.exists(paths) and "KUBERNETES_SERVICE_HOST" in os.environ:
            config.load_incluster_config(configuration)
            return ApiClient(configuration), _OWN_NAMESPACE.read_text().strip()
        merged = kube_config.KubeConfigMerger(paths)
        if merged.config is None:
            raise UsageError(f"there is no kubeconfig at {paths}: name one with --kubeconfig or $KUBECONFIG")
        # Of several files kubectl obeys the first and this library the last, which could be another cluster.
        current = (file.get("current-context") for file in merged.config_files.values())
        loader = kube_config.KubeConfigLoader(
            merged.config, context or next(filter(None, current), None), config_base_path=None
        )
        loader.load_and_set(configuration)
        return ApiClient(configuration), loader.current_context["context"].get("namespace") or "default"
    except (config.ConfigException, yaml.YAMLError, OSError, TypeError) as error:
        raise UsageError(f"cannot use the kubeconfig {paths}: {error}") from error


def decode_job(resource: Object) -> MapReduceJob:
    try:
        return msgspec.convert(resource, MapReduceJob)
    except msgspec.ValidationError as error:
        raise KubereduceError(f"cannot read the job, which may be of a newer version of kubereduce: {error}") from error
