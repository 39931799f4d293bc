"""A MinIO of the test's own, beside the cluster's, which it may kill and freeze."""

import copy
import os
import signal
import socket
import subprocess
from contextlib import contextmanager
from dataclasses import replace
from urllib.parse import urlsplit

from tests.e2e.harness import Unavailable, wait_for
from tests.e2e.harness.bucket import CREDENTIALS, s3_client
from tests.e2e.harness.shell import find_tool
from tests.support.minio import is_ready


class Store:
    def __init__(self, folder, host):
        self._folder = folder
        with socket.socket() as free:
            free.bind((host, 0))
            self.address = "{}:{}".format(*free.getsockname())

    def start(self):
        settings = {
            "MINIO_ROOT_USER": CREDENTIALS["AWS_ACCESS_KEY_ID"],
            "MINIO_ROOT_PASSWORD": CREDENTIALS["AWS_SECRET_ACCESS_KEY"],
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
            "GOGC": "400",
            "HOME": str(self._folder),
            "PATH": os.environ["PATH"],
        }
        command = [find_tool("minio"), "server", "--quiet", "--address", self.address, self._folder / "data"]
        with (self._folder / "minio.log").open("ab") as log:
            self._server = subprocess.Popen(command, env=settings, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        wait_for(lambda: is_ready(self.address), "MinIO to start")

    def kill(self):
        self._server.kill()
        self._server.wait()

    def freeze(self):
        """Requests get no answer, and take effect late, as behind a link that is down."""
        self._server.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._server.send_signal(signal.SIGCONT)


@contextmanager
def with_own_store(cluster, folder):
    """Yields a running store, and a view of the cluster whose sandboxes use it."""
    if cluster.access.s3_endpoint != cluster.access.local_s3_endpoint:
        raise Unavailable("pods reach a process of this machine only on the namespace cluster")
    store = Store(folder, urlsplit(cluster.access.s3_endpoint).hostname)
    endpoint, view = f"http://{store.address}", copy.copy(cluster)
    view.access = replace(cluster.access, s3_endpoint=endpoint, local_s3_endpoint=endpoint)
    view.s3 = s3_client(endpoint)
    try:
        store.start()
        yield store, view
    finally:
        store.kill()
