"""Writes a random mapper, reducer or fold operation, and its input. A seed always gives the same ones."""

import re
from contextlib import contextmanager
from random import Random
from typing import NamedTuple

from tests.programs import tangles
from tests.programs.grammar import ACCUMULATORS, AGGREGATES, FORMS, LITERALS, OF_A_LIST, OPERATIONS
from tests.programs.values import Many, Records

ALL_FORMS = [form for kind, forms in FORMS.items() for form in forms if kind not in ("match", "cond")]

_HOLE = re.compile(r"(?<!['\\])\$([a-z]+)")
_RECORDS = 24
_ROW = {"name": "str", "text": "line", "count": "digits", "price": "decimal"}
_TYPED_ROW = {"name": "str", "count": "int", "price": "float", "ok": "bool"}
_EVENT = {"kind": "str", "n": "int", "user": {"name": "str", "score": "float"}, "tags": Many("str"), "ids": Many("int")}
_EVERYTHING = ("digits", "decimal", "str", "line", "int", "int", "float", "float", "bool", "bool")
_EVERYTHING += (Many("str"), Many("int"), Many("float"))
_MAPPED = [
    *[("str", "line")] * 3,
    *(
        ("str", kind)
        for kind in ("log", "commas", _ROW, _TYPED_ROW, _EVENT, _EVENT, "int", "float", "digits", "decimal")
    ),
    ("int", ("str", "int", "float")),
    (("str", "int"), ("float", ("int", "bool"))),
    ("str", Many("str")),
]
_REDUCED = ["int", "int", "int", "float", "float", "bool", "str", ("int", "float"), ("str", "int"), _TYPED_ROW]
_FOLDED = [
    *OPERATIONS,
    "int",
    ("int", "int"),
    ("half", "int"),
    ("str", "float", ("int", "bool")),
    {"n": "int", "x": "half"},
]
_GRAMMAR_TYPES = {"line": "str", "log": "str", "commas": "str", "half": "float"}
_FIELDS = ["str", "digits", "decimal", "str"]  # Of a `log` and of `commas`.
_ASSIGNED = ["int", "int", "float", "str", "str", "bool", "words", "maybe"]


class Case(NamedTuple):
    role: str  # map, reduce, fold or aggregate
    source: str  # It defines `function`, which for an aggregate is its merge, zero and add.
    records: list  # Pairs, or for a reducer or a fold each key with its values.


def case_of(seed):
    random = Random(seed)
    writer, records = _Writer(random), Records(random)
    if writer.chance(0.2):
        return case_of_form(random.choice(ALL_FORMS), random.random())
    if writer.chance(0.2):
        kind = ("small", "small", Many("small"), Many("small"))
        return Case("map", tangles.tangle(random), [(number, records.value(kind)) for number in range(_RECORDS)])
    if writer.chance(0.1):
        texts = ["".join(random.choices(tangles.ALPHABET, k=random.randrange(9))) for _ in range(_RECORDS)]
        return Case("map", tangles.matcher(random), list(enumerate([*texts, records.key("str")[:8]])))
    role = random.choice(["map"] * 12 + ["reduce"] * 6 + ["fold"] * 2 + ["aggregate"])
    if role == "map":
        key, value = random.choice(_MAPPED)
        lines = writer.mapper(key, value)
        given = [(records.key(key), records.value(value)) for _ in range(_RECORDS)]
        given *= 3 if writer.chance(0.1) else 1  # Many rows with few values take ways of their own.
    else:
        value = random.choice(_FOLDED if role == "fold" else _REDUCED)
        lines = {"reduce": writer.reducer, "fold": writer.operation, "aggregate": writer.accumulators}[role](value)
        sizes = random.choices([1, 2, 3, 5, 12], k=8)
        given = [
            (f"{records.key('word')}{number}", [records.value(value) for _ in range(size)])
            for number, size in enumerate(sizes)
        ]
    return Case(role, "\n".join([*writer.top, *lines, ""]), given)


def case_of_form(form, seed):
    """A mapper that yields just this, of its record's fields."""
    random = Random(seed)
    writer, records = _Writer(random), Records(random)
    writer.ill_typed, writer.constants = 0, 0
    fields = writer.targets(_EVERYTHING)
    body = [f"{fields} = value", writer.fill(random.choice(["yield key, {}", "yield key, repr({})"]).format(form), 0)]
    given = [(number, records.value(_EVERYTHING)) for number in range(_RECORDS)]
    return Case("map", "\n".join([*writer.top, "def function(key, value):", *_indented(body), ""]), given)


def _indented(lines):
    return [f"    {line}" for line in lines]


class _Writer:
    def __init__(self, random):
        self.random = random
        self.top = []  # Helpers and compiled patterns.
        self.known = []  # The expressions that are in scope, each with its type.
        self.names = 0
        self.ill_typed, self.constants = 0.01, 0.15  # Shares of the operands.
        self.depth = random.choice([1, 1, 2, 2, 3])

    def mapper(self, key, value):
        self.learn("key", key)
        self.learn("value", value)
        if self.chance(0.15):
            return [f"function = lambda key, value: {self.list_of_pairs()}"]
        body = self.opening(value)
        if self.chance(0.12):
            body += [*self.assignment(), self.fill("if $cond:"), "    return None", f"return {self.list_of_pairs()}"]
        else:
            body += self.block(2)
        return ["def function(key, value):", *_indented(body)]

    def reducer(self, value):
        self.learn("key", "str")
        if self.chance(0.15):
            return [f"function = lambda key, values: [(key, {self.aggregate(value)})]"]
        body = self.random.choice([self.one_aggregate, self.one_aggregate, self.aggregates, self.accumulation])(value)
        if self.chance(0.1):
            body = [f"{self.element(value)} = next(values)", *body, *self.yielding()]
        return ["def function(key, values):", *_indented(body)]

    def operation(self, value):
        if isinstance(value, tuple) and self.chance(0.4):
            left, right = ([f"{side}{at}" for at in range(len(value))] for side in "ab")
            merged = ", ".join(map(self.merged, value, left, right))
            body = [f"{', '.join(left)} = a", f"{', '.join(right)} = b", f"return {merged}"]
        elif isinstance(value, str) and self.chance(0.2):
            body = self.random.choice([["a += b", "return a"], ["if a < b:", "    return b", "return a"]])
            body = body if value != "float" else ["if b < a:", "    a = b", "return a"]
        elif isinstance(value, str) and value != "float" and self.chance(0.1):
            return [f"function = {self.random.choice(['operator.add', 'min', 'max'])}"]
        elif self.chance(0.6):
            return [f"function = lambda a, b: {self.merged(value, 'a', 'b')}"]
        else:
            body = [f"return {self.merged(value, 'a', 'b')}"]
        return ["def function(a, b):", *_indented(body)]

    def accumulators(self, value):
        self.learn("value", value)
        self.ill_typed = 0
        zeros, adds, merges = zip(*self.random.choices(ACCUMULATORS, k=self.random.choice([1, 2, 3])), strict=True)

        def spelled(forms):
            return "".join(f"{self.fill(form, 1, a=f'a[{at}]', b=f'b[{at}]')}, " for at, form in enumerate(forms))

        lines = [f"merge = lambda a, b: ({spelled(merges)})", f"add = lambda a, value: ({spelled(adds)})"]
        return [*lines, f"function = merge, ({spelled(zeros)}), add"]

    # Expressions

    def chance(self, share):
        return self.random.random() < share

    def name(self, stem):
        self.names += 1
        return f"{stem}{self.names}"

    @contextmanager
    def scope(self, leaks=0):
        """A variable that leaks from a branch or a loop may have no value, or that of an earlier turn."""
        known = list(self.known)
        yield
        if not self.chance(leaks):
            self.known = known

    def learn(self, expression, kind):
        """Brings into scope all the ways to read a value of this type."""
        match kind:
            case Many(item):
                self.known.append((expression, {"str": "words", "int": "ints", "float": "floats"}[item]))
            case tuple():
                self.known.append((expression, "any"))
                for at, each in enumerate(kind):
                    self.learn(f"{expression}[{self.random.choice([at, at, at - len(kind)])}]", each)
            case dict():
                self.known += [(expression, "any"), (f"{expression}.get('absent')", "maybe")]
                for name, each in kind.items():
                    fallback = {dict: "{}", Many: "[]"}.get(type(each)) or self.literal(_GRAMMAR_TYPES.get(each, each))
                    reads = ["{}[{!r}]", "{}[{!r}]", "{}.get({!r})", "{}.get({!r}, {})", "({}.get({!r}) or {})"]
                    self.learn(self.random.choice(reads).format(expression, name, fallback), each)
                    self.known += [(f"({name!r} in {expression})", "bool"), (f"{expression}.get({name!r})", "maybe")]
            case _:
                self.known.append((expression, _GRAMMAR_TYPES.get(kind, kind)))

    def literal(self, kind):
        return self.random.choice(LITERALS[kind])

    def expression(self, kind, depth):
        if kind not in FORMS:
            return self.literal(kind)
        if self.chance(self.ill_typed):
            kind = self.random.choice(["int", "float", "str", "bool", "maybe", "words"])
        known = [name for name, each in self.known if each == kind or (kind == "str" and each in ("digits", "decimal"))]
        if known and self.chance((1 - self.constants if depth <= 0 else 0.2) if kind in LITERALS else 0.2):
            return self.random.choice(known[-2:] if self.chance(0.4) else known)
        if kind not in LITERALS:  # It is a choice among other types, which costs no depth until it nests.
            form = self.random.choice(FORMS[kind])
            while depth < -1 and f"${kind}" in form:
                form = self.random.choice(FORMS[kind])
            return self.fill(form, depth - (not _HOLE.fullmatch(form)))
        if depth < 0 or (depth == 0 and (known or self.chance(0.2))):
            return f"({self.literal(kind)})"
        if depth > 0 and self.chance(0.05):
            return self.call_of_helper(kind, depth)
        return self.fill(self.random.choice(FORMS[kind]), depth - 1)

    def fill(self, form, depth=None, **given):
        depth = self.depth if depth is None else depth
        with self.scope():
            if "$each" in form:  # What it loops over cannot mention it.
                given["words"], given["each"] = self.expression("words", max(depth, 1)), self.name("w")
                self.learn(given["each"], "str")
            return _HOLE.sub(lambda hole: given.get(hole[1]) or self.filling(hole[1], depth), form)

    def filling(self, hole, depth):
        if hole == "compiled":
            self.top.append(f"{(name := self.name('PATTERN'))} = re.compile({self.literal('pattern')})")
            return name
        if hole.endswith("name"):
            kind = hole.removesuffix("name")
            plain = [name for name, each in self.known if each == kind and "\\" not in name and "{" not in name]
            fallback = {"str": "PREFIX", "int": "LIMIT", "float": "RATE", "bool": "True"}[kind]
            return self.random.choice(plain or [fallback]).replace("'", '"')
        return self.expression(hole, depth)

    def call_of_helper(self, kind, depth):
        name, kinds = self.name("helper"), self.random.choices(["int", "float", "str"], k=2)
        with self.scope():
            self.known = [("x", kinds[0]), ("y", kinds[1])]
            heading, result = f"x, y={self.literal(kinds[1])}", lambda: self.expression(kind, depth - 1)
            if self.chance(0.2):
                lines = [f"{name} = lambda {heading}: {result()}"]
            else:
                early = [self.fill("if $cond:", depth - 1), f"    return {result()}"] if self.chance(0.5) else []
                early += self.counting(0) if self.chance(0.1) else []
                lines = [f"def {name}({heading}):", *_indented([*early, f"return {result()}"])]
        self.top += [*lines, *[f"{name} = partial({name}, y={self.literal(kinds[1])})"] * self.chance(0.1)]
        x, y = (self.expression(each, depth - 1) for each in kinds)
        return self.random.choice([f"{name}({x})", f"{name}({x}, {y})", f"{name}(y={y}, x={x})"])

    def list_of_pairs(self):
        forms = ["[($key, $any)]", "[($key, $any), ($key, $any)]", "[($key, $any)] if $cond else []"]
        forms += ["[($key, $any) for $each in $words]", "(($key, 1) for $each in $words if $cond)"]
        return self.fill(self.random.choice(forms))

    # Statements

    def opening(self, value):
        """Takes the record apart, as programs do first."""
        if isinstance(value, tuple) and self.chance(0.6):
            return [f"{self.targets(value)} = value"]
        if value not in ("log", "commas"):
            return []
        split = "value.split(',')" if value == "commas" else self.random.choice(["value.split()", "value.split(' ')"])
        if self.chance(0.3):
            return [f"{self.targets(_FIELDS)} = {split}"]
        if self.chance(0.2):
            self.learn("rest", Many("str"))
            return [f"{self.targets(_FIELDS[:2])}, *rest = {split}"]
        self.learn("fields", Many("str"))
        self.known += [(f"fields[{at}]", kind) for at, kind in enumerate(_FIELDS)]
        return [f"fields = {split}", *(["if len(fields) < 4:", "    return"] if self.chance(0.5) else [])]

    def targets(self, kinds):
        names = [self.name("v") for _ in kinds]
        for name, kind in zip(names, kinds, strict=True):
            self.learn(name, kind)
        return ", ".join(names)

    def block(self, nesting, in_loop=False):
        """It yields somewhere."""
        with self.scope(leaks=0.2):
            lines = []
            for _ in range(self.random.choice([0, 0, 0, 1, 1, 2])):
                simple = [self.assignment, self.assignment, self.counting, self.yielding, lambda: self.leaving(in_loop)]
                lines += self.random.choice([*simple, self.reassignment, self.choice_of_value])()
            if not nesting or self.chance(0.45):
                return lines + self.yielding()
            rare = [self.matching, self.attempt, self.iterating, self.gathering]
            nested = self.random.choice([self.branch] * 4 + [self.loop] * 5 + [self.carrying] * 2 + rare)
            return lines + nested(nesting - 1, in_loop) + (self.yielding() if self.chance(0.2) else [])

    def assignment(self):
        if self.chance(0.15):
            form, kinds = self.random.choice(
                [
                    ("$str.partition($sep)", ["str"] * 3),
                    ("$str.split($sep, 1)", ["str"] * 2),
                    ("$int, $str", ["int", "str"]),
                    ("divmod($int, $divisor)", ["int"] * 2),
                ]
            )
        else:
            kinds = [self.random.choice(_ASSIGNED)]
            form = f"${kinds[0]}"
        value = self.fill(form)
        return [f"{self.targets(kinds)} = {value}"]

    def reassignment(self):
        """Perhaps of a variable from outside the loop or branch, which then carries state."""
        variables = [
            (name, kind) for name, kind in self.known if re.fullmatch(r"v\d+", name) and kind in _ASSIGNED[:-1]
        ]
        if not variables:
            return self.assignment()
        name, kind = self.random.choice(variables)
        line = self.fill(f"{name} {self.random.choice(['=', '+='])} ${kind}", 1)
        return [self.fill("if $cond:"), f"    {line}"] if self.chance(0.5) else [line]

    def choice_of_value(self):
        """Without the `else`, the variable may be unbound."""
        name, kind = self.name("v"), self.random.choice(["int", "float", "str", "scalar"])
        heads = ["if $cond:", *["elif $cond:"] * self.chance(0.3), *["else:"] * self.chance(0.9)]
        lines = [self.fill(line) for head in heads for line in (head, f"    {name} = ${kind}")]
        self.learn(name, kind)
        return lines

    def counting(self, depth=1):
        forms = ["kr.count($counter)", "kr.count($counter)", "kr.count($counter, $int)", "kr.count($str)"]
        return [self.fill(self.random.choice(forms), depth)]

    def yielding(self):
        if self.chance(0.08):
            return [f"yield from ({self.list_of_pairs()})"]
        return [
            self.fill(self.random.choice(["yield $key, $any", "yield $key, $any", "yield key, $any", "yield $key, 1"]))
        ]

    def leaving(self, in_loop):
        ways = ["continue"] * 6 + ["break", "return"] if in_loop else ["return"] * 7 + ["raise ValueError(key)"]
        if self.chance(0.05):
            return [self.fill("assert $cond")]
        counted = self.counting() if self.chance(0.3) else []
        return [self.fill("if $cond:"), *_indented([*counted, self.random.choice(ways)])]

    def branch(self, nesting, in_loop):
        heads = ["if $cond:", *["elif $cond:"] * self.chance(0.2), *["else:"] * self.chance(0.5)]
        return [line for head in heads for line in (self.fill(head), *_indented(self.block(nesting, in_loop)))]

    def loop(self, nesting, _in_loop):
        form, kinds = self.random.choice(
            [
                *[("$words", ["str"])] * 9,
                ("$ints", ["int"]),
                ("$str", ["str"]),
                ("($str, $str)", ["str"]),
                ("range(len($words))", ["int"]),
                ("enumerate($words)", ["int", "str"]),
                ("enumerate($words, 1)", ["int", "str"]),
                ("zip($words, $words[1:])", ["str", "str"]),
                ("re.findall($groups, $str)", ["str", "str"]),
                ("$table.items()", ["str", "int"]),
                ("Counter($words).items()", ["str", "int"]),
                ("itertools.pairwise($words)", ["str", "str"]),
                ("itertools.combinations($words[:5], 2)", ["str", "str"]),
            ]
        )
        items = self.fill(form)
        with self.scope(leaks=0.2):
            lines = [f"for {self.targets(kinds)} in {items}:", *_indented(self.block(nesting, True))]
        return lines + (["else:", *_indented(self.yielding())] if self.chance(0.1) else [])

    def carrying(self, nesting, in_loop):
        """A loop whose turns share a variable."""
        kind = self.random.choice(["int", "int", "float", "str"])
        start, name = self.fill(f"${kind}", 0), self.name("v")
        if self.chance(0.5):
            self.learn(name, kind)
        loop = self.loop(nesting, in_loop)
        with self.scope():
            self.learn(re.match(r"for (\w+)", loop[0])[1], "scalar")
            line = self.fill(f"{name} {self.random.choice(['=', '+=', '+='])} ${kind}", 1)
        at = self.random.choice([at for at, each in enumerate(loop) if at and not re.match(" *(el|except)", each)])
        loop.insert(at, re.match(" *", loop[at])[0] + line)
        return [f"{name} = {start}", *loop, f"yield key, {name}"]

    def iterating(self, nesting, in_loop):
        """An iterator is used up as it goes, and a generator runs only then."""
        name, helper = self.name("rest"), self.name("helper")
        self.top += [
            f"def {helper}(items):",
            "    for item in items:",
            "        if item:",
            "            yield item.lower()",
        ]
        makers = ["iter($words)", "($str for $each in $words)", "map(str.upper, $words)", f"{helper}($words)"]
        uses = ["yield key, next($it, None)", "yield key, list($it)", "yield key, any($it)", "yield key, 'a' in $it"]
        uses += ["for word in $it: yield word, 1", "for word in $it: break", "yield key, list(zip($it, $it))"]
        lines = [self.fill(f"{name} = {self.random.choice(makers)}"), *self.reassignment()]
        lines += [self.fill(use, it=name) for use in self.random.choices(uses, k=self.random.choice([1, 1, 2]))]
        return lines + self.block(nesting, in_loop)

    def gathering(self, nesting, in_loop):
        """A list or set that is filled here and there, and now and then looked at or shared too early."""
        name, (start, method) = self.name("found"), self.random.choice([("[]", "append"), ("set()", "add")])
        lines = self.block(nesting, in_loop) if self.chance(0.3) else self.loop(nesting, in_loop)
        item = "$key" if method == "add" and self.chance(0.9) else "$any"
        early = [f"other = {name}", f"yield key, len({name})"] if self.chance(0.1) else []
        for line in [f"{name}.{method}({self.fill(item, 1)})", f"{name}.{method}(key)", *early]:
            at = self.random.choice([at for at, each in enumerate(lines) if not re.match(" *(el|except)", each)])
            lines.insert(at, re.match(" *", lines[at])[0] + line)
        return [f"{name} = {start}", *lines, f"yield key, {self.random.choice([name, f'len({name})'])}"]

    def matching(self, nesting, in_loop):
        name, found = self.name("m"), self.fill("re.$search($groups, $str)")
        head = [f"if {name} := {found}:"] if self.chance(0.4) else [f"{name} = {found}", f"if {name}:"]
        with self.scope():
            self.known += [(f"{name}.groups()", "any"), (f"{name}.group(2)", "maybe"), (f"{name}.group(0)", "str")]
            self.known += [(f"{name}.group(1)", "str"), (f"{name}[2]", "str")]
            return [*head, *_indented(self.block(nesting, in_loop))]

    def attempt(self, nesting, in_loop):
        caught = self.random.choice(["ValueError", "ValueError", "(KeyError, IndexError)", "Exception"])
        handler = self.random.choice([self.counting(), ["pass"], ["continue" if in_loop else "return"]])
        return ["try:", *_indented(self.block(nesting, in_loop)), f"except {caught}:", *_indented(handler)]

    # Reducers and folds

    def element(self, value):
        """What a loop over the values assigns to. Its parts come into scope."""
        if isinstance(value, tuple) and self.chance(0.5):
            return self.targets(value)
        self.learn(name := self.name("v"), value)
        return name

    def item(self):
        numbers = [name for name, kind in self.known if kind in ("int", "float", "bool")]
        return self.random.choice(numbers) if numbers and self.chance(0.6) else self.expression("number", 1)

    def aggregate(self, value, also=()):
        family = "tuple" if isinstance(value, tuple) else "number" if value in ("int", "float", "bool") else value
        own = [] if isinstance(value, dict) else AGGREGATES[family]
        form = self.random.choice(self.random.choice([own or AGGREGATES["any"], AGGREGATES["any"], *also]))
        with self.scope():
            given = {"one": self.element(value), "item": self.item()} if "$one" in form else {}
            return self.fill(form, 1, values="values", **given)

    def one_aggregate(self, value):
        if self.chance(0.6):
            return [f"yield key, {self.aggregate(value)}"]
        return [f"total = {self.aggregate(value)}", *self.results(["total"])]

    def aggregates(self, value):
        """Without the `list`, the values are used up by the first."""
        lines = ["values = list(values)"] if self.chance(0.95) else []
        if value in ("int", "float") and self.chance(0.3):
            return [*lines, "yield key, sum(values) / len(values)"]
        names = [self.name("total") for _ in range(self.random.choice([1, 2, 2, 3]))]
        return [*lines, *(f"{name} = {self.aggregate(value, [OF_A_LIST])}" for name in names), *self.results(names)]

    def accumulation(self, value):
        steps = [
            ("0", "$total += $item"),
            ("0", "$total += 1"),
            ("0.0", "$total = $total + $item"),
            ("0", "$total = max($total, $item)"),
            ("float('inf')", "$total = min($total, $item)"),
            ("0", "if $cond: $total += $item"),
            ("0", "if $item > $total: $total = $item"),
            ("None", "if $total is None or $item < $total: $total = $item"),
            ("None", "$total = $item"),
        ]
        chosen = {self.name("total"): step for step in self.random.choices(steps, k=self.random.choice([1, 2]))}
        with self.scope():
            loop = [f"for {self.element(value)} in values:"]
            loop += [f"    {self.fill(step, 1, total=name, item=self.item())}" for name, (_, step) in chosen.items()]
        return [*(f"{name} = {start}" for name, (start, _) in chosen.items()), *loop, *self.results(list(chosen))]

    def results(self, names):
        first, last = names[0], names[-1]
        forms = [
            [f"yield key, ({', '.join(names)})"],
            [f"return [(key, ({', '.join(names)}))]"],
            [f"yield key, {first} / {last}"],
            [f"yield key, round({first} / {last}, 2) if {last} else None"],
            [f"yield {first}, key"],
            [f"yield $key, {{'first': {first}, 'last': {last}}}"],
            [f"if {first} $order $int:", f"    yield key, {last}"],
            [f"yield (key, 'a'), {first}", f"yield (key, 'b'), {last}"],
            ["kr.count($counter)", f"yield key, {last}"],
        ]
        return [self.fill(line, 1) for line in self.random.choice(forms)]

    def merged(self, value, a, b):
        if isinstance(value, dict):
            fields = (
                f"{name!r}: {self.merged(each, f'{a}[{name!r}]', f'{b}[{name!r}]')}" for name, each in value.items()
            )
            return f"{{{', '.join(fields)}}}"
        if not isinstance(value, tuple):
            return self.fill(self.random.choice(OPERATIONS[value]), a=a, b=b)
        if self.chance(0.25):
            forms = ["$extreme($a, $b)", "($a if $a[0] >= $b[0] else $b)", "max($a, $b, key=lambda v: v[1])"]
            return self.fill(self.random.choice(forms), a=a, b=b)
        return f"({', '.join(self.merged(each, f'{a}[{at}]', f'{b}[{at}]') for at, each in enumerate(value))})"
