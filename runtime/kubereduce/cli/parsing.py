"""Chooses the command and parses its flags. A mistake gets one line, and the nearest spelling where there is one."""

import argparse
import importlib
import os
import sys
from collections.abc import Iterable, Sequence
from types import ModuleType
from typing import Any, NoReturn

from kubereduce.base.errors import UsageError

# Each is a module of this package, with `configure(parser)` and `execute(args)`.
COMMANDS = {
    "run": "run a program on this machine",
    "submit": "run a program on the cluster, and follow it",
    "follow": "follow a job that is already on the cluster",
    "check": "test a program's algebra on a sample of its input",
    "logs": "print the logs of a job on the cluster",
    "report": "write a job's timeline and statistics as one HTML page",
    "gc": "remove what deleted or crashed jobs left behind",
    "tree": "train, show and apply decision trees",
}


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # An abbreviation that works today would break, or change its meaning, when a flag is added.
        settings.setdefault("formatter_class", argparse.RawDescriptionHelpFormatter)
        super().__init__(allow_abbrev=False, **settings)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Names an unknown flag first, since a typo is the likely cause of any other complaint."""
        if self._subparsers is None:
            for word in _before_separator(args):
                flag = word.partition("=")[0]
                if flag.startswith("--") and " " not in flag and flag not in self._option_string_actions:
                    self.error(f"unknown flag {flag}{suggestion(flag, self._option_string_actions)}")
        return super().parse_known_args(args, namespace)

    def error(self, message: str) -> NoReturn:
        error = UsageError(message)
        error.add_note(f"See '{self.prog} --help'.")
        raise error


def parse(argv: Sequence[str]) -> tuple[ModuleType, argparse.Namespace]:
    """The command's module and its arguments, which include `argv` itself."""
    name, *rest = argv or [""]
    if name == "help":
        name, rest = (rest[0], [*rest[1:], "--help"]) if rest else ("--help", [])
    if name not in COMMANDS:
        _answer_without_command(name)
    command = importlib.import_module(f"kubereduce.cli.{name}")
    parser = Parser(prog=f"{invocation()} {name}", description=command.__doc__)
    command.configure(parser)
    args, strays = parser.parse_known_args(rest)
    if strays:
        parser.error(f"unexpected {' '.join(strays)}{_place_of(strays[0], args)}")
    args.argv = list(argv)
    return command, args


def invocation() -> str:
    """How the user started us, for the commands that we suggest."""
    started_as = os.path.basename(sys.argv[0])
    if started_as == "__main__.py":
        import shlex

        return shlex.join([sys.executable, "-m", "kubereduce"])
    return "kubectl mapreduce" if started_as == "kubectl-mapreduce" else "kubereduce"


def suggestion(word: str, known: Iterable[str]) -> str:
    import difflib

    closest = difflib.get_close_matches(word, list(known), n=1, cutoff=0.65)
    return f"; did you mean {closest[0]}?" if closest else ""


def _place_of(stray: str, args: argparse.Namespace) -> str:
    if stray.startswith("-") or not hasattr(args, "input"):
        return ""
    return "; each K=V needs its own flag" if "=" in stray else "; input paths go after --input"


def _before_separator(words: Sequence[str]) -> Sequence[str]:
    return words[: words.index("--")] if "--" in words else words


def _answer_without_command(word: str) -> NoReturn:
    listing = "\n".join(f"  {name:8}{summary}" for name, summary in COMMANDS.items())
    usage = f"usage: {invocation()} COMMAND [--help]\n\nMapReduce for Kubernetes, in Python.\n\ncommands:\n{listing}"
    if word in ("-h", "--help"):
        print(usage)
        raise SystemExit(0)
    if word in ("--version", "version"):
        from importlib.metadata import version

        print("kubereduce", version("kubereduce"))
        raise SystemExit(0)
    if not word:
        print(usage, file=sys.stderr)
        raise SystemExit(2)
    if word.startswith("-"):
        Parser(prog=invocation()).error(f"the command comes first, and flags such as {word} after it")
    Parser(prog=invocation()).error(f"unknown command {word}{suggestion(word, COMMANDS)}")
