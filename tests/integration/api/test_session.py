"""`kr.session`, in this process and in a real IPython kernel."""

import gc
import json
import operator
import os
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import kubereduce as kr


def written(folder):
    return [json.loads(line) for part in sorted(Path(folder).glob("part-*")) for line in part.read_text().splitlines()]


def test_writes_commit_at_the_close_and_a_write_that_runs_again_replaces_the_first(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/numbers.txt").write_text("2\n")
    with kr.session(output="out", workers=0) as job:
        os.chdir("elsewhere")
        numbers = job.read("numbers.txt").key_by(int)
        with pytest.raises(kr.JobFailed):
            numbers.map_values(lambda line: 1 / 0).write(format="csv", partition_by="key")
        numbers.write("kept")
        numbers.map_values(len).write("kept")
        with pytest.raises(kr.JobFailed):
            numbers.map_values(lambda line: 1 / 0).write("kept")
        print(job.broadcast("on standard output").value)
        assert not list(tmp_path.glob("out/kept/*"))
    assert written(tmp_path / "out/kept") == [{"key": 2, "value": 1}]
    assert capsys.readouterr().out == "on standard output\n"
    assert len(job.close().files) == 1
    with pytest.raises(kr.ProgramError, match="this session is closed"):
        numbers.count()
    assert "closed" in repr(numbers) and "closed" in repr(job)


def test_a_block_that_raises_commits_nothing(tmp_path):
    with pytest.raises(KeyError), kr.session(output=tmp_path / "out", workers=0) as job:
        job.pairs({1: 2}).write()
        raise KeyError
    assert not list(tmp_path.rglob("*"))
    with pytest.raises(kr.ProgramError, match="discarded"):
        job.close()


def test_a_session_ends_with_its_last_dataset_and_says_that_its_writes_are_lost(tmp_path, capsys):
    older = set(threading.enumerate())
    data = kr.session(output=tmp_path / "out", workers=0).pairs({1: 2})
    [thread] = set(threading.enumerate()) - older
    gc.collect()
    data.write()
    del data
    thread.join()
    assert "never closed" in capsys.readouterr().err and not list(tmp_path.rglob("*"))


def test_records_that_fail_are_mentioned_at_once_and_written_at_the_close(tmp_path, capsys):
    with kr.session(output=tmp_path / "out", workers=0) as job:
        inverses = job.pairs({1: 0, 2: 1}).map(lambda key, n: [(key, 1 / n)], max_errors=1, errors_to="failed")
        inverses.write()
        assert "1 record of lambda" in capsys.readouterr().err
        with pytest.raises(kr.ProgramError, match="written twice"):
            inverses.write("failed")
    assert len(written(tmp_path / "out")) == len(written(tmp_path / "out/failed")) == 1


def test_a_write_that_runs_again_replaces_its_failed_records_too(tmp_path):
    with kr.session(output=tmp_path, workers=0) as job:

        def inverses(*numbers):
            return job.pairs((n, n) for n in numbers).map(lambda k, n: [(k, 1 / (n % 2))], max_errors=9, errors_to="no")

        shared = inverses(1, 2)
        shared.write("a"), shared.write("b"), inverses(4).count()
        inverses(6).write("a"), inverses(8).cache().write("a"), inverses(10).cache().write("a")
    assert [row["key"] for row in written(tmp_path / "no")] == [2, 4, 10]


def test_a_long_session_goes_on_warning(capsys):
    with kr.session(workers=0) as job:
        for cell in range(25):
            job.pairs({cell: 0}).map(lambda key, n: [(key, 1 / n)], max_errors=1).count()
            assert f"at the pair ({cell}, 0)" in capsys.readouterr().err


def test_a_broken_law_fails_however_often_its_cell_runs():
    with kr.session(workers=0) as job:
        differences = job.pairs((0, n) for n in range(9)).reduce_by_key(operator.sub)
        for _ in range(4):
            with pytest.raises(kr.ProgramError, match="associative"):
                differences.collect()


def test_mistakes_are_named(tmp_path):
    (tmp_path / "taken").write_text("")
    with pytest.raises(kr.OutputError):
        kr.session(output=tmp_path, workers=0)
    with pytest.raises(kr.UsageError, match="must be a folder"):
        kr.session(output="-")
    with kr.session(workers=0) as job, kr.session(output=tmp_path / "unused", workers=0) as other:
        with pytest.raises(kr.UsageError, match=r"kr.session\(output="):
            job.pairs({1: 2}).write()
        with pytest.raises(kr.ProgramError, match="one of another job"):
            job.pairs({1: 2}).union(other.pairs({1: 2}))


def test_a_script_that_never_closes_leaves_nothing(tmp_path):
    script = (
        "import kubereduce as kr, os\n"
        "job = kr.session(output='out', workers=1)\n"
        "pids = job.pairs({1: 2}).map_values(lambda _: os.getppid())\n"
        "pids.write()\n"
        "print(pids.collect()[0][1])"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and done.stderr.count("never closed") == 1, done.stderr
    assert not list(tmp_path.iterdir()) and not psutil.pid_exists(int(done.stdout))


@pytest.fixture
def kernel(tmp_path):
    """Runs a cell, and gives what a notebook would show under it."""
    pytest.importorskip("ipykernel")
    from jupyter_client import KernelManager

    manager = KernelManager()
    manager.kernel_spec.argv[0] = sys.executable
    manager.start_kernel(cwd=tmp_path, env=os.environ | {"IPYTHONDIR": str(tmp_path / ".ipython")})
    client = manager.client()
    client.start_channels()

    def run(code, interrupt_at=None):
        shown = SimpleNamespace(stdout="", stderr="", value=None, error=None, traceback="")

        def hear(message):
            nonlocal interrupt_at
            content = message["content"]
            if message["msg_type"] == "stream":
                vars(shown)[content["name"]] += content["text"]
            elif message["msg_type"] == "execute_result":
                shown.value = content["data"]["text/plain"]
            elif message["msg_type"] == "error":
                shown.error, shown.traceback = content["ename"], "\n".join(content["traceback"])
            if interrupt_at and interrupt_at in shown.stderr:
                interrupt_at = manager.interrupt_kernel()

        client.execute_interactive(code, output_hook=hear, stop_on_error=False, timeout=120)
        return shown

    try:
        client.wait_for_ready(120)
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_in_a_notebook(kernel, tmp_path):
    def value(code):
        shown = kernel(code)
        assert not shown.error, shown.traceback
        return shown.value

    value("%colors nocolor\nimport os, threading, kubereduce as kr\njob = kr.session(output='out', workers=1)")
    value("def noted(n):\n    with open('calls', 'a') as calls:\n        calls.write('x')\n    return n")
    value("numbers = job.pairs(enumerate([1, 2, 3])).map_values(noted).cache()")
    worker = "numbers.map_values(lambda n: os.getpid()).take(1)[0][1]"
    first_worker = value(worker)

    value("def scaled(n):\n    return n * 10")
    value("tens = numbers.map_values(scaled)")
    value("def scaled(n):\n    return n * 100")
    assert value("tens.top(1), numbers.map_values(scaled).top(1)") == "([(2, 30)], [(2, 300)])"
    assert kernel("tens.show(1)").stdout == "key  value\n---  -----\n  0     10\n...\n"
    plan = value("tens.count_by_key()").splitlines()
    assert plan[0] == "stage 1: 1 task" and plan[2].split()[:2] == ["map", "scaled"] and "in columns" in plan[2]
    value("import string\nstring.digits = 'set in a later cell'")
    assert value("numbers.map_values(lambda n: string.digits).take(1)") == "[(0, 'set in a later cell')]"

    failed = kernel("def inverse(n):\n    return 1 / (n - 2)\nnumbers.map_values(inverse).collect()")
    assert failed.error == "JobFailed" and "return 1 / (n - 2)" in failed.traceback
    assert "ZeroDivisionError" in failed.traceback and "engine/" not in failed.traceback
    assert value(worker) == first_worker

    stuck = kernel("numbers.map_values(lambda n: threading.Event().wait()).write()", interrupt_at="0/1 task")
    assert stuck.error == "KeyboardInterrupt" and "map_values (" in stuck.stderr and "engine/" not in stuck.traceback
    last_worker = int(value(worker))
    assert not psutil.pid_exists(int(first_worker))

    value("tens.write()")
    assert written(tmp_path / "out") == []
    value("job.close()")
    assert [row["value"] for row in written(tmp_path / "out")] == [10, 20, 30]
    assert (tmp_path / "calls").read_text() == "xxx" and not psutil.pid_exists(last_worker)
