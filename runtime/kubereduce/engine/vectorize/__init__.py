"""Runs a program's plain Python functions on whole columns, with exactly the interpreter's answer.

`vetting` decides from a function's syntax whether it can be translated, and loads no columnar library. `translation`
evaluates it for a batch, by the table in `rules/`, and says which records it leaves to the interpreter.
"""

from typing import Any, Literal

from kubereduce.base.callables import is_async
from kubereduce.engine.vectorize import usage
from kubereduce.engine.vectorize.usage import fields_of
from kubereduce.engine.vectorize.vetting import Untranslatable, Vetted, VettedFold, vetted

__all__ = [
    "Untranslatable",
    "VettedFold",
    "fields_of",
    "lifted",
    "obstacle",
    "plain_reduction",
    "vetted_as",
    "vetted_fold",
]

Role = Literal["map", "reduce", "combine", "fold"]


def vetted_as(function: Any, role: Role) -> Vetted:
    if is_async(function):
        raise Untranslatable("it is an async def")
    found = vetted(function)
    if role != "fold" and not found.own:
        raise Untranslatable("it is not written in Python")
    if role == "combine":
        usage.require_same_key(found)
    if role == "fold" and found.own and found.own.counts:
        raise Untranslatable(f"{found.own.place()}: kr.count in a fold")
    return found


def vetted_fold(merge: Any, zero: tuple[Any] | None = None, add: Any = None) -> VettedFold:
    return VettedFold(vetted_as(merge, "fold"), zero, vetted_as(add, "fold") if add else None)


def plain_reduction(combiner: Any) -> Any:
    """`operator.add`, `min` or `max`, if it only yields the result with its key."""
    try:
        return usage.plain_reduction(vetted_as(combiner, "combine"))
    except Untranslatable:
        return None


def obstacle(function: Any, role: Role) -> str:
    """The line and construct that keep it out of columns, if there is one. Its globals must be in place."""
    try:
        vetted_as(function, role)
    except Untranslatable as why:
        return str(why)
    return ""


def lifted(reducer: Any) -> Any:
    """`operator.add`, `min` or `max`, if that is all that it does with its values."""
    try:
        return usage.reduction_in(vetted(reducer))
    except Untranslatable:
        return None
