"""What all parts of the resources share: their names, their wire format, and how a rule about them is stated.

A field's docstring is its description in `kubectl explain` and in the reference page.
"""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, NamedTuple

from msgspec import Meta, Struct

GROUP = "kubereduce.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"

JOB_LABEL = f"{GROUP}/job"
UID_LABEL = f"{GROUP}/job-uid"
ROLE_LABEL = f"{GROUP}/role"
SCHEDULE_LABEL = f"{GROUP}/schedule"
MAIN_CONTAINER = "main"

Object = dict[str, Any]
Name = Annotated[str, Meta(min_length=1, max_length=253)]
Location = Annotated[str, Meta(min_length=1, max_length=2048)]
Positive = Annotated[int, Meta(ge=1, le=2**31 - 1)]
Count = Annotated[int, Meta(ge=0, le=2**31 - 1)]
Size = Annotated[int, Meta(ge=1)] | Annotated[str, Meta(pattern=r"^[0-9]+(\.[0-9]+)?([KMGT]i?|k)?$", max_length=32)]


def camel(name: str) -> str:
    """As a resource spells a field's name."""
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)


class Check(NamedTuple):
    """A rule that the API server enforces. One with `holds` applies to a local run of the manifest too."""

    cel: str
    message: str
    holds: Callable[[Any], bool] | None = None


class Section(Struct, frozen=True, rename="camel", omit_defaults=True, forbid_unknown_fields=True):
    """A part of a resource that users write."""

    checks: ClassVar[tuple[Check, ...]] = ()

    def __post_init__(self) -> None:
        for check in self.checks:
            if check.holds and not check.holds(self):
                raise ValueError(check.message)


class Reported(Struct, frozen=True, rename="camel", omit_defaults=True):
    """A part that the cluster writes. A newer version's extra fields are ignored."""
