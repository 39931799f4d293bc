"""One test's namespace, under Pod Security `restricted`, with a bucket of the same name."""

import json
import textwrap
import uuid

from tests.e2e.harness.bucket import CREDENTIALS, SECRET_NAME, Bucket
from tests.e2e.harness.gates import PREFIX, Gate, hold_source
from tests.e2e.harness.job import Job
from tests.e2e.harness.kube import condition_of, name_of
from tests.e2e.harness.recorder import PodRecorder
from tests.e2e.harness.waiting import wait_for


class Sandbox:
    def __init__(self, cluster):
        self.cluster = cluster
        self.namespace = f"e2e-{uuid.uuid4().hex[:8]}"
        self.kube = cluster.kube.within(self.namespace)
        self.storage = {"endpoint": cluster.access.s3_endpoint, "secretName": SECRET_NAME}
        self.may_fail = set()  # The UIDs of jobs whose failure the test awaits.
        cluster.create_namespace(self.namespace)
        self.kube.create({"kind": "Secret", "metadata": {"name": SECRET_NAME}, "stringData": CREDENTIALS})
        self.bucket = Bucket(cluster.s3, self.namespace)
        self.bucket.make_public(PREFIX)
        self.recorder = PodRecorder(self.kube)
        wait_for(lambda: self.kube.get("ServiceAccount", "default"), "the namespace's service account")

    def source(self, text):
        """A program's text, dedented, and with `hold` defined if it calls it."""
        helper = hold_source(self.storage["endpoint"], self.bucket) if "hold(" in text else ""
        return textwrap.dedent(text).lstrip("\n") + helper

    def manifest(self, program, name="job", **spec):
        """A job that reads `in/` and writes `out/NAME/`. `program` is Python text, or the spec's `program` field.

        `spec` is in camelCase and adds to those defaults; a field given as None is left out.
        """
        defaults = {
            "program": {"inline": self.source(program)} if isinstance(program, str) else program,
            "input": {"paths": [self.bucket.url("in/")]},
            "output": {"path": self.bucket.url(f"out/{name}/")},
            "storage": self.storage,
        }
        for field in ("input", "output", "storage"):
            if spec.get(field):
                spec[field] = defaults[field] | spec[field]
        spec = {field: value for field, value in (defaults | spec).items() if value is not None}
        return {
            "apiVersion": "kubereduce.dev/v1alpha1",
            "kind": "MapReduceJob",
            "metadata": {"name": name},
            "spec": spec,
        }

    def submit(self, program, name="job", **spec):
        return Job(self, self.kube.create(self.manifest(program, name, **spec)))

    def job(self, name):
        """A job that was made some other way, once it exists."""
        return Job(self, wait_for(lambda: self.kube.get("MapReduceJob", name), f"job {name} to exist"))

    def gate(self, name):
        return Gate(self, name)

    def config_map(self, name, files):
        self.kube.create({"kind": "ConfigMap", "metadata": {"name": name}, "data": files})

    def kubectl(self, *arguments, **options):
        return self.cluster.kubectl("--namespace", self.namespace, *arguments, **options)

    def refuse_failed_jobs(self):
        """End a wait early that a failed job has made hopeless."""
        __tracebackhide__ = True
        for job in self.kube.list("MapReduceJob"):
            if job["metadata"]["uid"] not in self.may_fail:
                assert not condition_of(job, "Failed"), f"{name_of(job)} failed: {json.dumps(job['status'])}"

    def close(self):
        self.recorder.stop()
        for kind in ("ScheduledMapReduceJob", "MapReduceJob", "Job", "Pod"):
            self.kube.delete_all(kind)
        if not self.cluster.provider.throwaway:  # It takes hundreds of requests, which is more than most tests do.
            self.cluster.kube.delete("Namespace", self.namespace)
        self.bucket.empty()
