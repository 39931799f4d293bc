"""The few Kubernetes API calls that the command line makes, with the user's own kubeconfig and as plain JSON."""

# The client's configuration loaders have no annotations.
# mypy: disable-error-code="no-untyped-call"

import logging
import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec
import urllib3
import yaml
from kubernetes import client, config
from kubernetes.config import kube_config

from kubereduce.base.errors import KubereduceError, UsageError
from kubereduce.cli.parsing import Arguments
from kubereduce.spec import API_VERSION, MAIN_CONTAINER, UID_LABEL, MapReduceJob
from kubereduce.spec.base import Object

_CONNECT_SECONDS = 5
_ANSWER_SECONDS = 30
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


class Unreachable(KubereduceError):
    """The API server did not answer, or was too busy to. Asking again may help."""


class Refused(KubereduceError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Cluster:
    def __init__(self, args: Arguments) -> None:
        logging.getLogger("urllib3").setLevel(logging.ERROR)
        configuration = client.Configuration(retries=1)
        own_namespace = _log_in(configuration, args.kubeconfig, args.context)
        self.namespace: str = args.namespace or own_namespace
        self._args = args
        self._client = client.ApiClient(configuration)

    def flags(self) -> str:
        """The flags that reach this cluster and namespace again, with kubectl or with us."""
        chosen = {"--kubeconfig": self._args.kubeconfig, "--context": self._args.context, "-n": self.namespace}
        return shlex.join(word for flag, value in chosen.items() if value for word in (flag, value))

    def job(self, name: str, namespace: str | None = None) -> Object | None:
        return self.get(self._jobs(namespace, name))

    def get(self, path: str, **query: str) -> Object | None:
        """What the API has at `path`, or None if it has no such object."""
        try:
            return self._json("GET", path, None, **query)
        except Refused as refusal:
            if refusal.status == 404:
                return None
            raise

    def existing_job(self, name: str) -> MapReduceJob:
        """`name` may be written as kubectl prints it, such as `mrj/wordcount`."""
        name = name.rpartition("/")[2]
        found = self.job(name) if name else None
        if found is None:
            raise KubereduceError(f"there is no job {name} in the namespace {self.namespace}")
        return _decode_job(found)

    def changes(self, job: MapReduceJob, seconds: int) -> Iterator[tuple[str, MapReduceJob | None]]:
        """What happens to `job` from its version on, for `seconds`. A version too old to go on from gives None."""
        query = {"watch": "true", "timeoutSeconds": str(seconds), "fieldSelector": f"metadata.name={job.metadata.name}"}
        query["resourceVersion"] = job.metadata.resource_version
        response = self._send("GET", self._jobs(), None, query, seconds + _ANSWER_SECONDS)
        with self._reaching():
            for line in response:
                event = msgspec.json.decode(line)
                yield event["type"], None if event["type"] == "ERROR" else _decode_job(event["object"])

    def create_job(self, manifest: Object) -> MapReduceJob:
        return _decode_job(self._json("POST", self._jobs(), manifest, fieldValidation="Strict"))

    def delete_job(self, job: MapReduceJob) -> None:
        self._json("DELETE", self._jobs(name=job.metadata.name), {"preconditions": {"uid": job.metadata.uid}})

    def create_config_map(self, manifest: Object) -> None:
        self._json("POST", self._core("configmaps"), manifest)

    def pods(self, job: MapReduceJob) -> list[Object]:
        listing = self._json("GET", self._core("pods"), labelSelector=f"{UID_LABEL}={job.metadata.uid}")
        return list(listing["items"])

    def log_lines(self, pod: str, follow: bool) -> Iterator[bytes]:
        """Each starts with its time. A pod that has not started, or has just gone, has none."""
        query = {"container": MAIN_CONTAINER, "timestamps": "true", "follow": str(follow).lower()}
        try:
            response = self._send(
                "GET", self._core(f"pods/{pod}/log"), None, query, None if follow else _ANSWER_SECONDS
            )
        except Refused as refusal:
            if refusal.status in (400, 404):
                return
            raise
        with self._reaching():
            yield from response

    def _jobs(self, namespace: str | None = None, name: str = "") -> str:
        path = f"/apis/{API_VERSION}/namespaces/{quote(namespace or self.namespace, safe='')}/{MapReduceJob.plural}"
        return f"{path}/{quote(name, safe='')}" if name else path

    def _core(self, path: str) -> str:
        return f"/api/v1/namespaces/{quote(self.namespace, safe='')}/{path}"

    def _json(self, method: str, path: str, body: Object | None = None, **query: str) -> Object:
        response = self._send(method, path, body, query, _ANSWER_SECONDS)
        with self._reaching():
            return msgspec.json.decode(response.data, type=Object)

    def _send(self, method: str, path: str, body: Object | None, query: dict[str, str], patience: int | None) -> Any:
        request = self._client.param_serialize(
            method,
            path,
            query_params=list(query.items()),
            header_params={"Accept": "application/json, */*", "Content-Type": "application/json"},
            body=body,
            auth_settings=["BearerToken"],
        )
        with self._reaching():
            response = self._client.call_api(*request, _request_timeout=(_CONNECT_SECONDS, patience)).response
            if response.status >= 400:
                raise _explain(response.status, response.data)
        return response

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (urllib3.exceptions.HTTPError, client.ApiException, msgspec.DecodeError) as error:
            cause = getattr(error, "reason", error)
            raise Unreachable(f"cannot reach the cluster at {self._client.configuration.host}: {cause}") from error


def _log_in(configuration: Any, kubeconfig: str | None, context: str | None) -> str:
    """Fills in `configuration` from where kubectl would look, and returns the default namespace."""
    named = kubeconfig or os.environ.get("KUBECONFIG")
    paths = named or os.path.expanduser("~/.kube/config")
    try:
        if not named and not os.path.exists(paths) and "KUBERNETES_SERVICE_HOST" in os.environ:
            config.load_incluster_config(configuration)
            return _OWN_NAMESPACE.read_text().strip()
        merged = kube_config.KubeConfigMerger(paths)
        if merged.config is None:
            raise UsageError(f"there is no kubeconfig at {paths}: name one with --kubeconfig or $KUBECONFIG")
        # Of several files kubectl obeys the first and this library the last, which could be another cluster.
        current = (file.get("current-context") for file in merged.config_files.values())
        loader = kube_config.KubeConfigLoader(
            merged.config, context or next(filter(None, current), None), config_base_path=None
        )
        loader.load_and_set(configuration)
    except (config.ConfigException, yaml.YAMLError, OSError, TypeError) as error:
        raise UsageError(f"cannot use the kubeconfig {paths}: {error}") from error
    return loader.current_context["context"].get("namespace") or "default"


def _explain(status: int, body: bytes) -> KubereduceError:
    try:
        message = msgspec.json.decode(body, type=Object)["message"]
    except (msgspec.DecodeError, KeyError):
        if status == 404:  # A missing object gets a proper answer; only a missing kind of object does not.
            return KubereduceError("this cluster does not know MapReduceJobs: install the kubereduce chart")
        message = body.decode(errors="replace").strip()[:200]
    if status == 429 or status >= 500:
        return Unreachable(f"the cluster answered {status}: {message}")
    if status == 422:
        return UsageError(message)
    return Refused(status, "the cluster does not accept your credentials" if status == 401 else message)


def _decode_job(resource: Object) -> MapReduceJob:
    try:
        return msgspec.convert(resource, MapReduceJob)
    except msgspec.ValidationError as error:
        raise KubereduceError(f"cannot read the job, which may be of a newer version of kubereduce: {error}") from error
