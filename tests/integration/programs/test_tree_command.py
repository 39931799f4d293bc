"""`kubereduce tree`, as a user runs it, with worker processes."""

import csv
import json
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

from tests.support.c45 import C45
from tests.support.cli import kubereduce
from tests.support.minio import bucket  # noqa: F401
from tests.support.tables import random_table, write_csv

SCHEMA, ROWS = random_table(3, 500, 0.1)


def tree(*args, **options):
    done = kubereduce("tree", *args, **options)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tree")
    write_csv(folder / "table.csv", SCHEMA, ROWS)
    (folder / "schema.json").write_text(json.dumps(SCHEMA))
    tree("train", "-i", "table.csv", "--label", "class", "--schema", "schema.json", "-o", "model", cwd=folder)
    return folder


@pytest.mark.parametrize("flags", [["--workers", 1], ["--workers", 3, "--split-size", "2Ki", "--local-rows", 0]])
def test_show_prints_just_j48s_tree(shared_data, tmp_path, flags):
    labor = shared_data / "c45" / "labor"
    table = ["-i", f"{labor}.csv", "--label", "class", "--schema", f"{labor}.schema.json"]
    tree("train", *table, "-o", tmp_path / "m", *flags)
    shown = tree("show", tmp_path / "m")
    assert (shown.stdout, shown.stderr) == (labor.with_suffix(".pruned.txt").read_text(), "")


def test_training_prints_inferred_types_and_takes_every_setting(folder, tmp_path):
    ignored, *kept, _ = SCHEMA
    settings = ["--unpruned", "--confidence", 0.1, "--min-rows", 4, "--max-depth", 2, "--ignore", ignored]
    settings += ["--missing", "NA", "--memory", "512Mi"]
    done = tree("train", "-i", folder / "table.csv", "--label", "class", "-o", tmp_path / "m", *settings)
    for name in kept:
        assert f"{name}: {'numeric' if SCHEMA[name] == 'numeric' else 'nominal'}" in done.stderr
    assert json.loads(done.stdout)["depth"] == 2
    [part] = (tmp_path / "m").glob("part-*")
    model = json.loads(part.read_text())
    assert model["settings"] == {"pruned": False, "confidence": 0.1, "min_rows": 4, "max_depth": 2}
    assert [attribute["name"] for attribute in model["schema"]["attributes"]] == kept
    assert model["schema"]["missing"] == ["NA"]


def test_rules_and_picture(folder, tmp_path):
    leaves = sum(":" in line for line in C45(SCHEMA, ROWS).lines())
    assert len(tree("show", folder / "model", "--rules").stdout.splitlines()) == leaves
    tree("show", folder / "model", "--picture", tmp_path / "tree.svg")
    assert len(ElementTree.parse(tmp_path / "tree.svg").findall("{*}rect")) > leaves


def test_predict_writes_rows_and_reports_its_score(folder, tmp_path):
    done = tree("predict", "model", "-i", "table.csv", "-o", tmp_path / "p", "--output-format", "csv", cwd=folder)
    written = [
        row for part in sorted(tmp_path.glob("p/part-*")) for row in csv.DictReader(part.read_text().splitlines())
    ]
    reference = C45(SCHEMA, ROWS)
    assert list(written[0]) == [*SCHEMA, "prediction", "probability"]
    assert [row["prediction"] for row in written] == [reference.predict(row)[0] for row in ROWS]
    accuracy = sum(row["prediction"] == row["class"] for row in written) / len(reference.rows)
    assert json.loads(done.stdout)["accuracy"] == accuracy
    assert f"Accuracy {accuracy:.2%}" in done.stderr
    assert "actual \\ predicted" in done.stderr


def test_everything_may_be_in_s3(folder, bucket):  # noqa: F811
    bucket.put("table.csv", (folder / "table.csv").read_bytes())
    bucket.put("schema.json", json.dumps(SCHEMA).encode())
    table, schema, model = (f"{bucket.url}/{name}" for name in ("table.csv", "schema.json", "model"))
    store = ["--endpoint", bucket.config.endpoint]
    tree("train", "-i", table, "--label", "class", "--schema", schema, "-o", model, *store)
    assert tree("show", model, *store).stdout.splitlines() == list(C45(SCHEMA, ROWS).lines())
    assert len(tree("predict", model, "-i", table, *store).stdout.splitlines()) == len(ROWS) + 1


@pytest.mark.parametrize(
    ("args", "code", "message"),
    [
        (["train", "-i", "table.csv", "--label", "nope", "-o", "new"], 2, f"which has: {', '.join(SCHEMA)}"),
        (["train", "-i", "table.csv", "--label", "class", "-o", "model"], 1, "overwrite"),
        (["show", "table.csv"], 1, "table.csv is not a tree model"),
        (["show", "absent"], 1, "absent"),
        (["show", "model", "--picture", "tree.png"], 2, "should end in .svg"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(folder, args, code, message):
    done = kubereduce("tree", *args, cwd=folder)
    assert (done.returncode, done.stdout) == (code, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert not (folder / "new").exists()


def test_a_numeric_table_is_trained_inside_a_small_memory_limit(tmp_path):
    values = np.random.default_rng(0).integers(1_000_000, size=(400_000, 8))
    pl.DataFrame(values).with_columns(big=pl.col("column_3") >= 500_000).write_csv(tmp_path / "table.csv")
    limits = ["--memory", "320Mi", "--workers", 1, "--max-attempts", 1]
    tree("train", "-i", "table.csv", "--label", "big", "-o", "model", *limits, cwd=tmp_path)
    small = values[:, 3][values[:, 3] < 500_000]
    assert tree("show", tmp_path / "model").stdout.splitlines() == [
        f"column_3 <= {small.max()}: false ({len(small)}.0)",
        f"column_3 > {small.max()}: true ({len(values) - len(small)}.0)",
    ]
