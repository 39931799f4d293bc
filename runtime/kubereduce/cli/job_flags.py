"""The flags that say which program to run: a file or built-in name, Hadoop Streaming commands, or a manifest."""

import argparse
from typing import Any

from kubereduce.base.errors import UsageError
from kubereduce.cli import flags


def add_program(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s (PROGRAM | --mapper COMMAND | -f MANIFEST) [--input PATH...] [flags]"
    add = parser.add_argument_group("program").add_argument
    add("program", nargs="?", type=flags.path, metavar="PROGRAM", help="a .py file, or a built-in such as wordcount")
    add("-f", "--filename", metavar="MANIFEST", help="a MapReduceJob in YAML (- reads it); other flags override it")
    add(
        "-p", "--param", action="append", type=flags.assignment, metavar="K=V", help="an argument of the program's main"
    )
    add("--file", action="append", type=flags.path, metavar="HELPER", help="a file for the tasks' working folder")
    add("--package-index", metavar="URL", help="where the packages in the program's PEP 723 header come from")

    add = parser.add_argument_group("Hadoop Streaming, in place of PROGRAM").add_argument
    add("--mapper", metavar="COMMAND", help="a shell command from input lines to key<TAB>value lines")
    add("--reducer", metavar="COMMAND", help="reads those lines sorted by key (default, or NONE: the job only maps)")
    add("--combiner", metavar="COMMAND", help="like the reducer, run any number of times on the map side")
    add("--key-fields", type=flags.at_least(1), metavar="N", help="leading fields that make the key (default: 1)")
    add("--partition-fields", type=flags.at_least(1), metavar="N", help="how many of them choose the partition")


def streaming_fields(args: argparse.Namespace) -> dict[str, Any]:
    return flags.given(args, "mapper", "reducer", "combiner", "key_fields", "partition_fields")


def params(args: argparse.Namespace) -> dict[str, str]:
    return dict(args.param or ())


def check_choice(args: argparse.Namespace) -> None:
    """Refuses flags that name no program, or two."""
    streaming = streaming_fields(args)
    if streaming and args.program:
        flag = next(iter(streaming)).replace("_", "-")
        raise UsageError(f"--{flag} makes a Hadoop Streaming job, which takes no PROGRAM: leave out {args.program}")
    if streaming and "mapper" not in streaming:
        raise UsageError("a Hadoop Streaming job needs --mapper; to pass lines through, use --mapper cat")
    if args.partitions == 0 and args.program and not args.program.endswith(".py"):
        raise UsageError("--partitions must be 1 or more: 0, for no reducer, is for Hadoop Streaming")
    if args.program and args.program.endswith((".yaml", ".yml")):
        raise UsageError(f"a manifest goes after -f: -f {args.program}")
    if not (streaming or args.program or args.filename):
        if len(args.input or ()) > 1:
            raise UsageError(f"no PROGRAM: --input took {args.input[-1]} as one of its paths, so put PROGRAM first")
        raise UsageError("no PROGRAM: give a .py file or a built-in's name, --mapper COMMAND, or -f MANIFEST")


def chosen_program(args: argparse.Namespace) -> Any:
    """What the flags name, as `kr.run` takes it."""
    if streaming := streaming_fields(args):
        from kubereduce.programs.streaming import Streaming

        return Streaming(**streaming)
    return args.program
