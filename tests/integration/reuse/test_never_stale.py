"""Whatever can change an answer changes a result's name."""

import decimal
import importlib.util
import sys
from types import SimpleNamespace

import pytest

import kubereduce as kr
from tests.support.reusing import changes, rewrite_unnoticed, tasks_run

STRUCT = "from msgspec import Struct, json\n"
# A top level, what the mapper yields, and an edit that changes only that.
EDITS = {
    "global": ("LIMIT = 1", "LIMIT", "= 1", "= 2"),
    "type of a global": ("LIMIT = 1", "repr(LIMIT)", "= 1", "= True"),
    "type of a constant": ("", "repr((1,))", "1,", "1.0,"),
    "member of a set": ("STOP = {'a', 'b'}", "sorted(STOP)", "'b'", "'c'"),
    "set in the code": ("", "'b' in {'a', 'b'}", "'b'}", "'c'}"),
    "order of a set in the code": ("", "[n for n in {0, 8, 16}]", "0, 8, 16", "16, 8, 0"),
    "subclass": ("class A: pass\nclass B(A): n = 1", "[each.n for each in A.__subclasses__()]", "= 1", "= 2"),
    "new subclass": ("class A: pass\nclass B: pass", "len(A.__subclasses__())", "B:", "B(A):"),
    "registered with a library": (
        "import polars\n@polars.api.register_series_namespace('mine')\nclass A:\n  n = 1\n  def __init__(*_): pass",
        *("polars.Series().mine.n", "n = 1", "n = 2"),
    ),
    "default that a metaclass hides": (STRUCT + "N = 1\nclass A(Struct): n: int = N", "A().n", "N = 1", "N = 2"),
    "option of a metaclass": (
        STRUCT + "class A(Struct, omit_defaults=True): n: int = 1",
        *("json.encode(A())", "True", "False"),
    ),
    "postponed annotation": (
        f"from __future__ import annotations\n{STRUCT}class A(Struct): b: B\nclass B(Struct): n: int = 1",
        *("""json.decode('{"b": {}}', type=A).b.n""", "= 1", "= 2"),
    ),
    "quoted annotation": (
        "import typing\nT = int\ndef f(n: 'T'): pass",
        *("repr(typing.get_type_hints(f))", "= int", "= float"),
    ),
    "set-up that returns something": (
        "def set_up():\n  import mimetypes\n  mimetypes.add_type('a/a', '.again')\nimport mimetypes\nDONE = set_up()",
        *("mimetypes.guess_type('x.again')[0]", "a/a", "a/b"),
    ),
    "helper's helper": ("def inner(): return 1\ndef outer(): return inner()", "outer()", "return 1", "return 2"),
    "default": ("def scale(by=1): return by", "scale()", "by=1", "by=2"),
    "keyword default": ("def scale(*, by=1): return by", "scale()", "by=1", "by=2"),
    "closure": ("def make(n): return lambda: n\nget = make(1)", "get()", "make(1)", "make(2)"),
    "swapped lambdas": ("A, B = lambda: 1, lambda: 2", "A() - B()", "A, B =", "B, A ="),
    "cached function": ("import functools\n@functools.cache\ndef get(): return 1", "get()", "return 1", "return 2"),
    "attribute of a function": ("def get(): pass\nget.n = 1", "get.n", "= 1", "= 2"),
    "method": ("class A:\n  def get(self): return 1\nclass B(A): pass", "B().get()", "return 1", "return 2"),
    "property's global": ("N = 1\nclass A:\n  n = property(lambda self: N)", "A().n", "N = 1", "N = 2"),
    "descriptor": ("class D:\n  def __get__(s, *_): return N\nN = 1\nclass A: n = D()", "A.n", "N = 1", "N = 2"),
    "enum": ("import enum\nclass E(enum.Enum): A = [1]", "E.A.value", "[1]", "[2]"),
    "dataclass": ("import dataclasses\n@dataclasses.dataclass\nclass A: n: int = 1", "A().n", "= 1", "= 2"),
    "frozen dataclass with slots": (
        "import dataclasses\n@dataclasses.dataclass(frozen=True, slots=True)\nclass A: n: int = 1",
        *("A().n", "= 1", "= 2"),
    ),
    "named tuple": ("import typing\nclass A(typing.NamedTuple): n: int = 1", "A().n", "= 1", "= 2"),
    "instance": ("class A:\n  def __init__(s, n): s.n = n\nONE = A(1)", "ONE.n", "A(1)", "A(2)"),
    "sentinels": ("A = object()\nB = A", "A is B", "B = A", "B = object()"),
    "one list by two names": ("A = []\nB = A", "A is B", "B = A", "B = []"),
    "pattern": ("import re\nP = re.compile('a', 0)", "P.flags", ", 0", ", re.I"),
    "library function": ("from math import floor as f", "f(1.5)", "floor", "ceil"),
    "array": ("import numpy\nA = numpy.arange(3)", "A.tolist()", "(3)", "(4)"),
    "connection": (
        "import sqlite3\nDB = sqlite3.connect(':memory:')\nDB.execute('create table t as select 1')",
        "DB.execute('select * from t').fetchall()",
        *("select 1", "select 2"),
    ),
    "globals()": ("N = 1", "globals()['N']", "N = 1", "N = 2"),
    "set-up of a library": (
        "import mimetypes\nKIND = 'a/a'\nmimetypes.add_type(KIND, '.reused')",
        *("mimetypes.guess_type('x.reused')[0]", "a/a", "a/b"),
    ),
}


def program(top, value, setup="pass"):
    main = f"def main(job, n=0):\n    {setup}\n    job.read().map(lambda path, line: [(line, {value})]).write()"
    return f"{top}\n{main}\n"


def differs(project, change, **options):
    before = project.rerun(**options)
    assert tasks_run(same := project.run(**options)) == 0, changes(same)
    change()
    after = project.rerun(**options)
    assert after.pairs != before.pairs
    return changes(after)


@pytest.mark.filterwarnings("ignore:Overriding existing custom namespace")
@pytest.mark.parametrize("top, value, old, new", EDITS.values(), ids=EDITS)
def test_an_edit_of_the_program(project, top, value, old, new):
    project.write("job.py", program(top, value))
    differs(project, lambda: project.edit("job.py", old, new))


@pytest.mark.parametrize(
    "top, value",
    [
        ("import weights", "weights.get()"),
        ("from weights import N", "N"),
        ("def get():\n  import weights\n  return weights.N", "get()"),
        ("", "open('weights.py').read()"),
        ("import pickle, weights", "pickle.loads(b'cweights\\nget\\n.')()"),
        ("import weights\nfrom pickle import loads", "loads(b'cweights\\nget\\n.')()"),
    ],
)
def test_a_helper(project, top, value):
    project.write("job.py", program(top, value))
    project.write("weights.py", "N = 1\ndef get(): return N")
    said = differs(project, lambda: project.edit("weights.py", "1", "2"), files=[project.folder / "weights.py"])
    assert said[0].startswith("lambda: `weights.py` changed")


LATE = "def get():\n  import late\n  return late.N"


def values(outcome):
    return {value for _, value in outcome.pairs}


def test_a_package_that_a_late_import_imports(project):
    project.write("job.py", program(f"import rates\n{LATE}", "get()"))
    project.write("late.py", "from rates import N")
    project.write("rates/__init__.py", "N = 1")
    project.run()
    project.edit("rates/__init__.py", "1", "2")
    assert values(project.run()) == {2}


def test_a_late_import_from_an_editable_install(project, monkeypatch):
    def find_spec(name, *_):
        return importlib.util.spec_from_file_location(name, project.folder / "src/late.py") if name == "late" else None

    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path, SimpleNamespace(find_spec=find_spec)])
    project.write("job.py", program(LATE, "get()"))
    for number in (1, 22):
        project.write("src/late.py", f"N = {number}")
        outcome = project.run()
        sys.modules.pop("late", None)
        assert values(outcome) == {number}


def test_a_session_keeps_nothing_from_a_worker_that_has_an_old_import(project, monkeypatch):
    def get(path, line):
        import late

        yield None, late.N

    monkeypatch.syspath_prepend(project.folder)
    project.write("late.py", "N = 1")
    options = project.options | {"workers": 1, "reuse": project.kept}
    with kr.session(**options) as job:
        job.read().map(get).collect()
        project.write("late.py", "N = 22")
        job.read().map(get).collect()
    with kr.session(**options) as job:
        assert set(job.read().map(get).collect()) == {(None, 22)}


def test_what_a_helper_pickles_by_its_name_alone(project):
    project.write("job.py", program("from weights import get as other", "other()"))
    project.write("weights.py", "class F:\n  def __call__(_): return 1\n  def __reduce__(_): return 'get'\nget = F()")
    differs(project, lambda: project.edit("weights.py", "1", "2"))


@pytest.mark.parametrize("path", ["os.path.dirname(__file__) + '/n.txt'", "pathlib.Path(__file__).parent / 'n.txt'"])
def test_a_helper_that_finds_its_data_beside_itself(project, path):
    project.write("job.py", program("import pathlib, rates", "pathlib.Path(rates.PATH).read_text()"))
    project.write("rates/__init__.py", f"import os, pathlib\nPATH = {path}")
    project.write("rates/n.txt", "1")
    assert differs(project, lambda: project.write("rates/n.txt", "2")) == ["lambda: `rates/n.txt` changed"]


@pytest.mark.parametrize(
    "top, value",
    [
        ("import os", "os.path.expandvars('${APP_MODE}')"),
        ("import os\nNAME = 'MODE'", "os.environ[f'APP_{NAME}']"),
        ("import os\nNAME = 'APP'", "os.environ[NAME + '_MODE']"),
        ("from os import getenv as setting", "setting('APP_MODE')"),
        (LATE, "get()"),
        ("import contextvars, os\nV = contextvars.ContextVar('v', default=os.environ['APP_MODE'])", "V.get()"),
    ],
)
def test_a_variable_that_is_read_in_a_roundabout_way(project, monkeypatch, top, value):
    project.write("job.py", program(top, value))
    project.write("late.py", "import os\nN = os.environ['APP_MODE']")
    for mode in ("on", "off"):
        monkeypatch.setenv("APP_MODE", mode)
        assert values(project.run()) == {mode}


def test_a_class_that_moves_down_its_file(project):
    project.write("job.py", program("import dataclasses\n@dataclasses.dataclass\nclass A:\n  n: 'int' = 1", "A().n"))
    project.run()
    project.edit("job.py", "import dataclasses", "import dataclasses\n\n# A comment")
    assert tasks_run(project.run()) == 0


def test_a_helper_that_only_the_reducer_uses_leaves_the_maps(project):
    project.write("glue.py", "GLUE = '|'")
    project.edit("job.py", '"|".join', "glue.GLUE.join")
    project.edit("job.py", "import kubereduce", "import glue, kubereduce")
    [said] = differs(project, lambda: project.edit("glue.py", "|", "/"))
    assert said.startswith("reducer: `glue.py` changed")


@pytest.mark.parametrize(
    "setup, value, said",
    [
        ("pass", "n", "a parameter or a closure"),
        ("side = job.broadcast({n})", "side.value", "a broadcast"),
        ("global N; N = n", "N", "`N`"),
        ("decimal.getcontext().prec = 3 + n", "decimal.Decimal(1) / 3", "a setting of the process"),
    ],
)
def test_a_parameter(project, setup, value, said):
    project.write("job.py", program("import decimal", value, setup))
    params = {"n": 1}
    with decimal.localcontext():
        assert said in differs(project, lambda: params.update(n=2), params=params)[0]


def test_a_seed(project):
    """Each task has a stream of its own, so the numbers are those of a first run with the same splits."""
    project.write("job.py", program("import random", "random.random()", "random.seed(n)"))
    first = project.run()
    assert tasks_run(project.run()) == 0
    second = project.run(params={"n": 1})
    assert second.pairs == project.run(params={"n": 1}, reuse=project.folder / "empty").pairs != first.pairs
    assert "random numbers" in changes(second)[0]


def test_a_frame_from_main(project):
    frame = "polars.DataFrame({'key': ['a', 'b'], 'value': [1, 2]})"
    project.write("job.py", f"import polars\ndef main(job):\n    job.pairs({frame}).sort_by_key().write()")
    differs(project, lambda: project.edit("job.py", "2", "3"))


def test_pairs_from_main(project):
    project.write("job.py", "def main(job):\n    job.pairs([('a', 1), ('b', 2)]).sort_by_key().write()")
    differs(project, lambda: project.edit("job.py", "2", "3"))


def test_a_variable_of_the_environment(project, monkeypatch):
    project.write("job.py", program("import os\nNAME = 'MODE'", "os.environ.get(NAME)"))
    assert differs(project, lambda: monkeypatch.setenv("MODE", "on")) == ["lambda: the variable MODE changed"]


def test_a_script_that_a_streaming_command_names(project):
    def run(reducer):
        program = kr.Streaming(f"sh {project.folder / 'map.sh'}", reducer)
        return kr.run(program, **project.options | {"partitions": 1}, reuse=project.kept)

    project.write("map.sh", "cut -c5")
    assert run("uniq").pairs == [("m", None), ("r", None)]
    assert tasks_run(run("uniq | tr m M"), "map") == 0
    project.write("map.sh", "cut -c1")
    assert (outcome := run("uniq")).pairs == [("t", None)] and "map.sh` changed" in changes(outcome)[0]


def test_what_a_streaming_script_imports_and_reads(project, monkeypatch):
    def run():
        program = kr.Streaming(f"{sys.executable} -BS {project.folder / 'map.py'}")
        outcome = kr.run(program, **project.options | {"partitions": None}, reuse=project.kept)
        return {key for key, _ in outcome.pairs}

    project.write("map.py", "import os, sys, lib\nsys.stdin.read()\nprint(lib.N, os.getenv('MODE'))")
    project.write("lib.py", "N = 1")
    monkeypatch.setenv("MODE", "on")
    assert run() == {"1 on"}
    project.write("lib.py", "N = 2")
    assert run() == {"2 on"}
    monkeypatch.setenv("MODE", "off")
    assert run() == {"2 off"}


def test_the_locale_of_a_streaming_command(project, monkeypatch):
    project.write("accent.txt", "é\n")
    options = {"workers": 0, "input": str(project.folder / "accent.txt"), "reuse": project.kept}
    for locale, characters in (("C", "3"), ("C.UTF-8", "2")):
        monkeypatch.setenv("LC_ALL", locale)
        assert kr.run(kr.Streaming("wc -m"), **options).pairs == [(characters, None)]


def test_the_seed_of_hash(project, monkeypatch):
    project.write("job.py", program("", "hash(line) % 2"))
    project.run()
    monkeypatch.setattr("kubereduce.capture.fingerprint.hash_of_text", lambda: 1)
    assert changes(project.run()) == ["lambda: the seed of hash() changed"]


def test_a_package_that_is_built_again_under_its_old_version(project, monkeypatch):
    for name in ("direct_url.json", "RECORD"):
        project.write(f"site-packages/tool-1.0.dist-info/{name}", "one")
    monkeypatch.setattr(sys, "path", [str(project.folder / "site-packages"), *sys.path])
    project.run()
    project.write("site-packages/tool-1.0.dist-info/RECORD", "two")
    assert "the package tool changed" in changes(project.run())[0]


def test_a_read_option(project):
    options = {}
    project.write("job.py", "def mapper(key, line):\n    yield key, line")
    assert "read option" in differs(project, lambda: options.update(offsets=True), options=options)[0]


def test_a_file_that_is_rewritten_with_its_old_time(project):
    assert "010.txt" not in differs(project, lambda: rewrite_unnoticed(project.folder / "in/010.txt", "THE"))[1]


def test_the_version_of_a_package(project, monkeypatch):
    project.write("site-packages/tool-1.0.dist-info/METADATA", "")
    monkeypatch.setattr(sys, "path", [str(site := project.folder / "site-packages"), *sys.path])
    project.run()
    (site / "tool-1.0.dist-info").rename(site / "tool-1.1.dist-info")
    outcome = project.run()
    assert outcome.history.progress.reused.tasks == 0 and "the package tool changed" in changes(outcome)[0]


@pytest.mark.parametrize(
    "top, setup",
    [("class Tag: pass\nKEY = Tag()", "pass"), ("import collections", "KEY = collections.namedtuple('K', 'a')(1)")],
    ids=["known by identity", "of a class that cannot be imported"],
)
def test_old_pairs_are_never_mixed_with_new_ones_that_should_equal_them(project, top, setup):
    chain = "job.read().map(lambda path, line: [(0, KEY)]).group_by_key().collect()"
    check = "all(type(each) is type(KEY) and each == KEY for each in values)"
    project.write("job.py", f"{top}\ndef main(job):\n    {setup}\n    [(_, values)] = {chain}\n    return {check}")
    project.run()
    project.write("in/new.txt", "more\n")
    assert project.run().result is True
