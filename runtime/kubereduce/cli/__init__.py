"""The command line: `kubereduce`, `python -m kubereduce` and the plugin `kubectl mapreduce`.

Data goes to standard output and everything else to standard error. The exit status is 0 for success, 1 for a failed
job and 2 for bad usage.
"""

import gc
import os
import sys

from kubereduce.launch.host.environment import hash_seed


def main() -> int:
    if hash_seed().items() - os.environ.items() and not sys.gettrace():
        # `main` must hash text as its workers do, and Python takes its seed only as it starts. So nothing is imported
        # before this, to be imported again.
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | hash_seed())
    gc.disable()  # Until the command's imports are done. Collecting takes a tenth of their time, and finds nothing.
    from kubereduce.cli.dispatch import dispatch

    return dispatch(sys.argv[1:])
