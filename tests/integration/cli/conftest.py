import textwrap

import pytest

from tests.support import cli


class Folder:
    """A user's working folder, with a cache and a temporary folder of its own beside it."""

    def __init__(self, root):
        self.path, self.temporary = root / "work", root / "tmp"
        self.path.mkdir()
        self.temporary.mkdir()
        self.env = {"KUBEREDUCE_CACHE": root / "cache", "TMPDIR": self.temporary}
        self.write("words.txt", "b a\nb\n")

    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(textwrap.dedent(text).lstrip("\n"))

    def run(self, *args, env=None, **options):
        return cli.kubereduce(*args, cwd=self.path, env=self.env | (env or {}), **options)

    def succeed(self, *args, **options):
        done = self.run(*args, **options)
        assert done.returncode == 0, done.stderr
        return done

    def start(self, *args, env=None, **streams):
        return cli.start(*args, cwd=self.path, env=self.env | (env or {}), **streams)


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)
