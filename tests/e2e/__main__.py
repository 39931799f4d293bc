"""The whole end-to-end suite on one cluster: `python -m tests.e2e [PYTEST ARGUMENTS]`.

A test mostly waits, so they run side by side. Those that disturb the operator or a node then run one at a time.
"""

import os
import subprocess
import sys
from contextlib import ExitStack

from pytest import ExitCode

from tests.e2e.harness import Unavailable, open_cluster
from tests.e2e.harness.cluster import SHARED_ACCESS

SIDE_BY_SIDE = ("-m", "not alone", "--numprocesses=4", "--maxschedchunk=1")
ALONE = ("-m", "alone")


def pytest(*arguments):
    return subprocess.run([sys.executable, "-m", "pytest", "--override-ini=testpaths=tests/e2e", *arguments]).returncode


def main(arguments):
    with ExitStack() as stack:
        try:
            cluster = stack.enter_context(open_cluster())
        except Unavailable:
            return pytest(*arguments)  # Each test skips, and says why.
        cluster.operator.install()
        os.environ[SHARED_ACCESS] = cluster.access.to_json()
        codes = {pytest(*part, *arguments) for part in (SIDE_BY_SIDE, ALONE)}
    return max(codes - {ExitCode.NO_TESTS_COLLECTED} or codes, key=abs)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
