import pytest

from tests.support.api_server import scripted_server
from tests.support.cli import Shell


@pytest.fixture
def temporary(tmp_path):
    (tmp_path / "tmp").mkdir()
    return tmp_path / "tmp"


@pytest.fixture
def folder(tmp_path, temporary):
    """A user's working folder, with a cache and a temporary folder of its own beside it."""
    shell = Shell(tmp_path / "work", {"KUBEREDUCE_CACHE": tmp_path / "cache", "TMPDIR": temporary})
    shell.write("words.txt", "b a\nb\n")
    return shell


@pytest.fixture
def server(folder, monkeypatch):
    """The cluster of the folder's commands, and of this process."""
    folder.env["KUBECONFIG"] = folder.path / "kubeconfig"
    monkeypatch.setenv("KUBECONFIG", str(folder.path / "kubeconfig"))
    with scripted_server(folder.path / "kubeconfig") as running:
        yield running
