"""Three ways to get a cluster. None of them ever falls back on the user's current kubeconfig."""

import ctypes
import json
import os
import re
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from tests.e2e.harness.shell import ROOT, STATE, find_tool, fingerprint, run
from tests.e2e.harness.waiting import wait_for

FILES = ROOT / "tests/e2e/cluster"
IMAGE_SOURCES = ("Dockerfile", "constraints.txt", "pyproject.toml", "operator", "runtime")
MINIO_MANIFEST = FILES / "minio.yaml"
IMAGE_FIELD = re.compile(r"(?<=image: ).*")
NODE_TRAFFIC = ("INPUT -i eth0", "OUTPUT -o eth0", "FORWARD -i eth0", "FORWARD -o eth0")
CLONE_NEWNET = 0x40000000


class Unavailable(Exception):
    """This machine or cluster cannot do what the test needs."""


@dataclass(frozen=True)
class Access:
    kubeconfig: Path
    image: str
    s3_endpoint: str  # As pods reach it.
    local_s3_endpoint: str  # As this process does.

    def to_json(self):
        return json.dumps(asdict(self), default=str)

    @classmethod
    def from_json(cls, text):
        fields = json.loads(text)
        return cls(**fields | {"kubeconfig": Path(fields["kubeconfig"])})


def current_image():
    return f"localhost/kubereduce:{fingerprint(*IMAGE_SOURCES)}"


class NamespaceCluster:
    """Real Kubernetes binaries in Linux namespaces. One that is already running is used, and left running."""

    script = FILES / "cluster.sh"
    throwaway = True

    def __init__(self):
        if not (STATE / "debian/complete").exists() or os.geteuid() != 0:
            raise Unavailable(
                "no cluster: install Docker and kind, or set KUBEREDUCE_E2E_KUBECONFIG, "
                "or run tests/e2e/cluster/install.sh and these tests as root on Debian"
            )

    @contextmanager
    def open(self):
        with ExitStack() as stack:
            steps = [("up",)]
            if run(self.script, "running", check=False).returncode:
                stack.callback(run, self.script, "down")
                steps.append(("build", ROOT))
            with ThreadPoolExecutor() as pool:
                list(pool.map(lambda step: run(self.script, *step), steps))
            image = current_image()
            run(self.script, "load", ROOT, image)
            stack.enter_context(inside_network("/run/netns/kubereduce-control"))
            yield Access(STATE / "admin.conf", image, "http://10.200.0.1:9000", "http://10.200.0.1:9000")

    def change_node(self, change, node):
        run(self.script, change, node)

    def minio_image(self):
        return run(self.script, "load-minio").stdout.strip()


class ClusterWithRegistry:
    """One that can pull images."""

    def minio_image(self):
        return os.environ.get("KUBEREDUCE_E2E_MINIO_IMAGE") or IMAGE_FIELD.search(MINIO_MANIFEST.read_text())[0]

    @contextmanager
    def minio(self, kubeconfig):
        """Deploy MinIO and forward a local port to it. Yields its address for pods, and for this process."""
        kubectl = (find_tool("kubectl"), "--kubeconfig", kubeconfig, "--namespace", "kubereduce-e2e-minio")
        manifest = IMAGE_FIELD.sub(self.minio_image(), MINIO_MANIFEST.read_text())
        with ExitStack() as stack:
            run(*kubectl, "apply", "--filename", "-", input=manifest)
            stack.callback(run, *kubectl, "delete", "--filename", "-", input=manifest)
            run(*kubectl, "rollout", "status", "deployment/minio", "--timeout", "5m")
            # kubectl logs each connection, and would block on a pipe that nobody reads.
            log = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "port-forward.log"
            command = [*kubectl, "port-forward", "service/minio", ":9000"]
            forward = stack.enter_context(subprocess.Popen(command, stdout=stack.enter_context(log.open("w"))))
            stack.callback(forward.terminate)
            address = wait_for(lambda: re.search(r"(127\.0\.0\.1:\d+) ", log.read_text()), "kubectl port-forward")
            yield "http://minio.kubereduce-e2e-minio:9000", f"http://{address[1]}"


class Kind(ClusterWithRegistry):
    """A kind cluster. One of this name that already exists is used, and left running."""

    name = "kubereduce-e2e"
    throwaway = True

    def __init__(self):
        if not self.installed():
            raise Unavailable("the kind provider needs docker and kind on PATH")
        if run("docker", "info", check=False).returncode:
            raise Unavailable("kind is installed, but no Docker engine answers")

    @staticmethod
    def installed():
        return shutil.which("docker") and shutil.which("kind")

    @contextmanager
    def open(self):
        with ExitStack() as stack:
            kubeconfig = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "kubeconfig"
            cluster = ("--name", self.name, "--kubeconfig", kubeconfig)
            if self.name not in run("kind", "get", "clusters").stdout.split():
                stack.callback(run, "kind", "delete", "cluster", *cluster)
                run("kind", "create", "cluster", *cluster, "--config", FILES / "kind.yaml", "--wait", "5m")
            run("kind", "export", "kubeconfig", *cluster)
            image = current_image()
            run("docker", "build", "--tag", image, ROOT)
            run("kind", "load", "docker-image", "--name", self.name, image)
            yield Access(kubeconfig, image, *stack.enter_context(self.minio(kubeconfig)))

    def change_node(self, change, node):
        """`docker pause` would be no partition, and `docker network disconnect` would lose the node's routes."""
        if command := {"stop-node": "kill", "start-node": "start"}.get(change):
            run("docker", command, node)
            return
        action = {"cut-off": "--insert", "reconnect": "--delete"}[change]
        rules = [f"iptables --wait {action} {traffic} --jump DROP" for traffic in NODE_TRAFFIC]
        run("docker", "exec", node, "sh", "-c", " && ".join(rules))


class NamedKubeconfig(ClusterWithRegistry):
    """A disposable cluster of the user's, which can pull the image that the user built."""

    throwaway = False

    def __init__(self):
        try:
            self.kubeconfig = Path(os.environ["KUBEREDUCE_E2E_KUBECONFIG"])
            self.image = os.environ["KUBEREDUCE_E2E_IMAGE"]
        except KeyError as missing:
            raise ValueError(f"the kubeconfig provider needs {missing} to be set") from None

    @contextmanager
    def open(self):
        with self.minio(self.kubeconfig) as endpoints:
            yield Access(self.kubeconfig, self.image, *endpoints)

    def change_node(self, change, node):
        raise Unavailable("the nodes of a cluster named by kubeconfig cannot be stopped or cut off")


def choose_provider():
    providers = {"kubeconfig": NamedKubeconfig, "kind": Kind, "namespaces": NamespaceCluster}
    own = "kind" if Kind.installed() else "namespaces"
    default = "kubeconfig" if "KUBEREDUCE_E2E_KUBECONFIG" in os.environ else own
    name = os.environ.get("KUBEREDUCE_E2E_PROVIDER", default)
    if name not in providers:
        raise ValueError(f"KUBEREDUCE_E2E_PROVIDER must be one of {', '.join(providers)}, not {name!r}")
    provider = providers[name]()
    for tool in ("helm", "kubectl"):
        if not find_tool(tool):
            raise Unavailable(f"{tool} is not on PATH")
    return provider


@contextmanager
def inside_network(path):
    """Move this thread, and the threads and processes it starts, into a network namespace."""

    def enter(namespace):
        if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), f"cannot enter {namespace.name}")

    with open("/proc/thread-self/ns/net") as outside, open(path) as inside:
        enter(inside)
        try:
            yield
        finally:
            enter(outside)
