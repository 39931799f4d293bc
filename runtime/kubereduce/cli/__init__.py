"""The command line: `kubereduce`, `python -m kubereduce` and the plugin `kubectl mapreduce`.

Data goes to standard output and everything else to standard error. The exit status is 0 for success, 1 for a failed
job and 2 for bad usage. Only the chosen command's module is imported, since start-up is most of a small job's time.
"""

import os
import sys
from collections.abc import Sequence

from kubereduce.launch.host.environment import hash_seed

_RUN_HERE = {"run", "check", "train", "predict"}


def main(argv: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    runs_a_job = bool(_RUN_HERE.intersection(words[:2]))
    if runs_a_job and argv is None and not sys.gettrace() and hash_seed().items() - os.environ.items():
        # `main` must hash text as its workers do, and Python takes its seed only as it starts.
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | hash_seed())

    from kubereduce.cli.dispatch import dispatch

    return dispatch(words, runs_a_job)
