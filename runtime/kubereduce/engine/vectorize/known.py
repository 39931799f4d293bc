"""What a translated function may use: all of it gives the same result for the same arguments, and changes nothing."""

import heapq
import itertools
import json
import math
import operator
import os.path
import re
import string
import zlib
from collections import Counter
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from types import BuiltinFunctionType, FunctionType, MethodDescriptorType, ModuleType
from typing import Any
from urllib import parse

from kubereduce.base.scalars import SCALAR_TYPES
from kubereduce.engine.vectorize.gathering import member
from kubereduce.pairs.equality import value_as_key

IMMUTABLE = SCALAR_TYPES | {tuple, frozenset, range, slice, timezone, re.Pattern, re.Match}
IMMUTABLE |= {parse.ParseResult, parse.SplitResult, type(date.min.isocalendar()), re.RegexFlag}
TYPES = IMMUTABLE | {list, dict, set, Counter, type({}.keys()), type({}.values()), type({}.items())}

_CHANGING = {"append", "extend", "insert", "remove", "pop", "popitem", "clear", "sort", "reverse", "setdefault", "add"}
_CHANGING |= {"discard", "subtract", *(name for name in dir(set) if name.endswith("update"))}
_UNSTEADY = {"now", "today", "utcnow", "scanner", "elements"}
ATTRIBUTES = {name for kind in TYPES for name in dir(kind) if not name.startswith("_")} - _CHANGING - _UNSTEADY


def _members(module: ModuleType, names: str) -> set[Any]:
    return {getattr(module, name) for name in names.split()}


# These return an iterator.
LAZY: set[Any] = {enumerate, zip, reversed, iter, map, filter, re.finditer, re.Pattern.finditer}
LAZY |= _members(itertools, "pairwise combinations permutations product chain islice")
_CONSUMERS: set[Any] = {sum, any, all, sorted, list, tuple, set, frozenset, dict, Counter, math.fsum, math.prod}

FUNCTIONS: set[Any] = LAZY | _CONSUMERS | {min, max, next}
FUNCTIONS |= {abs, bool, bytes, chr, divmod, float, format, hex, int, isinstance, len, ord, pow}
FUNCTIONS |= {range, repr, round, str, date, datetime, time, timedelta, timezone, Decimal, json.loads, json.dumps}
FUNCTIONS |= {each for name, each in vars(math).items() if callable(each) and not name.startswith("_")}
FUNCTIONS |= _members(operator, "add sub mul truediv floordiv mod neg and_ or_ xor lt le eq ne ge gt itemgetter")
FUNCTIONS |= _members(re, "compile escape findall fullmatch match search split sub")
FUNCTIONS |= _members(parse, "urlparse urlsplit parse_qs parse_qsl quote quote_plus unquote unquote_plus")
FUNCTIONS |= _members(heapq, "nlargest nsmallest") | {member, value_as_key}
FUNCTIONS |= _members(os.path, "basename dirname splitext") | {zlib.crc32, string.capwords}
_IDS = set(map(id, FUNCTIONS)) | {id(str.maketrans)}  # Not every callable can be hashed.

# What these make of a small argument may be of any size.
SWELLING: set[Any] = LAZY | {operator.mul, operator.mod, format, bytes, list, tuple, set, sorted, str.format}
SWELLING |= {str.ljust, str.rjust, str.center, str.zfill, str.expandtabs, str.replace, str.join}

_STATISTICS = {"mean", "fmean", "median", "median_low", "median_high", "mode", "stdev", "pstdev", "variance"}


def _is_statistic(function: Any) -> bool:
    """By name, since the module is slow to import."""
    is_theirs = type(function) is FunctionType and function.__module__ == "statistics"
    return is_theirs and function.__name__ in _STATISTICS


def only_loops_over(function: Any, place: int, arguments: int) -> bool:
    """Whether an iterator in this place among its arguments would do just what a list of its items does."""
    if function in (min, max):
        return arguments == 1
    if function in (str.join, map, filter, heapq.nlargest, heapq.nsmallest):
        return place > 0
    if function in (zip, itertools.chain, itertools.product):
        return True
    loops = function in (LAZY | _CONSUMERS) - {reversed, re.finditer, re.Pattern.finditer} or _is_statistic(function)
    return place == 0 and loops


def is_known(function: Any) -> bool:
    """Whether it may be called, or handed to a function that calls it."""
    if type(function) is operator.itemgetter or _is_statistic(function):
        return True
    if type(function) in (BuiltinFunctionType, MethodDescriptorType):
        owner = function.__objclass__ if type(function) is MethodDescriptorType else function.__self__
        if owner is not None and (owner if isinstance(owner, type) else type(owner)) in TYPES:
            return function.__name__ in ATTRIBUTES
    return id(function) in _IDS
