"""Trains a C4.5 decision tree, the one Weka's J48 would, on a CSV or Parquet table, and writes it as JSON."""

from pathlib import Path
from typing import Any

import msgspec

import kubereduce as kr
from kubereduce.programs.tree.memory import Budget
from kubereduce.programs.tree.schema import TreeSettings


def main(
    job: kr.Job,
    label: str,
    schema: dict[str, Any] | str | None = None,
    ignore: list[str] | None = None,
    missing: list[str] | None = None,
    unpruned: bool = False,
    confidence: float = 0.25,
    min_rows: int = 2,
    max_depth: int | None = None,
    local_rows: int | None = None,
) -> dict[str, int]:
    """`schema` is the column types, or the path of a JSON file of them. Returns the size of the tree."""
    # Imported here, so that NumPy loads while the workers start and not before.
    from kubereduce.programs.tree.loading import ColumnChoices, column_types, load
    from kubereduce.programs.tree.text import schema_lines
    from kubereduce.programs.tree.training import Trainer

    settings = TreeSettings(not unpruned, confidence, min_rows, max_depth)
    if job.output_format not in (None, "jsonl"):
        raise kr.UsageError(f"a model is written as JSON, not as {job.output_format}")
    types = column_types(read_schema(job, schema) if isinstance(schema, str) else schema or {})

    budget = Budget.of(job.worker_memory)
    data = load(job, ColumnChoices(label, types, ignore or (), tuple(missing or ())), budget.block_bytes)
    if not types or any(attribute.name not in types for attribute in data.schema.attributes):
        print("Column types, inferred from the whole input:", *schema_lines(data.schema), sep="\n  ")
    for column, (word, value) in data.respelled.items():
        print(f"In {column!r}, {word!r} is taken as {value!r}. A schema that lists both keeps them apart.")
    model = Trainer(job, data, settings).train(budget.finish_cells, local_rows)
    job.pairs([(None, model.to_data())]).write()
    return model.summary()


def read_schema(job: kr.Job, path: str) -> Any:
    try:
        remote = path.startswith("s3://")
        return msgspec.json.decode(job.read(path, format="files").take(1)[0][1] if remote else Path(path).read_bytes())
    except (OSError, msgspec.DecodeError) as error:
        raise kr.UsageError(f"cannot read the schema {path}: {error}") from None
