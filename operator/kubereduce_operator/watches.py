"""kopf's part: watches, whose handlers only feed the controller.

Event handlers are the one kind for which kopf writes nothing, so no finalizer or annotation of its own can hold up a
deletion while the operator is down.
"""

import asyncio
import ssl
from typing import Any

import kopf
from kubernetes.aio.client import Configuration

from kubereduce.kube import EVENT, PAGE_SIZE, POD
from kubereduce.spec import UID_LABEL
from kubereduce_operator.cache import CACHED_KINDS
from kubereduce_operator.config import Config
from kubereduce_operator.controller import Controller

# The warnings that a pod's status does not repeat, such as FailedMount. The common ones that it does are left out.
REPEATED_IN_STATUS = ("FailedScheduling", "Failed", "BackOff", "Unhealthy", "InspectFailed", "ErrImageNeverPull")
HARMLESS = ("DNSConfigForming", "MissingClusterDNS", "FailedToRetrieveImagePullSecret")
POD_WARNINGS = ",".join(
    ["type=Warning", "involvedObject.kind=Pod", *(f"reason!={reason}" for reason in REPEATED_IN_STATUS + HARMLESS)]
)


class _LenientConnection(kopf.ConnectionInfo):
    """Verifies certificates as `kube.new_configuration` does. kopf has no setting for that."""

    def as_ssl_context(self) -> ssl.SSLContext:
        context = super().as_ssl_context()
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return context


async def login(access: Configuration) -> kopf.ConnectionInfo:
    """kopf's own login could choose another cluster than the one that is written to. It asks again after a 401."""
    scheme, _space, token = (await access.get_api_key_with_prefix("BearerToken") or "").partition(" ")
    return _LenientConnection(
        server=access.host,
        ca_path=access.ssl_ca_cert,
        insecure=not access.verify_ssl,
        scheme=scheme or None,
        token=token or None,
        certificate_path=access.cert_file,
        private_key_path=access.key_file,
        trust_env=True,  # The same proxy as the client uses.
    )


async def watch(controller: Controller, config: Config, access: Configuration, stopping: asyncio.Event) -> None:
    """Ends when `stopping` is set, and sets it when kopf, which takes over SIGTERM, begins to shut down."""
    registry = kopf.OperatorRegistry()

    async def on_change(event: kopf.RawEvent, param: Any = None, **_: Any) -> None:
        controller.observe(param, dict(event["object"]), deleted=event["type"] == "DELETED")
        if event["type"] is None:
            controller.relist_soon()

    async def on_warning(event: kopf.RawEvent, **_: Any) -> None:
        if event["type"] != "DELETED":
            controller.cache.warn(dict(event["object"]))

    async def on_login(**_: Any) -> kopf.ConnectionInfo:
        return await login(access)

    async def on_cleanup(**_: Any) -> None:
        stopping.set()

    for kind in CACHED_KINDS:
        kopf.on.event(kind.api_version, kind.plural, id=kind.plural, param=kind, registry=registry)(on_change)
    kopf.on.event(EVENT.api_version, EVENT.plural, registry=registry)(on_warning)
    kopf.on.login(registry=registry)(on_login)
    kopf.on.cleanup(registry=registry)(on_cleanup)

    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True  # It would need the right to watch CRDs and namespaces.
    settings.posting.enabled = False
    settings.watching.chunk_size = PAGE_SIZE
    settings.watching.connect_timeout = 10
    settings.watching.label_selectors["", "v1", POD.plural] = UID_LABEL
    settings.watching.field_selectors["", "v1", EVENT.plural] = POD_WARNINGS
    await kopf.operator(
        registry=registry,
        settings=settings,
        standalone=True,
        stop_flag=stopping,
        clusterwide=not config.namespaces,
        namespaces=config.namespaces,
    )
