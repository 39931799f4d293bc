"""Decision tree training against scikit-learn and Spark MLlib: whole process, from CSV text to a model.

Accuracy is measured on fresh rows, outside the time. Only kubereduce's time includes writing the model.
"""

import json
import subprocess
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks import tree_data
from benchmarks.cache import Data
from benchmarks.model import KUBEREDUCE, OURS, Engine, Row, Trial, kubereduce, peer
from benchmarks.outputs import Summary
from benchmarks.process import CORES, Measurement

PEERS = ["scikit-learn", "Spark MLlib"]
# The name of our engine by its number of workers: those of Yang and Ngu's table that fit, then the default.
WORKERS = {n: f"{OURS}, {n} worker{'s' * (n > 1)}" for n in (1, 2, 4, 8) if n < CORES} | {CORES: OURS}
PEER_SCRIPT = Path(__file__).with_name("jobs") / "tree_peers.py"


def _ours() -> dict[str, Engine]:
    train = ("tree", "train", "--input", "{input}", "--label", "class", "--output", "{output}")
    return {name: kubereduce(*train, "--workers", str(workers)) for workers, name in reversed(WORKERS.items())}


def _peer(name: str, fresh: Data) -> Engine:
    def run(trial: Trial) -> Measurement:
        measured = peer(PEER_SCRIPT, name, "{input}", fresh.at(1), "{output}")(trial)
        if measured.stopped:
            return measured
        return replace(measured, seconds=measured.seconds - _peer_score(trial.output)["scoring_seconds"])

    return run


def _peer_score(output: Path) -> dict[str, float]:
    score: dict[str, float] = json.loads((output / "score.json").read_text())
    return score


def _accuracy(fresh: Data, output: Path) -> Summary:
    if (output / "score.json").exists():
        return {"accuracy": _peer_score(output)["accuracy"]}
    command = [KUBEREDUCE, "tree", "predict", output, "--input", fresh.at(1), "--output", output.with_name("predicted")]
    return {"accuracy": json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["accuracy"]}


def _no_worse(ours: Summary, theirs: Summary) -> bool:
    return float(ours["accuracy"]) >= float(theirs["accuracy"])


def _row(name: str, title: str, data: Data, fresh: Data, rivals: list[list[str]]) -> Row:
    engines = _ours() | {"scikit-learn": _peer("scikit-learn", fresh), "Spark MLlib": _peer("spark", fresh)}
    return Row(name, title, data, engines, rivals, partial(_accuracy, fresh), _no_worse)


def _smaller(millions: int) -> Row:
    data = replace(tree_data.NOMINAL, times=millions / 8)
    return Row(f"tree-nominal-{millions}", f"{millions}M rows", data, _ours(), rivals=[], summarise=lambda _: {})


NOMINAL = _row(
    "tree-nominal",
    "8M rows of 7 nominal attributes",
    tree_data.NOMINAL,
    tree_data.NOMINAL_FRESH,
    rivals=[PEERS, [WORKERS[1]]],
)
NUMERIC = _row(
    "tree-numeric",
    "1M rows of 8 numeric attributes",
    tree_data.NUMERIC,
    tree_data.NUMERIC_FRESH,
    rivals=[PEERS],
)
COMPARED = [NOMINAL, NUMERIC]
SCALING = {"1M": _smaller(1), "2M": _smaller(2), "4M": _smaller(4), "8M": NOMINAL}
