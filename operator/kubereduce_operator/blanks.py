"""Fills in the Secrets that the chart leaves blank: the operator's key, and the demo store's password.

A chart that made them up would render others each time, and Argo CD would apply those. The operator may read and update
these Secrets alone, by name. What one holds already always stands.
"""

import asyncio
import logging
import secrets
from base64 import b64decode, b64encode

from msgspec.structs import replace

from kubereduce.kube import SECRET, Api, ApiError, Ref
from kubereduce.spec import GROUP
from kubereduce_operator.config import Config, checked_key

FILLED_IN = f"{GROUP}/filled-in"  # Tells the chart to go on leaving it blank.
PASSWORD = "AWS_SECRET_ACCESS_KEY"
RETRY_SECONDS = 1

log = logging.getLogger(__name__)


async def with_blanks_filled(api: Api, config: Config) -> Config:
    """Waits for the Secrets of its own namespace, which may be applied after the operator."""
    if config.key_secret:
        key = await _insist(api, Ref(SECRET, config.lease_namespace, config.key_secret), "key")
        config = replace(config, key=checked_key(key))
    if config.demo_secret:
        password = await _insist(api, Ref(SECRET, config.lease_namespace, config.demo_secret), PASSWORD)
        for namespace in config.demo_namespaces:
            await _insist(api, Ref(SECRET, namespace, config.demo_secret), PASSWORD, password)
    return config


async def _insist(api: Api, ref: Ref, entry: str, copied: bytes = b"") -> bytes:
    while True:
        try:
            return await _fill(api, ref, entry, copied or secrets.token_hex(20).encode())
        except ApiError as error:  # A conflict means that another replica was first.
            log.warning("cannot fill in the Secret %s/%s: %s", ref.namespace, ref.name, error)
            if copied and error.refused:  # One namespace that has gone must not stop the others' jobs.
                return copied
        await asyncio.sleep(RETRY_SECONDS)


async def _fill(api: Api, ref: Ref, entry: str, value: bytes) -> bytes:
    if not (secret := await api.get(ref)):
        raise ApiError(404, "NotFound", "it does not exist")
    if held := secret.setdefault("data", {}).get(entry):
        return b64decode(held)
    secret["data"][entry] = b64encode(value).decode()
    secret["metadata"].setdefault("annotations", {})[FILLED_IN] = "true"
    await api.replace(ref, secret)
    return value
