"""What Click lacks for this command line: flags that take several values, help in sections, and our own errors."""

import os
import re
import shlex
import sys
from collections.abc import Sequence
from itertools import groupby
from types import SimpleNamespace
from typing import Any

import click
from click.core import ParameterSource
from click.shell_completion import CompletionItem

from kubereduce.base.errors import UsageError

_FLAG = re.compile(r"-(?!\d*\.?\d+$)[^ =]+(=.*)?", re.DOTALL)  # Neither `-`, a negative number nor a shell command.


class Arguments(SimpleNamespace):
    """A parsed command line. A flag that was not given is None, so each default lives in the engine alone."""

    def given(self, *names: str) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(self, name, None)) is not None}


class Flag(click.Option):
    """With `several` it takes each word up to the next flag."""

    def __init__(self, *names: str, section: str = "Options", several: bool = False, **settings: Any) -> None:
        settings.setdefault("multiple", several)
        super().__init__(names, **settings)
        self.section, self.several = section, several


class Command(click.Command):
    """Invoking it only returns its arguments, since Click would take a job's Ctrl-C or closed pipe for its own."""

    allow_extra_args = True

    def __init__(self, name: str, target: str, *params: click.Parameter, help: str) -> None:
        super().__init__(name, params=list(params), help=help)
        self.target = target

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        named = {name: flag for flag in self.params if isinstance(flag, Flag) for name in flag.opts}
        flags = {name: flag for name, flag in named.items() if not flag.is_flag}
        words, *flagged = _phrases(args)
        for first, *rest in flagged:
            if first[:2] in named.keys() - flags.keys() and first[2:]:  # As in `-qi a b`.
                words.append(first[:2])
                first = f"-{first[2:]}"
            name, equals, value = first.partition("=")
            if name not in flags:
                words += [first, *rest]
            elif equals:  # Click reads `-n=data` as the value `=data`.
                words += [name, value, *rest]
            elif rest and flags[name].several:
                words += [word for value in rest for word in (name, value)]
            elif rest or ctx.resilient_parsing:
                words += [name, *rest]
            else:  # Click would take the next flag for the value.
                ctx.fail(f"{name} needs a value")
        return super().parse_args(ctx, words)

    def invoke(self, ctx: click.Context) -> Arguments:
        if ctx.args:
            place = "; each K=V needs its own flag" if "=" in ctx.args[0] else "; input paths go after --input"
            ctx.fail(f"unexpected {' '.join(ctx.args)}{place if 'input' in ctx.params else ''}")
        values = {name: list(value) if isinstance(value, tuple) else value for name, value in ctx.params.items()}
        absent = [name for name in values if ctx.get_parameter_source(name) is not ParameterSource.COMMANDLINE]
        return Arguments(**values | dict.fromkeys(absent), command=self)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        flags = [flag for flag in self.params if isinstance(flag, Flag)]
        sections = [flag.section for flag in flags]
        flags.sort(key=lambda flag: sections.index(flag.section))
        for section, members in groupby(flags, key=lambda flag: flag.section):
            with formatter.section(section):
                formatter.write_dl([record for flag in members if (record := flag.get_help_record(ctx))])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        if ctx.params.get("input") and not incomplete.startswith("-"):  # One more path.
            return [CompletionItem(incomplete, type="file")]
        return super().shell_complete(ctx, incomplete)


def parse(root: click.Group, argv: Sequence[str]) -> Arguments:
    """Exits after printing help, the version or completions."""
    words = list(argv)
    match words:
        case ["help", *topic]:
            words = [*topic, "--help"]
        case ["version"]:
            words = ["--version"]
    try:
        args = root.main(words, invocation(), "_KUBEREDUCE_COMPLETE", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as bare:
        bare.show()
        raise SystemExit(bare.exit_code) from None
    except click.UsageError as mistake:
        message = mistake.format_message()
        if isinstance(mistake, click.NoSuchOption) and mistake.ctx and isinstance(mistake.ctx.command, click.Group):
            message = f"the command comes first, and flags such as {mistake.option_name} after it"
        error = UsageError(message)
        error.add_note(f"See '{mistake.ctx.command_path if mistake.ctx else invocation()} --help'.")
        raise error from None
    if not isinstance(args, Arguments):
        raise SystemExit(args)
    args.argv = words
    return args


def without(argv: Sequence[str], *flags: str) -> list[str]:
    """`argv` less these flags and their values."""
    kept, *flagged = _phrases(argv)
    for first, *rest in flagged:
        name = first.partition("=")[0] if first.startswith("--") else first[:2]
        if name not in flags:
            kept += [first, *rest]
        elif name != first:  # The value is attached.
            kept += rest
        elif name not in ("-i", "--input"):
            kept += rest[1:]
    return kept


def _phrases(words: Sequence[str]) -> list[list[str]]:
    """The words before any flag, and then each flag with those that follow it. `--` is the last flag."""
    phrases: list[list[str]] = [[]]
    for word in words:
        if _FLAG.fullmatch(word) and phrases[-1][:1] != ["--"]:
            phrases.append([])
        phrases[-1].append(word)
    return phrases


def invocation() -> str:
    """How the user started us, for the commands that we suggest."""
    started_as = os.path.basename(sys.argv[0])
    if started_as == "__main__.py":
        return shlex.join([sys.executable, "-m", "kubereduce"])
    return "kubectl mapreduce" if started_as == "kubectl-mapreduce" else "kubereduce"
