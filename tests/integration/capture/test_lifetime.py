"""How a job in `kr.run` ends, with threads and signals about, and what it leaves to the caller."""

import signal
import subprocess
import sys
import threading

import pytest

import kubereduce as kr
from tests.e2e.harness.waiting import wait_for
from tests.support.cli import environment

BLOCKED = """
import pathlib, sys, threading
from concurrent.futures import ThreadPoolExecutor
import kubereduce as kr

def block(key, marker):
    pathlib.Path(marker).touch()
    threading.Event().wait()

def main(job):
    data = job.pairs([(0, sys.argv[1])]).map(block)
    if sys.argv[2] == "in main":
        data.count()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: data.count(), range(4)))

kr.run(main, workers=1)
"""


@pytest.mark.parametrize("workers", [0, 1])
def test_a_dataset_says_that_its_job_has_ended(workers):
    kept = []
    kr.run(lambda job: kept.append(job.pairs([(0, 1)])), workers=workers)
    for use in (kept[0].collect, lambda: kept[0].map(print)):
        with pytest.raises(kr.ProgramError, match="job has ended"):
            use()


def test_main_may_not_leave_an_action_running(tmp_path):
    def block(key, marker):
        marker.touch()
        threading.Event().wait()

    def main(job):
        data = job.pairs([(0, tmp_path / "started")]).map(block)
        threading.Thread(target=pytest.raises, args=(kr.ProgramError, data.write)).start()
        wait_for((tmp_path / "started").exists, "the task to start")

    with pytest.raises(kr.ProgramError, match="wait for the thread"):
        kr.run(main, output=tmp_path / "out", workers=1)
    assert not list(tmp_path.glob("out/*"))


@pytest.mark.parametrize(
    ("number", "where"), [(signal.SIGTERM, "in main"), (signal.SIGTERM, "in threads"), (signal.SIGINT, "in threads")]
)
def test_a_signal_ends_the_caller_after_the_scratch_folder_is_removed(tmp_path, number, where):
    (scratch := tmp_path / "tmp").mkdir()
    command = [sys.executable, "-c", BLOCKED, tmp_path / "started", where]
    with subprocess.Popen(command, env=environment({"TMPDIR": scratch}), stderr=subprocess.DEVNULL) as process:
        try:
            wait_for((tmp_path / "started").exists, "the task to start")
            assert list(scratch.glob("kubereduce-run-*"))
            process.send_signal(number)
            assert process.wait(60) == -number
        finally:
            process.kill()
    assert not list(scratch.glob("kubereduce-run-*"))


def writing(*names):
    def main(job):
        for name in names:
            job.pairs([(name, 1)]).write(name)

    return kr.run(main, workers=0)


def test_named_writes_are_kept_apart():
    assert writing("a", None).writes == {"a": [("a", 1)], None: [(None, 1)]}
    assert (writing().pairs, writing("a").pairs, writing("a", None).pairs) == ([], [("a", 1)], [(None, 1)])
    with pytest.raises(kr.UsageError, match=r"'a', 'b'.*writes\[name\]"):
        assert writing("a", "b").pairs


MAPPER = "def mapper(path, line):\n    yield line, 1\n"


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        (MAPPER + "def mapper_final():\n    yield 0, 0\n", "mapper_final.*map_partitions"),
        ("def main(job):\n    pass\ndef reducer_init():\n    pass\n", "reducer_init.*groupby"),
        (MAPPER + "SORT_VALUES = True\n", "SORT_VALUES.*sort_values=True"),
        (MAPPER + "OUTPUT_PROTOCOL = str\n", "OUTPUT_PROTOCOL.*--output-format"),
        ("class Count:\n    def mapper(self, key, line):\n        pass\n", "drop self"),
    ],
)
def test_mrjobs_names_are_refused_with_their_replacement(tmp_path, source, advice):
    (tmp_path / "program.py").write_text(source)
    with pytest.raises(kr.UsageError, match=advice):
        kr.run(tmp_path / "program.py", workers=0)


def test_a_program_may_use_mrjobs_names_for_itself(tmp_path):
    source = "def mapper_init():\n    return 2\nFILES = [mapper_init()]\nsteps = 3\ndef main(job):\n    return FILES\n"
    (tmp_path / "program.py").write_text(source)
    assert kr.run(tmp_path / "program.py", workers=0).result == [2]
