"""A real cluster with the chart installed, and a private corner of it for each test or benchmark.

with open_cluster() as cluster, cluster.sandbox() as sandbox:
    sandbox.bucket.put("in/a.txt", "to be or not to be")
    job = sandbox.submit({"builtin": "wordcount"})
    job.wait_succeeded()
    print(dict(job.output()))
"""

from tests.e2e.harness.cluster import Cluster, open_cluster
from tests.e2e.harness.kube import ApiError
from tests.e2e.harness.providers import Unavailable
from tests.e2e.harness.sandbox import Sandbox
from tests.e2e.harness.shell import ROOT
from tests.e2e.harness.waiting import wait_for

__all__ = ["ROOT", "ApiError", "Cluster", "Sandbox", "Unavailable", "open_cluster", "wait_for"]
