import json

import pytest

from tests.support.new_jobs import CASES, PROGRAMS, Answer


@pytest.mark.parametrize("name", CASES)
def test_a_newcomers_job_runs_here(name, folder):
    source, output = folder.path / "in", folder.path / "out"
    source.mkdir()
    flags, check = CASES[name](source)

    done = folder.succeed("run", PROGRAMS / f"{name}.py", "--input", "in", "--output", "out", *flags)

    parts = [path for path in output.rglob("*") if path.is_file() and path.name != "_SUCCESS"]
    check(Answer(json.loads(done.stdout or "null"), {str(part): part.read_bytes() for part in parts}))
    assert "warning" not in done.stderr
