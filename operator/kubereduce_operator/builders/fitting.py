"""A job's resources with the chart's defaults filled in, such that its namespace admits them.

A number that the job gives is never changed: if it is refused, the job says so.
"""

from collections.abc import Sequence
from decimal import Decimal
from math import ceil
from typing import get_args

from msgspec.structs import replace

from kubereduce.spec import JobSpec, Resources
from kubereduce_operator.bounds import Allowance
from kubereduce_operator.builders.sizing import size_of
from kubereduce_operator.config import JobDefaults
from kubereduce_operator.pods import PodRole, amount_of

CPU_LIMIT = Decimal(1)  # Where one is demanded and none is suggested. A coordinator requests far less than it can use.


def fitted(spec: JobSpec, defaults: JobDefaults, bounds: Sequence[Allowance]) -> JobSpec:
    for role in get_args(PodRole):
        spec = _fit_role(spec, role, defaults.resources.get(role, Resources()), bounds)
    return spec


def _fit_role(spec: JobSpec, role: PodRole, default: Resources, bounds: Sequence[Allowance]) -> JobSpec:
    def with_resources(resources: Resources) -> JobSpec:
        return replace(spec, **{role: replace(getattr(spec, role), resources=resources)})

    given: Resources = getattr(spec, role).resources
    named = given.requests.keys() | given.limits.keys()
    requests = {name: amount for name, amount in default.requests.items() if name not in named} | given.requests
    limits = {name: amount for name, amount in default.limits.items() if name not in named} | given.limits
    sized = size_of(with_resources(Resources(requests, limits)), role).resources
    requests, limits = sized["requests"], sized["limits"]
    for name in requests.keys() | limits.keys():
        request, limit = (amount_of(each[name]) if name in each else None for each in (requests, limits))
        own = [bound for bound in bounds if bound.resource == name]
        fit = _fit(request or limit or Decimal(0), limit, name, own, is_default=name not in named)
        for amounts, before, after in zip((requests, limits), (request or limit, limit), fit, strict=True):
            if after and after != before:
                amounts[name] = f"{int(after * 1000)}m" if name == "cpu" else str(int(after))
    return with_resources(Resources(requests, limits))


def _fit(
    request: Decimal, limit: Decimal | None, name: str, bounds: list[Allowance], *, is_default: bool
) -> tuple[Decimal, Decimal | None]:
    bounds = [Allowance(name), *bounds]
    least, most = max(bound.least for bound in bounds), min(bound.most for bound in bounds)
    ratio = min(bound.most_ratio for bound in bounds)
    most_request = min(most, *(bound.most_request for bound in bounds))
    if is_default:
        limit = limit and max(min(limit, most), least)
        request = max(min(request, most_request, limit or most), least)
    if limit is None and request and any(bound.needs_limit for bound in bounds):
        usual = max(bound.usual_limit for bound in bounds) or (CPU_LIMIT if name == "cpu" else request)
        if name == "cpu":  # A pod runs a process for each whole CPU of its limit, and was sized for those it asked for.
            usual = min(usual, max(request, CPU_LIMIT))
        limit = max(min(usual, most, request * ratio), request)
    if is_default and limit and limit > request * ratio:
        unit = Decimal("0.001") if name == "cpu" else Decimal(1)
        request = min(ceil(limit / ratio / unit) * unit, most_request)
        limit = min(limit, request * ratio)
    return request, limit
