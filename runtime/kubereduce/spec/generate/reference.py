"""The reference page of both resources."""

import json
from collections.abc import Iterator
from importlib.resources import files
from string import Template

import msgspec.inspect as types

from kubereduce.spec.base import camel
from kubereduce.spec.generate.schema import field_docs, without_none
from kubereduce.spec.job import JobSpec
from kubereduce.spec.options import job_options
from kubereduce.spec.pods import Container, PodTemplate, Resources
from kubereduce.spec.schedule import ScheduleSpec, ScheduleStatus
from kubereduce.spec.status import FailureStatus, JobStatus, TaskCounts

# Types that are used in several places have one table each, under these headings.
HEADINGS: dict[type, str] = {
    JobSpec: "Spec",
    Resources: "Resources",
    PodTemplate: "Pod templates",
    Container: "Containers",
    TaskCounts: "Task counts",
    FailureStatus: "Failures",
}
SCALARS: dict[type, str] = {
    types.StrType: "string",
    types.IntType: "integer",
    types.FloatType: "number",
    types.BoolType: "boolean",
    types.DateTimeType: "time",
    types.AnyType: "any",
}


def reference_page() -> str:
    """reference.md, with a table in place of each `$TypeName`."""
    tables = {struct.__name__: _table(struct) for struct in (*HEADINGS, JobStatus, ScheduleSpec, ScheduleStatus)}
    return Template(files(__package__).joinpath("reference.md").read_text()).substitute(tables, JobOptions=_options())


def _options() -> str:
    rows = ["| Field | Flag | Keyword of `kr.run` |", "|---|---|---|"]
    for option in job_options():
        flag = option.flag.replace("--", "--no-") if option.default is True else option.flag
        rows.append(f"| `{camel(option.field)}` | `{flag}` | `{option.keyword}` |")
    return "\n".join(rows)


def _table(struct: type) -> str:
    rows = _rows(types.type_info(struct), "")
    return "\n".join(["| Field | Type | Meaning |", "|---|---|---|", *rows])


def _rows(kind: types.Type, prefix: str) -> Iterator[str]:
    assert isinstance(kind, types.StructType)
    for field in kind.fields:
        path, inner = prefix + field.encode_name, without_none(field.type)
        meaning = field_docs(kind.cls)[field.name]
        if field.required and hasattr(kind.cls, "checks"):
            meaning = f"Required. {meaning}"
        elif isinstance(field.default, str | int) and hasattr(kind.cls, "checks"):
            meaning = f"{meaning} Default: `{json.dumps(field.default)}`."
        yield f"| `{path}` | {_type_name(inner)} | {meaning} |"
        if isinstance(inner, types.ListType):
            path, inner = f"{path}[]", inner.item_type
        if isinstance(inner, types.StructType) and inner.cls not in HEADINGS:
            yield from _rows(inner, f"{path}.")


def _type_name(kind: types.Type) -> str:
    match kind:
        case types.StructType() if heading := HEADINGS.get(kind.cls):
            return f"[{heading}](#{heading.lower().replace(' ', '-')})"
        case types.StructType() | types.DictType():
            return "object"
        case types.ListType():
            return f"list of {_type_name(kind.item_type)}"
        case types.UnionType():
            return " or ".join(map(_type_name, kind.types))
        case types.LiteralType():
            return ", ".join(f"`{value}`" for value in kind.values)
        case types.IntType(ge=int(least), le=int(most)) if most < 2**31 - 1:
            return f"{least} to {most:,}"
    return SCALARS[type(kind)]
