"""Nothing is parsed from a bucket unless it comes from a holder of the job's key."""

import os
from pathlib import Path

import pytest

from kubereduce.base.errors import StorageError, Superseded
from kubereduce.engine.recovery.journal import DurableJournal, Remembered
from kubereduce.io.storage import Storage
from kubereduce.io.storage.scratch import Extent, Scratch


@pytest.fixture
def scratch(tmp_path):
    return Scratch(Storage(), str(tmp_path / "data"), b"key")


def journal_in(scratch, over=False):
    return DurableJournal(scratch, str(Path(scratch.folder).with_name("journal")), lambda: over)


@pytest.mark.parametrize("inline_limit", [0, 60, 10_000])
def test_sections_are_read_back(scratch, inline_limit):
    stored = scratch.write("a", [[b"one", b"two"], [], [b"three"]], inline_limit)
    sections = [list(scratch.read([stored.extent(index, index + 1)])) for index in range(3)]
    assert sections == [[b"one", b"two"], [], [b"three"]]
    assert Path(scratch.url("a")).exists() == (inline_limit < 10_000)


def test_every_changed_or_missing_byte_is_noticed(scratch):
    stored = scratch.write("a", [[b"one", b"two"]], 0)
    path = Path(scratch.url("a"))
    data = path.read_bytes()
    for index in range(len(data)):
        for damaged in (data[:index], data[:index] + bytes([data[index] ^ 1]) + data[index + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(StorageError, match="failed verification"):
                list(scratch.read([stored.extent()]))


def test_a_block_cannot_be_moved_to_another_object_or_job(scratch):
    stored = scratch.write("a", [[b"one"]], 1000)
    with pytest.raises(StorageError, match="failed verification"):
        list(scratch.read([Extent("b", 0, stored.size, stored.inline)]))
    with pytest.raises(StorageError, match="failed verification"):
        list(Scratch(scratch.storage, scratch.folder, b"other").read([stored.extent()]))


def test_a_replacement_reads_the_journal_and_fences_its_predecessor(scratch):
    old = journal_in(scratch)
    assert old.remember("question", lambda: b"first") == b"first"
    old.flush()
    new = journal_in(scratch)
    assert new.remember("question", lambda: b"second") == b"first"
    assert new.incarnation > old.incarnation
    with pytest.raises(Superseded):
        old.fence()
    new.fence()


def test_a_stale_coordinator_deletes_nothing(scratch):
    old = journal_in(scratch)
    stored = scratch.write("a", [[b"one"]], 0)
    journal_in(scratch)
    old.free(["a"])
    with pytest.raises(Superseded):
        old.flush()
    assert list(scratch.read([stored.extent()])) == [b"one"]


def test_the_fence_holds_after_the_job_has_ended(scratch):
    with pytest.raises(Superseded):
        journal_in(scratch, over=True).fence()


def test_a_tampered_journal_is_not_loaded(scratch, tmp_path):
    journal = journal_in(scratch)
    journal.record(Remembered("question", b"true"))
    journal.flush()
    entry = tmp_path / "journal" / "00000001"
    entry.write_bytes(entry.read_bytes().replace(b"true", b"evil"))
    with pytest.raises(StorageError, match="failed verification"):
        journal_in(scratch)


def test_a_large_flush_is_split_and_read_back_whole(scratch, tmp_path):
    journal, answers = journal_in(scratch), {str(number): os.urandom(1 << 20) for number in range(5)}
    for question, answer in answers.items():
        journal.remember(question, lambda answer=answer: answer)
    journal.flush()
    assert len(list((tmp_path / "journal").iterdir())) == 1 + 3
    replacement = journal_in(scratch)
    assert {question: replacement.remember(question, bytes) for question in answers} == answers


def test_ten_hours_of_flushes_leave_few_objects(scratch, monkeypatch):
    monkeypatch.setattr(scratch.storage, "put_new", lambda url, data: True)
    journal, seconds, flushes = journal_in(scratch), 0, 0
    assert journal.flush_seconds == 0.5
    while seconds < 36_000:
        seconds, flushes = seconds + journal.flush_seconds, flushes + 1
        journal.record(Remembered("question", b""))
        journal.flush()
    assert flushes < 800 and journal.flush_seconds == pytest.approx(seconds / 100)
