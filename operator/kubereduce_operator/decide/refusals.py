"""What a failure to create a pod means, and when to try again."""

import re
from collections.abc import Mapping
from decimal import Decimal

from kubereduce.base.sizes import format_size
from kubereduce_operator.decide.model import Refusal
from kubereduce_operator.pods import Obstacle, amount_of

LEAST_DELAY, MOST_DELAY = 0.25, 10
QUOTA_NUMBERS = re.compile(r"(\S+), requested: (\S+), used: \S*, limited: (\S+)")


def refusal_after(
    earlier: Refusal | None, refused: bool, message: str, now: float, beside: Mapping[str, Decimal]
) -> Refusal:
    """`refused` is false if the API server gave an error of its own, or no answer.

    `beside` is the footprint of the coordinator that a refused worker must run beside.
    """
    _, over_quota, quota = message.partition("exceeded quota: ")
    if refused and over_quota:
        obstacle = _never_fits(quota, beside) or Obstacle(
            "QuotaExceeded", f"waiting for room in quota {quota}", "quota"
        )
    else:
        obstacle = Obstacle("PodRefused" if refused else "ApiError", message)
    since = earlier.since if earlier else now
    return Refusal(obstacle, since, now + min(max((now - since) / 2, LEAST_DELAY), MOST_DELAY))


def _never_fits(quota: str, beside: Mapping[str, Decimal]) -> Obstacle | None:
    """Waiting cannot help if the pod would be refused even with every other job gone."""
    if not (found := QUOTA_NUMBERS.match(quota)):
        return None
    try:  # A webhook may use the same words.
        requested, limited = (dict(pair.split("=") for pair in found[group].split(",")) for group in (2, 3))
        for name, hard in limited.items():
            held = beside.get(name, 0) or beside.get(f"requests.{name}", 0) or beside.get(f"count/{name}", 0)
            if amount_of(requested[name]) + held > amount_of(hard):
                text = f"quota {found[1]} allows {name}={hard} in all, and the pod needs {requested[name]}"
                shown = format_size(int(held)) if "memory" in name or "storage" in name else f"{float(held):g}"
                return Obstacle("QuotaTooSmall", text + (f" beside its coordinator's {shown}" if held else ""))
    except (KeyError, ValueError):
        pass
    return None
