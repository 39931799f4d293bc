"""Decides from its syntax whether a function can be translated, and looks up the names that it uses.

All of it is vetted, even what only the interpreter will run, such as an `except`: records may take either way in any
order only if no way has a side effect.
"""

from __future__ import annotations

import ast
import builtins
import inspect
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial
from types import FunctionType, ModuleType
from typing import Any, NoReturn

from kubereduce.base import context
from kubereduce.base.tracebacks import is_users
from kubereduce.base.wording import placed
from kubereduce.capture.broadcast import Broadcast
from kubereduce.capture.pickling import cell_contents
from kubereduce.engine.vectorize import known
from kubereduce.engine.vectorize.gathering import without_filling
from kubereduce.engine.vectorize.source import Definition, definition_of

Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp

_MOST_DEPTH = 12  # Of calls.
_PLAIN_SYNTAX = (
    *(ast.Assign, ast.AugAssign, ast.If, ast.For, ast.Return, ast.Pass, ast.Break, ast.Continue, ast.Raise, ast.Assert),
    *(ast.Constant, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.IfExp, ast.Slice, ast.Tuple, ast.List, ast.Set),
    *(ast.JoinedStr, ast.FormattedValue, ast.Starred, ast.ListComp, ast.SetComp, ast.DictComp, ast.ExceptHandler),
    *(ast.Dict, ast.operator, ast.unaryop, ast.boolop, ast.cmpop, ast.expr_context),
)
_WORDS = {
    ast.While: "a while loop",
    ast.With: "a with statement",
    ast.Global: "a global statement",
    ast.Nonlocal: "a nonlocal statement",
    ast.Import: "an import",
    ast.ImportFrom: "an import",
    ast.FunctionDef: "a function inside a function",
    ast.Lambda: "a lambda that is not an argument of sorted, min, max, map or filter",
    ast.Match: "a match statement",
    ast.Delete: "a del statement",
    ast.Yield: "the value of a yield",
    ast.YieldFrom: "the value of a yield",
}


class Untranslatable(Exception):
    """Its text names the line and the construct."""


@dataclass(eq=False)
class Function:
    """One of the program's own, which has been vetted."""

    original: FunctionType
    node: Definition
    body: list[ast.stmt]
    outside: dict[ast.expr, Any] = field(default_factory=dict)  # What each name from outside it stands for.
    counts: bool = False

    @property
    def is_generator(self) -> bool:
        return inspect.isgeneratorfunction(self.original)

    def place(self, node: ast.AST | None = None) -> str:
        return placed("", self.original.__code__.co_filename, getattr(node, "lineno", self.node.lineno))


@dataclass(eq=False)
class Vetted:
    """Something to call, with what a `partial` has given it."""

    own: Function | None = None
    builtin: Any = None  # A known function, where it is not the program's own.
    arguments: tuple[Any, ...] = ()
    keywords: dict[str, Any] = field(default_factory=dict)


@dataclass
class VettedFold:
    merge: Vetted
    zero: tuple[Any] | None = None
    add: Vetted | None = None  # Without it, the zero is merged in once, on the left.


def vetted(function: Any, callers: tuple[Any, ...] = ()) -> Vetted:
    """Its globals must be in place."""
    if type(function) is partial:
        if unknown := [each for each in (*function.args, *function.keywords.values()) if not _is_data(each)]:
            raise Untranslatable(f"it is given a {type(unknown[0]).__name__}")
        inner = vetted(function.func, callers)
        return Vetted(inner.own, inner.builtin, inner.arguments + function.args, inner.keywords | function.keywords)
    if known.is_known(function):
        return Vetted(builtin=function)
    if type(function) is not FunctionType:
        raise Untranslatable(f"it is a {type(function).__name__}, not a plain function")
    where = placed("", function.__code__.co_filename, function.__code__.co_firstlineno)
    if function in callers or len(callers) > _MOST_DEPTH:
        raise Untranslatable(f"{where}: {function.__name__} is recursive")
    if not (node := definition_of(function)):
        raise Untranslatable(f"{where}: the source of {function.__name__} cannot be found, or has changed")
    code = function.__code__
    has_own_set = "set" in (*function.__globals__, *code.co_varnames, *code.co_cellvars, *code.co_freevars)
    own = Function(function, *_as_statements(node, has_own_set))
    _Vetter(own, (*callers, function)).vet()
    return Vetted(own)


@lru_cache(256)
def _as_statements(node: Definition, has_own_set: bool) -> tuple[Definition, list[ast.stmt]]:
    if isinstance(node, ast.Lambda):
        return node, [ast.copy_location(ast.Return(node.body), node.body)]
    node = without_filling(node, has_own_set)
    return node, node.body


def names_in(node: ast.AST) -> Iterator[ast.Name]:
    return (each for each in ast.walk(node) if isinstance(each, ast.Name))


def _is_data(value: Any) -> bool:
    return type(value) in known.TYPES or type(value) is Broadcast


class _Vetter(ast.NodeVisitor):
    def __init__(self, function: Function, callers: tuple[Any, ...]) -> None:
        self._function, self._callers = function, callers
        original = function.original
        cells = zip(original.__code__.co_freevars, map(cell_contents, original.__closure__ or ()), strict=True)
        self._around = [{name: found[0] for name, found in cells if found}, original.__globals__, vars(builtins)]
        self._locals = {each.arg for each in ast.walk(function.node.args) if isinstance(each, ast.arg)}
        self._locals |= {name for statement in function.body for name in _bound_in(statement)}
        self._is_conditional = False
        self._consumed: set[ast.expr] = set()

    def vet(self) -> None:
        original, arguments = self._function.original, self._function.node.args
        if arguments.vararg or arguments.kwarg:
            self._refuse(self._function.node, "* or ** among its parameters")
        for default in (*(original.__defaults__ or ()), *(original.__kwdefaults__ or {}).values()):
            if not _is_data(default):
                self._refuse(self._function.node, f"a default that is a {type(default).__name__}")
        for statement in self._function.body:
            self.visit(statement)

    def generic_visit(self, node: ast.AST) -> None:
        if not isinstance(node, _PLAIN_SYNTAX):
            self._refuse(node, _WORDS.get(type(node), f"the construct {type(node).__name__}"))
        if isinstance(node, Comprehension):
            self._comprehension(node)
            return
        outer = self._is_conditional
        self._is_conditional |= isinstance(node, ast.BoolOp | ast.IfExp | ast.Assert)
        super().generic_visit(node)
        self._is_conditional = outer

    def visit_Expr(self, node: ast.Expr) -> None:
        if not isinstance(node.value, ast.Yield | ast.YieldFrom):
            self.visit(node.value)
        elif node.value.value:
            self.visit(node.value.value)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        for each in filter(None, (node.target, node.value)):
            self.visit(each)

    def visit_Try(self, node: ast.Try) -> None:
        if node.finalbody:
            self._refuse(node.finalbody[0], "a finally clause")
        super().generic_visit(node)

    def visit_NamedExpr(self, node: ast.NamedExpr) -> None:
        if self._is_conditional:
            self._refuse(node, "a := that may be skipped")
        self.visit(node.value)

    def visit_Compare(self, node: ast.Compare) -> None:
        operands = [node.left, *node.comparators]
        for operation, *sides in zip(node.ops, operands, node.comparators, strict=False):
            constants = [each.value for each in sides if isinstance(each, ast.Constant)]
            if isinstance(operation, ast.Is | ast.IsNot) and not {type(None), bool} & set(map(type, constants)):
                self._refuse(node, "`is`, other than with None, True or False")
        outer = self._is_conditional
        for index, operand in enumerate(operands):
            self._is_conditional = outer or index > 1
            self.visit(operand)
        self._is_conditional = outer

    def visit_Subscript(self, node: ast.Subscript) -> None:
        if not isinstance(node.ctx, ast.Load):
            self._refuse(node, f"a change to {ast.unparse(node.value)}")
        super().generic_visit(node)

    def visit_Name(self, node: ast.Name) -> None:
        self._look_up(node)

    def visit_Attribute(self, node: ast.Attribute) -> None:
        if not isinstance(node.ctx, ast.Load):
            self._refuse(node, f"a change to {ast.unparse(node.value)}")
        if not self._look_up(node):
            self.visit(node.value)
            if node.attr not in known.ATTRIBUTES:
                self._refuse(node, f"the attribute {node.attr}")

    def visit_Call(self, node: ast.Call) -> None:
        if not self._look_up(node.func, is_called=True):
            if not isinstance(node.func, ast.Attribute) or node.func.attr not in known.ATTRIBUTES:
                self._refuse(node, f"a call to {ast.unparse(node.func)}")
            self.visit(node.func.value)
        called = self._function.outside.get(node.func)
        if any(each.arg is None for each in node.keywords):
            self._refuse(node, "** in a call")
        callbacks = [each.value for each in node.keywords if each.arg == "key" and called in (sorted, min, max)]
        callbacks += node.args[:1] if called in (map, filter) else ()
        if not isinstance(called, Vetted) and called not in known.LAZY:
            self._consumed.update(node.args)
        for argument in (*node.args, *(each.value for each in node.keywords)):
            if isinstance(argument, ast.Lambda) and argument in callbacks:
                self._callback(argument, is_lazy=called in known.LAZY and node not in self._consumed)
            else:
                self.visit(argument)

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> None:
        if node not in self._consumed:
            self._require_settled(node)
        self._comprehension(node)

    def _callback(self, node: ast.Lambda, is_lazy: bool) -> None:
        if len(node.args.args) != 1 or sum(isinstance(each, ast.arg | ast.expr) for each in ast.walk(node.args)) != 1:
            self._refuse(node, "a lambda that takes more than one argument")
        if is_lazy:
            self._require_settled(node)
        outer = self._locals, self._is_conditional
        self._locals, self._is_conditional = self._locals | {node.args.args[0].arg}, True
        self.visit(node.body)
        self._locals, self._is_conditional = outer

    def _comprehension(self, node: Comprehension) -> None:
        outer = self._locals, self._is_conditional
        self._is_conditional = True
        self.visit(node.generators[0].iter)
        self._locals = self._locals | {name.id for each in node.generators for name in names_in(each.target)}
        for index, each in enumerate(node.generators):
            for part in (each.target, *each.ifs, *([each.iter] if index else [])):
                self.visit(part)
        for part in (node.key, node.value) if isinstance(node, ast.DictComp) else (node.elt,):
            self.visit(part)
        self._locals, self._is_conditional = outer

    def _require_settled(self, node: ast.GeneratorExp | ast.Lambda) -> None:
        """Python runs it later than we do, so what it reads must not be assigned in between."""
        own = {name.id for name in names_in(node) if isinstance(name.ctx, ast.Store)}
        first = list(names_in(node.generators[0].iter)) if isinstance(node, ast.GeneratorExp) else []
        read = {name.id for name in names_in(node) if name not in first} - own
        around = [each for each in ast.walk(self._function.node) if node in ast.walk(each)]
        is_kept = any(isinstance(each, ast.Assign | ast.AnnAssign | ast.NamedExpr) for each in around)
        # In a variable it may last into a loop's next turn, which runs the earlier lines again.
        since = min([node.lineno, *(each.lineno for each in around if is_kept and isinstance(each, ast.For))])
        for name in names_in(self._function.node):
            if isinstance(name.ctx, ast.Store) and name.id in read and name.lineno >= since:
                self._refuse(node, f"a generator that reads {name.id}, which is assigned again")

    def _look_up(self, node: ast.expr, is_called: bool = False) -> bool:
        """Whether it names something outside the function."""
        if not (found := self._find(node)):
            return False
        [value], name = found, ast.unparse(node)
        if value is context.count and is_called:
            self._function.counts = True
        elif type(value) in (FunctionType, partial) and not known.is_known(value):
            if not _is_programs(value):
                self._refuse(node, f"a call to {name}")
            value = vetted(value, self._callers)
            self._function.counts |= bool(value.own and value.own.counts)
        elif not (_is_data(value) and not is_called) and not known.is_known(value) and not _is_error(value):
            self._refuse(node, f"a call to {name}" if is_called else f"{name}, which is a {type(value).__name__}")
        self._function.outside[node] = value
        return True

    def _find(self, node: ast.expr) -> list[Any]:
        if isinstance(node, ast.Name) and node.id not in self._locals:
            found = [names[node.id] for names in self._around if node.id in names]
            return found[:1] or self._refuse(node, f"{node.id}, which is not defined")
        if isinstance(node, ast.Constant) and callable(node.value):
            return [node.value]
        if isinstance(node, ast.Attribute):
            for owner in self._find(node.value):
                is_namespace = isinstance(owner, ModuleType) or (isinstance(owner, type) and owner in known.TYPES)
                if is_namespace or (type(owner) is Broadcast and node.attr == "value"):
                    if not hasattr(owner, node.attr):
                        self._refuse(node, f"{ast.unparse(node)}, which is not defined")
                    return [getattr(owner, node.attr)]
        return []

    def _refuse(self, node: ast.AST, what: str) -> NoReturn:
        raise Untranslatable(f"{self._function.place(node)}: {what}")


def _bound_in(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
        yield node.id
    elif isinstance(node, ast.ExceptHandler | ast.FunctionDef) and node.name:
        yield node.name
    if not isinstance(node, Comprehension | ast.Lambda):
        for child in ast.iter_child_nodes(node):
            yield from _bound_in(child)


def _is_programs(function: Any) -> bool:
    return type(function) is partial or is_users(function.__code__.co_filename)


def _is_error(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, BaseException)
