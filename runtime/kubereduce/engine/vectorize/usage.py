"""What a vetted function does with its two arguments, as far as that lets the engine read or shuffle less."""

import ast
import operator
from itertools import pairwise
from typing import Any

from kubereduce.engine.vectorize.vetting import Function, Untranslatable, Vetted, names_in
from kubereduce.io.formats.parsed import Wanted

_KEY, _VALUE = 0, 1
_REDUCTIONS = {sum: operator.add, min: min, max: max}


def fields_of(mapper: Vetted, place: int = _VALUE, later: Wanted = "all") -> Wanted:
    """The fields that it looks up in a record by name, if it does nothing else with it.

    It may also yield it as a value, to steps that use only the fields in `later`.
    """
    if (uses := _uses(mapper, place)) is None or not mapper.own:
        return "all"
    names: list[Any] = []
    for use, parent, grandparent in uses:
        match parent, grandparent:
            case ast.Subscript(value=record, slice=name), _ if record is use:
                names.append(_text(name, mapper.own))
            case ast.Attribute(attr="get"), ast.Call(func=method, args=[name, *_]) if method is parent:
                names.append(_text(name, mapper.own))
            case ast.Compare(left=name, ops=[ast.In() | ast.NotIn()], comparators=[record]), _ if record is use:
                names.append(_text(name, mapper.own))
            case ast.Call(func=called, args=given), _ if use in given and called in mapper.own.outside:
                helper, is_spread = mapper.own.outside[called], any(isinstance(each, ast.Starred) for each in given)
                found = fields_of(helper, given.index(use)) if isinstance(helper, Vetted) and not is_spread else "all"
                names += [None] if found == "all" else found
            case ast.Tuple(elts=[_, value]), ast.Yield() if value is use and later != "all":
                names += later
            case _:
                return "all"
    return "all" if None in names else tuple(dict.fromkeys(names))


def reduction_in(reducer: Vetted) -> Any:
    """The operation by which any neighbours among its values may be merged beforehand."""
    uses, own = _uses(reducer, _VALUE), reducer.own
    if not own or not uses or len(uses) > 1:
        return None
    match user := uses[0][1]:
        case ast.Call(func=called, args=[_], keywords=[]):
            return next((op for function, op in _REDUCTIONS.items() if own.outside.get(called) is function), None)
        case ast.For(target=ast.Name(item), body=[ast.AugAssign(ast.Name(total), ast.Add(), term)], orelse=[]):
            is_plain = [name for name in names_in(own.node) if name.id == item] == [user.target, term]
            return operator.add if is_plain and _is_whole_before(user, total, own) else None
    return None


def _is_whole_before(loop: ast.For, name: str, function: Function) -> bool:
    """Or a total that starts as a float would round differently."""
    for before, statement in pairwise(function.body):
        match before:
            case ast.Assign([ast.Name(assigned)], ast.Constant(int())) if statement is loop:
                return assigned == name
    return False


def plain_reduction(combiner: Vetted) -> Any:
    """Its `reduction_in`, if it only yields that with its key."""
    statements = [each for each in combiner.own.body if not _is_docstring(each)] if combiner.own else []
    match statements:
        case [
            ast.Expr(ast.Yield(ast.Tuple([_, ast.Call(args=[ast.Name()])])))
            | ast.Return(ast.List([ast.Tuple([_, ast.Call(args=[ast.Name()])])]))
        ]:
            return reduction_in(combiner)
    return None


def require_same_key(combiner: Vetted) -> None:
    """The interpreter checks each pair for that."""
    own = combiner.own
    assert own
    keys = [use for use, *_ in _uses(combiner, _KEY) or ()]
    for node in (each for statement in own.body for each in ast.walk(statement)):
        if isinstance(node, ast.Yield | ast.YieldFrom | ast.Return) and (given := node.value):
            pairs = given.elts if isinstance(node, ast.Return) and isinstance(given, ast.List) else [given]
            is_plain = isinstance(node, ast.Yield) or pairs != [given]
            if not is_plain or not all(
                isinstance(pair, ast.Tuple) and pair.elts[:1] and pair.elts[0] in keys for pair in pairs
            ):
                raise Untranslatable(f"{own.place(node)}: a combiner's pair that is not plainly (key, ...)")


def _uses(function: Vetted, place: int) -> list[tuple[ast.Name, ast.AST, ast.AST | None]] | None:
    """Each mention of a parameter, with the two nodes around it. None if the name may come to mean something else."""
    if not (own := function.own):
        return None
    parameters, place = [*own.node.args.posonlyargs, *own.node.args.args], place + len(function.arguments)
    if place >= len(parameters):
        return None
    name, nodes = parameters[place].arg, [each for statement in own.body for each in ast.walk(statement)]
    parents = {child: node for node in nodes for child in ast.iter_child_nodes(node)}
    uses = [each for each in nodes if isinstance(each, ast.Name) and each.id == name]
    is_shadowed = any(
        name in (getattr(each, "arg", None), getattr(each, "name", None))
        for each in nodes
        if not isinstance(each, ast.keyword)
    )
    if is_shadowed or not all(isinstance(each.ctx, ast.Load) for each in uses):
        return None
    return [(use, parents[use], parents.get(parents[use])) for use in uses]


def _text(node: ast.expr, function: Function) -> str | None:
    value = node.value if isinstance(node, ast.Constant) else function.outside.get(node)
    return value if type(value) is str else None


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
