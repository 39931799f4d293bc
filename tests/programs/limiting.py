"""A copy of a program that stops before it makes a huge value, as `text * 2**32` or `x += x` in a loop would."""

import ast

_LONGEST = 2000


class TooLong(BaseException):
    """No Exception, so that the program cannot catch it."""


def limited(source, names):
    """Its `function`, with these globals."""
    names = names | {"_multiplied": _multiplied, "_short": _short}
    exec(compile(ast.fix_missing_locations(_Limiter().visit(ast.parse(source))), "<limited>", "exec"), names)
    return names["function"]


def _short(value, times=1):
    size = value.bit_length() if type(value) is int else len(value) if type(value) in (str, bytes, list, tuple) else 0
    if size * times > _LONGEST:
        raise TooLong
    return value


def _multiplied(left, right):
    for sequence, times in ((left, right), (right, left)):
        if type(times) is int and type(sequence) is not int:
            _short(sequence, times)
    return left * right


def _call(name, *arguments):
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


class _Limiter(ast.NodeTransformer):
    def visit_BinOp(self, node):
        self.generic_visit(node)
        return _call("_multiplied", node.left, node.right) if isinstance(node.op, ast.Mult) else node

    def visit_Assign(self, node):
        self.generic_visit(node)
        node.value = _call("_short", node.value)
        return node

    def visit_AugAssign(self, node):
        return [self.generic_visit(node), ast.Expr(_call("_short", ast.Name(node.target.id, ast.Load())))]
