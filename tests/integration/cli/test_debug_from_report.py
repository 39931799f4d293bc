"""The command in a failed run's report leads to the record at fault."""

import html
import re

import pytest

from kubereduce.base.progress import Failure
from kubereduce.engine.protocol import records
from tests.support.cli import Shell
from tests.support.histories import history


@pytest.fixture
def shell(tmp_path):
    return Shell(tmp_path, {"KUBEREDUCE_CACHE": tmp_path / "cache"})


def test_the_reports_command_stops_on_the_record(shell):
    shell.write("job.py", "def mapper(path, line):\n    yield int(line), 1\n")
    shell.write("my data.txt", "1\n" * 1500 + "oops\n" + "2\n" * 500)
    failed = shell.run("run", "job.py", "-i", "my data.txt", "--split-size", "1000", "--max-attempts", "1")
    assert "of mapper (job.py:1)" in failed.stderr
    assert "\nIn map task" not in failed.stderr
    page = shell.succeed("report", "-o", "-").stdout
    assert "my data.txt, line 1501, byte 3000" in page
    command = html.unescape(re.search("under a debugger:</p><pre>(.*?)</pre>", page)[1])
    assert "(Pdb) 'OOPS'" in shell.paste(command, input="p line.upper()\nquit\n").stderr


def test_a_command_that_a_job_wrote_itself_is_not_offered(shell):
    error = Failure("Exception", "no", traceback="frames", split="a b.txt:0-9", command="echo planted")
    shell.write("history.json", records.encode(history(phase="Failed", error=error)).decode())
    page = shell.succeed("report", "history.json", "-o", "-").stdout
    assert "planted" not in page
    assert "<pre>'--split=a b.txt:0-9' --debug</pre>" in page
