"""Gives each part of the resource the fields of the job options that belong to it."""

from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import defstruct

from kubereduce.spec.base import Section
from kubereduce.spec.options import job_options

S = TypeVar("S", bound=Section)


def with_options(section: str) -> Callable[[type[S]], type[S]]:
    """Typed code reads these fields through `JobSpec.options`."""

    def extend(written: type[S]) -> Any:
        options = [option for option in job_options() if option.section == section]
        fields = [
            (option.attribute, option.accepts | None if option.default is None else option.accepts, option.default)
            for option in options
        ]
        described = {"meanings": {option.attribute: option.meaning for option in options}}
        return defstruct(written.__name__, fields, bases=(written,), module=written.__module__, namespace=described)

    return extend
