"""Makes a case smaller for as long as it still shows a difference."""

import ast
import re
from contextlib import suppress

from tests.programs.judging import judge
from tests.programs.writing import case_of


def story(seed):
    case = shrunk(case_of(seed))
    return f"--seed {seed} --count 1 ({case.role})\n{case.source}on {case.records!a}\n{judge(case).difference}\n"


def shrunk(case):
    case = case._replace(source=ast.unparse(ast.parse(case.source)) + "\n")
    fault = _fault(case)
    while smaller := next((each for each in _smaller_cases(case) if _fault(each) == fault), None):
        case = smaller
    return case


def _fault(case):
    """Enough of the difference that shrinking does not stray to another."""
    with suppress(Exception):  # What is left may not compile, or define no function.
        return re.findall(r"^\w+: +(raises \w+|)", judge(case).difference, re.MULTILINE)


def _smaller_cases(case):
    for records in _shorter(case.records):
        yield case._replace(records=records)
    for at, (key, values) in enumerate(case.records if case.role != "map" else ()):
        for fewer in _shorter(values):
            yield case._replace(records=[*case.records[:at], (key, fewer), *case.records[at + 1 :]])
    # Part of an associative operation need not be one.
    for source in _smaller_sources(case.source) if case.role in ("map", "reduce") else ():
        if len(source) < len(case.source):
            yield case._replace(source=source)


def _shorter(items):
    size = len(items) // 2
    while size:
        yield from (items[:at] + items[at + size :] for at in range(0, len(items), size))
        size //= 2


def _smaller_sources(source):
    """With one statement or expression left out, or replaced by a part of itself."""
    tree = ast.parse(source)
    for parent in list(ast.walk(tree)):
        for field, old in ast.iter_fields(parent):
            for new in _smaller_parts(old):
                setattr(parent, field, new)
                with suppress(Exception):
                    yield ast.unparse(tree) + "\n"
                setattr(parent, field, old)


def _smaller_parts(part):
    if isinstance(part, ast.expr):
        yield from (inner for inner in ast.walk(part) if isinstance(inner, ast.expr) and inner is not part)
        yield ast.Constant(1)
    for at, item in enumerate(part if isinstance(part, list) else ()):
        if isinstance(item, ast.stmt):
            replacements = [[], getattr(item, "body", []), getattr(item, "orelse", [])]
        else:
            replacements = [[smaller] for smaller in _smaller_parts(item)]
        yield from ([*part[:at], *replacement, *part[at + 1 :]] for replacement in replacements)
