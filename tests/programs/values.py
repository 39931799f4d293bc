"""The records that random programs run on: mostly ordinary values, and those on which Python and columns differ.

A type is a name in `ORDINARY`, a `Many` of one type, or a tuple or dict of types.
"""

# ruff: noqa: RUF001

from math import inf, nan
from typing import NamedTuple

WORDS = ["the", "a", "The", "GET", "cat", "x1", "ab", "aba", "b", "error", "/a/b.html", "A-b", "it's", "#tag", "k=v"]
SPACES = ["\t", "  ", "\n", "\r\n", "\x0b", "\x0c", "\x1c", "\x1f", "\x85", "\xa0", "\u1680", "\u2028", "\u3000"]
NOT_SPACES = ["\x00", "\x7f", "\u180e", "\u200b", "\ufeff"]
ODD_CASES = [*"ßẞİıΣςǅﬁŉ\u212aſⅧⓐª\u0345\u1c89", "ΟΔΟΣ", "aΣ."]
ODD_WORDS = [*ODD_CASES, *"é😀\uffff²½٣_\\.,'", "", "e\u0301", "日本", "$1", "aaa"]

ORDINARY = {
    "int": [0, 1, 1, 2, 3, 5, 7, 10, 42, 200, 404, 1999, -1, -3, -10],
    "float": [0.0, 0.1, 0.5, 1.0, 1.5, 2.5, 2.675, 3.14, 19.99, 100.0, 1e6, -0.5, -2.25, -7.3],
    "half": [0.0, 0.5, 1.0, 1.5, 2.25, 8.0, -0.5, -3.0],  # Their sums are exact, in any order.
    "small": [0, 1, 1, 2, 3, 4, 5, -1],
    "bool": [True, False],
    "str": [*WORDS, "a b", "a,b,c", "to be or not", " padded ", "2027-01-02", "12", "10.0.0.1", "a@b.org"],
    "digits": ["0", "1", "7", "12", "200", "404", "2027", "-3", "-15"],
    "decimal": ["0", "1.5", "2.50", "19.99", "0.1", "-3.25", "7", "1e3", "100"],
}
AWKWARD = {
    "int": [
        *(sign * (2**bits + step) for bits in (31, 32, 53, 62) for step in (-1, 0, 1) for sign in (1, -1)),
        *(2**63 - 1, -(2**63), 1 - 2**63, 3_037_000_500, 10**18, 0, -1, 63, 64),
    ],
    "float": [
        *(nan, -nan, inf, -inf, -0.0, 0.0, 5e-324, 1e-7, 1e-5, 1e15, 1e16, 1e22, 1.7e308, -1.7e308, 0.1 + 0.2),
        *(2.0**53, 2.0**53 + 2, 2.0**63, -(2.0**63), 2.0**64, 0.49999999999999994, -1e-20, 3.5, -1.5),
    ],
    "small": [0, -2, 7],
    "half": [nan, inf, -inf, -0.0, 0.0],
    "bool": [True, False],
    "str": [*ODD_WORDS, *SPACES, *NOT_SPACES, " ", "a\n", "\na", "a\r", "a\nb", "1\n", ",,", " a  b ", "a\x1cb"],
    "digits": [
        *("1_000", " 7 ", "+5", "-0", "007", "٣", "１２", "²", "", "-", "+-1", "1.0", "1e3", "0x1f", "7\n", "\x1c7"),
        *(str(number) for number in (2**53 + 1, 2**63 - 1, 2**63, -(2**63), -(2**63) - 1, 10**40)),
        *("0" * 30 + "1", "7\x00", "_1", "1 2"),
    ],
    "decimal": [
        *("1_0.5", " 2.5 ", "+.5", "5.", ".", "-0", "-0.0", "٣.٥", "", "nan", "-NaN", "inf", "-Infinity", "infinit"),
        *("1e400", "1e-400", "1e", "1E+2", "1,5", "0x1p3", "1.5f", "1d3", "2.5\n", "9007199254740993", "0." + "3" * 40),
        *("2.2250738585072011e-308", "1.00000000000000011102230246251565404236316680908203125", "nan(1)"),
    ],
}
# What a column of the field's usual type cannot hold.
MISFITS = [
    *(None, None, None, True, False, 1, 1.0, 2.5, "7", "", "\ud800", "a\udfffb", 2**63, 2**64, -(2**63) - 1, 10**400),
    *(b"a", (), (1, 2), [], ["a", 1], {}, {"a": 1}),
]


class Many(NamedTuple):
    item: object


class Records:
    """Makes values of a type. Each batch has its own rates of trouble, since a misfit changes its whole column."""

    def __init__(self, random):
        self.random = random
        self.awkward = random.choice([0, 0.1, 0.1, 0.3, 0.7])
        self.absent = random.choice([0, 0, 0, 0, 0.08])
        self.misfit = random.choice([0, 0, 0, 0, 0, 0.04])

    def value(self, kind):
        random = self.random
        if random.random() < self.misfit:
            return random.choice(MISFITS)
        if random.random() < self.absent / 2:
            return None
        match kind:
            case Many(item):
                return [self.value(item) for _ in range(random.choice([0, 1, 2, 2, 3, 4]))]
            case tuple():
                return tuple(map(self.value, kind))
            case dict():
                return {name: self.value(each) for name, each in kind.items() if random.random() >= self.absent}
            case "line":
                return self._joined([random.choice(["str", "str", "digits"]) for _ in range(random.randrange(7))], " ")
            case "log":
                return self._joined(["word", "digits", "decimal", "word"], " ")
            case "commas":
                return self._joined(["word", "digits", "decimal", "word"], ",")
        return self._scalar(kind)

    def key(self, kind):
        return tuple(map(self.key, kind)) if isinstance(kind, tuple) else self._scalar(kind)

    def _scalar(self, kind):
        is_awkward = self.random.random() < self.awkward
        if kind == "word":
            return self.random.choice(AWKWARD["str"] if is_awkward else WORDS)
        if kind == "str" and is_awkward and self.random.random() < 0.5:
            return "".join(self.random.choice(self.random.choice([WORDS, AWKWARD["str"]])) for _ in range(3))
        return self.random.choice((AWKWARD if is_awkward else ORDINARY)[kind])

    def _joined(self, kinds, separator):
        if separator == " " and self.random.random() < self.awkward:
            separator = self.random.choice([*SPACES, *NOT_SPACES])
        ending = self.random.choice(SPACES) if self.random.random() < self.awkward / 2 else ""
        return separator.join(map(self._scalar, kinds)) + ending
