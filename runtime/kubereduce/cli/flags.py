"""The flags that commands share. One that was not given is None, so each default lives in the engine alone."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kubereduce.base.errors import UsageError
from kubereduce.base.sizes import parse_size
from kubereduce.io.storage import StorageConfig

OUTPUT_MODES = ("overwrite", "append", "replace_partitions")


def add_input(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("input").add_argument
    add(
        "-i",
        "--input",
        nargs="+",
        action="extend",
        type=input_path,
        metavar="PATH",
        help="files, folders, globs or s3:// URIs",
    )
    add(
        "--format",
        metavar="F",
        help="text, csv, jsonl, json, parquet, orc, arrow, avro, files or pairs (default: by extension)",
    )
    add("--encoding", metavar="E", help="of text input (default: utf-8)")
    add("--option", action="append", type=assignment, metavar="K=V", help="a read option, such as max_bad_records=10")


def add_output(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("output")
    add, add_mode = group.add_argument, group.add_mutually_exclusive_group().add_argument
    add("-o", "--output", type=path, metavar="PATH", help="a new folder or s3:// prefix (default: -, standard output)")
    add("--output-format", metavar="F", help="jsonl (default), text, csv, parquet or files; jsonl.gz etc. compress")
    add(
        "--no-csv-guard",
        dest="csv_guard",
        action="store_false",
        default=None,
        help="put no ' before CSV text that a spreadsheet would run as a formula",
    )
    add_mode("--overwrite", action="store_true", default=None, help="replace an earlier job's output")
    add_mode("--append", action="store_true", default=None, help="add to the output, which need not exist yet")
    add_mode(
        "--replace-partitions", action="store_true", default=None, help="replace only the partitions that are written"
    )


def add_tuning(
    parser: argparse.ArgumentParser, workers: str = "processes (default: one a core; 0: in-process)"
) -> None:
    """What a job takes wherever it runs."""
    add = parser.add_argument_group("execution").add_argument
    add("--workers", type=at_least(0), metavar="N", help=workers)
    add("--partitions", type=at_least(0), metavar="N", help="reduce tasks a round (default: by size; streaming: 1)")
    add("--split-size", type=size, metavar="SIZE", help="input for each map task, such as 64Mi")
    add("--memory", type=size, metavar="SIZE", help="for each worker, such as 1Gi")
    add("--max-attempts", type=at_least(1), metavar="N", help="for each task (default: 4)")
    add("--task-timeout", type=at_least(1), metavar="SECONDS", help="retry a task this long silent (default: 600)")
    add("--no-speculation", dest="speculation", action="store_false", default=None, help="never copy a slow task")
    add("--laws", choices=("fail", "warn", "off"), help="if a reduction is proven to break a law (default: fail)")
    add_quiet(add)


def add_quiet(add: Callable[..., object]) -> None:
    add("-q", "--quiet", action="store_true", help="no progress or summary; warnings and errors still show")


def add_execution(parser: argparse.ArgumentParser) -> None:
    """What a job takes on this machine."""
    add_tuning(parser)
    add = parser.add_argument_group("debugging").add_argument
    add("--split", metavar="SPLIT", help="read only this split, as a failure names it, and commit no output")
    add("--debug", action="store_true", help="run in-process, and open pdb where the program raises")


def add_storage(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("S3 (credentials come from the usual AWS variables and files)").add_argument
    add("--endpoint", metavar="URL", help="of an S3-compatible store, as this machine reaches it")
    add("--region", metavar="NAME")
    add("--ca-bundle", type=text_file, metavar="FILE", help="PEM certificates to trust for the endpoint")


def add_cluster(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("cluster").add_argument
    add("--kubeconfig", metavar="FILE", help="default: as for kubectl")
    add("--context", metavar="NAME", help="default: the current context")
    add("-n", "--namespace", metavar="NAME", help="default: the context's")


def storage_config(args: argparse.Namespace, base: StorageConfig | None = None) -> StorageConfig:
    """The storage flags, over a manifest's settings."""
    base = base or StorageConfig()
    return StorageConfig(args.endpoint or base.endpoint, args.region or base.region, args.ca_bundle or base.ca_bundle)


def given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(args, name, None)) is not None}


def read_options(args: argparse.Namespace) -> dict[str, str]:
    return dict(args.option or ()) | given(args, "encoding")


def assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    return name, value


def at_least(minimum: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not text.isdecimal() or int(text) < minimum:
            raise argparse.ArgumentTypeError(f"expected a whole number, {minimum} or more, not {text!r}")
        return int(text)

    return convert


def size(text: str) -> int:
    try:
        return parse_size(text)
    except UsageError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def path(text: str) -> str:
    if not text:  # Most likely an unset shell variable, and it would mean the working folder.
        raise argparse.ArgumentTypeError("the path is empty")
    return text


def input_path(text: str) -> str:
    if text == "-":
        raise argparse.ArgumentTypeError("standard input cannot be split or read twice: save it to a file")
    return path(text)


def text_file(name: str) -> str:
    try:
        return Path(name).read_text(encoding="utf-8")
    except (OSError, UnicodeDecodeError) as error:
        raise argparse.ArgumentTypeError(f"cannot read {name}: {error}") from error
