"""The command line: `kubereduce`, `python -m kubereduce` and the plugin `kubectl mapreduce`.

Data goes to standard output and everything else to standard error. The exit status is 0 for success, 1 for a failed
job and 2 for bad usage.

Imports are most of a small job's time, so they are made here, each when its turn has come, and in `dispatch` for the
chosen command. The workers' host has the most to import. Starting it before Click and the flags are loaded takes a
tenth off the 1 KB job, which is why the first words are looked at before they are parsed.
"""

import gc
import os
import sys

from kubereduce.launch.host.environment import hash_seed
from kubereduce.launch.local import streams
from kubereduce.launch.local.hosting import HostProcess

_RUN_HERE = {"run", "check", "train", "predict"}


def main(argv: list[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    runs_a_job = bool(_RUN_HERE.intersection(words[:2]))
    if runs_a_job and argv is None and not sys.gettrace() and hash_seed().items() - os.environ.items():
        # `main` must hash text as its workers do, and Python takes its seed only as it starts. The host need not wait
        # for that, unless its standard streams have yet to be arranged.
        can_start = sys.stdin and sys.stdout and sys.stderr and not os.isatty(2)
        started = HostProcess.start().hand_over() if can_start else {}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | hash_seed() | started)

    if argv is None:
        gc.disable()  # Until the imports are done. Collecting takes a tenth of their time, and finds nothing.
    streams.fill_closed()
    host: HostProcess | None
    if runs_a_job and os.isatty(2):
        from kubereduce.cli.progress.footer import footer

        with footer().capturing():
            host = HostProcess.start()
    else:
        host = HostProcess.start() if runs_a_job else None

    from kubereduce.cli.dispatch import dispatch

    return dispatch(words, host)
