"""Random programs give in columns exactly what they give in Python. `python -m tests.programs` runs more of them."""

from collections import Counter

from kubereduce.engine.vectorize.rules.table import RULES
from tests.programs.grammar import LITERALS, OPERATORS
from tests.programs.judging import judge
from tests.programs.shrinking import story
from tests.programs.writing import ALL_FORMS, Case, case_of, case_of_form

# With these, no rule declines.
PLAIN = {"pattern": "'[a-z]'", "group": "'(.)'", "groups": "'(.)(.)?'", "text": "'a'", "small": "1", "index": "0"}
PLAIN_SEED = 1
LOOP = Case("reduce", "def function(k, v):\n n = 0\n for x in v: n += x\n yield k, n\n", [("a", [1, 2]), ("b", [3])])
FILLING = LOOP._replace(source="def function(k, v):\n s = set()\n for x in v: s.add(x)\n yield k, len(s)\n")
DISTINCT = Case(
    "map",
    "from kubereduce.pairs.equality import value_as_key\n"
    "def function(k, v):\n yield value_as_key({'b': [k, v], 'a': (v,)}), 1\n",
    [("a", 1), ("b", None)],
)


def test_random_programs_agree_with_python_and_mostly_run_in_columns():
    in_columns, records = Counter(), Counter()
    for seed in range(300):
        difference, mode = judge(case := case_of(seed))
        assert not difference, story(seed)
        in_columns[case.role] += mode.in_columns
        records[case.role] += mode.in_columns + mode.interpreted
    assert all(in_columns[role] > 0.6 * records[role] for role in ("map", "reduce", "fold")), (in_columns, records)


def spellings(form):
    """With each of its operators in turn."""
    hole = next((hole for hole in OPERATORS if f"${hole}" in form), None)
    return [form.replace(f"${hole}", each) for each in dict.fromkeys(LITERALS[hole])] if hole else [form]


def test_the_grammar_reaches_every_rule(monkeypatch):
    unused = set()

    def watched(function, rule):
        unused.add(name := f"{rule.compute.__name__} for {function.__qualname__}")

        def compute(*arguments):
            if (result := rule.compute(*arguments)) is not None:
                unused.discard(name)
            return result

        return rule._replace(compute=compute)

    for function, rules in list(RULES.items()):
        monkeypatch.setitem(RULES, function, [watched(function, rule) for rule in rules])
    for hole, literal in PLAIN.items():
        monkeypatch.setitem(LITERALS, hole, [literal])
    for case in [
        LOOP,
        FILLING,
        DISTINCT,
        *(case_of_form(each, PLAIN_SEED) for form in dict.fromkeys(ALL_FORMS) for each in spellings(form)),
    ]:
        assert not judge(case._replace(records=case.records[:3])).difference, case.source
    assert not unused, f"add forms to tests/programs/grammar.py for {sorted(unused)}"
