"""Buckets in two stores, which are two MinIO servers with different keys, and the ways in which other stores differ."""

import json
import re

import pytest

import kubereduce as kr
from kubereduce.base.sizes import MIB
from kubereduce.io.storage import BucketConfig, Storage, StorageConfig, s3, s3_streams
from kubereduce.launch import manifest
from kubereduce.spec import scratch_path
from tests.support.cli import kubereduce
from tests.support.minio import ACCESS_KEY, Bucket, minio_endpoint
from tests.support.s3_proxy import IGNORE_CONDITION, Proxy, Reply, like_ceph, like_r2, requester_pays
from tests.support.situations import make_job

OTHER_KEYS = ("other-access-key-52bd", "other-secret-key-c07e1")


@pytest.fixture
def other(bucket, tmp_path, monkeypatch):
    """A namesake of `bucket` in another store, behind a proxy. Its keys are in the profile `other`."""
    namesake = Bucket(minio_endpoint(OTHER_KEYS), OTHER_KEYS, bucket.name)
    with Proxy(namesake.endpoint) as namesake.proxy:
        keys = "aws_access_key_id={}\naws_secret_access_key={}\n".format(*OTHER_KEYS)
        bound = f"[profile bound]\n{keys}endpoint_url={namesake.proxy.endpoint}\n"
        (tmp_path / "config").write_text(f"[profile other]\n{keys}{bound}[profile empty]\nregion=eu-west-1\n")
        monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
        yield namesake


def signers(proxy):
    found = (re.search("Credential=([^/]+)", request.headers.get("Authorization", "")) for request in proxy.requests)
    return {each and each[1] for each in found}


def reaching(proxy, **settings):
    return Storage(StorageConfig(proxy.endpoint, buckets=[BucketConfig(**settings)]))


def pairs(bucket, folder):
    return [json.loads(line) for key in bucket.keys(f"{folder}/part-") for line in bucket.get(key).splitlines()]


def publish(bucket):
    resources = [f"arn:aws:s3:::{bucket.name}", f"arn:aws:s3:::{bucket.name}/*"]
    actions = ["s3:ListBucket", "s3:GetObject", "s3:PutObject"]
    statement = {"Effect": "Allow", "Principal": {"AWS": ["*"]}, "Action": actions, "Resource": resources}
    policy = {"Version": "2012-10-17", "Statement": [statement]}
    bucket.client.put_bucket_policy(Bucket=bucket.name, Policy=json.dumps(policy))


def test_workers_read_one_store_and_write_another_and_each_sees_only_its_own_keys(bucket, proxy, other):
    other.put("in/a.txt", b"there there")
    bucket.put("in/a.txt", b"here")
    flag = f"old,endpoint={other.proxy.endpoint},credentials=other,real-name={other.name}"
    paths = ["-i", "s3://old/in", "-o", f"{bucket.url}/out"]
    done = kubereduce("run", "wordcount", *paths, "--bucket", flag, "--endpoint", proxy.endpoint, "--workers", 1)
    assert done.returncode == 0, done.stderr
    assert pairs(bucket, "out") == [{"key": "there", "value": 2}]
    assert (signers(proxy), signers(other.proxy)) == ({ACCESS_KEY}, {OTHER_KEYS[0]})


@pytest.mark.parametrize("mode", ["overwrite", "replace_partitions"])
def test_an_input_is_not_replaced_under_its_buckets_other_name(bucket, proxy, other, mode):
    aliases = [
        BucketConfig("same", f"{proxy.endpoint}/", real_name=bucket.name),
        BucketConfig("far", real_name=other.name, credentials="bound"),
    ]
    options = {"storage": StorageConfig(proxy.endpoint, buckets=aliases), "workers": 0}

    def double(job):
        job.read(format="pairs").map(lambda key, n: [(key, 2 * n)]).write("t")

    for url in (f"{bucket.url}/out", "s3://far/out"):
        kr.run(lambda job: job.pairs([("a", 1)]).write("t"), output=url, **options)
    with pytest.raises(kr.OutputError, match="the input s3://"):
        kr.run(double, f"{bucket.url}/out/t", "s3://same/out", **options, **{mode: True})
    kr.run(double, f"{bucket.url}/out/t", "s3://far/out", **options, **{mode: True})
    assert pairs(bucket, "out/t") == [{"key": "a", "value": 1}]
    assert pairs(other, "out/t") == [{"key": "a", "value": 2}]


def test_a_manifests_secret_is_a_folder_in_a_pod_and_a_profile_elsewhere(bucket, proxy, other, tmp_path):
    (secret := tmp_path / "other").mkdir()
    (secret / "AWS_ACCESS_KEY_ID").write_text(OTHER_KEYS[0])
    bucket.put("in/a.txt", b"here")
    entry = {"name": "new", "realName": other.name, "endpoint": other.proxy.endpoint, "secretName": "other"}
    places = {"input": {"paths": [f"{bucket.url}/in"]}, "output": {"path": "s3://new/out", "overwrite": True}}
    spec = make_job(buckets=[entry], storage={"endpoint": proxy.endpoint}, **places).spec

    def run(*secrets):
        kr.run("wordcount", workers=0, scratch=f"{bucket.url}/scratch", **manifest.run_arguments(spec, *secrets))

    with pytest.raises(kr.StorageError, match="the Secret other of the bucket new lacks"):
        run(str(tmp_path))
    (secret / "AWS_SECRET_ACCESS_KEY").write_text(OTHER_KEYS[1] + "\n")
    run(str(tmp_path))
    run()
    assert (pairs(other, "out"), bucket.keys()) == ([{"key": "here", "value": 1}], ["in/a.txt"])
    assert (signers(proxy), signers(other.proxy)) == ({ACCESS_KEY}, {OTHER_KEYS[0]})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "give the bucket credentials of its own, or make it anonymous"),
        ({"requester_pays": True}, "give the bucket credentials of its own"),
        ({"credentials": "absent"}, "needs the AWS profile absent, which does not exist"),
        ({"credentials": "empty"}, "the AWS profile empty holds no credentials"),
        ({"anonymous": True}, "only what is public in it can be read"),
        ({"anonymous": True, "requester_pays": True}, "nobody can pay"),
    ],
)
def test_the_jobs_credentials_never_stand_in_for_a_buckets(proxy, other, monkeypatch, settings, message):
    monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", proxy.endpoint)  # As a role of the machine's.
    with pytest.raises(kr.KubereduceError, match=message):
        reaching(proxy, name=other.name, endpoint=other.proxy.endpoint, **settings).read(other.put("a", b"x"))
    assert signers(other.proxy) <= {None} and proxy.requests == []


def test_a_bucket_without_an_endpoint_is_on_aws_whatever_the_variables_say(proxy):
    client = (
        reaching(proxy, name="open", anonymous=True)._remote("s3://open")._connection._client()
    )  # It sends nothing.
    assert client.meta.endpoint_url == "https://s3.amazonaws.com"


def test_a_profile_that_names_its_store_goes_nowhere_else(proxy, other):
    storage = reaching(proxy, name=other.name, endpoint=proxy.endpoint, credentials="bound")
    assert (storage.read(other.put("a", b"x")), proxy.requests) == (b"x", [])


def test_a_copy_and_a_deletion_may_span_stores(bucket, proxy, other):
    storage = reaching(proxy, name="far", real_name=other.name, credentials="bound")
    storage.copy(near := bucket.put("a", b"x"), "s3://far/b", 1)
    storage.copy("s3://far/b", "s3://far/c", 1)
    storage.delete([near, "s3://far/b"])
    assert (bucket.keys(), other.keys(), other.get("c")) == ([], ["c"], b"x")


@pytest.mark.parametrize("has_credentials", [True, False])
def test_a_public_bucket_is_read_unsigned_and_never_written(bucket, proxy, monkeypatch, has_credentials):
    publish(bucket)
    bucket.put("in/a.txt", b"open")
    buckets = [BucketConfig(bucket.name, proxy.endpoint, anonymous=True)] if has_credentials else []
    if not has_credentials:
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    config = StorageConfig(proxy.endpoint, buckets=buckets)
    assert kr.run("wordcount", f"{bucket.url}/in", storage=config, workers=0).pairs == [("open", 1)]
    with pytest.raises(kr.StorageError, match=r"nothing written|no S3 credentials"):
        Storage(config).put(f"{bucket.url}/b", b"x")
    assert signers(proxy) == {None}


def test_the_requester_pays_only_where_asked_to(bucket, proxy):
    url, proxy.fault = bucket.put("in/a.txt", b"paid"), requester_pays
    config = StorageConfig(proxy.endpoint, buckets=[BucketConfig(bucket.name, proxy.endpoint, requester_pays=True)])
    kr.run("wordcount", url, f"{bucket.url}/out", storage=config, workers=0)
    assert pairs(bucket, "out") == [{"key": "paid", "value": 1}]
    with pytest.raises(kr.StorageError, match="access is denied"):
        reaching(proxy, name="another", endpoint=proxy.endpoint, requester_pays=True).read(url)


def test_scratch_is_not_put_beside_input_in_another_store():
    inputs = {"paths": ["s3://open/in", "s3://opened/in"]}
    spec = make_job(buckets=[{"name": "open", "anonymous": True}], input=inputs, output=None).spec
    assert scratch_path(spec) == "s3://opened/_kubereduce"


def test_ceph_takes_overwrites_and_still_refuses_a_stale_one(bucket, proxy):
    proxy.fault, config = like_ceph, StorageConfig(proxy.endpoint)
    for word in (b"old", b"new"):
        kr.run("wordcount", bucket.put("in", word), f"{bucket.url}/out", overwrite=True, storage=config, workers=0)
    assert pairs(bucket, "out") == [{"key": "new", "value": 1}]

    storage, url = Storage(config), bucket.put("a", b"first")
    storage.require_conditional_put(bucket.url)
    proxy.fault = lambda request: request.method == "PUT" and bucket.put("a", b"rival") and like_ceph(request)
    assert (storage.swap(url, b"first", b"mine"), bucket.get("a")) == (False, b"rival")


@pytest.mark.parametrize(
    ("bare", "message"),
    [(IGNORE_CONDITION, "ignores conditional PUT"), (Reply(412), "refuses a conditional PUT with the right ETag")],
)
def test_a_store_that_gets_etags_wrong_in_both_spellings_is_refused(bucket, proxy, bare, message):
    proxy.fault = lambda request: like_ceph(request) or (bare if "If-Match" in request.headers else None)
    with pytest.raises(kr.StorageError, match=message):
        Storage(StorageConfig(proxy.endpoint)).require_conditional_put(bucket.url)
    assert bucket.keys() == []


def test_each_store_is_probed_for_itself(bucket, proxy, other):
    storage = reaching(proxy, name="far", real_name=other.name, credentials="bound")
    other.proxy.fault = lambda request: IGNORE_CONDITION
    storage.require_conditional_put(bucket.url)
    with pytest.raises(kr.StorageError, match="s3://far ignores conditional PUT"):
        storage.require_conditional_put("s3://far")


def test_r2_gets_parts_of_one_size_however_a_file_is_written(bucket, proxy, monkeypatch):
    monkeypatch.setattr(s3_streams, "PART_BYTES", 5 * MIB)
    monkeypatch.setattr(s3, "COPY_PART_BYTES", 5 * MIB)
    proxy.fault, storage = like_r2(), Storage(StorageConfig(proxy.endpoint))
    with storage.create(f"{bucket.url}/a") as target:
        for size in (3, 6 * MIB, 1, 5 * MIB):
            target.write(bytes(size))
    storage.copy(f"{bucket.url}/a", f"{bucket.url}/b", 11 * MIB + 4)
    assert storage.stat(f"{bucket.url}/b").size == 11 * MIB + 4
    monkeypatch.setattr(s3_streams, "EQUAL_PARTS", 1)
    with pytest.raises(kr.StorageError, match="R2 does so beyond 39 GiB"):
        storage.put(f"{bucket.url}/c", bytes(11 * MIB))


def test_a_directory_bucket_is_refused_by_name(proxy):
    name = "fast--usw2-az1--x-s3"
    config = StorageConfig(proxy.endpoint, buckets=[BucketConfig("alias", proxy.endpoint, real_name=name)])
    for url in (f"s3://{name}/in", "s3://alias/in"):
        with pytest.raises(kr.UsageError, match=f"{name} is a directory bucket"):
            kr.run("wordcount", url, storage=config, workers=0)
    assert proxy.requests == []


@pytest.mark.parametrize(
    "reply", [Reply(403, "AccessDenied", "not authorized to perform: kms:Decrypt"), Reply(400, "KMS.DisabledException")]
)
def test_a_kms_key_is_named_as_the_cause(bucket, proxy, reply):
    proxy.fault = lambda request: reply
    with pytest.raises(kr.StorageError, match="allow kms:Decrypt and kms:GenerateDataKey"):
        Storage(StorageConfig(proxy.endpoint)).read(f"{bucket.url}/a")
