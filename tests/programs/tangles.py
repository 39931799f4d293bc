"""Writes bodies with plain arithmetic and tangled control flow, and regular expressions with text to match."""

VARIABLES = ["a", "b", "c", "x", "y"]
ALPHABET = "aab1 _-.A"

_TERMS = ["$v", "$v", "$v", "$v", "1", "2", "$v + $v", "$v % 3", "$v - 1", "len(xs)", "6 // $v", "($v or $v)", "-$v"]
_TERMS += ["sum($v for $v in $items)", "len([$v for $v in $items if $test])", "next(it, 0)", "($v := $v + 1)", "0.5"]
_TERMS += ["($v if $test else $v)", "max($items, default=$v)", "xs[$v % 3]", "twice($v)", "any($test for $v in $items)"]
_TESTS = ["$v > $v", "$v % 2", "$v", "not $v", "$v == 1", "$v < 3 and $v", "$v in xs", "$v < $v < 5", "($v := $v - 1)"]
_ITEMS = ["xs", "xs", "xs", "xs", "ys", "ys", "(1, 2)", "($v, $v)", "range($v % 4)", "xs[1:]", "it", "[]", "upto($v)"]
_SIMPLE = [
    *("$v = $term", "$v = $term", "$v += $term", "$v += $term", "$v += 1", "$v -= $term", "$v, $v = $term, $term"),
    *("yield $v, $term", "yield $v, $term", "yield key, $v", "yield from ((key, $term) for $v in $items)"),
    *("kr.count('n', $v)", "kr.count('m')", "xs = ys", "ys = [$term for $v in $items]", "$v = $v = $term", "$term"),
    *("it = iter($items)", "it = ($term for $v in $items)", "it = map(lambda n: n + $v, $items)", "$v, *ys = xs"),
]
_HELPERS = [
    "def twice(n):",
    "    kr.count('twice')",
    "    for step in (1, 2):",
    "        if n < step:",
    "            return step",
    "    return 2 * n",
    "def upto(n):",
    "    for step in range(3):",
    "        if step >= n:",
    "            return",
    "        yield step",
]


def tangle(random):
    """A mapper of `(number, number, list, list)`. Its few variables are used in every way, and some too early."""
    rare = random.sample(_SIMPLE[10:], 2)
    holes = {
        "v": random.sample(VARIABLES, random.choice([2, 3, 5])),
        "term": _TERMS[:6] + random.sample(_TERMS[6:], 3),
        "test": random.sample(_TESTS, 3),
        "items": random.sample(_ITEMS, 4),
    }

    def fill(form):
        start, hole, rest = form.partition("$")
        name = next((name for name in holes if hole and rest.startswith(name)), "")
        return start + fill(random.choice(holes[name])) + fill(rest.removeprefix(name)) if name else form

    def block(depth, in_loop):
        lines = [line for _ in range(random.choice([1, 2, 2, 3])) for line in statement(depth, in_loop)]
        ending = [random.choice(["continue", "break", "return"] if in_loop else ["return"])] * (random.random() < 0.12)
        return [f"    {line}" for line in lines + ending]

    def statement(depth, in_loop):
        kind = random.choice(["simple"] * 5 + ["if", "if", "for", "for", "for", "try"] * (depth > 0))
        if kind == "simple":
            return [fill(random.choice(_SIMPLE[:10] + rare))]
        head = {"if": "if $test:", "for": "for $v in $items:", "try": "try:"}[kind]
        lines = [fill(head), *block(depth - 1, in_loop or kind == "for")]
        lines += ["except (ArithmeticError, LookupError, NameError):", *block(0, in_loop)] if kind == "try" else []
        return lines + (["else:", *block(depth - 1, in_loop)] if random.random() < 0.25 else [])

    while True:
        start = ["a, b, xs, ys = value", "it = iter(ys)", *(f"{name} = 0" for name in "cxy" if random.random() < 0.9)]
        body = [
            *(f"    {line}" for line in start),
            *block(random.choice([1, 2, 2, 3]), False),
            fill("    yield $v, $v"),
        ]
        source = "\n".join([*_HELPERS, "def function(key, value):", *body, ""])
        try:
            compile(source, "", "exec")
        except SyntaxError:  # A := where Python allows none.
            continue
        return source


def pattern(random, depth=2):
    atoms = [*"aab1 _-A.", r"\.", r"\w", r"\W", r"\d", r"\s", r"\S", "[ab]", "[^a]", "[a-z]", "[^ ]"]

    def piece():
        if random.random() < 0.12:
            return random.choice(["^", "$", r"\b", r"\b", r"\B", r"\A", r"\Z"])
        is_group = depth and random.random() < 0.35
        atom = f"({random.choice(['', '', '?:'])}{pattern(random, depth - 1)})" if is_group else random.choice(atoms)
        repeat = random.choice(["", "", "", "", "+", "+", "*", "?", "{2}", "{1,2}", "{0,1}"])
        repeat = repeat if depth < 2 or not is_group else repeat and "?"  # Or Python might backtrack for minutes.
        return atom + repeat + (random.choice(["", "", "", "?"]) if repeat else "")

    choices = range(random.choice([1, 1, 1, 2, 3]))
    return "|".join("".join(piece() for _ in range(random.choice([0, *[1, 2, 3] * 4]))) for _ in choices)


def matcher(random):
    """A mapper of text."""
    uses = ["repr(re.findall(P, value))", "repr(re.split(P, value))", "P.sub('<>', value)"]
    uses += [f"parts(P.{name}(value))" for name in ("search", "match", "fullmatch")]
    flags = random.choice(["0", "0", "0", "re.I", "re.S", "re.M", "re.A"])
    top = [f"P = re.compile({pattern(random)!r}, {flags})", "parts = lambda m: m and repr((m[0], m.groups()))"]
    return "\n".join([*top, "def function(key, value):", f"    yield key, {random.choice(uses)}", ""])
