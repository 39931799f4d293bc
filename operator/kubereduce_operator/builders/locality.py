"""Locality rules and suspect nodes as node affinity, added to whatever affinity the templates give."""

from collections.abc import Mapping, Sequence

from kubereduce.spec import LocalitySpec
from kubereduce.spec.base import Object

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
FULL_WEIGHT = 100  # The most that Kubernetes allows.


def rules_selecting(locality: LocalitySpec, node_labels: Mapping[str, str]) -> list[int]:
    return [index for index, rule in enumerate(locality.rules) if rule.node_selector.items() <= node_labels.items()]


def place(affinity: Object, locality: LocalitySpec | None, rule: int | None, avoid: Sequence[str]) -> Object:
    try:
        nodes = affinity.get("nodeAffinity") or {}
        if locality and rule is not None:
            labels = locality.rules[rule].node_selector
            near = [{"key": key, "operator": "In", "values": [value]} for key, value in labels.items()]
            if locality.policy == "Required":
                nodes = _require(nodes, near)
            else:
                nodes = _prefer(nodes, {"matchExpressions": near}, FULL_WEIGHT // 2 if avoid else FULL_WEIGHT)
        if avoid:  # Only a preference, since the suspect may be healthy and the one node that fits.
            away = [{"key": "metadata.name", "operator": "NotIn", "values": [node]} for node in avoid]
            nodes = _prefer(nodes, {"matchFields": away}, FULL_WEIGHT)
    except (TypeError, AttributeError):
        return affinity  # It is malformed, and the API server will say how.
    return affinity | {"nodeAffinity": nodes} if nodes else affinity


def _require(nodes: Object, expressions: list[Object]) -> Object:
    """Terms are alternatives, so each must carry the rule."""
    selector = nodes.get(REQUIRED) or {}
    terms = [
        term | {"matchExpressions": [*(term.get("matchExpressions") or []), *expressions]}
        for term in selector.get("nodeSelectorTerms") or [{}]
    ]
    return nodes | {REQUIRED: selector | {"nodeSelectorTerms": terms}}


def _prefer(nodes: Object, term: Object, weight: int) -> Object:
    return nodes | {PREFERRED: [*(nodes.get(PREFERRED) or []), {"weight": weight, "preference": term}]}
