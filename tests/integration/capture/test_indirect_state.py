"""State that a task reaches by a roundabout way is as `main` has it, or the job is refused."""

import importlib
import platform
import sys
from unittest import mock

import numpy as np
import pandas as pd
import pydantic
import pytest

import kubereduce as kr

SERVICE = """
import collections, sqlite3, threading

class Client:
    def __init__(self, url):
        self.url, self.lock = url, threading.Lock()

client = Client("real")
db = sqlite3.connect(":memory:")
db.execute("create table t(a)")
RATE = 1

class Mark:
    pass

class Registry:
    def __init__(self):
        self.marks = []

MARKS, BY_NAME, registry = [], collections.defaultdict(list), Registry()

def url(key, _):
    yield key, client.url

def rows(key, _):
    yield key, db.execute("select count(*) from t").fetchone()[0]

def configure():
    import calendar
    calendar.mdays = [7]
"""
LIMIT = 2


@pytest.fixture
def service(tmp_path, monkeypatch):
    (tmp_path / "a_service.py").write_text(SERVICE)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("a_service")
    sys.modules.pop("a_service").db.close()


def seen_by(function, before=lambda: None, workers=1):
    def main(job):
        before()
        return job.pairs([(0, 0)]).map(function).collect()[0][1]

    return kr.run(main, workers=workers, max_attempts=1).result


def test_a_query_finds_the_globals_that_its_text_names():
    assert seen_by(lambda key, _: [(key, len(pd.DataFrame({"a": range(5)}).query("a > @LIMIT")))]) == 2


def test_a_module_that_is_imported_by_its_name_has_its_state(service):
    service.RATE = 5
    assert seen_by(lambda key, _: [(key, importlib.import_module("a_service").RATE)]) == 5


def test_the_options_of_pandas_and_numpy_hold():
    with pd.option_context("display.float_format", lambda x: f"<{x:.1f}>"), np.printoptions(precision=2):
        shown = seen_by(lambda key, _: [(key, (pd.Series([1 / 3]).to_string(index=False), str(np.array([1 / 3]))))])
    assert shown == ("<0.3>", "[0.33]")


def test_a_librarys_variable_that_a_helper_sets_holds(service, tmp_path, monkeypatch):
    monkeypatch.setattr("calendar.mdays", [])
    (tmp_path / "program.py").write_text("""
import calendar
from a_service import configure

def main(job):
    configure()
    return job.pairs([(0, 0)]).map(lambda key, _: [(key, calendar.mdays)]).collect()
""")
    assert kr.run(tmp_path / "program.py", workers=1).result == [(0, [7])]


def test_a_mock_never_gives_way_to_the_real_client(service, monkeypatch):
    monkeypatch.setattr(service, "client", mock.Mock(url="mock", lock=service.client.lock))
    with pytest.raises(kr.KubereduceError, match=r"`a_service\.client` was changed after its import"):
        seen_by(service.url)
    assert seen_by(service.url, workers=0) == "mock"


def test_a_patch_on_a_library_is_carried_or_refused():
    with mock.patch("platform.node", lambda: "patched"):
        assert seen_by(lambda key, _: [(key, platform.node())]) == "patched"
    with mock.patch("platform.node"), pytest.raises(kr.ProgramError, match=r"`platform\.node` was changed"):
        seen_by(lambda key, _: [(key, platform.node())])


@pytest.mark.parametrize("change", ["a_service.client = a_service.Client('test')", "a_service.client.url = 'test'"])
def test_a_client_that_the_caller_has_changed_is_refused(service, change):
    names = {"__name__": __name__, "a_service": service, "seen_by": seen_by}
    with pytest.raises(kr.KubereduceError, match=r"`a_service\.client` was changed after its import"):
        exec(f"{change}; seen_by(a_service.url)", names)


def test_a_client_that_main_changes_is_refused_though_its_module_is_older_than_the_job(service):
    with pytest.raises(kr.ProgramError, match=r"main changed `a_service\.client`"):
        seen_by(service.url, lambda: vars(service.client).update(url="other"))


def test_rows_that_only_mains_connection_holds_are_refused(service):
    assert seen_by(service.rows, lambda: service.db.execute("select * from t")) == 0
    with pytest.raises(kr.ProgramError, match=r"main changed `a_service\.db`"):
        seen_by(service.rows, lambda: service.db.execute("insert into t values (1)"))


def test_a_local_class_with_lazy_annotations_is_sent():
    class Row(pydantic.BaseModel):
        size: int

    assert seen_by(lambda key, _: [(key, Row(size="3").size)]) == 3


@pytest.mark.parametrize(
    ("place", "change"),
    [
        ("a_service.MARKS[-1]", "a_service.MARKS.append(a_service.Mark())"),
        ("a_service.BY_NAME['end']", "a_service.BY_NAME['end'] = a_service.Mark()"),
        ("a_service.BY_NAME['all'][0]", "a_service.BY_NAME['all'].append(a_service.Mark())"),
        ("a_service.Mark.END", "a_service.Mark.END = a_service.Mark()"),
        ("a_service.registry.marks[0]", "a_service.registry.marks.append(a_service.Mark())"),
    ],
)
def test_a_sentinel_that_main_adds_to_a_helper_keeps_its_identity(service, tmp_path, place, change):
    (tmp_path / "program.py").write_text(f"""
import a_service

def main(job):
    {change}
    marked = job.pairs([(0, {place})]).map(lambda key, mark: [(key, mark), (key, {place})])
    same = marked.map_reduce(None, lambda key, marks: [(key, [mark is {place} for mark in marks])])
    return same.collect(), [mark is {place} for _, mark in marked.collect()]
""")
    assert kr.run(tmp_path / "program.py", workers=0).result == ([(0, [True, True])], [True, True])
