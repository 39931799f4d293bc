"""The Kubernetes API as plain dicts, so that a test sends and sees exactly what a manifest would hold."""

import json

from kubernetes import config

API_VERSIONS = {
    "kubereduce.dev/v1alpha1": ["MapReduceJob", "ScheduledMapReduceJob"],
    "apps/v1": ["Deployment"],
    "batch/v1": ["Job"],
    "coordination.k8s.io/v1": ["Lease"],
    "scheduling.k8s.io/v1": ["PriorityClass"],
    "networking.k8s.io/v1": ["NetworkPolicy"],
    "apiextensions.k8s.io/v1": ["CustomResourceDefinition"],
    "authorization.k8s.io/v1": ["SelfSubjectAccessReview"],
    "rbac.authorization.k8s.io/v1": ["Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"],
    "admissionregistration.k8s.io/v1": [
        "ValidatingAdmissionPolicy",
        "ValidatingAdmissionPolicyBinding",
        "ValidatingWebhookConfiguration",
    ],
}
REQUEST_SECONDS = 120


class ApiError(Exception):
    def __init__(self, status, body):
        super().__init__(f"{status}: {body}")
        self.status = status


def api_version(kind):
    return next((version for version, kinds in API_VERSIONS.items() if kind in kinds), "v1")


def plural(kind):
    name = kind.lower()
    return name[:-1] + "ies" if name.endswith("y") else name + "es" if name.endswith("s") else name + "s"


class Kube:
    """A view of the API: of one namespace or of the whole cluster, as the kubeconfig's user or as another."""

    def __init__(self, client, namespace=None, user=None):
        self.client, self.namespace, self.user = client, namespace, user

    @classmethod
    def connect(cls, kubeconfig):
        return cls(config.new_client_from_config(str(kubeconfig), persist_config=False))

    def within(self, namespace):
        return Kube(self.client, namespace, self.user)

    def as_user(self, user):
        return Kube(self.client, self.namespace, user)

    def path(self, kind, *names):
        version = api_version(kind)
        scope = ["namespaces", self.namespace] if self.namespace else []
        return "/".join(["/api" if version == "v1" else "/apis", version, *scope, plural(kind), *names])

    def open(self, method, path, body=None, timeout=REQUEST_SECONDS, **query):
        """The urllib3 response, not yet read."""
        headers = {"Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json"}
        if self.user:
            headers["Impersonate-User"] = self.user
        query = [(name, value) for name, value in query.items() if value is not None]
        request = self.client.param_serialize(
            method, path, query_params=query, header_params=headers, auth_settings=["BearerToken"]
        )
        response = self.client.call_api(*request[:3], body=body, _request_timeout=timeout).response
        if response.status >= 400:
            raise ApiError(response.status, response.data.decode())
        return response

    def request(self, method, path, body=None, **query):
        return json.loads(self.open(method, path, body, **query).data)

    def create(self, manifest, dry_run=False):
        """`apiVersion` may be left out. Unknown fields are refused, as by kubectl."""
        body = {"apiVersion": api_version(manifest["kind"])} | manifest
        dry_run = "All" if dry_run else None
        return self.request("POST", self.path(manifest["kind"]), body, fieldValidation="Strict", dryRun=dry_run)

    def get(self, kind, name):
        """The object, or None."""
        return self._unless_absent("GET", self.path(kind, name))

    def list(self, kind, labels=None, fields=None):
        return self.request("GET", self.path(kind), labelSelector=labels, fieldSelector=fields)["items"]

    def patch(self, kind, name, changes):
        """A merge patch: None removes a field."""
        return self.request("PATCH", self.path(kind, name), changes, fieldValidation="Strict")

    def delete(self, kind, name, force=False):
        options = {"propagationPolicy": "Background", "gracePeriodSeconds": 0 if force else None}
        self._unless_absent("DELETE", self.path(kind, name), options)

    def delete_all(self, kind):
        self.request("DELETE", self.path(kind), {"propagationPolicy": "Background", "gracePeriodSeconds": 0})

    def evict(self, pod):
        """What `kubectl drain` does to each pod."""
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        self.request("POST", self.path("Pod", pod, "eviction"), eviction)

    def logs(self, pod, tail=None):
        """The log of the pod's first container."""
        container = self.request("GET", self.path("Pod", pod))["spec"]["containers"][0]["name"]
        response = self.open("GET", self.path("Pod", pod, "log"), container=container, tailLines=tail)
        return response.data.decode(errors="replace")

    def call_pod(self, pod, port, path, method="GET", body=None):
        """The body of an HTTP answer from a pod, by way of the API server."""
        return self.open(method, self.path("Pod", f"{pod}:{port}", "proxy") + path, body).data.decode()

    def may(self, verb, resource, group="", subresource=""):
        """What `kubectl auth can-i` says of this view's user and namespace."""
        asked = {"verb": verb, "group": group, "resource": resource, "subresource": subresource}
        spec = {"resourceAttributes": asked | {"namespace": self.namespace}}
        review = {"kind": "SelfSubjectAccessReview", "spec": spec}
        return self.within(None).create(review)["status"]["allowed"]

    def _unless_absent(self, method, path, body=None):
        try:
            return self.request(method, path, body)
        except ApiError as error:
            if error.status != 404:
                raise
            return None


def name_of(resource):
    return resource["metadata"]["name"]


def condition_of(resource, kind):
    """The condition of that type, if it is true."""
    conditions = resource.get("status", {}).get("conditions", [])
    return next((each for each in conditions if each["type"] == kind and each["status"] == "True"), None)
