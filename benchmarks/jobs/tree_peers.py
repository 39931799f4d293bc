"""Trains a tree with a peer and scores it: `python tree_peers.py scikit-learn|spark INPUT FRESH OUTPUT`.

Both split by entropy with two rows a leaf at least, as C4.5 does. They are told the column types, which kubereduce
infers. The seconds spent scoring are reported, so that the harness can take them off.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

# Spark needs a limit, and passes over the rows once a level. This is about twice the depth of the nominal rule, whose
# tests take two or three binary ones each.
SPARK_DEPTH = 12

Scorer = Callable[[Path], float]


def columns_of(folder: Path) -> tuple[list[str], bool]:
    """The attributes, and whether they are numeric."""
    with next(folder.glob("*.csv")).open() as file:
        return file.readline().strip().split(",")[:-1], "." in file.readline()


def with_scikit_learn(folder: Path) -> Scorer:
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv
    from sklearn.tree import DecisionTreeClassifier

    attributes, numeric = columns_of(folder)
    words = pa.dictionary(pa.int32(), pa.string())
    types = dict.fromkeys(attributes, pa.float32() if numeric else words) | {"class": words}

    def read(folder: Path) -> tuple[Any, Any]:
        options = pyarrow.csv.ConvertOptions(column_types=types)
        table = pa.concat_tables(pyarrow.csv.read_csv(path, convert_options=options) for path in folder.glob("*.csv"))
        arrays = []
        for column in table.unify_dictionaries().columns:
            column = column.combine_chunks()
            if column.type == words:  # Ordinal codes: one-hot columns would make it several times slower.
                ranks = np.argsort(np.argsort(column.dictionary.to_pylist())).astype(np.float32)
                arrays.append(ranks[column.indices.to_numpy()])
            else:
                arrays.append(column.to_numpy())
        return np.array(arrays[:-1]).T, arrays[-1].astype(np.int8)

    model = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=0).fit(*read(folder))
    return lambda fresh: float(model.score(*read(fresh)))


def with_spark(folder: Path) -> Scorer:
    from pyspark.ml import Pipeline
    from pyspark.ml.classification import DecisionTreeClassifier
    from pyspark.ml.feature import StringIndexer, VectorAssembler
    from with_spark import sql, start

    session = sql(start())
    attributes, numeric = columns_of(folder)
    schema = ", ".join([*(f"{name} {'double' if numeric else 'string'}" for name in attributes), "class string"])
    indexed = ["class"] if numeric else [*attributes, "class"]
    stages = [
        StringIndexer(inputCols=indexed, outputCols=[f"{name}_code" for name in indexed]),
        VectorAssembler(inputCols=attributes if numeric else [f"{name}_code" for name in attributes], outputCol="x"),
        DecisionTreeClassifier(
            featuresCol="x", labelCol="class_code", impurity="entropy", minInstancesPerNode=2, maxDepth=SPARK_DEPTH
        ),
    ]
    model = Pipeline(stages=stages).fit(session.read.csv(str(folder), schema, header=True).cache())

    def score(fresh: Path) -> float:
        predicted = model.transform(session.read.csv(str(fresh), schema, header=True))
        return float(predicted.selectExpr("avg(int(prediction = class_code))").first()[0])

    return score


if __name__ == "__main__":
    training, fresh, output = map(Path, sys.argv[2:])
    scorer = {"scikit-learn": with_scikit_learn, "spark": with_spark}[sys.argv[1]](training)
    trained = time.perf_counter()
    accuracy = scorer(fresh)
    output.mkdir()
    (output / "score.json").write_text(
        json.dumps({"accuracy": accuracy, "scoring_seconds": time.perf_counter() - trained})
    )
