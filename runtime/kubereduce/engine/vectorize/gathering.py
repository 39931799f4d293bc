"""Rewrites a list or set that a function fills as a value that never changes.

`found = []`, then `found.append(x)`, becomes `found = ()`, then `found += (x,)`, and at last `found = list(found)`. No
program can tell, provided that nothing else mentions the name until it is full, but to return it.
"""

import ast
import copy
from typing import Any

_FILLERS = {"append": list, "add": set}


def member(item: Any) -> Any:
    """Raises what adding it to a set would."""
    hash(item)
    return item


def without_filling(function: ast.FunctionDef, has_own_set: bool) -> ast.FunctionDef:
    """The functions that it then calls stand in the tree as constants."""
    if not any(map(_filled, ast.walk(function))):
        return function
    function = copy.deepcopy(function)
    blocks = [getattr(node, part, None) for node in ast.walk(function) for part in ("body", "orelse")]
    for block in (each for each in blocks if isinstance(each, list)):
        for start in block.copy():
            match start:
                case ast.Assign([ast.Name(name)], made) | ast.AnnAssign(ast.Name(name), _, made):
                    if isinstance(made, ast.List) and not made.elts:
                        _rewrite(block, start, name, "append")
                    elif made and ast.unparse(made) == "set()" and not has_own_set:
                        _rewrite(block, start, name, "add")
    return function


def _rewrite(block: list[ast.stmt], start: ast.Assign | ast.AnnAssign, name: str, method: str) -> None:
    first = block.index(start) + 1
    places = [
        at for at in range(first, len(block)) if any(_filled(each) == (name, method) for each in ast.walk(block[at]))
    ]
    span = block[first : places[-1] + 1] if places else []
    nodes = [each for statement in span for each in ast.walk(statement)]
    fillings = [each for each in nodes if _filled(each) == (name, method)]
    returns = [each for each in nodes if isinstance(each, ast.Return) and getattr(each.value, "id", None) == name]
    if not span or len(fillings) + len(returns) != sum(
        isinstance(each, ast.Name) and each.id == name for each in nodes
    ):
        return
    if any(_leaves(each) for each in span):  # It would skip the last step.
        return

    class Filling(ast.NodeTransformer):
        def visit_Expr(self, node: ast.Expr) -> Any:
            if node not in fillings:
                return node
            [item] = node.value.args  # type: ignore[attr-defined]
            items = ast.Tuple([item if method == "append" else _call(member, item)], ast.Load())
            return _placed(ast.AugAssign(ast.Name(name, ast.Store()), ast.Add(), items), node)

    for each in returns:
        each.value = _placed(_call(_FILLERS[method], ast.Name(name, ast.Load())), each)
    start.value = _placed(ast.Tuple([], ast.Load()), start)
    full = ast.Assign([ast.Name(name, ast.Store())], _call(_FILLERS[method], ast.Name(name, ast.Load())))
    block[first : places[-1] + 1] = [*map(Filling().visit, span), _placed(full, span[-1])]


def _filled(node: ast.AST) -> tuple[str, str] | None:
    match node:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), method), [item], [])) if method in _FILLERS:
            return None if isinstance(item, ast.Starred) else (name, method)
    return None


def _leaves(node: ast.AST) -> bool:
    """Whether it may jump within a loop around it."""
    children = node.orelse if isinstance(node, ast.For) else ast.iter_child_nodes(node)
    return isinstance(node, ast.Break | ast.Continue) or any(map(_leaves, children))


def _call(function: Any, argument: ast.expr) -> ast.Call:
    return ast.Call(ast.Constant(function), [argument], [])


def _placed(node: Any, like: ast.AST) -> Any:
    return ast.fix_missing_locations(ast.copy_location(node, like))
