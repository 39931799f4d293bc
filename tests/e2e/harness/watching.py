"""Waiting by a watch, for timings: a poll would round them up and load the API server."""

import json
from contextlib import closing, contextmanager

from tests.e2e.harness.kube import name_of
from tests.e2e.harness.waiting import LIMIT_SECONDS


def watch_until(kube, resource, wanted, what):
    """The first state of `resource`, from this one on, for which `wanted(state)` is true."""
    if wanted(resource):
        return resource
    query = {
        "watch": "true",
        "fieldSelector": f"metadata.name={name_of(resource)}",
        "resourceVersion": resource["metadata"]["resourceVersion"],
        "timeoutSeconds": LIMIT_SECONDS,
    }
    with closing(kube.open("GET", kube.path(resource["kind"]), timeout=LIMIT_SECONDS + 10, **query)) as events:
        for line in events:
            if wanted(state := json.loads(line)["object"]):
                return state
    raise TimeoutError(f"waited {LIMIT_SECONDS} s for {what}")


@contextmanager
def watching_pods(kube):
    """The kind of each change to a pod from now on, such as ADDED."""
    version = kube.request("GET", kube.path("Pod"), limit=1)["metadata"]["resourceVersion"]
    query = {"watch": "true", "resourceVersion": version, "timeoutSeconds": LIMIT_SECONDS}
    with closing(kube.open("GET", kube.path("Pod"), timeout=LIMIT_SECONDS + 10, **query)) as events:
        yield (json.loads(line)["type"] for line in events)
