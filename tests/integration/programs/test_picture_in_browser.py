"""A tree's picture as Chromium draws it, in scripts that are wider than Latin or run the other way."""

from itertools import combinations

import pytest

from kubereduce.programs.tree.picture import svg
from tests.support.browser import measure, needs_browser
from tests.unit.programs.test_model import load

SCHEMA = {
    "attributes": [
        {"name": "年間の平均気温と降水量の比率", "values": None},
        {"name": "고객 등급", "values": ["非常に長い名前の区分その一", "منطقة الشرق", "😀😀😀😀"]},
    ],
    "label": "購入するかどうか",
    "classes": ["购买了这件商品的顾客", "לא קנה"],
}
MEASURING = """page => ({
  width: page.documentElement.width.baseVal.value,
  boxes: [...page.querySelectorAll("rect")]
    .map(box => [box, box.nextElementSibling].map(each => each.getBoundingClientRect())),
  texts: [...page.querySelectorAll("text")].map(text => ({
    text: text.textContent,
    box: text.getBoundingClientRect(),
    lefts: [...Array(text.getNumberOfChars()).keys()].map(at => text.getExtentOfChar(at).x),
  })),
})"""

pytestmark = needs_browser


@pytest.fixture(scope="module")
def picture(tmp_path_factory):
    folder = tmp_path_factory.mktemp("picture")
    (folder / "tree.svg").write_text(svg(load(schema=SCHEMA)))
    return measure(folder, MEASURING, {"tree.svg": 2000})[0]


def test_no_label_leaves_its_box_or_meets_another(picture):
    assert len(picture["boxes"]) == 8
    for box, text in picture["boxes"]:
        assert box["left"] < text["left"] < text["right"] < box["right"] < picture["width"]
    answers = [each["box"] for each in picture["texts"] if each["text"].startswith(("=", "<", ">", "Predicts"))]
    for a, b in combinations([*answers, *(box for box, _ in picture["boxes"])], 2):
        assert a["right"] <= b["left"] or b["right"] <= a["left"] or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]


def test_the_label_column_is_named(picture):
    assert picture["texts"][0]["text"] == "Predicts 購入するかどうか"


def test_weights_follow_a_class_that_is_written_right_to_left(picture):
    leaves = [each for each in picture["texts"] if each["text"].startswith("לא")]
    assert leaves
    for leaf in leaves:
        bracket = leaf["text"].index("(")
        assert leaf["lefts"][bracket:] == sorted(leaf["lefts"][bracket:])
        assert max(leaf["lefts"][: len("לא קנה")]) < leaf["lefts"][bracket]
