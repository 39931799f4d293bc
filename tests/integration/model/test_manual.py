"""Every code block of the programming manual runs, and prints what the page says.

A `python` block that starts with `# name.py` is saved as that file, and any other is executed. A `pycon` block is a
doctest. A `console` block is one command and its standard output.
"""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cli import environment

ROOT = Path(__file__).parents[3]


@pytest.mark.parametrize("page", ["programming", "algebra", "migrating"])
def test_code_blocks(page, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": page}
    blocks = re.findall(r"^```(\w*)\n(.*?)^```$", (ROOT / f"docs/{page}.md").read_text(), re.MULTILINE | re.DOTALL)
    assert blocks
    for language, code in blocks:
        {"python": run_python, "pycon": run_doctest, "console": run_command}[language](code, names)


def run_python(code, names):
    if file := re.match(r"# (\w+\.py)\n", code):
        Path(file[1]).write_text(code)
    else:
        exec(code, names)


def run_doctest(code, names):
    examples, report = doctest.DocTestParser().get_doctest(code, names, "block", None, None), []
    outcome = doctest.DocTestRunner().run(examples, out=report.append, clear_globs=False)
    assert not outcome.failed, "".join(report)
    names.update(examples.globs)


def run_command(code, names):
    command, _, expected = code.removeprefix("$ ").partition("\n")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(command, shell=True, env=environment({"PATH": path}), capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, expected), done.stderr
