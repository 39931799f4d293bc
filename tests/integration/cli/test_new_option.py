"""One declaration is all that a job option needs."""

import inspect
import pydoc
import subprocess
import sys

import pytest

import kubereduce as kr

# In a process of its own, since everything follows from the declarations as it is imported.
SCRIPT = """
from typing import Annotated
from kubereduce.spec import options

class WithOneMore(options.JobOptions, frozen=True, kw_only=True):
    read_ahead: Annotated[int, options.Declared("input.read_ahead_splits", "Splits to fetch early.")] = 2

options.JobOptions = WithOneMore

import contextlib, io, pathlib, pydoc, yaml
import kubereduce as kr
from kubereduce.cli import main
from kubereduce.engine.settings import Settings
from kubereduce.launch import driver, manifest
from kubereduce.spec import load_manifest
from kubereduce.spec.generate import generated_files

def printed(*words):
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.suppress(SystemExit):
        assert main(list(words)) == 0
    return out.getvalue()

used, setup_for = [], driver.setup_for
driver.setup_for = lambda *given: used.append(given[1].read_ahead) or setup_for(*given)

pathlib.Path("job.py").write_text("def main(job): pass")
written = printed("submit", "job.py", "-i", "s3://b/in", "--read-ahead", "5", "--dry-run")
pathlib.Path("job.yaml").write_text(written)
assert yaml.safe_load(written)["spec"]["input"]["readAheadSplits"] == 5

def seen(run):
    used.clear()
    run()
    return set(used)

assert seen(lambda: kr.run("job.py", workers=0)) == {2}
assert seen(lambda: kr.run("job.py", workers=0, read_ahead=3)) == {3}
assert seen(lambda: main(["run", "job.py", "--workers", "0", "--read-ahead", "4"])) == {4}
assert seen(lambda: main(["run", "-f", "job.yaml", "--workers", "0"])) == {5}
assert seen(lambda: main(["run", "-f", "job.yaml", "--workers", "0", "--read-ahead", "6"])) == {6}
in_a_pod = manifest.run_arguments(load_manifest(written).spec)
del in_a_pod["storage"]
assert Settings(**in_a_pod).read_ahead == 5

assert "Splits to fetch early. Default: 2." in printed("run", "--help")
assert "read_ahead: int = 2" in pydoc.render_doc(kr.run)
files = generated_files()
assert "| `input.readAheadSplits` | integer | Splits to fetch early. Default: `2`. |" in files["docs/resource.md"]
assert "| `input.readAheadSplits` | `--read-ahead` | `read_ahead` |" in files["docs/resource.md"]
assert all("readAheadSplits:" in text for name, text in files.items() if name.endswith(".yaml"))
"""


def test_its_flag_keyword_field_setting_and_reference_follow(tmp_path):
    environment = {"KUBEREDUCE_CACHE": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_run_shows_its_arguments_and_refuses_others():
    parameters = inspect.signature(kr.run).parameters
    positional = [name for name, each in parameters.items() if each.kind is not each.KEYWORD_ONLY]
    assert positional == ["program", "input", "output", "params"]
    assert [parameters[name].default for name in ("input", "max_attempts", "files")] == [None, 4, ()]
    assert "max_attempts: How often a task" in pydoc.render_doc(kr.run)
    with pytest.raises(TypeError, match="max_atempts"):
        kr.run("wordcount", max_atempts=1)
