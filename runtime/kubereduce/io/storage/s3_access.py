"""Where a bucket's requests go, and whose credentials sign them.

Credentials go only to the store that they were given for: the default chain's to the job's own store, and a bucket's
own to that bucket's. Neither stands in for the other when it is missing.
"""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import boto3
import botocore.session
from botocore import UNSIGNED
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, NoCredentialsError, ProfileNotFound
from botocore.loaders import create_loader

from kubereduce.base.errors import StorageError, UsageError
from kubereduce.io.storage import s3_errors
from kubereduce.io.storage.model import BucketConfig, StorageConfig
from kubereduce.io.storage.urls import S3, bucket_and_key

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
# What botocore goes on to if a profile holds no credentials. They are the machine's, and not the profile's.
_AMBIENT_PROVIDERS = ("ec2-credentials-file", "boto-config", "container-role", "iam-role")
_MODELS = create_loader(os.environ.get("AWS_DATA_PATH"))  # Shared, since reading them is most of a client's cost.


def load_models() -> None:
    """Before a fork, so that each child builds its clients quickly. It asks nobody for credentials."""
    with suppress(BotoCoreError, ValueError):  # The first real client reports what is wrong with the settings.
        _core().create_client("s3", "us-east-1", config=Config(signature_version=UNSIGNED))


class StoreAccess:
    def __init__(self, store: StorageConfig, bucket: BucketConfig | None) -> None:
        self._bucket = bucket = bucket or BucketConfig("", store.endpoint)
        self._is_apart = bool(bucket.credentials or bucket.anonymous)
        self._session: boto3.Session | None = None
        self._is_unsigned = bucket.anonymous
        _check(bucket)
        if self._is_apart:
            self._session, profile = _session_of(bucket)
            self._url = profile.get("endpoint_url") or bucket.endpoint  # A profile knows best where its keys belong.
            self._region = bucket.region or profile.get("region") or "us-east-1"
            self.ca_bundle, self.endpoint = bucket.ca_bundle, _checked_endpoint(self._url)
            return
        own = store.endpoint or os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        self._url, self._region = store.endpoint, bucket.region or store.region or os.environ.get("AWS_REGION")
        self.ca_bundle, self.endpoint = bucket.ca_bundle or store.ca_bundle, _checked_endpoint(own)
        if bucket.name and (theirs := _checked_endpoint(bucket.endpoint)).rstrip("/") != self.endpoint.rstrip("/"):
            raise UsageError(
                f"the bucket {bucket.name} is in {theirs}, and the job's credentials are for {self.endpoint}: "
                "give the bucket credentials of its own, or make it anonymous"
            )

    def client(self, ca_path: str | None, config: Config) -> S3Client:
        session = self._session = self._session or boto3.Session(botocore_session=_core())
        # Where there are no credentials at all, a public bucket can still be read.
        self._is_unsigned = self._bucket.anonymous or session.get_credentials() is None
        signing: dict[str, Any] = {"signature_version": UNSIGNED if self._is_unsigned else "s3v4"}
        if self._is_apart:
            signing["ignore_configured_endpoint_urls"] = True
        client = session.client(
            "s3",
            endpoint_url=self._url,
            region_name=self._region or session.region_name or "us-east-1",
            verify=ca_path,
            config=config.merge(Config(**signing)),
        )
        client.meta.events.register("provide-client-params.s3", self._use_real_name)
        client.meta.events.register("before-sign.s3", self._prepare)
        return client

    def cause_of(self, error: Exception) -> str:
        name, credentials = self._bucket.name, self._bucket.credentials
        is_denied = isinstance(error, NoCredentialsError) or s3_errors.status_of(error) in (401, 403)
        if not (self._is_unsigned and is_denied):
            return s3_errors.cause_of(error, self.endpoint)
        if self._bucket.anonymous:
            return f"the bucket {name} is anonymous, so only what is public in it can be read, and nothing written"
        return f"the AWS profile {credentials} holds no credentials" if credentials else s3_errors.NO_CREDENTIALS

    def _use_real_name(self, params: dict[str, Any], **_: Any) -> None:
        if name := self._bucket.real_name:
            params["Bucket"] = name
            if "CopySource" in params:
                params["CopySource"] = params["CopySource"] | {"Bucket": name}

    def _prepare(self, request: AWSRequest, **_: Any) -> None:
        if self._is_unsigned and request.method not in ("GET", "HEAD"):
            raise NoCredentialsError
        if self._bucket.requester_pays:
            del request.headers["x-amz-request-payer"]
            request.headers["x-amz-request-payer"] = "requester"


def _check(bucket: BucketConfig) -> None:
    if bucket.real_name:
        bucket_and_key(S3 + bucket.real_name)
    if bucket.anonymous and (bucket.credentials or bucket.requester_pays):
        raise UsageError(
            f"the bucket {bucket.name} is anonymous, so it takes no credentials, and nobody can pay for it"
        )


def _core(profile: str | None = None) -> botocore.session.Session:
    core = botocore.session.Session(profile=profile)
    core.register_component("data_loader", _MODELS)
    return core


def _session_of(bucket: BucketConfig) -> tuple[boto3.Session, dict[str, Any]]:
    """With the settings of its profile, if it has one. An absolute path is a mounted Secret."""
    if not (name := bucket.credentials):
        return boto3.Session(botocore_session=_core()), {}
    if os.path.isabs(name):
        key, secret, token = (
            file.read_text().strip() if (file := Path(name, each)).exists() else None for each in _KEYS
        )
        if not (key and secret):
            raise StorageError(
                f"the Secret {Path(name).name} of the bucket {bucket.name} lacks {' or '.join(_KEYS[:2])}"
            )
        return boto3.Session(key, secret, token, botocore_session=_core()), {}
    core = _core(name)
    try:
        profile = core.get_scoped_config()
    except ProfileNotFound:
        raise StorageError(f"the bucket {bucket.name} needs the AWS profile {name}, which does not exist") from None
    for provider in _AMBIENT_PROVIDERS:
        core.get_component("credential_provider").remove(provider)
    service = core.full_config.get("services", {}).get(profile.get("services"), {}).get("s3", {})
    return boto3.Session(botocore_session=core), profile | service


def _checked_endpoint(endpoint: str | None) -> str:
    """The store's name in messages."""
    if not endpoint:
        return "AWS S3"
    try:
        address = urlsplit(endpoint)
        valid = address.scheme in ("http", "https") and bool(address.hostname) and address.port != 0
    except ValueError:
        valid = False
    if not valid or any(mark in endpoint for mark in "@? "):
        raise UsageError("the S3 endpoint must look like http://host:9000 or https://host, with no credentials in it")
    return endpoint
