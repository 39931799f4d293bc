"""Random tables, saved as other programs and people save them, are read right or refused, and never misread."""

import random
import re
from collections import Counter
from dataclasses import dataclass

import pytest

from kubereduce.base.errors import InputError
from kubereduce.io.formats.readers import csv as csv_reader
from tests.support.files import WHOLE, frames, records, save

NAMES = ["id", "name", "when", "Net amount", "city", "note", "n", "größe"]
NUMBERS = [
    lambda n: str(n),
    lambda n: f"-{n}.5",
    lambda n: f"${n},200.50",
    lambda n: f"{n},5 €",
    lambda n: f"{n}%",
    lambda n: f"2024-01-{n % 28 + 1:02}",
    lambda n: f"2024-01-01T10:{n % 60:02}:00.000Z",
    lambda n: f"1/{n % 28 + 1}/2024 9:30 PM",
]
WORDS = ["Ann", "Bo Li", "Zoë", "Ng, Al", 'say "hi"', '12"', '"Go on', 'left."', "a;b", "x|y", "C:\\tmp", "two\nlines"]
HARMLESS = ["trailing delimiter", "backslashes", "blank rows", "quote all"]
DOUBTFUL = ["comments", "title", "wide title", "no header", "no quoting", "short rows", "rule", "joined", "units"]
DOUBTFUL += ["totals", "double spacing"]


@dataclass
class Table:
    text: str
    delimiter: str
    names: list | None
    rows: list
    above: int  # lines above the table
    skipped: int  # lines


def random_table(chance, quirks):
    width, delimiter = chance.randint(2, 4), "\t" if "no quoting" in quirks else chance.choice(",;\t|")
    kinds = [chance.choice([None, None, *NUMBERS]) for _ in range(width)]
    if quirks & {"no header", "wide title", "units", "totals"}:  # Among words alone, these leave no trace.
        kinds[-1] = chance.choice(NUMBERS)
    words = [word for word in WORDS if "\n" not in word or "no quoting" not in quirks]
    if delimiter in "\t|":
        words = [word for word in words if delimiter not in word]
    rows = [[kind(n) if kind else chance.choice(words) for kind in kinds] for n in chance.sample(range(1, 999), 8)]
    rows = rows[: chance.randint(4, 8)]
    if kinds[-1]:
        chance.choice(rows)[-1] = chance.choice(["NA", "NULL", "\\N", "n/a", rows[0][-1]])

    def cell(text):
        if "no quoting" in quirks or not ("quote all" in quirks or set(text) & {delimiter, '"', "\n"}):
            return text
        escaped = text.replace("\\", "\\\\").replace('"', '\\"') if has_backslashes else text.replace('"', '""')
        return f'"{escaped}"'

    def line(cells, end=""):
        return delimiter.join(map(cell, cells)) + end

    has_backslashes = "backslashes" in quirks and any('"' in text for row in rows for text in row)
    names = None if "no header" in quirks else chance.sample(NAMES, width)
    lines = [line(row, delimiter * ("trailing delimiter" in quirks)) for row in rows]
    if "short rows" in quirks:
        at = chance.randrange(1, len(rows))
        lines[at], rows[at][-1] = line(rows[at][:-1]), ""
    others = []

    def insert(at, *added):
        lines[at:at] = added
        others.extend(added)

    if "joined" in quirks and names:
        insert(chance.randint(1, len(lines)), chance.choice(["", "\ufeff"]) + line(names))
    if "totals" in quirks:
        label = chance.choice(["Total", "GRAND TOTAL:", "Sum", "Gesamt"])
        insert(len(lines), line([label, *[""] * (width - 2), chance.choice(["1200", "$1,200.50", "12 €"])]))
    if "units" in quirks and names:
        insert(0, line([*[""] * (width - 1), chance.choice(["kg", "[m/s]", "tonnes"])]))
    elif "rule" in quirks and names:
        insert(0, line([chance.choice("-=") * len(name) for name in names]))
    if "blank rows" in quirks:
        for _ in range(2):
            insert(chance.randint(2, len(lines)), chance.choice(["", "  ", delimiter * (width - 1)]))
    lines[:0] = [line(names)] if names else []
    height = len(lines)
    if "title" in quirks:
        title = "Sales report" + delimiter * chance.choice([0, width - 1])
        insert(0, *[title] * chance.choice([1, 1, 2, 150]), *[""] * chance.randint(0, 1))
    elif "wide title" in quirks and names:
        insert(0, line(["Sales report", "Q1", "draft", "all shops"][:width]))
    if "comments" in quirks:
        comment = delimiter.join(["# made by crm", " do not edit", " ask", " us"][: chance.randint(1, 4)])
        insert(0, *[comment] * chance.choice([1, 2, 150]))
    end = "\r\r\n" if "double spacing" in quirks else chance.choice(["\n", "\r\n", "\r"])
    spacing = 1 + (end == "\r\r\n")
    above, skipped = (len(lines) - height) * spacing, len(others) + len(lines) * (spacing - 1)
    return Table("".join(each + end for each in lines), delimiter, names, rows, above, skipped)


def outcome(path, table, sizes=(WHOLE, WHOLE), columnar=False, **options):
    """Whether the table came back whole, with every other line counted."""
    skipped = Counter()
    found = (frames if columnar else records)(path, *sizes, skipped=skipped, **options)
    rows = [row for frame in found for row in frame.to_dicts()] if columnar else found
    is_named = table.names is None or all(list(row) == table.names for row in rows)
    return is_named and [list(row.values()) for row in rows] == table.rows and skipped.total() == table.skipped


def choices(message, table):
    """The sets of options that a message offers. The user knows the delimiter, the columns and where data starts."""
    offered = [{name: value} for name, value in re.findall(r"(?<= )(\w\w+)=(\w+)", message) if name != "columns"]
    if "set delimiter" in message:
        offered.append({"delimiter": table.delimiter})
    if "set columns" in message and not table.names:
        offered.append({"columns": list("abcd"[: len(table.rows[0])]), "skip_lines": table.above})
    return offered


def advice_that_works(path, table):
    """Follows the messages as a user who knows the file would, one refusal after another."""
    tried = [{}]
    for options in tried:
        try:
            if outcome(path, table, **options):
                return options
            assert options, "misread with no option"
        except InputError as error:
            tried += [more for each in choices(str(error), table) if (more := options | each) not in tried]
        assert len(tried) < 300
    raise AssertionError(f"no advice works, of {tried}")


@pytest.fixture(autouse=True)
def frames_at_any_size(monkeypatch):
    monkeypatch.setattr(csv_reader, "SMALLEST_FRAME", 0)


def check(tmp_path, seed, doubtful):
    chance = random.Random(seed)
    quirks = {*chance.sample(HARMLESS, chance.randint(0, 2)), *chance.sample(DOUBTFUL, doubtful)}
    table = random_table(chance, quirks)
    path = save(tmp_path / "a.csv", table.text)
    options = None
    try:
        options = advice_that_works(path, table)
        sizes = chance.randint(5, 60) * (1 + len(table.text) // 500), chance.randint(1, 90)
        assert outcome(path, table, sizes, columnar=bool(seed % 2), **options)
    except AssertionError as error:
        error.add_note(f"seed {seed}, {quirks}, {options}: {table.text[-600:]!r}")
        raise
    return options


def test_harmless_dialects_need_no_option(tmp_path):
    for seed in range(300):
        assert check(tmp_path, seed, 0) == {}, seed


@pytest.mark.parametrize("doubtful", [1, 2])
def test_other_dialects_are_read_right_or_refused_with_advice_that_works(tmp_path, doubtful):
    for seed in range(300):
        check(tmp_path, seed, doubtful)
