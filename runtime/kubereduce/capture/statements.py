"""Statements of the user's files, as functions that are fingerprinted and never called.

They stand for what no object shows: an effect on a library, or what a compiled metaclass keeps of a class.
"""

import ast
import copy
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

from kubereduce.capture.modules import Modules, is_installed

CODE = (ModuleType, FunctionType, BuiltinFunctionType, MethodType, type)

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


class Statements:
    def __init__(self, modules: Modules, read: Callable[[ModuleType], bytes]) -> None:
        self._modules = modules
        self._read = read
        self._top_level = cache(self._parse)

    def set_up(self, module: ModuleType) -> FunctionType | None:
        """Those of its top level that may change a library, such as `mimetypes.add_type()`."""
        body = [each for each in self._top_level(module) if self._sets_up(each, vars(module), set())]
        return _as_function("top level", body, module)

    def definition(self, item: type | FunctionType) -> FunctionType | None:
        """It reaches what the annotations name, even those that are text."""
        module = sys.modules.get(item.__module__)
        return _as_function(item.__name__, [*self._definitions(item)], module) if module else None

    def _parse(self, module: ModuleType) -> list[ast.stmt]:
        with suppress(SyntaxError, ValueError):  # It is compiled code, or a notebook.
            return ast.parse(self._read(module)).body
        return []

    def _definitions(self, item: type | FunctionType) -> Iterator[_Definition]:
        module = sys.modules.get(item.__module__)
        if module and self._modules.is_users(module) and "<" not in item.__qualname__:
            nodes = (node for statement in self._top_level(module) for node in ast.walk(statement))
            yield from (node for node in nodes if isinstance(node, _Definition) and node.name == item.__name__)

    def _sets_up(self, statement: ast.stmt, names: dict[str, Any], seen: set[FunctionType]) -> bool:
        """Whether it calls code, or assigns to it, for the effect. What it does to data shows in the data."""
        if isinstance(statement, _Definition):
            return any(_registers_with_library(each, names) for each in statement.decorator_list)
        if isinstance(statement, ast.If) and "__name__" in ast.dump(statement.test):
            return False
        for node in ast.walk(statement):
            is_target = isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load)
            if (is_target or isinstance(node, ast.Expr)) and issubclass(type(_root_of(node, names)), CODE):
                return True
            if isinstance(node, ast.Call) and self._call_sets_up(_value_of(node.func, names), seen):
                return True
        return False

    def _call_sets_up(self, function: Any, seen: set[FunctionType]) -> bool:
        if type(function) is not FunctionType or function in seen:
            return False
        seen.add(function)
        for definition in self._definitions(function):
            aliases = (node for node in ast.walk(definition) if isinstance(node, ast.alias))
            imported = {(each.asname or each.name).partition(".")[0]: ModuleType(each.name) for each in aliases}
            if any(self._sets_up(each, function.__globals__ | imported, seen) for each in definition.body):
                return True
        return False


def _as_function(name: str, body: list[ast.stmt], module: ModuleType) -> FunctionType | None:
    tree = ast.Module(copy.deepcopy(body), [])
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.AnnAssign | ast.arg) and node.annotation:
            tree.body += _quoted_in(node.annotation)
    for node in ast.walk(tree):  # From Python 3.13, the code of a class has its line as a constant.
        vars(node).update(lineno=1, end_lineno=1, col_offset=0, end_col_offset=0)
    with suppress(SyntaxError):  # It has a `nonlocal`, so it is only a namesake inside a function.
        code = compile(tree, "<statements>", "exec", dont_inherit=True)
        return FunctionType(code.replace(co_name=name), vars(module)) if body else None
    return None


def _quoted_in(annotation: ast.expr) -> Iterator[ast.stmt]:
    for node in ast.walk(annotation):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            with suppress(SyntaxError, ValueError):
                names = ast.walk(ast.parse(node.value, mode="eval"))
                yield from (ast.Expr(each) for each in names if isinstance(each, ast.Name))


def _value_of(node: ast.expr, names: dict[str, Any]) -> Any:
    """Of `name` or `module.name`."""
    if isinstance(node, ast.Attribute) and type(owner := _value_of(node.value, names)) is ModuleType:
        return vars(owner).get(node.attr)
    return names.get(node.id) if isinstance(node, ast.Name) else None


def _registers_with_library(decorator: ast.expr, names: dict[str, Any]) -> bool:
    """As pandas' `register_series_accessor` does. A registry of the user's own is data."""
    root = _root_of(decorator, names)
    if "register" not in ast.unparse(decorator) or not issubclass(type(root), CODE):
        return False
    module = root if type(root) is ModuleType else sys.modules.get(root.__module__)
    return is_installed(getattr(module, "__file__", None) or "")


def _root_of(node: ast.AST, names: dict[str, Any]) -> Any:
    """The value of `a` in `a.b(c).d`."""
    while inner := getattr(node, "func", None) or getattr(node, "value", None):
        node = inner
    return names.get(node.id) if isinstance(node, ast.Name) else None
