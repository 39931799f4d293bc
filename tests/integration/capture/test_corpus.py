"""Programs in everyday Python give what they give sequentially, however they are run, or are refused by name.

A program that must be refused names the text to expect, as IS_REFUSED or, if only as a script, SCRIPT_IS_REFUSED.
"""

import functools
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cli import COMMAND, environment

HERE = Path(__file__).parent
PROGRAMS = sorted(path for path in (HERE / "corpus").glob("*.py") if path.stem != "shop")
WAYS = {
    "in process": lambda path: [*COMMAND, "run", path, "-q", "--workers", "0"],
    "workers": lambda path: [*COMMAND, "run", path, "-q", "--workers", "2"],
    "tiny splits": lambda path: [
        *COMMAND,
        "run",
        path,
        "-q",
        "--workers",
        "2",
        "--split-size",
        "1",
        "--partitions",
        "1",
    ],
    "script": lambda path: [sys.executable, HERE / "launch.py", path, "workers"],
}


def launched(command):
    settings = environment({"PYTHONHASHSEED": None})
    return subprocess.run(command, env=settings, capture_output=True, text=True, timeout=120)


@functools.cache
def sequential(path):
    done = launched([sys.executable, HERE / "launch.py", path, "sequential"])
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_a_program_gives_its_sequential_answer_or_is_refused(path, way):
    expected, done = sequential(path), launched(WAYS[way](path))
    prefix = "(?:SCRIPT_)?" if way == "script" else ""
    if refusal := re.search(f'^{prefix}IS_REFUSED = "(.*)"', path.read_text(), re.MULTILINE):
        assert (done.returncode, done.stdout) == (1, "")
        assert refusal[1] in done.stderr.partition("error: ")[2]
    else:
        assert done.returncode == 0, done.stderr
        assert json.loads(done.stdout) == expected
        assert "a task changed" not in done.stderr


def test_the_host_outlasts_the_restart_for_a_hash_seed_and_leaves_main_no_trace(tmp_path):
    (tmp_path / "job.py").write_text("""
import os, psutil

def main(job):
    job.pairs([(0, 0)]).count()
    return len(psutil.Process().children()), [name for name in os.environ if "STARTED_HOST" in name]
""")
    assert json.loads(launched(WAYS["workers"](tmp_path / "job.py")).stdout) == [1, []]
