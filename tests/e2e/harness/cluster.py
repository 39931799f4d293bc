"""A running cluster, with clients for its API and its MinIO."""

import os
from contextlib import closing, contextmanager, nullcontext

from tests.e2e.harness.bucket import CREDENTIALS, s3_client
from tests.e2e.harness.kube import Kube
from tests.e2e.harness.nodes import Nodes, worker_names
from tests.e2e.harness.providers import Access, Unavailable, choose_provider
from tests.e2e.harness.release import NAMESPACE, Release
from tests.e2e.harness.sandbox import Sandbox
from tests.e2e.harness.shell import find_tool, run

SHARED_ACCESS = "KUBEREDUCE_E2E_ACCESS"  # Set by a parent process that holds the cluster open.


class Cluster:
    def __init__(self, provider, access):
        self.provider, self.access = provider, access
        self.kube = Kube.connect(access.kubeconfig)
        self.s3 = s3_client(access.local_s3_endpoint)
        self.node_names = worker_names(self.kube)
        if len(self.node_names) < 2:
            raise Unavailable("the cluster needs two nodes without taints")
        if not self.kube.get("Namespace", NAMESPACE):
            self.create_namespace(NAMESPACE)
        self.operator = Release(self, Nodes(self).selector(self.node_names[0]))

    def sandbox(self):
        """A context manager for a new namespace and bucket, with the operator in its default state."""
        self.operator.install()
        return closing(Sandbox(self))

    def create_namespace(self, name):
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.kube.create({"kind": "Namespace", "metadata": {"name": name, "labels": labels}})

    def environment(self):
        """For a command that is to reach this cluster and its MinIO, and no other."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "HELM_KUBE"))}
        return inherited | {
            **CREDENTIALS,
            "AWS_ENDPOINT_URL": self.access.local_s3_endpoint,
            "AWS_EC2_METADATA_DISABLED": "true",
            "KUBECONFIG": str(self.access.kubeconfig),
        }

    def run_tool(self, name, *arguments, **options):
        """Go's garbage collector is held back, since it takes much of an emulated tool's time."""
        return run(find_tool(name), *arguments, env=self.environment() | {"GOGC": "800"}, **options)

    def kubectl(self, *arguments, **options):
        """For what a user would type. `kube` is far quicker where kubectl is emulated."""
        return self.run_tool("kubectl", *arguments, **options)


@contextmanager
def open_cluster():
    """Raises Unavailable where there can be none. A cluster that this call starts is taken down at its end."""
    provider = choose_provider()
    shared = os.environ.get(SHARED_ACCESS)
    with nullcontext(Access.from_json(shared)) if shared else provider.open() as access:
        yield Cluster(provider, access)
