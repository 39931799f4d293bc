"""What a failure to create a pod means, and when to try again."""

from kubereduce_operator.decide.model import Refusal
from kubereduce_operator.pods import Obstacle

LEAST_DELAY, MOST_DELAY = 0.25, 10


def refusal_after(earlier: Refusal | None, refused: bool, message: str, now: float) -> Refusal:
    """`refused` is false if the API server gave an error of its own, or no answer."""
    _, over_quota, quota = message.partition("exceeded quota: ")
    if refused and over_quota:
        obstacle = Obstacle("QuotaExceeded", f"waiting for room in quota {quota}", "quota")
    else:
        obstacle = Obstacle("PodRefused" if refused else "ApiError", message)
    since = earlier.since if earlier else now
    return Refusal(obstacle, since, now + min(max((now - since) / 2, LEAST_DELAY), MOST_DELAY))
