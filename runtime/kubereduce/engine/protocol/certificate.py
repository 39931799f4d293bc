"""The certificates of a job, derived from its key.

Python 3.11 has no pre-shared keys for TLS, so a certificate stands in for one. An Ed25519 key and its signatures are
deterministic: every holder of the job's key derives the same bytes, and so must every later version of kubereduce.
"""

import hmac
from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from kubereduce.engine.protocol.tls import Identity, Purpose

_ALWAYS = datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, tzinfo=UTC)  # Whatever a node's clock says.


def derive(key: bytes, purpose: Purpose) -> Identity:
    private_key = Ed25519PrivateKey.from_private_bytes(hmac.digest(key, f"tls {purpose}".encode(), "sha256"))
    name = x509.Name.from_rfc4514_string(f"CN=kubereduce {purpose}")
    certificate = x509.CertificateBuilder(name, name, private_key.public_key(), 1, *_ALWAYS).sign(private_key, None)
    return Identity(
        certificate.public_bytes(Encoding.PEM),
        private_key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()),
    )
