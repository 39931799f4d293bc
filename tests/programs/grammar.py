"""The expressions of random programs, by type. `$name` stands for an expression or a literal of that type."""

import heapq
import itertools
import json
import math
import operator
import re
import statistics
import zlib
from collections import Counter
from datetime import date, datetime, timedelta
from functools import partial
from urllib.parse import urlparse

import kubereduce as kr

# The globals of every program.
CAPTURED = {
    **{each.__name__: each for each in (heapq, itertools, json, math, operator, re, statistics, zlib)},
    **{each.__name__: each for each in (Counter, date, datetime, timedelta, partial, urlparse)},
    "kr": kr,
    "LIMIT": 10,
    "RATE": 0.25,
    "PREFIX": "a",
    "STOP": {"the", "a", "", "ß"},
    "CODES": frozenset({1, 200, 404, 2**53 + 1}),
    "MIXED": (1, 2.5, "a", None, True),
    "NAMES": ["zero", "one", "two"],
    "PRICES": {"the": 1.5, "a": 0.25, "cat": -0.0, "ß": 2.0},
    "RANKS": {"the": 1, "a": 2, "GET": 3, "b": 2**63 - 1, "": 0},
    "LABELS": {0: "none", 1: "one", 200: "ok", 404: "missing", -1: ""},
    "DELETIONS": str.maketrans("ab", "b.", ",!é"),
    "ODDS": {"the": 1, "a": 2.0, "b": "x", "cat": None, 1: True, (1, "a"): 2**64},
}

PATTERNS = [
    *(r"\w+", r"[a-z]+", r"[A-Za-z']+", r"\d+", r"[0-9]+", r"\S+", r"\s+", r"\W+", r"[^ ,]+", r"[^a]", r"a|ab", r"."),
    *(r"\bthe\b", r"\b\w", r"\Ba", r"^a", r"a$", r"^\w+$", r"\Aa", r"b\Z", r"a*", r"a*?b", r"a?", r"", r"$", r"a.b"),
    *(r"#\w+", r"[a-z]{2,3}", r"a{,2}", r"\d+\.\d+", r"-?\d+", r"(?:ab)+", r"(?:a|)+", r"[\w.]+@[\w.]+", r"[,;]\s*"),
    *(r"(?i)[a-z]+", r"(?i)s|k|i", r"(?s).+", r"(?m)^\w", r"(?a)\w+", r"[^\W\d]+", r"[]a-]", r"[\s\S]", r"\D", r"é|日"),
    *(r"a(?=b)", r"(?<!a)b", r"\x1c|\n", r"a{", r"\<a", r"[a&b~]", r"(?:a*)*b", r"(?:|a)*"),
]
ONE_GROUP = [r"(\w+)", r"(\d+)", r"([a-z])\w*", r"(a)|b", r"(a*)b?", r"^(\S+)", r"(\w)+", r"(?P<n>[a-z]+)", r"(.)\1"]
TWO_GROUPS = [r"(\S+) (\S+)", r"(\w+)=(\w+)", r"([a-z]+)(\d)?", r"(a|ab)(b*)", r"(?:(a)|(b))+", r"^(.*?)[ ,](.*)$"]

LITERALS = {
    "int": ["0", "1", "1", "2", "3", "7", "10", "100", "(-1)", "(-3)", "LIMIT"],
    "huge": [str(number) for number in (2**53, 2**53 + 1, 2**62, 2**63 - 1, 2**63, 10**30)],
    "float": ["0.0", "0.5", "1.0", "2.5", "0.1", "(-1.5)", "(-0.0)", "1e300", "9007199254740992.0", "RATE"],
    "bool": ["True", "False"],
    "str": ["''", "'a'", "'the'", "' '", "'b'", "'GET'", "'ß'", "'é'", "'1'", "PREFIX"],
    "digits": ["'7'", "'-12'"],
    "decimal": ["'2.5'"],
    "words": ["['a', 'b']", "NAMES"],
    "ints": ["[1, 2]"],
    "floats": ["[0.5, -0.0]"],
    "text": ["'a'", "'a'", "'the'", "' '", "','", "'ab'", "'.'", "'/'", "'-'", "'aa'", "'\\n'", "'é'", "'$1'", "''"],
    "sep": ["' '", "' '", "','", "','", "'a'", "'/'", "'-'", "'.'", "'\\t'", "', '", "'aa'", "'='"],
    "chars": ["'.,!?'", "'a'", "' '", "'ab'", "'\\n'", "'#/'", "''", "'ßé'", "'^-]\\\\'", "None"],
    "small": ["0", "1", "1", "2", "2", "3", "5"],
    "index": ["0", "0", "0", "1", "1", "2", "-1", "-1", "-2"],
    "bound": ["", "", "0", "1", "2", "3", "10", "-1", "-2", "-10", "None"],
    "divisor": ["2", "3", "7", "10", "60", "(-2)", "(-1)"],
    "order": ["<", "<=", ">", ">=", "==", "!="],
    "equal": ["==", "!="],
    "in": ["in", "not in"],
    "extreme": ["min", "max"],
    "strip": ["strip", "lstrip", "rstrip"],
    "case": ["lower", "lower", "upper", "upper", "casefold", "title", "capitalize", "swapcase"],
    "test": ["isdigit", "isalpha", "isalnum", "isspace", "isupper", "islower", "isdecimal", "isnumeric", "isascii"],
    "affix": ["startswith", "endswith"],
    "search": ["search", "match", "fullmatch"],
    "class": ["str", "int", "float", "bool", "(int, float)", "list", "dict"],
    "pattern": list(map(repr, PATTERNS)),
    "group": list(map(repr, ONE_GROUP)),
    "groups": list(map(repr, TWO_GROUPS)),
    "named": [repr(each) for each in (r"(?P<n>\w+)", r"(?P<n>[a-z]+)(?P<rest>\d)?.*", r"(.)(?P<n>a)?")],
    "flags": ["re.I", "re.IGNORECASE", "re.ASCII", "re.S", "re.M", "re.A | re.I"],
    "intformat": ["", "", ":d", ":02d", ":05", ":3", ":>4", ":,", ":x", ":+d", ":.1f", "!r", "!s"],
    "floatformat": ["", ":.2f", ":.0f", ":.1f", ":6.2f", ":g", ":.1%", "!r"],
    "strformat": ["", "", "", ":s", ":5", ":>5", ":<3", ":^4", ":.2", "!s", "!r"],
    "counter": ["'seen'", "'odd'"],
}
OPERATORS = [
    *("order", "equal", "extreme", "strip", "case", "test", "affix", "search"),
]  # Literals that choose a function.

# An f-string takes only names, since before Python 3.12 it can hold no backslash and no quote of its own kind.
FORMS = {
    "int": [
        *("($int + $int)", "($int - $int)", "($int * $int)", "($int // $int)", "($int % $int)", "(-$int)", "(+$int)"),
        *("($int // $divisor)", "($int % $divisor)", "($int ** $small)", "($int + $huge)", "($int * $huge)"),
        *("($int & $int)", "($int | $int)", "($int ^ $int)", "($int >> $small)", "($int << $small)", "(~$int)"),
        *("int($digits)", "int($digits)", "int($digits)", "int($float)", "int($bool)", "int($int)", "abs($int)"),
        *("len($str)", "len($str)", "len($words)", "len(set($words))", "len($ints)", "$extreme($int, $int)"),
        *("$extreme($int, $int, $int)", "$extreme($ints)", "$extreme($ints, default=0)", "sum($ints)", "$ints[$index]"),
        *("round($float)", "round($int)", "round($int, -1)", "math.floor($float)", "math.ceil($float)"),
        *("math.trunc($float)", "divmod($int, $int)[$index]", "($bool + $bool)", "($int * $bool)", "(-$bool)"),
        *("$str.count($text)", "$str.find($text)", "$str.rfind($text)", "$str.index($text)", "$words.count($text)"),
        *("RANKS.get($str, $int)", "RANKS[$str]", "($int or $int)", "($int and $int)", "($int if $cond else $int)"),
        *("sum(1 for $each in $words if $cond)", "sum($int for $each in $words)", "ord($str[0])", "($int, $str)[0]"),
        *("sum(map(len, $words))", "sum(map(int, [$digits, $digits]))", "len($table)", "$table.get($str, 0)"),
        *("sum($table.values())", "Counter($words)[$text]", "next(iter($ints), -1)", "int($digits, 16)"),
        *("zlib.crc32($str.encode())", "len($str.encode())", "$date.year", "$date.weekday()"),
        *("operator.add($int, $int)", "len(set($words) & STOP)", "len($table.keys())", "pow($int, 2)"),
        *("max(*$ints, 0)", "$words.index($str)", "len(($int, $str))", "sum($ints, $int)"),
        *("sum($bool for $each in $words)", "len({$key for $each in $words})", "next(iter($ints))"),
        *("len($ints + $ints)", "$ints[$int]", "int($decimal)", "$extreme($ints, key=abs)"),
        "sum(n for n in range($small, len($str)))",
    ],
    "float": [
        *("($float + $number)", "($number - $float)", "($float * $number)", "($number / $number)", "($int / $int)"),
        *("($int / $divisor)", "($float / $divisor)", "($float // $number)", "($float % $number)", "(-$float)"),
        *("($float ** 2)", "(abs($float) ** 0.5)", "($float * $float + $float)", "($float + $huge)", "($int ** -1)"),
        *("float($decimal)", "float($decimal)", "float($decimal)", "float($digits)", "float($int)", "float($float)"),
        *("float($bool)", "abs($float)", "$extreme($float, $float)", "round($float, $small)", "math.sqrt($number)"),
        *("math.log($number)", "math.fabs($number)", "PRICES.get($str, $float)", "PRICES[$str]", "($float or $float)"),
        *("($float and $float)", "($float if $cond else $float)", "float('inf')", "math.pi"),
        *("sum([$float, $float, $number])", "sum($float for $each in $words)", "math.exp($number)"),
        *("math.log10($number)", "math.fsum([$float, $float])", "math.hypot($number, $number)"),
        *("divmod($float, $number)[$index]", "sum($floats, $number)", "$extreme($floats, default=$float)"),
        *("$floats[$index]", "round($float, $index)", "($int / $huge)", "abs(-$float)"),
    ],
    "number": ["$int", "$int", "$int", "$float", "$float", "$float", "$bool", "$extreme($int, $float)"],
    "bool": [
        *("($int $order $int)", "($int $order $int)", "($number $order $number)", "($float $order $float)"),
        *("($int $order $float)", "($number $order $huge)", "($int $order $int $order $int)", "($str $order $str)"),
        *("($str $equal $text)", "($any $equal $any)", "(($int, $str) $order ($int, $str))", "($words $equal $words)"),
        *("($text $in $str)", "($str $in $str)", "($str $in STOP)", "($number $in CODES)", "($scalar $in MIXED)"),
        *("($str $in RANKS)", "($str $in ('a', 'the'))", "($int $in [1, 2, 200])", "($number $in {0, 1.5})"),
        *("($str $in $words)", "($int $in $ints)", "($int $in range(1, 10))", "($str $in NAMES)", "(not $cond)"),
        *("($bool and $bool)", "($bool or $bool)", "($bool & $bool)", "($bool | $bool)", "($bool ^ $bool)"),
        *("bool($any)", "($maybe is None)", "($maybe is not None)", "($scalar is True)", "isinstance($any, $class)"),
        *("$str.$test()", "$str.$test()", "$digits.$test()", "$str.$affix($text)", "$str.$affix($str)"),
        *("$str.$affix(($text, $text))", "bool($match)", "($match is None)", "math.isnan($number)"),
        *("math.isinf($number)", "math.isfinite($number)", "any($cond for $each in $words)"),
        *("all($cond for $each in $words)", "($bool if $cond else $bool)", "($str $in $table)"),
        *("($str $in set($words))", "($date $order $date)", "($scalar $order $scalar)"),
        *("($scalar $in ($scalar, $scalar))", "any([$bool, $number])", "all(($number, $bool))", "any($ints)"),
        *("all($floats)", "bool(($int, $str)[:$small])", "($scalar is not False)", "($float $in $floats)"),
        *("($floats $order $floats)", "(($float, $int) $equal ($float, $int))", "($str $in {'a': $int})"),
        *("($scalar $equal $scalar)", "($text $in $words)", "('a' in {'a': $int})", "bool($compiled.$search($str))"),
        "all([$bool, $float])",
    ],
    "cond": [
        *(*["$bool"] * 8, "$str", "$int", "$float", "$words", "$maybe", "$match", "($cond and $cond)"),
        "($cond or $cond)",
    ],
    "str": [
        *("$str.$case()", "$str.$case()", "$str.$case()", "$str.$strip()", "$str.$strip()", "$str.$strip($chars)"),
        *("$str.replace($text, $text)", "$str.replace($sep, $str)", "$str.replace($text, $text, $small)"),
        *("$str.removeprefix($text)", "$str.removesuffix($text)", "$str.zfill($small)", "$digits.zfill(5)"),
        *("$str.ljust($small)", "$str.rjust($small, '0')", "$str.partition($sep)[$index]"),
        *("$str.rpartition($sep)[$index]", "$str[$bound:$bound]", "$str[$bound:$bound]", "$str[$int:$int]"),
        *("$str[:$int]", "$str[::-1]", "$str[::2]", "$str[$index]", "$str[$int]", "($str + $str)", "($str * $small)"),
        *("$text.join($words)", "$words[$index]", "$words[$index]", "$words[$int]", "$text.join(($str, $str))"),
        *("''.join(sorted($str))", "str($scalar)", "str($int)", "str($float)", "str($maybe)"),
        *("f'{$strname$strformat}-{$intname$intformat}'", "f'{$floatname$floatformat}'"),
        *("f'{{{$strname}}}{$boolname}'", "('%s:%d' % ($str, $int))", "'{}/{}'.format($str, $int)"),
        *("$extreme($str, $str)", "$extreme($words)", "LABELS.get($number, $str)", "LABELS[$int]", "NAMES[$int]"),
        *("($str or $str)", "($str and $str)", "($maybestr or $str)", "($str if $cond else $str)"),
        *("re.sub($pattern, $text, $str)", "re.sub($group, r'<\\1>', $str)", "$compiled.sub($text, $str)"),
        *("$match.group()", "$match[0]", "re.$search($group, $str).group(1)", "max($words, key=len)"),
        *("$extreme($words, key=lambda w: w[-1:], default='')", "repr($any)", "json.dumps($any)"),
        *("next(($each for $each in $words if $cond), $text)", "$date.isoformat()", "$date.strftime('%Y-%m')"),
        *("urlparse($str).path", "$str.translate(DELETIONS)", "format($number, '.1f')", "chr(97 + $int % 26)"),
        *("format($int)", "format($str, '')", "$text.join(set($words[:1]))", "re.$search($named, $str)['n']"),
        *("re.$search($group, $str)[$small]", "$extreme($words, key=lambda $each: ($int, $str))"),
        *("$str.encode().decode()", "$str.split()[$index]"),
    ],
    "digits": ["str($int)", "$digits.strip()", "$digits[:$small]", "($digits or '0')", "$digits.replace(',', '')"],
    "decimal": ["$digits", "$decimal.strip()", "($decimal or '0')", "$decimal.lstrip('-')"],
    "words": [
        *("$str.split()", "$str.split()", "$str.split()", "$str.split($sep)", "$str.split($sep)", "$str.splitlines()"),
        *("$str.split($sep, $small)", "$str.split(None, $small)", "$str.split(maxsplit=1)"),
        *("$str.rsplit($sep, $small)", "re.findall($pattern, $str)", "re.findall($pattern, $str)"),
        *("re.findall($pattern, $str, $flags)", "re.findall($group, $str)", "$compiled.findall($str)"),
        *("re.split($pattern, $str)", "$compiled.split($str)", "[$str for $each in $words]"),
        *("[$str for $each in $words if $cond]", "$words[$bound:$bound]", "$words[::-1]", "sorted($words)"),
        *("sorted(set($words))", "list($str)", "[$str, $str]", "($words + $words)", "list($words)"),
        *("list(map(str.lower, $words))", "list(filter(None, $words))", "list(map(lambda $each: $str, $words))"),
        *("sorted($words, key=len)", "sorted($words, reverse=True)", "list(reversed($words))", "[*$words, $str]"),
        *("list($table)", "[w for $each in $words for w in $str.split($sep)]", "$words[$int:$int]"),
        *("($words or $words)", "sorted($words, key=lambda $each: $number, reverse=$bool)"),
        *("sorted($words, key=lambda $each: $str)", "list(iter($words))", "[$str for _ in range($small)]"),
        "[w for w, _ in sorted(zip($words, $ints), key=operator.itemgetter(1))]",
    ],
    "ints": [
        *("[$int for $each in $words]", "[$int, $int]", "sorted($ints)", "$ints[$bound:$bound]", "list(range($small))"),
        *("[n for n in range($int % 7)]", "[$int for $each in $words if $cond]"),
    ],
    "table": ["{$each: $int for $each in $words}", "{'a': $int, 'the': $int}", "{$str: $int, $str: $int}", "RANKS"],
    "date": ["date.fromisoformat($day)", "datetime.strptime($day, '%Y-%m-%d')", "($date + timedelta(days=$int))"],
    "day": ["'2027-01-02'", "('2024-02-' + $digits.zfill(2))", "f'2027-{$intname:02}-01'"],
    "floats": ["[$float for $each in $words]", "[$number for $each in $words]", "[$float, $float]", "sorted($floats)"],
    "match": ["re.$search($pattern, $str)", "re.$search($pattern, $str, $flags)", "$compiled.$search($str)"],
    "maybestr": ["LABELS.get($int)", "($str if $cond else None)", "($str or None)"],
    "maybe": ["$maybestr", "RANKS.get($str)", "PRICES.get($str)", "ODDS.get($key)", "($int if $cond else None)"],
    "scalar": [*["$str", "$int", "$float"] * 3, "$bool", "$maybe", "($scalar or $scalar)", "($scalar and $scalar)"],
    "key": [*["$str"] * 5, "$int", "$int", "$scalar", "($str, $int)", "($scalar, $scalar)", "(($str,), $bool)", "None"],
    "any": [
        *("$scalar", "$scalar", "$scalar", "$int", "$int", "$float", "$float", "$str", "$bool", "1", "$words", "$ints"),
        *("($any, $any)", "($number, 1)", "{'a': $any, 'b': $any}", "($any if $cond else $any)", "[$any, $any]"),
        *("$str.partition($sep)", "re.findall($groups, $str)", "tuple($words)", "()", "$table", "$date"),
        *("json.loads($digits)", "list(zip($words, $ints))", "{**$table, 'a': $any}", "dict(a=$any)"),
        *("($any, *$words)", "$floats", "(($int, $str) + ($float,))", "list(zip($words, $words, $ints))"),
        *("list(zip(($int, $str), ('a', 'b')))", "dict(zip(('a', 'b'), $words))", "list(enumerate($words, $small))"),
        *("list(itertools.pairwise($ints))", "tuple([$int, $str])", "list(iter(($int, $str)))", "list({'a': $int})"),
        *("re.$search($groups, $str).groups()", "re.$search($named, $str).groupdict()", "sorted(zip($floats, $words))"),
        *("[m.group() for m in re.finditer($pattern, $str)]", "[m[0] for m in $compiled.finditer($str)]"),
        *("list(zip($words, $ints, strict=True))", "list(zip(($int, $str), [$any, $any], strict=True))"),
        *("list(zip(*zip($words, $ints)))", "heapq.nlargest($small, $ints)", "sorted(set(zip($ints, $words)))"),
        *("len(set(zip($floats, $words)))", "$extreme(zip($ints, $words), default=None)"),
        *("($any, $any)[$bound:$bound]", "{'a': $any}.get($text, $any)"),
    ],
}

# What a reducer makes of `$values`, by the type of one value. `$item` is a number that is computed from one.
AGGREGATES = {
    "number": [
        *("sum($values)", "sum($values)", "$extreme($values)", "$extreme($values)", "sum($values, $int)"),
        *("$extreme($values, default=0)", "len(set($values))", "any($values)", "all($values)"),
        *("sorted($values)[$index]", "statistics.mean($values)", "math.fsum($values)"),
    ],
    "str": ["$extreme($values)", "len(set($values))", "$text.join($values)", "max($values, key=len)"],
    "tuple": ["$extreme($values)", "len(set($values))", "max($values, key=lambda v: v[1])"],
    "any": [
        *("sum(1 for _ in $values)", "len(list($values))", "next(iter($values))", "list($values)[$index]"),
        *("sum($item for $one in $values)", "sum($item for $one in $values)", "sum([$item for $one in $values])"),
        *("$extreme($item for $one in $values)", "sum($item for $one in $values if $cond)"),
        *("sum(1 for $one in $values if $cond)", "len({$scalar for $one in $values})"),
        *("$extreme($str for $one in $values)", "$extreme(($item for $one in $values if $cond), default=None)"),
        *("any($cond for $one in $values)", "len(set($str for $one in $values))"),
    ],
}
OF_A_LIST = ["len(values)", "len(values)", "values[0]", "values[-1]", "values[$index]"]

# Associative operations on `$a` and `$b`, by their type.
_OF_ORDERED = [
    *("min($a, $b)", "max($a, $b)", "max($b, $a)", "($a if $a > $b else $b)", "($a if $a <= $b else $b)"),
    *("($b if $b < $a else $a)", "($b if $a < $b else $a)", "$a", "$b"),
]
_SUMS = ["($a + $b)", "($a + $b)", "($a + $b)", "($b + $a)"]
OPERATIONS = {
    "int": [
        *(*_SUMS, *_SUMS, *_OF_ORDERED, "($a * $b)", "($a | $b)", "($a & $b)", "($a ^ $b)", "($a or $b)"),
        "($a + $b + 1)",
    ],
    "half": [*_SUMS, *_SUMS, *_OF_ORDERED],
    "float": _OF_ORDERED,
    "bool": [*_SUMS, *_OF_ORDERED, "($a or $b)", "($a and $b)", "($a | $b)", "($a & $b)"],
    "str": [*_SUMS, *_OF_ORDERED, "($a + ',' + $b)", "($a or $b)", "($a if len($a) >= len($b) else $b)"],
}

# A neutral zero, how a value is added to `$a`, and how two results merge.
ACCUMULATORS = [
    ("0", "$a + $int", "$a + $b"),
    ("0", "$a + 1", "$a + $b"),
    ("0", "($a + $int if $cond else $a)", "$a + $b"),
    ("float('-inf')", "max($a, $number)", "max($a, $b)"),
    ("''", "max($a, $str)", "max($a, $b)"),
    ("False", "($a or $bool)", "($a or $b)"),
]
