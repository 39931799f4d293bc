"""Runs the command line as a user would: in a process of its own."""

import os
import subprocess
import sys
import tempfile
import textwrap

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


class Shell:
    """A user in a working folder. `flags` are added to every command."""

    def __init__(self, path, env, flags=()):
        self.path, self.env, self.flags = path, env, flags

    @classmethod
    def of(cls, sandbox, path):
        """With the cluster, namespace and store of an end-to-end test."""
        return cls(path, sandbox.cluster.environment(), ("-n", sandbox.namespace))

    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(textwrap.dedent(text).lstrip("\n"))

    def run(self, *args, env=None, **options):
        return kubereduce(*args, *self.flags, cwd=self.path, env=self.env | (env or {}), timeout=300, **options)

    def succeed(self, *args, **options):
        done = self.run(*args, **options)
        assert done.returncode == 0, done.stderr
        return done

    def start(self, *args, env=None, **streams):
        return start(*args, *self.flags, cwd=self.path, env=self.env | (env or {}), **streams)

    def paste(self, line, input=""):
        """Runs a line of shell, such as a command that kubereduce suggested."""
        env = environment(self.env)
        env["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), env["PATH"]])
        settings = {"cwd": self.path, "env": env, "capture_output": True, "text": True}
        return subprocess.run(["bash", "-c", line], input=input, timeout=300, **settings)
