"""How many pods are created or deleted at once.

Creation starts slowly, as in Kubernetes' own Job controller: a quota or a policy that refuses one pod would refuse them
all, and an API server that asks for a pause is then sent one pod again.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TypeVar

from kubereduce_operator.builders.pod import NewPod

T = TypeVar("T")

AT_ONCE = 16  # Over all jobs. It is half of the client's connections, so that a status write never waits for pods.
PER_PASS = 128  # So that a big job does not work long from one observation.


def of_creation(pods: Sequence[NewPod]) -> Iterator[Sequence[NewPod]]:
    """A wave has one role, so that pods which are needed less cannot take the room."""
    for _, of_one_role in groupby(pods[:PER_PASS], lambda pod: pod.role):
        yield from _doubling(list(of_one_role), 1)


def of_deletion(pods: Sequence[T]) -> Iterator[Sequence[T]]:
    return _doubling(pods[:PER_PASS], AT_ONCE)


def _doubling(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    while items:
        yield items[:size]
        items, size = items[size:], min(2 * size, AT_ONCE)
