"""A watch that remembers a namespace's pods, since a finished job leaves no pod to look at."""

import json
import threading
from contextlib import suppress

from urllib3.exceptions import HTTPError

from tests.e2e.harness.kube import ApiError, name_of

WATCH_SECONDS = 60


class PodRecorder:
    def __init__(self, kube):
        self.kube = kube
        self.latest = {}  # By UID, in order of creation.
        self.crash_logs = {}  # By pod name.
        self._stopped = False
        self._version = kube.request("GET", kube.path("Pod"))["metadata"]["resourceVersion"]
        threading.Thread(target=self._watch, daemon=True).start()

    def seen(self):
        """The last state of every pod that has existed."""
        return list(self.latest.values())

    def stop(self):
        self._stopped = True

    def _watch(self):
        while not self._stopped:
            with suppress(HTTPError, ApiError):
                query = {"watch": "true", "resourceVersion": self._version, "timeoutSeconds": WATCH_SECONDS}
                for line in self.kube.open("GET", self.kube.path("Pod"), **query):
                    event = json.loads(line)
                    self._record(event["type"], event["object"])

    def _record(self, change, pod):
        if change == "ERROR":  # The version has expired: start again from the present.
            self._version = None
            return
        self._version = pod["metadata"]["resourceVersion"]
        self.latest[pod["metadata"]["uid"]] = pod
        if crashed(pod) and not self.crash_logs.get(name_of(pod)):
            with suppress(ApiError):
                self.crash_logs[name_of(pod)] = self.kube.logs(name_of(pod), tail=40)


def crashed(pod):
    statuses = pod.get("status", {}).get("containerStatuses", [])
    return any(status["state"].get("terminated", {}).get("exitCode") for status in statuses)
