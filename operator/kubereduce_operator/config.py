"""The operator's settings, which the chart passes as environment variables."""

from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec import Struct

from kubereduce.base.errors import UsageError
from kubereduce.spec import PodTemplate, Resources, StorageSpec
from kubereduce_operator.pods import PodRole

MIN_KEY_BYTES = 32


class JobDefaults(Struct, frozen=True, forbid_unknown_fields=True):
    image: str = ""
    storage: StorageSpec = StorageSpec()
    template: PodTemplate = PodTemplate()
    resources: dict[PodRole, Resources] = {}


class Config(Struct, frozen=True):
    defaults: JobDefaults
    key: bytes  # Every job's key derives from it, so the operator need never read one back.
    namespaces: tuple[str, ...] = ()  # Empty means all.
    identity: str = ""
    lease_namespace: str = ""
    lease_name: str = "kubereduce"
    port: int = 8080
    kubeconfig: str | None = None  # Only for running outside a cluster. The user's current context is never assumed.
    log_level: str = "INFO"
    cleanup_seconds: int | None = None  # From a job's deletion to its clean-up. None is never.
    key_secret: str = ""  # The chart's blank Secret, which is to hold the key. Then `key` is empty until it is read.
    demo_secret: str = ""  # The chart's Secret for the demo store, which lacks a password,
    demo_namespaces: tuple[str, ...] = ()  # and where it has copies.

    def __repr__(self) -> str:
        return f"Config(identity={self.identity!r})"  # Not the key.


def checked_key(text: bytes) -> bytes:
    if len(text.strip()) < MIN_KEY_BYTES:
        raise UsageError(f"the operator's key must have at least {MIN_KEY_BYTES} characters")
    return text.strip()


def load_config(environment: Mapping[str, str]) -> Config:
    try:
        defaults = msgspec.json.decode(environment.get("KUBEREDUCE_JOB_DEFAULTS") or "{}", type=JobDefaults)
        key_file = Path(environment.get("KUBEREDUCE_KEY_FILE", "/var/run/kubereduce/operator/key"))
        key_secret, cleanup = (
            environment.get("KUBEREDUCE_KEY_SECRET", ""),
            environment.get("KUBEREDUCE_CLEANUP_SECONDS"),
        )
        return Config(
            defaults=msgspec.structs.replace(defaults, image=environment["KUBEREDUCE_IMAGE"]),
            key=b"" if key_secret else checked_key(key_file.read_bytes()),
            namespaces=tuple(environment.get("KUBEREDUCE_NAMESPACES", "").replace(",", " ").split()),
            identity=environment["POD_NAME"],
            lease_namespace=environment["POD_NAMESPACE"],
            lease_name=environment.get("KUBEREDUCE_LEASE", "kubereduce"),
            port=int(environment.get("KUBEREDUCE_PORT", 8080)),
            kubeconfig=environment.get("KUBECONFIG"),
            log_level=environment.get("KUBEREDUCE_LOG_LEVEL", "INFO").upper(),
            cleanup_seconds=int(cleanup) if cleanup else None,
            key_secret=key_secret,
            demo_secret=environment.get("KUBEREDUCE_DEMO_SECRET", ""),
            demo_namespaces=tuple(environment.get("KUBEREDUCE_DEMO_NAMESPACES", "").split()),
        )
    except KeyError as missing:
        raise UsageError(f"set the environment variable {missing}") from None
    except msgspec.DecodeError as error:
        raise UsageError(f"KUBEREDUCE_JOB_DEFAULTS is invalid: {error}") from None
    except OSError as error:
        raise UsageError(f"cannot read the operator's key: {error}") from None
