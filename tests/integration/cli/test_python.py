"""`kr.run` from a test and from a notebook, and the API as a type checker sees it."""

import doctest
import io
import linecache
import re
import subprocess
import sys
import traceback
from contextlib import redirect_stdout

import pytest

import kubereduce as kr

CELL = """
from dataclasses import dataclass

@dataclass
class Reading:
    celsius: float

def parse(key, text):
    yield key, Reading(float(text))

def main(job, texts):
    return job.pairs(enumerate(texts)).map(parse).collect()
"""
OWN_LINE = """
import linecache

def own_line(key, value):
    code = own_line.__code__
    yield key, linecache.getlines(code.co_filename, own_line.__globals__)[code.co_firstlineno - 1].strip()

def main(job):
    return job.pairs([(0, 0)]).map(own_line).collect()[0][1]
"""
TYPED = """
from collections.abc import Iterator
from operator import add
from typing import assert_type

import kubereduce as kr

def words(path: str, line: str) -> Iterator[tuple[str, int]]:
    yield from ((word, 1) for word in line.split())

def mean(word: str, counts: Iterator[int]) -> Iterator[tuple[str, float]]:
    yield word, sum(counts) / 2

def of_texts(word: str, texts: Iterator[str]) -> Iterator[tuple[str, str]]:
    yield word, "".join(texts)

async def fetch(word: str, n: int) -> list[tuple[str, bytes]]:
    return [(word, b"")]

class Model:
    def __call__(self, word: str, n: int) -> Iterator[tuple[str, float]]:
        yield word, 0.5

def main(job: kr.Job) -> int:
    pairs = job.read().map(words)
    assert_type(pairs.reduce_by_key(add).collect(), list[tuple[str, int]])
    assert_type(pairs.map(lambda word, n: [(n, word)] if n else None), kr.Dataset[int, str])
    assert_type(job.read().map_reduce(words, mean), kr.Dataset[str, float])
    assert_type(job.read().map_reduce(words, None), kr.Dataset[str, int])
    assert_type(pairs.map_reduce(None, lambda word, counts: [(max(counts), word)]), kr.Dataset[int, str])
    assert_type(pairs.join(job.pairs([("a", b"")]), how="left"), kr.Dataset[str, tuple[int, bytes | None]])
    assert_type(job.broadcast({"a"}).value, set[str])
    assert_type(pairs.filter(lambda word, n: n > 1).distinct().sample(0.5).repartition(2), kr.Dataset[str, int])
    assert_type(pairs.key_by(lambda n: n / 2).map_values(str).group_by_key(), kr.Dataset[float, list[str]])
    assert_type(pairs.join(job.pairs({"a": b""}), how="anti").count_by_key().top(1), list[tuple[str, int]])
    assert_type(pairs.map(fetch, concurrency=9), kr.Dataset[str, bytes])
    assert_type(pairs.map(Model, max_errors=1), kr.Dataset[str, float])
    pairs.filter(lambda word, n: n.upper())  # refused
    pairs.map_reduce(None, of_texts)  # refused
    job.read().map_reduce(words, of_texts)  # refused
    pairs.map(lambda word, n: (word, n))  # refused
    pairs.fold("", add)  # refused
    return pairs.fold(0, add)

kr.run(main, inptu="a")  # refused

assert_type(kr.session(output="out", workers=0).close(), kr.RunResult)
assert_type(kr.run(main, "in", "out", {}, max_attempts=2, split_size="1Mi", workers=0), kr.RunResult)
kr.run(main, laws="strict")  # refused
kr.run(main, workers="2")  # refused
kr.run(main, "in", "out", {}, "csv")  # refused
"""


@pytest.fixture
def notebook(monkeypatch):
    """The names of a cell, run as IPython runs it: in `__main__`, with its source in `linecache` and in no file."""
    monkeypatch.setitem(linecache.cache, "/kernel/1.py", (len(CELL), None, CELL.splitlines(True), "/kernel/1.py"))
    module = type(sys)("__main__")
    monkeypatch.setitem(sys.modules, "__main__", module)
    exec(compile(CELL, "/kernel/1.py", "exec"), vars(module))
    return module


def test_a_notebooks_functions_and_classes_reach_the_workers_and_come_back(notebook):
    assert kr.run(notebook.main, params={"texts": ["1.5"]}, workers=1).result == [(0, notebook.Reading(1.5))]


def test_a_failure_shows_the_cells_line_and_none_of_our_frames(notebook):
    with pytest.raises(kr.JobFailed) as raised:
        kr.run(notebook.main, params={"texts": ["warm"]}, workers=1)
    assert "in parse\n    yield key, Reading(float(text))\n" in str(raised.value)
    assert isinstance(raised.value.__cause__, ValueError)
    assert [frame.name for frame in traceback.extract_tb(raised.tb)][1:] == ["main"]


def test_a_worker_has_the_source_of_a_cell(notebook, monkeypatch):
    monkeypatch.setitem(linecache.cache, "<cell 2>", (len(OWN_LINE), None, OWN_LINE.splitlines(True), "<cell 2>"))
    exec(compile(OWN_LINE, "<cell 2>", "exec"), vars(notebook))
    assert kr.run(notebook.main, workers=1).result == "def own_line(key, value):"


def test_a_worker_has_the_source_of_a_doctest():
    examples = [doctest.Example(part, "") for part in OWN_LINE.strip().split("\n\n")]
    examples.append(doctest.Example("kr.run(main, workers=1).result", "'def own_line(key, value):'"))
    test = doctest.DocTest(examples, {"__name__": "__main__", "kr": kr}, "manual", None, 0, "")
    assert doctest.DocTestRunner(verbose=False).run(test).failed == 0


def test_a_worker_has_the_source_of_a_script(tmp_path):
    (tmp_path / "script.py").write_text(f"{OWN_LINE}import kubereduce\nprint(kubereduce.run(main, workers=1).result)")
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "def own_line(key, value):\n", done.stderr


def test_printing_where_standard_output_takes_only_text_is_refused_before_the_work():
    with redirect_stdout(io.StringIO()), pytest.raises(kr.UsageError, match="leave out `output`"):
        kr.run(lambda job: 1 / 0, output="-")


def test_types_flow_through_a_program_and_mistakes_are_refused(tmp_path):
    (tmp_path / "typed.py").write_text(TYPED)
    # Without their stubs, the engine's libraries cost nothing to check.
    skipped = "[mypy-polars.*,numpy.*,pyarrow.*,boto3.*,botocore.*,mypy_boto3_s3.*]\nfollow_imports=skip\n"
    (tmp_path / "mypy.ini").write_text(f"[mypy]\nstrict=True\n{skipped}follow_imports_for_stubs=True\n")
    done = subprocess.run([sys.executable, "-m", "mypy", "typed.py"], cwd=tmp_path, capture_output=True, text=True)
    refused = {number for number, line in enumerate(TYPED.splitlines(), 1) if line.endswith("# refused")}
    assert set(map(int, re.findall(r"^typed.py:(\d+): error", done.stdout, re.MULTILINE))) == refused, done.stdout
