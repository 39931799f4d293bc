"""The structural OpenAPI schema of a type, in the dialect that CRDs accept."""

import ast
import inspect
from functools import cache
from itertools import pairwise
from typing import Any

import msgspec.inspect as types

from kubereduce.spec.base import Object

RULES = "x-kubernetes-validations"
ANYTHING = {"x-kubernetes-preserve-unknown-fields": True}


@cache
def field_docs(struct: type) -> dict[str, str]:
    """The docstring under each field. Python discards these, so they are read from the source."""
    docs: dict[str, str] = {}
    for base in reversed(struct.__mro__):
        if "meanings" in vars(base):  # It holds job options, and has no source.
            docs |= vars(base)["meanings"]
        elif base.__module__.startswith("kubereduce."):
            for pair in pairwise(ast.parse(inspect.getsource(base)).body[0].body):  # type: ignore[attr-defined]
                match pair:
                    case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(doc))):
                        docs[name] = " ".join(doc.split())
    return docs


def without_none(kind: types.Type) -> types.Type:
    """None is only how Python spells an absent field."""
    if not isinstance(kind, types.UnionType):
        return kind
    members = tuple(member for member in kind.types if not isinstance(member, types.NoneType))
    return members[0] if len(members) == 1 else types.UnionType(members)


def schema_of(kind: types.Type, *, defaults: bool) -> Object:
    """With `defaults`, the API server fills in scalar fields, which shows them to users and lets CEL rely on them."""
    match kind := without_none(kind):
        case types.StructType():
            return _struct_schema(kind, defaults)
        case types.DictType(value_type=types.AnyType()):
            return {"type": "object", **ANYTHING}
        case types.DictType():
            values = schema_of(kind.value_type, defaults=defaults)
            return _given(
                type="object", additionalProperties=values, minProperties=kind.min_length, maxProperties=kind.max_length
            )
        case types.ListType():
            items = schema_of(kind.item_type, defaults=defaults)
            return _given(type="array", items=items, minItems=kind.min_length, maxItems=kind.max_length)
        case types.UnionType():
            return _union_schema(kind)
        case types.StrType():
            return _given(type="string", minLength=kind.min_length, maxLength=kind.max_length, pattern=kind.pattern)
        case types.IntType():
            return _given(type="integer", minimum=kind.ge, maximum=kind.le)
        case types.FloatType():
            return _given(type="number", minimum=kind.ge)
        case types.BoolType():
            return {"type": "boolean"}
        case types.LiteralType():
            return {"type": "string", "enum": list(kind.values)}
        case types.DateTimeType():
            return {"type": "string", "format": "date-time"}
        case types.AnyType():
            return dict(ANYTHING)
    raise TypeError(f"a CRD cannot hold {kind}")


def _struct_schema(struct: types.StructType, defaults: bool) -> Object:
    properties = {}
    for field in struct.fields:
        schema = {"description": field_docs(struct.cls)[field.name], **schema_of(field.type, defaults=defaults)}
        if defaults and isinstance(field.default, str | int):
            schema["default"] = field.default
        properties[field.encode_name] = schema
    required = [field.encode_name for field in struct.fields if field.required]
    rules = [{"rule": check.cel, "message": check.message} for check in getattr(struct.cls, "checks", ())]
    return _given(type="object", properties=properties, required=required or None, **{RULES: rules or None})


def _union_schema(union: types.UnionType) -> Object:
    members = [schema_of(member, defaults=False) for member in union.types]
    bounds = {key: value for member in members for key, value in member.items() if key != "type"}
    names = {member["type"] for member in members}
    if names == {"integer", "number"}:
        return {"type": "number", **bounds}
    if names == {"integer", "string"}:
        return {"x-kubernetes-int-or-string": True, **bounds}
    if names == {"boolean", "string"}:
        bounds["enum"] += [True, False]
    return {**ANYTHING, **bounds}  # Also a quantity. A Pod takes `cpu: 0.5`, which int-or-string would refuse.


def _given(**keywords: Any) -> Object:
    return {key: value for key, value in keywords.items() if value is not None}
