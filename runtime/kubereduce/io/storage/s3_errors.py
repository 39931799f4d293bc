"""Which S3 failures pass, and one plain sentence for each of the others.

No sentence quotes a library's or a server's message, since those can echo a request's credentials.
"""

import re
import ssl
from http.client import HTTPException

import urllib3.exceptions
from botocore import exceptions as boto
from botocore.parsers import ResponseParserError

from kubereduce.base.errors import KubereduceError, StorageError, UsageError

# Reading a response's body lets some of the lower layers' errors through unwrapped.
FAILURES = (
    boto.BotoCoreError,
    boto.ClientError,
    ResponseParserError,
    urllib3.exceptions.HTTPError,
    HTTPException,
    ssl.SSLError,
)

NOT_S3 = "does not answer as an S3 store does"
NO_CREDENTIALS = "no S3 credentials were found: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or storage.secretName"

_PASSING_CODES = {
    "RequestTimeout",
    "SlowDown",
    "Throttling",
    "ConditionalRequestConflict",
    "IncompleteBody",
    "BadDigest",
}
_NETWORK_FAILURES = (
    boto.ConnectionError,
    boto.ConnectionClosedError,
    boto.ReadTimeoutError,
    boto.ResponseStreamingError,
    boto.IncompleteReadError,
    urllib3.exceptions.HTTPError,
    HTTPException,
    ssl.SSLError,
)
_WRONG_REGION = "the bucket is in another region: set storage.region or AWS_DEFAULT_REGION"
_WRONG_TOKEN = "the store does not accept the session token: check AWS_SESSION_TOKEN"
_FULL = "the store is full, or the bucket is over its quota"
_CAUSES = {
    "InvalidAccessKeyId": "the store does not know the access key: check AWS_ACCESS_KEY_ID and the endpoint",
    "SignatureDoesNotMatch": "the secret key is wrong: check AWS_SECRET_ACCESS_KEY",
    "ExpiredToken": "the credentials have expired",
    "InvalidToken": _WRONG_TOKEN,
    "InvalidTokenId": _WRONG_TOKEN,
    "AccessDenied": "access is denied to these credentials",
    "NoSuchBucket": "the bucket does not exist",
    "InvalidBucketName": "that is not a valid bucket name",
    "RequestTimeTooSkewed": "this machine's clock is too far from the store's",
    "AuthorizationHeaderMalformed": _WRONG_REGION,
    "PermanentRedirect": _WRONG_REGION,
    "InvalidObjectState": "the object is archived and must be restored first",
    "NotImplemented": "the store does not implement a request that kubereduce needs, such as conditional PUT",
    "InvalidPart": "the store refuses the upload's parts. R2 does so beyond 39 GiB a file: write more partitions",
    "XMinioStorageFull": _FULL,
    "XMinioAdminBucketQuotaExceeded": _FULL,
    "XMinioInvalidObjectName": "the store does not allow that name",
}


class ConditionFailed(Exception):
    """The store answered that a condition of the request does not hold. The caller knows what that means."""

    def __init__(self, status: int, repeated: bool) -> None:
        self.status = status
        self.repeated = repeated  # An earlier try of the same request may have taken effect.


def status_of(error: Exception) -> int | None:
    return error.response["ResponseMetadata"]["HTTPStatusCode"] if isinstance(error, boto.ClientError) else None


def code_of(error: Exception) -> str:
    code = error.response.get("Error", {}).get("Code") if isinstance(error, boto.ClientError) else None
    return plain_code(code)


def plain_code(code: str | None) -> str:
    return code if code and re.fullmatch(r"[A-Za-z]{1,64}", code) else ""


def is_from_a_store(error: Exception) -> bool:
    """botocore presents a page that is not XML as a 500 with no code."""
    status = status_of(error)
    return status is not None and (status != 500 or bool(code_of(error)))


def is_refusal(error: Exception) -> bool:
    status = status_of(error)
    return status in (412, 416) or (status == 404 and code_of(error) in ("", "NoSuchKey", "NoSuchUpload"))


def may_pass(error: Exception) -> bool:
    if (status := status_of(error)) is not None:
        return status in (408, 429, 500, 502, 503, 504) or code_of(error) in _PASSING_CODES
    return _is_from_the_agent(error) or (isinstance(error, _NETWORK_FAILURES) and not _tls_cause(error))


def cause_of(error: Exception, endpoint: str) -> str:
    if (status := status_of(error)) is not None:
        code = code_of(error)
        if not is_from_a_store(error):
            return f"{endpoint} {NOT_S3}"
        if _is_about_a_kms_key(error):
            return (
                "the bucket's KMS key cannot be used: it must be enabled, and allow kms:Decrypt and kms:GenerateDataKey"
            )
        return _CAUSES.get(code) or f"{endpoint} answers {status} {code}".rstrip()
    if isinstance(error, boto.NoCredentialsError | boto.PartialCredentialsError):
        return NO_CREDENTIALS
    if _is_from_the_agent(error):
        return "the container's credentials agent gives no credentials: check EKS Pod Identity or the task role"
    if isinstance(error, boto.ProfileNotFound):
        return "the profile that AWS_PROFILE names does not exist"
    if isinstance(error, boto.InvalidRegionError):
        return "the region is not a valid name, such as us-east-1"
    if isinstance(error, ResponseParserError):
        return f"{endpoint} {NOT_S3}"
    if tls := _tls_cause(error):
        return f"{endpoint} {tls}"
    if isinstance(error, _NETWORK_FAILURES):
        return f"{endpoint} cannot be reached or does not answer"
    if "Invalid header value" in str(error):
        return "the credentials hold a line break: remove it from AWS_ACCESS_KEY_ID or AWS_SESSION_TOKEN"
    return f"the S3 client failed with {type(error).__name__}: check the AWS settings"


def explain(error: Exception, message: str) -> KubereduceError:
    if isinstance(error, boto.ParamValidationError):
        return UsageError(message)
    explained = StorageError(message)
    explained.may_pass = may_pass(error)
    return explained


def _is_about_a_kms_key(error: Exception) -> bool:
    said = error.response.get("Error", {}) if isinstance(error, boto.ClientError) else {}
    return str(said.get("Code")).startswith("KMS.") or " kms:" in str(said.get("Message"))


def _is_from_the_agent(error: Exception) -> bool:
    """botocore gives up on it within seconds, and does not say whether it was busy, down or refusing."""
    return isinstance(error, boto.CredentialRetrievalError) and error.kwargs["provider"] == "container-role"


def _tls_cause(error: Exception) -> str | None:
    """A fault in the TLS set-up, as opposed to a dropped TLS connection."""
    text = str(error) if isinstance(error, boto.SSLError) else ""
    if "mismatch" in text or "doesn't match" in text:
        return "has a certificate for another host name"
    if "certificate has expired" in text:
        return "has an expired certificate"
    if "CERTIFICATE_VERIFY_FAILED" in text:
        return "has a certificate that is not trusted: give its CA as storage.caBundle or AWS_CA_BUNDLE"
    if "WRONG_VERSION_NUMBER" in text or "RECORD_LAYER_FAILURE" in text:
        return "does not speak TLS: write the endpoint with http://"
    if "No such file" in text or "NO_CERTIFICATE_OR_CRL_FOUND" in text or "PEM lib" in text:
        return "cannot be verified, because the CA bundle is missing or is not PEM"
    return None
