"""The CustomResourceDefinitions."""

from msgspec.inspect import type_info

from kubereduce.spec.base import GROUP, VERSION, Object
from kubereduce.spec.generate.schema import RULES, field_docs, schema_of
from kubereduce.spec.job import MUTABLE_FIELDS
from kubereduce.spec.resources import MapReduceJob, ScheduledMapReduceJob

Resource = type[MapReduceJob] | type[ScheduledMapReduceJob]
FROZEN = (
    "cannot be changed: delete the job and apply it again, or give it a new name. "
    f"Only {', '.join(MUTABLE_FIELDS)} can change"
)


def _column(name: str, path: str, kind: str = "string", *, wide: bool = False) -> Object:
    return {"name": name, "type": kind, "jsonPath": path} | ({"priority": 1} if wide else {})


COLUMNS = {
    MapReduceJob: [
        _column("Phase", ".status.phase"),
        _column("Round", ".status.round", "integer"),
        _column("Map", ".status.map.progress"),
        _column("Reduce", ".status.reduce.progress"),
        _column("Step", ".status.step"),
        _column("Map Pods", ".status.map.pods", "integer", wide=True),
        _column("Reduce Pods", ".status.reduce.pods", "integer", wide=True),
        _column("Local%", ".status.locality.percent", "integer", wide=True),
        _column("Output", ".spec.output.path", wide=True),
        _column("Duration", ".status.duration"),
        _column("Age", ".metadata.creationTimestamp", "date"),
        _column("Message", ".status.message"),
    ],
    ScheduledMapReduceJob: [
        _column("Schedule", ".spec.schedule"),
        _column("Timezone", ".spec.timeZone"),
        _column("Suspend", ".spec.suspend", "boolean"),
        _column("Active", ".status.active", wide=True),
        _column("Last Schedule", ".status.lastScheduleTime", "date"),
        _column("Next", ".status.nextScheduleTime"),
        _column("Age", ".metadata.creationTimestamp", "date"),
        _column("Message", ".status.message"),
    ],
}


def definition(resource: Resource) -> Object:
    version = {
        "name": VERSION,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": COLUMNS[resource],
        "schema": {"openAPIV3Schema": _resource_schema(resource)},
    }
    if resource is MapReduceJob:
        version["selectableFields"] = [{"jsonPath": ".status.phase"}]
    names = {
        "kind": resource.__name__,
        "plural": resource.plural,
        "singular": resource.__name__.lower(),
        "shortNames": [resource.short_name],
        "categories": ["kubereduce"],
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{resource.plural}.{GROUP}"},
        "spec": {"group": GROUP, "scope": "Namespaced", "names": names, "versions": [version]},
    }


def _resource_schema(resource: Resource) -> Object:
    def part(name: str) -> Object:
        schema = schema_of(type_info(resource.__annotations__[name]), defaults=name == "spec")
        return {"description": field_docs(resource)[name], **schema}

    spec, status = part("spec"), part("status")
    if resource is MapReduceJob:
        for role in ("map", "reduce"):
            spec["properties"][role]["default"] = {}  # So that a patch of parallelism always finds its parent.
        _freeze(spec)
    return {
        "description": resource.__doc__,
        "type": "object",
        "required": ["spec"],
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            "spec": spec,
            "status": status,
        },
    }


def _has_type(schema: Object) -> bool:
    """The API server refuses a rule that names any other field."""
    return "type" in schema or "x-kubernetes-int-or-string" in schema


def _freeze(schema: Object, prefix: str = "") -> None:
    """Add rules that refuse a change to any field but the mutable ones."""
    for name, child in schema["properties"].items():
        path = prefix + name
        if any(mutable.startswith(f"{path}.") for mutable in MUTABLE_FIELDS):
            _freeze(child, f"{path}.")
        elif path not in MUTABLE_FIELDS and _has_type(child):
            child.setdefault(RULES, []).append({"rule": "self == oldSelf", "message": FROZEN})
            # That rule runs only where both values exist, so the parent must refuse an addition or a removal.
            presence = {"rule": f"has(self.{name}) == has(oldSelf.{name})", "fieldPath": f".{name}", "message": FROZEN}
            schema.setdefault(RULES, []).append(presence)
