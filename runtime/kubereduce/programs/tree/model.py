"""The stored model: one JSON object, whose nodes are flat lists so that no depth troubles a JSON reader.

Nodes are listed level by level. A test's children are the next nodes not yet claimed by an earlier test.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
import numpy as np

import kubereduce as kr
from kubereduce.programs.tree.arrays import Flags, Floats, Ints
from kubereduce.programs.tree.nodes import Tree
from kubereduce.programs.tree.schema import Schema, TreeSettings

FORMAT = "kubereduce-tree"
VERSION = 1
WEIGHT_DECIMALS = 9  # Beyond these, weights show only the order in which workers added them.


class _ModelHeader(msgspec.Struct):
    format: str
    version: int


class _Document(_ModelHeader):
    schema: Schema
    settings: TreeSettings
    attribute: list[Annotated[int, msgspec.Meta(ge=0)] | None]  # None at a leaf.
    threshold: list[float | None]  # None at a leaf or a nominal test.
    weights: list[list[Annotated[float, msgspec.Meta(ge=0)]]]  # By node and class.


@dataclass
class Model:
    """A single tree, with its nodes in level order."""

    schema: Schema
    settings: TreeSettings
    tree: Tree

    def to_data(self) -> dict[str, Any]:
        tree = self.tree
        leaf = tree.branches == 0
        return {
            "format": FORMAT,
            "version": VERSION,
            "schema": msgspec.to_builtins(self.schema),
            "settings": msgspec.to_builtins(self.settings),
            "attribute": _none_where(leaf, tree.attribute),
            "threshold": _none_where(leaf | np.isnan(tree.threshold), tree.threshold),
            "weights": tree.counts.round(WEIGHT_DECIMALS).tolist(),
        }

    @classmethod
    def from_json(cls, data: bytes, source: str) -> Model:
        try:
            header = msgspec.json.decode(data, type=_ModelHeader)
            if header.format != FORMAT:
                raise ValueError(f"its format is {header.format!r}")
            if header.version != VERSION:
                raise kr.InputError(
                    f"{source} is a version {header.version} model; this release reads version {VERSION}"
                )
            document = msgspec.json.decode(data, type=_Document)
            return cls(document.schema, document.settings, _tree_of(document))
        except (msgspec.MsgspecError, ValueError) as error:
            raise kr.InputError(f"{source} is not a tree model: {error}") from None

    def summary(self) -> dict[str, int]:
        return {
            "rows": round(self.tree.counts[0].sum()),
            "leaves": int((self.tree.branches == 0).sum()),
            "size": len(self.tree),
            "depth": len(self.tree.levels()) - 1,
        }


def read_model(job: kr.Job, path: str) -> Model:
    """Reads the folder that training wrote, or the one file in it."""
    files = job.read(path, format="files").take(2)
    if len(files) != 1:
        raise kr.InputError(f"{path} is not a tree model: it should hold exactly one file")
    return Model.from_json(files[0][1], path)


def _none_where(absent: Flags, values: Ints | Floats) -> list[float | None]:
    return [None if lacks else value for lacks, value in zip(absent.tolist(), values.tolist(), strict=True)]


def _tree_of(document: _Document) -> Tree:
    attributes = document.schema.attributes
    size = len(document.attribute)
    if not size or len(document.threshold) != size or len(document.weights) != size:
        raise ValueError("its lists of nodes are empty or differ in length")
    if any(len(weights) != len(document.schema.classes) for weights in document.weights):
        raise ValueError("a node does not have one weight a class")
    for index, threshold in zip(document.attribute, document.threshold, strict=True):
        if index is not None and (
            index >= len(attributes) or (attributes[index].values is None) == (threshold is None)
        ):
            raise ValueError("a test does not fit its attribute")

    tree = Tree.of_leaves(np.array(document.weights, np.float64))
    tree.attribute = np.array([index or 0 for index in document.attribute])
    tree.branches = np.array([0 if index is None else attributes[index].branches for index in document.attribute])
    tree.threshold = np.array(document.threshold, np.float64)
    if tree.branches.sum() != size - 1:
        raise ValueError("its tests do not have one branch a node")
    tree.link_in_level_order(roots=1)
    weight = tree.counts.sum(axis=1)
    if (tree.parent >= np.arange(size)).any() or not weight[0] or not weight[tree.parent[1:]].all():
        raise ValueError("its nodes do not form a tree")
    tree.share[1:] = weight[1:] / weight[tree.parent[1:]]
    return tree
