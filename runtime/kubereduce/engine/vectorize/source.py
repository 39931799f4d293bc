"""A function's syntax tree. Source may be stale or rewritten, so it counts only if it compiles to the running code."""

import __future__

import ast
import linecache
import warnings
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

Definition = ast.FunctionDef | ast.Lambda

_POSTPONED = __future__.annotations.compiler_flag


def definition_of(function: FunctionType) -> Definition | None:
    code = function.__code__
    return _find(code, "".join(linecache.getlines(code.co_filename, function.__globals__)))


@lru_cache(256)
def _find(code: CodeType, source: str) -> Definition | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = _parsed(source)
            around = [each for each in statements if _first_line(each) <= code.co_firstlineno <= (each.end_lineno or 0)]
            # A notebook compiles each statement alone, which may give other instructions than a module has.
            if not any(code in _compiled(source, part, code.co_flags & _POSTPONED) for part in (None, tuple(around))):
                return None
    except (SyntaxError, ValueError):
        return None
    found = [
        node
        for statement in around
        for node in ast.walk(statement)
        if isinstance(node, Definition) and _first_line(node) == code.co_firstlineno
        if getattr(node, "name", "<lambda>") == code.co_name
    ]
    # Of the lambdas on one line, it is the innermost whose body holds all of its instructions.
    spans = [span for span in code.co_positions() if None not in span and span[2:] != (0, 0)]
    if len(found) > 1:
        found = [node for node in found if spans and isinstance(node, ast.Lambda) and _holds(node.body, spans)]
    return found[-1] if found else None


@lru_cache(16)
def _parsed(source: str) -> list[ast.stmt]:
    return ast.parse(source).body


@lru_cache(16)
def _compiled(source: str, part: tuple[ast.stmt, ...] | None, flags: int) -> list[CodeType]:
    module = ast.Module(list(part or _parsed(source)), [])
    flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    return list(_nested(compile(module, "", "exec", flags, dont_inherit=True)))


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)


def _first_line(node: ast.stmt | ast.Lambda) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


def _holds(body: ast.expr, spans: list[Any]) -> bool:
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    return all(start <= (first, left) and (last, right) <= end for first, last, left, right in spans)
