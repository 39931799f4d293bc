"""What is particular to S3, against MinIO behind a proxy that injects faults."""

import itertools
import json
import random
import socket
import subprocess
import traceback
import tracemalloc

import pytest
from botocore.utils import ContainerMetadataFetcher

from kubereduce.base.errors import InputError, KubereduceError, StorageError, TransientStorageError, UsageError
from kubereduce.base.sizes import MIB
from kubereduce.io.storage import Storage, StorageConfig, s3, s3_client, s3_streams
from tests.support.minio import ACCESS_KEY, SECRET_KEY
from tests.support.s3_proxy import CUT_BODY, DROP, IGNORE_CONDITION, LOSE_ANSWER, Proxy, Reply, once

DATA = random.Random(0).randbytes(300_000)


@pytest.fixture
def storage(proxy):
    return Storage(StorageConfig(endpoint=proxy.endpoint))


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(s3_client, "FIRST_CONTACT_SECONDS", 0.1)
    monkeypatch.setattr(s3_client, "OUTAGE_SECONDS", 0.1)


@pytest.fixture
def closed_port():
    with socket.socket() as unused:  # Bound, so that nobody else takes it, but not listening.
        unused.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unused.getsockname()[1]}"


def sentence(action, *args, kind=StorageError):
    """The message of the failure, after checking that it is one line and that even its traceback holds no secret."""
    with pytest.raises(KubereduceError) as caught:
        action(*args)
    assert type(caught.value) is kind
    assert "\n" not in str(caught.value)
    shown = "".join(traceback.format_exception(caught.value))
    assert ACCESS_KEY not in shown and SECRET_KEY not in shown
    return str(caught.value)


def test_listings_and_deletions_are_paged(bucket, proxy, storage, monkeypatch):
    monkeypatch.setattr(s3, "PAGE_KEYS", 3)
    urls = [bucket.put(f"in/{number}", b"x") for number in range(8)]
    assert [entry.url for entry in storage.list(f"{bucket.url}/in")] == urls
    storage.delete(urls)
    assert bucket.keys() == []
    assert [request.method for request in proxy.requests] == ["GET"] * 3 + ["POST"] * 3


def test_folder_markers_are_not_files_but_empty_objects_are(bucket):
    for key in ("in/", "in/sub/", "in/old_$folder$", "in/empty"):
        bucket.put(key, b"")
    assert [entry.url for entry in bucket.storage.list(f"{bucket.url}/in")] == [f"{bucket.url}/in/empty"]
    bucket.storage.delete_tree(f"{bucket.url}/in")
    assert bucket.keys() == []


def test_a_cut_body_resumes_where_it_stopped(bucket, proxy, storage):
    url = bucket.put("a", DATA)
    proxy.fault = lambda request: CUT_BODY if len(proxy.requests) <= 3 else None
    with storage.open(url, 10, 290_000) as stream:
        assert b"".join(iter(lambda: stream.read(1000), b"")) == DATA[10:290_000]
    starts = [int(request.headers["Range"][6:].partition("-")[0]) for request in proxy.requests]
    assert len(starts) == 4 and starts == sorted(set(starts))
    assert all(request.headers["If-Match"] for request in proxy.requests[1:])


def test_a_resumed_body_never_mixes_two_versions(bucket, proxy, storage):
    url = bucket.put("a", DATA)

    def cut_then_change(request):
        if len(proxy.requests) == 1:
            return CUT_BODY
        bucket.put("a", DATA[::-1])
        return None

    proxy.fault = cut_then_change
    assert sentence(storage.read, url, kind=InputError) == f"{url} was changed or removed while the job was running"


FAULTS = [
    Reply(503, "SlowDown"),
    Reply(500, "InternalError"),
    Reply(429, "TooManyRequests"),
    Reply(502, body="<html>Bad Gateway"),
    Reply(409, "ConditionalRequestConflict"),
    DROP,
    LOSE_ANSWER,
    CUT_BODY,
]


@pytest.mark.parametrize("fault", FAULTS, ids=str)
def test_every_operation_rides_out_a_fault(bucket, proxy, storage, fault):
    def every_other(request):
        has_no_body = request.method == "HEAD" and getattr(fault, "status", None) == 409
        return fault if len(proxy.requests) % 2 and not has_no_body else None

    proxy.fault = every_other
    a, b, c = (f"{bucket.url}/{name}" for name in "abc")
    storage.put(a, DATA)
    assert storage.read(a, version=storage.stat(a).version) == DATA
    storage.copy(a, b, len(DATA))
    assert storage.put_new(c, b"old") and not storage.put_new(c, b"old")
    assert storage.swap(c, b"old", b"new")
    storage.delete([a])
    assert [entry.url for entry in storage.list(bucket.url)] == [b, c]
    assert (bucket.get("b"), bucket.get("c")) == (DATA, b"new")


def test_an_error_inside_a_successful_answer_is_not_taken_for_success(bucket, proxy, storage):
    proxy.fault = once(Reply(200, "InternalError"), lambda request: request.method == "PUT")
    storage.copy(bucket.put("a", b"data"), f"{bucket.url}/b", 4)
    assert bucket.get("b") == b"data"


def test_a_repeated_put_does_not_take_a_rivals_equal_object_for_its_own(bucket, proxy, storage):
    url = bucket.put("a", b"same")
    proxy.fault = once(LOSE_ANSWER, lambda request: True)
    assert not storage.put_new(url, b"same")


def test_a_key_that_fails_inside_a_successful_deletion_is_retried(bucket, proxy, storage):
    url = bucket.put("a", b"x")
    partial = "<DeleteResult><Error><Key>a</Key><Code>InternalError</Code></Error></DeleteResult>"
    proxy.fault = once(Reply(200, body=partial), lambda request: True)
    storage.delete([url])
    assert bucket.keys() == []


def test_multipart_uploads_and_copies_survive_lost_answers(bucket, proxy, storage, monkeypatch):
    monkeypatch.setattr(s3_streams, "PART_BYTES", 5 * MIB)
    monkeypatch.setattr(s3, "COPY_PART_BYTES", 5 * MIB)
    data, seen = DATA * 18, set()

    def lose_first_answer(request):
        identity = (request.method, request.key, request.query)
        return None if identity in seen else seen.add(identity) or LOSE_ANSWER

    proxy.fault = lose_first_answer
    storage.put(f"{bucket.url}/a", data)
    storage.copy(f"{bucket.url}/a", f"{bucket.url}/b", len(data))
    assert bucket.get("a") == bucket.get("b") == data
    assert {request.key for request in proxy.requests if "partNumber=2" in request.query} == {"a", "b"}


def test_an_abandoned_upload_is_bounded_in_memory_and_leaves_no_parts(bucket, monkeypatch):
    monkeypatch.setattr(s3_streams, "PART_BYTES", MIB // 2)
    bucket.storage.stat(f"{bucket.url}/a")  # Builds the client, which is not what is measured.
    tracemalloc.start()
    try:
        with pytest.raises(ZeroDivisionError), bucket.storage.create(f"{bucket.url}/a") as target:
            for _ in range(50):
                target.write(DATA)
            raise ZeroDivisionError
        assert tracemalloc.get_traced_memory()[1] < 6 * MIB
    finally:
        tracemalloc.stop()
    assert bucket.keys() == []
    assert "Uploads" not in bucket.client.list_multipart_uploads(Bucket=bucket.name, Prefix="a")


def operations(storage, root):
    url = f"{root}/a"
    return [
        lambda: storage.stat(url),
        lambda: storage.read(url),
        lambda: list(storage.list(url)),
        lambda: storage.put(url, b"x"),
        lambda: storage.put(url, DATA * 7),
        lambda: storage.put_new(url, b"x"),
        lambda: storage.delete([url]),
    ]


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("AWS_SECRET_ACCESS_KEY", SECRET_KEY + "x", "the secret key is wrong"),
        ("AWS_ACCESS_KEY_ID", ACCESS_KEY + "x", "the store does not know the access key"),
        ("AWS_ACCESS_KEY_ID", ACCESS_KEY + "\n", "the credentials hold a line break"),
        ("AWS_ACCESS_KEY_ID", "", "no S3 credentials were found"),
        ("AWS_SESSION_TOKEN", SECRET_KEY, "the store does not accept the session token"),
        ("AWS_PROFILE", "absent", "the profile that AWS_PROFILE names does not exist"),
    ],
    ids=itertools.count(),
)
def test_wrong_credentials(bucket, monkeypatch, name, value, cause):
    monkeypatch.setenv(name, value)
    for operation in operations(Storage(bucket.config), bucket.url):
        assert f"{bucket.url}/a: {cause}" in sentence(operation)


def test_a_busy_credentials_agent_is_asked_again(bucket, proxy, monkeypatch, impatient):
    """The proxy stands in for the agent of EKS Pod Identity."""
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", proxy.endpoint)
    monkeypatch.setattr(ContainerMetadataFetcher, "SLEEP_TIME", 0)
    storage = Storage(bucket.config, known_reachable=True)
    proxy.fault = lambda request: Reply(429)
    message = sentence(storage.read, f"{bucket.url}/a", kind=TransientStorageError)
    assert "the container's credentials agent gives no credentials" in message

    keys = {"AccessKeyId": ACCESS_KEY, "SecretAccessKey": SECRET_KEY, "Token": "", "Expiration": "2999-01-01T00:00:00Z"}
    replies = [Reply(429)] * ContainerMetadataFetcher.RETRY_ATTEMPTS + [Reply(200, body=json.dumps(keys))]
    proxy.fault = lambda request: replies.pop(0)
    monkeypatch.setattr(s3_client, "OUTAGE_SECONDS", 60)
    storage.put(f"{bucket.url}/a", b"data")
    assert not replies


def test_a_missing_bucket(bucket):
    for operation in operations(bucket.storage, "s3://absent")[1:]:
        assert sentence(operation).endswith(" s3://absent/a: the bucket does not exist")


def test_a_servers_message_is_never_quoted(bucket, proxy, storage):
    proxy.fault = lambda request: Reply(400, "InvalidArgument", f"bad header {ACCESS_KEY}")
    assert sentence(storage.read, f"{bucket.url}/a").endswith(f"{proxy.endpoint} answers 400 InvalidArgument")
    assert len(proxy.requests) == 1


def test_an_unreachable_endpoint_is_final_unless_it_was_reached_before(bucket, closed_port, impatient):
    config, url = StorageConfig(endpoint=closed_port), f"{bucket.url}/a"
    assert (
        sentence(Storage(config).read, url) == f"cannot read {url}: {closed_port} cannot be reached or does not answer"
    )
    assert "after trying for" in sentence(Storage(config, known_reachable=True).read, url, kind=TransientStorageError)


def test_a_lasting_outage_is_transient_for_the_task(bucket, proxy, storage, impatient):
    proxy.fault = lambda request: Reply(503, "SlowDown")
    assert "answers 503 SlowDown" in sentence(storage.read, f"{bucket.url}/a", kind=TransientStorageError)


def test_an_endpoint_that_never_answers(bucket, impatient, monkeypatch):
    monkeypatch.setattr(s3_client, "FIRST_ANSWER_SECONDS", 0.2)
    monkeypatch.setattr(s3_client, "SILENCE_SECONDS", 3600)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        storage = Storage(StorageConfig(endpoint=f"http://127.0.0.1:{mute.getsockname()[1]}"))
        assert sentence(storage.read, f"{bucket.url}/a").endswith("cannot be reached or does not answer")


@pytest.mark.parametrize("reply", [Reply(200, body="<html></html>"), Reply(200, body="text"), Reply(404, body="no")])
def test_a_web_server_is_not_taken_for_an_empty_bucket(bucket, proxy, storage, reply, impatient):
    proxy.fault = lambda request: reply
    assert sentence(list, storage.list(bucket.url)).endswith("does not answer as an S3 store does")


@pytest.mark.parametrize("endpoint", ["127.0.0.1:9", "http://127.0.0.1:port", f"http://me:{SECRET_KEY}@127.0.0.1:9"])
def test_a_malformed_endpoint(bucket, endpoint):
    assert "must look like" in sentence(Storage(StorageConfig(endpoint)).read, f"{bucket.url}/a", kind=UsageError)


def test_a_malformed_region(bucket):
    storage = Storage(StorageConfig(bucket.endpoint, region="not a region"))
    assert "region" in sentence(storage.read, f"{bucket.url}/a")


def test_a_private_ca(bucket, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=store -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    key.write_text(key.read_text() + certificate.read_text())
    url = f"{bucket.url}/a"
    with Proxy(bucket.endpoint, certificate=key) as tls:
        assert "not trusted: give its CA as" in sentence(Storage(StorageConfig(tls.endpoint)).read, url)
        assert "is not PEM" in sentence(Storage(StorageConfig(tls.endpoint, ca_bundle="junk")).read, url)
        trusting = Storage(StorageConfig(tls.endpoint, ca_bundle=certificate.read_text()))
        trusting.put(url, DATA)
        tls.fault = once(CUT_BODY, lambda request: True)
        assert trusting.read(url) == DATA


def test_https_to_a_plain_endpoint(bucket):
    storage = Storage(StorageConfig(bucket.endpoint.replace("http", "https")))
    assert sentence(storage.read, f"{bucket.url}/a").endswith("does not speak TLS: write the endpoint with http://")


@pytest.mark.parametrize("header", ["If-None-Match", "If-Match"])
def test_a_store_that_ignores_conditional_put_is_refused(bucket, proxy, storage, header):
    proxy.fault = lambda request: IGNORE_CONDITION if header in request.headers else None
    assert "ignores conditional PUT" in sentence(storage.require_conditional_put, f"{bucket.url}/out")
    assert bucket.keys() == []


def test_minio_passes_the_probe_which_runs_once(bucket, proxy, storage):
    storage.require_conditional_put(f"{bucket.url}/out")
    storage.require_conditional_put(f"{bucket.url}/scratch")
    assert len(proxy.requests) == 5
    assert bucket.keys() == []
