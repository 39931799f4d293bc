"""The commands `tree train`, `tree show` and `tree predict`."""

from pathlib import Path
from typing import Any

import kubereduce as kr
from kubereduce.cli import console
from kubereduce.cli.local import run_job
from kubereduce.cli.parsing import Arguments
from kubereduce.cli.results import print_result
from kubereduce.cli.store import storage_config
from kubereduce.programs.tree import picture, text
from kubereduce.programs.tree.model import read_model

MAX_PRINTED_CLASSES = 30


def train(args: Arguments) -> None:
    columns = args.given("label", "schema", "ignore", "missing")
    settings = args.given("unpruned", "confidence", "min_rows", "max_depth", "local_rows")
    print_result(run_job(args, program="tree-train", params=columns | settings).result)


def show(args: Arguments) -> None:
    if args.picture and args.rules:
        raise kr.UsageError("choose one of --rules and --picture")
    if args.picture and Path(args.picture).suffix.lower() != ".svg":
        raise kr.UsageError(f"the picture is SVG, so its name should end in .svg, and {args.picture} does not")
    models = []
    kr.run(lambda job: models.append(read_model(job, args.model)), workers=0, storage=storage_config(args))
    if args.picture:
        try:
            Path(args.picture).write_text(picture.svg(models[0]), encoding="utf-8")
        except OSError as error:
            raise kr.OutputError(f"cannot write {args.picture}: {error.strerror}") from None
    else:
        for line in (text.rule_lines if args.rules else text.tree_lines)(models[0]):
            print(line)


def predict(args: Arguments) -> None:
    score = run_job(args, program="tree-predict", params={"model": args.model}).result
    if score and not args.quiet:
        console.say(f"Accuracy {score['accuracy']:.2%} on {score['labelled']:,} labelled rows")
        if len(score["confusion"]) <= MAX_PRINTED_CLASSES:
            console.say(_confusion_table(score["confusion"]))
    print_result(score)


def _confusion_table(confusion: dict[str, dict[str, Any]]) -> str:
    table = [["actual \\ predicted", *next(iter(confusion.values()))]]
    table += [[actual, *(f"{rows:,}" for rows in predicted.values())] for actual, predicted in confusion.items()]
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    return "\n".join("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in table)
