"""Runs the chosen command, and turns the way it ends into an exit status."""

import fcntl
import gc
import importlib
import os
import select
import signal
import sys
from collections.abc import Sequence
from contextlib import closing, nullcontext

from kubereduce.base.errors import KubereduceError, UsageError
from kubereduce.cli import console
from kubereduce.cli.commands import ROOT
from kubereduce.cli.parsing import Arguments, parse
from kubereduce.launch.local import signals
from kubereduce.launch.local.hosting import HostProcess

_STANDARD_OUTPUT = 1


def dispatch(words: Sequence[str], host: HostProcess | None) -> int:
    signals.interrupt_on_termination()
    unread = False
    try:
        with closing(host) if host else nullcontext():
            _require_standard_output()
            unread = _has_no_reader()
            status = _carry_out(parse(ROOT, words), host)
        sys.stdout.flush()
    except KubereduceError as error:
        console.print_error(error)
        return 2 if isinstance(error, UsageError) else 1
    except BrokenPipeError:
        if unread:  # A reader that leaves later, as `head` does, has had what it wanted.
            console.say("error: nothing could be printed, since the program that reads standard output has ended")
        signals.end_by(signal.SIGPIPE)
    except KeyboardInterrupt as interruption:
        console.say("\n".join(["Interrupted.", *getattr(interruption, "__notes__", ())]))
        signals.end_by(signals.cause_of(interruption))
    except OSError as error:  # A full disk, say.
        console.print_error(error)
        return 1
    return status or 0


def _carry_out(args: Arguments, host: HostProcess | None) -> int | None:
    if host and (getattr(args, "debug", True) or args.workers == 0):  # Only a command that runs a job has --debug.
        host.close()
        host = None
    args.host = host
    module, _, function = args.command.target.partition(":")
    execute = getattr(importlib.import_module(f"kubereduce.cli.{module}"), function)
    gc.freeze()  # Or Python would search these modules for cycles, several times, as it exits.
    gc.enable()
    status: int | None = execute(args)
    return status


def _require_standard_output() -> None:
    """Before any work is done, since its result would have nowhere to go."""
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
    if sys.stdout is None or fcntl.fcntl(_STANDARD_OUTPUT, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
        raise UsageError("standard output is closed to writing: to discard what is printed, use > /dev/null")


def _has_no_reader() -> bool:
    state = select.poll()
    state.register(_STANDARD_OUTPUT, select.POLLERR)
    return bool(state.poll(0))
