"""The command line: `kubereduce`, `python -m kubereduce` and the plugin `kubectl mapreduce`.

Data goes to standard output and everything else to standard error. The exit status is 0 for success, 1 for a failed
job and 2 for bad usage. Only the chosen command's module is imported, since start-up is most of a small job's time.
"""

import signal
import sys
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext

from kubereduce.cli import console, signals
from kubereduce.cli.parsing import parse
from kubereduce.cli.progress.footer import footer
from kubereduce.errors import KubereduceError, UsageError
from kubereduce.local import standby

_RUN_HERE = {"run", "check", "train", "predict"}


def main(argv: Sequence[str] | None = None) -> int:
    signals.interrupt_on_termination()
    try:
        words = sys.argv[1:] if argv is None else argv
        with ExitStack() as stack:
            if _RUN_HERE.intersection(words[:2]):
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
