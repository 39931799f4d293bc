"""Writes each row of a table with its predicted class and probability, and scores the rows that have a label."""

import pickle
from collections import Counter
from operator import add
from typing import Any

import kubereduce as kr
from kubereduce.programs.tree.loading import as_pairs
from kubereduce.programs.tree.model import read_model
from kubereduce.programs.tree.prediction import LABELLED, Confusion, Predictor, score


def main(job: kr.Job, model: str) -> dict[str, Any] | None:
    """`model` is the folder that `tree-train` wrote. Returns accuracy and the confusion matrix, if there are labels."""
    trained = read_model(job, model)
    predictor = job.broadcast(Predictor(trained))
    rows = job.read()
    rows.map_batches(lambda frame: predictor.value.annotate(frame), schema="file").write()
    if not job.counters.get(LABELLED):
        return None

    # Predicting again costs less than storing the predictions for a second use would.
    confusions = rows.map_batches(lambda frame: as_pairs([predictor.value.confusion(frame)]), schema="file")
    confusion: Confusion = confusions.map(lambda _, each: [(None, pickle.loads(each))]).fold(Counter(), add)
    return score(confusion, trained.schema.classes)
