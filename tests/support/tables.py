"""Seeded tables for decision trees, in the form that tests.support.c45 takes, and ways to train on them."""

import csv
import json
import random

import kubereduce as kr
from kubereduce.programs.tree.model import Model
from kubereduce.programs.tree.text import tree_lines


def random_table(seed, rows=None, missing=None):
    """A schema and rows. The seed also decides the kinds of column, the classes, the noise and what is missing."""
    rng = random.Random(seed)
    rows = rows or rng.choice([12, 40, 150, 400])
    missing = rng.choice([0, 0, 0.05, 0.25]) if missing is None else missing
    noise = rng.choice([0.02, 0.15, 0.3])
    classes = [f"c{index}" for index in range(rng.choice([2, 2, 3, 6]))]
    kinds = rng.choices(["real", "whole", "close", "few", "many"], [3, 2, 1, 5, 1], k=rng.randint(2, 7))
    schema = {}
    for index, kind in enumerate(kinds):
        values = {"few": rng.randint(2, 5), "many": rng.choice([rows // 8, rows // 3]) + 2}.get(kind)
        schema[f"{kind}{index}"] = rng.sample([f"v{n}" for n in range(values)], values) if values else "numeric"
    slopes = [rng.uniform(0.2, 2) for _ in kinds]

    def cell(kind, declared, at):
        if declared != "numeric":
            return declared[int(at * len(declared) * 0.9)]  # The last of many values are never seen.
        return {"real": round(at * 20 - 10, 3), "whole": float(int(at * 8)), "close": int(at * 90) * 7e-6 + at // 0.5}[
            kind
        ]

    table = []
    for _ in range(rows):
        positions = [rng.random() for _ in kinds]
        signal = int(sum(slope * at for slope, at in zip(slopes, positions, strict=True)) * 1.5 + (positions[0] > 0.7))
        row = list(map(cell, kinds, schema.values(), positions))
        row.append(rng.choice(classes) if rng.random() < noise else classes[signal % len(classes)])
        table.append([None if rng.random() < missing else value for value in row])
    return schema | {"class": classes}, table


def write_csv(path, columns, rows):
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([list(columns), *(["?" if cell is None else cell for cell in row] for row in rows)])
    return path


def read_csv(path, schema):
    with open(path, newline="") as file:
        return [
            [
                None if row[name] == "?" else float(row[name]) if kind == "numeric" else row[name]
                for name, kind in schema.items()
            ]
            for row in csv.DictReader(file)
        ]


def train(path, label="class", run=(), **params):
    """The model, trained in this process unless `run`, the keywords for `kr.run`, says otherwise."""
    outcome = kr.run("tree-train", input=path, params={"label": label, **params}, **{"workers": 0, **dict(run)})
    assert outcome.warnings == []
    [(_, data)] = outcome.pairs
    return Model.from_json(json.dumps(data).encode(), "the model")


def text_of(model):
    return list(tree_lines(model))
