"""Parameters as `main` declares them: each takes the type of its annotation or of its default, or is refused."""

import ast
import inspect
import linecache
import sys
import typing
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

from kubereduce.base.errors import UsageError
from kubereduce.launch.usercode.param_types import convert, type_like

if sys.version_info >= (3, 14):
    from annotationlib import Format

    _LEAVE_UNKNOWN_NAMES = {"annotation_format": Format.FORWARDREF}
else:
    _LEAVE_UNKNOWN_NAMES: dict[str, Any] = {}


def bind(main: Callable[..., Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """The keyword arguments for `main`."""
    declared = list(inspect.signature(main, **_LEAVE_UNKNOWN_NAMES).parameters.values())
    if not declared:
        raise UsageError("main must take the job as its first argument: def main(job)")
    named = {each.name: each for each in declared[1:] if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)}
    any_other = next((each for each in declared if each.kind is each.VAR_KEYWORD), None)
    arguments = {}
    for spelling, value in given.items():
        name = spelling.replace("-", "_")
        if name in named:
            arguments[name] = _argument(name, value, named[name], main)
        elif any_other:
            arguments[spelling] = _argument(spelling, value, any_other, main)
        else:
            raise UsageError(f"unknown parameter {spelling!r}: the program takes {', '.join(named) or 'none'}")
    for name, parameter in named.items():
        if name not in arguments and parameter.default is parameter.empty:
            raise UsageError(f"the program needs the parameter {name!r}: pass --param {name}=VALUE, or spec.params")
    return arguments


def _argument(name: str, value: Any, parameter: inspect.Parameter, main: Callable[..., Any]) -> Any:
    if value is parameter.default:
        return value
    kind = Any if parameter.default is parameter.empty else type_like(parameter.default)
    if parameter.annotation is not parameter.empty:
        try:
            kind = _evaluated(parameter.annotation, main)
        except Exception as error:
            if kind is Any and isinstance(value, str):
                raise UsageError(
                    f"the parameter {name} cannot be given its type ({error}): "
                    "define that type when the program runs, or annotate the parameter as str"
                ) from None
    try:
        return convert(value, kind)
    except ValueError as error:
        raise UsageError(f"the parameter {name}={value!r} is invalid: {error}") from None


def _evaluated(annotation: Any, main: Callable[..., Any]) -> Any:
    """A name that only a type checker imports is imported now, since the value has to become one of those."""
    function = inspect.unwrap(getattr(main, "func", main))
    scope = getattr(function, "__globals__", None) or vars(sys.modules[function.__module__])
    filename = function.__code__.co_filename if hasattr(function, "__code__") else scope.get("__file__", "")
    imported: dict[str, Any] = {"__package__": scope.get("__package__"), "__name__": scope.get("__name__")}
    while True:
        try:
            return typing.get_type_hints(SimpleNamespace(__annotations__={"it": annotation}), scope, imported)["it"]
        except NameError as error:
            if error.name in imported or not (statement := _import_of(error.name, filename)):
                raise
            exec(statement, imported)


def _import_of(name: str | None, filename: str) -> str | None:
    for node in ast.walk(ast.parse("".join(linecache.getlines(filename)))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            node.names = [alias for alias in node.names if (alias.asname or alias.name.partition(".")[0]) == name]
            if node.names:
                return ast.unparse(node)
    return None
