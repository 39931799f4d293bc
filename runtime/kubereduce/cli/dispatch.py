"""Runs the chosen command, and turns the way it ends into an exit status."""

import signal
import sys
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext

from kubereduce.cli import console
from kubereduce.cli.parsing import parse
from kubereduce.cli.progress.footer import footer
from kubereduce.errors import KubereduceError, UsageError
from kubereduce.local import signals, standby


def dispatch(words: Sequence[str], runs_a_job: bool) -> int:
    signals.interrupt_on_termination()
    try:
        with ExitStack() as stack:
            if runs_a_job:
                with footer().capturing() if sys.stderr.isatty() else nullcontext():
                    stack.enter_context(standby.started_early())
            command, args = parse(words)
            status: int | None = command.execute(args)
        sys.stdout.flush()
    except KubereduceError as error:
        console.print_error(error)
        return 2 if isinstance(error, UsageError) else 1
    except BrokenPipeError:
        signals.end_by(signal.SIGPIPE)
    except KeyboardInterrupt as interruption:
        console.say("\n".join(["Interrupted.", *getattr(interruption, "__notes__", ())]))
        signals.end_by(signals.cause_of(interruption))
    except OSError as error:  # A full disk, say.
        console.print_error(error)
        return 1
    return status or 0
