"""Parameters as `main` declares them. From a command line they all arrive as text."""

import inspect
import sys
from collections.abc import Callable, Mapping
from pathlib import PurePath
from typing import Any

import msgspec

from kubereduce.errors import UsageError

_FLAGS = {"yes": True, "on": True, "no": False, "off": False}


def bind(main: Callable[..., Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """The keyword arguments for `main`, each converted to its annotation, or else to the type of its default."""
    declared = list(inspect.signature(main).parameters.values())
    if not declared:
        raise UsageError("main must take the job as its first argument: def main(job)")
    named = {each.name: each for each in declared[1:] if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)}
    takes_any = any(each.kind is each.VAR_KEYWORD for each in declared)
    arguments = {}
    for spelling, value in given.items():
        name = spelling.replace("-", "_")
        if name in named:
            arguments[name] = _convert(name, value, _type_of(named[name], main))
        elif takes_any:
            arguments[spelling] = value
        else:
            raise UsageError(f"unknown parameter {spelling!r}: the program takes {', '.join(named) or 'none'}")
    for name, parameter in named.items():
        if name not in arguments and parameter.default is parameter.empty:
            raise UsageError(f"the program needs the parameter {name!r}: pass --param {name}=VALUE, or spec.params")
    return arguments


def _type_of(parameter: inspect.Parameter, main: Callable[..., Any]) -> Any:
    if isinstance(parameter.annotation, str):
        scope = getattr(inspect.unwrap(main), "__globals__", None) or vars(sys.modules[main.__module__])
        try:
            return eval(parameter.annotation, scope)
        except NameError:
            return Any  # Imported only for a type checker.
    if parameter.annotation is not parameter.empty:
        return parameter.annotation
    return type(parameter.default) if type(parameter.default) in (bool, int, float, str, list, dict) else Any


def _convert(name: str, value: Any, kind: Any) -> Any:
    if kind is Any or type(value) is kind:
        return value
    if kind is str and (type(value) in (int, float) or isinstance(value, PurePath)):
        return str(value)
    if kind is bool and str(value).lower() in _FLAGS:
        return _FLAGS[str(value).lower()]
    try:
        try:
            return msgspec.convert(value, kind, strict=False, dec_hook=_construct)
        except msgspec.ValidationError:
            if isinstance(value, str) and kind in (int, float):
                return kind(value)  # Python reads more spellings than JSON does, such as .5 and 1_000.
            if not isinstance(value, str) or not value.lstrip().startswith(("[", "{")):
                raise
            return msgspec.json.decode(value, type=kind, strict=False, dec_hook=_construct)
    except (ValueError, msgspec.DecodeError):
        wanted = kind.__name__ if isinstance(kind, type) else str(kind).replace("typing.", "")
        hint = " as JSON" if wanted.startswith(("list", "dict", "tuple", "set")) else ""
        raise UsageError(f"the parameter {name}={value!r} is not a valid {wanted}{hint}") from None
    except TypeError:
        return value  # A type that cannot be converted to, passed from Python.


def _construct(kind: type, value: Any) -> Any:
    return kind(value) if isinstance(value, str) else value
