import os
from typing import NamedTuple

import pytest

from kubereduce.cli import main
from kubereduce.launch.local import signals


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """The command line in this process, in an empty folder, with no cluster in reach."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", os.devnull)
    monkeypatch.setenv("KUBEREDUCE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("sys.argv", ["kubereduce"])
    monkeypatch.setattr("gc.freeze", list)
    monkeypatch.setattr(signals, "interrupt_on_termination", list)

    def call(*argv):
        try:
            status = main(list(argv))
        except SystemExit as exit:
            status = exit.code
        return Outcome(status, *capsys.readouterr())

    return call
