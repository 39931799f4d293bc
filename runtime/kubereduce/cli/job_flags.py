"""The flags that say which program to run: a file or built-in name, Hadoop Streaming commands, or a manifest."""

from typing import Any

import kubereduce as kr
from kubereduce.base.errors import UsageError
from kubereduce.cli import flags
from kubereduce.cli.parsing import Arguments


def streaming_fields(args: Arguments) -> dict[str, Any]:
    return args.given(*(flag.name for flag in flags.STREAMING))


def check_choice(args: Arguments) -> None:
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


def chosen_program(args: Arguments) -> Any:
    """What the flags name, as `kr.run` takes it."""
    streaming = streaming_fields(args)
    return kr.Streaming(**streaming) if streaming else args.program
