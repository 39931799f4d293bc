"""A real MinIO on a free loopback port, started once for each test process.

    from tests.support.minio import bucket, proxy  # noqa: F401

    def test_something(bucket):
        bucket.put("in/a.txt", b"text")
        kr.run(program, input=f"{bucket.url}/in", storage=bucket.config)

`bucket` also points the AWS variables at the server, so a subprocess needs no more settings.
"""

import atexit
import functools
import http.client
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import boto3
import pytest

from kubereduce.io.storage import Storage, StorageConfig
from tests.support.s3_proxy import Proxy

ACCESS_KEY = "test-access-key-7f3a"
SECRET_KEY = "test-secret-key-91c4e"
START_SECONDS = 180

_TEMPORARY = tempfile.gettempdir()  # As it was before any test pointed it at a folder of its own.


class Bucket:
    """A new, empty bucket. Its own methods use plain boto3, and so check kubereduce from outside."""

    def __init__(self, endpoint, keys=(ACCESS_KEY, SECRET_KEY), name=None):
        self.name = name or f"test-{secrets.token_hex(6)}"
        self.url = f"s3://{self.name}"
        self.endpoint = endpoint
        self.config = StorageConfig(endpoint=endpoint)
        self.client = _client(endpoint, keys)
        self.client.create_bucket(Bucket=self.name)

    @functools.cached_property
    def storage(self):
        return _storage(self.config)

    def put(self, key, data):
        self.client.put_object(Bucket=self.name, Key=key, Body=data)
        return f"{self.url}/{key}"

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def keys(self, prefix=""):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=prefix)
        return [item["Key"] for page in pages for item in page.get("Contents", ())]


@pytest.fixture
def bucket(monkeypatch):
    endpoint = minio_endpoint()
    use_test_credentials(monkeypatch, endpoint)
    return Bucket(endpoint)


@pytest.fixture
def proxy(bucket):
    """Counts requests to `bucket`'s server and injects faults. Aim a job at `proxy.endpoint`."""
    with Proxy(bucket.endpoint) as running:
        yield running


def use_test_credentials(monkeypatch, endpoint):
    """Leaves no way to the developer's own AWS account."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    settings = {
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)


@functools.cache
def minio_endpoint(keys=(ACCESS_KEY, SECRET_KEY)):
    """Other keys give another server."""
    binary = _find_binary()
    folder = Path(tempfile.mkdtemp(prefix="kubereduce-test-minio-", dir=_TEMPORARY))
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = "{}:{}".format(*free.getsockname())
    settings = {
        "MINIO_ROOT_USER": keys[0],
        "MINIO_ROOT_PASSWORD": keys[1],
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
        "MINIO_DRIVE_SYNC": "off",
        "HOME": str(folder),
        "PATH": os.environ["PATH"],
    }
    log = folder / "log"
    with log.open("wb") as output:
        command = [binary, "server", "--quiet", "--address", address, folder / "data"]
        server = subprocess.Popen(command, env=settings, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    atexit.register(_stop, server, folder, os.getpid())
    deadline = time.monotonic() + START_SECONDS
    while not is_ready(address):
        if server.poll() is not None or time.monotonic() > deadline:
            pytest.fail(f"MinIO did not start:\n{log.read_text()}")
        time.sleep(0.1)
    return f"http://{address}"


def _find_binary():
    tools = Path(os.environ.get("KUBEREDUCE_CLUSTER_DIR", "/var/tmp/kubereduce-cluster")) / "bin"
    binary = os.environ.get("KUBEREDUCE_TEST_MINIO") or shutil.which("minio") or shutil.which("minio", path=tools)
    if binary is None:
        reason = "no MinIO binary: put one on PATH, set KUBEREDUCE_TEST_MINIO, or run tests/e2e/cluster/install.sh"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return binary


def is_ready(address):
    connection = http.client.HTTPConnection(address, timeout=10)
    try:
        connection.request("GET", "/minio/health/cluster")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()


def _stop(server, folder, starter):
    if os.getpid() == starter:  # Not in a forked child.
        server.kill()
        server.wait()
        shutil.rmtree(folder, ignore_errors=True)


@functools.cache
def _client(endpoint, keys):
    return boto3.Session(*keys, region_name="us-east-1").client("s3", endpoint_url=endpoint)


_storage = functools.cache(Storage)  # A client takes longer to build than most tests take to run.
