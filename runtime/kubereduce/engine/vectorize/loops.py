"""Whether a loop's turns can be taken all at once.

A variable that is wrongly taken for a turn's own has no value where it is read, and sends that record to the
interpreter. So only `totals` and the exits must be exact.
"""

import ast
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from kubereduce.engine.vectorize.vetting import Comprehension, names_in


class Use(NamedTuple):
    is_sequential: bool
    assigned: frozenset[str]
    totals: frozenset[str]  # The body only ever adds to these, and never reads them.


@lru_cache(1024)
def use_of(function: ast.AST, loop: ast.For) -> Use:
    inside = [name for part in (loop.target, *loop.body) for name in _in_turn(part)]
    adding = {
        each.target
        for part in loop.body
        for each in ast.walk(part)
        if isinstance(each, ast.AugAssign) and isinstance(each.op, ast.Add) and isinstance(each.target, ast.Name)
    }
    totals = {name.id for name in adding} - {
        name.id for part in (loop.target, *loop.body) for name in names_in(part) if name not in adding
    }
    assigned = {name.id for name in inside if isinstance(name.ctx, ast.Store)} - totals
    everywhere = list(_in_turn(function))
    if inside[0] not in everywhere:  # A comprehension's.
        return Use(False, frozenset(assigned), frozenset())
    later = everywhere[everywhere.index(inside[0]) + len(inside) :]
    sure = {name.id for part in loop.body if isinstance(part, ast.Assign) for name in names_in(part)}
    sure |= {name.id for name in names_in(loop.target)}
    earlier = {name.id for name in everywhere[: everywhere.index(inside[0])]}
    carries = any(
        _is_read_first(name, inside) or _is_read_first(name, later) or name in earlier - sure for name in assigned
    )
    return Use(carries or any(map(_exits, loop.body)), frozenset(assigned), frozenset(totals))


def _is_read_first(name: str, names: list[ast.Name]) -> bool:
    return next((isinstance(each.ctx, ast.Load) for each in names if each.id == name), False)


def _in_turn(node: ast.AST) -> Iterator[ast.Name]:
    """The function's own names, in the order of their use."""
    match node:
        case ast.Name():
            yield node
        case ast.AugAssign(target=ast.Name(id=name)):
            yield from (ast.Name(name, ast.Load()), *_in_turn(node.value), *_in_turn(node.target))
        case ast.Assign() | ast.AnnAssign() | ast.NamedExpr():
            for child in reversed(list(ast.iter_child_nodes(node))):
                yield from _in_turn(child)
        case ast.For():
            for child in (node.iter, node.target, *node.body, *node.orelse):
                yield from _in_turn(child)
        case _ if isinstance(node, Comprehension):
            own = {name.id for each in node.generators for name in names_in(each.target)}
            yield from (name for name in names_in(node) if name.id not in own)
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _in_turn(child)


def _exits(node: ast.AST, is_nested: bool = False) -> bool:
    if isinstance(node, ast.For):
        return any(_exits(each, True) for each in node.body) or any(_exits(each, is_nested) for each in node.orelse)
    is_exit = isinstance(node, ast.Return) or (isinstance(node, ast.Break) and not is_nested)
    return is_exit or any(_exits(child, is_nested) for child in ast.iter_child_nodes(node))
