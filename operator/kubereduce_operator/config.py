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

    def __repr__(self) -> str:
        return f"Config(identity={self.identity!r})"  # Not the key.


def load_config(environment: Mapping[str, str]) -> Config:
    try:
        defaults = msgspec.json.decode(environment.get("KUBEREDUCE_JOB_DEFAULTS") or "{}", type=JobDefaults)
        key = Path(environment.get("KUBEREDUCE_KEY_FILE", "/var/run/kubereduce/operator/key")).read_bytes().strip()
        if len(key) < MIN_KEY_BYTES:
            raise UsageError(f"the operator's key must have at least {MIN_KEY_BYTES} characters")
        return Config(
            defaults=msgspec.structs.replace(defaults, image=environment["KUBEREDUCE_IMAGE"]),
            key=key,
            namespaces=tuple(environment.get("KUBEREDUCE_NAMESPACES", "").replace(",", " ").split()),
            identity=environment["POD_NAME"],
            lease_namespace=environment["POD_NAMESPACE"],
            lease_name=environment.get("KUBEREDUCE_LEASE", "kubereduce"),
            port=int(environment.get("KUBEREDUCE_PORT", 8080)),
            kubeconfig=environment.get("KUBECONFIG"),
            log_level=environment.get("KUBEREDUCE_LOG_LEVEL", "INFO").upper(),
        )
    except KeyError as missing:
        raise UsageError(f"set the environment variable {missing}") from None
    except msgspec.DecodeError as error:
        raise UsageError(f"KUBEREDUCE_JOB_DEFAULTS is invalid: {error}") from None
    except OSError as error:
        raise UsageError(f"cannot read the operator's key: {error}") from None
