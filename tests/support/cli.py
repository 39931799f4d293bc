"""Runs the command line as a user would: in a process of its own."""

import os
import subprocess
import sys
import tempfile

COMMAND = [sys.executable, "-m", "kubereduce"]

_CACHE = tempfile.TemporaryDirectory(prefix="kubereduce-test-cache-")


def environment(env=None):
    """This process's, with a private cache and no way to the user's own cluster. A value of None unsets a name."""
    merged = os.environ | {"KUBEREDUCE_CACHE": _CACHE.name, "KUBECONFIG": os.devnull} | (env or {})
    return {name: str(value) for name, value in merged.items() if value is not None}


def kubereduce(*args, cwd=None, env=None, input="", timeout=120):
    command = [*COMMAND, *map(str, args)]
    return subprocess.run(
        command, cwd=cwd, env=environment(env), input=input, capture_output=True, text=True, timeout=timeout
    )


def start(*args, cwd=None, env=None, **streams):
    """The running process, for a test that signals it or reads it slowly."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*COMMAND, *map(str, args)], cwd=cwd, env=environment(env), text=True, **pipes | streams)
