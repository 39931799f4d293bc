"""A handle on one MapReduceJob."""

import json

from tests.e2e.harness.kube import condition_of, name_of
from tests.e2e.harness.waiting import wait_for

ROLE_LABEL = "kubereduce.dev/role"


class Job:
    def __init__(self, sandbox, resource):
        self.sandbox, self.kube = sandbox, sandbox.kube
        self.name, self.uid, self.spec = name_of(resource), resource["metadata"]["uid"], resource["spec"]

    def get(self):
        """The resource as it is now, or None."""
        return self.kube.get("MapReduceJob", self.name)

    def status(self):
        return self.get().get("status", {})

    def edit(self, **spec):
        self.kube.patch("MapReduceJob", self.name, {"spec": spec})

    def delete(self):
        self.kube.delete("MapReduceJob", self.name)

    def wait_status(self, wanted, what):
        """The first status for which `wanted(status)` is true. A job that ends otherwise fails the test at once."""
        __tracebackhide__ = True

        def reached():
            resource = self.get()
            status = resource.get("status", {})
            if status and wanted(status):
                return status
            assert not condition_of(resource, "Finished"), f"{self.name} ended before {what}: {json.dumps(status)}"
            return None

        return wait_for(reached, f"{self.name}: {what}")

    def wait_phase(self, phase):
        __tracebackhide__ = True
        return self.wait_status(lambda status: status.get("phase") == phase, f"phase {phase}")

    def wait_succeeded(self):
        __tracebackhide__ = True
        return self.wait_phase("Succeeded")

    def wait_failed(self):
        __tracebackhide__ = True
        self.sandbox.may_fail.add(self.uid)
        return self.wait_phase("Failed")

    def wait_no_pods(self):
        wait_for(lambda: not self.pods(), f"the pods of {self.name} to go")

    def pods(self, role=None):
        """Those that exist now."""
        return self._own(self.kube.list("Pod"), role)

    def pods_seen(self, role=None):
        """Every pod the job has had, in its last state, oldest first."""
        return self._own(self.sandbox.recorder.seen(), role)

    def events(self):
        return self.kube.list("Event", fields=f"involvedObject.uid={self.uid}")

    def output(self, name=""):
        """The committed `jsonl` output, as a list of pairs."""
        bucket = self.sandbox.bucket
        folder = self.spec["output"]["path"].removeprefix(bucket.url()).rstrip("/")
        assert bucket.keys(f"{folder}/_SUCCESS"), f"{folder} is not committed"
        return bucket.pairs(f"{folder}/{name}")

    def scratch(self):
        """The folders and files in the job's scratch folder."""
        return {key.split("/")[2] for key in self.sandbox.bucket.keys(f"_kubereduce/{self.uid}/")}

    def _own(self, pods, role):
        return [
            pod
            for pod in pods
            if any(owner["uid"] == self.uid for owner in pod["metadata"].get("ownerReferences", []))
            and role in (None, pod["metadata"]["labels"][ROLE_LABEL])
        ]
