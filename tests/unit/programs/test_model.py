"""The stored model, and the ways to show it."""

import ast
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

import kubereduce as kr
from kubereduce.programs.tree.model import Model
from kubereduce.programs.tree.picture import svg
from kubereduce.programs.tree.text import rule_lines, tree_lines

DOCUMENT = {
    "format": "kubereduce-tree",
    "version": 1,
    "schema": {
        "attributes": [{"name": "x", "values": None}, {"name": "tag", "values": ["<b>&", "two\nlines", "unseen"]}],
        "label": "class",
        "classes": ["a", "b"],
        "missing": ["NA"],
    },
    "settings": {"pruned": True, "confidence": 0.25, "min_rows": 2, "max_depth": None},
    "attribute": [0, 0, 1, None, None, None, None, None],
    "threshold": [5.0, -0.25, None, None, None, None, None, None],
    "weights": [[8, 8.125], [3, 2], [5, 6.125], [3, 0], [0, 2], [5, 0.125], [0, 6], [0, 0]],
}


def load(**changes):
    return Model.from_json(json.dumps(DOCUMENT | changes).encode(), "m")


def texts_in(picture):
    return [element.text for element in ElementTree.fromstring(picture).findall("{*}text")]


def test_a_stored_model_comes_back_the_same():
    assert json.loads(json.dumps(load().to_data())) == DOCUMENT


def test_the_text_form():
    assert list(tree_lines(load())) == [
        "x <= 5",
        "|   x <= -0.25: a (3.0)",
        "|   x > -0.25: b (2.0)",
        "x > 5",
        "|   tag = <b>&: a (5.13/0.13)",
        "|   tag = two\\nlines: b (6.0)",
        "|   tag = unseen: b (0.0)",
    ]


def test_rules_keep_the_tightest_bound():
    assert list(rule_lines(load()))[:3] == [
        "IF x <= -0.25 THEN class = a (3.0)",
        "IF x <= 5 AND x > -0.25 THEN class = b (2.0)",
        "IF x > 5 AND tag = <b>& THEN class = a (5.13/0.13)",
    ]


def test_the_picture_has_every_node_and_keeps_values_as_text():
    texts = texts_in(svg(load()))
    assert len(texts) == 1 + 8 + 7
    assert {"tag", "= <b>&", "= two\\nlines", "> -0.25", "b (0.0)"} <= set(texts)


def test_a_single_leaf_in_every_form():
    leaf = load(attribute=[None], threshold=[None], weights=[[1, 2]])
    assert list(tree_lines(leaf)) == [": b (3.0/1.0)"]
    assert list(rule_lines(leaf)) == ["IF true THEN class = b (3.0/1.0)"]
    assert texts_in(svg(leaf)) == ["Predicts class", "b (3.0/1.0)"]


def test_a_tree_deeper_than_pythons_stack():
    depth = 1500
    attribute = [0, *[None, 0] * (depth - 1), None, None]
    threshold = [None if index is None else float(node) for node, index in enumerate(attribute)]
    deep = load(attribute=attribute, threshold=threshold, weights=[[1, 1]] * len(attribute))
    assert deep.summary()["depth"] == depth
    assert len(list(tree_lines(deep))) == 2 * depth
    assert len(list(rule_lines(deep))) == depth + 1
    assert len(texts_in(svg(deep))) == 4 * depth + 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 2}, "version 2 model; this release reads version 1"),
        ({"format": "other"}, "its format is 'other'"),
        ({"threshold": [5.0]}, "differ in length"),
        ({"weights": [[1]] * 8}, "one weight a class"),
        ({"weights": [[-1, 1]] * 8}, ">= 0"),
        ({"attribute": [0, 0, 2, *[None] * 5]}, "does not fit its attribute"),
        ({"attribute": [0, 0, *[None] * 6]}, "one branch a node"),
        ({"attribute": [None, 0, None], "threshold": [None, 1, None], "weights": [[1, 1]] * 3}, "do not form a tree"),
    ],
)
def test_a_damaged_model_is_refused(changes, message):
    with pytest.raises(kr.InputError, match=message):
        load(**changes)


@pytest.mark.parametrize("data", [b"", b"x,class\n", b"[1]", b"\x80\x04N."])
def test_another_file_is_not_a_model(data):
    with pytest.raises(kr.InputError, match="m is not a tree model"):
        Model.from_json(data, "m")


def test_trees_use_the_public_api_alone():
    package = Path(kr.__file__).parent / "programs"
    imported = set()
    for path in [*package.glob("tree/*.py"), *package.glob("tree_*.py")]:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                imported.update([node.module] if isinstance(node, ast.ImportFrom) else (a.name for a in node.names))
    ours = {".".join(name.split(".")[:3]) for name in imported if name.startswith("kubereduce")}
    assert ours == {"kubereduce", "kubereduce.programs.tree"}
