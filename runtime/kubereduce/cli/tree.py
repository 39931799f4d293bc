"""Train a C4.5 decision tree, the one Weka's J48 builds, on a CSV or Parquet table; show it; predict with it."""

import argparse
from pathlib import Path
from typing import Any

import kubereduce as kr
from kubereduce.cli import console, flags
from kubereduce.cli.local import run_job

MAX_PRINTED_CLASSES = 30


def configure(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    for action, configure_action in ((train, _configure_train), (show, _configure_show), (predict, _configure_predict)):
        command = commands.add_parser(action.__name__, help=action.__doc__, description=action.__doc__)
        command.set_defaults(act=action)
        configure_action(command)
        flags.add_storage(command)


def execute(args: argparse.Namespace) -> None:
    args.act(args)


def _configure_train(parser: argparse.ArgumentParser) -> None:
    flags.add_input(parser)
    add = parser.add_argument_group("tree").add_argument
    add("--label", required=True, metavar="COLUMN", help="the column to predict")
    add("--schema", type=flags.path, metavar="FILE.json", help="column types and declared values (default: inferred)")
    add("--ignore", nargs="+", action="extend", metavar="COLUMN", help="columns to leave out")
    add("--missing", nargs="+", action="extend", metavar="CELL", help="missing values besides ? and empty, such as NA")
    add("--unpruned", action="store_true", help="skip pessimistic pruning")
    add("--confidence", type=float, metavar="C", help="lower prunes more; at most 0.5 (default: 0.25)")
    add("--min-rows", type=flags.at_least(1), metavar="N", help="in at least two branches of a test (default: 2)")
    add("--max-depth", type=flags.at_least(0), metavar="N", help="tests on the way to a leaf (default: no limit)")
    add(
        "--local-rows",
        type=flags.at_least(0),
        metavar="N",
        help="finish subtrees of up to N rows in one worker; 0 turns that off (default: by the data's size)",
    )
    add = parser.add_argument_group("output").add_argument
    add("-o", "--output", required=True, type=flags.path, metavar="DIR", help="a new folder or s3:// prefix")
    add("--overwrite", action="store_true", default=None, help="replace an earlier model")
    flags.add_execution(parser)


def _configure_show(parser: argparse.ArgumentParser) -> None:
    _add_model(parser)
    instead = parser.add_mutually_exclusive_group().add_argument
    instead("--rules", action="store_true", help="print an if-then rule for each leaf")
    instead("--picture", type=Path, metavar="FILE.svg", help="draw the tree into a file")


def _configure_predict(parser: argparse.ArgumentParser) -> None:
    _add_model(parser)
    flags.add_input(parser)
    flags.add_output(parser)
    flags.add_execution(parser)


def _add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=flags.path, metavar="DIR", help="the output of `tree train`")


def train(args: argparse.Namespace) -> None:
    """Learn a tree, and write it as JSON."""
    columns = flags.given(args, "label", "schema", "ignore", "missing")
    settings = flags.given(args, "unpruned", "confidence", "min_rows", "max_depth", "local_rows")
    console.print_result(run_job("tree-train", args, params=columns | settings).result)


def show(args: argparse.Namespace) -> None:
    """Print a tree in J48's text form, or as rules, or draw it."""
    from kubereduce.programs.tree import picture, text
    from kubereduce.programs.tree.model import read_model

    if args.picture and args.picture.suffix.lower() != ".svg":
        raise kr.UsageError(f"the picture is SVG, so its name should end in .svg, and {args.picture} does not")
    models = []
    kr.run(lambda job: models.append(read_model(job, args.model)), workers=0, storage=flags.storage_config(args))
    if args.picture:
        try:
            args.picture.write_text(picture.svg(models[0]), encoding="utf-8")
        except OSError as error:
            raise kr.OutputError(f"cannot write {args.picture}: {error.strerror}") from None
    else:
        for line in (text.rule_lines if args.rules else text.tree_lines)(models[0]):
            print(line)


def predict(args: argparse.Namespace) -> None:
    """Write each row with its predicted class and probability, and score the rows that have a label."""
    score = run_job("tree-predict", args, params={"model": args.model}).result
    if score and not args.quiet:
        console.say(f"Accuracy {score['accuracy']:.2%} on {score['labelled']:,} labelled rows")
        if len(score["confusion"]) <= MAX_PRINTED_CLASSES:
            console.say(_confusion_table(score["confusion"]))
    console.print_result(score)


def _confusion_table(confusion: dict[str, dict[str, Any]]) -> str:
    table = [["actual \\ predicted", *next(iter(confusion.values()))]]
    table += [[actual, *(f"{rows:,}" for rows in predicted.values())] for actual, predicted in confusion.items()]
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    return "\n".join("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in table)
