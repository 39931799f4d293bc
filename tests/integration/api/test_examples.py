"""Each example runs by the very command that its docstring gives."""

import ast
import json
import shlex
from collections import Counter
from pathlib import Path

import pytest

from tests.support.cli import kubereduce

ROOT = Path(__file__).parents[3]
WORDS = Counter(word for path in (ROOT / "examples/data/text").iterdir() for word in path.read_text().split())


def session(visitor, start, end, clicks):
    return {"key": visitor, "value": {"start": f"2024-03-{start}:00", "end": f"2024-03-{end}:00", "clicks": clicks}}


def rows(pairs):
    return [{"key": key, "value": value} for key, value in sorted(pairs.items())]


EXPECTED = {
    "wordcount": rows(WORDS),
    "log_rollup": [
        "hour,page,requests,errors,bytes",
        "2024-03-04T09,/,2,0,5120",
        "2024-03-04T09,/search,3,1,4258",
        "2024-03-04T10,/,1,0,5120",
        "2024-03-04T10,/basket,3,1,1585",
    ],
    "sessions": [
        session("v1", "04T09:00", "04T09:45", 3),
        session("v1", "04T14:00", "04T14:00", 1),
        session("v2", "04T09:10", "04T09:40", 2),
        session("v3", "04T23:55", "05T00:05", 2),
    ],
    "join": rows({"garden": 5800, "kitchen": 10700}),
    "best_sellers": [*rows({"p4": "lighting"}), {"p1": 2, "p3": 2}],
    "mean": [*rows({"harbour": 9.5, "summit": -3.0, "valley": 7.5}), 5.0],
    "streaming_awk": ["200\t15483", "304\t0", "500\t310", "503\t290"],
}


def test_every_example_has_an_expected_output():
    assert {path.stem for path in (ROOT / "examples").glob("*.py")} == {
        *EXPECTED,
        "embed",
    }  # That one downloads a model.


@pytest.mark.parametrize("name", EXPECTED)
def test_example(name):
    docstring = ast.get_docstring(ast.parse((ROOT / f"examples/{name}.py").read_text()))
    command = shlex.split(docstring[docstring.index("kubereduce run") :].replace("\\\n", ""))
    done = kubereduce(*command[1:], "--split-size", "100", "--partitions", "1", cwd=ROOT)
    assert done.returncode == 0, done.stderr
    lines = done.stdout.splitlines()
    assert (lines if isinstance(EXPECTED[name][0], str) else list(map(json.loads, lines))) == EXPECTED[name]
    assert "warning" not in done.stderr.lower()
