"""What a namespace's LimitRanges and ResourceQuotas allow a container, read from those objects once."""

from decimal import Decimal

from msgspec import Struct

from kubereduce.base.sizes import MIB
from kubereduce.spec.base import Object
from kubereduce_operator.pods import amount_of

# No quota shrinks a default below this. The job would be better told that the quota is too small.
LEAST_USEFUL = {"cpu": Decimal("0.1"), "memory": Decimal(256 * MIB), "ephemeral-storage": Decimal(16 * MIB)}
UNBOUNDED = Decimal("Infinity")


class Allowance(Struct, frozen=True):
    """One object's say on one resource."""

    resource: str
    least: Decimal = Decimal(0)
    most: Decimal = UNBOUNDED
    most_request: Decimal = UNBOUNDED
    most_ratio: Decimal = UNBOUNDED  # Of the limit to the request.
    needs_limit: bool = False
    usual_limit: Decimal = Decimal(0)  # What Kubernetes would fill in, even if that is below the request.


def read_limit_range(raw: Object) -> list[Allowance]:
    def amount(item: Object, field: str, resource: str, otherwise: Decimal | int) -> Decimal:
        return amount_of(item[field][resource]) if resource in item.get(field, {}) else Decimal(otherwise)

    return [
        Allowance(
            resource,
            least=amount(item, "min", resource, 0),
            most=amount(item, "max", resource, UNBOUNDED),
            most_ratio=amount(item, "maxLimitRequestRatio", resource, UNBOUNDED),
            needs_limit=any(resource in item.get(field, {}) for field in ("default", "max", "maxLimitRequestRatio")),
            usual_limit=amount(item, "default", resource, 0),
        )
        for item in raw.get("spec", {}).get("limits") or []
        if item["type"] in ("Container", "Pod")
        for resource in LEAST_USEFUL
    ]


def read_quota(raw: Object) -> list[Allowance]:
    """A job needs two pods at once, so each may have half. A quota with a scope may be for other pods."""
    spec, bounds = raw.get("spec", {}), []
    is_scoped = spec.get("scopes") or spec.get("scopeSelector")
    for name, hard in spec.get("hard", {}).items():
        if (resource := name.removeprefix("requests.").removeprefix("limits.")) in LEAST_USEFUL:
            half = UNBOUNDED if is_scoped else max(amount_of(hard) / 2, LEAST_USEFUL[resource])
            if name.startswith("limits."):
                bounds.append(Allowance(resource, most=half, needs_limit=resource == "cpu"))
            else:
                bounds.append(Allowance(resource, most_request=half))
    return bounds
