"""Kubernetes Events, for `kubectl describe`. They are a courtesy, so one that cannot be posted is only logged."""

import logging
from collections.abc import Iterable
from datetime import UTC, datetime

from kubereduce.kube import EVENT, Api, ApiError, Ref
from kubereduce.spec import shorten
from kubereduce_operator.decide.model import Event

log = logging.getLogger(__name__)


async def post_events(api: Api, about: Ref, events: Iterable[Event], now: float) -> None:
    timestamp = datetime.fromtimestamp(int(now), UTC).isoformat()
    subject = {"apiVersion": about.kind.api_version, "kind": about.kind.name}
    for event in events:
        log.info("%s/%s: %s: %s", about.namespace, about.name, event.reason, event.message)
        body = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"generateName": f"{shorten(about.name, 50)}-"},
            "involvedObject": subject | {"namespace": about.namespace, "name": about.name, "uid": about.uid},
            "type": "Warning" if event.warning else "Normal",
            "reason": event.reason,
            "message": event.message,
            "source": {"component": "kubereduce"},
            "firstTimestamp": timestamp,
            "lastTimestamp": timestamp,
            "count": 1,
        }
        try:
            await api.create(EVENT, about.namespace, body)
        except ApiError as error:
            log.warning("%s/%s: cannot post an event: %s", about.namespace, about.name, error)
