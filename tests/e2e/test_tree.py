"""A decision tree is trained on the cluster, and is the same tree whatever is killed on the way."""

import json

from kubereduce.programs.tree.model import Model
from tests.support.c45 import C45
from tests.support.tables import random_table, text_of, write_csv

SCHEMA, ROWS = random_table(38, 600, 0.1)

# The built-in program, with a gate in the map tasks of the second level and another in those of the first pruning pass.
GATED_TRAINING = """
from kubereduce.programs import tree_train
from kubereduce.programs.tree.training import Trainer

def gate_call(method, blocks, call, gate):
    original, calls = getattr(Trainer, method), []

    def gated(self, *args):
        calls.append(None)
        plain = getattr(self, blocks)
        if len(calls) == call:
            setattr(self, blocks, plain.map(lambda key, rows: hold(gate) or [(key, rows)]))
        result = original(self, *args)
        setattr(self, blocks, plain)
        return result

    setattr(Trainer, method, gated)

def main(job, **params):
    gate_call("gather_offers", "open_blocks", 2, "growing")
    gate_call("run_pass", "blocks", 1, "pruning")
    return tree_train.main(job, **params)
"""


def test_training_survives_a_map_pod_and_then_the_coordinator_and_its_model_predicts(sandbox, tmp_path):
    table = write_csv(tmp_path / "table.csv", SCHEMA, ROWS).read_bytes()
    sandbox.bucket.put("in/table.csv", table)
    reference = C45(SCHEMA, ROWS)
    growing, pruning = sandbox.gate("growing"), sandbox.gate("pruning")
    job = sandbox.submit(
        GATED_TRAINING,
        params={"label": "class", "schema": SCHEMA, "local_rows": 100},
        input={"splitSize": len(table) // 3},
        map={"parallelism": 1},
        reduce={"parallelism": 1},
    )

    mapper = growing.wait().pod
    sandbox.kube.delete("Pod", mapper, force=True)
    assert growing.wait(2).pod != mapper
    growing.open()
    pruning.wait()
    [coordinator] = job.pods("coordinator")
    sandbox.kube.delete("Pod", coordinator["metadata"]["name"], force=True)
    job.wait_status(lambda _: len(job.pods_seen("coordinator")) == 2, "a second coordinator")
    pruning.wait(2)
    pruning.open()
    job.wait_succeeded()
    [model] = sandbox.bucket.lines("out/job")
    assert text_of(Model.from_json(model.encode(), "the model")) == list(reference.lines())

    predict = sandbox.submit({"builtin": "tree-predict"}, "predict", params={"model": job.spec["output"]["path"]})
    assert predict.wait_succeeded()["result"]["labelled"] == len(reference.rows)
    predicted = [json.loads(line)["prediction"] for line in sandbox.bucket.lines("out/predict")]
    assert predicted == [reference.predict(row)[0] for row in ROWS]
