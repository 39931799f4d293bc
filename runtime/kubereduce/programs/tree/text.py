"""A model in words: J48's indented tree, and if-then rules."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from kubereduce.programs.tree.arrays import TOLERANCE
from kubereduce.programs.tree.model import Model
from kubereduce.programs.tree.schema import Attribute, Schema

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


@dataclass
class TreeBranch:
    """A node, by the answer that leads to it."""

    depth: int  # 0 for the branches of the root.
    attribute: str
    relation: str
    value: str
    leaf: str | None  # The class and weights, if the node is a leaf.

    @property
    def test(self) -> str:
        return f"{self.attribute} {self.relation} {self.value}"


def branches(model: Model) -> Iterator[TreeBranch]:
    """Every node but the root, depth first."""
    tree, leaves = model.tree, leaf_texts(model)
    parents, first_child, fan_out = tree.parent.tolist(), tree.first_child.tolist(), tree.branches.tolist()
    waiting = [(0, -1)]
    while waiting:
        node, depth = waiting.pop()
        waiting.extend((first_child[node] + index, depth + 1) for index in reversed(range(fan_out[node])))
        if node:
            parent = parents[node]
            attribute = model.schema.attributes[tree.attribute[parent]]
            relation, value = _answer(attribute, node - first_child[parent], tree.threshold[parent])
            yield TreeBranch(depth, printable(attribute.name), relation, value, None if fan_out[node] else leaves[node])


def leaf_texts(model: Model) -> list[str]:
    """Each node as a leaf: `class (weight/misclassified weight)`."""
    texts = []
    for label, weights in zip(model.tree.labels().tolist(), model.tree.counts.tolist(), strict=True):
        total = sum(weights)
        wrong = f"/{_weight(total - weights[label])}" if total - weights[label] > TOLERANCE else ""
        texts.append(f"{printable(model.schema.classes[label])} ({_weight(total)}{wrong})")
    return texts


def tree_lines(model: Model) -> Iterator[str]:
    if len(model.tree) == 1:
        yield f": {leaf_texts(model)[0]}"
    for branch in branches(model):
        yield "|   " * branch.depth + branch.test + (f": {branch.leaf}" if branch.leaf else "")


def rule_lines(model: Model) -> Iterator[str]:
    """A rule a leaf. Of several bounds on one side of a number, only the tightest is kept."""
    if len(model.tree) == 1:
        yield f"IF true THEN {printable(model.schema.label)} = {leaf_texts(model)[0]}"
    path: list[TreeBranch] = []
    for branch in branches(model):
        path[branch.depth :] = [branch]
        if branch.leaf:
            tests = {(step.attribute, step.relation): step.test for step in path}
            yield f"IF {' AND '.join(tests.values())} THEN {printable(model.schema.label)} = {branch.leaf}"


def schema_lines(schema: Schema) -> Iterator[str]:
    for attribute in schema.attributes:
        values = attribute.values
        kind = "numeric" if values is None else f"nominal, {_some_of(values)}{_nearly_numeric(values)}"
        kind += _alike(values or ())
        yield f"{printable(attribute.name)}: {kind}"
    yield f"{printable(schema.label)}: label, {_some_of(schema.classes)}{_alike(schema.classes)}"


def printable(text: str) -> str:
    """Spells out line breaks and control characters, which would garble a terminal or an SVG file."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _some_of(values: tuple[str, ...]) -> str:
    shown = ", ".join(printable(value[:30]) for value in values[:5])
    return f"{len(values):,} value{'s' * (len(values) != 1)} ({shown}{', ...' * (len(values) > 5)})"


def _nearly_numeric(values: tuple[str, ...]) -> str:
    """A hint for a column that only decimal commas, or a word or two such as NA, kept from being numeric."""
    words = [value for value in values if not _NUMBER.fullmatch(value)]
    if words and all(_NUMBER.fullmatch(word.replace(",", ".")) for word in words):
        return "; if these are numbers, see the options types and decimal_mark"
    if 0 < len(words) <= 2 < len(values) - len(words):
        return f"; all numbers but {' and '.join(repr(word[:30]) for word in words)}: see --missing"
    return ""


def _alike(values: tuple[str, ...]) -> str:
    """A hint for one value that may have been typed in two ways."""
    seen: dict[str, str] = {}
    for value in values:
        if (first := seen.setdefault(value.casefold(), value)) != value:
            return f"; {first[:30]!r} and {value[:30]!r} differ only in case, and count as two"
    return ""


def _answer(attribute: Attribute, branch: int, threshold: float) -> tuple[str, str]:
    if attribute.values is not None:
        return "=", printable(attribute.values[branch])
    return ("<=", ">")[branch], f"{round(float(threshold), 6) + 0.0:.6f}".rstrip("0").rstrip(".")


def _weight(weight: float) -> str:
    """Two decimals, with halves rounded up as Java does, on whichever side of the half a float falls."""
    return str(math.floor(weight * 100 + 0.5 + 1e-8) / 100)
