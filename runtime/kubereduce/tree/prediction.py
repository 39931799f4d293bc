"""Applies a model to batches of rows. A value that training never saw is treated as a missing one."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

import kubereduce as kr
from kubereduce.tree import cells
from kubereduce.tree.arrays import Floats, Ints, first_greatest
from kubereduce.tree.loading import positions_of, recode
from kubereduce.tree.model import Model
from kubereduce.tree.routing import Walk
from kubereduce.tree.rows import Column, Fragments, Rows

SLICE_CELLS = 1 << 20  # Rows x classes of probabilities held at a time.

Confusion = Counter[tuple[str, str]]  # Rows by actual and predicted class.


class Predictor:
    def __init__(self, model: Model) -> None:
        self._schema = model.schema
        self._tree = model.tree
        self._tested = set(model.tree.attribute[model.tree.branches > 0].tolist())
        self._positions = [positions_of(attribute.values) for attribute in model.schema.attributes]
        distributions = model.tree.distributions()
        self._probabilities = distributions / distributions.sum(axis=1, keepdims=True)

    def annotate(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Pairs for `map_batches`: each row with two more columns, whose names gain `_` until they are new."""
        predicted, probability = self.predict(frame)
        if self._schema.label in frame.columns:
            label, _ = cells.words(frame[self._schema.label])
            kr.count("rows with a label", int((label.levels >= 0)[label.codes].sum()))
        classes = pl.Series("prediction", self._schema.classes)
        for added in (classes.gather(predicted), pl.Series("probability", probability.round(6))):
            name = added.name
            while name in frame.columns:
                name += "_"
            frame = frame.with_columns(added.alias(name))
        return pl.DataFrame({"key": pl.repeat(None, len(frame), eager=True), "value": frame.to_struct()})

    def confusion(self, frame: pl.DataFrame) -> Confusion:
        if self._schema.label not in frame.columns:
            return Counter()
        label, names = cells.words(frame[self._schema.label])
        actual = label.levels[label.codes]
        labelled = actual >= 0
        classes = self._schema.classes
        pairs = actual[labelled].astype(np.int64) * len(classes) + self.predict(frame)[0][labelled]
        found, rows = (array.tolist() for array in np.unique(pairs, return_counts=True))
        return Counter(
            {
                (names[pair // len(classes)], classes[pair % len(classes)]): n
                for pair, n in zip(found, rows, strict=True)
            }
        )

    def predict(self, frame: pl.DataFrame) -> tuple[Ints, Floats]:
        """The position of the likeliest class of each row, and its probability."""
        rows = Rows(list(self._columns(frame)), np.ones(len(frame)))
        predicted, probability = np.empty(len(rows), np.int64), np.empty(len(rows))
        step = SLICE_CELLS // len(self._schema.classes) + 1
        for start in range(0, len(rows), step):
            members = np.arange(start, min(start + step, len(rows)))
            fragments = Fragments(members, np.zeros(len(members), np.int64), rows.weight[members])
            votes = np.zeros((len(self._schema.classes), len(members)))
            for arrived in Walk(self._tree, rows).leaves(fragments):
                for vote, by_node in zip(votes, self._probabilities.T, strict=True):
                    np.add.at(vote, arrived.row - start, arrived.weight * by_node[arrived.node])
            predicted[members] = first_greatest(votes.T)
            probability[members] = votes.max(axis=0)
        return predicted, probability

    def _columns(self, frame: pl.DataFrame) -> Iterator[Column]:
        unused = Column(np.zeros(len(frame), np.uint8), np.zeros(1))
        for index, attribute in enumerate(self._schema.attributes):
            if index not in self._tested:
                yield unused
            elif attribute.name not in frame.columns:
                raise kr.InputError(
                    f"the tree tests {attribute.name!r}, which is not in the input; it has: {', '.join(frame.columns)}"
                )
            elif attribute.values is None:
                yield Column.of_values(cells.numbers(frame[attribute.name]))
            else:
                yield recode(*cells.words(frame[attribute.name]), self._positions[index])
        yield unused  # In the label's place, so that there is a column even if the schema has no attribute.


def score(confusion: Confusion, classes: tuple[str, ...]) -> dict[str, Any]:
    """Accuracy, and rows by actual then predicted class. Classes that training never saw come last."""
    actual = [*classes, *sorted({name for name, _ in confusion}.difference(classes))]
    correct = sum(confusion[name, name] for name in classes)
    return {
        "labelled": confusion.total(),
        "accuracy": correct / confusion.total(),
        "confusion": {name: {predicted: confusion[name, predicted] for predicted in classes} for name in actual},
    }
