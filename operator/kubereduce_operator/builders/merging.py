"""How one layer of a pod goes over another. docs/resource.md states these rules for users."""

from typing import Any

from kubereduce.spec.base import Object

MERGED_BY_NAME = ("containers", "initContainers")
# Merging these field by field could give a variable two sources, or a volume two kinds.
REPLACED_BY_KEY = {
    "env": "name",
    "volumes": "name",
    "imagePullSecrets": "name",
    "schedulingGates": "name",
    "volumeMounts": "mountPath",
}
ACCUMULATED = ("tolerations", "envFrom", "hostAliases")


def merge(earlier: Object, later: Object) -> Object:
    return earlier | {field: _merge_field(field, earlier.get(field), value) for field, value in later.items()}


def _merge_field(field: str, earlier: Any, later: Any) -> Any:
    if isinstance(earlier, dict) and isinstance(later, dict):
        return merge(earlier, later)
    if not (isinstance(earlier, list) and isinstance(later, list)):
        return later
    if field in ACCUMULATED:
        return earlier + [item for item in later if item not in earlier]
    if field not in (*MERGED_BY_NAME, *REPLACED_BY_KEY):
        return later
    items: dict[str, Object] = {}
    for item in earlier + later:
        key = str(item.get(REPLACED_BY_KEY.get(field, "name"), item))
        items[key] = merge(items.get(key, {}), item) if field in MERGED_BY_NAME else item
    return list(items.values())
