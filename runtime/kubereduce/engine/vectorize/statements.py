"""Runs a function's statements for many rows at once. Rows part at an `if`, and meet again after it."""

from __future__ import annotations

import ast
import inspect
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from kubereduce.engine.vectorize import loops
from kubereduce.engine.vectorize.applying import apply
from kubereduce.engine.vectorize.expressions import OPERATORS, Expressions, Iterated, call_known, iterated, ragged
from kubereduce.engine.vectorize.known import IMMUTABLE
from kubereduce.engine.vectorize.rules import sequences
from kubereduce.engine.vectorize.scope import UNBOUND, RowScope
from kubereduce.engine.vectorize.values import (
    MOST_ITEMS,
    NONE,
    Array,
    Compound,
    Const,
    Later,
    Lists,
    Mixed,
    Stream,
    Unsupported,
    Value,
    combine,
    concat,
    forced,
    kind_of,
    require_room,
    take,
)
from kubereduce.engine.vectorize.vetting import Function, Untranslatable, Vetted

Given = list[tuple[RowScope, Value]]  # In the order of the program.

# A step costs about as much as the interpreter takes for so many rows. The first few steps are always taken.
_ROWS_WORTH_A_STEP = 1000
_FREE_STEPS = 16


@dataclass
class _Loop:
    continued: list[RowScope | None] = field(default_factory=list)
    broken: list[RowScope | None] = field(default_factory=list)
    added: dict[str, Given] = field(default_factory=dict)  # To each variable that only gathers a total.


class Invocation(Expressions):
    def __init__(self, function: Function, may_count: bool) -> None:
        super().__init__(function, may_count)
        self._yields: Given = []
        self._returns: Given = []
        self._loop = _Loop()

    def started(
        self, caller: RowScope, given: Vetted, arguments: Sequence[Value | Later], keywords: dict[str, Value]
    ) -> RowScope:
        signature = inspect.signature(self.function.original, follow_wrapped=False)
        try:
            bound = signature.bind(*map(Const, given.arguments), *arguments, **_constants(given) | keywords)
        except TypeError as error:
            raise Unsupported(str(error)) from None
        scope = caller.within(is_call=True)
        scope.assigned = {name: Const(each.default) for name, each in signature.parameters.items()}
        scope.assigned |= bound.arguments
        return scope

    def call_vetted(
        self, scope: RowScope, function: Vetted, arguments: list[Value], keywords: dict[str, Value]
    ) -> Value:
        return call_vetted(scope, function, arguments, keywords, self.may_count)

    def returned(self, scope: RowScope) -> Given:
        rest = self._block(scope.within(), self.function.body)
        return [*self._returns, (rest, NONE)] if rest else self._returns

    def yields(self, scope: RowScope, block: list[ast.stmt]) -> Given:
        outer, self._yields = (self._yields, self._loop), []
        try:
            self._loop = _Loop()
            self._block(scope.within(), block)
            return self._yields
        finally:
            self._yields, self._loop = outer

    def yielded(self, scope: RowScope, block: list[ast.stmt]) -> Iterated:
        given = self.yields(scope, block)
        if all(_is_once_each(way, scope) for way, _ in given):
            return Compound(list, tuple(value for _, value in given))
        rows, items = in_order(scope, given)
        return Lists.of(list, np.bincount(rows, minlength=scope.size), items)

    def _block(self, scope: RowScope | None, block: list[ast.stmt]) -> RowScope | None:
        """The rows that reach its end."""
        for node in block:
            if not (here := scope):
                break
            scope, here.notes.place = None, partial(self.function.place, node)
            with here.trying():
                scope = self._statement(here, node)
        return scope

    def _statement(self, scope: RowScope, node: ast.stmt) -> RowScope | None:
        match node:
            case ast.Assign() | ast.AnnAssign() if node.value:
                value = self.value(scope, node.value)
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    self._assign(scope, target, value)
            case ast.AugAssign(target=ast.Name(id=name)) if name in self._loop.added:
                self._loop.added[name].append((scope, _storable(self.value(scope, node.value))))
            case ast.AugAssign(target=ast.Name(id=name)):
                old = self._unchanging(scope.load(name), node)
                scope.assigned[name] = apply(scope, OPERATORS[type(node.op)], old, self.value(scope, node.value))
            case ast.Expr(value=ast.Yield(value=item)):
                self._yields.append((scope, _storable(self.value(scope, item)) if item else NONE))
            case ast.Expr(value=ast.YieldFrom(value=items)):
                self._yields += flattened(scope, self.value(scope, items))
            case ast.Expr():
                self.value(scope, node.value)
            case ast.If():
                mask = self.test(scope, node.test)
                return scope.joined(
                    [self._block(scope.where(mask), node.body), self._block(scope.where(~mask), node.orelse)]
                )
            case ast.For():
                return self._for(scope, node)
            case ast.Try():  # A row that raises is given up, so only the interpreter runs the handlers.
                return self._block(scope, node.body + node.orelse)
            case ast.Assert():
                scope.give_up(np.flatnonzero(~self.test(scope, node.test)), "the assertion fails")
            case ast.Raise():
                raise Unsupported("it raises")
            case ast.Return():
                self._returns.append((scope, self.value(scope, node.value) if node.value else NONE))
                return None
            case ast.Continue() | ast.Break():
                (self._loop.continued if isinstance(node, ast.Continue) else self._loop.broken).append(scope)
                return None
        return scope

    def _unchanging(self, value: Value, node: ast.stmt) -> Value:
        options = [each for _, each in value.split()] if isinstance(value, Mixed) else [value]
        if changed := set(map(kind_of, options)) - IMMUTABLE:
            raise Untranslatable(f"{self.function.place(node)}: a change to a {changed.pop().__name__}")
        return value

    def _assign(self, scope: RowScope, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Name):
            scope.assigned[target.id] = value
            return
        assert isinstance(target, ast.Tuple | ast.List)
        star = next((place for place, each in enumerate(target.elts) if isinstance(each, ast.Starred)), None)
        for each, item in zip(target.elts, unpacked(scope, value, len(target.elts), star), strict=True):
            self._assign(scope, each.value if isinstance(each, ast.Starred) else each, item)

    def _for(self, scope: RowScope, node: ast.For) -> RowScope | None:
        if (
            isinstance(call := node.iter, ast.Call)
            and self.function.outside.get(call.func) is range
            and not call.keywords
        ):
            items = iterated(scope, apply(scope, sequences.counted, *self._values(scope, call.args)))
        else:
            items = iterated(scope, self.value(scope, node.iter))
        outer, self._loop = self._loop, _Loop(added=self._loop.added)
        try:
            use = loops.use_of(self.function.node, node)
            if isinstance(items, Compound) or use.is_sequential:
                ended = self._step_by_step(scope, node, items)
            else:
                ended = self._all_at_once(scope, node, items.packed(), use)
            broken = self._loop.broken
        finally:
            self._loop = outer
        return scope.joined([self._block(ended, node.orelse), *broken])

    def _all_at_once(self, scope: RowScope, node: ast.For, lists: Lists, use: loops.Use) -> RowScope:
        """Each item is a row. What the body assigns has no value before it does so, nor after the loop."""
        outer_yields, outer_added = self._yields, self._loop.added
        self._yields, self._loop.added = [], {name: [] for name in (*outer_added, *use.totals)}
        after, inner = scope.within(), scope.within(lists.owners(), repeats=True)
        after.assigned, inner.assigned = dict.fromkeys(use.assigned, UNBOUND), dict.fromkeys(use.assigned, UNBOUND)
        try:
            if lists.size:
                self._turn(inner, node, lists.items)
            outer_yields += _as_one(inner, self._yields)
        finally:
            self._yields = outer_yields
        for name, given in self._loop.added.items():
            if name in outer_added:
                outer_added[name] += _as_one(inner, given)
                continue
            rows, added = in_order(scope, _as_one(inner, given))
            terms = Lists.of(list, np.bincount(rows, minlength=scope.size), added)
            after.assigned[name] = apply(scope, sequences.added_up, terms, self._unchanging(scope.load(name), node))
        return after

    def _step_by_step(self, scope: RowScope, node: ast.For, items: Iterated) -> RowScope | None:
        """Every row takes its first item, then those that have a second take that, and so on."""
        lengths = (
            np.full(scope.size, len(items.fields)) if isinstance(items, Compound) else _worth_stepping(scope, items)
        )
        ended, active, step = [], scope.where(lengths >= 0), 0
        while active:
            has_more = lengths[active.rows_in(scope)] > step
            ended.append(active.where(~has_more))
            if not (active := active.where(has_more)):
                break
            if isinstance(items, Compound):
                item = take(forced(items.fields[step]), None if active.size == scope.size else active.rows_in(scope))
            else:
                item = take(items.items, items.starts[active.rows_in(scope)] + step)
            self._loop.continued, step = [], step + 1
            active = scope.joined([self._turn(active, node, item), *self._loop.continued])
            for name in active.assigned if active else ():  # Now, or each step would wait on all before it.
                if active and isinstance(value := active.find(name), Stream) and isinstance(items, Lists):
                    value.is_spent[:] = True
        return scope.joined(ended)

    def _turn(self, scope: RowScope, node: ast.For, item: Value) -> RowScope | None:
        with scope.trying():
            self._assign(scope, node.target, item)
            return self._block(scope, node.body)
        return None


def call_vetted(
    scope: RowScope, function: Vetted, arguments: list[Value], keywords: dict[str, Value], may_count: bool
) -> Value:
    if not (own := function.own):
        return call_known(
            scope, function.builtin, [*map(Const, function.arguments), *arguments], _constants(function) | keywords
        )
    call, place = Invocation(own, may_count and not own.is_generator), scope.notes.place
    try:
        inner = call.started(scope, function, arguments, keywords)
        if own.is_generator:
            return Stream.of(call.yielded(inner, own.body), scope.size)
        return combine([(way.rows_in(inner), value) for way, value in call.returned(inner)], scope.size)
    finally:
        scope.notes.place = place


def _constants(function: Vetted) -> dict[str, Value]:
    return {name: Const(each) for name, each in function.keywords.items()}


def unpacked(scope: RowScope, value: Value, count: int, star: int | None = None) -> list[Value]:
    if isinstance(value, Compound) and value.kind is not dict and len(value.fields) == count and star is None:
        return value.items()
    items = iterated(scope, value)
    lengths = np.full(scope.size, len(items.fields)) if isinstance(items, Compound) else items.lengths
    if (is_wrong := lengths != count if star is None else lengths < count - 1).any():
        scope.give_up(np.flatnonzero(is_wrong), "the wrong number of values to unpack")
    places: list[int | slice] = list(range(count))
    if star is not None:
        places[star:] = [slice(star, star + 1 - count or None), *range(star + 1 - count, 0)]
    return [apply(scope, operator.getitem, items, Const(place)) for place in places]


def flattened(scope: RowScope, value: Value) -> Given:
    """As `yield from` gives it."""
    if isinstance(items := iterated(scope, value), Compound):
        return [(scope, each) for each in items.items()]
    lists = ragged(scope, items)
    return [(scope.within(lists.owners(), repeats=True), lists.items)] if lists.size else []


def in_order(scope: RowScope, given: Given) -> tuple[Array, Value]:
    """All that the descendants of a scope have given, by its rows, with the row of each."""
    if len(given) < 2:
        return (given[0][0].rows_in(scope), given[0][1]) if given else (np.zeros(0, np.int64), NONE)
    require_room(sum(way.size for way, _ in given), 2 * MOST_ITEMS)
    rows = np.concatenate([way.rows_in(scope) for way, _ in given])
    order = np.argsort(rows, kind="stable")
    return rows[order], take(concat([(value, way.size) for way, value in given]), order)


def _as_one(scope: RowScope, given: Given) -> Given:
    """What the turns of a loop have given, by turn."""
    if len(given) < 2:
        return given
    rows, value = in_order(scope, given)
    return [(scope.within(rows, repeats=True), value)]


def _is_once_each(way: RowScope | None, scope: RowScope) -> bool:
    while way and way is not scope and way.rows is None:
        way = way.parent
    return way is scope


def _storable(value: Value) -> Value:
    if isinstance(value, Stream):
        raise Unsupported("an iterator inside another value")
    return value


def _worth_stepping(scope: RowScope, lists: Lists) -> Array:
    """The lengths, with -1 for the few rows that would go on long after the rest."""
    lengths = lists.lengths
    if lengths.max() <= _FREE_STEPS:
        return lengths
    common = np.partition(lengths, -_ROWS_WORTH_A_STEP)[-_ROWS_WORTH_A_STEP] if scope.size >= _ROWS_WORTH_A_STEP else 0
    is_long = lengths > max(common, _FREE_STEPS)
    scope.give_up(np.flatnonzero(is_long), "a long loop in which each turn depends on the last")
    return np.where(is_long, -1, lengths)
