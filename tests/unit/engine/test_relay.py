"""A replacement coordinator finds every relayed shuffle either stored or freed."""

from pathlib import Path

import pytest

from kubereduce.base.errors import StorageError
from kubereduce.engine.protocol.tasks import TaskResult
from kubereduce.engine.recovery.journal import DurableJournal, Remembered, Won
from kubereduce.io.storage import Storage
from kubereduce.io.storage.scratch import Scratch


@pytest.fixture
def scratch(tmp_path):
    return Scratch(Storage(), str(tmp_path / "data"), b"key")


def journal_in(scratch):
    return DurableJournal(scratch, str(Path(scratch.folder).with_name("journal")), lambda: False)


@pytest.fixture
def journal(scratch):
    """With one output in use."""
    journal = journal_in(scratch)
    journal.relay(Won("stage", 0, "node", TaskResult(stored=scratch.write("a", [[b"pairs"]], 1000))))
    return journal


def test_one_that_is_freed_in_time_is_never_stored(scratch, journal, monkeypatch):
    monkeypatch.setattr(scratch.storage, "put", lambda *_: pytest.fail("it was stored"))
    journal.flush()
    journal.free(["a"])
    journal.flush()
    past = journal_in(scratch).past
    assert (past.stages["stage"][0].result.stored.inline, past.freed) == (None, {"a"})


@pytest.mark.parametrize("flushes", [[{}] * 20, [{"is_last": True}]], ids=["after ten seconds", "at a shutdown"])
def test_one_that_is_still_in_use_is_stored(scratch, journal, flushes):
    for options in flushes:
        assert not Path(scratch.url("a")).exists()
        journal.flush(**options)
    [won] = journal_in(scratch).past.stages["stage"]
    assert (won.result.stored.inline, list(scratch.read([won.result.stored.extent()]))) == (None, [b"pairs"])


def test_a_write_that_stops_halfway_names_nothing_that_is_missing(scratch, journal, monkeypatch):
    def only_once(url, data, put_new=scratch.storage.put_new):
        if url.endswith("2"):
            raise StorageError("the store is away")
        return put_new(url, data)

    journal.record(Remembered("enough to end a batch", bytes(3 << 20)))
    journal.free(["a"])
    with monkeypatch.context() as failing, pytest.raises(StorageError):
        failing.setattr(scratch.storage, "put_new", only_once)
        journal.flush()
    past = journal_in(scratch).past
    assert ("stage" in past.stages, past.freed) == (True, {"a"})
