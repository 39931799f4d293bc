"""Evaluates an expression for all the rows of a scope. What Python would skip is evaluated only for the other rows."""

from __future__ import annotations

import ast
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import lru_cache, partial, reduce
from typing import Any

import numpy as np

from kubereduce.base import context
from kubereduce.engine.vectorize import known
from kubereduce.engine.vectorize.applying import apply, by_type
from kubereduce.engine.vectorize.converting import opened
from kubereduce.engine.vectorize.rules import ordering, sequences
from kubereduce.engine.vectorize.scope import RowScope
from kubereduce.engine.vectorize.values import (
    NONE,
    Array,
    Compound,
    Const,
    Lists,
    Stream,
    Unsupported,
    Value,
    combine,
    concat,
    kind_of,
    take,
)
from kubereduce.engine.vectorize.vetting import Comprehension, Function, Vetted

OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.Pow: pow, ast.MatMult: operator.matmul,
    ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.BitXor: operator.xor,
    ast.LShift: operator.lshift, ast.RShift: operator.rshift,
    ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Invert: operator.invert,
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le,
    ast.Gt: operator.gt, ast.GtE: operator.ge, ast.Is: operator.is_, ast.IsNot: operator.is_not,
}  # fmt: skip
_CONVERSIONS = {ord("s"): str, ord("r"): repr, ord("a"): ascii}
_COLLECTIONS: dict[type, type] = {ast.ListComp: list, ast.SetComp: set, ast.DictComp: dict}

Iterated = Compound | Lists  # Of a fixed length, or not.


class Expressions(ABC):
    """Of one call of one function."""

    def __init__(self, function: Function, may_count: bool) -> None:
        self.function = function
        self.may_count = may_count  # Not where Python might stop early, and so count less.

    @abstractmethod
    def yielded(self, scope: RowScope, block: list[ast.stmt]) -> Iterated:
        """What a block of this function's yields for each row."""

    @abstractmethod
    def call_vetted(
        self, scope: RowScope, function: Vetted, arguments: list[Value], keywords: dict[str, Value]
    ) -> Value: ...

    def value(self, scope: RowScope, node: ast.expr) -> Value:
        if node in self.function.outside:
            return Const(self.function.outside[node])
        match node:
            case ast.Constant():
                return Const(node.value)
            case ast.Name():
                return scope.load(node.id)
            case ast.NamedExpr():
                scope.assigned[node.target.id] = value = self.value(scope, node.value)
                return value
            case ast.BinOp():
                return apply(
                    scope, OPERATORS[type(node.op)], self.value(scope, node.left), self.value(scope, node.right)
                )
            case ast.UnaryOp(op=ast.Not()):
                return ~self.test(scope, node.operand)
            case ast.UnaryOp():
                return apply(scope, OPERATORS[type(node.op)], self.value(scope, node.operand))
            case ast.Compare():
                return self._compare(
                    scope, self.value(scope, node.left), list(zip(node.ops, node.comparators, strict=True))
                )
            case ast.BoolOp():
                return self._first_decisive(scope, node.values, isinstance(node.op, ast.Or))
            case ast.IfExp():
                return self._either(scope, self.test(scope, node.test), self._of(node.body), self._of(node.orelse))
            case ast.Subscript():
                return apply(scope, operator.getitem, self.value(scope, node.value), self.value(scope, node.slice))
            case ast.Slice():
                ends = [self.value(scope, each) if each else NONE for each in (node.lower, node.upper, node.step)]
                is_fixed = all(isinstance(each, Const) for each in ends)
                return apply(scope, slice, *ends) if is_fixed else _record(slice, ends)
            case ast.Attribute():
                return apply(scope, getattr, self.value(scope, node.value), Const(node.attr))
            case ast.Tuple() | ast.List():
                return _record(tuple if isinstance(node, ast.Tuple) else list, self._values(scope, node.elts))
            case ast.Set():
                return apply(scope, set, _record(tuple, self._values(scope, node.elts)))
            case ast.Dict():
                return self._dict(scope, node)
            case ast.JoinedStr():
                return reduce(partial(apply, scope, operator.add), self._values(scope, node.values) or [Const("")])
            case ast.FormattedValue():
                value = self.value(scope, node.value)
                spec = self.value(scope, node.format_spec) if node.format_spec else Const("")
                value = apply(scope, _CONVERSIONS[node.conversion], value) if node.conversion > 0 else value
                return apply(scope, format, value, spec)
            case ast.GeneratorExp():
                return Stream.of(self._lazily(lambda: self.yielded(scope.within(), as_loops(node))), scope.size)
            case ast.ListComp() | ast.SetComp() | ast.DictComp():
                return apply(scope, _COLLECTIONS[type(node)], self.yielded(scope.within(), as_loops(node)))
            case ast.Call():
                return self._call(scope, node)
        raise Unsupported(f"the construct {type(node).__name__} in this place")

    def test(self, scope: RowScope, node: ast.expr) -> Array:
        if not isinstance(node, ast.BoolOp):
            return truth(scope, self.value(scope, node))
        mask = self.test(scope, node.values[0]).copy()
        for operand in node.values[1:]:
            if rest := scope.where(mask != isinstance(node.op, ast.Or)):
                with rest.trying():
                    mask[rest.rows_in(scope)] = self.test(rest, operand)
        return mask

    def call(self, scope: RowScope, function: Any, arguments: list[Value], keywords: dict[str, Value]) -> Value:
        if isinstance(function, Vetted):
            return self.call_vetted(scope, function, arguments, keywords)
        if function is context.count:
            return self._count(scope, *arguments, **keywords)
        return call_known(scope, function, arguments, keywords)

    def _of(self, node: ast.expr) -> Callable[[RowScope], Value]:
        return lambda scope: self.value(scope, node)

    def _values(self, scope: RowScope, nodes: list[ast.expr]) -> list[Value]:
        values = []
        for node in nodes:
            if not isinstance(node, ast.Starred):
                values.append(self.value(scope, node))
            elif isinstance(spread := iterated(scope, self.value(scope, node.value)), Compound):
                values += spread.items()
            else:
                raise Unsupported("* before something of no fixed length")
        return values

    def _either(
        self, scope: RowScope, mask: Array, yes: Callable[[RowScope], Value], no: Callable[[RowScope], Value]
    ) -> Value:
        parts = []
        for side, evaluate in (scope.where(mask), yes), (scope.where(~mask), no):
            if side:
                with side.trying():
                    parts.append((side.rows_in(scope), evaluate(side)))
        return combine(parts, scope.size)

    def _first_decisive(self, scope: RowScope, nodes: list[ast.expr], stops_at: bool) -> Value:
        first = self.value(scope, nodes[0])
        if len(nodes) == 1:
            return first
        go_on = partial(self._first_decisive, nodes=nodes[1:], stops_at=stops_at)
        return self._either(scope, truth(scope, first) == stops_at, lambda side: take(first, side.rows), go_on)

    def _compare(self, scope: RowScope, left: Value, links: list[tuple[ast.cmpop, ast.expr]]) -> Value:
        (operation, node), *rest = links
        right = self.value(scope, node)
        if isinstance(operation, ast.In | ast.NotIn):
            holds: Array = truth(scope, apply(scope, operator.contains, right, left)) == isinstance(operation, ast.In)
        else:
            holds = truth(scope, apply(scope, OPERATORS[type(operation)], left, right))
        if not rest:
            return holds
        return self._either(
            scope, holds, lambda side: self._compare(side, take(right, side.rows), rest), lambda _: Const(False)
        )

    def _dict(self, scope: RowScope, node: ast.Dict) -> Value:
        entries: list[tuple[Value, Value]] = []
        for key, item in zip(node.keys, node.values, strict=True):
            if key:
                entries.append((self.value(scope, key), self.value(scope, item)))
            elif isinstance(spread := self.value(scope, item), Compound) and spread.kind is dict:
                entries += zip(map(Const, spread.names), spread.items(), strict=True)
            else:
                raise Unsupported("** before a dict of no fixed shape")
        if all(isinstance(key, Const) and type(key.value) is str for key, _ in entries):
            fields = {key.value: item for key, item in entries if isinstance(key, Const)}
            return _record(dict, list(fields.values()), tuple(fields))
        return apply(scope, dict, _record(tuple, [_record(tuple, list(entry)) for entry in entries]))

    def _call(self, scope: RowScope, node: ast.Call) -> Value:
        function = self.function.outside.get(node.func)
        named = {each.arg or "": each.value for each in node.keywords}
        if function in (map, filter) and len(node.args) == 2 and not named:
            return Stream.of(self._lazily(partial(self._mapped, scope, function is filter, *node.args)), scope.size)
        if function in (sorted, min, max) and "key" in named and len(node.args) == 1:
            items = ragged(scope, self.value(scope, node.args[0]))
            keys = self._for_each(scope, items, named.pop("key"))
            keywords = {name: self.value(scope, each) for name, each in named.items()}
            return apply(scope, ordering.BY_KEY[function], items, keys, *_option(function, keywords))
        if function is zip and all(name == "strict" and isinstance(each, ast.Constant) for name, each in named.items()):
            return Stream.of(self._zipped(scope, node.args, any(map(ast.literal_eval, named.values()))), scope.size)
        if function is next and 1 <= len(node.args) <= 2 and not named:
            return self._next(scope, node.args[0], *self._values(scope, node.args))
        owner = (
            [self.value(scope, node.func.value)] if function is None and isinstance(node.func, ast.Attribute) else []
        )
        arguments = self._values(scope, node.args)
        keywords = {name: self.value(scope, each) for name, each in named.items()}
        if function is not None:
            return self.call(scope, function, arguments, keywords)

        def call_method(scope: RowScope, given: list[Value]) -> Value:
            kind, name = kind_of(given[0]), node.func.attr  # type: ignore[attr-defined]
            if kind not in known.TYPES or not _is_method(kind, name):
                raise Unsupported(f"{name} of a {kind.__name__}")
            end, method = 1 + len(arguments), getattr(kind, name)
            result = apply(scope, method, *given[:end], **dict(zip(keywords, given[end:], strict=True)))
            return Stream.of(result, scope.size) if method in known.LAZY else result

        return by_type(scope, call_method, [*owner, *arguments, *keywords.values()])

    def _for_each(self, scope: RowScope, lists: Lists, callback: ast.expr) -> Lists:
        """Its result for each item of packed lists."""
        if not lists.size:
            return lists
        inner = scope.within(lists.owners(), repeats=True)
        if isinstance(callback, ast.Lambda):
            inner.assigned[callback.args.args[0].arg] = lists.items
            results = self.value(inner, callback.body)
        elif isinstance(function := self.value(scope, callback), Const):
            if function.value is not None and not _is_callable(function.value):
                raise Unsupported(f"a call to {ast.unparse(callback)}")
            results = lists.items if function.value is None else self.call(inner, function.value, [lists.items], {})
        else:
            raise Unsupported(f"a call to {ast.unparse(callback)}")
        return Lists.of(list, lists.lengths, _record(list, [results]).items()[0])

    def _mapped(self, scope: RowScope, filters: bool, callback: ast.expr, source: ast.expr) -> Lists:
        items = ragged(scope, self.value(scope, source))
        if not filters and isinstance(callback, ast.Constant):
            raise Unsupported("a call to a constant")
        results = self._for_each(scope, items, callback)
        if not filters or not items.size:
            return results
        kept = np.flatnonzero(truth(scope.within(owners := items.owners(), repeats=True), results.items))
        return Lists.of(list, np.bincount(owners[kept], minlength=scope.size), take(items.items, kept))

    def _zipped(self, scope: RowScope, nodes: list[ast.expr], is_strict: bool) -> Value:
        if len(nodes) == 1 and isinstance(nodes[0], ast.Starred):
            return apply(scope, sequences.transposed, ragged(scope, self.value(scope, nodes[0].value)))
        sides = self._values(scope, nodes)
        if is_strict:
            return apply(scope, sequences.zipped, *(iterated(scope, each) for each in sides))
        return apply(scope, zip, *sides)

    def _next(self, scope: RowScope, source: ast.expr, stream: Value, *default: Value) -> Value:
        if not isinstance(stream, Stream):
            raise Unsupported("next of something that is no iterator")
        items = ragged(scope, stream)
        if isinstance(source, ast.Name):
            scope.assigned[source.id] = Stream.of(
                apply(scope, operator.getitem, items, Const(slice(1, None))), scope.size
            )
        return apply(scope, sequences.first, items, *default)

    def _count(self, scope: RowScope, name: Value, n: Value = Const(1)) -> Value:  # noqa: B008
        if not self.may_count:
            raise Unsupported("kr.count under map, filter or an inner generator, which may stop early")
        if kind_of(name) is not str or kind_of(n) is not int:
            raise Unsupported("kr.count of other than a text and a whole number")
        scope.notes.counts.append((scope.notes.step, scope, name, n))
        return NONE

    def _lazily(self, evaluate: Callable[[], Iterated]) -> Iterated:
        outer, self.may_count = self.may_count, False
        try:
            return evaluate()
        finally:
            self.may_count = outer


def call_known(scope: RowScope, function: Any, arguments: list[Value], keywords: dict[str, Value]) -> Value:
    if not known.is_known(function):  # An exception's class.
        raise Unsupported(f"a call to {function.__name__}")
    if type(function) is operator.itemgetter and len(indexes := function.__reduce__()[1]) == len(arguments) == 1:
        return apply(scope, operator.getitem, *arguments, Const(indexes[0]), **keywords)
    result = apply(scope, function, *arguments, **keywords)
    return Stream.of(result, scope.size) if function in known.LAZY else result


def truth(scope: RowScope, value: Value) -> Array:
    value = value if isinstance(value, np.ndarray) and kind_of(value) is bool else apply(scope, bool, value)
    return np.full(scope.size, value.value) if isinstance(value, Const) else np.asarray(value)


def iterated(scope: RowScope, value: Value) -> Iterated:
    """What a loop over it would give."""
    result = by_type(scope, _as_list, [value])
    if not isinstance(result, Compound | Lists):  # Of different fixed lengths.
        result = by_type(scope, lambda scope, given: ragged(scope, given[0]), [result])
    assert isinstance(result, Compound | Lists)
    return result


def ragged(scope: RowScope, value: Value) -> Lists:
    if isinstance(items := iterated(scope, value), Lists):
        return items.packed()
    width, whole = len(items.fields), concat([(each, scope.size) for each in items.items()] or [(NONE, 0)])
    order = np.arange(width * scope.size).reshape(width, scope.size).T.ravel()
    return Lists.of(list, np.full(scope.size, width), take(whole, order if width > 1 else None))


def _as_list(scope: RowScope, given: list[Value]) -> Value:
    listed = apply(scope, list, opened(given[0]))
    return sequences.of_constant(listed.value, scope.size) if isinstance(listed, Const) else opened(listed)


@lru_cache(1024)
def as_loops(node: Comprehension) -> list[ast.stmt]:
    item = ast.Tuple([node.key, node.value], ast.Load()) if isinstance(node, ast.DictComp) else node.elt
    block: list[ast.stmt] = [ast.copy_location(ast.Expr(ast.Yield(item)), node)]
    for each in reversed(node.generators):
        for condition in reversed(each.ifs):
            block = [ast.copy_location(ast.If(condition, block, []), condition)]
        block = [ast.copy_location(ast.For(each.target, each.iter, block, []), each.iter)]
    return block


def _record(kind: type, fields: list[Value], names: tuple[str, ...] = ()) -> Compound:
    if any(isinstance(each, Stream) for each in fields):
        raise Unsupported("an iterator inside another value")
    return Compound(kind, tuple(fields), names)


def _option(function: Any, keywords: dict[str, Value]) -> list[Value]:
    if keywords.keys() - {"reverse" if function is sorted else "default"}:
        raise Unsupported(f"these arguments of {function.__name__}")
    return list(keywords.values())


def _is_method(kind: type, name: str) -> bool:
    """Not a class method or a static one, which take no instance."""
    found = next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), None)
    return type(found).__name__ in ("method_descriptor", "function")


def _is_callable(function: Any) -> bool:
    return isinstance(function, Vetted) or known.is_known(function)
