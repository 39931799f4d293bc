"""Applies a model to batches of rows. A value that training never saw is treated as a missing one."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

import kubereduce as kr
from kubereduce.programs.tree import cells
from kubereduce.programs.tree.arrays import Floats, Ints, first_greatest
from kubereduce.programs.tree.loading import not_among, recode
from kubereduce.programs.tree.model import Model
from kubereduce.programs.tree.precision import highest_alike, lowest_alike
from kubereduce.programs.tree.routing import Journey
from kubereduce.programs.tree.rows import MISSING, CodedRows, Column, Fragments
from kubereduce.programs.tree.spellings import Positions

SLICE_CELLS = 1 << 20  # Rows x classes of probabilities held at a time.
LABELLED = "rows with a label"

Confusion = Counter[tuple[str, str]]  # Rows by actual and predicted class.


class Predictor:
    def __init__(self, model: Model) -> None:
        self._schema = model.schema
        self._tree = replace(model.tree, threshold=highest_alike(model.tree.threshold))
        self._tested = np.unique(model.tree.attribute[model.tree.branches > 0]).tolist()
        self._positions = [Positions(attribute.values) for attribute in model.schema.attributes]
        self._classes = Positions(model.schema.classes)
        distributions = model.tree.distributions()
        self._probabilities = distributions / distributions.sum(axis=1, keepdims=True)

    def annotate(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Pairs for `map_batches`: each row with two more columns, whose names gain `_` until they are new."""
        rows, unseen = self._encode(frame)
        if unseen:
            kr.count("cells with a value unseen in training", unseen)
        if labelled := int((self._labels(frame)[0] >= 0).sum()):
            kr.count(LABELLED, labelled)
        predicted, probability = self._predict(rows)
        classes = pl.Series("prediction", self._schema.classes)
        for added in (classes.gather(predicted), pl.Series("probability", probability.round(6))):
            name = added.name
            while name in frame.columns:
                name += "_"
            frame = frame.with_columns(added.alias(name))
        return pl.DataFrame({"key": pl.repeat(None, len(frame), eager=True), "value": frame.to_struct()})

    def confusion(self, frame: pl.DataFrame) -> Confusion:
        actual, names = self._labels(frame)
        labelled, classes = actual >= 0, self._schema.classes
        predicted, _ = self._predict(self._encode(frame)[0])
        found, rows = np.unique(actual[labelled] * len(classes) + predicted[labelled], return_counts=True)
        pairs = [(names[int(pair) // len(classes)], classes[int(pair) % len(classes)]) for pair in found]
        confusion: Confusion = Counter()
        for (name, guess), count in zip(pairs, rows.tolist(), strict=True):
            known = self._classes.of(name)
            confusion[name if known is None else classes[known], guess] += count
        return confusion

    def _labels(self, frame: pl.DataFrame) -> tuple[Floats, list[str]]:
        """For each row MISSING or a position in the list of the labels that this batch holds."""
        if self._schema.label not in frame.columns:
            return np.full(len(frame), MISSING), []
        label, names = cells.words(cells.column(frame, self._schema.label, self._schema.missing))
        return label.levels[label.codes], names

    def _encode(self, frame: pl.DataFrame) -> tuple[CodedRows, int]:
        """The rows, and how many of their tested cells hold a value that training never saw."""
        # One more than there are attributes, so that there is a column even if the schema has none.
        columns = [Column(np.zeros(len(frame), np.uint8), np.zeros(1))] * (len(self._schema.attributes) + 1)
        unseen = 0
        for index in self._tested:
            attribute = self._schema.attributes[index]
            if attribute.name not in frame.columns:
                raise kr.InputError(not_among(f"the tested column {attribute.name!r}", frame.columns))
            column = cells.column(frame, attribute.name, self._schema.missing)
            if attribute.values is None:
                is_float32 = attribute.float32 or cells.is_float32(column)
                columns[index] = Column.of_values(lowest_alike(cells.numbers(column), is_float32))
            else:
                found, words = cells.words(column)
                columns[index] = recode(found, words, self._positions[index])
                unseen += int(((found.levels >= 0) & (columns[index].levels < 0))[found.codes].sum())
        return CodedRows(columns, np.ones(len(frame))), unseen

    def _predict(self, rows: CodedRows) -> tuple[Ints, Floats]:
        """The position of the likeliest class of each row, and its probability."""
        predicted, probability = np.empty(len(rows), np.int64), np.empty(len(rows))
        step = SLICE_CELLS // len(self._schema.classes) + 1
        for start in range(0, len(rows), step):
            members = np.arange(start, min(start + step, len(rows)))
            fragments = Fragments(members, np.zeros(len(members), np.int64), rows.weight[members])
            votes = np.zeros((len(self._schema.classes), len(members)))
            for arrived in Journey(self._tree, rows).leaves(fragments):
                for vote, by_node in zip(votes, self._probabilities.T, strict=True):
                    np.add.at(vote, arrived.row - start, arrived.weight * by_node[arrived.node])
            predicted[members] = first_greatest(votes.T)
            probability[members] = votes.max(axis=0)
        return predicted, probability


def score(confusion: Confusion, classes: tuple[str, ...]) -> dict[str, Any]:
    """Accuracy, and rows by actual then predicted class. Classes that training never saw come last."""
    actual = [*classes, *sorted({name for name, _ in confusion}.difference(classes))]
    correct = sum(confusion[name, name] for name in classes)
    return {
        "labelled": confusion.total(),
        "accuracy": correct / confusion.total(),
        "confusion": {name: {predicted: confusion[name, predicted] for predicted in classes} for name in actual},
    }
