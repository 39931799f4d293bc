"""kopf's part: watches, whose handlers only feed the controller.

Event handlers are the one kind for which kopf writes nothing, so no finalizer or annotation of its own can hold up a
deletion while the operator is down.
"""

import asyncio
from typing import Any

import kopf

from kubereduce.spec import UID_LABEL
from kubereduce_operator.api import EVENT, JOB, PAGE_SIZE, POD, SCHEDULE
from kubereduce_operator.config import Config
from kubereduce_operator.controller import Controller

# The warnings that a pod's status does not repeat, such as FailedMount. The common ones that it does are left out.
REPEATED_IN_STATUS = ("FailedScheduling", "Failed", "BackOff", "Unhealthy", "InspectFailed", "ErrImageNeverPull")
HARMLESS = ("DNSConfigForming", "MissingClusterDNS", "FailedToRetrieveImagePullSecret")
POD_WARNINGS = ",".join(
    ["type=Warning", "involvedObject.kind=Pod", *(f"reason!={reason}" for reason in REPEATED_IN_STATUS + HARMLESS)]
)


async def watch(controller: Controller, config: Config, stopping: asyncio.Event) -> None:
    """Sets `stopping` when kopf, which takes over SIGTERM, begins to shut down."""
    registry = kopf.OperatorRegistry()

    async def on_change(event: kopf.RawEvent, param: Any = None, **_: Any) -> None:
        controller.observe(param, dict(event["object"]), deleted=event["type"] == "DELETED")

    async def on_warning(event: kopf.RawEvent, **_: Any) -> None:
        if event["type"] != "DELETED":
            controller.cache.warn(dict(event["object"]))

    async def on_cleanup(**_: Any) -> None:
        stopping.set()

    for kind in (JOB, SCHEDULE, POD):
        kopf.on.event(kind.api_version, kind.plural, id=kind.plural, param=kind, registry=registry)(on_change)
    kopf.on.event(EVENT.api_version, EVENT.plural, registry=registry)(on_warning)
    kopf.on.login(registry=registry)(kopf.login_via_client)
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
        clusterwide=not config.namespaces,
        namespaces=config.namespaces,
    )
