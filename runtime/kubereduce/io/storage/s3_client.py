"""The connection to S3, and the one retry policy of every request and every response body.

botocore's own retries are off. They cannot tell a wrong address, which deserves an answer in seconds, from an outage of
a store that has answered before, which is worth a minute. Nor do they tell a conditional PUT that it was repeated.
"""

from __future__ import annotations

import base64
import hashlib
import os
import random
import tempfile
import threading
import time
from collections.abc import Callable
from typing import IO, TYPE_CHECKING, Any, TypeVar

from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.utils import determine_content_length

from kubereduce.base.errors import StorageError, TransientStorageError
from kubereduce.base.progress import Traffic
from kubereduce.io.storage import s3_errors
from kubereduce.io.storage.s3_access import StoreAccess
from kubereduce.io.storage.traffic import TrafficMeter

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

Result = TypeVar("Result")

FIRST_CONTACT_SECONDS = 2.0
OUTAGE_SECONDS = 60.0
CONNECT_SECONDS = 4
FIRST_ANSWER_SECONDS = 10
SILENCE_SECONDS = 60
SMALL_BODY_BYTES = 1 << 20

_SENT = "kubereduce-sent"

_building = threading.Lock()
_jitter = random.SystemRandom()  # The shared generator belongs to the user's program, which may have seeded it.


def _reset_lock() -> None:
    global _building
    _building = threading.Lock()


os.register_at_fork(after_in_child=_reset_lock)


class Connection:
    def __init__(self, access: StoreAccess, known_reachable: bool, meter: TrafficMeter) -> None:
        self._meter = meter
        self._access = access
        self._reached = known_reachable
        self._clients: dict[int, S3Client] = {}  # By process, since a forked child must not share its parent's sockets.
        self._ca_file: IO[str] | None = None

    def call(self, action: str, url: str, request: Callable[[S3Client], Result]) -> Result:
        """Repeat `request` through passing failures. Raises `ConditionFailed`, or an error about `action` on `url`."""
        first_failure = None
        pause = 0.05
        while True:
            started = time.monotonic()
            try:
                result = request(self._client())
            except s3_errors.FAILURES as error:
                self._reached |= s3_errors.is_from_a_store(error)
                if s3_errors.is_refusal(error):
                    raise s3_errors.ConditionFailed(
                        s3_errors.status_of(error) or 0, first_failure is not None
                    ) from None
                now = time.monotonic()
                # A request that hung for the whole allowance still gets a second try.
                first_failure = first_failure or (now if self._reached else started)
                if not s3_errors.may_pass(error) or (not self._reached and now - first_failure > FIRST_CONTACT_SECONDS):
                    raise s3_errors.explain(error, f"cannot {action} {url}: {self._access.cause_of(error)}") from None
                if now - first_failure > OUTAGE_SECONDS:
                    cause = self._access.cause_of(error)
                    raise TransientStorageError(
                        f"cannot {action} {url} after trying for {OUTAGE_SECONDS:g} seconds: {cause}"
                    ) from None
                time.sleep(pause * _jitter.uniform(0.5, 1))
                pause = min(pause * 2, 5)
            else:
                self._reached = True
                return result

    def not_s3(self, action: str, url: str) -> StorageError:
        """For a refusal that no S3 store would give."""
        return StorageError(f"cannot {action} {url}: {self._access.endpoint} {s3_errors.NOT_S3}")

    def _client(self) -> S3Client:
        process = os.getpid()
        if process not in self._clients:
            with _building:
                if process not in self._clients:
                    self._clients[process] = self._build_client()
        return self._clients[process]

    def _build_client(self) -> S3Client:
        client = self._access.client(
            self._ca_path(),
            Config(
                retries={"total_max_attempts": 1, "mode": "standard"},
                connect_timeout=CONNECT_SECONDS,
                read_timeout=SILENCE_SECONDS,
                tcp_keepalive=True,
                max_pool_connections=64,
                # Uploads carry Content-MD5, which every store checks, so a second and third digest would be waste.
                request_checksum_calculation="when_required",
                response_checksum_validation="when_required",
                s3={"payload_signing_enabled": False},
            ),
        )
        client.meta.events.register("before-sign.s3.PutObject", _send_small_body_at_once)
        client.meta.events.register("before-sign.s3.DeleteObjects", _add_content_md5)
        client.meta.events.register("before-sign.s3", self._limit_first_wait)
        client.meta.events.register("before-sign.s3", self._before_request)
        client.meta.events.register("response-received.s3", self._after_request)
        return client

    def _before_request(self, request: AWSRequest, **_: Any) -> None:
        request.context[_SENT] = self._meter.pace.wait(), determine_content_length(request.data) or 0

    def _after_request(self, context: dict[str, Any], response_dict: dict[str, Any] | None, **_: Any) -> None:
        began, written = context[_SENT]
        throttled, read = False, 0
        if response_dict:
            throttled, body = response_dict["status_code"] in (429, 503), response_dict["body"]
            length = response_dict["headers"].get("content-length", "")
            read = len(body) if isinstance(body, bytes) else int(length) if length.isdecimal() else 0
            self._meter.pace.answered(began, throttled)
        self._meter.add(Traffic(1, int(throttled), read, written))

    def _limit_first_wait(self, request: AWSRequest, **_: Any) -> None:
        if not self._reached:
            request.context["read_timeout"] = FIRST_ANSWER_SECONDS

    def _ca_path(self) -> str | None:
        """botocore takes only a path. A file with no name cannot be left behind, however the process ends."""
        if not self._access.ca_bundle:
            return None
        if self._ca_file is None:
            nameless = os.path.isdir("/proc/self/fd")
            self._ca_file = tempfile.TemporaryFile("w") if nameless else tempfile.NamedTemporaryFile("w")  # noqa: SIM115
            self._ca_file.write(self._access.ca_bundle)
            self._ca_file.flush()
        name = self._ca_file.name
        return name if isinstance(name, str) else f"/proc/self/fd/{name}"


def content_md5(data: bytes | bytearray) -> str:
    return base64.b64encode(hashlib.md5(data, usedforsecurity=False).digest()).decode()


def _send_small_body_at_once(request: AWSRequest, **_: Any) -> None:
    """`Expect: 100-continue` costs a round trip, which pays only where a refusal would waste a large upload."""
    if (determine_content_length(request.data) or 0) <= SMALL_BODY_BYTES:
        del request.headers["Expect"]


def _add_content_md5(request: AWSRequest, **_: Any) -> None:
    """Stores from before 2025 insist on it, and botocore no longer sends it."""
    del request.headers["Content-MD5"]
    request.headers["Content-MD5"] = content_md5(request.data or b"")
