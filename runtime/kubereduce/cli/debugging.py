"""Gets the user from a failed job to a debugger that is stopped on the record at fault."""

import shlex
import sys
from collections.abc import Sequence

from msgspec.structs import replace

from kubereduce.base.progress import Failure, History
from kubereduce.base.wording import encodable
from kubereduce.cli.parsing import invocation, without

# The laws are not checked on one split alone.
_NOTHING_TO_DEBUG = {"InputError", "StorageError", "UsageError", "BrokenLaw", "Interrupted"}


def rerun_command(failure: Failure, argv: Sequence[str], unquoted_ending: str = "") -> str:
    """The command that repeats `failure` in-process, if any. `argv` runs the job on this machine."""
    if not argv or failure.reason in _NOTHING_TO_DEBUG or not (failure.split or ", in " in failure.traceback):
        return ""  # No code of the user's is at fault, or none ran, as after a syntax error.
    command, *words = without(argv, "--workers", *(["--split"] if failure.split else []))
    end = words.index("--") if "--" in words else len(words)
    words[end:end] = [f"--split={failure.split}", "--debug"] if failure.split else ["--debug"]
    return f"{invocation()} {shlex.join([command, *words])}{unquoted_ending}"


def add_rerun_advice(error: Exception, failure: Failure, argv: Sequence[str], unquoted_ending: str = "") -> None:
    if command := rerun_command(failure, argv, unquoted_ending):
        error.add_note(f"\nTo run {'just that split' if failure.split else 'the job'} under a debugger:")
        error.add_note(f"  {command}")


def with_commands(history: History, argv: Sequence[str], unquoted_ending: str = "") -> History:
    """Each failure gets its command. One that the job wrote is dropped, as it would be pasted into a shell."""

    def with_command(failure: Failure) -> Failure:
        return replace(failure, command=encodable(rerun_command(failure, argv, unquoted_ending)))

    progress = history.progress
    error, failures = progress.error and with_command(progress.error), list(map(with_command, progress.failures))
    return replace(history, progress=replace(progress, error=error, failures=failures))


def post_mortem(error: BaseException) -> None:
    """Opens pdb where the user's code raised, unless the user has just left it."""
    import bdb
    import pdb

    cause = error.__cause__
    if cause is not None and cause.__traceback__ is not None and not isinstance(cause, bdb.BdbQuit):
        debugger = pdb.Pdb(stdout=sys.stderr)
        debugger.use_rawinput = sys.stdout.isatty()  # Line editing needs input(), which prompts on standard output.
        debugger.reset()
        debugger.interaction(None, cause.__traceback__)
