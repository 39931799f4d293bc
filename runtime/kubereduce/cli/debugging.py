"""Gets the user from a failed job to a debugger that is stopped on the record at fault."""

import argparse
import shlex
from collections.abc import Sequence

from kubereduce.cli.parsing import invocation
from kubereduce.protocol.progress import Failure


def add_rerun_advice(error: Exception, failure: Failure, argv: Sequence[str]) -> None:
    """Notes on `error` the command that repeats `failure` in-process. `argv` runs the job on this machine."""
    if not (failure.split or failure.traceback):
        return
    replaced = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    replaced.add_argument("--workers")
    if failure.split:
        replaced.add_argument("--split")
    command, *words = replaced.parse_known_args(argv)[1]
    end = words.index("--") if "--" in words else len(words)
    words[end:end] = shlex.split(flags_for(failure))
    error.add_note(f"\nTo run {'just that split' if failure.split else 'the job'} under a debugger:")
    error.add_note(f"  {invocation()} {shlex.join([command, *words])}")


def flags_for(failure: Failure) -> str:
    return shlex.join([*([f"--split={failure.split}"] if failure.split else []), "--workers", "0", "--debug"])


def post_mortem(error: BaseException) -> None:
    """Opens pdb where the user's code raised, if it did."""
    if error.__cause__ is not None and error.__cause__.__traceback__ is not None:
        import pdb
        import sys

        debugger = pdb.Pdb(stdout=sys.stderr)
        debugger.use_rawinput = sys.stdout.isatty()  # Line editing needs input(), which prompts on standard output.
        debugger.reset()
        debugger.interaction(None, error.__cause__.__traceback__)
